# Keys, privileges and bad calls on sharded filters. One server plays every part.
use strict;
use warnings FATAL => 'all';

use Bloom::Shards;
use Bloom::Test;
use Test::More;

my $node = start_node('main');
my $servers = "ARRAY['s1', 's2', 's3']";

connect_shards($node, 'postgres', ($node) x 3);

# Stored filters depend on these. They were worked out with libmurmurhash, from the manual's rule.
is( sql($node, "SELECT bf.shard_of(key, 3), bf.shard_of(key, 1024) FROM unnest(ARRAY['', 'a', 'é', 'https://example.org/']) AS key"),
	"1|299\n1|273\n1|113\n3|978",
	'the routing hash is the documented one');

sql(
	$node, qq{
	SELECT bf.sharded_reserve('numbers', $servers, 1e-9, 1000, 'int');
	SELECT bf.sharded_reserve('words', $servers, 1e-9, 1000);
	SELECT bf.sharded_reserve('floats', $servers, 1e-9, 1000, 'float8');
	SELECT bf.sharded_add('numbers', i::smallint), bf.sharded_add('words', i::text::char(5)),
	       bf.sharded_add('floats', i)
	FROM generate_series(0, 30) AS i});
for my $probe (
	(map { "'numbers', $_" } 'i', 'i::bigint', 'i * 1.00', 'i::text', "' +' || i"),
	(map { "'words', $_" } 'i::text', 'i::varchar', 'i::name'),
	(map { "'floats', $_" } 'i::float8', "i || '.0'", "coalesce(nullif(i::float8, 0), '-0')"))
{
	is(sql($node, "SELECT bool_and(bf.sharded_exists($probe)) FROM generate_series(0, 30) AS i"),
		't', "equal keys route alike: $probe");
}
is( sql(
		$node, q{
		SELECT bf.sharded_exists('numbers', '5'), bf.sharded_exists('numbers', 5.5),
		       bf.sharded_mexists('numbers', ARRAY[[1, 99], [NULL, 2]]),
		       bf.sharded_madd('numbers', '{}'::int[]),
		       bf.sharded_add('numbers', NULL) IS NULL, bf.sharded_madd('numbers', NULL::int[]) IS NULL}),
	't|f|{{t,f},{NULL,t}}|{}|t|t',
	'literals, shapes and NULLs');

for my $name ('user:7:seen', q{"it''s; ""odd"" é"}, '"User:Ab:seen"', 'Seen', 'a_text_1_of_3')
{
	is( sql(
			$node, qq{
			SELECT FROM bf.sharded_reserve('$name', ARRAY['s1', 's1'], 0.001, 10);
			SELECT bf.sharded_add('$name', 'a'), bf.sharded_add('$name', 'a');
			SELECT bf.sharded_drop('$name')}),
		"t|f\nt",
		"the name $name is only a name");
}
fails_like($node, "SELECT bf.sharded_$_", qr/42602.*quote_ident/s, "an unquoted name with capitals: $_")
  for "reserve('user:Ab:seen', $servers, 0.001, 10)", "attach('user:Ab:seen', $servers)", "add('user:Ab:seen', 'a')",
  "exists('user:Ab:seen', 'a')", "drop('user:Ab:seen')";
is(sql($node, "ALTER TABLE words RENAME TO terms; SELECT bf.sharded_exists('terms', '5')"),
	't', 'a renamed filter keeps its keys');

