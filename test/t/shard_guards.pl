# What keeps a sharded filter whole when shards are used directly, and when owners and rights change.
use strict;
use warnings FATAL => 'all';

use Bloom::Shards;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');

connect_shards($node, 'postgres', ($node) x 2);
sql(
	$node, q{
	SELECT bf.sharded_reserve('w', '{s1,s2}', 1e-9, 1000), bf.sharded_reserve('n', '{s1,s2}', 1e-9, 1000, 'float8');
	CREATE TABLE keys AS SELECT 'key' || i AS key, bf.shard_of('key' || i, 2) AS shard FROM generate_series(1, 200) AS i});

# Adding to a shard directly.
my $stray = '(SELECT min(key) FROM keys WHERE shard = 1)';
my $stray_last = "ARRAY(SELECT key FROM keys WHERE shard = 2) || $stray";

for my $shard ('w_text_2_of_2', 'public.new_text_2_of_2')
{
	fails_like($node, "SELECT bf.$_", qr/23514: a key belongs on shard 1 of 2.*bf.shard_of\(key, 2\) = 2/s, "refused: $_")
	  for "add('$shard', $stray)", "madd('$shard', $stray_last)", "insert('$shard', $stray_last)",
	  "load('$shard', 'SELECT key FROM keys')";
}
is(sql($node, "SELECT bf.card('w_text_2_of_2')"), 0, 'a refused batch adds none of its keys');
is(sql($node, "SELECT bf.exists('w_text_2_of_2', $stray)"), 'f', 'any key may be probed');
fails_like(
	$node,
	"SELECT bf.add(name, $stray) FROM unnest('{plain,plain,w_text_1_of_2,w_text_2_of_2}'::text[]) AS name",
	qr/23514.*makes it shard 2/,
	'one call site checks each filter that it meets');
is( sql(
		$node, q{
		SELECT FROM bf.load('w_text_1_of_2', 'SELECT key FROM keys WHERE bf.shard_of(key, 2) = 1');
		SELECT FROM bf.madd('w_text_2_of_2', ARRAY(SELECT key FROM keys WHERE bf.shard_of(key, 2) = 2));
		SELECT true = ALL (bf.sharded_mexists('w', array_agg(key))) FROM keys}),
	't',
	'following the hint puts every key where it is found');
is( sql(
		$node, q{
		SELECT bool_and(bf.add(format('n_double_precision_%s_of_2', bf.shard_of(i::float8, 2)), i))
		FROM generate_series(1, 50) AS i;
		SELECT bool_and(bf.sharded_exists('n', i)) FROM generate_series(1, 50) AS i}),
	"t\nt",
	'a key is routed as the filter reads it');
is(sql($node, "SELECT true = ANY (bf.madd('$_', array_agg(key))) FROM keys"), 't', "$_ takes any text key")
  for qw(part_2_of_2 a_number_2_of_2 a_text_3_of_2 a_text_02_of_2 a_text_1_of_1 a_text_2_of_2_old);

fails_like($node, "SELECT bf.merge('$_', bf_create(10) || 'a'::text)", qr/makes it a shard.*HINT: .*bf\.load/s, "no merge into $_")
  for 'w_text_2_of_2', 'new_text_2_of_2';
is(sql($node, "SELECT FROM bf.merge('$_', bf_create(10) || 1); SELECT bf.exists('$_', 1)"), 't', "$_ is no shard of numbers")
  for 'm_text_2_of_2', 'm_number_1_of_1';

my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

system_or_bail('pg_dump', '--no-sync', '-f', $dump, '-t', 'w_text_2_of_2', $node->connstr('postgres'));
sql($node, "DROP TABLE w_text_2_of_2;\n\\i $dump");

my $all_found = "SELECT true = ALL (bf.sharded_mexists('w', array_agg(key))) FROM keys";

is(sql($node, $all_found), 't', 'a shard can be restored');

