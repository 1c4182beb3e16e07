# What PostgreSQL 19 does that no earlier server did: REPACK, and aggregates below a join.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use Test::More;

my $node = start_node('main', wal_level('replica'), 'max_replication_slots = 2');

plan skip_all => 'needs PostgreSQL 19' if sql($node, 'SHOW server_version_num') < 190000;

sql($node, "SELECT bf.create('seen', 1000, 1e-6);" . add_keys('seen', 1, 5000) . 'REPACK seen');
holds_keys($node, 'seen', 5000, 'REPACK keeps the keys of a named filter');
fails_like($node, 'REPACK (CONCURRENTLY) seen', qr/"seen"/, 'and refuses to do it concurrently');

sub add_rows
{
	my ($first, $last) = @_;

	return "INSERT INTO listed SELECT i, bf_create(10, 1e-9) || i FROM generate_series($first, $last) AS i;";
}

sql($node, 'CREATE TABLE listed (key int PRIMARY KEY, f bloomfilter);' . add_rows(1, 1000) . q{
	CREATE INDEX listed_keys ON listed USING bf_keys (key);
	CREATE INDEX ON listed USING bf_slices (f)});

# This lock holds REPACK up just before its last step, in which it replays what others have written.
my $writer = $node->background_psql('postgres');

$writer->query_safe('BEGIN; LOCK listed IN ROW EXCLUSIVE MODE');

my $repack = Bloom::Client->start($node, "REPACK (CONCURRENTLY) listed; SELECT 'done';\n");

wait_until('REPACK waits for its last lock',
	sub { sql($node, "SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND NOT granted") });
$writer->query_safe(add_rows(1001, 3000) . 'COMMIT');
$writer->quit;
$repack->wait_for_lines(1);
is($repack->stop, '', 'a table with both indexes is repacked concurrently');
holds_keys($node, 'listed_keys', 3000, 'bf_keys has the keys of the rows that came meanwhile');
is(sql($node, 'SET enable_seqscan = off; SELECT key FROM listed WHERE f @> 2999'), 2999, 'and bf_slices has those rows');

sql($node, q{
	CREATE TABLE whole (key int PRIMARY KEY) PARTITION BY HASH (key);
	CREATE INDEX whole_keys ON whole USING bf_keys (key);
	CREATE TABLE half0 PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE half1 PARTITION OF whole FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	INSERT INTO whole SELECT generate_series(1, 1000);
	REPACK (CONCURRENTLY) half0});
holds_keys($node, 'whole_keys', 1000, "a repacked partition's index keeps to its share of the error rate");

# Each team's partial state is combined twice, and is large enough to be in a file.
sql($node, q{
	CREATE TABLE events AS SELECT i % 2 AS team, i, bf_create_counting(100) || i % 4 AS f FROM generate_series(1, 100000) AS i;
	CREATE TABLE teams AS SELECT i % 2 AS team, 'all' AS league FROM generate_series(1, 4) AS i;
	ANALYZE});
for my $aggregate ('bf_agg(i)', 'bf_static_agg(i)', 'bf_agg(i, 100000, 0.01)', 'bf_union_agg(f) FILTER (WHERE i < 9)')
{
	my $query = "SELECT md5(($aggregate)::bytea) FROM events JOIN teams USING (team) GROUP BY league";
	my $settings = "SET work_mem = '64kB'; SET max_parallel_workers_per_gather = 0;";
	my $late = sql($node, "$settings SET enable_eager_aggregate = off; $query");

	like(sql($node, "$settings EXPLAIN $query; $query"), qr/(Join|Loop).*Partial \w*Aggregate.*^$late\z/ms,
		"$aggregate gives the same filter below a join");
}

done_testing();