sql($node, 'CREATE TABLE plain (); CREATE FOREIGN DATA WRAPPER other; CREATE SERVER alien FOREIGN DATA WRAPPER other');
my @bad_calls = (
	[ "bf.sharded_exists('terms', 5)", qr/42804/ ],
	[ "bf.sharded_add('numbers', 'five')", qr/22P02/ ],
	[ "bf.sharded_add('missing', 1)", qr/42P01/ ],
	[ "bf.sharded_exists('missing', 1)", qr/42P01.*HINT: .*bf\.sharded_reserve/s ],
	[ "FROM generate_series(1, 9) AS i, generate_series(1, 3) AS j WHERE i = j AND bf.sharded_add('numbers', i)",
		qr/0A000: cannot use bf.sharded_add as a condition of a join/ ],
	[ "bf.sharded_mexists('missing', '{}'::int[])", qr/42P01/ ],
	[ "bf.sharded_add(NULL, 1)", qr/22004/ ],
	[ "bf.sharded_exists('plain', 1)", qr/42809/ ],
	[ "bf.sharded_drop('plain')", qr/42809/ ],
	[ "bf.exists('numbers', 1)", qr/42809/ ],
	[ "bf.sharded_madd('numbers', array_fill(NULL::int, ARRAY[10000001]))", qr/54000/ ],
	[ "bf.sharded_card('missing')", qr/42P01/ ],
	[ "bf.sharded_clear('missing')", qr/42P01/ ],
	[ "bf.sharded_clear('plain')", qr/42809/ ],
	[ "bf.sharded_clear(NULL)", qr/22004/ ],
	[ "bf.sharded_load('missing', 'SELECT 1')", qr/42P01/ ],
	[ "bf.sharded_load(NULL, 'SELECT 1')", qr/22004: name/ ],
	[ "bf.sharded_load('numbers', NULL)", qr/22004: query/ ],
	[ "bf.sharded_load('numbers', 'SELECT 1, 2')", qr/22023: bf.sharded_load needs one query/ ],
	[ "bf.sharded_load('numbers', 'SELECT 1; SELECT 2')", qr/22023/ ],
	[ "bf.sharded_load('numbers', 'DROP TABLE plain')", qr/22023/ ],
	[ "bf.sharded_load('terms', 'SELECT 1')", qr/42804/ ],
	[ "bf.sharded_load('numbers', \$\$SELECT 1 FROM bf.sharded_clear('numbers')\$\$)", qr/55006/ ],
	[ "bf.sharded_load('numbers', \$\$SELECT 1 FROM bf.sharded_drop('numbers')\$\$)", qr/55006/ ],
	[ "bf.sharded_load('numbers', \$\$SELECT bf.sharded_load('numbers', 'SELECT 1')\$\$)", qr/55006.*already being loaded/ ],
	[ "bf.shard_load('numbers_number_1_of_3', '')", qr/55000: no load/ ],
	[ "bf.shard_load_begin('numbers_number_1_of_3', 3 + 65536, -1)", qr/2D000: cannot commit/ ],
	[ "bf.shard_of(1, 0)", qr/22023/ ],
	[ "bf.sharded_reserve('numbers', $servers, 0.01, 10)", qr/42P07/ ],
	[ "bf.sharded_reserve('words', $servers, 0.01, 10)", qr/42P07/ ],
	[ "bf.sharded_reserve('x', '{}', 0.01, 10)", qr/22023/ ],
	[ "bf.sharded_reserve('x', '{s1,NULL}', 0.01, 10)", qr/22004/ ],
	[ "bf.sharded_reserve('x', '{s1,s9}', 0.01, 10)", qr/42704/ ],
	[ "bf.sharded_reserve('x', '{alien}', 0.01, 10)", qr/42809/ ],
	[ "bf.sharded_reserve('x', $servers, NULL, 10)", qr/22004: error_rate/ ],
	[ "bf.sharded_reserve('x', $servers, 2, 10)", qr/22023: error_rate/ ],
	[ "bf.sharded_reserve('x', $servers, 0.01, 10, expansion => -1)", qr/22023: expansion/ ],
	[ "bf.sharded_reserve('x', $servers, 0.01, 10, 'point')", qr/type point is not supported/ ],
	[ "bf.sharded_reserve('pg_temp.x', $servers, 0.01, 10)", qr/0A000/ ],
	[ "bf.sharded_reserve(repeat('x', 60), $servers, 0.01, 10)", qr/42622/ ],
	[ "bf.shard_add('numbers_number_1_of_3', 3, '\\x00')", qr/22023/ ],
	[ "bf.shard_add('numbers_number_1_of_3', 99, '')", qr/22023/ ],
	[ "bf.shard_probe('numbers_number_1_of_3', 1, '')", qr/42804/ ],
);
fails_like($node, "SELECT $_->[0]", $_->[1], "refused: $_->[0]") for @bad_calls;
fails_like($node, "BEGIN READ ONLY; SELECT $_", qr/25006/, "refused when read-only: $_")
  for "bf.sharded_add('numbers', 1)", "bf.sharded_drop('numbers')", "bf.sharded_attach('x', $servers)",
  "bf.sharded_clear('numbers')", "bf.sharded_load('numbers', 'SELECT 1 WHERE false')";
