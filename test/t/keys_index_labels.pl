# A bf_keys index on an enum, while other sessions change the labels.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
my $found = "SELECT count(*) FROM t WHERE bf.exists('f', mood)";

sub set_next_oid
{
	my ($oid) = @_;

	$node->stop;
	system_or_bail('pg_resetwal', '-o', $oid, $node->data_dir);
	$node->start;
	return;
}

set_next_oid(4_000_000_000);
sql($node, q{
	CREATE TYPE mood AS ENUM ('sad', 'happy', 'calm');
	CREATE TABLE t AS SELECT 'sad'::mood;
	CREATE INDEX f ON t USING bf_keys (mood)});
set_next_oid(100_000);
for my $rows (2, 3)
{
	sql($node, "ALTER TYPE mood ADD VALUE 'new$rows'; INSERT INTO t VALUES ('new$rows')");
	is(sql($node, $found), $rows, 'a new label changes nothing after the OIDs have wrapped around');
}

# The reader hears of no change, so it does not look at the mark again.
my $other = $node->background_psql('postgres');

$other->query_safe("SELECT bf.exists('f', 'sad')");
sql($node, "BEGIN; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; INSERT INTO t VALUES ('blue'); ROLLBACK");
sql($node, "INSERT INTO t VALUES ('happy')");
is($other->query_safe("SELECT bf.exists('f', 'happy')"), 't', 'later rows are found after a rename is rolled back');
sql($node, 'REINDEX INDEX f');

# This stops a statement at a row, and then has it read the news of the catalogs.
sql($node, q{
	CREATE FUNCTION pause(mood mood) RETURNS mood LANGUAGE plpgsql IMMUTABLE AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock_shared(1);
		PERFORM FROM pg_catalog.pg_seclabel;
		RETURN mood;
	END $$});

sub interrupted
{
	my ($statement, $change) = @_;

	$other->query_safe('SELECT pg_advisory_lock(1)');

	my $client = Bloom::Client->start($node, $statement);

	wait_until('the statement waits', sub { sql($node, 'SELECT count(*) FROM pg_locks WHERE NOT granted') });
	sql($node, $change);
	$other->query_safe('SELECT pg_advisory_unlock(1)');
	return $client->finish;
}

is( interrupted(
		"INSERT INTO t SELECT CASE i WHEN 1 THEN 'sad' ELSE (pause(mood) IS NOT NULL)::text END::mood"
		  . ' FROM generate_series(1, 2) i, (SELECT mood FROM t LIMIT 1) one',
		"ALTER TYPE mood ADD VALUE 'true'"),
	'',
	'a statement inserts a label that was added after its first row');
is(sql($node, $found), 6, 'which is found');
sql($node, "ALTER TYPE mood RENAME VALUE 'true' TO 'false'");
fails_like($node, $found, qr/must be rebuilt/, 'and counts');

like(interrupted('CREATE INDEX g ON t USING bf_keys (pause(mood))', "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'"),
	qr/was changed while it was being built/, 'a rename during a build is an error');
is(sql($node, "CREATE INDEX g ON t USING bf_keys (pause(mood)); SELECT bf.exists('g', 'sad')"), 't', 'and a retry works');
$other->quit;

done_testing();
