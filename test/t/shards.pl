# A sharded filter on three servers.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Shards;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('coordinator', 'bloomfilter.shard_deadlock_timeout = 1min');
my @shards = map { start_node("shard$_", 'log_statement = all', 'log_parameter_max_length = 0', wal_level('replica')) } 1 .. 3;
my $servers = "ARRAY['s1', 's2', 's3']";

connect_shards($node, 'postgres', @shards);

sub found
{
	my ($call) = @_;

	return sql($node, "SELECT count(*) FROM unnest($call) AS answer WHERE answer");
}

sub urls
{
	my ($first, $last) = @_;

	return "ARRAY(SELECT 'https://example.org/' || generate_series($first, $last))";
}

# What each shard was sent while the statements ran, in a session that was already connected.
sub statements_sent
{
	my ($statements) = @_;
	my $session = $node->background_psql('postgres');

	$session->query_safe("SELECT FROM bf.sharded_info('urls')");

	my @sizes = map { -s $_->logfile } @shards;

	$session->query_safe($statements);
	$session->quit;
	return [
		map { join ' ', slurp_file($shards[$_]->logfile, $sizes[$_]) =~ /LOG:  (?:statement|execute \S+): (\w+)/g } 0 .. 2
	];
}

sql($node, "SELECT bf.sharded_reserve('urls', $servers, 1e-3, 60000, nonscaling => true)");
is(found("bf.sharded_mexists('urls', " . urls(1, 100) . ')'), 0, 'a new filter is empty');
cmp_ok(found("bf.sharded_madd('urls', " . urls(1, 60000) . ')'), '>', 59940, 'it takes its capacity');
is(found("bf.sharded_mexists('urls', " . urls(1, 60000) . ')'), 60000, 'every member is found');

# Were routing tied to the bits, each shard would use a third of its pages, at a rate above 0.1.
cmp_ok(found("bf.sharded_mexists('urls', " . urls(-100000, -1) . ')'), '<=', 130, 'the rate holds');
is( sql(
		$node, q{
		SELECT shard, server, filter, (info).key_type, (info).cardinality BETWEEN 19400 AND 20600
		FROM bf.sharded_info('urls')}),
	join("\n", map { "$_|s$_|public.urls_text_${_}_of_3|text|t" } 1 .. 3),
	'the keys are spread evenly');
is( sql(
		$shards[ $_ - 1 ], qq{
		SELECT bool_and(bf.exists('urls_text_${_}_of_3', url))
		FROM unnest(${\ urls(1, 3000) }) AS url WHERE bf.shard_of(url, 3) = $_}),
	't',
	"shard $_ is an ordinary filter of the keys that bf.shard_of names")
  for 1 .. 3;

sql($node, "SELECT bf.sharded_reserve('numbers', $servers, 1e-9, 100, 'bigint'); SELECT bf.reserve('single', 1e-9, 100)");
is( sql(
		$node, q{
		SELECT bf.sharded_madd('numbers', keys) = bf.madd('single', keys),
		       bf.sharded_mexists('numbers', probes) = bf.mexists('single', probes)
		FROM (SELECT array_agg(nullif(i * i % 4001, 9)) AS keys, array_agg(nullif(i, 7)) AS probes
		      FROM generate_series(1, 5000) AS i) AS batch}),
	't|t',
	'the answers are one filter\'s, in order, with repeats and NULLs');

is_deeply(
	statements_sent("SELECT FROM bf.sharded_mexists('urls', ${\ urls(1, 1000) })"),
	[ 'START SELECT COMMIT', ('START DECLARE FETCH COMMIT') x 2 ],
	'a probe sends one query to each shard');
is_deeply(
	statements_sent("SELECT FROM bf.sharded_madd('urls', ${\ urls(1, 1000) })"),
	[ map { "START SAVEPOINT $_ RELEASE SELECT COMMIT" } 'SELECT', ('DECLARE FETCH') x 2 ],
	'an add also needs a savepoint, and a check before the commit');
is_deeply(
	[ sort @{ statements_sent("SELECT bf.sharded_exists('urls', 'a')") } ],
	[ '', '', 'START SELECT COMMIT' ],
	'one key goes to one shard, without a cursor');
like(
	statements_sent("SELECT count(bf.sharded_mexists('urls', ${\ urls(1, 100) })) FROM generate_series(1, 30)")->[1],
	qr/^START( DECLARE FETCH){1,20}( DECLARE FETCH CLOSE)+ COMMIT$/,
	'a long transaction leaves only its first cursors open');

