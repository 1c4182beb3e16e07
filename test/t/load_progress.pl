# A load that lasts some seconds reports its rows, time and rate.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

my $node = start_node('main');
my $query = 'SELECT i FROM generate_series(1, 2000) i WHERE i > 1 OR pg_sleep(5) IS NOT NULL';
my (undef, $rows, $notices) = $node->psql('postgres', "SELECT bf.load('slow', '$query')");

is($rows, 2000, 'it returns the rows read');
like($notices, qr{loading "slow": 1024 rows in \d+ s, \d+ rows/s, reading}, 'it reports on the way');
like($notices, qr{loading "slow": 2000 rows in \d+ s, \d+ rows/s, done}, 'and at the end');

done_testing();
