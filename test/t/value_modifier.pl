# Type modifiers where no cast applies them: COPY, soft errors, dumps, and an update from 1.0.0.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('modifier');
my $directory = PostgreSQL::Test::Utils::tempdir;
my $mismatch = qr/22023.*capacity 999.*bloomfilter\(1000,0\.01,number\)/s;

# Under 1.0.0's SQL the type takes no modifier, and the input functions are passed -1.
sql($node, <<"END");
DROP EXTENSION bloomfilter;
CREATE SCHEMA "Bloom filters";
CREATE EXTENSION bloomfilter SCHEMA "Bloom filters" VERSION '1.0.0';
ALTER ROLE CURRENT_USER SET search_path = public, "Bloom filters";
SET search_path = public, "Bloom filters";

CREATE TABLE source (id int, f bloomfilter);
INSERT INTO source VALUES (1, bf_create(1000, 0.01) || 42), (2, bf_create(1)), (3, bf_create(999, 0.01) || 42);
CREATE TABLE old (LIKE source);
\\copy (SELECT * FROM source WHERE id < 3) TO '$directory/old' (FORMAT binary)
\\copy old FROM '$directory/old' (FORMAT binary)
END
is(sql($node, 'SELECT count(*) FROM (TABLE old INTERSECT TABLE source) same'), 2, '1.0.0: COPY changes nothing');
fails_like($node, 'SELECT NULL::bloomfilter(1000, 0.01)', qr/modifier is not allowed/, '1.0.0: no modifiers');

sql($node, <<'END');
ALTER EXTENSION bloomfilter UPDATE;
CREATE SCHEMA hidden;
CREATE DOMAIN hidden.id AS bigint;
ALTER TABLE old ALTER f TYPE bloomfilter(1000, 0.01, 'hidden.id');
CREATE DOMAIN declared AS bloomfilter(1000, 0.01, int);
CREATE TYPE holder AS (f bloomfilter(1000, 0.01, int));
CREATE TYPE plain_holder AS (f bloomfilter);
END

# Each place has its column type, what is copied into it, and how to get the filter back.
my %places = (
	column => [ 'bloomfilter(1000, 0.01, int)', 'f', 'v' ],
	domain => [ 'declared', 'f', 'v' ],
	array => [ 'bloomfilter(1000, 0.01, int)[]', 'ARRAY[f]', 'v[1]' ],
	composite => [ 'holder', 'ROW(f)::plain_holder', '(v).f' ]);

for my $place (sort keys %places)
{
	my ($type, $copied, $filter) = @{ $places{$place} };

	sql($node, "CREATE TABLE in_$place (id int, v $type)");
	for my $format (qw(text binary))
	{
		my $copy = sub {
			my ($ids) = @_;

			return "TRUNCATE in_$place;
				\\copy (SELECT id, $copied FROM source WHERE id IN ($ids)) TO '$directory/rows' (FORMAT $format)
				\\copy in_$place FROM '$directory/rows' (FORMAT $format)\n";
		};

		fails_like($node, $copy->('1, 3'), $mismatch, "$place, $format: COPY refuses a mismatch");
		is( sql($node, $copy->('1, 2') . "SELECT capacity, key_type, $filter @> 42, length(${filter}::bytea) < 200
				FROM in_$place, bf_info($filter) ORDER BY id"),
			"1000|number|t|t\n1000|number|f|t", "$place, $format: and takes a match or an empty filter");
	}
}

SKIP:
{
	skip 'soft errors need PostgreSQL 16', 1 if sql($node, 'SHOW server_version_num') < 160000;
	is( sql($node, q{
			SELECT pg_input_is_valid(input, 'bloomfilter(1000, 0.01)')
			FROM unnest(ARRAY(SELECT f::text FROM source ORDER BY id) || '\x00'::text) input}),
		"t\nt\nf\nf", 'a mismatch is a soft error');
}

# A restore has an empty search_path, and here lacks the schema of the type that was named.
sql($node, <<'END');
DROP SCHEMA hidden CASCADE;
CREATE TABLE others (
	a bloomfilter(1230000, 2.5e-7, float8) DEFAULT bf_create(1),
	b bloomfilter(1, 0.5, timestamp) DEFAULT bf_create(1),
	c bloomfilter(10, 0.01) DEFAULT bf_create(1));
INSERT INTO others DEFAULT VALUES;
UPDATE others SET a = a || 1.5;
CREATE VIEW casts AS SELECT f::bloomfilter(1000, 0.01), bf_create(1)::bloomfilter(5, 0.1, interval) AS g FROM old;
CREATE DATABASE restored;
END

my $contents = <<'END';
SELECT attrelid::regclass::text, attname, atttypmod FROM pg_attribute
WHERE atttypid IN ('bloomfilter'::regtype, 'bloomfilter[]'::regtype) ORDER BY 1, 2;
SELECT typtypmod FROM pg_type WHERE typname = 'declared';
TABLE old; TABLE others; TABLE casts; TABLE in_array; TABLE in_domain; TABLE in_composite;
END

$node->command_ok([ 'pg_dump', '-f', "$directory/dump", 'postgres' ], 'dump');
like(slurp_file("$directory/dump"), qr/a "Bloom filters"\.bloomfilter\(1230000,2\.5e-07,'double precision'\)/,
	'the dump shows the modifier');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d restored -f), "$directory/dump" ], 'restore');
is(sql($node, $contents, 'restored'), sql($node, $contents), 'the modifiers and the values are the same');
fails_like($node, 'INSERT INTO old TABLE source', $mismatch, 'and are still enforced', 'restored');

done_testing();
