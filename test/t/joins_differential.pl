# Thousands of random joins must give the same rows with bloomfilter.join_filters on and off: alone,
# beside writers, VACUUM and REINDEX CONCURRENTLY, and on a standby. SEED chooses other queries.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use List::Util 'sum';
use PostgreSQL::Test::Utils;
use Test::More;

my $seed = $ENV{SEED} // 1;
my $node = start_node('joins', wal_level('replica'));

srand $seed;
sql($node, slurp_file('test/fixtures/random_joins.sql'));

my $standby = start_standby('joins_standby', $node, 'hot_standby_feedback = on',
	'max_standby_streaming_delay = -1');

sub cases_where
{
	my ($condition) = @_;

	return split /\n/, sql($node, "SELECT n FROM cases WHERE $condition ORDER BY n");
}

# One transaction, which prints the case and how many of its queries used the index.
sub transaction
{
	my ($case, $queries, $level, $is_still) = @_;
	my $own_seed = rand;

	return qq{
		BEGIN ISOLATION LEVEL $level;
		SELECT FROM setseed($own_seed) \\gset
		SELECT $case, compare_joins($case, $queries, $is_still);
		COMMIT;};
}

sub start_psql
{
	my ($server, @transactions) = @_;

	return Bloom::Client->start($server, join "\n", '\set ON_ERROR_STOP off', @transactions, '\echo done');
}

sub is_done
{
	my ($session) = @_;

	return scalar grep { $_ eq 'done' } $session->lines;
}

# Waits for a session, checks that no two results differed, and gives the uses of each case's index.
sub uses_in
{
	my ($session, $name) = @_;
	my $messages = $session->finish;
	my %uses;

	# A standby does not know of the primary's weak locks, so PostgreSQL's own planner may open an
	# index that REINDEX CONCURRENTLY has just dropped. Each such error ends one transaction.
	my @errors = grep { $name !~ /standby/ || !/could not open relation with OID/ }
	  $messages =~ /((?:ERROR|FATAL|WARNING|error):.*)/g;

	is_deeply(\@errors, [], "$name: the results are equal") or diag($messages);
	for (grep { /\|/ } $session->lines)
	{
		my ($case, $count) = split /\|/;
		$uses{$case} += $count;
	}
	return \%uses;
}

sub check_share
{
	my ($uses, $queries, $name) = @_;
	my $filtered = sum(values %$uses);

	return cmp_ok($filtered, '>', $queries / 5, "$name: $filtered of $queries joins used the index");
}

my @levels = ('READ COMMITTED', 'REPEATABLE READ');
my @usable = cases_where('usable');
my @unusable = cases_where('NOT usable');
my @turns = map { ($_) x 2 } @usable;
my $uses = uses_in(start_psql($node, map { transaction($turns[$_], 20, $levels[ $_ % 2 ], 'true') } 0 .. $#turns), 'alone');

check_share($uses, 20 * @turns, 'alone');
is_deeply([ grep { !$uses->{$_} } @usable ], [], 'every index that can be used was used');

$uses = uses_in(start_psql($node, map { transaction($_, 15, $levels[0], 'true') } @unusable),
	'other equalities');
is_deeply([ grep { $uses->{$_} ne '0' } @unusable ], [], 'an index is not used for another equality');

my @busy = cases_where(q{n IN (1, 7) OR variant IN ('unique', 'partitioned l')});

$uses = uses_in(start_psql($node, map { transaction($_, 20, 'SERIALIZABLE', 'true') } @busy), 'serializable');
is(sum(values %$uses), 0, 'a serializable transaction looks every row up');

sub busy_transactions
{
	return map { transaction($busy[ rand @busy ], 5, $levels[ rand @levels ], 'false') } 1 .. 80;
}

$node->wait_for_catchup($standby);

my $writer = Bloom::Client->start($node, 'CALL write_lists(' . join(', ', map { "'$_'" } @busy) . ')');
my %readers = (
	'beside writers' => start_psql($node, busy_transactions()),
	'on a standby' => start_psql($standby, busy_transactions()));
my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
my $rounds = 0;

while (grep { !is_done($_) } values %readers)
{
	die 'the readers did not finish' if time > $deadline;

	my $case = $busy[ $rounds++ % @busy ];

	# REINDEX of a partitioned index first locks all its partitions against writes, so it can deadlock
	# with a writer, whatever the index method. One partition at a time cannot.
	sql($node, qq{
		VACUUM (TRUNCATE off) l_$case;
		SELECT 'REINDEX INDEX CONCURRENTLY ' || oid::regclass FROM pg_class
		WHERE relkind = 'i'
		  AND (relname = 'keys_$case' OR oid IN (SELECT relid FROM pg_partition_tree('keys_$case'))) \\gexec
		VACUUM (TRUNCATE off) l_$case});
}
sql($node, 'DELETE FROM keep_writing');
is($writer->finish, '', "the writer ran beside $rounds rounds of maintenance");
check_share(uses_in($readers{$_}, $_), 400, $_) for sort keys %readers;

done_testing();
