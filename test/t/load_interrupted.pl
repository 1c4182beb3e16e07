# A bf.load that fails, is cancelled or crashes loses no earlier key, adds none, and can be run again.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use Test::More;

# So little memory that a load empties its buffer several times before it is stopped.
my $node = start_node('main', wal_level('replica'), 'maintenance_work_mem = 1MB');
my ($earlier, $stop, $total) = (5000, 200000, 300000);

sub load
{
	my ($filter, $condition) = @_;

	return "SELECT bf.load('$filter', 'SELECT key FROM generate_series($earlier + 1, $total) AS key"
	  . " WHERE $condition');";
}

# Gives a client whose load has stopped at a row, and stays there.
sub paused_load
{
	my ($filter) = @_;
	my $client = Bloom::Client->start($node, load($filter, "key <> $stop OR pg_sleep(3600) IS NULL"));

	wait_until('the load has paused',
		sub { sql($node, 'SELECT wait_event FROM ' . $client->backend) eq 'PgSleep' });
	return $client;
}

my %interruptions = (
	failed => sub {
		fails_like($node, load($_[0], "1 / (key - $stop) < 2"), qr/22012/, "$_[0]: the error is the query's");
	},
	cancelled => sub {
		my $client = paused_load($_[0]);

		holds_keys($node, $_[0], $earlier, "$_[0]: readers go on during a load");
		sql($node, 'SELECT pg_cancel_backend(pid) FROM ' . $client->backend);
		like($client->finish, qr/canceling statement/, "$_[0]: the load ends");
	},
	crashed => sub {
		my $client = paused_load($_[0]);

		crash($node);
		$client->finish;
	},
);

for my $how (sort keys %interruptions)
{
	for my $shape ([ 'growing', '1000' ], [ 'fixed', "$total, nonscaling => true" ])
	{
		my $filter = "${how}_$shape->[0]";

		sql($node, "SELECT bf.reserve('$filter', 1e-3, $shape->[1]);" . add_keys($filter, 1, $earlier));
		$interruptions{$how}->($filter);
		holds_keys($node, $filter, $earlier, "$filter: the earlier keys are kept");
		cmp_ok(sql($node, count_found($filter, $earlier + 1, $earlier + 1000)), '<=', 5, "$filter: none of the load's are");

		is(sql($node, load($filter, 'true')), $total - $earlier, "$filter: it runs again");
		holds_keys($node, $filter, $total, "$filter: all keys are there");
		cmp_ok(abs(sql($node, "SELECT bf.card('$filter')") - $total), '<', $total / 1000, "$filter: the count is right");
		cmp_ok(sql($node, count_found($filter, -100000, -1)), '<=', 140, "$filter: so is the rate");
	}
}

my $creator = paused_load('uncommitted');
crash($node);
$creator->finish;
is(sql($node, "SELECT to_regclass('uncommitted')"), '', 'a crashed load takes the filter it created with it');

sql($node, "BEGIN; SELECT bf.reserve('new', 1e-3, 1000);" . add_keys('new', 1, $earlier) . load('new', 'true') . 'COMMIT');
crash($node);
holds_keys($node, $_, $total, "a committed load into the $_ filter survives a crash") for qw(new failed_fixed);

done_testing();
