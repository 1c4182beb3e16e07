# A sharded filter follows the coordinator's transactions, and no wait on a shard lasts for ever.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Shards;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

# The statement timeout turns a hang into a failure.
my $node = start_node('coordinator', 'statement_timeout = 20s', 'max_prepared_transactions = 1');
my $shards = start_node('shards');

create_database($node, 'other');
connect_shards($node, $_, ($shards) x 2) for qw(postgres other);
sql($node, "SELECT bf.sharded_reserve('f', '{s1,s2}', 1e-9, 1000, 'int'); CREATE TABLE events (id int PRIMARY KEY)");
sql($node, "SELECT bf.sharded_attach('f', '{s1,s2}', 'int')", 'other');

# Connecting to a frozen server may take ten seconds to fail, so it goes on beside the other tests.
my $frozen = start_node('frozen');
my ($postmaster) = slurp_file($frozen->data_dir . '/postmaster.pid') =~ /^(\d+)/;

sql(
	$node, qq{
	CREATE SERVER frozen FOREIGN DATA WRAPPER postgres_fdw OPTIONS (${\ server_options($frozen) });
	CREATE USER MAPPING FOR CURRENT_USER SERVER frozen;
	SELECT bf.sharded_reserve('cold', '{frozen}', 0.01, 10)});
kill 'STOP', $postmaster;
END { kill 'CONT', $postmaster if $postmaster }

my $connecting = Bloom::Client->start($node,
	"\\set ON_ERROR_STOP off\nSET statement_timeout = 500; SELECT bf.sharded_exists('cold', 'a'); SELECT 'ended'");
my $connect_deadline = time + 20;

my @unused = map { [ split /\n/, sql($node, "SELECT i FROM generate_series(1001, 1200) AS i WHERE bf.shard_of(i, 2) = $_") ] } 1, 2;
my $impatient = "SET bloomfilter.shard_deadlock_timeout = '100ms';";
my $patient = "SET bloomfilter.shard_deadlock_timeout = '1min';";

# Gives a key for each shard that no test has used yet.
sub new_keys
{
	return map { shift @$_ } @unused;
}

sub add
{
	my (@keys) = @_;

	return "SELECT bf.sharded_madd('f', '{${\ join ',', @keys }}'::int[]);";
}

sub probe
{
	my (@keys) = @_;

	return add(@keys) =~ s/madd/mexists/r;
}