my @clients = Bloom::Client->start_together(
	$node,
	(   Bloom::Client::repeat(
			"SELECT count(*) FROM unnest(bf.sharded_madd('numbers', "
			  . keys_in('%1$s * 500 - 499', '%1$s * 500')
			  . ')) AS new WHERE new',
			21, 40)
	) x 4);
my $wins = 0;
is(join('', map { $_->finish } @clients), '', 'concurrent clients succeed');
$wins += $_ for map { $_->lines } @clients;
is($wins, 10000, 'and each key has one winner');

# Locks each shard's part of the filter "spread", and gives the sessions that hold the locks.
sub lock_shards
{
	my ($mode, @numbers) = @_;
	my @holders = map { $shards[ $_ - 1 ]->background_psql('postgres') } @numbers;

	$holders[$_]->query_safe("BEGIN; LOCK spread_number_$numbers[$_]_of_3 IN $mode MODE") for 0 .. $#numbers;
	return @holders;
}

my $waiters = "pg_stat_activity WHERE wait_event_type = 'Lock'";

sub wait_for_waiters
{
	my (@numbers) = @_;

	wait_until("shard $_ has been asked", sub { sql($shards[ $_ - 1 ], "SELECT count(*) FROM $waiters") })
	  for @numbers;
	return;
}

# No shard can answer until all have been asked, so calls that asked them in turn would never end.
sql($node, "SELECT bf.sharded_reserve('spread', $servers, 1e-9, 1000, 'int')");
sql($node, "SELECT bf.sharded_load('spread', 'SELECT generate_series(1, 200)')");

my $find_all = "SELECT true = ALL (bf.sharded_mexists('spread', ${\ keys_in(1, 100) }));";

for my $case ([ $find_all, 't' ], [ "BEGIN READ ONLY; SELECT bf.sharded_card('spread')", 200 ])
{
	my @holders = lock_shards('ACCESS EXCLUSIVE', 1 .. 3);
	my $client = Bloom::Client->start($node, $case->[0]);

	wait_for_waiters(1 .. 3);
	$_->quit for @holders;
	is($client->finish . join('', $client->lines), $case->[1], "all shards are asked at once: $case->[0]");
}

# One shard fails while the others are still at work. The session then tries again.
for my $case (
	[ 'killed', [ 2, 3 ], qr/terminating connection.*shard 2 of 3/s, sub { sql($shards[1], "SELECT pg_terminate_backend(pid) FROM $waiters") } ],
	[ 'cancelled', [ 1 .. 3 ], qr/user request.*shard 1 of 3/s, sub { sql($shards[0], "SELECT pg_cancel_backend(pid) FROM $waiters") } ],
	[ 'given up', [ 1 .. 3 ], qr/user request/, sub { sql($node, 'SELECT pg_cancel_backend(pid) FROM ' . $_[0]->backend) } ])
{
	my ($how, $locked, $error, $interrupt) = @$case;
	my @holders = lock_shards('ACCESS EXCLUSIVE', @$locked);
	my $client = Bloom::Client->start($node, "\\set ON_ERROR_STOP off\n$find_all SELECT 'failed'; $find_all");

	wait_for_waiters(@$locked);
	$interrupt->($client);
	wait_until('the call has failed', sub { $client->lines });
	$_->quit for @holders;
	like($client->finish, $error, "$how: the call is an error");
	is_deeply([ $client->lines ], [ 'failed', 't' ], "$how: and can be repeated");
}

my @holders = lock_shards('ACCESS EXCLUSIVE', 2, 3);
my $retrier = Bloom::Client->start(
	$node, qq{\\set ON_ERROR_STOP off
	BEGIN; SAVEPOINT s; SET LOCAL statement_timeout = 300; $find_all
	ROLLBACK TO s; SELECT 'failed'; $find_all COMMIT});

wait_until('the call has timed out', sub { $retrier->lines });
$_->quit for @holders;
like($retrier->finish, qr/statement timeout/, 'a call times out');
is_deeply([ $retrier->lines ], [ 'failed', 't' ], 'and can be repeated after a rollback to a savepoint');

# Another coordinator's transaction has used shard 2, and goes on to use shard 1, which a clear holds.
@holders = lock_shards('ACCESS SHARE', 2);

