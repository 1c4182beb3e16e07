# Disk is never reserved for a page that may hold keys, because the C library may write to it.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Cwd 'abs_path';
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'needs LD_PRELOAD' unless $^O eq 'linux';

my $mock = abs_path(PostgreSQL::Test::Utils::tempdir) . '/mock.so';
my $keys = 200000;

# With so few buffers, most pages are in the file by the time that a copy ends. There must
# be more than 32, because a commit can pin that many at once to log a new file.
my $node = start_node('main', 'shared_buffers = 384kB');

system_or_bail(qw(cc -shared -fPIC test/mocks/zeroing_fallocate.c -o), $mock);
{
	local $ENV{LD_PRELOAD} = $mock;
	$node->restart;
}

sql($node, "SELECT bf.reserve('original', 1e-9, 30000), bf.load('original', 'SELECT generate_series(1, $keys)')");
like(slurp_file($node->logfile), qr/posix_fallocate writes zeros/, 'the mock is in use');
holds_keys($node, 'original', $keys, 'a filter that has grown');

my %copies = (
	restored => 'CREATE TABLE restored USING bloomfilter AS TABLE original',
	backwards => 'CREATE TABLE backwards USING bloomfilter AS TABLE original ORDER BY page DESC',
	merged => "SELECT bf.merge('merged', bf.get('original'))",
	vacuumed => "SELECT bf.merge('vacuumed', bf.get('original')); VACUUM FULL vacuumed",
	unlogged => "SELECT bf.merge('unlogged', bf.get('original')); ALTER TABLE unlogged SET UNLOGGED",
);

sql($node, $copies{$_}) for sort keys %copies;
$node->restart;
holds_keys($node, $_, $keys, "its copy, $_") for sort keys %copies;

done_testing();
