# Rows, jsonb and the other later families across encodings, a crash, a dump and shards.
use strict;
use warnings FATAL => 'all';

use Bloom::Shards;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');

create_database($node, $_, "ENCODING $_") for qw(latin1 koi8r);

# jsonb sorts an object's keys by their length and bytes, so each encoding has its own order.
for my $case (
	[ 'latin1', q{U&'{"\00E9": 1, "ab": [{"\00E0\00E0": "\00DF", "abc": 2}]}'::jsonb} ],
	[ 'latin1', q{U&'"\00E9"'::jsonb} ],
	[ 'koi8r', q{U&'{"\0430": 1, "\044E": 2}'::jsonb} ],
	[ 'latin1', q{(1, U&'\00E9', U&'\00E8'::char(3), U&'["\00E9"]'::jsonb)} ],
	[ 'latin1', q{(1, 'a') || U&'(2,\00E9)'} ])
{
	my ($database, $key) = @$case;
	my $query = "SELECT bf_create(10, 1e-9) || $key";

	is(sql($node, $query, $database), sql($node, $query), "$key is the same key in $database");
}

# A named filter keeps the shape of its rows.
my $rows = q{ARRAY(SELECT (i, 'user' || i) FROM generate_series(1, 3000) AS i)};
my $state = "SELECT (bf.info('seen')).key_type, true = ALL (bf.mexists('seen', $rows))";

sql($node, "SELECT FROM bf.madd('seen', $rows)");
crash($node);
is(sql($node, $state), 'row(number, text)|t', 'a filter of rows survives a crash');

my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

system_or_bail('pg_dump', '--no-sync', '-f', $dump, '-t', 'seen', $node->connstr('postgres'));
sql($node, "DROP TABLE seen;\n\\i $dump");
is(sql($node, $state), 'row(number, text)|t', 'and a dump');
fails_like($node, "SELECT bf.exists('seen', (1, 2))", qr/42804.*row\(number, text\)/, 'and still refuses another shape');

sql(
	$node, q{
	SELECT bf.insert('other', ARRAY[(1, 2)], nonscaling => true),
	       bf.insert('small', ARRAY[(1, 'a')], nonscaling => true)});
fails_like($node, 'INSERT INTO other SELECT * FROM small', qr/another key type/, 'rows of one shape do not restore into another');

# Sharded filters.
connect_shards($node, 'postgres', ($node) x 2);
sql(
	$node, q{
	CREATE TYPE account AS (tenant int, email text);
	CREATE TYPE reversed AS (email text, tenant int);
	SELECT bf.sharded_reserve('accounts', '{s1,s2}', 1e-9, 5000, 'account')});
is( sql($node, "SELECT filter, (info).key_type FROM bf.sharded_info('accounts')"),
	"public.accounts_row0301_1_of_2|row(number, text)\npublic.accounts_row0301_2_of_2|row(number, text)",
	'the names of the shards hold the shape');
is(sql($node, "SELECT true = ALL (bf.sharded_madd('accounts', $rows))"), 't', 'records are added');
is( sql(
		$node, qq{
		SELECT FROM bf.sharded_clear('accounts');
		SELECT FROM bf.sharded_load('accounts', \$\$SELECT key FROM (SELECT unnest($rows)) AS keys (key)\$\$);
		SELECT true = ALL (bf.sharded_mexists('accounts', $rows))}),
	't',
	'or loaded');
is( sql(
		$node, q{
		BEGIN READ ONLY;
		SELECT bf.sharded_mexists('accounts', ARRAY[(1, 'user1'), (2, 'user1')]::account[]),
		       bf.sharded_exists('accounts', ('2', 'user2')), bf.sharded_exists('accounts', '(3,user3)')}),
	'{t,f}|t|t',
	'and found in any spelling');
is( sql(
		$node, qq{
		SELECT bool_and(bf.exists(format('accounts_row0301_%s_of_2', bf.shard_of(key, 2)), key))
		FROM (SELECT unnest($rows) AS key) AS keys}),
	't',
	'each on the shard that bf.shard_of names');

my $stray = q{(i, 'a') FROM generate_series(1, 50) AS i};

for my $case (
	[ "bf.sharded_add('accounts', (1, 2))", qr/42804.*Field 2/s ],
	[ "bf.sharded_load('accounts', 'SELECT (1, 2)')", qr/42804.*Field 2/s ],
	[ "bf.sharded_exists('accounts', 1)", qr/42804/ ],
	[ "bf.madd('accounts_row0301_1_of_2', ARRAY(SELECT $stray))", qr/23514: a key belongs on shard 2/ ],
	[ "bf.load('accounts_row0301_1_of_2', \$\$SELECT $stray\$\$)", qr/23514: a key belongs on shard 2/ ],
	[ "bf.sharded_reserve('x', '{s1,s2}', 0.01, 10, 'record')", qr/22023.*composite type/s ],
	[ "bf.shard_add('seen', 19, '')", qr/22023.*not the name of a shard/ ],
	[ "bf.shard_add('accounts_row0301_1_of_2', 19 + 131 * 256, '')", qr/22023: unknown key family/ ])
{
	fails_like($node, "SELECT $case->[0]", $case->[1], "refused: $case->[0]");
}

sql($node, 'DROP TABLE accounts');
fails_like(
	$node,
	"SELECT bf.sharded_attach('accounts', '{s1,s2}', 'reversed')",
	qr/accounts_row0103_1_of_2" does not exist/,
	'attaching with another shape fails');
is( sql(
		$node, qq{
		SELECT FROM bf.sharded_attach('accounts', '{s1,s2}', 'account');
		SELECT true = ALL (bf.sharded_mexists('accounts', $rows))}),
	't',
	'and with the same shape finds every key');

for my $case (
	[ 'jsonb', '{"a": 1}', '{"a": 1.0}', '{"a": 2}' ],
	[ 'interval', '1 day', '24 hours', '25 hours' ],
	[ 'time', '12:00', '12:00:00', '12:01' ],
	[ 'macaddr', '08:00:2b:01:02:03', '08002b010203', '08002b010204' ],
	[ 'macaddr8', '08:00:2b:01:02:03', '08002bfffe010203', '08002b010204' ],
	[ 'oid', '4294967295', '-1', '1' ])
{
	my ($type, $key, $equal, $other) = @$case;

	is( sql(
			$node, qq{
			SELECT FROM bf.sharded_reserve('of_$type', '{s1,s2}', 1e-9, 100, '$type');
			SELECT FROM bf.sharded_add('of_$type', '$key'::$type);
			SELECT bf.sharded_mexists('of_$type', ARRAY['$equal', '$other']::${type}[]);
			SELECT FROM bf.sharded_clear('of_$type');
			SELECT FROM bf.sharded_load('of_$type', \$\$SELECT '$key'::$type\$\$);
			SELECT bf.sharded_mexists('of_$type', ARRAY['$equal', '$other']::${type}[])}),
		"{t,f}\n{t,f}",
		"a sharded filter of $type keys");
}

done_testing();
