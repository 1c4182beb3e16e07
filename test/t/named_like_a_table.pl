# A filter that is made with the defaults is as safe as a table beside it, at about a plain one's cost.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', wal_level('replica'), 'full_page_writes = off', 'client_min_messages = warning');
my $standby = start_standby('standby', $node);
my $dumps = 0;

# Runs the statements after a dump has taken its snapshot, and gives a database with that dump.
sub restored_from_before
{
	my ($statements) = @_;
	my $old = $node->background_psql('postgres');
	my $snapshot = $old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
	my ($dump, $database) = (PostgreSQL::Test::Utils::tempdir . '/dump', 'restored' . ++$dumps);

	sql($node, $statements);
	system_or_bail('pg_dump', '--no-sync', "--snapshot=$snapshot", '-f', $dump, $node->connstr('postgres'));
	$old->quit;
	sql($node, "CREATE DATABASE $database TEMPLATE template0");
	sql($node, "\\i $dump", $database);
	return $database;
}

sub cost_of
{
	my ($query) = @_;
	my $plan = decode_json(sql($node, "EXPLAIN (ANALYZE, BUFFERS, WAL, FORMAT JSON) $query"))->[0]{Plan};

	return { buffers => $plan->{'Shared Hit Blocks'} + $plan->{'Shared Read Blocks'}, wal => $plan->{'WAL Bytes'} };
}

# A standby that starts again replays changes to pages that it has since cut off.
sql($node, "BEGIN; SELECT bf.create('brief', 100, transactional => true);" . add_keys('brief', 1, 9000)
	  . 'CHECKPOINT;' . add_keys('brief', 9001, 12000) . "SELECT bf.clear('brief');" . add_keys('brief', 1, 10) . 'COMMIT');
$node->wait_for_catchup($standby);
sql($standby, 'CHECKPOINT');
$standby->stop('immediate');
ok($standby->start(fail_ok => 1), 'without full page writes, a standby restarts after a filter was made and cleared')
  and holds_keys($standby, 'brief', 10, 'and has its keys');
$standby->stop('immediate', fail_ok => 1);

my $insert = "INSERT INTO events SELECT * FROM stage WHERE bf.add('recent', id);";

sql($node, <<'END');
SELECT bf.create('recent', 10000, 1e-9);
CREATE TABLE events (id int, amount int CHECK (amount > 0));
CREATE TABLE stage AS SELECT id, abs(id - 900) AS amount FROM generate_series(1, 1000) AS id;
END
fails_like($node, $insert, qr/23514/, 'an INSERT fails at its 900th row');
is(sql($node, "UPDATE stage SET amount = 1; $insert SELECT count(*) FROM events"), 1000, 'and its retry inserts every row');

my $batch = "TRUNCATE stage; INSERT INTO stage SELECT generate_series(1001, 2000), 1; $insert";

sql($node, join '', map { "SELECT bf.create('$_', 1000, 1e-9, transactional => true), bf.add('$_', -1);" } qw(refilled rewritten));

my $restored = restored_from_before(<<"END");
$batch VACUUM recent;
BEGIN; SELECT bf.clear('refilled'), bf.load('refilled', 'SELECT generate_series(1, 2000)'); COMMIT;
SELECT bf.load('rewritten', 'SELECT generate_series(1, 2000)'), bf.add('rewritten', 2001);
ALTER TABLE rewritten SET UNLOGGED;
END

is(sql($node, "$batch SELECT count(*) FROM events WHERE id > 1000", $restored), 1000, 'a batch can be replayed on an earlier dump');
is(sql($node, add_keys($_, 1, 2001), $restored), 2001, "the dump of a $_ filter has no key later than its snapshot")
  for qw(refilled rewritten);

my %costs;
for my $transactional (qw(true false))
{
	my $filter = "loaded_$transactional";

	sql($node, "SELECT bf.create('$filter', 200000, 1e-4, transactional => $transactional)");
	$costs{$transactional} = {
		load => cost_of("SELECT bf.load('$filter', 'SELECT generate_series(1, 200000)')")->{wal},
		scan => cost_of("SELECT count(*) FROM generate_series(-20000, -1) AS key WHERE bf.exists('$filter', key)")->{buffers},
		disk => sql($node, "SELECT pg_total_relation_size('$filter')") };
}
cmp_ok($costs{true}{$_}, '<=', 1.05 * $costs{false}{$_}, "after a load into an empty filter, the $_ costs what a plain one's does")
  for qw(load scan disk);

my $bits = sql($node, "SELECT size_bytes FROM bf.info('loaded_true')");

cmp_ok($costs{true}{disk}, '<=', $bits + 8192, 'which is no second copy');

my ($few, $many) = map {
	sql($node, "SELECT bf.create('fixed$_', $_, 1e-9, transactional => true, nonscaling => true)");
	cost_of("SELECT count(*) FROM generate_series(1, $_) AS key WHERE bf.add('fixed$_', key)")->{buffers}
} 2000, 20000;

cmp_ok($many, '<', 13 * $few, 'ten times the single adds to a non-scaling filter are ten times the work');

# These filters have several pages.
sql($node, <<'END');
SELECT bf.create(name, 20000, 1e-9, transactional => false, nonscaling => true),
       bf.load(name, format('SELECT generate_series(%s, %s)', first, first + 1999))
FROM (VALUES ('low', 1), ('high', 2001)) AS filters (name, first);
END
fails_like($node, "INSERT INTO low SELECT * FROM high WHERE page <> $_", qr/(incomplete|only a part)/,
	"a union of rows without that of page $_ is an error")
  for 0, 2;
is(sql($node, count_found('low', 1, 4000) . 'INSERT INTO low TABLE high;' . count_found('low', 1, 4000)),
	"2000\n4000", 'and changes nothing, until all rows come');

done_testing();
