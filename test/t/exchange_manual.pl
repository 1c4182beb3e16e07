# Runs the SQL of docs/exchange.md as an ordinary role, on files that the real programs wrote.
# test/interop runs the rest of that page.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use DocExamples qw(examples_tested_in);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

my %vectors = (
	'guava.bin' => 'guava/string_s1.bin',
	'spark.bin' => 'spark/v2_string.bin',
	'pybloom.bin' => 'pybloom/sha1_w2.bin',
	'redis.tsv' => 'redisbloom/scaled_x2.chunks');
my $script = join '', examples_tested_in('test/t/exchange_manual.pl');
my $files = PostgreSQL::Test::Utils::tempdir;
my $node = start_node('exchange');

copy("test/vectors/$vectors{$_}", "$files/from-$_") or die "$_: $!" for keys %vectors;
sql($node, 'CREATE ROLE analyst; CREATE SCHEMA AUTHORIZATION analyst');
sql($node, "\\cd $files\nSET SESSION AUTHORIZATION analyst;\n$script");

for my $file (sort keys %vectors)
{
	my ($format) = split /\./, $file;
	my ($first_key) = slurp_file("test/vectors/$vectors{$file}" =~ s/\.\w+$/.tsv/r) =~ /^(.*?)\t/;
	my $content = slurp_file("$files/to-$file");
	my $exported =
	  $format eq 'redis'
	  ? sprintf("bf_import_redis('{%s}', ARRAY[%s]::bytea[], 'text')",
		join(',', $content =~ /^(\d+)/mg),
		join(',', map { "'\\x$_'" } $content =~ /\t(\w+)/g))
	  : "bf_import('$format', '\\x" . unpack('H*', $content) . "', 'text')";

	is(sql($node, "SELECT f @> '$first_key' FROM analyst.imported WHERE name = '$format'"),
		't', "the imported $format filter holds its first key");
	is(sql($node, "SELECT bf_contains_each($exported, ARRAY['ads.example', 'spam.example', 'x'])"),
		'{t,t,f}', "the exported $format file holds the table's keys");
}
is(slurp_file("$files/blocked.bin"), slurp_file("$files/to-guava.bin"),
	'the shell and a large object write the same file');
is(sql($node, 'SELECT count(*) FROM pg_largeobject_metadata'), 0, 'no large object is left');

done_testing();
