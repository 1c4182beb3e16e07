# Planning waits for no filter, and a query that does not use the extension never notices it.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

my $node = start_node('main', "shared_preload_libraries = 'bloomfilter'", "lock_timeout = '2s'",
	'parallel_setup_cost = 0', 'parallel_tuple_cost = 0', 'min_parallel_table_scan_size = 0');

sql($node, q{
	CREATE TYPE pair AS (a int, b int);
	CREATE TABLE visits AS SELECT generate_series(1, 20000) AS key;
	CREATE TABLE other (key int);
	CREATE TABLE parent (key int) PARTITION BY LIST (key);
	CREATE TABLE child PARTITION OF parent DEFAULT;
	CREATE INDEX f ON parent USING bf_keys (key);
	CREATE INDEX pairs ON parent USING bf_keys (((key, key)::pair));
	CREATE FUNCTION same(oid) RETURNS oid LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS 'BEGIN RETURN $1; END';
	SELECT bf.add('seen', 1), bf.add('unused', 1);
	ANALYZE});

my $locker = $node->background_psql('postgres');

# Gives the query's output, or its error.
sub beside
{
	my ($lock, $query) = @_;

	$locker->query_safe("BEGIN; $lock");

	my (undef, $output, $errors) = $node->psql('postgres', $query);

	$locker->query_safe('ROLLBACK');
	return $errors || $output;
}

for my $locked (qw(other unused))
{
	for my $condition ('true', 'same(tableoid) > 0', "bf.exists('seen', key)")
	{
		my $query = "SELECT count(*) > 0 FROM visits WHERE tableoid <> '$locked'::regclass AND $condition";

		like(beside("LOCK $locked", "EXPLAIN $query; $query"), qr/Gather.*^t\z/ms,
			"a parallel query with $condition only names \"$locked\", and does not wait for it");
	}
}

is(sql($node, q{
		BEGIN;
		SELECT count(*) FROM visits WHERE tableoid <> 'unused'::regclass AND bf.exists('seen', key) AND key = 1;
		SELECT relation::regclass FROM pg_locks WHERE pid = pg_backend_pid() AND relation::regclass::text IN ('seen', 'unused')}),
	"1\nseen", 'the leader keeps a lock on the filter that it probed, and on no other');

for my $lock ('LOCK child', 'REINDEX INDEX child_key_idx', 'LOCK parent', 'ALTER TYPE pair ADD ATTRIBUTE c int')
{
	like(beside($lock, "EXPLAIN SELECT FROM visits WHERE bf.exists('f', key) OR bf.exists('pairs', key::text)"),
		qr/Scan/, "EXPLAIN does not wait for $lock");
	is(beside($lock, "SELECT count(*) FROM bf.filters WHERE name IN ('f', 'pairs')"), 2, 'nor does bf.filters');
}
$locker->quit;

# This function's library is missing, which only matters once the function is needed.
sql($node, q{
	CREATE FUNCTION absent(int, int) RETURNS boolean LANGUAGE internal AS 'int4eq';
	UPDATE pg_proc SET prolang = (SELECT oid FROM pg_language WHERE lanname = 'c'), probin = 'absent'
	WHERE proname = 'absent'});
is(sql($node, 'SELECT count(*) FROM (SELECT FROM visits WHERE absent(key, 1) OFFSET 0) v JOIN other ON false'),
	0, "planning does not load another function's library");

done_testing();
