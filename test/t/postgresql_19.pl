# What PostgreSQL 19 does that no earlier server did: REPACK, new kinds of plan, plan advice and parallel autovacuum.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use PostgreSQL::Test::Utils;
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

# One visit in a hundred is to a listed key.
sql($node, q{
	CREATE TABLE blocked (key int PRIMARY KEY, other int UNIQUE) WITH (autovacuum_parallel_workers = 2);
	INSERT INTO blocked SELECT i, i FROM generate_series(19801, 60000) AS i;
	CREATE INDEX blocked_keys ON blocked USING bf_keys (key) WITH (error_rate = 1e-9);
	CREATE TABLE visits (key int NOT NULL);
	INSERT INTO visits SELECT generate_series(1, 20000);
	VACUUM ANALYZE blocked, visits});

my $unlisted = 'FROM visits WHERE key NOT IN (SELECT key FROM blocked)';

like(sql($node, "EXPLAIN SELECT count(*) $unlisted; SELECT count(*) $unlisted"), qr/BloomFilterGate.*^19800\z/ms,
	'NOT IN between columns without NULLs is an anti join, which gets a gate');
is(sql($node, "SELECT count(*) FROM visits WHERE key NOT IN (SELECT nullif(key, 60000) FROM blocked)"), 0,
	'and a NULL in the list still leaves no row');
fails_like($node, "SELECT key $unlisted AND bf.add('seen', key::text)", qr/as a condition of a join/,
	'an add that would run before that join is refused');

# Workers cost so much here that only the advice can make the plan parallel.
my $advised = sql($node, q{
	LOAD 'pg_plan_advice';
	SET min_parallel_table_scan_size = 0;
	SET parallel_setup_cost = 1e6;
	SET pg_plan_advice.advice = 'GATHER((v b))';
	EXPLAIN (COSTS OFF) SELECT v.key, b.other FROM visits v LEFT JOIN blocked b USING (key)});

like($advised, qr/\AGather.*BloomFilterGate/s, 'a gated join follows advice to run in parallel');

my $only_loops = 'SET enable_hashjoin = off; SET enable_mergejoin = off;';
my $both = 'SELECT key FROM blocked UNION ALL SELECT key FROM whole';
my $in_neither = "SELECT count(*) FROM visits v LEFT JOIN ($both) b USING (key) WHERE coalesce(b.key, 0) = 0";

like(sql($node, "LOAD 'pg_plan_advice'; $only_loops EXPLAIN (PLAN_ADVICE) $in_neither; $in_neither"),
	qr/BloomFilterGate.*Generated Plan Advice.*^18800\z/ms, 'and advice can be made for a gate over a UNION ALL');

sql($node, 'DELETE FROM blocked WHERE key > 30000');
$node->append_conf('postgresql.conf', join "\n", 'autovacuum = on', 'autovacuum_naptime = 1',
	'autovacuum_max_parallel_workers = 2', 'min_parallel_index_scan_size = 0', 'log_autovacuum_min_duration = 0');
$node->reload;
wait_until('autovacuum has rebuilt the index', sub { sql($node, count_found('blocked_keys', 30001, 60000)) == 0 });
like(slurp_file($node->logfile), qr/parallel workers: index vacuum: \d+ planned, [1-9]/, 'autovacuum has used a worker');
is(sql($node, count_found('blocked_keys', 19801, 30000)), 10200, 'and has forgotten only the deleted rows');

done_testing();