# Hints, each followed by the call that it names.
for my $case (
	[ "exists('w', 'key1')", "sharded_exists('w', 'key1')" ],
	[ "mexists('w', ARRAY['key1'])", "sharded_mexists('w', ARRAY['key1']) = '{t}'" ],
	[ "add('w', 'a')", "sharded_add('w', 'a')" ],
	[ "card('w')", "sharded_card('w') > 0" ],
	[ "load('n', 'SELECT 1')", "sharded_load('n', 'SELECT 1') = 1" ],
	[ "clear('n')", "sharded_clear('n') IS NOT NULL" ],
	[ "drop('n')", "sharded_drop('n')" ])
{
	my ($wrong, $advised) = @$case;
	my ($function) = $advised =~ /^(\w+)/;

	fails_like($node, "SELECT bf.$wrong", qr/42809.*HINT: [^\n]*bf\.$function/s, "bf.$wrong hints at bf.$function");
	is(sql($node, "SELECT bf.$advised"), 't', 'which works');
}
fails_like($node, "SELECT bf.sharded_exists('part_2_of_2', 'key1')", qr/HINT: .*Leave "sharded_" out/, 'the opposite mistake');
is(sql($node, "SELECT bf.exists('part_2_of_2', 'key1')"), 't', 'has a hint that works too');

sql(
	$node, qq{
	CREATE DATABASE bare TEMPLATE template0;
	CREATE SERVER bare FOREIGN DATA WRAPPER postgres_fdw
	OPTIONS (${\ (server_options($node) =~ s/'postgres'/'bare'/r) }, extensions 'bloomfilter');
	CREATE USER MAPPING FOR CURRENT_USER SERVER bare});

my $reserve = "SELECT bf.sharded_reserve('x', '{s1,bare}', 0.01, 10)";
my $install = qr/HINT:  Run CREATE EXTENSION bloomfilter in the database of server "bare"/;

fails_like($node, $reserve, $install, 'a shard without the extension');
sql($node, 'CREATE EXTENSION bloomfilter', 'bare');
is(sql($node, "$reserve; SELECT count(*) FROM bf.sharded_info('x')"), "\n2", 'works once it has it');
sql($node, 'DROP TABLE x_text_2_of_2', 'bare');
fails_like($node, "SELECT bf.sharded_info('x')", qr/does not exist\nHINT:  Check that server "bare".*bf\.sharded_drop/, 'a lost shard');
is(sql($node, "SELECT bf.sharded_drop('x'); $reserve"), "t\n", 'does not keep its filter from being dropped and made again');
sql($node, 'DROP TABLE x_text_2_of_2', 'bare');
sql($node, 'DROP EXTENSION bloomfilter', 'bare');
fails_like($node, "BEGIN READ ONLY; SELECT bf.sharded_info('x')", $install, 'a read-only transaction gets it');

# A shard of an older release says only that it does not know a function or a key family.
my $update = qr/HINT:  Install this release of bloomfilter on server "bare", and run ALTER EXTENSION bloomfilter UPDATE/;
my $load = "SELECT bf.sharded_load('x', 'SELECT 1::text')";

sql($node, "CREATE EXTENSION bloomfilter VERSION '1.0.0'", 'bare');
is(sql($node, "DROP TABLE x, x_text_1_of_2; $reserve; SELECT bf.sharded_madd('x', ARRAY['a', 'b', 'c'])"),
	"\n{t,t,t}", 'a shard that is not updated serves the calls that it knows');
fails_like($node, $load, qr/$update.*shard 2 of 2, filter \S+ on server "bare"/s, 'any other names the server');
sql($node, 'ALTER EXTENSION bloomfilter UPDATE', 'bare');
is(sql($node, $load), 1, 'and works after the update');
sql(
	$node, q{
	ALTER FUNCTION bf.shard_probe RENAME TO real_probe;
	CREATE FUNCTION bf.shard_probe(text, int, bytea) RETURNS text RETURN bf.real_probe($1, 99, $3)}, 'bare');
