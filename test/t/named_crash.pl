# Every acknowledged key survives a crash.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

# No background process may write out what a commit forgot to.
my $node = start_node(
	'main',
	'restart_after_crash = on', 'wal_writer_delay = 10s', 'bgwriter_lru_maxpages = 0');

sub kill_backend_of
{
	my ($client) = @_;
	my $pid = sql($node, 'SELECT pid FROM ' . $client->backend);
	my $log_size = -s $node->logfile;

	kill 'KILL', $pid or die "could not kill backend $pid: $!";
	wait_until('the server has recovered',
		sub { slurp_file($node->logfile, $log_size) =~ /ready to accept connections/ });
	return;
}

# Prints the first and last key of each call, once it has committed.
sub adder
{
	my ($filter, $base, $size) = @_;
	my ($first, $last) = ("$base + %1\$s * $size", "$base + %1\$s * $size + $size - 1");
	my $call =
	  $size == 1 ? "bf.add('$filter', $first)" : "bf.madd('$filter', " . keys_in($first, $last) . ')';

	return Bloom::Client::repeat("SELECT $first, $last FROM $call", 0, 9999);
}

sub count_lost
{
	my ($filter, @ranges) = @_;
	my $rows = join ',', map { '(' . tr/|/,/r . ')' } @ranges;

	return sql(
		$node, qq{
		SELECT count(*)
		FROM (VALUES $rows) AS acknowledged (first, last), generate_series(first, last) AS key
		WHERE NOT bf.exists('$filter', key)});
}

# One filter lives through all the crashes. The others are young, so the crash meets their growth.
my @old_ranges;
srand 1;
sql($node, "SELECT bf.reserve('old', 1e-4, 1000)");
for my $round (1 .. 20)
{
	my $base = $round * 10_000_000;
	my $young = "young$round";

	sql($node, "SELECT bf.create('$young', 200, 1e-6, expansion => 1, transactional => $round % 4 < 2)");

	# Clients of one filter share their keys, so each often finds bits that the other has just set.
	my @old = map { Bloom::Client->start($node, adder('old', $base, $_)) } (1, 20);
	my @young = map { Bloom::Client->start($node, adder($young, $base, $_)) } (7, 10);

	$_->wait_for_lines(1) for @old, @young;
	sql($node, 'CHECKPOINT') if $round % 3 == 0;
	$young[0]->wait_for_lines($young[0]->lines + int rand 40);
	$round % 2 ? kill_backend_of($young[0]) : crash($node);
	$_->finish for @old, @young;

	my @ranges = map { $_->lines } @old;

	is(count_lost('old', @ranges) + count_lost($young, map { $_->lines } @young),
		0, "crash $round loses no acknowledged key");
	push @old_ranges, @ranges;
}
is(count_lost('old', @old_ranges), 0, 'later crashes lose no earlier key');
cmp_ok(sql($node, count_found('old', -200000, -1)), '<=', 40, 'the crashes did not break the rate');

# Nothing follows these commits, so only their own flush can save the other transaction's record.
for my $call ("bf.add('shared', 1)", "bf.madd('shared', ARRAY[1])", "bf.load('shared', 'SELECT 1')")
{
	sql($node, "SELECT bf.drop('shared'); SELECT bf.create('shared', 1000, 1e-9, transactional => false); CHECKPOINT");

	my $uncommitted = $node->background_psql('postgres');

	$uncommitted->query_safe("BEGIN; SELECT bf.add('shared', 1)");
	sql($node, "SELECT $call");
	crash($node);
	$uncommitted->quit;
	is(sql($node, "SELECT bf.exists('shared', 1)"),
		't', "$call survives, though an uncommitted transaction had set its bits");
}

# Here the other transaction has committed, but without waiting for its record to be written.
for my $first ("bf.add('lazy', 1)", "bf.load('lazy', 'SELECT generate_series(1, 2000)')")
{
	for my $between ('', 'VACUUM lazy')
	{
		sql($node, "SELECT bf.drop('lazy'); SELECT bf.create('lazy', 5000, 1e-9), bf.add('lazy', 0); CHECKPOINT");
		is(sql($node, "SET synchronous_commit = off; SELECT FROM $first; $between; RESET ALL; SELECT bf.add('lazy', 1)"),
			'f', 'an add finds the key of an asynchronous commit');
		crash($node);
		is(sql($node, "SELECT bf.exists('lazy', 1)"), 't', "and so makes it durable: $first; $between");
	}
}

# The last thing that each of these writes is a change to the count.
sql($node, "SELECT bf.merge('tallied', bf_agg(i, 1000, 1e-9)) FROM generate_series(1, 100) AS i");
sql($node, "SELECT bf.alter('tallied', false)");
for my $call (
	"bf.madd('tallied', ARRAY[1, 2])",
	"bf.load('tallied', 'SELECT 1')",
	"bf.merge('tallied', bf_create(1000, 1e-9) || 101)")
{
	sql($node, 'CHECKPOINT');

	my $written = sql($node, "SELECT pg_current_wal_insert_lsn() FROM $call");

	is(sql($node, "SELECT pg_current_wal_flush_lsn() >= '$written'"),
		't', "the commit of $call waits for its changes to the count");
}

# With wal_level = minimal, a new relation's pages are made durable by the commit, not by records.
my $add = sub { add_keys($_[0], 1, 5000) };
my %transactions = (
	created => "SELECT bf.reserve('created', 1e-6, 100);" . $add->('created'),
	created_large => "SELECT bf.reserve('created_large', 1e-6, 2000000);" . $add->('created_large'),
	cleared => "SELECT bf.clear('cleared');" . $add->('cleared'),
	merged => "SELECT bf.merge('merged', bf_agg(i, 5000, 1e-6)) FROM generate_series(1, 5000) i;",
	made_logged => $add->('made_logged') . 'ALTER TABLE made_logged SET LOGGED;',
	clear_undone => $add->('clear_undone') . "SAVEPOINT s; SELECT bf.clear('clear_undone'); ROLLBACK TO s;",
);
sql(
	$node, q{
	SELECT bf.reserve(name, 1e-6, 100) FROM unnest('{cleared,clear_undone}'::text[]) AS name;
	SELECT bf.reserve('merged', 1e-6, 5000, nonscaling => true);
	SELECT bf.reserve(name, 1e-6, 100, unlogged => true)
	FROM unnest('{made_logged,volatile}'::text[]) AS name;
} . $add->('volatile'));

$node->restart;
holds_keys($node, 'volatile', 5000, 'an unlogged filter survives a clean restart');

sql($node, "BEGIN; $transactions{$_} COMMIT") for sort keys %transactions;
crash($node);
holds_keys($node, $_, 5000, "a filter that was $_ survives") for sort keys %transactions;

fails_like($node, "SELECT $_", qr/bf\.clear/, "after a crash, $_ on an unlogged filter is an error")
  for "bf.exists('volatile', 1)", "bf.mexists('volatile', ARRAY[1])", "bf.add('volatile', 1)",
  "bf.card('volatile')";
is( sql(
		$node, q{
		SELECT FROM bf.clear('volatile');
		SELECT capacity, error_rate, bf.card('volatile') FROM bf.info('volatile')}),
	'100|1e-06|0',
	'bf.clear revives it with its parameters');
sql($node, $add->('volatile'));
holds_keys($node, 'volatile', 5000, 'and it works again');

done_testing();