my $clearer = Bloom::Client->start($node, "SELECT FROM bf.sharded_clear('spread'); SELECT bf.sharded_card('spread')");

wait_until('the clear holds shard 1',
	sub { sql($shards[0], "SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock'") });
cmp_ok(sql($shards[0], "SELECT bf.card('spread_number_1_of_3')"), '>', 0, 'a waiting clear lets go of the other shards');
$_->quit for @holders;
is($clearer->finish . join('', $clearer->lines), 0, 'and succeeds later');
@holders = lock_shards('ACCESS SHARE', 2);
fails_like($node, "SET lock_timeout = 1; SELECT bf.sharded_drop('spread')", qr/55P03.*shard 2 of 3/s, 'unless lock_timeout ends it');
$_->quit for @holders;

# With so little memory, each shard writes its pages several times during a load.
my $load_all = "SELECT bf.sharded_load('loaded', 'SELECT generate_series(1, 400000)');";
my $loaded = "bf.sharded_mexists('loaded', ${\ keys_in(1, 400000) })";

sql($node, "BEGIN; SET maintenance_work_mem = '1MB'; SELECT bf.sharded_reserve('loaded', $servers, 1e-3, 400000, 'int'); $load_all COMMIT");
crash($shards[0]);
is(found($loaded), 400000, 'a load into a new filter survives the crash of a shard');

sql($node, "SELECT bf.sharded_clear('loaded')");

my $gate = $node->background_psql('postgres');

$gate->query_safe('SELECT pg_advisory_lock(2)');

