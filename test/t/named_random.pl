# Several sessions run random mixes of all changes, and keep each filter's keys in a table too. They
# roll back, prepare, time out and crash, beside VACUUM, dumps and a standby. BF_SEED picks another mix.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my ($sessions, $rounds, $transactions) = (4, 3, 40);
my $node = start_node(
	'main', wal_level('replica'), 'max_prepared_transactions = 8', 'deadlock_timeout = 10ms', 'shared_buffers = 2MB',
	'wal_buffers = 64kB', 'autovacuum = on', 'autovacuum_naptime = 1', 'client_min_messages = warning');

# Most filters hold exactly their table's keys. But "rough" has false positives, and "switching" is
# plain at times, so that its adds may outlast a rollback. Its loads get other keys than its adds.
# No transaction that adds a key above a million commits, and only multiples of 4 are ever removed.
sql($node, <<'END');
SELECT bf.create('growing', 200, 1e-12), bf.create('fixed', 30000, 1e-12, nonscaling => true),
       bf.create('expiring', 1000, 1e-12, ttl => '10 years'), bf.create('cleared', 1000, 1e-12, expansion => 1),
       bf.create('rough', 200, 0.01), bf.create('switching', 500, 1e-12);
CREATE TABLE exact (filter text COLLATE "C", key int, won bool, PRIMARY KEY (filter, key, won));