is( sql(
		$node, q{
		BEGIN READ ONLY;
		SELECT bf.sharded_mexists('numbers', ARRAY[1, 99, 2]), count(*) FROM bf.sharded_info('numbers')}),
	'{t,f,t}|3',
	'a read-only transaction may probe');
is(sql($node, "BEGIN; ALTER SERVER s2 OPTIONS (DROP extensions); SET TRANSACTION READ ONLY; SELECT bf.sharded_card('numbers')"),
	31, 'even without the option "extensions"');

# Neither role has a user mapping.
sql($node, 'CREATE ROLE reader; CREATE ROLE writer; GRANT SELECT ON numbers TO reader; GRANT INSERT ON numbers TO writer');
is(sql($node, "SET ROLE reader; SELECT bf.sharded_exists('numbers', 1), current_user"), 't|reader', 'SELECT allows probes');
is(sql($node, "SET ROLE writer; SELECT bf.sharded_add('numbers', 1000)"), 't', 'INSERT allows adds');
fails_like($node, "SET ROLE $_", qr/42501/, "refused: $_")
  for "reader; SELECT bf.sharded_add('numbers', 1)", "reader; SELECT bf.sharded_drop('numbers')",
  "reader; SELECT bf.sharded_exists('terms', 'a')",
  "reader; SELECT bf.sharded_attach('public.x', $servers)",
  "writer; SELECT bf.sharded_exists('numbers', 1)", "writer; SELECT bf.sharded_info('numbers')",
  "writer; SELECT bf.sharded_card('numbers')", "writer; SELECT bf.sharded_clear('numbers')",
  "reader; SELECT bf.sharded_load('numbers', 'SELECT 1')", "writer; SELECT bf.sharded_load('numbers', 'SELECT 1 FROM plain')";
is(sql($node, "SET ROLE writer; SELECT bf.sharded_load('numbers', 'SELECT 1001')"), 1, 'INSERT allows loads');
is(sql($node, "SET ROLE reader; SELECT bf.sharded_card('numbers')"), 33, 'SELECT allows counts');
is( sql(
		$node, q{
		BEGIN;
		GRANT TRUNCATE ON numbers TO reader;
		SET ROLE reader;
		SELECT FROM bf.sharded_clear('numbers');
		SELECT bf.sharded_card('numbers'), bf.sharded_exists('numbers', 1), min((info).key_type) FROM bf.sharded_info('numbers');
		ROLLBACK;
		SELECT bf.sharded_card('numbers'), bf.sharded_card(NULL) IS NULL}),
	"0|f|number\n33|t",
	'TRUNCATE allows a clear, which keeps the key type and can be rolled back');

# The shards are reached as the partitions' owner, whose mapping names a role without rights there.
sql(
	$node, q{
	CREATE ROLE weak LOGIN;
	CREATE USER MAPPING FOR weak SERVER s2 OPTIONS (user 'weak', password_required 'false')});
fails_like($node, "BEGIN; ALTER TABLE numbers_shard_2 OWNER TO weak; SELECT bf.sharded_$_", qr/42501.*shard 2 of 3/s, "a shard refuses $_")
  for "mexists('numbers', ${\ keys_in(1, 30) })", "load('numbers', 'SELECT 1')", "card('numbers')", "clear('numbers')";
fails_like($node, "BEGIN; ALTER TABLE numbers_shard_2 OWNER TO reader; SELECT bf.sharded_card('numbers')",
	qr/user mapping not found/, 'an owner needs a mapping');
fails_like($node, "BEGIN; ALTER TABLE numbers $_; SELECT bf.sharded_card('numbers')", qr/55000.*no text column/, $_)
  for 'DROP reply', 'DROP reply, ADD reply int';
fails_like(
	$node, qq{
	BEGIN;
	DROP TABLE numbers;
	CREATE TABLE numbers (shard text, reply text) PARTITION BY LIST (shard);
	CREATE $_->[0] impostor PARTITION OF numbers FOR VALUES IN ('public.numbers_number_1_of_1') $_->[1];
	SELECT bf.sharded_card('numbers')},
	qr/42809/,
	"a shard is no $_->[0] $_->[1]") for [ 'TABLE', '' ], [ 'FOREIGN TABLE', 'SERVER alien' ];
