# Replay shows a page as zeros, under its lock, just before it restores the page's image.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use Test::More;

my $primary = start_node('primary', wal_level('replica'));
sql($primary, "SELECT bf.reserve('f', 1e-4, 200000, nonscaling => true);" . add_keys('f', 1, 2000));

# The filter is larger than the standby's buffers, so most images are of pages that are in none.
my $standby = start_standby('standby', $primary, 'shared_buffers = 128kB');
my $probe = "SELECT count(*) FROM generate_series(1, 2000) AS key WHERE NOT bf.exists('f', key)";
my @readers = map { Bloom::Client->start($standby, Bloom::Client::repeat($probe, 1, 100000)) } 1 .. 4;

$_->wait_for_lines(1) for @readers;
sql($primary, Bloom::Client::repeat('CHECKPOINT;' . add_keys('f', '%1$s * 200', '%1$s * 200 + 199'), 11, 70));
$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));

is(join('', map { $_->stop } @readers), '', 'probes go on during replay');
is_deeply([ grep { $_ != 0 } map { $_->lines } @readers ], [], 'and miss no key');

done_testing();
