# What a dump of values costs and keeps: nearly empty filters, overfull ones and intersections.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

require_prlimit();

my $node = start_node('value_dumps');
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump.sql';

create_database($node, 'original');
sql($node, <<'END', 'original');
CREATE TABLE hundred AS SELECT bf_create(1000000) || i AS f FROM generate_series(1, 100) AS i;

-- These casts store bytes as they are, so that we can store what earlier releases did.
CREATE CAST (bytea AS varbit) WITHOUT FUNCTION;
CREATE CAST (varbit AS bloomfilter) WITHOUT FUNCTION;
CREATE UNLOGGED TABLE wide AS
SELECT '2.0' AS release, bf_create(150000000) || 1 AS a, bf_create(150000000) || 2 AS b;
INSERT INTO wide
SELECT '1.1', set_bit(substr(a::bytea, 1, length(a::bytea) - 8), 39, 1)::varbit::bloomfilter,
              set_bit(substr(b::bytea, 1, length(b::bytea) - 8), 39, 1)::varbit::bloomfilter
FROM wide;

-- Each array has 40 MB, in which the first and the last bit are set.
INSERT INTO wide
SELECT '1.0', f, f
FROM substr(bf_create(22000000)::bytea, 1, 32) AS header,
     LATERAL (SELECT ('\x4246010100030100'::bytea || substr(header, 9, 16) || decode(repeat('00', 16), 'hex')
         || substr(header, 25, 4) || '\x00000000'::bytea || substr(header, 9, 8) || int8send(0)
         || substr(header, 17, 8) || substr(header, 7, 2) || decode(repeat('00', 14) || '01', 'hex')
         || decode(repeat('00', (bf_info(bf_create(22000000))).bits::int / 8 - 2) || '80', 'hex')
     )::varbit::bloomfilter OFFSET 0) AS plain (f);
DROP CAST (bytea AS varbit);
DROP CAST (varbit AS bloomfilter);

SET bloomfilter.allow_overfull = on;
CREATE TABLE odd AS
SELECT bf_agg(i, 1000, 0.001)::bloomfilter(1000, 0.001) AS overfull, bf_agg(i, 10, 0.1) AS saturated,
       bf_agg(i) & bf_agg(-i) AS shared
FROM generate_series(1, 10000) AS i;
END

my $contents = <<'END';
SELECT count(*) FROM hundred, generate_series(1, 100) AS i WHERE f @> i;
SELECT release, bf_cardinality(a), a @> 1, b @> 2, a = b, md5(a::text) FROM wide ORDER BY release;
SELECT bf_hash(a) FROM wide WHERE release = '1.0';
SELECT bf_hash(overfull), overfull @> 1, (bf_info(saturated)).cardinality IS NULL,
       (bf_info(shared)).cardinality IS NULL FROM odd;
END
my $original = sql($node, $contents, 'original');

like($original, qr/\A100\n.*\|t\|t\|t\z/s, 'the filters are what the test needs');
cmp_ok(sql($node, 'SELECT max(pg_column_size(a)) FROM wide', 'original'),
	'>', 40e6, 'the row of 1.0 holds whole arrays');

sub restore_into
{
	my ($database) = @_;

	sql($node, "CREATE DATABASE $database");
	return [ qw(psql -Xq -v ON_ERROR_STOP=1 -d), $database, '-f', $dump ];
}

# New backends inherit the postmaster's limit, which is below the size of one array.
my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;

system_or_bail('prlimit', "--pid=$postmaster", '--data=' . 32 * 1024 * 1024 . ':');
$node->command_ok([ 'pg_dump', '-f', $dump, 'original' ], 'the dump needs little memory');
cmp_ok(-s $dump, '<', 100_000, 'and little space');
$node->command_ok(restore_into('restored'), 'so does the restore');
is( sql($node, 'SELECT max(pg_column_size(bf_compact(a))) < 100 FROM wide', 'original'),
	't', 'and bf_compact');
$node->restart;
is(sql($node, $contents, 'restored'), $original, 'the filters are the same');

# A restore computes a generated column again, so an overfull one needs the setting.
sql($node, <<'END', 'restored');
SET bloomfilter.allow_overfull = on;
CREATE TABLE tagged (tags int[], f bloomfilter GENERATED ALWAYS AS (bf_add_all(bf_create(10), tags)) STORED);
INSERT INTO tagged SELECT array_agg(i) FROM generate_series(1, 500) AS i;
END
system_or_bail('pg_dump', '-f', $dump, $node->connstr('restored'));
$node->command_fails_like(restore_into('refused'), qr/set bloomfilter.allow_overfull/,
	'an overfull generated column names its remedy');
{
	local $ENV{PGOPTIONS} = '-c bloomfilter.allow_overfull=on';
	$node->command_ok(restore_into('allowed'), 'with which the restore works');
}
is(sql($node, 'SELECT bf_contains_all(f, tags) FROM tagged', 'allowed'), 't', 'and keeps the keys');

done_testing();
