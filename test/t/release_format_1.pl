# What release 1.0.0 stored must open in every later release: as a dump, and as pages on disk.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Config;
use File::Copy;
use PostgreSQL::Test::Utils;
use Test::More;

my $fixtures = 'test/fixtures/format_1';
my $node = start_node('format_1');

sql($node, slurp_file("$fixtures/dump.sql"));

my @values = split /\n/, sql($node, 'SELECT name, key_type FROM stored');

is(scalar @values, 23, 'every kind and key family is there');
for my $value (@values)
{
	my ($name, $key_type) = split /\|/, $value;
	my $keys = "keys::$key_type\[]";

	is( sql($node, "SELECT bf_contains_all(filter, $keys), (bf_info(filter)).fill < 0.6"
			  . " FROM stored WHERE name = '$name'"),
		't|t', "$name: its keys are found");
}

is( sql($node, "SELECT bool_or(filter @> 'new'), bool_and(bf_contains_all(filter || 'new',"
		  . " keys || 'new'::text)) FROM stored WHERE key_type = 'text'::regtype"),
	'f|t', 'every kind takes a new key');

sub check_named
{
	my ($filter, $origin) = @_;

	holds_keys($node, $filter, 500, "$filter, from $origin: its keys are found");
	sql($node, add_keys($filter, 501, 3000));
	holds_keys($node, $filter, 3000, "$filter, from $origin: it takes more");
	return;
}

check_named($_, 'the dump') for qw(grown fixed unlogged);

SKIP:
{
	skip 'PostgreSQL wrote these page headers little-endian', 3 unless $Config{byteorder} =~ /^1234/;

	# This is what pg_upgrade does. The pages have no checksums, so neither may the cluster.
	my $file = $node->data_dir . '/' . sql($node, "SELECT pg_relation_filepath('unlogged')");
	my $has_checksums = sql($node, 'SHOW data_checksums') eq 'on';

	$node->stop;
	system_or_bail(qw(pg_checksums --disable --no-sync), $node->data_dir) if $has_checksums;
	copy("$fixtures/unlogged.pages", $file) or die "$file: $!";
	$node->start;
	is(sql($node, "SELECT bf.card('unlogged') <= 500"), 't', 'the old pages are in use');
	check_named('unlogged', 'its pages');
}

done_testing();
