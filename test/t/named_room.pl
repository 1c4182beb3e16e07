# Whatever is interrupted, a filter reserved for N keys takes N keys, and its rate stays a bound.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'sleep';

my $node = start_node('main', wal_level('replica'), 'shared_buffers = 1MB', 'client_min_messages = warning');
my ($capacity, $rate) = (400000, 0.01);
my %shapes = (fixed => 'true', scaling => 'false');

sub reserve
{
	my ($filter, $shape) = @_;

	return sql($node, "SELECT bf.reserve('$filter', $rate, $capacity, nonscaling => $shapes{$shape})");
}

sub load
{
	my ($filter, $first, $last) = @_;
	my $step = $last >= $first ? 1 : -1;

	return "SELECT bf.load('$filter', 'SELECT generate_series($first, $last, $step)');\n";
}

sub merge
{
	my ($filter, $first, $last) = @_;

	return "SELECT bf.merge('$filter', (SELECT bf_agg(i, $capacity, $rate) FROM generate_series($first, $last) i));\n";
}

# Of 300,000 other keys, 3,000 may be found, give or take 55.
sub keeps_rate
{
	my ($filter, $test_name) = @_;

	return cmp_ok(sql($node, count_found($filter, -300000, -1)), '<=', 3250, $test_name);
}

sub takes_its_capacity
{
	my ($filter) = @_;

	sql($node, 'SET maintenance_work_mem = 1024;' . load($filter, $capacity, 1));
	holds_keys($node, $filter, $capacity, "$filter: it takes all its keys");
	is(sql($node, "SELECT layers, abs(cardinality - $capacity) < $capacity / 100 FROM bf.info('$filter')"),
		'1|t', "$filter: without growing, and it has counted them");
	return;
}

# Offers other keys until the first layer is full.
sub stays_a_bound
{
	my ($filter) = @_;
	my (undef, undef, $errors) = $node->psql('postgres', add_keys($filter, $capacity + 1, 2 * $capacity));

	like($errors, $filter =~ /fixed/ ? qr/is full/ : qr/^$/, "$filter: more keys fill it");
	keeps_rate($filter, "$filter: and its rate is a bound");
	return;
}

# Cancels a load in the middle of a flush, when it has counted this many keys.
sub cancel_load
{
	my ($filter, $memory, $counted) = @_;
	my $watcher = Bloom::Client->start(
		$node, qq{
		SELECT 'watching';
		DO \$\$ BEGIN
			WHILE bf.card('$filter') < $counted LOOP END LOOP;
			PERFORM pg_cancel_backend(pid) FROM pg_stat_activity WHERE query LIKE 'SELECT bf.load%';
		END \$\$});

	$watcher->wait_for_lines(1);
	$node->psql('postgres', "SET maintenance_work_mem = '$memory';" . load($filter, 1, $capacity));
	$watcher->finish;
	return;
}

for my $shape (sort keys %shapes)
{
	for my $case ([ 'one_flush', '16MB', 0.3 ], [ 'several_flushes', '2MB', 0.7 ])
	{
		my $filter = "${shape}_$case->[0]";

		reserve($filter, $shape);
		cancel_load($filter, $case->[1], $case->[2] * $capacity);
		takes_its_capacity($filter);
		stays_a_bound($filter);
	}

	# This leaves the first pages full, so there is less room for other keys than the count suggests.
	reserve("${shape}_abandoned", $shape);
	cancel_load("${shape}_abandoned", '16MB', 0.3 * $capacity);
	stays_a_bound("${shape}_abandoned");
}

# A union by rows can be stopped at a chosen page. bf.merge goes the same way.
reserve($_, 'fixed') for qw(source fixed_united);
sql($node, merge('source', 1, 0.6 * $capacity) . "SELECT bf.add('fixed_united', 1)");
sql($node, "INSERT INTO fixed_united SELECT * FROM source WHERE page BETWEEN 1 AND $_") for 20, 40;
is(sql($node, "SELECT bf.add('fixed_united', $capacity), bf.card('fixed_united') / 10000"),
	't|16', 'after two unfinished unions an add finds room, and counts their keys');
takes_its_capacity('fixed_united');
stays_a_bound('fixed_united');

# The estimate after a merge is too high half of the time, which must not cost room.
sql($node, "SELECT bf.reserve('m$_', $rate, 1000, nonscaling => true); SELECT bf.merge('m$_', bf_agg(i, 1000, $rate))"
	  . " FROM generate_series(${_}000, ${_}949) i;" . add_keys("m$_", "${_}950", "${_}999")) for 1 .. 10;
is(sql($node, "SELECT count(*) FROM bf.filters WHERE name ~ '^m' AND cardinality BETWEEN 970 AND 1030"),
	10, 'filters that were merged into take the rest of their capacity');

fails_like($node, 'INSERT INTO m1 TABLE m2', qr/this union overfills filter "m1"/, 'a union by rows must not overfill');

# Three clients add, load and merge under timeouts, and the server is killed among them.
sub random_script
{
	my $script = "\\set ON_ERROR_STOP off\nSET maintenance_work_mem = 1024;\n";

	for (1 .. 40)
	{
		my $filter = (qw(fixed_random scaling_random))[ rand 2 ];
		my $size = 1 + int(10**rand(4.6));
		my $first = 1 + int rand($capacity - $size);
		my $last = $first + $size - 1;
		my @calls = (
			add_keys($filter, $first, $last),
			"SELECT bf.add('$filter', $first);",
			load($filter, $last, $first),
			merge('fixed_random', $first, $last));

		$script .= sprintf "SET statement_timeout = %d;\n%s\n", 1 + rand(30), $calls[ rand @calls ];
	}
	return $script;
}

srand 11;
reserve("${_}_random", $_) for sort keys %shapes;

my $errors = '';
for my $round (1 .. 6)
{
	my @clients = map { Bloom::Client->start($node, random_script()) } 1 .. 3;

	if ($round % 3 != 0)
	{
		sleep 0.1 + rand 0.3;
		crash($node);
	}
	$errors .= $_->finish for @clients;
}
like($errors, qr/statement timeout/, 'the random run was interrupted');
unlike($errors, qr/is full|overfull/, 'and never ran out of room');
for my $filter (qw(fixed_random scaling_random))
{
	takes_its_capacity($filter);
	stays_a_bound($filter);
}

# Release 1.0.0 could leave claims for good: one of adds, and one of a load, with its position.
my %leaks = (adds => [ $capacity, 0, 0 ], load => [ 4096, $capacity, 3 << 60 ]);
my %files;

for my $shape (sort keys %shapes)
{
	for my $leak (sort keys %leaks)
	{
		reserve("${shape}_$leak", $shape);
		sql($node, add_keys("${shape}_$leak", 1, 1000));
		$files{ sql($node, "SELECT pg_relation_filepath('${shape}_$leak')") } = $leaks{$leak};
	}
}
$node->stop;
system_or_bail(qw(pg_checksums --disable --no-sync), $node->data_dir);
for my $path (sort keys %files)
{
	open my $file, '+<:raw', $node->data_dir . "/$path" or die "$path: $!";
	seek $file, 32 + 48, 0;
	print {$file} pack('Q<3', @{ $files{$path} });
	close $file or die "$path: $!";
}
$node->start;
sql($node, 'CREATE TABLE fixed_dumped USING bloomfilter AS TABLE fixed_load');
takes_its_capacity($_) for qw(fixed_adds fixed_load fixed_dumped scaling_adds scaling_load);

done_testing();
