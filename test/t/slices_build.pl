# Building a bf_slices index: its progress, cancelling, memory and size. Also dumps, and damage.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Slices;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

require_prlimit();

my $node = start_node('main');

create_files($node);
sql(
	$node, insert_files(1, 2000) . q{
	CREATE FUNCTION pause_at(id int, f bloomfilter) RETURNS bloomfilter IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		IF id = 1501 THEN PERFORM pg_sleep(1000); END IF;
		RETURN f;
	END $$;
	CREATE INDEX by_id ON files (id);
	CLUSTER files USING by_id});

my $builder = Bloom::Client->start($node, 'CREATE INDEX ON files USING bf_slices (pause_at(id, f));');

wait_until('the build pauses',
	sub { sql($node, 'SELECT count(*) FROM ' . $builder->backend . " AND wait_event = 'PgSleep'") });
is( sql($node, 'SELECT phase, tuples_done, blocks_done > 0 FROM pg_stat_progress_create_index'),
	'building index: slicing filters|1500|t',
	'a build reports its progress');
sql($node, 'SELECT pg_cancel_backend(pid) FROM ' . $builder->backend);
like($builder->finish, qr/canceling statement/, 'and can be cancelled');

# 40 MB of filters, and 150,000 rows, which each take some memory of their own.
sql(
	$node, q{
	CREATE UNLOGGED TABLE large AS
	SELECT i AS id, f || i AS f FROM template, generate_series(1, 40000) AS i
	UNION ALL SELECT i, bf_create(100000, 0.001) || i FROM generate_series(40001, 40100) AS i
	UNION ALL SELECT i, bf_create(3, 0.001) || i FROM generate_series(40101, 150000) AS i});

my $build = 'CREATE INDEX large_f ON large USING bf_slices (f); SELECT pg_relation_size(\'large_f\');';
my $roomy = sql($node, "SET maintenance_work_mem = '256MB'; $build DROP INDEX large_f");
my $limit = with_limit('data', 24 * 1024 * 1024);

fails_like($node, "$limit SET maintenance_work_mem = '64MB'; $build", qr/out of memory/,
	'the limit on memory works');

my $tight = sql($node, "$limit SET maintenance_work_mem = '2MB'; $build");

cmp_ok($tight, '<', 1.02 * $roomy, 'a build within little memory leaves no unused pages');

my ($plan) = sql(
	$node, 'ANALYZE large; SELECT FROM large WHERE f @> 0;
	EXPLAIN (ANALYZE, BUFFERS) SELECT id FROM large WHERE f @> 20000');

like($plan, qr/Index Scan using large_f/, 'the planner chooses the index');

my ($hit, $read) = $plan =~ /shared(?: hit=(\d+))?(?: read=(\d+))?/;

cmp_ok(($hit // 0) + ($read // 0), '<', 400, 'which reads few pages');
is(sql($node, 'SELECT id FROM large WHERE f @> 20000 AND id = 20000'), 20000, 'and finds the row');

# Rows that all hold the same key put all of their bits into a few slices.
sql(
	$node, q{
	DROP TABLE large;
	CREATE UNLOGGED TABLE large AS
	SELECT i AS id, f FROM generate_series(1, 50000) AS i,
	     (SELECT bf_create(1000000, 1e-18) || 1 || 2) AS one (f)});
sql($node, "$limit SET maintenance_work_mem = '2MB'; $build");
is(sql($node, 'SET enable_seqscan = off; SELECT count(*) FROM large WHERE bf_contains_all(f, ARRAY[1, 2])'),
	50000, 'a build of identical rows keeps within its memory too');
sql($node, 'DROP TABLE large');

my $dump = PostgreSQL::Test::Utils::tempdir . '/dump.sql';

$node->command_ok([ 'pg_dump', '--clean', '--if-exists', '-t', 'files', '-f', $dump, 'postgres' ], 'a dump');
sql($node, slurp_file($dump));
index_agrees($node, 'restores the index');

# A page of zeros passes PostgreSQL's own checks, but must not pass for rows that lack the key.
my $path = $node->data_dir . '/' . sql($node, "SELECT pg_relation_filepath('files_f')");

for my $page (1, 0)
{
	$node->stop;
	open my $file, '+<:raw', $path or die "$path: $!";
	seek $file, $page * 8192, 0;
	print $file "\0" x 8192;
	close $file or die "$path: $!";
	$node->start;
	fails_like($node, $_, qr/XX002.*damaged.*REINDEX/s, "a lost page $page is an error")
	  for ('SELECT differences(ARRAY[7])', 'DELETE FROM files WHERE id % 2 = 0; VACUUM files');
}
sql($node, 'REINDEX INDEX files_f');
index_agrees($node, 'REINDEX mends it');

done_testing();