# Gives a session whose transaction has run the statements, and is still open.
sub transaction
{
	my ($statements, $database) = @_;
	my $session = $node->background_psql($database // 'postgres', on_error_stop => 0);

	$session->query_safe("$patient BEGIN; $statements");
	return $session;
}

sub finish
{
	my ($session, $command) = @_;

	$session->query_safe($command);
	$session->quit;
	return;
}

# Gives a client whose script has come to wait for a lock on the server.
sub waiting_on
{
	my ($server, $script) = @_;
	my $client = Bloom::Client->start($node, "\\set VERBOSITY verbose\n$script SELECT 'done';");

	wait_until('the client waits',
		sub { $client->lines > 1 || sql($server, 'SELECT count(*) FROM pg_locks WHERE NOT granted') });
	return $client;
}

sub outcome
{
	my ($client) = @_;

	return $client->finish . join ' ', $client->lines;
}

# Rollbacks.
my @keys = new_keys;
my @others = new_keys;

is(sql($node, "BEGIN; ${\ add(@keys) } ${\ probe(@keys) } ROLLBACK; ${\ probe(@keys) } SELECT bf.sharded_card('f')"),
	"{t,t}\n{t,t}\n{f,f}\n0", 'a rollback undoes an add');
is(sql($node, "BEGIN; ${\ add(@keys) } SAVEPOINT s; ${\ add(@others) } ROLLBACK TO s; COMMIT; ${\ probe(@keys, @others) }"),
	"{t,t}\n{t,t}\n{t,t,f,f}", 'and so does a rollback to a savepoint, which keeps earlier adds');

my $insert = "INSERT INTO events SELECT i FROM generate_series(1, 100) AS i WHERE bf.sharded_add('f', i)";

fails_like($node, "BEGIN; ALTER TABLE events ADD CHECK (id <> 90); $insert", qr/23514/, 'a statement fails at its 90th row');
is(sql($node, "$insert; SELECT count(*) FROM events"), 100, 'and a second try loses no row');

# Races at READ COMMITTED.
for my $case ([ COMMIT => '{f,f}' ], [ ROLLBACK => '{t,t}' ])
{
	my ($end, $answer) = @$case;

	@keys = new_keys;

	my $first = transaction(add(@keys));
	my $second = waiting_on($shards, $patient . add(@keys));

	is(sql($node, probe(@keys)), '{f,f}', 'a probe neither waits for uncommitted keys nor finds them');
	finish($first, $end);
	is(outcome($second), "$answer done", "an add of the same keys waits for the $end");
}

@keys = new_keys;

my $session = transaction(probe(@keys));
my $count = sql($node, add(@keys) . "SELECT bf.sharded_card('f')") =~ s/.*\n//r;

is_deeply(
	[ $session->query(probe(@keys) . add(@keys) . "SELECT bf.sharded_card('f')") ],
	[ "{t,t}\n{f,f}\n$count", 0 ],
	'each call sees what was committed before it');
$session->quit;

sql($node, "SELECT bf.create('local', 1000, 1e-9, transactional => true)");
for my $level ('REPEATABLE READ', 'SERIALIZABLE')
{
	my ($key) = new_keys;
	my @outcomes;

	for my $call ("bf.%s('local', $key);", "bf.sharded_%s('f', $key);")
	{
		my ($probe, $add) = map { 'SELECT ' . sprintf $call, $_ } qw(exists add);

		$session = transaction("SET TRANSACTION ISOLATION LEVEL $level; $probe");
		sql($node, $add);
		push @outcomes, scalar $session->query("$probe $add\n\\echo :SQLSTATE");
		$session->quit;
	}
	like($outcomes[0], qr/40001$/, "at $level, a named filter refuses a key that was committed after the snapshot");
	is($outcomes[1], $outcomes[0], 'and a sharded one does the same');
}

# If a waiting batch kept its key on shard 2, two batches could each wait for the other.
@keys = new_keys;
$session = transaction(add($keys[0]));

my $client = waiting_on($shards, $patient . add(@keys));

is(sql($node, $patient . add($keys[1])), '{t}', 'a batch that waits for one shard holds no key on a later one');
finish($session, 'ROLLBACK');
is(outcome($client), '{t,f} done', 'and each key has one winner');

# A shard that cannot undo an add must get each key once, or it would call new keys old.
sql($node, "SELECT bf.sharded_reserve('mixed', '{s1,s2}', 1e-9, 1000, 'int')");
sql($shards, "SELECT bf.alter('mixed_number_2_of_2', transactional => false)");
@keys = new_keys;
$session = transaction(add($keys[0]) =~ s/'f'/'mixed'/r);

my $log_size = -s $shards->logfile;

$client = waiting_on($shards, $patient . add(@keys) =~ s/'f'/'mixed'/r);
wait_until('the add has let go once', sub { slurp_file($shards->logfile, $log_size) =~ /lock timeout/ });
finish($session, 'ROLLBACK');
is(outcome($client), '{t,t} done', 'a batch that has to wait gets the right answers from a shard that is not transactional');

# Deadlocks that no server can see. The victim takes the first lock, and then waits for a key that
# the survivor has added.
for my $case (
	[ 'two shards', sub { add($_[1]) }, sub { add($_[1]) }, 'postgres' ],
	[ 'two coordinators', sub { add($_[1]) }, sub { add($_[1]) }, 'other' ],
	[ 'a shard and a row', sub { "INSERT INTO events VALUES ($_[0]);" }, sub { "INSERT INTO events VALUES ($_[0]);" }, 'postgres' ],
	[ 'a shard and a clear', sub { probe($_[1]) }, sub { "SAVEPOINT s; SELECT FROM bf.sharded_clear('f'); ROLLBACK TO s;" }, 'postgres' ])
{
	my ($between, $take, $want, $database) = @$case;

	@keys = new_keys;

	my $victim = transaction($impatient . $take->(@keys));
	my $survivor = transaction(add($keys[0]), $database);

	$survivor->query_until(qr/sent/, "\\echo sent\n" . $want->(@keys) . "\n");
	is($victim->query(add($keys[0]) . "\n\\echo :SQLSTATE"), '40P01', "a deadlock between $between is an error");
	$victim->quit;
	is(($survivor->query('COMMIT'))[1], 0, 'for only one of the two');
	$survivor->quit;
	is(sql($node, probe($keys[0])), '{t}', 'and the other keeps its key');
}

@keys = new_keys;
$session = transaction("SELECT FROM bf.sharded_clear('f')", 'other');
fails_like($node, "$impatient SELECT bf.sharded_$_", qr/40P01.*HINT: .*shard_deadlock_timeout.*shard 1 of 2/s, "a wait ends: $_")
  for "exists('f', $keys[0])", "madd('f', ARRAY[$keys[0], $keys[1]])", "card('f')", "info('f')", "clear('f')", "drop('f')",
  "load('f', 'SELECT 1')";
fails_like($node, "SET lock_timeout = 50; $_", qr/55P03/, "a shorter lock_timeout applies as usual: $_") for add(@keys), probe(@keys);
finish($session, 'ROLLBACK');

sql($shards, "CREATE VIEW setting AS SELECT current_setting('lock_timeout') AS value");
is( sql(
		$node, qq{
		CREATE FOREIGN TABLE setting (value text) SERVER s1;
		BEGIN; ${\ add(@keys) } ${\ probe(@keys) } TABLE setting}),
	"{t,t}\n{t,t}\n0",
	'other queries on the connection keep their own lock_timeout');

# Loads. With so little memory, the shards write their pages while the query still runs.
sql($node, "SELECT bf.sharded_reserve('big', '{s1,s2}', 1e-9, 300000, 'int', nonscaling => true), bf.sharded_add('big', 0)");

sub load
{
	my ($query) = @_;

	return "SET maintenance_work_mem = '1MB'; SELECT bf.sharded_load('big', \$\$$query\$\$);";
}

my $many = 'SELECT i FROM generate_series(1, 250000) AS i';
my $contents = "SELECT bf.sharded_card('big'), count(*) FROM unnest(bf.sharded_mexists('big', ${\ keys_in(0, 1000) })) AS found WHERE found";

for my $case (
	[ 'a rollback', 'BEGIN;' . load($many) . 'ROLLBACK', qr/^$/ ],
	[ 'a rollback of a few keys', 'BEGIN;' . load("$many LIMIT 9") . 'ROLLBACK', qr/^$/ ],
	[ 'a savepoint', 'BEGIN; SAVEPOINT s;' . load($many) . 'ROLLBACK TO s; COMMIT', qr/^$/ ],
	[ 'an error', load("$many WHERE 1 / (i - 240000) < 2"), qr/division by zero/ ],
	[ 'a cancel', load("$many WHERE i <> 240000 OR pg_cancel_backend(pg_backend_pid())"), qr/user request/ ],
	[ 'one full shard', load('SELECT i FROM generate_series(1, 330000) AS i WHERE i <= 1000 OR bf.shard_of(i, 2) = 2'), qr/full/ ])
{
	my ($what, $script, $error) = @$case;

	like(($node->psql('postgres', $script))[2], $error, "a load meets $what");
	is(sql($node, $contents), '1|1', 'and leaves no key');
}

$session = transaction(load($many) . "SELECT bf.sharded_madd('big', ${\ keys_in(-9, -1) });");
is(sql($node, $impatient . $contents), '1|1', 'probes do not wait for a load, nor see its keys');

my @writers = map { Bloom::Client->start($node, $impatient . $_) } "SELECT bf.sharded_madd('big', '{1,-1,-10}'::int[])", load("$many LIMIT 9");

wait_until('both writers have waited longer than the timeout',
	sub { sql($node, "SELECT count(*) FROM pg_locks WHERE waitstart < now() - interval '300ms'") == 2 });
finish($session, 'COMMIT');
is(join(' ', map { outcome($_) } @writers), '{f,f,t} 9', 'adds and loads wait for it however long it takes');
is(sql($node, $contents), '250011|1001', 'and all keys are there');

# A shard that stops answering. This gives the process that serves a session on shard 2.
sub backend_on_shard_2
{
	my ($holder) = @_;

	return $holder->query_safe('TABLE backend');
}

sql($shards, 'CREATE VIEW backend AS SELECT pg_backend_pid() AS pid');
sql($node, 'CREATE FOREIGN TABLE backend (pid int) SERVER s2');

# The second batch is larger than a socket's buffer.
for my $call (add(new_keys), "SELECT bf.sharded_mexists('f', ${\ keys_in(1, 100000) }) IS NULL;")
{
	@keys = new_keys;
	$session = transaction(add(@keys));

	my $backend = backend_on_shard_2($session);
	my $deadline = time + 10;
	my $has_ended = sub { slurp_file($node->logfile, $log_size) =~ /statement timeout/ };

	$log_size = -s $node->logfile;
	kill 'STOP', $backend;
	$session->query_until(qr/sent/, "\\echo sent\nSET LOCAL statement_timeout = 500; $call\n");
	wait_until('the call has ended', sub { $has_ended->() || time > $deadline });
	ok($has_ended->(), 'a call on a shard that has stopped can be cancelled');
	kill 'CONT', $backend;
	$session->query('ROLLBACK');
	is($session->query(add(@keys)), '{t,t}', 'and the transaction can be repeated');
	$session->quit;
}

# Commits that fail. postgres_fdw commits its connections in no particular order, so lose each.
sub lose_connection
{
	my ($number) = @_;

	sql($shards, "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE relation = 'f_number_${number}_of_2'::regclass");
	return;
}

for my $number (1, 2)
{
	@keys = new_keys;
	$session = transaction(add(@keys));
	lose_connection($number);
	is(($session->query('COMMIT'))[1], 1, "a transaction that has lost shard $number cannot commit");
	$session->quit;
	is(sql($node, probe(@keys)), '{f,f}', 'and leaves no key on the other');
}

# Each transaction reads what the other writes, so the second to commit fails.
@keys = new_keys;

my @rivals = map { transaction("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM events") } 1, 2;

$rivals[$_]->query_safe("INSERT INTO events VALUES ($keys[$_]); ${\ add($keys[$_]) }") for 0, 1;
is(join(' ', map { scalar $_->query("COMMIT;\n\\echo :SQLSTATE") } @rivals), '00000 40001', 'a serializable transaction fails at its commit');
$_->quit for @rivals;
is(sql($node, probe(@keys)), '{t,f}', 'before the shards have committed');

@keys = new_keys;
fails_like($node, "BEGIN; ${\ add(@keys) } PREPARE TRANSACTION 'p'", qr/0A000/, 'a transaction cannot be prepared');
is(sql($node, probe(@keys)), '{f,f}', 'and is rolled back');

wait_until('the connection has failed', sub { $connecting->lines || time > $connect_deadline });
is_deeply([ $connecting->lines ], ['ended'], 'a call does not wait for ever to connect to a frozen server');
kill 'CONT', $postmaster;
like($connecting->finish, qr/ERROR.*server "frozen"/s, 'and its error names the server');

done_testing();
