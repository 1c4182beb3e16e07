# A load shows in pg_stat_progress_copy while it runs, and disturbs no other command's progress.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');

# Each call of look() notes what another session would see in the progress views at that moment.
sql($node, q{
	CREATE FUNCTION look() RETURNS int LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_stat_clear_snapshot();
		RAISE NOTICE '[%]', concat(
			(SELECT concat_ws(' ', command, relid::regclass, tuples_processed) FROM pg_stat_progress_copy),
			(SELECT command FROM pg_stat_progress_create_index));
		RETURN 0;
	END $$;
	CREATE FUNCTION load_and_look(name text) RETURNS int LANGUAGE sql AS $$
		SELECT bf.load(name, 'SELECT look()'); SELECT look() $$;
	CREATE FUNCTION catch_error() RETURNS int LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM bf.load('inner', 'SELECT 1 / i FROM generate_series(0, 0) i');
	EXCEPTION WHEN division_by_zero THEN
		RETURN 0;
	END $$});

sub seen
{
	my ($statements) = @_;
	my (undef, undef, $messages) = $node->psql('postgres', $statements, on_error_stop => 0);

	return [ $messages =~ /NOTICE:  \[(.*)\]/g ];
}

sub load
{
	my ($cases) = @_;

	return "SELECT bf.load('f', \$q\$SELECT CASE i $cases END FROM generate_series(1, 3000) i\$q\$);";
}

is_deeply(seen('BEGIN;' . load('WHEN 1 THEN look() WHEN 2501 THEN look()') . 'SELECT look(); COMMIT'),
	[ 'COPY FROM f 0', 'COPY FROM f 2500', '' ], 'a load shows its filter and its rows until it ends');
is_deeply(seen('BEGIN; SAVEPOINT s;' . load('WHEN 5 THEN 1 / look()') . 'ROLLBACK TO s; SELECT look(); COMMIT'),
	[ 'COPY FROM f 4', '' ], 'an error ends it too');
is_deeply(seen(load("WHEN 5 THEN load_and_look('nested')")),
	[ 'COPY FROM f 4', 'COPY FROM f 4' ], 'a nested load leaves the outer one in view');
is_deeply(seen(load('WHEN 5 THEN catch_error() WHEN 7 THEN look()')),
	['COPY FROM f 6'], 'and so does an error that its query catches');
is_deeply(seen("COPY (SELECT load_and_look('f')) TO STDOUT"),
	[ 'COPY TO - 0', 'COPY TO - 0' ], 'a load inside a COPY leaves the COPY in view');
is_deeply(
	seen(q{
		CREATE FUNCTION loading(key int) RETURNS int IMMUTABLE LANGUAGE plpgsql SET search_path = public
			AS $$ BEGIN RETURN load_and_look('f'); END $$;
		CREATE TABLE t AS SELECT 1 AS key;
		CREATE INDEX ON t USING bf_keys (loading(key))}),
	[ 'CREATE INDEX', 'CREATE INDEX' ], 'and so for an index build');

done_testing();
