# A bf_slices index survives crashes and failed merges, and gets their space back.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Slices;
use Bloom::Test;
use Test::More;

require_prlimit();

my $node = start_node('main', wal_level('replica'), 'wal_consistency_checking = generic');

sub index_size { return sql($node, "SELECT pg_relation_size('files_f')"); }

create_files($node);
sql($node, insert_files(1, 3000) . "SET maintenance_work_mem = '1MB'; REINDEX INDEX files_f");
crash($node);
index_agrees($node, 'a build is recovered');

# The writers and VACUUM spend much of their time in merges, so the crashes hit all of their steps.
for my $round (1 .. 3)
{
	my @writers = map {
		my $first = "$round * 1000000 + $_ * 100000 + %1\$s * 20";

		Bloom::Client->start(
			$node,
			Bloom::Client::repeat(
				insert_files($first, "$first + 19")
				  . " DELETE FROM files WHERE id = $first - 15; SELECT 1", 1, 4000))
	} (1, 2);
	my $vacuum =
	  Bloom::Client->start($node, Bloom::Client::repeat('VACUUM (INDEX_CLEANUP on) files -- %1$s', 1, 100000));

	sql($node, 'CHECKPOINT') if $round == 2;
	$_->wait_for_lines(7 * $round) for @writers;
	crash($node);
	$_->finish for (@writers, $vacuum);
	index_agrees($node, "crash $round under writers and VACUUM");
}

# A limit on the size of files stops a merge part of the way through its new segment. That goes into
# the free pages at the end of the index, and with so few buffers the merge must write them itself.
$node->append_conf('postgresql.conf', 'shared_buffers = 512kB');
$node->restart;
sql($node, 'TRUNCATE files;' . insert_files(1, 6000) . 'REINDEX INDEX files_f');

my $limit = sql($node, "SELECT greatest(pg_relation_size('files'), pg_relation_size('files_f')) + 8192");
my $path = sql($node, "SELECT pg_relation_filepath('files_f')");

sql($node, 'BEGIN;' . insert_files(10001, 16000) . 'ROLLBACK; VACUUM files; DELETE FROM files WHERE id % 4 = 0');

my $size = index_size();

for my $round (1 .. 3)
{
	sql($node, 'CHECKPOINT');
	fails_like(
		$node,
		with_limit('fsize', $limit) . 'VACUUM files',
		qr/could not write block.*"$path"/,
		"merge $round is stopped");
	sql($node, 'CREATE TABLE flushes_the_wal (); DROP TABLE flushes_the_wal');
	crash($node) if $round > 1;
	index_agrees($node, 'and the index is whole');
}
sql($node, 'VACUUM files');
index_agrees($node, 'the merge then succeeds');
sql($node, insert_files(10001, 12000));
is(index_size(), $size, 'it and new rows fit in the pages that were free');

# A crash empties an unlogged table, and its index with it.
sql($node, 'ALTER TABLE files SET UNLOGGED');
index_agrees($node, 'an unlogged table has a working index');
crash($node);
sql($node, insert_files(1, 500));
index_agrees($node, 'after a crash too');

# With wal_level = minimal, a build is synced to disk and not logged.
$node->append_conf('postgresql.conf', "wal_level = minimal\nmax_wal_senders = 0");
$node->restart;
sql($node, 'BEGIN; ALTER TABLE files SET LOGGED;' . insert_files(501, 1000) . 'COMMIT;' . insert_files(1001, 1200));
crash($node);
index_agrees($node, 'an index that was built without WAL is recovered');

done_testing();