my $loader = Bloom::Client->start(
	$node, qq{\\set ON_ERROR_STOP off
	SET maintenance_work_mem = '1MB';
	SELECT bf.sharded_load('loaded', 'SELECT i FROM generate_series(1, 400000) AS i
	                                  WHERE i <> 300000 OR pg_advisory_lock(2) IS NOT NULL');
	SELECT 'failed'; $load_all});

wait_until('the load has paused', sub { sql($node, "SELECT count(*) FROM $waiters") });
is(sql($node, 'SELECT relid::regclass, tuples_processed FROM pg_stat_progress_copy'), 'loaded|299999', 'a load shows its progress');
crash($shards[1]);
$gate->quit;
like($loader->finish, qr/ERROR.*shard 2 of 3/s, 'it fails if a shard restarts halfway');
is_deeply([ $loader->lines ], [ 'failed', 400000 ], 'and runs again in the same session');
crash($shards[2]);
is(found($loaded), 400000, 'which loses no key');
cmp_ok(abs(sql($node, "SELECT bf.sharded_card('loaded')") - 400000), '<', 8000, 'and counts them');
cmp_ok(found("bf.sharded_mexists('loaded', ${\ keys_in(-100000, -1) })"), '<=', 130, 'at the promised rate');

# A shard in trouble.
my $probe = "SELECT bf.sharded_mexists('numbers', ${\ keys_in(1, 100) })";
my @whole_filter_calls =
  map { "SELECT bf.sharded_$_" } "info('numbers')", "card('numbers')", "clear('numbers')", "load('numbers', 'SELECT 1')";
my $members = "bf.sharded_mexists('numbers', ${\ keys_in(10001, 20000) })";
my $session = $node->background_psql('postgres', on_error_stop => 0);

$session->query_safe($probe);
$shards[1]->stop('immediate');
is_deeply([ $session->query($probe) ], [ '', 1 ], 'a lost connection is an error');
$session->quit;
fails_like($node, $_, qr/could not connect to server "s2".*shard 2 of 3/s, 'so is a shard that is down')
  for $probe, $probe =~ s/mexists/madd/r, "BEGIN READ ONLY; $probe", @whole_filter_calls;
fails_like($node, "SELECT bf.sharded_reserve('half', $servers, 0.01, 100)", qr/s2/, 'a reserve fails');
$shards[1]->start;
is(sql($shards[0], "SELECT to_regclass('half_text_1_of_3')"), '', 'and leaves nothing on other shards');
is(found($members), 10000, 'the crashed shard has kept its keys');

sql($shards[2], 'ALTER TABLE numbers_number_3_of_3 RENAME TO hidden');
fails_like($node, $_, qr/42P01.*numbers_number_3_of_3/s, 'a shard that lacks its filter is an error')
  for $probe, $probe =~ s/mexists/madd/r, "BEGIN READ ONLY; $probe", @whole_filter_calls;
sql($shards[2], 'ALTER TABLE hidden RENAME TO numbers_number_3_of_3');
is(found($members), 10000, 'the failed clears have emptied no shard');

# No change to the list of shards goes unnoticed.
fails_like($node, "BEGIN; ALTER SERVER s1 OPTIONS (SET port '${\ $shards[1]->port }'); $probe",
	qr/42P01/, 'a server that points at another shard');
fails_like($node, "BEGIN; $_; $probe", qr/55000/, $_)
  for 'DROP SERVER s3 CASCADE', 'ALTER TABLE numbers DETACH PARTITION numbers_shard_1',
  "CREATE FOREIGN TABLE more PARTITION OF numbers FOR VALUES IN ('public.numbers_number_4_of_4') SERVER s1";
fails_like($node, "BEGIN; DROP TABLE numbers; SELECT bf.sharded_attach('numbers', $_)", qr/42P01/, "attaching with $_")
  for "ARRAY['s2', 's1', 's3'], 'int'", "ARRAY['s1', 's2'], 'int'", "$servers, 'text'";
sql($node, "DROP TABLE numbers; SELECT bf.sharded_attach('numbers', $servers, 'int')");
is(found($members), 10000, 'attaching with the right list finds every key');

my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
sql($node, 'CREATE DATABASE restored');
system_or_bail('pg_dump', '--no-sync', '-f', $dump, $node->connstr('postgres'));
sql($node, "\\i $dump", 'restored');
is(sql($node, "SELECT true = ALL ($members)", 'restored'), 't', 'so does a restored coordinator');

# The manual's steps for moving a shard. An add that comes meanwhile must not reach the old copy.
my $mover = $shards[2]->background_psql('postgres');
my $add_late = "SELECT true = ALL (bf.sharded_madd('numbers', ${\ keys_in(30001, 30100) }))";

$mover->query_safe('BEGIN; LOCK numbers_number_3_of_3 IN SHARE MODE');
system_or_bail('pg_dump', '--no-sync', '-f', $dump, '-t', 'numbers_number_3_of_3', $shards[2]->connstr('postgres'));
sql($shards[0], "\\i $dump");

my $late = Bloom::Client->start($node, $add_late);

wait_for_waiters(3);
$mover->query_safe('DROP TABLE numbers_number_3_of_3; COMMIT');
$mover->quit;
like($late->finish, qr/does not exist\nHINT:  Check that server "s3" leads to this shard/, 'an add during a move fails');
is(sql($node, "ALTER SERVER s3 OPTIONS (SET port '${\ $shards[0]->port }'); SELECT true = ALL ($members)", 'restored'),
	't', 'a shard that has moved to another machine has its keys');

# The two ends disagree on every setting that the text of a key could depend on.
create_database($node, 'latin', "ENCODING 'LATIN1'");
connect_shards($node, 'latin', @shards);
sql($_, "ALTER DATABASE postgres SET timezone = 'Asia/Tokyo'; ALTER DATABASE postgres SET datestyle = 'SQL, DMY'")
  for @shards;
for my $case (
	[ 'text', q{U&'caf\00E9 ' || i} ],
	[ 'bytea', q{int4send(i)} ],
	[ 'float8', q{i / 3::float8} ],
	[ 'date', q{date '2020-01-01' + i} ],
	[ 'timestamptz', q{timestamptz '2020-01-01 00:00+00' + i * interval '1 hour'} ])
{
	my ($type, $key) = @$case;
	my $keys = "ARRAY(SELECT $key FROM generate_series(1, 100) AS i)";

	sql(
		$node, qq{
		SET timezone = 'America/Lima'; SET datestyle = 'German'; SET extra_float_digits = -5;
		SET bytea_output = 'escape';
		SELECT bf.sharded_reserve('of_$type', $servers, 1e-9, 100, '$type');
		SELECT bf.sharded_madd('of_$type', $keys)}, 'latin');
	sql($node, "SELECT bf.sharded_attach('of_$type', $servers, '$type')");
	is(found("bf.sharded_mexists('of_$type', $keys)"), 100, "no setting or encoding changes a $type key");
}

is(sql($node, "SELECT bf.sharded_drop('urls'), bf.sharded_drop('urls')"), 't|f', 'a drop');
is(sql($shards[ $_ - 1 ], "SELECT to_regclass('urls_text_${_}_of_3')"), '', "reaches shard $_") for 1 .. 3;

done_testing();
