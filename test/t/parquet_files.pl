# Whole Parquet files as production meets them: in other encodings, large, on a standby and dumped.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('parquet_files', wal_level('replica'));

sub file
{
	my ($name) = @_;
	my $content = slurp_file("test/vectors/parquet_files/$name.parquet");

	return "'\\x" . unpack('H*', $content) . "'::bytea";
}

# A name is converted to the database's encoding, and what cannot be is escaped.
my $in_utf8 = "caf\xc3\xa9|\xe6\x9c\xac \xc3\xa9|caf\\xe9|a\\x00b||" . "\xc3\xa9" x 200;
my %names = (
	UTF8 => $in_utf8,
	SQL_ASCII => $in_utf8,
	EUC_JP => $in_utf8,
	LATIN1 => $in_utf8 =~ s/\xe6\x9c\xac/\\xe6\\x9c\\xac/r,
	KOI8R => $in_utf8 =~ s/([\x80-\xff])/sprintf '\\x%02x', ord $1/ger);

for my $encoding (sort keys %names)
{
	my $query = 'SET client_encoding = UTF8;'
	  . " SELECT string_agg(column_name, '|') FROM bf_import_parquet(@{[ file('names') ]})";

	create_database($node, lc $encoding, "ENCODING '$encoding'");
	is(sql($node, $query, lc $encoding), $names{$encoding}, "column names in $encoding");
}

# 20 MB of other bytes before the footer stand for data pages, which must not be read.
sql(
	$node, qq{
	CREATE TABLE files (file bytea);
	ALTER TABLE files ALTER file SET STORAGE external;
	INSERT INTO files
	SELECT file || (SELECT string_agg(sha512(int4send(i)), '') FROM generate_series(1, 320000) i) || file
	FROM (SELECT @{[ file('legacy') ]}) f (file);
	SELECT lo_from_bytea(18100, file) FROM files;
});
for my $source ('18100', '(SELECT file FROM files)')
{
	my $query = "SELECT count(filter) FROM bf_import_parquet($source)";
	my $plan = sql($node, "$query; EXPLAIN (ANALYZE, BUFFERS) $query");
	my ($hit, $read) = $plan =~ /Buffers: shared hit=(\d+)(?: read=(\d+))?/;

	like($plan, qr/^28$/m, "$source has all its filters");
	cmp_ok($hit + ($read // 0), '<', 400, 'and few of its 2,500 pages are read');
}

my $standby = start_standby('standby', $node);

is(sql($standby, 'SELECT count(filter) FROM bf_import_parquet(18100)'),
	28, 'a standby imports a large object');

# Key types survive a dump.
my $probe = q{
	SELECT count(*), md5(string_agg(concat(key_type, filter), '' ORDER BY ordinality)),
	       bool_or(CASE column_name WHEN 'decimal38' THEN filter @> 1.28e-8 END)
	FROM catalog, bf_info(filter)};
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump.sql';

sql($node,
	"CREATE TABLE catalog AS SELECT * FROM bf_import_parquet(@{[ file('types_pyarrow') ]}) WITH ORDINALITY"
);
create_database($node, 'restored');
$node->command_ok([ 'pg_dump', '-t', 'catalog', '-f', $dump, 'postgres' ], 'the catalog is dumped');
sql($node, "\\i $dump", 'restored');
like(sql($node, $probe), qr/^28\|\w+\|t$/, 'it finds a decimal');
is(sql($node, $probe, 'restored'), sql($node, $probe), 'and is the same when it is restored');

# So do the filters that stand in for missing ones.
sql($node, "CREATE TABLE stand_ins AS SELECT * FROM bf_import_parquet(@{[ file('nulls') ]})");
$node->command_ok([ 'pg_dump', '-t', 'stand_ins', '-f', $dump, 'postgres' ], 'stand-ins are dumped');
sql($node, "\\i $dump", 'restored');
is(sql($node, 'SELECT column_name FROM stand_ins WHERE filter @> 5', 'restored'),
	'some', 'and keep their answers');

done_testing();
