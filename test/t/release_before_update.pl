# The new library is installed, but ALTER EXTENSION UPDATE has not run. Every call must then do what
# it does after the update, or be an error that says to run the update.
use strict;
use warnings FATAL => 'all';

use Bloom::Shards;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node(
	'main',
	'client_min_messages = warning',
	'parallel_setup_cost = 0',
	'parallel_tuple_cost = 0',
	'min_parallel_table_scan_size = 0');

my $objects = <<'END';
CREATE TABLE numbers AS SELECT i, i % 3 AS team FROM generate_series(1, 300) AS i;
CREATE TABLE teams AS SELECT team, bf_agg(i, 300, 1e-6) AS f FROM numbers GROUP BY team;
ANALYZE numbers, teams;
SELECT bf.reserve('seen', 1e-9, 100), bf.madd('seen', ARRAY[1, 2]),
       bf.sharded_reserve('spread', '{s1,s2}', 1e-9, 100, 'int');
SELECT bf.sharded_reserve('detached', '{s1,s2}', 0.01, 100, 'int');
DROP TABLE detached;
SELECT bf.sharded_reserve('detached', '{s1,s2}', 0.01, 100);
DROP TABLE detached;

-- Runs a statement and undoes it. The result includes the header of a filter that it has created.
CREATE FUNCTION attempt(statement text, OUT outcome text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT coalesce(md5(array_agg(r::text ORDER BY r::text)::text), '''') FROM (%s) AS r', statement)
    INTO outcome;
    IF to_regclass('made') IS NOT NULL THEN
        outcome := outcome || (SELECT md5(data) FROM made WHERE page = 0);
    END IF;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN
    WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS outcome = PG_EXCEPTION_HINT;
        outcome := format('ERROR %s: %s. %s', SQLSTATE, SQLERRM, outcome);
END $$;
END

# Gives calls of each function and aggregate that SQL can call: with and without its defaults, and
# with NULLs. An argument is the first sample whose pattern matches "function argument type".
my $calls = <<'END';
WITH samples AS (
    SELECT * FROM unnest(ARRAY[
        ['^bf\.(reserve|create|insert|merge) name', $$'made'$$],
        ['^bf\.sharded_reserve name', $$'spare'$$],
        ['^bf\.sharded_attach name', $$'detached'$$],
        ['^bf\.sharded\w+ name', $$'spread'$$],
        ['^bf\.shard_\w+ name', $$'spread_number_1_of_2'$$],
        [' name text', $$'seen'$$],
        [' regclass', $$'seen'$$],
        [' query ', $$'SELECT 1'$$],
        [' servers ', $$'{s1,s2}'$$],
        ['^bf_create_for format', $$'redis'$$],
        [' format ', $$'guava'$$],
        [' key_type ', $$'int4'$$],
        [' key_family ', '3'],
        [' hashes bytea', $$'\x'$$],
        ['^bf_(remove|flatten) .* bloomfilter', 'bf_create_counting(100) || 1'],
        ['^bf_export_redis ', $$bf_create_for('redis', 100, 0.01, 'int4') || 1$$],
        ['^bf_export ', 'bf_create_classic(64, 3) || 1'],
        ['^bf_import data ', 'bf_export(bf_create_classic(64, 3) || 1)'],
        [' iterators ', $$ARRAY(SELECT iterator FROM bf_export_redis(bf_create_for('redis', 9, 0.01, 'int4')))$$],
        [' chunks ', $$ARRAY(SELECT data FROM bf_export_redis(bf_create_for('redis', 9, 0.01, 'int4')))$$],
        [' file bytea', $$pg_read_binary_file('TREE/test/vectors/parquet/pyarrow_int32.parquet')$$],
        [' file oid', $$lo_from_bytea(0, pg_read_binary_file('TREE/test/vectors/parquet/pyarrow_int32.parquet'))$$],
        ['^bf_modifier_in ', $$'{100,0.01}'$$],
        ['^bf_(modifier_out|apply_modifier) +integer', $$bf_modifier_in('{100,0.01}')$$],
        [' bloomfilter$', 'bf_create(100, 0.01) || 1'],
        [' bytea$', 'bf_send(bf_create(100) || 1)'],
        [' cstring$', 'bf_out(bf_create(100) || 1)'],
        [' bf_text$', $$'2'$$],
        [' anycompatiblearray$', 'ARRAY[1, 2]'],
        [' (anycompatible|integer)$', '2'],
        [' bigint$', '100'],
        [' double precision$', '0.01'],
        [' boolean$', 'false'],
        [' interval$', $$'1 day'$$]]) WITH ORDINALITY AS s (item, place)
), arguments AS (
    SELECT p.oid, p.oid::regprocedure::text AS signature, regexp_replace(p.oid::regprocedure::text, '\(.*|"', '', 'g') AS name,
           position, position <= pronargs - pronargdefaults AS is_required, proargnames[position] AS argument,
           format_type(type, NULL) AS type
    FROM pg_proc AS p, unnest(proargtypes::oid[]) WITH ORDINALITY AS a (type, position)
    WHERE p.oid IN (SELECT objid FROM pg_depend WHERE deptype = 'e') AND proname !~ '^(postgres_fdw|plpgsql|shard_(read|query|load))'
      AND NOT 'internal'::regtype = ANY (proargtypes)
), filled AS (
    SELECT *, CASE WHEN type LIKE 'anycompatible%' THEN replace(type, 'anycompatible', 'int') ELSE type END AS real_type, (
        SELECT sample.item FROM samples AS pattern JOIN samples AS sample ON sample.place = pattern.place + 1
        WHERE pattern.place % 2 = 1 AND format('%s %s %s', name, argument, type) ~ pattern.item
        ORDER BY pattern.place LIMIT 1) AS sample
    FROM arguments
)
SELECT DISTINCT how, format('SELECT %s(%s)', name, coalesce(list, ''))
FROM (SELECT name, string_agg(format('(%s)::%s', sample, cast_to), ', ' ORDER BY position) AS whole,
             string_agg(format('(%s)::%s', sample, cast_to), ', ' ORDER BY position) FILTER (WHERE is_required) AS required,
             string_agg(format('NULL::%s', cast_to), ', ' ORDER BY position) AS nulls
      FROM filled, replace(real_type, 'intarray', 'int[]') AS cast_to GROUP BY signature, name) AS lists,
     LATERAL (VALUES ('valid', whole), ('valid', required), ('null', nulls)) AS forms (how, list)
ORDER BY 2
END

# These reach the functions that only PostgreSQL calls: for plans, parallel aggregates and storage.
my @queries = (
	'SELECT bf_agg(i), bf_agg(i, 0.01), bf_agg(i, 300, 0.01) FROM numbers',
	'SELECT bf_union_agg(f), bf_intersect_agg(f) FROM teams',
	'SELECT i FROM numbers WHERE (SELECT f FROM teams WHERE team = 1) @> i',
	'SELECT i FROM numbers, teams WHERE i <@ f AND bf_contains(f, i) AND bf_contains_any(f, ARRAY[i])',
	'SELECT team FROM teams WHERE f @> 1 OR 2 <@ f OR bf_contains_all(f, ARRAY[3])',
	"SELECT i FROM numbers WHERE bf.exists('seen', i)",
	'SELECT DISTINCT f FROM teams',
	'SELECT page, data FROM seen',
	'SELECT name, kind, capacity, cardinality, unlogged FROM bf.filters');
my @queries_of_1_1_0 = (
	'SELECT bf_static_agg(i) FROM numbers',
	"SELECT team FROM teams WHERE f @>| '{1}'::int[] OR f @>& '{2}'::int[]",
	'SELECT name, expansion, transactional, ttl, indexed_table FROM bf.filters',
	"SELECT i FROM numbers WHERE bf.exists('number_keys', i)");

sub outcomes
{
	my ($database, @statements) = @_;

	return split /\n/, sql($node, join('', map { "SELECT attempt(\$sql\$$_\$sql\$);" } @statements), $database), -1;
}

for my $release (qw(1.0.0 1.1.0))
{
	my ($old, $updated) = map { "${_}_$release" =~ tr/./_/r } qw(old updated);

	for my $database ($old, $updated)
	{
		sql($node, "CREATE DATABASE $database TEMPLATE template0");
		sql($node, "CREATE EXTENSION bloomfilter VERSION '$release'", $database);
		sql($node, 'ALTER EXTENSION bloomfilter UPDATE', $database) if $database eq $updated;
		connect_shards($node, $database, ($node) x 2);
		sql($node, join('', map { "ALTER SERVER $_ OPTIONS (SET dbname '$database');" } qw(s1 s2)) . $objects, $database);
		sql($node, 'CREATE INDEX ON teams USING bf_slices (f); CREATE INDEX number_keys ON numbers USING bf_keys (i)', $database)
		  if $release ne '1.0.0';
	}

	my @cases = map { [ split /\|/, $_, 2 ] } split /\n/, sql($node, $calls =~ s/TREE/$ENV{TESTDIR}/gr, $old);

	push @cases, map { [ 'valid', $_ ] } @queries, $release eq '1.0.0' ? () : @queries_of_1_1_0;

	my @statements = map { $_->[1] } @cases;
	my @before = outcomes($old, @statements);
	my @after = outcomes($updated, @statements);
	my $says_to_update = qr/^ERROR .*ALTER EXTENSION bloomfilter UPDATE/;

	cmp_ok(scalar @cases, '>', 150, "$release: there are many calls");
	is(join("\n", map { "$statements[$_]: $after[$_]" } grep { $cases[$_][0] eq 'valid' && $after[$_] =~ /^ERROR/ } keys @cases),
		'', "$release: they work after the update");
	is( join("\n",
			map { "$statements[$_]: $before[$_], but then $after[$_]" }
			grep { $before[$_] ne $after[$_] && $before[$_] !~ $says_to_update } keys @cases),
		'', "$release: before it, each does the same, or says to run it");

	my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

	is(sql($node, 'VACUUM (FREEZE, ANALYZE); VACUUM FULL seen, teams, numbers; SELECT bf.exists(\'seen\', 1)', $old),
		't', "$release: VACUUM works");
	system_or_bail('pg_dump', '--no-sync', '-f', $dump, $node->connstr($old));
	sql($node, "CREATE DATABASE restored_$old TEMPLATE template0");
	is(sql($node, "\\o /dev/null\n\\i $dump\n\\o\nSELECT bf.exists('public.seen', 1), count(*) FROM public.teams", "restored_$old"),
		't|3', "$release: so does pg_dump");
}

done_testing();