-- A second winner violates the primary key.
CREATE FUNCTION offer(name text, keys int[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    answers bool[];
BEGIN
    answers := bf.madd(name, keys);
    INSERT INTO exact SELECT name, key, true FROM unnest(keys, answers) AS a (key, new) WHERE new;
    IF name IN ('rough', 'switching') THEN
        INSERT INTO exact SELECT name, unnest(keys), false ON CONFLICT DO NOTHING;
    ELSE
        ASSERT NOT EXISTS (SELECT unnest(keys) EXCEPT SELECT key FROM exact WHERE filter = name AND key = ANY (keys)),
               'a key has no winner in ' || name;
    END IF;
END $$;

CREATE FUNCTION load(name text, keys int[], by_merge bool) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    keys := ARRAY(SELECT CASE name WHEN 'switching' THEN -key ELSE key END FROM unnest(keys) AS key);
    IF by_merge AND name = 'fixed' THEN
        PERFORM bf.merge(name, bf_agg(key, 30000, 1e-12)) FROM unnest(keys) AS key;
    ELSE
        PERFORM bf.load(name, format('SELECT unnest(%L::int[])', keys));
    END IF;
    INSERT INTO exact SELECT name, unnest(keys), name <> 'rough' ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION thin_out(name text, capacity int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    others text := format('SELECT key FROM exact WHERE filter = %L AND key %% 4 <> 0', name);
BEGIN
    IF name = 'cleared' THEN
        PERFORM bf.clear(name), bf.load(name, others);
    ELSE
        PERFORM bf.reload(name, others, nullif(capacity, CASE name WHEN 'fixed' THEN capacity END));
    END IF;
    DELETE FROM exact WHERE filter = name AND key % 4 = 0;
END $$;

CREATE FUNCTION probe(name text, first int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    ASSERT true = ALL (bf.mexists(name, ARRAY(SELECT key FROM exact WHERE filter = name AND key > first - 2000 AND key % 4 <> 0))),
           'a key is missing from ' || name;
    ASSERT name IN ('rough', 'switching')
           OR false = ALL (bf.mexists(name, ARRAY(SELECT generate_series(1000000 + first, 1001000 + first)))),
           'an uncommitted key shows in ' || name;
END $$;

CREATE VIEW faults AS
WITH candidates AS (SELECT ARRAY(SELECT sign * (base + key) FROM generate_series(1, 9000) AS key, unnest('{1,-1}'::int[]) AS sign,
                                        unnest('{0,1000000}'::int[]) AS base) AS keys),
     found AS (SELECT name AS filter, key FROM bf.filters, candidates, unnest(keys, bf.mexists(name, keys)) AS a (key, is_found)
               WHERE is_found)
SELECT filter, 'lacks' AS fault, count(*), min(key) FROM (SELECT filter, key FROM exact EXCEPT TABLE found) AS missing GROUP BY filter
UNION ALL
SELECT filter, 'has too many', count(*), min(key) FROM (TABLE found EXCEPT SELECT filter, key FROM exact) AS extra
WHERE filter <> 'switching' OR key < 0 GROUP BY filter HAVING filter <> 'rough' OR count(*) > 0.01 * 36000;
END

my $standby = start_standby('standby', $node, 'hot_standby_feedback = on', 'max_standby_streaming_delay = 1s');
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

sub one_of
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

sub any_filter
{
	return one_of(qw(growing growing fixed fixed expiring cleared rough switching));
}

# Only at READ COMMITTED does the table lose just the keys that the filter loses.
sub random_call
{
	my ($filter, $first, $may_remove) = @_;
	my $keys = sub { keys_in($first, $first + int $_[0]) };
	my $dice = rand 100;

	return "SELECT offer('$filter', " . $keys->(10**rand 2.7) . ");\n" if $dice < 55;
	return "SELECT load('$filter', " . $keys->(rand 300) . ", false);\n" if $dice < 68;
	return "SELECT load('$filter', " . $keys->(1000 + rand 300) . ', ' . one_of(qw(true false)) . ");\n" if $dice < 82;
	return "SELECT thin_out('$filter', " . one_of(qw(NULL 300 5000)) . ");\n" if $dice < 90 && $may_remove;
	return "SELECT bf.alter('switching', " . one_of(qw(true false)) . ");\n" if $filter eq 'switching';
	return "SELECT bf.alter('$filter', false), bf.alter('$filter', true);\n";
}

sub random_transaction
{
	my ($id, $progress) = @_;
	my ($filter, $level) = (any_filter(), one_of(('READ COMMITTED') x 3, 'REPEATABLE READ'));
	my $call = sub { random_call($filter, $_[0] + $progress + int rand 500, $level eq 'READ COMMITTED') };
	my $commits = rand(4) > 1;
	my $base = $commits ? 1 : one_of(1, 1000001);
	my @steps = map {
		one_of($call->($base), $call->($base), "SAVEPOINT s;\n" . $call->($base) . "RELEASE s;\n",
			"SAVEPOINT s;\n" . $call->(one_of(1, 1000001)) . "ROLLBACK TO s;\n")
	} 0 .. rand 2.5;
	my $end = $commits ? 'COMMIT' : 'ROLLBACK';

	unshift @steps, 'SET LOCAL statement_timeout = ' . (1 + int rand 8) . ";\n" if rand(6) < 1;
	return join '', "BEGIN ISOLATION LEVEL $level;\n", @steps,
	  rand(5) < 1 ? "PREPARE TRANSACTION '$end $id';\nROLLBACK;\n$end PREPARED '$end $id';\n" : "$end;\nROLLBACK;\n",
	  rand(4) < 1 ? 'VACUUM ' . one_of(('') x 8, 'FREEZE', 'FULL') . " $filter;\n" : '',
	  "SELECT probe('" . any_filter() . "', $progress);\n\\echo done\n";
}

sub random_client
{
	my ($server, $count, $make_step) = @_;

	return Bloom::Client->start($server, join '', "\\set ON_ERROR_STOP off\n\\o /dev/null\n", map { $make_step->($_) } 1 .. $count);
}

my $seed = $ENV{BF_SEED} // 1;
my $errors = '';

srand $seed;
for my $round (0 .. $rounds - 1)
{
	my $progress = sub { int 7000 * ($round + $_[0] / $transactions) / $rounds };
	my @clients = map {
		my $session = $_;

		random_client($node, $transactions, sub { random_transaction("$round $session $_[0]", $progress->($_[0])) })
	} 1 .. $sessions;
	my $reader = random_client($standby, 2000, sub { "SELECT probe('" . any_filter() . "', " . $progress->(0) . "), pg_sleep(0.01);\n" });
	my $wait_for = sub {
		my ($share) = @_;

		wait_until('the sessions get on', sub { $clients[0]->lines >= $share * $transactions });
	};

	# If bf.clear commits between a dump's snapshot and its lock, the dump lacks keys, as after TRUNCATE.
	$wait_for->(0.3);
	1 until run_log([ 'pg_dump', '--no-sync', '-f', "$dump$round", $node->connstr('postgres') ]) || ($errors .= 'x') =~ /x{5}$/;
	if ($round < $rounds - 1)
	{
		$wait_for->(0.6 + rand 0.3);
		crash($node);
	}
	$errors .= join '', (map { $_->finish } @clients), $reader->stop;
	sql($node, "SELECT format('%s PREPARED %L', split_part(gid, ' ', 1), gid) FROM pg_prepared_xacts \\gexec");
	finds_nothing($node, 'TABLE faults', "seed $seed, round $round: the filters agree with the table");

	sql($node, "CREATE DATABASE restored$round TEMPLATE template0");
	sql($node, "\\i $dump$round", "restored$round");
	is(sql($node, "SELECT * FROM faults WHERE (filter, fault) <> ('cleared', 'lacks')", "restored$round"), '', 'also in a dump');
}

my $expected = join '|', 'could not serialize', 'deadlock detected', 'transaction is aborted', 'canceling statement',
  'savepoint "s" does not exist', 'prepared transaction .* does not exist';

is_deeply([ grep { !/$expected/ } $errors =~ /ERROR: +(.*)/g ], [], 'no key was missing or won twice, and every error is one that a table has');
is_deeply([ $errors =~ /WARNING:  (?!there is no transaction|terminating connection)(.*)/g ], [], 'nothing warned');
cmp_ok(sql($node, 'SELECT count(*) FROM exact'), '>', 10000, 'many keys were committed');

sql($node, 'VACUUM');
$node->wait_for_catchup($standby);
finds_nothing($_, 'TABLE faults', 'after VACUUM they agree on the ' . $_->name) for $node, $standby;

# A union leaves an estimate, and a plain filter may not count the keys of an interrupted add.
finds_nothing($node, <<'END', 'and the counts are right');
SELECT filter, count(*), bf.card(filter) FROM exact WHERE filter IN ('growing', 'expiring', 'cleared')
GROUP BY filter HAVING count(*) <> bf.card(filter)
END

done_testing();
