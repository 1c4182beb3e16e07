# Filters leave the last eighth of a small disk free, however many of them are made.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Cwd 'abs_path';
use File::Find;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'needs LD_PRELOAD' unless $^O eq 'linux';

my $mock = abs_path(PostgreSQL::Test::Utils::tempdir) . '/mock.so';
my $node = start_node('main');

system_or_bail(qw(cc -shared -fPIC test/mocks/small_disk.c -o), $mock);
{
	local $ENV{LD_PRELOAD} = $mock;
	$node->restart;
}
sql($node, "SELECT bf.create('growing', 1000, expansion => 1, transactional => false), bf.create('pending', 1000)");

# Each filter is half as large as the last that did not fit, so they take all that they can.
my $capacity = 50_000_000;
for (my $number = 0; $capacity >= 10_000; $number++)
{
	$capacity >>= 1 if $node->psql('postgres', "SELECT bf.reserve('f$number', 1e-4, $capacity)") != 0;
}
fails_like($node, add_keys('growing', 1, 100_000), qr/53100.*"growing"/, 'small layers are refused too');
fails_like($node, add_keys('pending', 1, 100_000), qr/53100.*"pending"/, 'and so are many pending keys');

my $free = 200_000_000;

find(sub { $free -= -s }, $node->data_dir . '/base');

# The catalogs may grow by a few pages when they record the last filter.
cmp_ok($free, '>=', 25_000_000 - 8 * 8192, 'an eighth is left');
cmp_ok($free, '<', 25_500_000, 'and the rest could be used');

done_testing();