fails_like($node, "SELECT bf.sharded_mexists('x', ARRAY['a', 'b', 'c'])", $update, 'so does a key family that it lacks');

sql($node, 'CREATE ROLE guest; CREATE ROLE heir; GRANT SELECT ON keys TO PUBLIC');
is(sql($node, "ANALYZE w; ANALYZE; SELECT count(*) FROM pg_stats WHERE tablename = 'keys'"), 2, 'a coordinator can be analyzed');

# Privileges on the coordinator.
sql($node, 'GRANT SELECT, INSERT, TRUNCATE ON w TO guest; ALTER TABLE w ENABLE ROW LEVEL SECURITY');
fails_like($node, "SET ROLE guest; SELECT bf.sharded_$_", qr/42501.*row-level security/, "row-level security refuses $_")
  for "exists('w', 'a')", "mexists('w', ARRAY['a'])", "add('w', 'a')", "madd('w', ARRAY['a'])", "info('w')",
  "card('w')", "clear('w')", "load('w', 'SELECT key FROM keys')";
is(sql($node, $all_found), 't', 'but not the owner');
sql($node, 'ALTER TABLE w DISABLE ROW LEVEL SECURITY');

my $session = $node->background_psql('postgres', on_error_stop => 0);
my $probe = "SELECT bf.sharded_exists('w', 'key1')";

is($session->query_safe("SET ROLE guest; BEGIN; $probe; $probe"), "t\nt", 'a transaction that has probed');
sql($node, 'REVOKE SELECT ON w FROM guest');
is_deeply([ $session->query($probe) ], [ '', 1 ], 'is refused at its next statement after a REVOKE');
$session->quit;

# The new owner has no user mapping, and no rights on the foreign tables.
sql($node, 'GRANT CREATE ON SCHEMA public TO heir; ALTER TABLE w OWNER TO heir');
is(sql($node, "SET ROLE heir; SELECT bf.sharded_add('w', 'b'); $all_found"), "t\nt", 'a new owner can add and probe');
sql(
	$node, q{
	SET ROLE heir;
	CREATE FUNCTION own_trigger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'ran as %', current_user; END $$;
	CREATE TRIGGER own BEFORE UPDATE ON w FOR EACH STATEMENT EXECUTE FUNCTION own_trigger();
	CREATE RULE own AS ON UPDATE TO w DO INSTEAD NOTHING});
is(sql($node, "SET ROLE heir; $all_found"), 't', 'its triggers and rules on the table do not run as the old owner');
fails_like($node, "SET ROLE heir; $_", qr/42501/, "it cannot reach the foreign tables by $_")
  for 'CREATE TRIGGER each_row BEFORE UPDATE ON w FOR EACH ROW EXECUTE FUNCTION own_trigger()',
  'ALTER TABLE w ADD CHECK (reply IS NULL)', "ALTER TABLE w ALTER reply SET DEFAULT 'a'",
  'ALTER TABLE w ADD extra int GENERATED ALWAYS AS (1) STORED', 'ALTER TABLE w ALTER reply TYPE varchar';
is( sql(
		$node, qq{
		SET ROLE heir;
		BEGIN;
		CREATE FUNCTION own_key(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS \$\$ BEGIN RAISE 'ran'; END \$\$;
		CREATE TABLE above (LIKE w) PARTITION BY LIST (own_key(shard));
		ALTER TABLE above ATTACH PARTITION w DEFAULT;
		$all_found}),
	't',
	'nor does a partition key above the table run');
is(sql($node, "SET ROLE heir; SELECT bf.sharded_drop('w'), to_regclass('w_shard_1')"), 't|', 'it can drop the filter');
is(sql($node, "SELECT to_regclass('w_text_1_of_2')"), '', 'with its shards');

done_testing();