fails_like($node, "SET ROLE reader; SELECT bf.shard_$_('public.numbers_number_1_of_3', 3, '')",
	qr/42501/, "a shard checks the connected role's right to $_")
  for qw(probe add);

sql($node, "SELECT bf.sharded_reserve('small', $servers, 1e-9, 30, 'int', nonscaling => true)");
fails_like($node, "SELECT bf.sharded_madd('small', ${\ keys_in(1, 200) })", qr/full/, 'a full shard refuses keys');

fails_like($node, "SELECT bf.sharded_load('small', 'SELECT generate_series(1, 200)')", qr/full/, 'also in a load');

# The query uses the shards' connections, so it meets their errors before the load does.
sql($node, q{
	CREATE FUNCTION swallow_errors() RETURNS bool LANGUAGE plpgsql AS $$
	BEGIN
		RETURN bf.sharded_card('numbers') > 0;
	EXCEPTION WHEN OTHERS THEN
		RAISE WARNING 'swallowed: %', SQLERRM;
		RETURN true;
	END $$});

my (undef, undef, $complaints) = $node->psql('postgres',
	q{SET maintenance_work_mem = '1MB';
	SELECT bf.sharded_load('small', 'SELECT i FROM generate_series(1, 300000) AS i WHERE i < 300000 OR swallow_errors()')});

like($complaints, qr/swallowed: [^\n]*full.*ERROR/s, 'even if its query catches the error');

# Loads, from queries that make life hard. Two of the shards share a connection, and the keys fill several messages.
sql(
	$node, q{
	CREATE TABLE source AS SELECT nullif(i, 7) AS key FROM generate_series(1, 200000) AS i;
	CREATE FOREIGN TABLE low (key int) SERVER s1 OPTIONS (table_name 'source', async_capable 'true', fetch_size '9000');
	CREATE FOREIGN TABLE high (key int) SERVER s2 OPTIONS (table_name 'source', async_capable 'true', fetch_size '9000');
	CREATE FUNCTION probe_and_fail() RETURNS bool LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM bf.sharded_card('numbers'), bf.sharded_load('floats', 'SELECT 1');
		RAISE division_by_zero;
	EXCEPTION WHEN division_by_zero THEN
		RETURN true;
	END $$;
	SELECT bf.sharded_reserve('loaded', '{s1,s1,s2}', 1e-6, 200000, 'int', nonscaling => true);
	SELECT bf.sharded_madd('loaded', array_agg(key)) IS NULL FROM source});

my $bits = "SELECT md5(string_agg(bf.get(filter)::bytea, '')) FROM bf.sharded_info('loaded')";
my $bits_of_adds = sql($node, $bits);

for my $case (
	[ 'SELECT key::text FROM source', '' ],
	[ 'SELECT key FROM low WHERE key % 2 = 0 UNION ALL SELECT key FROM high WHERE key % 2 IS DISTINCT FROM 0', '' ],
	[ 'SELECT key FROM source WHERE key % 30000 IS DISTINCT FROM 0 OR probe_and_fail()', '' ],
	[ 'SELECT key FROM source', 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;' ],
	[ 'FETCH ALL FROM keys', 'DECLARE keys CURSOR FOR SELECT key FROM source;' ],
	[   'SELECT key FROM source', q{
		DO $$ BEGIN
			PERFORM bf.sharded_load('loaded', 'SELECT -i FROM generate_series(1, 200000) AS i WHERE 1 / (i - 150000) < 2');
		EXCEPTION WHEN division_by_zero THEN
		END $$;} ])
{
	my ($query, $before) = @$case;
	my (undef, $rows, $messages) = $node->psql('postgres',
		"BEGIN; SET client_min_messages = warning; SELECT FROM bf.sharded_clear('loaded'); $before SELECT bf.sharded_load('loaded', '$query'); COMMIT; $bits");

	is("$messages$rows", "200000\n$bits_of_adds", "a load sets the bits that adds would: $before $query" =~ s/\s+/ /gr);
}
is(sql($node, "SELECT bf.sharded_load('loaded', 'SELECT 1 WHERE false')"), 0, 'a query may have no rows');

done_testing();
