# On a standby, a bf_keys index finds the key of every row that a snapshot sees, or refuses.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

my $primary = start_node('primary', wal_level('replica'), 'max_prepared_transactions = 1');

sql($primary, q{
	CREATE TABLE t AS SELECT generate_series(1, 1000) AS key;
	CREATE INDEX f ON t USING bf_keys (key) WITH (error_rate = 1e-9);
	CREATE FUNCTION probe(key int) RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		RETURN (SELECT bf.exists('f', key));
	EXCEPTION WHEN serialization_failure THEN
		RETURN SQLSTATE;
	END $$;
	CREATE FUNCTION probe_next(rows refcursor) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		key int;
	BEGIN
		FETCH rows INTO key;
		RETURN probe(key);
	END $$;
	CREATE TYPE mood AS ENUM ('sad');
	CREATE TABLE moods AS SELECT 'sad'::mood;
	CREATE INDEX by_mood ON moods USING bf_keys (mood)});

# This keeps the primary from pruning rows, which would end the standby's sessions. It also shows
# that a transaction older than a rebuild does not make the snapshots after it too old.
sql($primary, "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'old'");

my $standby = start_standby('standby', $primary);
my $reader = $standby->background_psql('postgres');

sub replicate
{
	my ($statements) = @_;

	sql($primary, $statements);
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('insert'));
	return;
}

# The new index lacks the key, which older snapshots on the standby still see.
sub rebuild_without
{
	my ($key) = @_;
	my $old = sql($primary, "SELECT 'f'::regclass::oid");

	sql($primary, "DELETE FROM t WHERE key = $key; REINDEX INDEX CONCURRENTLY f; SELECT txid_current()");
	wait_until('the new index has the name', sub { sql($standby, "SELECT 'f'::regclass::oid") != $old });
	return;
}

$reader->query_safe(q{
	BEGIN;
	DECLARE direct CURSOR FOR SELECT probe(key) FROM t WHERE key = 1;
	DECLARE keys CURSOR FOR SELECT key FROM t WHERE key = 1});
rebuild_without(1);
is($reader->query_safe('FETCH direct'), '40001', 'a cursor from before a rebuild probes through a function');
is($reader->query_safe("SELECT probe_next('keys')"), '40001', 'a function probes what it has fetched from one');
is($reader->query_safe('CLOSE ALL; SELECT probe(2); COMMIT'), 'true', 'without those cursors the index answers');

$reader->query_safe("BEGIN; DECLARE direct CURSOR FOR SELECT bf.exists('f', key) FROM t WHERE key = 2");
rebuild_without(2);
is($reader->query_safe('SELECT probe(3)'), '40001', 'a later probe does not open the index for an older cursor');
$reader->query_safe('ROLLBACK');

# The reader keeps the index open from one transaction to the next.
my $exporter = $standby->background_psql('postgres');
my $snapshot = $exporter->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');

rebuild_without(3);
is($reader->query_safe('SELECT probe(4)'), 'true', 'a retry succeeds');
is($reader->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$snapshot'; SELECT probe(3); COMMIT"),
	'40001', 'an imported snapshot is checked too');
$exporter->quit;

# The sessions that alter the type have not loaded the library.
my $by_mood = "SELECT count(*) FROM moods WHERE bf.exists('by_mood', mood)";

is($reader->query_safe($by_mood), 1, 'an enum is found');
replicate("ALTER TYPE mood ADD VALUE 'happy'");
replicate("INSERT INTO moods VALUES ('happy')");
is($reader->query_safe($by_mood), 2, 'and so is a new label');
replicate("ALTER TYPE mood RENAME VALUE 'happy' TO 'glad'");
fails_like($standby, $by_mood, qr/55000: index "by_mood" must be rebuilt/, 'a renamed one is an error');
replicate('REINDEX INDEX by_mood');
is($reader->query_safe($by_mood), 2, 'until the primary has rebuilt the index');

$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
rebuild_without(4);
$standby->promote;
is($reader->query_safe('SELECT probe(4)'), '40001', 'a snapshot stays too old after a promotion');
$reader->quit;

done_testing();
