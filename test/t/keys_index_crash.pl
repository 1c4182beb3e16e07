# A bf_keys index has every committed row's key after a crash, and on a standby.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

# SQL for a table with keys 1 to $rows, and an index on it called $name.
sub indexed_table
{
	my ($name, $rows, $kind) = @_;

	return "CREATE ${\ ($kind // '')} TABLE ${name}_rows AS SELECT generate_series(1, $rows) AS key;"
	  . "CREATE INDEX $name ON ${name}_rows USING bf_keys (key);";
}

sub insert
{
	my ($name, $first, $last) = @_;

	return "INSERT INTO ${name}_rows SELECT generate_series($first, $last);";
}

my $primary;

for my $level (qw(minimal replica))
{
	my $node = start_node($level, 'max_prepared_transactions = 1', $level eq 'replica' ? wal_level($level) : ());
	my $space = PostgreSQL::Test::Utils::tempdir;
	my %last_key = (built => 100000, grown => 40003, copied => 30000, truncated => 200, moved => 300,
		rebuilt => 300, prepared => 300);

	sql($node, "CREATE TABLESPACE space LOCATION '$space'");
	sql($node, "SET maintenance_work_mem = '1MB';" . indexed_table('built', 100000));
	sql($node, indexed_table('grown', 1) . insert('grown', 2, 40000) . 'CHECKPOINT;' . insert('grown', 40001, 40003));
	sql($node,
		'BEGIN;' . indexed_table('copied', 0) . "COPY copied_rows FROM STDIN;\n" . join("\n", 1 .. 30000) . "\n\\.\nCOMMIT");
	sql($node,
		'BEGIN;' . indexed_table('truncated', 50000) . 'TRUNCATE truncated_rows;' . insert('truncated', 1, 200) . 'COMMIT');
	sql($node, indexed_table('moved', 100)
		  . 'BEGIN;' . insert('moved', 101, 200) . 'ALTER INDEX moved SET TABLESPACE space;' . insert('moved', 201, 300) . 'COMMIT');
	sql($node, indexed_table('rebuilt', 200) . 'REINDEX INDEX CONCURRENTLY rebuilt;' . insert('rebuilt', 201, 300));
	sql($node, indexed_table('lost', 20000, 'UNLOGGED') . 'ALTER INDEX lost SET TABLESPACE space');
	sql($node, indexed_table('prepared', 100) . 'BEGIN;' . insert('prepared', 101, 300) . "PREPARE TRANSACTION 'keys'");
	crash($node);

	sql($node, "COMMIT PREPARED 'keys'");
	holds_keys($node, $_, $last_key{$_}, "$level: index \"$_\" has every key after a crash") for sort keys %last_key;

	is(sql($node, "SELECT bf.exists('lost', 1), bf.mexists('lost', '{1}'::int[]), bf.get('lost') @> 1, capacity, cardinality FROM bf.info('lost')"),
		'f|{f}|f|30000|0', "$level: an unlogged index is empty after a crash, like its table");
	sql($node, insert('lost', 1, 50000));
	holds_keys($node, 'lost', 50000, "$level: and takes new rows");
	$node->restart;
	holds_keys($node, 'lost', 50000, "$level: which a clean restart keeps");
	sql($node, 'DROP INDEX moved, lost');
	sql($node, 'DROP TABLESPACE space');
	$primary = $node;
}

my $standby = start_standby('standby', $primary);

sql($primary, "SET maintenance_work_mem = '1MB';" . indexed_table('streamed', 100000) . insert('streamed', 100001, 200000));
sql($primary, indexed_table('unlogged', 10, 'UNLOGGED') . "SELECT bf.add('done', 0)");
$primary->wait_for_catchup($standby);
holds_keys($standby, 'streamed', 200000, 'a standby has the keys of the build and of later rows');
is(sql($standby, "SELECT md5(bf.get('streamed')::text)"), sql($primary, "SELECT md5(bf.get('streamed')::text)"), 'in the same bytes');
fails_like($standby, "SELECT bf.exists('unlogged', 1)", qr/unlogged .* on a standby/, 'an unlogged index is an error there');
is(sql($standby, "SELECT kind IS NULL FROM bf.filters WHERE name = 'unlogged'"), 't', 'and has only its name in the list');

my $reader = $standby->background_psql('postgres');

$reader->query_safe("SELECT bf.exists('streamed', 1)");
sql($primary, 'REINDEX INDEX CONCURRENTLY streamed;' . insert('streamed', 200001, 200100));
$primary->wait_for_catchup($standby);
is($reader->query_safe(count_found('streamed', 200001, 200100)), 100, 'a session on the standby follows a rebuild');
$reader->quit;

$standby->promote;
sql($standby, insert('unlogged', 1, 100));
holds_keys($standby, 'unlogged', 100, 'after a promotion the unlogged index works');

done_testing();
