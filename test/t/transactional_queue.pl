# Eight clients queue the keys that a transactional filter calls new. They roll back, retry and are
# killed, and yet every key is queued exactly once.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', wal_level('replica'), 'deadlock_timeout = 20ms', 'autovacuum = on', 'autovacuum_naptime = 1');
my $keys = 60000;
my $directory = PostgreSQL::Test::Utils::tempdir;

sql(
	$node, q{
	SELECT bf.create('seen', 1000, 1e-12, transactional => true);
	CREATE TABLE queue (key int);
	CREATE FUNCTION offer(keys int[]) RETURNS void LANGUAGE sql AS $$
		INSERT INTO queue SELECT key FROM unnest(keys, bf.madd('public.seen', keys)) answer (key, new) WHERE new
	$$});

sub offer
{
	my ($first, $size) = @_;

	return "SELECT offer(ARRAY(SELECT i % $keys + 1 FROM generate_series($first, $first + $size - 1) i));\n";
}

# All clients work through the keys at about the same pace, so they keep meeting.
sub random_script
{
	my ($from, $to) = @_;
	my $script = "\\set ON_ERROR_STOP off\n";

	for (my $first = $from; $first < $to; $first += 300)
	{
		my $level = ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE')[ rand 3 ];
		my @offers = map { offer($first + int rand 600, int(10**rand 2.7)) } 1 .. 3;

		$script .= "BEGIN ISOLATION LEVEL $level;\n$offers[0]SAVEPOINT s;\n$offers[1]"
		  . (rand(2) < 1 ? "ROLLBACK TO s;\n" : '') . $offers[2] . (rand(4) < 1 ? "ROLLBACK;\n" : "COMMIT;\n");
	}
	return $script;
}

sub agrees_with_queue
{
	my ($what, $database) = @_;

	return is(
		sql($node, qq{
			SELECT count(*) - count(DISTINCT key), count(*) > 0,
			       array_agg(key ORDER BY key) = array_positions(bf.mexists('seen', @{[ keys_in(1, $keys) ]}), true)
			FROM queue}, $database),
		'0|t|t', "$what: the filter holds exactly the queue's keys, and none is queued twice");
}

srand 15;

my $errors = '';
for my $round (0 .. 2)
{
	my @clients = map { Bloom::Client->start($node, random_script($round * $keys / 3, ($round + 1) * $keys / 3)) } 1 .. 8;
	my $wait_for_progress = sub {
		my $key = ($round + $_[0]) * $keys / 3;

		wait_until("key $key is queued", sub { sql($node, "SELECT max(key) > $key FROM queue") eq 't' });
	};

	$wait_for_progress->(0.2);
	sql($node, 'SELECT pg_terminate_backend(pid) FROM ' . $clients[0]->backend);
	system_or_bail('pg_dump', '-f', "$directory/$round.sql", $node->connstr('postgres'));
	if ($round == 1)
	{
		$wait_for_progress->(0.6);
		crash($node);
	}
	$errors .= $_->finish for @clients;
}
like($errors, qr/could not serialize/, 'the clients met each other');
is_deeply([ grep { !/could not serialize|deadlock detected|transaction is aborted|savepoint "s" does not exist/ } $errors =~ /ERROR: +(.*)/g ],
	[], 'and met only the errors of a unique index');

# A crash in the middle of a fold may leave a few keys uncounted.
my $uncounted = sql($node, "SELECT count(*) - bf.card('seen') FROM queue");

ok($uncounted >= 0 && $uncounted <= 8 * 254, "bf.card lacks $uncounted keys");

sql($node, offer(0, $keys));
is(sql($node, 'SELECT count(*), count(DISTINCT key) FROM queue'), "$keys|$keys", 'after a last try, each key is queued once');
agrees_with_queue('the original');
for my $round (0 .. 2)
{
	sql($node, "CREATE DATABASE restored$round TEMPLATE template0");
	sql($node, slurp_file("$directory/$round.sql"), "restored$round");
	agrees_with_queue("dump $round", "restored$round");
}

done_testing();
