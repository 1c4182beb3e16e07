# Input past a limit is refused before memory is taken for it, and bounded work stays in its bounds.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

require_prlimit();

my $node = start_node('main', 'jit = off', 'max_parallel_workers_per_gather = 0');

# This counts a backend's private memory, and not the shared buffers.
my $capped = with_limit(data => 64 * 1024 * 1024);

sub refused
{
	my ($what, $call, $pattern) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return fails_like($node, "$capped SELECT $call", $pattern, "refused: $what");
}

# SQL for the plain form of an empty filter, with others written over them from an offset on.
sub with_header
{
	my ($offset, $hex) = @_;

	return "overlay(bf_create_classic(64, 1)::bytea PLACING '\\x$hex' FROM $offset + 1)::bloomfilter";
}

refused('a filter within the limits, for the cap', 'bf_create_counting(3e7::bigint) || 1', qr/out of memory/);

my $too_large = qr/54000: the filter needs \d+ bytes/;
for my $call (
	'bf_create(3e8::bigint)',
	'bf_create_counting(1e8::bigint)',
	'bf_create_scalable(3e8::bigint)',
	'bf_create_classic(5e9::bigint, 3)',
	'bf_agg(1, 3e8::bigint, 0.001)',
	'bf_create(9223372036854775807, 1e-300)',
	"bf.reserve('huge', 1e-4, 1e15::bigint)",
	map { "bf_create_for('$_', 1e9::bigint, 0.001, 'text')" } qw(guava spark parquet pybloom redis))
{
	refused($call, $call, $too_large);
}
refused('growth past the size of a value',
	'bf_add_all(bf_create_scalable(20000, 0.001, 32768), ' . keys_in(1, 21000) . ')', $too_large);

# Each header claims gigabytes, and has nothing after it.
refused('a compact header', "overlay(bf_create(10)::bytea PLACING '\\x0010eafc' FROM 25)::bloomfilter",
	qr/invalid bloomfilter/);
refused('a plain header', with_header(40, '0000000000000400'), qr/invalid bloomfilter/);
refused('its layers', with_header(6, 'ffff'), qr/65535 layers/);
refused('its hashes', with_header(72, 'ffffffff'), qr/hash count/);
refused("a $_->[0] header", "bf_import('$_->[0]', '\\x$_->[1]', 'text')", qr/$_->[0] filter: .*truncated/)
  for (
	[ guava => '01077fffffff' ],
	[ spark => '00000001000000077fffffff' ],
	[ parquet => '15c0ffffff071c1c00001c1c00001c1c000000' ],
	[ pybloom => unpack 'H*', pack 'd<Q<4', 0.01, 7, 2**34, 1000, 0 ]);
refused(
	'a redis header',
	sprintf(
		"bf_import_redis('{1}', ARRAY['\\x%s'::bytea], 'text')",
		unpack 'H*', pack 'Q<L<3 Q<3d<2L<Q<C', 0, 1, 5, 2, 2**33, 2**36, 0, 0.01, 9.6, 7, 1000, 0),
	qr/chunk is missing/);

refused('a rate', 'bf_create(10, 1e-19)', qr/too small/);
refused('hashes', 'bf_create_classic(64, 256)', qr/between 1 and 255/);
refused('an expansion', 'bf_create_scalable(10, 0.01, 32769)', qr/between 1 and 32768/);
refused($_, $_, qr/more than 1024 layers|cannot grow enough/)
  for 'bf_add_all(bf_create_scalable(1, 0.01, 1), ' . keys_in(1, 1200) . ')',
  "bf.insert('layers', " . keys_in(1, 1200) . ', capacity => 1, expansion => 1)';
refused('a name', "bf.add(repeat('n', 10000000), 1)", qr/too long/);
refused('a declared capacity', 'NULL::bloomfilter(1234, 0.01)', qr/1230 and 1240/);
refused('a declared rate', 'NULL::bloomfilter(1000, 0.0123)', qr/0\.012\b/);
refused("the row $_", "bf_create(10) || ROW($_)", qr/must have 2 to 8 fields/) for 1, join ',', 1 .. 9;
refused("a ttl of $_", "bf.create('f', 10, ttl => '$_')", qr/between 1 second and 1000 years/)
  for '999 ms', '1001 years';
