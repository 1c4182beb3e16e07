# A transactional filter's pending keys, through crashes, standbys, old snapshots and maintenance.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', wal_level('logical'), 'max_prepared_transactions = 1',
	'allow_in_place_tablespaces = on', "wal_consistency_checking = 'generic'");
my $standby = start_standby('standby', $node);

sub create
{
	my ($filter, $options) = @_;

	return sql($node, "SELECT bf.create('$filter', 10000, 1e-12, transactional => true" . ($options // '') . ')');
}

sub pending_keys
{
	my ($filter) = @_;

	return sql($node, "SELECT coalesce(sum(length(data)) / 24, 0) FROM $filter WHERE page = 4294967294");
}

sub add_in_batches
{
	my ($filter, $first, $last) = @_;

	return sql($node, join "\n", map { add_keys($filter, 1000 * $_ - 999, 1000 * $_) } ($first + 999) / 1000 .. $last / 1000);
}

create($_) for qw(seen);
create('unlogged', ', unlogged => true');
sql($node, add_keys($_, 1, 100)) for qw(seen unlogged);
sql($node, 'BEGIN;' . add_keys('seen', 101, 9000) . "PREPARE TRANSACTION 'p'");

my $open = $node->background_psql('postgres');

$open->query_safe('BEGIN;' . add_keys('seen', 9001, 20000));
sql($node, "SELECT bf.add('seen', 0)");
$node->wait_for_catchup($standby);
is(sql($standby, count_found('seen', 1, 20000)), 100, 'a standby sees only committed keys');
crash($node);
$open->quit;
is(sql($node, count_found('seen', 1, 20000)), 100, 'a crash keeps only committed keys');
sql($node, "COMMIT PREPARED 'p'");
is(sql($node, add_keys('seen', 1, 20000)), 11000, 'and those of a prepared transaction');
$node->wait_for_catchup($standby);
holds_keys($standby, 'seen', 20000, 'the standby has them all');

fails_like($node, "SELECT bf.exists('unlogged', 1)", qr/lost its keys/, 'an unlogged filter says that it lost its keys');
is(sql($node, "SELECT FROM bf.clear('unlogged'); BEGIN; SELECT bf.add('unlogged', 1); ROLLBACK; SELECT bf.add('unlogged', 1)"),
	"t\nt", 'and is transactional again after bf.clear');

sql($node, "CREATE TABLESPACE other LOCATION ''; ALTER TABLE seen SET TABLESPACE other");
crash($node);
$node->wait_for_catchup($standby);
holds_keys($_, 'seen', 20000, 'pending keys move to another tablespace, on the ' . $_->name) for $node, $standby;

# The primary folds keys that the standby's snapshot must not see.
my ($dump_status, undef, $dump_errors) = $standby->psql('postgres', qq{
	BEGIN ISOLATION LEVEL REPEATABLE READ;
	SELECT count(*) FROM seen;
	\\! psql -XAtq -d "@{[ $node->connstr('postgres') ]}" -c "SELECT bf.add('seen', -5000)" -c 'VACUUM (TRUNCATE false) seen' -c "SELECT bf.add('seen', -5001)"
	DO \$\$ BEGIN WHILE NOT bf.exists('seen', -5001) LOOP PERFORM pg_sleep(0.01); END LOOP; END \$\$;
	SELECT count(*) FROM seen});
like($dump_errors, qr/:6: ERROR: .*as of this snapshot.*hot_standby_feedback/s, 'a dump on a standby fails rather than hold later keys');
$standby->stop;
$node->append_conf('postgresql.conf', "wal_consistency_checking = ''");
$node->reload;

# Adds alone keep the pending keys few.
create('flow');
add_in_batches('flow', 1, 50000);
cmp_ok(pending_keys('flow'), '<', 4064, 'adds fold as they go');
cmp_ok(sql($node, "SELECT pg_relation_size('flow') - (bf.info('flow')).size_bytes"), '<=', 32 * 8192,
	'so their table stays small');

my $old = $node->background_psql('postgres');

$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
add_in_batches('flow', 50001, 100000);
sql($node, 'VACUUM flow');
cmp_ok(pending_keys('flow'), '>=', 50000, 'an old snapshot holds folding back');
is(sql($node, add_keys('flow', 1, 100000) . "SELECT bf.card('flow')"), "0\n100000", 'but changes no answer');
sql($node, 'VACUUM FULL flow');
is($old->query_safe('SELECT coalesce(sum(length(data)), 0) FROM flow WHERE page = 4294967294'),
	0, 'after VACUUM FULL, that snapshot still dumps no later key');
$old->quit;
add_in_batches('flow', 100001, 150000);
cmp_ok(pending_keys('flow'), '<', 4064, 'later adds work the backlog off');
holds_keys($node, 'flow', 150000, 'and keep every key');

# One large transaction, which autovacuum folds without being asked.
create('large');
sql($node, add_keys('large', 1, 500000));
is(pending_keys('large'), 500000, 'a large transaction is pending');

my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot());';

sql($node, add_keys('flow', 160001, 160100));
like(sql($node, "$next_xid VACUUM (TRUNCATE false) flow; $next_xid"), qr/^(\d+)\n\1$/, 'VACUUM folds without a transaction ID');
$node->append_conf('postgresql.conf', "autovacuum = on\nautovacuum_naptime = 1");
$node->reload;
wait_until('autovacuum has folded it', sub { sql($node, "SELECT autovacuum_count > 0 FROM pg_stat_user_tables WHERE relname = 'large'") eq 't' && pending_keys('large') == 0 });
holds_keys($node, 'large', 500000, 'and no key is lost');
cmp_ok(sql($node, "SELECT pg_relation_size('large')::float / (bf.info('large')).size_bytes"), '<', 1.2,
	'it gives their space back');

# A subscriber hears nothing of pending keys, so they cannot stall it.
sql($node, "SELECT pg_create_logical_replication_slot('slot', 'pgoutput'); CREATE PUBLICATION everything FOR ALL TABLES");
$node->psql('postgres', add_keys('flow', 200001, 210000) . "VACUUM flow; SELECT bf.clear('flow')");
is( sql($node, "SELECT count(*) FROM pg_logical_slot_get_binary_changes('slot', NULL, NULL, 'proto_version', '1',"
		  . " 'publication_names', 'everything') WHERE chr(get_byte(data, 0)) NOT IN ('B', 'C')"),
	0, 'a publication of all tables sends nothing for the filter');

# A damaged page must stay an error, whatever maintenance runs, and never pass for an empty one.
my %damage = (zeroed => [ 0, "\0" x 8192, qr/is damaged: page 2/ ], flipped => [ 4000, 'x', qr/invalid page/ ]);

for my $filter (sort keys %damage)
{
	my ($offset, $bytes, $error) = @{ $damage{$filter} };

	sql($node, "SELECT bf.create('$filter', 100);" . add_keys($filter, 1, 100));

	my $path = $node->data_dir . '/' . sql($node, "SELECT pg_relation_filepath('$filter')");

	$node->stop;
	open my $file, '+<:raw', $path or die "$path: $!";
	seek $file, 2 * 8192 + $offset, 0;
	print {$file} $bytes;
	close $file or die "$path: $!";
	$node->start;
	sql($node, "SET client_min_messages = error; ANALYZE $filter; VACUUM $filter");
	fails_like($node, $_, $error, "a $filter page is an error") for count_found($filter, 1, 100), "TABLE $filter";
}

# The keys are nowhere that PostgreSQL takes for a visibility map.
create('mapless');
is( sql($node, 'CREATE EXTENSION pg_visibility;' . add_keys('mapless', 1, 500)
		  . "SELECT FROM pg_truncate_visibility_map('mapless'); ANALYZE mapless;" . count_found('mapless', 1, 500)
		  . "SELECT relallvisible FROM pg_class WHERE relname = 'mapless'"),
	"500\n500\n0", 'truncating the visibility map has no effect');

done_testing();
