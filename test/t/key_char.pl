# Padded char(n) keys on shards, in a dump, and in another encoding. sql/char_keys.sql has the rest.
use strict;
use warnings FATAL => 'all';

use Bloom::Shards;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('char_keys');
my $servers = "ARRAY['s1', 's2', 's3']";
my $refused = qr/ends in a space.*cast the key to bpchar/s;

connect_shards($node, 'postgres', ($node) x 3);
sql($node, 'CREATE TYPE pair AS (id int, code text)');

# One key lands on one shard, but its padded forms are routed to all three.
my %cases = (
	added => [ 'text', "bf.sharded_add('added', 'ab'::char(9))", '%s' ],
	batch => [ 'text', "bf.sharded_madd('batch', '{ab}'::char(9)[])", '%s' ],
	loaded => [ 'bpchar', q{bf.sharded_load('loaded', $$SELECT 'ab'::char(9)$$)}, '%s' ],
	pairs => [ 'pair', "bf.sharded_add('pairs', (1, 'ab'::char(9)))", '(1, %s)' ]);

is( sql(
		$node, "SELECT count(DISTINCT bf.shard_of(rpad('ab', n), 3)) FROM generate_series(3, 16) n"),
	3,
	'the padded keys cover all shards');
for my $name (sort keys %cases)
{
	my ($key_type, $add, $form) = @{ $cases{$name} };
	my $probe = sub { "SELECT bf.sharded_exists('$name', " . sprintf($form, @_) . ')' };

	sql($node, "SELECT bf.sharded_reserve('$name', $servers, 1e-9, 1000, '$key_type'); SELECT $add");
	fails_like($node, $probe->("rpad('ab', $_)"), $refused, "$name: a key of $_ characters is refused")
	  for 3 .. 16;
	is(sql($node, $probe->("rpad('ab', 9)::bpchar") . '; ' . $probe->("'ab'::text")),
		"t\nt", "$name: it is found as bpchar, and without its padding");
}
fails_like($node, "SELECT bf.sharded_mexists('added', ARRAY['ab', 'ab  '])", $refused, 'in an array too');

sql($node, "SELECT bf.sharded_reserve('words', $servers, 1e-9, 1000); SELECT bf.sharded_add('words', 'a ')");
is(sql($node, "SELECT bf.sharded_mexists('words', ARRAY['a', 'a ', 'a  '])"),
	'{f,t,f}', 'the spaces of real text count');

create_database($node, 'latin1', "ENCODING 'LATIN1'");
create_database($node, 'restored');
sql(
	$node, q{
	CREATE TABLE stored AS SELECT bf_create(9) || U&'\00E9'::char(4) AS f;
	SELECT bf.add('only_char', U&'\00E9'::char(4)), bf.add('mixed', 'text'), bf.add('mixed', 'ab'::char(4))},
	'latin1');

my $dump = PostgreSQL::Test::Utils::tempdir . '/dump.sql';

$node->command_ok([ 'pg_dump', '-f', $dump, 'latin1' ], 'the filters are dumped');
sql($node, "\\i $dump", 'restored');
for my $database ('latin1', 'restored')
{
	is( sql(
			$node, q{SELECT f @> U&'\00E9   ', bf.exists('only_char', U&'\00E9   ') FROM stored},
			$database),
		't|t',
		"$database: a padded key is found");
	like(($node->psql($database, "SELECT bf.exists('mixed', 'ab  ')"))[2], $refused, "$database: or refused");
}

done_testing();
