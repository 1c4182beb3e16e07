# VACUUM makes a bf_keys index forget removed rows, beside readers and writers, and never loses a key.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use Test::More;

my $node = start_node('main', wal_level('replica'), 'maintenance_work_mem = 1MB', 'client_min_messages = warning');
my $standby = start_standby('standby', $node);

# The table and its index, which is named for it, hold the keys from 1 to $last.
sub create
{
	my ($name, $last, $key, $options) = @_;

	return sql(
		$node, "CREATE TABLE $name (id int, note text DEFAULT '') " . ($options // '') . ";
		INSERT INTO $name SELECT generate_series(1, $last);
		CREATE INDEX ${name}_keys ON $name USING bf_keys (" . ($key // 'id') . ') WITH (error_rate = 1e-6)');
}

sub found
{
	my ($name, $first, $last, $server) = @_;

	return sql($server // $node, count_found("${name}_keys", $first, $last));
}

# So few rows that VACUUM does not tell the indexes of them.
create('small', 50000);
sql($node, 'CREATE INDEX ON small (id); DELETE FROM small WHERE id = 7; VACUUM small');
is(found('small', 1, 50000), 49999, 'one deleted row of a small table is forgotten');

my $before = sql($node, 'VACUUM (INDEX_CLEANUP on) small; SELECT pg_current_wal_insert_lsn()');

sql($node, 'VACUUM small');
cmp_ok(sql($node, "SELECT pg_current_wal_insert_lsn() - '$before'"), '<', 30000, 'an unchanged table is not rebuilt');

my $old = $node->background_psql('postgres');

$old->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
sql($node, 'DELETE FROM small WHERE id > 25000; VACUUM small');
is(found('small', 25001, 50000), 25000, 'rows that a snapshot sees are kept');
$old->quit;
sql($node, 'CREATE INDEX ON small (id); SET min_parallel_index_scan_size = 0; VACUUM (PARALLEL 2) small');
is(found('small', 1, 50000), 24999, 'a parallel VACUUM forgets them afterwards');

sql($node, 'INSERT INTO small SELECT generate_series(100001, 300000)');
cmp_ok(sql($node, "SELECT layers FROM bf.info('small_keys')"), '>', 2, 'inserts add layers');
is(sql($node, "VACUUM small; SELECT layers FROM bf.info('small_keys')"), 1, 'and VACUUM merges them');

# Ten rows fill a page, so this table has 70 MB.
create('large', 0, 'id', 'WITH (fillfactor = 10)');
sql($node, "INSERT INTO large SELECT i, repeat('x', 40) FROM generate_series(1, 90000) AS i; VACUUM large");
cmp_ok(sql($node, "SELECT pg_relation_size('large')"), '>', 64 << 20, 'the large table is that');
sql($node, 'DELETE FROM large WHERE id <= 4500; VACUUM large');
is(found('large', 1, 4500), 4500, 'a twentieth of it is not worth a rebuild');
crash($node);
sql($node, 'DELETE FROM large WHERE id <= 9000; VACUUM large');
is(found('large', 1, 90000), 81000, 'but two make a tenth');
sql($node, 'DROP TABLE large');

create('churned', 20000);

my $fresh = sql($node, "SELECT pg_relation_size('churned_keys')");

sql($node, 'UPDATE churned SET id = id + 20000; VACUUM churned;' x 30);
cmp_ok(sql($node, "SELECT pg_relation_size('churned_keys')"), '<=', 4 * $fresh, 'churn keeps the size');
cmp_ok(found('churned', 1, 600000), '<=', 4, 'and the rate');
is(found('churned', 600001, 620000), 20000, 'and the keys');

sql(
	$node, q{
	CREATE ROLE owner;
	CREATE TYPE mood AS ENUM ('sad', 'glad');
	CREATE TABLE moods (id int, mood mood, code char(4)) PARTITION BY RANGE (id);
	CREATE UNLOGGED TABLE moods_1 PARTITION OF moods DEFAULT;
	INSERT INTO moods VALUES (1, 'sad', 'a'), (2, 'glad', 'b'), (3, 'glad', 'c');
	CREATE INDEX by_mood ON moods USING bf_keys (mood);
	CREATE INDEX by_code ON moods USING bf_keys (code) WHERE id < 3;
	DELETE FROM moods WHERE id = 1;
	VACUUM moods});
is(sql($node, "SELECT bf.mexists('by_mood', '{sad,glad}'::mood[]), bf.mexists('by_code', '{a,\"b \",c}'::text[])"),
	'{f,t}|{f,t,f}', 'a partitioned, unlogged or partial index, of an enum or of padded text');
fails_like(
	$node,
	"ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'; DELETE FROM moods WHERE id = 2; VACUUM moods;"
	  . " SELECT bf.exists('by_mood', 'happy')",
	qr/must be rebuilt/,
	'an index whose type has changed still says so');

# The expression fails, or waits halfway through the table, if the session asks for that.
sql(
	$node, q{
	CREATE FUNCTION public.key_of(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		IF id = 70000 AND current_setting('test.does', true) = 'fail' THEN
			RAISE serialization_failure USING MESSAGE = 'run as ' || current_user;
		ELSIF id = 70000 AND current_setting('test.does', true) = 'wait' THEN
			PERFORM pg_advisory_xact_lock(2);
		END IF;
		RETURN id;
	END $$});
create('busy', 80000, 'public.key_of(id)', 'WITH (fillfactor = 50)');
sql($node, 'ALTER TABLE busy OWNER TO owner; DELETE FROM busy WHERE id <= 1000');

my ($status, undef, $messages) = $node->psql('postgres', "SET test.does = 'fail'; VACUUM busy, small");

is($status, 0, 'a rebuild that fails does not fail the VACUUM');
like($messages, qr/could not rebuild index "busy_keys": run as owner/, 'which names the index, and ran as the owner');
is(found('busy', 1, 80000), 80000, 'the old filter is whole');

my $next = 100000;
my %endings = (
	cancelled => sub { sql($node, 'SELECT pg_cancel_backend(pid) FROM ' . $_[0]->backend) },
	crashed => sub { crash($node) },
	finished => sub { $_[1]->query_safe('SELECT pg_advisory_unlock(2)') });

for my $ending (sort keys %endings)
{
	my $gate = $node->background_psql('postgres');

	$gate->query_safe('SELECT pg_advisory_lock(2)');

	my $vacuum = Bloom::Client->start($node, "SET test.does = 'wait'; VACUUM busy");

	wait_until('the rebuild waits', sub { sql($node, 'SELECT wait_event FROM ' . $vacuum->backend) eq 'advisory' });

	# New rows land where the scan has been. Some have a key that only the old filter holds.
	sql($node, "INSERT INTO busy SELECT generate_series($next + 1, $next + 5000); INSERT INTO busy VALUES (1), (2)");
	$next += 5000;
	sql($node, "UPDATE busy SET note = note || '.' WHERE id BETWEEN 69900 AND 70100; CHECKPOINT");
	is(found('busy', 1, 80000), 80000, "$ending: meanwhile probes get the old filter");
	$endings{$ending}->($vacuum, $gate);
	$vacuum->finish;
	$gate->quit;
	sql($node, "INSERT INTO busy VALUES ($next + 1)");
	$node->wait_for_catchup($standby);
	for my $server ($node, $standby)
	{
		is(sql($server, "SELECT count(*) FROM busy WHERE NOT bf.exists('busy_keys', id)"),
			0, "$ending: no row is missed on the " . $server->name);
		is(found('busy', 1, 1000, $server), $ending eq 'finished' ? 2 : 1000, "$ending: and the removed keys are as they should be");
	}
	sql($node, 'DELETE FROM busy WHERE id <= 2');
}

# Writers and a reader run beside one VACUUM after another.
create('raced', 5000, 'id', 'WITH (fillfactor = 70)');

my $missed = "SELECT count(*) FROM raced WHERE NOT bf.exists('raced_keys', id)";
my @clients = Bloom::Client->start_together(
	$node,
	map { "SET synchronous_commit = off;\n" . Bloom::Client::repeat($_->[0], 1, $_->[1]) } (
		[ 'UPDATE raced SET id = id + 6000 WHERE id %% 100 = %1$s %% 50', 300 ],
		[ q{UPDATE raced SET note = '%1$s' WHERE id %% 100 = 50 + %1$s %% 50}, 300 ],
		[ 'INSERT INTO raced VALUES (-%1$s)', 2000 ],
		[ 'VACUUM raced', 150 ],
		[ $missed, 200 ]));

is(join('', map { $_->finish } @clients), '', 'no client fails');
is_deeply([ grep { $_ != 0 } $clients[-1]->lines, sql($node, $missed) ], [], 'and no visible row is ever missed');

$node->append_conf('postgresql.conf', "autovacuum = on\nautovacuum_naptime = 1");
$node->reload;
sql($node, 'DELETE FROM churned WHERE id > 610000');
wait_until('autovacuum has rebuilt the index', sub { found('churned', 610001, 620000) <= 1 });
is(found('churned', 600001, 610000), 10000, 'autovacuum forgets only the deleted rows');

done_testing();
