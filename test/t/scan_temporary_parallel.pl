# A filter that is stored in a temporary table reaches parallel workers, which cannot read that table.
# Each case has a new session, in which the query under test is the first to need the library.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

my $node = start_node(
	'temporary',
	'parallel_setup_cost = 0',
	'parallel_tuple_cost = 0',
	'min_parallel_table_scan_size = 0',
	'parallel_leader_participation = off');

my $tables = q{
	CREATE TABLE visits AS SELECT generate_series(1, 2000) AS id;
	ANALYZE visits;
	CREATE TABLE lists AS
	SELECT n, bf_agg(id, 20000, 1e-9) AS f FROM visits, generate_series(1, 3) n WHERE id <= 10 * n GROUP BY n;
	ALTER TABLE lists ADD bytes bytea, ALTER bytes SET STORAGE external, ADD packed bloomfilter,
		ALTER packed SET STORAGE extended;
	UPDATE lists SET bytes = bf_add_all(f, ARRAY(SELECT generate_series(-2000, -1)))::bytea,
		packed = bf_add_all(bf_create(1000000), ARRAY(SELECT generate_series(1, 10)));
	CREATE FUNCTION by_variable() RETURNS bigint LANGUAGE plpgsql AS $$
	DECLARE
		filter bloomfilter := (SELECT f FROM mine WHERE n = 1);
	BEGIN
		RETURN (SELECT count(*) FROM visits WHERE filter @> id);
	END $$;
	CREATE FUNCTION by_record() RETURNS bigint LANGUAGE plpgsql AS $$
	DECLARE
		list record;
		hits bigint;
	BEGIN
		SELECT * INTO list FROM mine WHERE n = 1;
		SELECT count(*) INTO hits FROM visits WHERE list.f @> id;
		RETURN hits;
	END $$;
	CREATE FUNCTION by_argument(bloomfilter) RETURNS bigint LANGUAGE sql AS
		'SELECT count(*) FROM visits WHERE $1 @> id';
	CREATE FUNCTION my_filter() RETURNS bloomfilter LANGUAGE plpgsql STABLE PARALLEL RESTRICTED AS
		'BEGIN RETURN (SELECT f FROM mine WHERE n = 1); END';
};

my $copy = 'CREATE TEMP TABLE mine (LIKE lists INCLUDING STORAGE); INSERT INTO mine TABLE lists;';
my $filter = '(SELECT f FROM mine WHERE n = 1)';
my $count = 'SELECT count(*) FROM visits WHERE';
my $generic = 'SET plan_cache_mode = force_generic_plan;';

# The name, the statements, and their output if it is not 10.
my @cases = (
	[ 'bf_contains', "$count bf_contains($filter, id)" ],
	[ '@>', "$count $filter @> id" ],
	[ '<@', "$count id <@ $filter" ],
	[ 'bf_contains_any', "$count bf_contains_any($filter, ARRAY[id])" ],
	[ 'bf_contains_all', "$count bf_contains_all($filter, ARRAY[id])" ],
	[ 'bf_contains_each', "$count (bf_contains_each($filter, ARRAY[id]))[1]" ],
	[ 'bf_add', "$count CASE WHEN id < 50 THEN $filter || id = $filter END" ],
	[ 'bf_union_agg', "SELECT bf_cardinality(bf_union_agg($filter || id)) FROM visits WHERE id <= 10" ],
	[ 'bf_add_agg', "SELECT bf_cardinality(bf_add_agg($filter, id)) FROM visits WHERE $filter @> id" ],
	[ 'a compressed filter', "$count (SELECT packed FROM mine WHERE n = 1) @> id" ],
	[ 'bytea', "$count CASE WHEN id < 50 THEN (SELECT bytes FROM mine WHERE n = 1)::bloomfilter @> id END" ],
	[ 'a NULL filter', "$count (SELECT f FROM mine WHERE n = 0) @> id", '0' ],
	[ 'a function in a subquery', "$count (SELECT my_filter()) @> id" ],
	[ 'Gather Merge', "SELECT id FROM visits WHERE $filter @> id ORDER BY id", join "\n", 1 .. 10 ],
	[ 'a rescan', "SELECT ($count (SELECT f FROM mine WHERE n = k) @> id) FROM generate_series(1, 3) k", "10\n20\n30" ],
	[ 'a variable as a constant', 'SELECT by_variable()' ],
	[ 'a variable as a parameter', "$generic SELECT by_variable()" ],
	[ 'a field of a record', "$generic SELECT by_record()" ],
	[ 'an argument', "$generic SELECT by_argument(f) FROM mine ORDER BY n", "10\n20\n30" ],
	[ 'a prepared statement', "PREPARE p AS $count $filter @> id; EXECUTE p; EXECUTE p", "10\n10" ]);

sql($node, $tables);
for my $case (@cases)
{
	my ($name, $statements, $expected) = @$case;
	my (undef, $output, $errors) = $node->psql('postgres', "$copy $statements");

	is($output . $errors, $expected // 10, $name);
}

like(
	sql($node, "$copy EXPLAIN ANALYZE $count $filter @> id"),
	qr/Workers Launched: [1-9]/,
	'the query still uses workers');

my (undef, $output, $errors) = $node->psql(
	'postgres',
	"$copy $count $filter @> id / (id - 5); $count $filter @> id",
	on_error_stop => 0);
like($errors, qr/division by zero/, 'a query fails in a worker');
is($output, 10, 'and the next one works');

done_testing();
