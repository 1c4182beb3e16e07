# The look-ahead scan with a table and a named filter that are both larger than shared buffers.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

my $primary = start_node('primary', wal_level('replica'), 'shared_buffers = 1MB', 'jit = off');

sql(
	$primary, q{
	CREATE TABLE visits AS SELECT generate_series(1, 100000) AS id;
	DELETE FROM visits WHERE id % 7 = 0;
	SELECT bf.reserve('f', 1e-9, 300000), bf.load('f', 'SELECT generate_series(3, 100000, 3)')});

my $standby = start_standby('standby', $primary);
my $found = q{SELECT count(*), sum(id) FROM visits WHERE bf.exists('f', id)};
my $right = sql($primary, 'SELECT count(*), sum(id) FROM visits WHERE id % 3 = 0');
my $parallel = 'SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;';

for my $node ($primary, $standby)
{
	my $name = $node->name;

	is(sql($node, $found), $right, "$name: a serial scan");
	like(sql($node, "$parallel EXPLAIN $found"), qr/Parallel Custom Scan/, "$name: a parallel plan");
	is(sql($node, "$parallel $found"), $right, "$name: a parallel scan");
}

is(sql($primary, "SET bloomfilter.cache_size = 0; $found"), $right, 'with no memory to spare');

# This scan fails halfway, and the next one starts where it stopped.
fails_like(
	$primary,
	q{SELECT sum(1 / (id - 50004)) FROM visits WHERE bf.exists('f', id)},
	qr/division by zero/,
	'a scan fails halfway');
cmp_ok(sql($primary, 'SELECT id FROM visits LIMIT 1'), '>', 10000, 'scans now start in the middle');
is(sql($primary, $found), $right, 'a scan that wraps around');

my ($status, $output, $errors) = $primary->psql(
	'postgres', qq{
	SET statement_timeout = '50ms';
	SELECT sum((SELECT count(*) FROM visits WHERE bf.exists('f', id) AND id > n))
	FROM generate_series(1, 100000) n;
	RESET statement_timeout;
	$found},
	on_error_stop => 0);
like($errors, qr/^[^\n]*statement timeout$/, 'a scan is cancelled, and leaves no warning of a leak');
is($output, $right, 'the session can scan again');

done_testing();
