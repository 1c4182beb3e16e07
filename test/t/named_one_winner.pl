# Of concurrent adds of one key, exactly one returns true.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use Test::More;

my $node = start_node('main', 'deadlock_timeout = 100ms');

# Each script prints the keys that it won. At the filters' rates, no key is a false positive.
sub one_winner
{
	my ($filter, $key_count, @scripts) = @_;
	my @clients = Bloom::Client->start_together($node, @scripts);
	my %wins;

	is(join('', map { $_->finish } @clients), '', "$filter: no client fails or deadlocks");
	$wins{$_}++ for map { $_->lines } @clients;
	is_deeply([ grep { ($wins{$_} // 0) != 1 } 1 .. $key_count ],
		[], "$filter: each key has one winner");
	is(sql($node, "SELECT bf.card('$filter')"), $key_count, "$filter: each key is counted once");
	holds_keys($node, $filter, $key_count, "$filter: each key is found");
	return;
}

# Many adds to a statement keep the backends inside the filter, where they can collide.
sub singly
{
	my ($filter, $first, $last, $step) = @_;

	return "SELECT key FROM generate_series($first, $last, $step) AS key"
	  . " WHERE bf.add('$filter', key);";
}

sub in_batches
{
	my ($filter, $key_count, $size, $order) = @_;

	return Bloom::Client::repeat(
		qq{SELECT key
		   FROM (SELECT array_agg(%1\$s * $size - i ORDER BY i $order) AS keys
		         FROM generate_series(0, $size - 1) AS i) AS batch,
		        unnest(keys, bf.madd('$filter', keys)) AS answer (key, new)
		   WHERE new}, 1, $key_count / $size);
}

sub mixed_batches
{
	my ($filter, $key_count) = @_;

	return map { (in_batches($filter, $key_count, $_, 'ASC'), in_batches($filter, $key_count, $_, 'DESC')) }
	  (100, 250, 1000, 5000);
}

sub layers_of
{
	my ($filter) = @_;

	return sql($node, "SELECT layers FROM bf.info('$filter')");
}

for my $transactional (qw(true false))
{
	sql(
		$node, qq{
		SELECT bf.drop(name),
		       bf.create(name, capacity, 1e-12, $transactional, expansion => expansion,
		                 nonscaling => name = 'exactly_full', unlogged => name = 'growing_often')
		FROM (VALUES ('singly', 20000, 2), ('batches', 20000, 2), ('growing_singly', 10, 2),
		             ('growing_batches', 10, 2), ('growing_often', 100, 1), ('exactly_full', 10000, 2),
		             ('opposite', 1000, 2)) AS filters (name, capacity, expansion)});

	one_winner('singly', 20000, (singly('singly', 1, 20000, 1)) x 8);
	one_winner('batches', 20000, mixed_batches('batches', 20000));
	is(layers_of($_), 1, "$_: did not grow before its capacity") for qw(singly batches);

	one_winner('growing_singly', 20000, (singly('growing_singly', 1, 20000, 1)) x 8);
	one_winner('growing_batches', 20000, mixed_batches('growing_batches', 20000));
	is(layers_of($_), 11, "$_: grew as often as one client would make it")
	  for qw(growing_singly growing_batches);

	# As on a unique index, transactions that add keys one by one in opposite orders would deadlock.
	my @single_adds = map { singly('growing_often', @$_) } ([ 1, 5000, 1 ], [ 5000, 1, -1 ]) x 2;

	one_winner(
		'growing_often', 5000,
		$transactional eq 'true' ? () : @single_adds,
		(in_batches('growing_often', 5000, 250, 'ASC')) x 4);
	is(layers_of('growing_often'), 50, 'growing_often: every layer was filled');

	one_winner('exactly_full', 10000, mixed_batches('exactly_full', 10000));
	fails_like($node, "SELECT bf.add('exactly_full', 0)", qr/full/, 'exactly_full: takes no more');

	one_winner('opposite', 1000, map { in_batches('opposite', 1000, 1000, $_) } qw(ASC DESC));
}

# Each name is created by whichever client comes first.
my @creators = Bloom::Client->start_together($node,
	(Bloom::Client::repeat(q{SELECT %1$s WHERE bf.add('auto:%1$s', 'key')}, 1, 30)) x 8);
is(join('', map { $_->finish } @creators), '', 'clients that create the same names all succeed');
is_deeply(
	[ sort { $a <=> $b } map { $_->lines } @creators ],
	[ 1 .. 30 ],
	'the first key of each has one winner');

done_testing();
