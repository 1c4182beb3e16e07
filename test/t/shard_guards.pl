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

my $refused = qr/23514: a key belongs on shard 1 of 2.*bf.shard_of\(key, 2\) = 2/s;

fails_like($node, "SELECT bf.$_", $refused, "refused: $_")
  for "add('w_text_2_of_2', $stray)", "madd('w_text_2_of_2', $stray_last)", "insert('w_text_2_of_2', $stray_last)",
  "load('w_text_2_of_2', 'SELECT key FROM keys')", "reload('w_text_2_of_2', 'SELECT key FROM keys')";
is(sql($node, "SELECT bf.card('w_text_2_of_2')"), 0, 'a refused batch adds none of its keys');
is(sql($node, "SELECT bf.exists('w_text_2_of_2', $stray)"), 'f', 'any key may be probed');
fails_like(
	$node,
	"SELECT bf.add(name, $stray) FROM unnest('{plain,plain,w_text_1_of_2,w_text_2_of_2}'::text[]) AS name",
	$refused,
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
fails_like($node, "SELECT bf.merge('w_text_2_of_2', bf_create(10) || 'a'::text)", qr/is a shard.*HINT: .*bf\.load/s, 'no merge into a shard');
fails_like($node, 'INSERT INTO w_text_2_of_2 TABLE w_text_1_of_2', qr/not from a copy of this shard/, 'nor the rows of another');

# A shard is known by its header.
is(sql($node, "SELECT true = ALL (bf.madd('report_text_1_of_2', array_agg(key))) FROM keys"), 't', 'any other filter takes all keys');
is(sql($node, "SELECT FROM bf.merge('m_text_2_of_2', bf_create(10) || 'a'::text); SELECT bf.exists('m_text_2_of_2', 'a')"), 't', 'and a merge');
fails_like($node, "BEGIN; $_->[0]; SELECT bf.add('$_->[1]', $stray)", $refused, "still a shard after $_->[0]")
  for [ 'ALTER TABLE w_text_2_of_2 RENAME TO renamed', 'renamed' ],
  map { [ $_, 'w_text_2_of_2' ] } "SELECT bf.clear('w_text_2_of_2')", "SELECT bf.alter('w_text_2_of_2', false)",
  "SELECT bf.reload('w_text_2_of_2', 'SELECT key FROM keys WHERE shard = 2', 5000)";

sql($node, "SELECT bf.sharded_reserve('v', '{s1,s2}', 1e-9, 1000); DROP TABLE v_text_2_of_2");
for my $case (
	[ 'an empty filter', "SELECT bf.reserve('v_text_2_of_2', 1e-9, 1000)" ],
	[ 'a renamed filter', 'ALTER TABLE report_text_1_of_2 RENAME TO v_text_2_of_2' ],
	[ 'a copy of shard 1', 'CREATE TABLE v_text_2_of_2 USING bloomfilter AS TABLE w_text_1_of_2' ])
{
	my ($what, $setup) = @$case;

	sql($node, $setup);
	fails_like($node, "BEGIN; $_", qr/42809: filter "v_text_2_of_2" is not shard 2 of 2/, "$what cannot stand in: $_")
	  for "DROP TABLE v; SELECT bf.sharded_attach('v', '{s1,s2}')",
	  map { "SELECT bf.sharded_$_" } "mexists('v', array_agg(key)) FROM keys", "madd('v', array_agg(key)) FROM keys",
	  "load('v', 'SELECT key FROM keys')", "card('v')", "info('v')", "clear('v')", "drop('v')";
	sql($node, 'DROP TABLE v_text_2_of_2');
}

sql($node, "SELECT bf.sharded_reserve('u', '{s1,s2}', 1e-9, 1000, unlogged => true)");
crash($node);
is(sql($node, "SELECT FROM bf.sharded_clear('u'); SELECT true = ALL (bf.sharded_madd('u', array_agg(key))) FROM keys"),
	't', 'an unlogged shard is still one after a crash');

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
sql($node, "SELECT bf.add('plain', 'key1')");
fails_like($node, "SELECT bf.sharded_exists('plain', 'key1')", qr/HINT: .*Leave "sharded_" out/, 'the opposite mistake');
is(sql($node, "SELECT bf.exists('plain', 'key1')"), 't', 'has a hint that works too');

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
fails_like($node, "SELECT bf.sharded_mexists('x', ARRAY['a', 'b', 'c'])", qr/server "bare" runs an older release.*$update/s, 'so does a key family that it lacks');

# A coordinator of release 1.1 sends the family without flags, and would wait for ever in a deadlock.
my $hash = "'\\x" . '01' x 16 . "'";

fails_like($node, "SELECT bf.$_", qr/0A000.*HINT: .*on the coordinator.*ALTER EXTENSION/s, "an older coordinator is told to update: $_")
  for "shard_add('u_text_1_of_2', 1, $hash)", "shard_load_begin('u_text_1_of_2', 1, 1024)",
  "shard_add('o_text_1_of_1', 1, '') FROM bf.reserve('o_text_1_of_1', 0.01, 10)";
is( sql(
		$node, qq{
		SELECT FROM bf.alter('u_text_1_of_2', transactional => false);
		SELECT bf.shard_probe('u_text_1_of_2', 1, $hash), bf.shard_add('u_text_1_of_2', 1, $hash), bf.shard_probe('u_text_1_of_2', 1, $hash)}),
	'f|t|t',
	'but it can probe, and add to a shard that is not transactional');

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
