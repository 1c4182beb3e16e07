# A filter that exists, but that a session cannot see, is an error and never an empty filter.
use strict;
use warnings FATAL => 'all';

use Bloom::Shards;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
my @named_calls = (
	"exists('%s', 1)", "mexists('%s', ARRAY[1])", "card('%s')", "info('%s')", "get('%s')", "add('%s', 1)",
	"madd('%s', ARRAY[1])", "insert('%s', ARRAY[1])", "load('%s', 'SELECT 1')",
	"merge('%s', public.bf_create(10))", "clear('%s')", "drop('%s')");
my @sharded_calls = (
	"sharded_exists('%s', 1)", "sharded_mexists('%s', ARRAY[1])", "sharded_add('%s', 1)",
	"sharded_madd('%s', ARRAY[1])", "sharded_info('%s')", "sharded_drop('%s')",
	"sharded_load('%s', 'SELECT 1')", "sharded_card('%s')", "sharded_clear('%s')");

# Checks that each of the calls fails so, in one session that the settings have prepared.
sub all_fail_like
{
	my ($settings, $calls, $name, $pattern, $test_name) = @_;
	my $script = join '', "$settings;", map { 'SELECT bf.' . sprintf($_, $name) . ';' } @$calls;
	my (undef, undef, $errors) = $node->psql('postgres', $script, on_error_stop => 0);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(scalar(() = $errors =~ /$pattern/g), scalar @$calls, $test_name) || diag($errors);
}

connect_shards($node, 'postgres', $node);
sql(
	$node, q{
	CREATE TABLE urls AS SELECT generate_series(1, 1000) AS url;
	SELECT bf.load('seen', 'TABLE urls');
	CREATE MATERIALIZED VIEW bare AS SELECT * FROM urls WHERE bf.exists('seen', url) WITH NO DATA;
	CREATE MATERIALIZED VIEW qualified AS SELECT * FROM urls WHERE bf.exists('public.seen', url);
	CREATE VIEW bare_view AS SELECT * FROM urls WHERE bf.exists('seen', url);
	CREATE VIEW qualified_view AS SELECT * FROM urls WHERE bf.exists('public.seen', url);
	CREATE FOREIGN TABLE far_bare (url int) SERVER s1 OPTIONS (table_name 'bare_view');
	CREATE FOREIGN TABLE far_qualified (url int) SERVER s1 OPTIONS (table_name 'qualified_view')});

# A path of only system and temporary schemas.
my $hint = qr/HINT:  Put the filter's schema in its name, as in 'public.seen'/;

all_fail_like("SET search_path = $_", [ @named_calls, @sharded_calls ], 'seen', $hint, "search_path = $_")
  for "''", 'pg_catalog', 'pg_catalog, pg_temp', 'pg_temp, information_schema, pg_toast, nowhere';
is( sql(
		$node, q{
		SET search_path = pg_temp;
		SELECT FROM bf.reserve('scratch', 0.01, 10);
		SELECT bf.add('scratch', 1), bf.exists('public.seen', 1), bf.drop('public.missing')}),
	't|t|f',
	'such a path still serves temporary filters and names with a schema');

fails_like($node, 'TABLE far_bare', $hint, 'a view that is read through postgres_fdw');
is(sql($node, 'SELECT count(*) FROM far_qualified'), 1000, 'works once it follows the hint');

my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

# From 17 on, a refresh has the safe path that a restore has on every version.
if ($node->pg_version >= 17)
{
	fails_like($node, 'REFRESH MATERIALIZED VIEW bare', $hint, 'a refresh');
}
else
{
	sql($node, 'REFRESH MATERIALIZED VIEW bare; CREATE DATABASE with_bare');
	system_or_bail('pg_dump', '--no-sync', '-f', $dump, $node->connstr('postgres'));
	fails_like($node, "\\i $dump", $hint, 'the restore of a materialized view', 'with_bare');
}
sql($node, 'DROP MATERIALIZED VIEW bare; CREATE DATABASE restored');
system_or_bail('pg_dump', '--no-sync', '-f', $dump, $node->connstr('postgres'));
sql($node, "\\i $dump", 'restored');
is(sql($node, 'SELECT count(*) FROM qualified', 'restored'), 1000, 'a view that follows the hint is restored whole');