refused(
	'the layers of a filter with a ttl',
	"bf.create('thin', 1, ttl => '1 day', expansion => 1), bf.madd('thin', " . keys_in(1, 200) . ')',
	qr/cannot grow enough/);

sql($node, 'CREATE TABLE indexed (key int, f bloomfilter)');
refused("two columns in $_->[0]", "; CREATE INDEX ON indexed USING $_->[0] ($_->[1], $_->[1])",
	qr/does not support multicolumn/)
  for [ bf_keys => 'key' ], [ bf_slices => 'f' ];
refused('the size of bf_keys', '; CREATE INDEX ON indexed USING bf_keys (key) WITH (capacity = 1e15)',
	$too_large);

# This large object is mostly a hole, and its last eight bytes claim a footer of 256 MiB and one.
refused(
	'a Parquet footer',
	"lo_from_bytea(1, 'PAR1'); SELECT lo_put(1, 300000000, '\\x0100001050415231'); SELECT bf_import_parquet(1::oid)",
	qr/limit is 268435456/);

# This footer's schema is a list of 1,000,001 empty elements.
refused(
	'a Parquet schema',
	"bf_import_parquet('\\x5041523129fcc1843d' || decode(repeat('00', 1000001), 'hex') || '\\x290c00"
	  . unpack('H*', pack 'L<', 1000009) . "50415231')",
	qr/1000001 elements/);

# The file has a decimal of 76 digits. This changes that number in its footer.
sub decimal_filter
{
	my ($digits) = @_;
	my $field = sub { pack 'C3', 0x15, 2 * $_[0] % 128 + 128, $_[0] / 64 };
	my ($old, $new) = map { $field->($_) } 76, $digits;
	my $file = slurp_file('test/vectors/parquet_files/types_pyarrow.parquet') =~ s/\Q$old\E/$new/gr;

	return sprintf "(SELECT filter FROM bf_import_parquet('\\x%s'::bytea) WHERE column_name = 'decimal76')",
	  unpack 'H*', $file;
}
is(sql($node, 'SELECT ' . decimal_filter(300) . ' = ' . decimal_filter(76)), 't', 'a decimal of 300 digits');
is( sql($node, 'SELECT key_type, f @> 1.5 FROM ' . decimal_filter(301) . ' AS chunk (f), bf_info(f)'),
	'unsupported (irregular decimal)|t',
	'one of 301 digits gets a filter that finds every key');

refused('shards', "bf.shard_of(1, 1025)", qr/from 1 to 1024/);
refused(
	'chunks',
	"bf_import_redis(array_fill(1::bigint, '{1048577}'), array_fill(''::bytea, '{1048577}'), 'text')",
	qr/at most 1048576 chunks/);
refused(
	'distinct keys',
	"set_config('bloomfilter.max_distinct_keys', '500000', false);"
	  . 'SELECT bf_agg(i) FROM (SELECT generate_series(1, 1e9::bigint)) AS keys (i)',
	qr/limited to 500000 distinct keys/);

# Each of these works on more than the cap would hold.
sql(
	$node, q{
	CREATE UNLOGGED TABLE lists AS SELECT bf_create(5e7::bigint) || 1 AS f;
	CREATE TABLE keys AS SELECT i, i % 2000 AS part FROM generate_series(1, 10000) AS i;
	ANALYZE keys});
