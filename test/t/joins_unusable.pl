# A join never fails, or loses a row, because of a bf_keys index that cannot answer.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Test::More;

my $primary = start_node('primary', wal_level('replica'), 'max_prepared_transactions = 1');
my $tables = q{
	CREATE TABLE listed (key text PRIMARY KEY);
	INSERT INTO listed SELECT generate_series(1991, 20000);
	CREATE INDEX f ON listed USING bf_keys (key) WITH (error_rate = 1e-9);
	CREATE TABLE visits AS SELECT generate_series(1, 2000)::text AS key;
	VACUUM ANALYZE;};
my $join = 'SELECT count(*) FROM visits JOIN listed USING (key)';

sql($primary, $tables);
like(sql($primary, "EXPLAIN ANALYZE $join"), qr/Bloom Index: f\n.*Rows Ruled Out: 1990\n/s,
	'a sound index is used');
ok( $primary->poll_query_until('postgres',
		"SELECT idx_scan = 1 FROM pg_stat_user_indexes WHERE indexrelname = 'f'"),
	'and its use is counted');

# This keeps the primary from pruning rows, which would end the standby's sessions.
sql($primary, "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'old'");

my $standby = start_standby('standby', $primary);
my $reader = $standby->background_psql('postgres');

# The new index lacks the key, which older snapshots on the standby still see.
sub rebuild_without
{
	my ($key) = @_;
	my $old = sql($primary, "SELECT 'f'::regclass::oid");

	sql($primary, "DELETE FROM listed WHERE key = '$key'; REINDEX INDEX CONCURRENTLY f; SELECT txid_current()");
	wait_until('the new index has the name', sub { sql($standby, "SELECT 'f'::regclass::oid") != $old });
	return;
}

like($reader->query_safe("EXPLAIN ANALYZE $join"), qr/Rows Ruled Out: 1990/, 'a standby uses it too');
$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
rebuild_without(2000);
is($reader->query_safe($join), 10, 'a snapshot from before a rebuild finds the row that it left out');
$reader->query_safe('COMMIT');

# The plan is made for the new index, and then runs with a snapshot that is too old for it.
my $exporter = $standby->background_psql('postgres');
my $snapshot = $exporter->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');

rebuild_without(1999);
like($reader->query_safe("PREPARE hits AS $join; EXPLAIN ANALYZE EXECUTE hits"),
	qr/Rows Ruled Out: 1992/, 'a later snapshot uses the new index');
$reader->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$snapshot'");
like($reader->query_safe('EXPLAIN ANALYZE EXECUTE hits'), qr/Rows Ruled Out: 0\n/,
	'a prepared plan lets every row pass for an older one');
is($reader->query_safe('EXECUTE hits'), 9, 'and so finds that row');
$_->quit for $reader, $exporter;
$standby->stop;
sql($primary, "ROLLBACK PREPARED 'old'");

# The byte 0x81 is no character in this encoding, so it cannot be converted to a key.
create_database($primary, 'windows', "ENCODING 'WIN1252'");
sql($primary, "$tables INSERT INTO visits VALUES (E'\\x81')", 'windows');
is(sql($primary, $join, 'windows'), 10, 'text that cannot be a key is joined all the same');

# The view's column has a collation that a key may have, but one of its tables does not.
SKIP:
{
	my $caseless = "provider = icu, locale = '\@colStrength=secondary', deterministic = false";

	skip 'needs ICU', 1 if $primary->psql('postgres', "CREATE COLLATION caseless ($caseless)") != 0;
	is( sql($primary, q{
			CREATE TABLE others AS SELECT key COLLATE caseless FROM visits;
			ANALYZE others;
			CREATE VIEW everybody AS SELECT key COLLATE "C" FROM visits UNION ALL TABLE others;
			SELECT count(*) FROM everybody JOIN listed USING (key)}),
		16, 'nor does the collation of a branch of UNION ALL matter');
}

my $path = $primary->data_dir . '/' . sql($primary, "SELECT pg_relation_filepath('f')");

$primary->stop;
open my $file, '+<:raw', $path or die "$path: $!";
print {$file} "\0" x 8192;
close $file or die "$path: $!";
$primary->start;
fails_like($primary, "SELECT bf.exists('f', '1')", qr/has no header/, 'a probe reports a lost header');
is(sql($primary, $join), 8, 'but a join does without the index');

done_testing();
