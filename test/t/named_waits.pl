# An add and another change of one filter wait for each other where they must, and no key is lost.
use strict;
use warnings FATAL => 'all';

use Bloom::Changes;
use Bloom::Client;
use Bloom::Test;
use Test::More;

my $node = start_node('main');

define_cases($node, "shape = 'fixed' OR call = 'load' AND shape = 'growing_empty'");

my @filters = split /\n/, sql($node, 'SELECT name FROM cases ORDER BY name');
my $first = $node->background_psql('postgres');

# Runs the first statement in an open transaction, and then the second for each filter, given as %s.
# Gives the filters for which that waited, and those for which it answered true.
sub race
{
	my ($earlier, $later, $end) = @_;

	$first->query_safe("SELECT make_filters(); BEGIN; $earlier");

	my %clients = map { $_ => Bloom::Client->start($node, sprintf $later, $_) } @filters;
	my @waiting;

	wait_until(
		'each client waits or is done',
		sub {
			@waiting = grep { !$clients{$_}->lines } @filters;
			return sql($node, 'SELECT count(*) FROM pg_locks WHERE NOT granted') == @waiting;
		});
	$first->query_safe($end);
	is(join('', map { $_->finish } values %clients), '', "$end: no later call fails");
	return (\@waiting, [ grep { ($clients{$_}->lines)[0] eq 't' } @filters ]);
}

sub filters_where
{
	my ($condition) = @_;

	return [ split /\n/, sql($node, "SELECT name FROM cases WHERE $condition ORDER BY name") ];
}

# Every change but bf.alter brings the key 401. A plain filter's adds look at no uncommitted key.
my $is_small = "call IN ('add', 'small_load')";
my %is_new = (COMMIT => "call = 'alter' OR name = 'small_load_fixed_plain'", ROLLBACK => "name <> 'add_fixed_plain'");

for my $end (sort keys %is_new)
{
	my ($waiting, $winners) = race($change_all, "SELECT bf.add('%s', 401)", $end);

	is_deeply($waiting, filters_where("transactional OR NOT $is_small"), 'an add waits for a change that may bring its key');
	is_deeply($winners, filters_where($is_new{$end}), 'and then learns whether the key is new');
	finds_nothing($node, 'SELECT name FROM cases WHERE NOT bf.exists(name, 401)', 'the key is there');
}

my %is_kept = (COMMIT => "call !~ 'reload|resize|clear'", ROLLBACK => "call !~ 'reload|resize|clear' AND NOT transactional");

for my $end (sort keys %is_kept)
{
	my ($waiting) = race('SELECT FROM cases, bf.add(name, 2000)', "SELECT true FROM change('%s')", $end);

	is_deeply($waiting, filters_where("NOT $is_small"), 'a large change waits for open adds');
	is_deeply(filters_where('bf.exists(name, 2000)'), filters_where($is_kept{$end}), 'and keeps their keys if they count');
	finds_nothing($node, "SELECT name FROM cases WHERE replace(state(name), ' counted as', '') !~~ (done || '%')", 'beside its own');
}

# The first flush of these loads is small for so large a filter. If each held the writers' lock for
# that, in share mode, they would deadlock once the open add has ended.
$first->query_safe("SELECT bf.create('large', 60000000, 1e-4), bf.add('large', 0); BEGIN; SELECT bf.add('large', -1)");

my @loads = map {
	Bloom::Client->start($node, "SET maintenance_work_mem = '1MB'; SELECT bf.load('large', 'SELECT generate_series($_, $_ + 200000)')")
} 1, 1000000;
my $locks = "FROM pg_locks WHERE locktype = 'object' AND objsubid = 3";

wait_until('both loads wait', sub { sql($node, "SELECT count(*) $locks AND NOT granted") == 2 });
is(sql($node, "SELECT count(*) $locks AND granted"), 1, 'a load that waits for its turn holds up no other');
sql($node, "SELECT pg_cancel_backend(pid) $locks AND NOT granted");
$_->finish for @loads;
$first->quit;

done_testing();
