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

	return sql($node,
		"SELECT bf.create('$filter', $capacity, $rate, nonscaling => $shapes{$shape}, transactional => '$filter' !~ 'plain')");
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

sub dumped_header
{
	my ($filter) = @_;

	return pack 'H*', sql($node, "SELECT encode(data, 'hex') FROM $filter WHERE page = 0");
}

sub takes_its_capacity
{
	my ($filter) = @_;

	sql($node, 'SET maintenance_work_mem = 1024;' . load($filter, $capacity, 1));
	holds_keys($node, $filter, $capacity, "$filter: it takes all its keys");

	# A crash amid a plain filter's batch leaves keys that are covered by a claim, and not by the count.
	my $claimed = $filter =~ /random_plain/ ? unpack('x48 Q<', dumped_header($filter)) : 0;
	my $is_counted = "cardinality BETWEEN 0.99 * $capacity - $claimed AND 1.01 * $capacity";

	is(sql($node, "SELECT layers, $is_counted FROM bf.info('$filter')"),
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

# The estimate after a merge is too high half of the time, which must not cost room.
sql($node, "SELECT bf.reserve('m$_', $rate, 1000, nonscaling => true); SELECT bf.merge('m$_', bf_agg(i, 1000, $rate))"
	  . " FROM generate_series(${_}000, ${_}949) i;" . add_keys("m$_", "${_}950", "${_}999")) for 1 .. 10;
is(sql($node, "SELECT count(*) FROM bf.filters WHERE name ~ '^m' AND cardinality BETWEEN 970 AND 1030"),
	10, 'filters that were merged into take the rest of their capacity');

fails_like($node, 'INSERT INTO m1 TABLE m2', qr/this union overfills filter "m1"/, 'a union by rows must not overfill');

my @random = map { ("${_}_random", "${_}_random_plain") } sort keys %shapes;

# Three clients add, load and merge under timeouts, and the server is killed among them.
sub random_script
{
	my $script = "\\set ON_ERROR_STOP off\nSET maintenance_work_mem = 1024;\n";

	for (1 .. 40)
	{
		my $filter = $random[ rand @random ];
		my $size = 1 + int(10**rand(4.6));
		my $first = 1 + int rand($capacity - $size);
		my $last = $first + $size - 1;
		my @calls = (
			add_keys($filter, $first, $last),
			"SELECT bf.add('$filter', $first);",
			load($filter, $last, $first),
			merge($filter =~ s/scaling/fixed/r, $first, $last));

		$script .= sprintf "SET statement_timeout = %d;\n%s\n", 1 + rand(30), $calls[ rand @calls ];
	}
	return $script;
}

srand 11;
reserve($_, s/_.*//r) for @random;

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
for my $filter (@random)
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
		my $filter = "${shape}_plain_$leak";

		reserve($filter, $shape);
		sql($node, add_keys($filter, 1, 1000));

		# A dumped header has the layout that the old release stored.
		my $header = dumped_header($filter);

		substr $header, -16, 16, '';
		substr $header, 48, 24, pack('Q<3', @{ $leaks{$leak} });
		$files{ sql($node, "SELECT pg_relation_filepath('$filter')") } = $header;
	}
}
$node->stop;
system_or_bail(qw(pg_checksums --disable --no-sync), $node->data_dir);
for my $path (sort keys %files)
{
	open my $file, '+<:raw', $node->data_dir . "/$path" or die "$path: $!";
	seek $file, 12, 0;
	print {$file} pack('S', 32 + length $files{$path});
	seek $file, 32, 0;
	print {$file} $files{$path};
	close $file or die "$path: $!";
}
$node->start;
sql($node, 'CREATE TABLE fixed_dumped USING bloomfilter AS TABLE fixed_plain_load');
takes_its_capacity($_) for 'fixed_dumped', map { ("${_}_plain_adds", "${_}_plain_load") } sort keys %shapes;

done_testing();
