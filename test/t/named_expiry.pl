# A filter with a ttl forgets no sooner than that, and no later than a quarter of it after.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use Cwd 'abs_path';
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'needs LD_PRELOAD' unless $^O eq 'linux';

# The ttl is 100 hours throughout, so the seconds that the test really takes do not matter.
my $directory = abs_path(PostgreSQL::Test::Utils::tempdir);
my $hour = 0;

sub set_hour
{
	($hour) = @_;
	open my $file, '+<:raw', "$directory/shift" or die "$directory/shift: $!";
	print {$file} pack('q', $hour * 3600);
	close $file or die "$directory/shift: $!";
	return;
}

sub restart_shifted
{
	my ($node, $mode) = @_;

	local @ENV{qw(LD_PRELOAD CLOCK_SHIFT_FILE)} = ("$directory/mock.so", "$directory/shift");
	$node->stop($mode // 'fast');
	$node->start;
	return;
}

system_or_bail(qw(cc -shared -fPIC test/mocks/shifted_clock.c -o), "$directory/mock.so");
append_to_file("$directory/shift", "\0" x 8);

my $node = start_node('main', wal_level('replica'), 'wal_sender_timeout = 0', 'wal_receiver_timeout = 0',
	"wal_consistency_checking = 'generic'");
my $standby = start_standby('standby', $node);

restart_shifted($_) for $node, $standby;

sub create
{
	my ($filter, $capacity, $rate, $transactional) = @_;

	return sql($node, "SELECT bf.create('$filter', $capacity, $rate, $transactional, ttl => '100 hours')");
}

sub size_of
{
	my ($filter) = @_;

	return sql($node, "SELECT pg_relation_size('$filter')");
}

for my $transactional (qw(false true))
{
	my $name = $transactional eq 'true' ? 'transactional' : 'plain';
	my $start = $hour;

	# The first keys begin a period, and the second come just before its end.
	create($name, 100000, 1e-9, $transactional);
	sql($node, add_keys($name, 1, 5000));
	set_hour($start + 24.9);
	sql($node, add_keys($name, 5001, 6000));
	set_hour($start + 60);
	is(sql($node, add_keys($name, 1, 7000)), 1000, "$name: known keys are not new meanwhile");

	restart_shifted($node, 'immediate');
	$node->wait_for_catchup($standby);
	system_or_bail('pg_dump', '-t', $name, '-f', "$directory/$name.sql", $node->connstr('postgres'));
	create_database($node, $name);
	sql($node, slurp_file("$directory/$name.sql"), $name);

	my %places = (primary => [$node], standby => [$standby], restored => [ $node, $name ]);
	my $found_are = sub {
		my ($count, $what) = @_;

		is( sql($places{$_}[0], count_found($name, 1, 7000) . "SELECT bf.card('$name'), bf.exists('$name', 5500)", $places{$_}[1]),
			"$count\n$count|" . ($count > 1000 ? 't' : 'f'), "$name, $_: $what")
		  for sort keys %places;
	};

	set_hour($start + 124.9);
	$found_are->(7000, 'the last keys of a period are kept for the ttl');
	set_hour($start + 125.1);
	$found_are->(1000, 'its first keys are gone after 1.25 times the ttl, though added again');
	is(sql($node, add_keys($name, 1, 7000), $_), 6000, "$name, in $_: they are new again") for 'postgres', $name;

	set_hour($start + 100000);
	$node->wait_for_catchup($standby);
	$found_are->(0, 'after a long idle time nothing is left');
	is(sql($node, "SELECT bf.add('$name', 1), bf.card('$name'), bf_cardinality(bf.get('$name'))"),
		't|1|1', "$name: and it starts again");

	# The clock steps back by more than the ttl, and stays there.
	$start = $hour;
	set_hour($start - 300);
	is(sql($node, add_keys($name, 1, 6000)), 5999, "$name: the clock steps back, and keys are kept");
	set_hour($start + 99);
	holds_keys($node, $name, 6000, "$name: even once it has been put right");

	# An even flow of the capacity in each ttl, for four turns of the window.
	my $flow = "${name}_flow";
	my ($size, $missed) = (0, 0);

	create($flow, 40000, 1e-4, $transactional);
	for my $step (0 .. 39)
	{
		my $first = 5000 * $step + 1;

		set_hour($hour + 12.5);
		$size = size_of($flow) if $step == 12;
		$missed += (split /\n/, sql($node, add_keys($flow, $first, $first + 4999)
			  . count_found($flow, $first - 35000, $first + 4999)))[1] < 39990 && $step > 7;
	}
	is($missed, 0, "$flow: each ttl's keys are found");
	is(size_of($flow), $size, "$flow: it has not grown since the first turn");
	sql($node, "SELECT bf.reserve('${flow}_peer', 1e-4, 40000, nonscaling => true)");
	is(sql($node, "SELECT (bf.info('$flow')).size_bytes <= 2 * (bf.info('${flow}_peer')).size_bytes"),
		't', "$flow: and is at most twice a non-scaling filter");
	cmp_ok(sql($node, count_found($flow, 1, 140000)), '<=', 30, "$flow: old keys are forgotten");
	$node->wait_for_catchup($standby);
	is(sql($standby, count_found($flow, 1, 200000)), sql($node, count_found($flow, 1, 200000)),
		"$flow: the standby agrees");

	# Bursts of the whole capacity, and then of twenty times that.
	my $burst = "${name}_burst";

	create($burst, 5000, 0.01, $transactional);
	for my $keys (5000, 10000, 110000)
	{
		set_hour($hour + ($keys == 110000 ? 0 : 101));
		sql($node, add_keys($burst, $keys == 5000 ? 1 : 5001, $keys) . "VACUUM $burst");
		holds_keys($node, $burst, $keys, "$burst, $keys keys: none is forgotten early");
		cmp_ok(sql($node, count_found($burst, -100000, -1)), '<=', 1050, "$burst, $keys keys: the rate is a bound");
	}
}

# The keys of a transaction that outlasts its period are folded too, and still expire on time.
my $slow = $node->background_psql('postgres');
my $start = $hour;

create('slow', 1000, 1e-9, 'true');
$slow->query_safe('BEGIN;' . add_keys('slow', 1, 5000));
set_hour($start + 50);
sql($node, add_keys('slow', 5001, 6000));
$slow->query_safe('COMMIT');
$slow->quit;
sql($node, 'VACUUM slow');
holds_keys($node, 'slow', 6000, 'a slow transaction keeps its keys');
is(sql($node, "VACUUM FULL slow; SELECT count(*), bf.card('slow'), pg_relation_size('slow') - (bf.info('slow')).size_bytes"
	  . ' FROM slow WHERE page = 4294967294'), '0|6000|0', 'none of them stays pending');
set_hour($start + 125.1);
sql($node, 'VACUUM slow');
is(sql($node, count_found('slow', 1, 6000) . "SELECT count(*) FROM slow WHERE page = 4294967294"),
	"1000\n0", 'until they expire, and then their space is free');

# A key that is new again must not be folded into its old layer, which a step back has revived.
$start = $hour;
create('revived', 1000, 1e-9, 'true');
sql($node, add_keys('revived', 1, 100) . 'VACUUM revived');
set_hour($start + 110);
sql($node, "SELECT bf.add('revived', 0)");
set_hour($start + 126);
is(sql($node, add_keys('revived', 1, 100)), 100, 'keys are new again');
set_hour($start + 120);
sql($node, 'VACUUM revived');
set_hour($start + 225);
holds_keys($node, 'revived', 100, 'and are kept, although the clock stepped back before they were folded');

# Each step brings 100 keys of its own. A load may take an expired layer, and then be rolled back.
srand 1;
for my $transactional (qw(false true))
{
	my $filter = "mixed_$transactional";
	my $session = $node->background_psql('postgres');
	my (%hour_of, @wrong);

	create($filter, 400, 1e-9, $transactional);
	for my $step (0 .. 79)
	{
		my $first = 100 * $step + 1;
		my $query = "'SELECT $first + generate_series(0, " . (99, 1999)[ rand 2 ] . ") % 100'";
		my $call = $step % 20 == 19 ? 'reload' : 'load';
		my $commits = rand(3) > 1;

		set_hour($hour + (0, 7, 19, 51)[ rand 4 ]);
		$session->query_safe("BEGIN; SELECT bf.$call('$filter', $query);" . ($commits ? 'COMMIT;' : 'ROLLBACK;')
			  . (rand(4) < 1 ? "VACUUM $filter" : ''));
		%hour_of = () if $commits && $call eq 'reload';
		$hour_of{$step} = $hour if $commits;

		my @found = split /\n/, $session->query_safe("SELECT count(*) FILTER (WHERE found) FROM unnest(bf.mexists('$filter', "
			  . keys_in(1, $first + 99) . ')) WITH ORDINALITY AS a (found, key) GROUP BY (key - 1) / 100 ORDER BY min(key)');

		for my $earlier (0 .. $step)
		{
			my $age = $hour - ($hour_of{$earlier} // -1000);

			push @wrong, "step $step finds $found[$earlier] keys of step $earlier"
			  if $age < 100 && $found[$earlier] < 100 || $age > 125 && $found[$earlier] > 0;
		}
	}
	$session->quit;
	is_deeply(\@wrong, [], "$filter: committed loads expire on time, and the others leave nothing");
	$node->wait_for_catchup($standby);
	is(sql($standby, count_found($filter, 1, 8000)), sql($node, count_found($filter, 1, 8000)), "$filter: the standby agrees");
}

# Layers are used again while a dump holds its lock, and while others add the same keys.
my $dumper = $node->background_psql('postgres');

create('busy', 1000, 1e-9, 'false');
$dumper->query_safe("BEGIN; SELECT count(*) FROM busy");
for my $turn (1 .. 3)
{
	set_hour($hour + 126);

	my @clients = Bloom::Client->start_together($node,
		("SELECT count(*) FROM generate_series(1, 3000) i WHERE bf.add('busy', i);", add_keys('busy', 1, 3000)) x 2);
	my $wins = 0;

	$_->finish for @clients;
	$wins += $_ for map { $_->lines } @clients;
	is($wins, 3000, "turn $turn: each key has one winner");
}
$dumper->quit;

done_testing();
