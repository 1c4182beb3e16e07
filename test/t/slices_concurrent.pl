# Scans of a bf_slices index agree with the plain scan while other sessions insert, delete, merge and
# vacuum, on the primary and on a standby.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Slices;
use Bloom::Test;
use Test::More;

my $primary = start_node('primary', wal_level('replica'), 'wal_consistency_checking = generic');

create_files($primary);
sql($primary, insert_files(1, 1000));

# Without feedback, VACUUM would cancel the standby's queries.
my $standby = start_standby('standby', $primary, 'hot_standby_feedback = on',
	'wal_receiver_status_interval = 1', 'max_standby_streaming_delay = -1');

sub catch_up
{
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	return;
}

# Each writer keeps replacing rows in a range of its own, so TIDs and pages are used again and again.
sub writer
{
	my ($base) = @_;
	my $round = insert_files("$base + %1\$s * 40", "$base + %1\$s * 40 + 39")
	  . " DELETE FROM files WHERE id BETWEEN $base + %1\$s * 40 - 400 AND $base + %1\$s * 40 - 361";

	return Bloom::Client::repeat($round, 1, 60);
}

my $reading = Bloom::Client::repeat('SELECT differences(ARRAY[%1$s %% 50])', 1, 100000);
my @readers = map { Bloom::Client->start($_, $reading) } ($primary, $standby);
my $vacuum = Bloom::Client->start($primary,
	Bloom::Client::repeat('VACUUM (INDEX_CLEANUP on, TRUNCATE off) files -- %1$s', 1, 100000));

$_->wait_for_lines(1) for @readers;

my @writers = Bloom::Client->start_together($primary, map { writer($_) } (100000, 200000));

is(join('', map { $_->finish } @writers), '', 'the writers meet no error');
catch_up();
is($vacuum->stop, '', 'nor does VACUUM');
for my $reader (@readers)
{
	is($reader->stop, '', 'a reader meets no error');
	is(scalar(grep { $_ != 0 } $reader->lines), 0, 'and the index always agrees with the scan');
}
catch_up();
index_agrees($_, 'afterwards it agrees on the ' . $_->name) for ($primary, $standby);

# A scan is stopped after it has read the directory, and its segments' pages are then used again. It
# stops because it needs the label of an enum key, and another session has locked pg_enum.
sql(
	$primary, q{
	TRUNCATE files;
	CREATE TYPE digit AS ENUM ('7');
	CREATE TABLE wanted AS SELECT '7'::digit AS key;}
	  . insert_files(1, 3000) . 'VACUUM files;' . insert_files(3001, 3060));

my $expected = sql($primary, 'SELECT array_agg(id ORDER BY id) FROM files WHERE f @> 7');
my $locker = $primary->background_psql('postgres');
my @scans;

$locker->query_safe('BEGIN; LOCK pg_enum');
sql($primary, 'CREATE TABLE flushes_the_wal ()');
catch_up();
for my $node ($primary, $standby)
{
	for my $other_way (qw(indexscan bitmapscan))
	{
		my $scan = Bloom::Client->start(
			$node, "SET enable_seqscan = off; SET enable_$other_way = off; SET jit = off;
			SELECT array_agg(id ORDER BY id) FROM files WHERE f @> (SELECT key FROM wanted);");

		wait_until('the scan waits',
			sub { sql($node, 'SELECT count(*) FROM ' . $scan->backend . " AND wait_event_type = 'Lock'") });
		push @scans, $scan;
	}
}

# Rows that were rolled back are dead to every snapshot, so VACUUM can rewrite the segments.
sql($primary, 'BEGIN;' . insert_files(10001, 15000) . 'ROLLBACK; VACUUM (TRUNCATE off) files;') for 1 .. 3;
$locker->quit;
for my $scan (@scans)
{
	is($scan->finish, '', 'a scan whose segments were replaced meets no error');
	is(($scan->lines)[0], $expected, 'and finds each of its rows once');
}

# Serializable transactions that insert a key only if it is missing must never both insert it.
sql(
	$primary, q{
	CREATE TABLE claims (key bigint, f bloomfilter);
	CREATE INDEX ON claims USING bf_slices (f);
	CREATE PROCEDURE claim() LANGUAGE plpgsql AS $$
	DECLARE wanted bigint := nextval('attempts') / 4;
	BEGIN
		IF NOT EXISTS (SELECT FROM claims WHERE f @> wanted) THEN
			INSERT INTO claims VALUES (wanted, bf_create(20, 1e-9) || wanted);
		END IF;
	END $$;
	CREATE SEQUENCE attempts});
$_->finish for Bloom::Client->start_together(
	$primary,
	(       "SET default_transaction_isolation = serializable; SET enable_seqscan = off;\n"
		  . "\\set ON_ERROR_STOP off\n"
		  . Bloom::Client::repeat('CALL claim() -- %1$s', 1, 1000)) x 6);
is(sql($primary, 'SELECT count(*) > 100, count(*) - count(DISTINCT key) FROM claims'),
	't|0', 'serializable transactions notice each other');

catch_up();
$standby->promote;
sql($standby, insert_files(20001, 21000) . 'DELETE FROM files WHERE id % 4 = 0; VACUUM files');
index_agrees($standby, 'a promoted standby carries on');

done_testing();
