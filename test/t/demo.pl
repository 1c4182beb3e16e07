# The demo, on generated URLs and on the untidy lists that people have.
# test/python/test_lists.py tries many more lists, but on one version of PostgreSQL only.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use IO::Compress::Gzip qw(gzip);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('demo');
my $directory = PostgreSQL::Test::Utils::tempdir;
my $database = 'demo0';

# Runs the demo in a new database, on a file with these bytes if any. Gives all that it printed.
sub demo
{
	my ($bytes) = @_;
	my @file = defined $bytes ? "$directory/it's a list $database" : ();

	append_to_file($file[0], $bytes) if @file;
	create_database($node, ++$database);
	local @ENV{qw(PGHOST PGPORT PGDATABASE DEMO_SIZE)} = ($node->host, $node->port, $database, 20000);
	IPC::Run::run([ 'scripts/demo/run', @file ], '>&', \my $output);
	return $output;
}

sub loaded_keys
{
	my $hex = sql($node, "SELECT encode(convert_to(url, 'UTF8'), 'hex') FROM blacklist", $database);

	return [ map { pack 'H*', $_ } split /\n/, $hex ];
}

sub gzipped
{
	my ($bytes) = @_;

	gzip(\$bytes, \my $packed) or die 'gzip failed';
	return $packed;
}

my $output = demo();

like($output, qr/blacklist of 20000 keys, checked against 40000 visits/, 'it states the job');
like($output, qr/exact join .*\| +20000$/m, 'the exact join flags the listed visits');
like($output, qr/Bloom filter +\| 48 kB.*\n static filter +\| 33 kB.*\| +2000\d$/m,
	'the static filter is a third smaller, and flags them too');
like($output, qr/Listed keys missed: 0$/m, 'no key is missed');
like($output, qr/False positives: \d in 20000, a rate of 0\.000/, 'the rate is near that asked for');
like($output, qr/before +\| .*\| +200 \| f\n after +\| .*\| +200 \| t$/m,
	'the join gives the same count before and after, and then uses the index');
like($output, qr/named filter .*\| +(1999|2000)\n.*digests .*\| +2000$/m,
	'the crawler finds each page new once');

my @keys = ('first', 'back\\slash\\n', '\\.', '\\N', q{"it's"}, "a\ttab", 'a, b', "caf\xc3\xa9");
my %files = (
	'LF' => join("\n", @keys) . "\n",
	'a BOM, CRLF and no last line break' => "\xef\xbb\xbf" . join("\r\n", @keys),
	'CR' => join("\r", @keys) . "\r",
	'padding, gzipped' => gzipped(join '', map { " \t$_ \n" } @keys),
	'blank lines' => "\n" . join("\n\r\n \t\n", @keys) . "\n\n");

for my $name (sort keys %files)
{
	like(demo($files{$name}), qr/blacklist of 8 keys.*missed: 0\n.*new pages/s, "$name: it runs");
	is_deeply(loaded_keys(), \@keys, "$name: the keys are right");
}

like(demo("a\nb\na\n"), qr/blacklist of 2 keys/, 'a repeated key counts once');
like(demo("\n\n"), qr/has no keys/, 'an empty list is refused');
like(demo("a\ncaf\xe9\n"), qr/line 2.*not UTF-8/s, 'another encoding is refused, with the line');
like(demo("a.org\nb.org\n" =~ s/./$&\0/gsr), qr/line 1 has a NUL byte.*UTF-16.*could not read/s,
	'UTF-16 is refused, and named');
like(demo(substr gzipped(join "\n", 1 .. 1000), 0, -100), qr/unexpected end.*could not read/s,
	'a truncated archive is refused');

my $hosts = "# Ads\n0.0.0.0 a.org b.org\n0.0.0.0 c.org\n";

like(demo($hosts), qr/line 2 looks like .* hosts file.*strip=hosts.*could not read/s,
	'a hosts file is refused, with the variable to set');
{
	local $ENV{strip} = 'hosts';
	like(demo($hosts), qr/2 loaded, 1 skipped\nFirst keys: "a.org".*missed: 0/s, 'with that, it runs');
	is_deeply([ sort @{ loaded_keys() } ], [qw(a.org b.org c.org)], 'on the names');
}
{
	local $ENV{strip} = 'adblock';
	demo("! Ads\n||A.org^\n\@\@||b.org^\n");
	is_deeply(loaded_keys(), ['a.org'], 'Adblock rules give the blocked hosts');
}
{
	local @ENV{qw(field delimiter)} = qw(host tab);
	demo(qq{# rank\thost\n1\ta.org\n2\t"b\\""c"\n});
	is_deeply(loaded_keys(), [ 'a.org', 'b\\"c' ], 'a field is found by its name');
}

done_testing();
