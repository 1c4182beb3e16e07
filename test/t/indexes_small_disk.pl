# On a disk that is nearly full, neither index method fails work that it could let through.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Cwd 'abs_path';
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'needs LD_PRELOAD' unless $^O eq 'linux';

my $mock = abs_path(PostgreSQL::Test::Utils::tempdir) . '/mock.so';
my $node = start_node('main', 'client_min_messages = error');
my $filler = $node->data_dir . '/base/filler';

# The first layer of this index takes 160 MB, which the real disk has.
sql($node, q{
	CREATE TABLE t (key int);
	CREATE INDEX f ON t USING bf_keys (key) WITH (capacity = 80000000);
	CREATE TABLE files AS SELECT id / 100 AS id, bf_agg(id, 100, 1e-6) AS f FROM generate_series(0, 99999) id GROUP BY 1;
	CREATE INDEX slices ON files USING bf_slices (f);
	DELETE FROM files WHERE id % 2 = 1});
is(sql($node, "SELECT capacity FROM bf.info('f')"), 80000000, 'an empty index has its capacity');

system_or_bail(qw(cc -shared -fPIC test/mocks/small_disk.c -o), $mock);
{
	local $ENV{LD_PRELOAD} = $mock;
	$node->restart;
}

sql($node, 'INSERT INTO t SELECT generate_series(1, 150000)');
holds_keys($node, 'f', 150000, 'on a smaller disk it still takes rows');
is(sql($node, "SELECT layers, size_bytes < 1e6 FROM bf.info('f')"), '2|t', 'because it starts small and grows');

# A file that is all hole leaves less of the mock's disk than filters keep in reserve.
append_to_file($filler, '');
truncate $filler, 160_000_000 or die "$filler: $!";

my $size = "SELECT pg_relation_size('slices')";
my $before = sql($node, $size);

is(sql($node, "VACUUM files; $size"), $before, 'VACUUM leaves out a merge that has no room');
is(sql($node, 'SET enable_seqscan = off; SELECT id FROM files WHERE bf_contains_any(f, ARRAY[200, 300])'), 2,
	'but it has removed the dead rows');
is(sql($node, "TRUNCATE t; SELECT bf.exists('f', 1)"), 'f', 'TRUNCATE needs no room for the filter');
unlink $filler or die "$filler: $!";
cmp_ok(sql($node, "VACUUM files; $size"), '>', $before, 'a later VACUUM does the merge');

done_testing();