# A schema that the role may not use.
sql(
	$node, q{
	CREATE ROLE guest;
	GRANT CREATE ON SCHEMA public TO guest;
	CREATE SCHEMA "Hidden";
	CREATE SCHEMA guest;
	CREATE TABLE "Hidden".plain ();
	SELECT bf.add('"Hidden".secret', 1), bf.add('guest.own', 1),
	       bf.sharded_reserve('"Hidden".spread', '{s1}', 0.01, 10, 'int')});
my $as_guest = 'SET ROLE guest; SET search_path = "$user", "Hidden", public';

all_fail_like($as_guest, \@named_calls, 'secret', qr/permission denied for schema Hidden/, 'a schema without USAGE');
all_fail_like($as_guest, \@named_calls, 'own', qr/permission denied for schema guest/, 'also through "$user"');
all_fail_like($as_guest, \@sharded_calls, 'spread', qr/permission denied for schema Hidden/, 'also for a sharded filter');
fails_like($node, qq{SET ROLE guest; SET search_path = "Hidden"; SELECT bf.card('secret')}, qr/42501/, 'also as the only schema');
is(sql($node, "$as_guest; SELECT bf.drop('other'), bf.add('plain', 1), bf.drop('plain')"),
	'f|t|t', 'but only if a filter of that name is there');

# Strict names, which any role may set, even before the library is loaded.
my $strict = 'SET ROLE guest; SET bloomfilter.strict_names = on';

all_fail_like($strict, [ grep { /add|insert|load|merge/ } @named_calls ], 'missing', qr/strict_names is on/, 'strict names');
is(sql($node, "$strict; SELECT bf.drop('missing'), bf.sharded_drop('missing')"), 'f|f', 'a drop still gives false');
is( sql(
		$node, q{
		SET bloomfilter.strict_names = on;
		SELECT FROM bf.sharded_reserve('reserved', '{s1}', 0.01, 10);
		SELECT bf.sharded_add('reserved', 'a')}),
	't',
	'a sharded filter can still be reserved');

# Citus is known only by the names of its sessions and by its catalog, so both can be imitated.
all_fail_like("SET application_name = '$_ gpid=10000000001'",
	[ @named_calls, @sharded_calls ], 'missing', qr/HINT: .*bf_contains\(\(SELECT bf.get\('missing'\)\), key\)/, "a worker: $_")
  for qw(citus_internal citus_run_command citus_rebalancer);
is(sql($node, "SET application_name = citus_fan; SELECT bf.drop('missing')"), 'f', 'another application is no worker');

sql(
	$node, q{
	SET allow_system_table_mods = on;
	CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass);
	CREATE UNIQUE INDEX pg_dist_partition_logical_relid_index ON pg_catalog.pg_dist_partition (logicalrelid);
	INSERT INTO pg_dist_partition VALUES ('seen');
	CREATE SCHEMA spread;
	CREATE TABLE pg_catalog.pg_dist_schema (schemaid oid PRIMARY KEY);
	INSERT INTO pg_dist_schema VALUES ('spread'::regnamespace);
	CREATE FUNCTION distribute() RETURNS event_trigger LANGUAGE plpgsql AS $$
	BEGIN
	    INSERT INTO pg_dist_partition
	    SELECT objid FROM pg_event_trigger_ddl_commands() WHERE schema_name = 'tenant';
	END $$;
	CREATE SCHEMA tenant;
	CREATE EVENT TRIGGER distribute ON ddl_command_end EXECUTE FUNCTION distribute()});
all_fail_like('', [ grep { !/drop/ } @named_calls ], 'seen', qr/as a Citus table/, 'a filter that is a Citus table');

my @creating_calls = ("reserve('%s', 0.01, 10)", grep { /^(m?add|insert|load|merge)/ } @named_calls);

all_fail_like('', \@creating_calls, 'tenant.new', qr/as a Citus table/, 'a filter that becomes one as it is created');
all_fail_like('', \@creating_calls, 'spread.new', qr/in distributed schema "spread"/, 'a new filter in a distributed schema');
is(sql($node, "SELECT bf.exists('guest.own', 1), bf.drop('seen')"), 't|t', 'it can be dropped, and others work');

done_testing();