my %bounded = (
	'an empty filter of 450 MB' => "SELECT NOT bf_create(25e7::bigint) @> 1",
	'2,000 groups of 250 kB' => q{
		SELECT count(*) FILTER (WHERE f @> part + 2000) = 2000
		FROM (SELECT part, bf_agg(i, 100000, 1e-4) AS f FROM keys GROUP BY part) AS groups},
	'5 million distinct keys, whose hashes take 80 MB' => q{
		SELECT bf_cardinality(bf_static_agg(i)) = 5000000 AND bf_agg(i) @> 5000000
		FROM (SELECT generate_series(1, 5000000)) AS keys (i)},
	'a scan of 3 million rows against a named filter of 100 MB' => q{
		SET bloomfilter.cache_size = '16MB';
		CREATE UNLOGGED TABLE visits AS SELECT generate_series(1, 3000000) AS i;
		SELECT FROM bf.reserve('few', 1e-4, 4e7::bigint, unlogged => true), bf.add('few', 7);
		SELECT count(*) = 1 FROM visits WHERE bf.exists('few', i)},
	'a stored filter of 90 MB' => q{
		SET bloomfilter.cache_size = '16MB';
		SELECT count(*) = 1 FROM lists, generate_series(1, 15000) AS i WHERE f @> i},
	'a named filter of 100 MB, and a load of 80 MB of hashes' => q{
		SET maintenance_work_mem = '16MB';
		SELECT FROM bf.reserve('large', 1e-4, 4e7::bigint, unlogged => true);
		SELECT bf.load('large', 'SELECT generate_series(1, 5000000)') = 5000000
		       AND bf.exists('large', 5000000)},
);
is(sql($node, "$capped $bounded{$_}"), 't', "within the cap: $_") for sort keys %bounded;

is(sql($node, "LOAD 'bloomfilter'; SHOW bloomfilter.max_distinct_keys"),
	'0', 'by default only the size of a value limits the distinct keys');

# Finds the key of 16 bytes that has a given hash, by running MurmurHash3 backward.
sub key_with_hash
{
	my ($first, $second) = @_;
	use integer;

	my $right = sub { ($_[0] >> $_[1]) & ((1 << (64 - $_[1])) - 1) };
	my $rotate_right = sub { $right->(@_) | $_[0] << (64 - $_[1]) };
	my $divide = sub {
		my ($value, $odd) = @_;
		my $inverse = $odd;

		$inverse *= 2 - $odd * $inverse for 1 .. 5;
		return $value * $inverse;
	};
	my ($c1, $c2, @mixers) =
	  unpack 'q>*', pack 'H*', '87c37b91114253d5' . '4cf5ad432745937f' . 'c4ceb9fe1a85ec53' . 'ff51afd7ed558ccd';
	my $seed = 0x626c6f6d;

	$second -= $first;
	$first -= $second;
	for my $half ($first, $second)
	{
		$half = $divide->($half ^ $right->($half, 33), $_) for @mixers;
		$half ^= $right->($half, 33);
	}
	$second -= $first;
	$first -= $second;
	$_ ^= 16 for $first, $second;
	$second = $rotate_right->($divide->($second - 0x38495ab5, 5) - $first, 31) ^ $seed;
	$first = $rotate_right->($divide->($first - 0x52dce729, 5) - $seed, 27) ^ $seed;
	return unpack 'H*', pack 'q<2', $divide->($rotate_right->($divide->($first, $c2), 31), $c1),
	  $divide->($rotate_right->($divide->($second, $c1), 33), $c2);
}

# All of these hashes have a first half of 0, so they share one part of a file, one bin of the sort
# and one bucket of a static filter.
my $count = 40000;
sql($node,
	"CREATE TABLE chosen (key bytea); COPY chosen FROM STDIN;\n"
	  . join('', map { '\\\\x' . key_with_hash(0, $_ * 7919 % $count) . "\n" } 1 .. $count)
	  . "\\.\n");
is(sql($node, 'SELECT (bf_info(bf_agg(key, 100000, 0.5))).fill < 0.001 FROM chosen'),
	't', 'chosen keys all fall in one place');
is( sql(
		$node, qq{
		SET work_mem = '$_';
		SELECT bf_cardinality(static), (bf_info(fixed)).capacity, bf_contains_all(static, ARRAY(TABLE chosen))
		FROM (SELECT bf_static_agg(key), bf_agg(key) FROM chosen, generate_series(1, 2)) AS built (static, fixed)}),
	"$count|$count|t",
	"they are counted and found, with a work_mem of $_") for '64kB', '64MB';

done_testing();
