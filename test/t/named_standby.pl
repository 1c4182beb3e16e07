# A streaming standby gives the primary's answers, and takes over after promotion.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use Test::More;

my $primary =
  start_node('primary', wal_level('replica'), 'wal_consistency_checking = all');
sql($primary, "SELECT bf.reserve('in_backup', 1e-4, 100000);" . add_keys('in_backup', 1, 500));

my $standby = start_standby('standby', $primary);

# The same bytes mean the same answers, false positives included.
sub standby_matches
{
	my ($filter, $last, $test_name) = @_;
	my $state = "SELECT md5(bf.get('$filter')::bytea), bf.card('$filter'), bf.info('$filter')";

	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
	is(sql($standby, $state), sql($primary, $state), "$test_name: the same filter");
	holds_keys($standby, $filter, $last, "$test_name: every key is found");
	return;
}

sql($primary, add_keys('in_backup', 501, 2000));
standby_matches('in_backup', 2000, 'adds after the base backup');

# A session on the standby must notice the layers that replay adds.
sql($primary, "SELECT bf.reserve('growing', 1e-6, 10); SELECT bf.add('growing', 1)");
standby_matches('growing', 1, 'a new filter');

my $reader = $standby->background_psql('postgres');
$reader->query_safe("BEGIN; SELECT bf.exists('growing', 1)");

my @adders = Bloom::Client->start_together(
	$primary,
	# Each add commits by itself, because a transaction of many could deadlock with a batch.
	Bloom::Client::repeat("SELECT bf.add('growing', %1\$s)", 1, 300),
	map { Bloom::Client::repeat(add_keys('growing', "%1\$s * $_ - $_ + 1", "%1\$s * $_"), 1, 3000 / $_) }
	  (100, 500));
is(join('', map { $_->finish } @adders), '', 'concurrent adds succeed');
standby_matches('growing', 3000, 'concurrent growth');
is($reader->query_safe(count_found('growing', 1, 3000)), 3000, 'an open transaction sees the growth');
$reader->quit;

sql(
	$primary, q{
	BEGIN;
	SET LOCAL maintenance_work_mem = '1MB';
	SELECT bf.reserve('loaded', 1e-4, 10000);
	SELECT bf.load('loaded', 'SELECT generate_series(1, 150000)');
	COMMIT});
standby_matches('loaded', 150000, 'a load into a new filter, in several flushes');
sql($primary, "SELECT bf.load('loaded', 'SELECT generate_series(140000, 180000)')");
standby_matches('loaded', 180000, 'a load into an old filter');

# Such a load logs its pages at its end. An add meanwhile must not log a change to a page that the
# standby has never seen, which would stop the standby.
sql($primary, 'ALTER SYSTEM SET full_page_writes = off');
$primary->restart;
sql(
	$primary, q{
	BEGIN;
	SET LOCAL maintenance_work_mem = '1MB';
	SET LOCAL wal_consistency_checking = '';
	SELECT bf.reserve('nested', 1e-4, 200000);
	SELECT bf.load('nested', $$SELECT key FROM generate_series(1, 100000) AS key
	                           WHERE key % 1000 <> 0 OR bf.add('nested', key) IS NULL$$);
	COMMIT});
standby_matches('nested', 100000, 'adds during a load');

sql(
	$primary, q{
	SELECT bf.merge('merged', bf_agg(i, 20000, 1e-4)) FROM generate_series(1, 10000) AS i;
	SELECT bf.merge('merged', bf_agg(i, 20000, 1e-4)) FROM generate_series(5000, 20000) AS i});
standby_matches('merged', 20000, 'merges');

sql($primary, 'VACUUM FULL growing');
standby_matches('growing', 3000, 'a rewrite');
sql($primary, "SELECT bf.clear('loaded');" . add_keys('loaded', 1, 100));
standby_matches('loaded', 100, 'a clear');

sql($primary, "SELECT bf.reserve('volatile', 1e-6, 100, unlogged => true); SELECT bf.add('volatile', 1)");
$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
fails_like($standby, "SELECT bf.exists('volatile', 1)", qr/unlogged/, 'an unlogged filter is an error');
is(sql($standby, 'SELECT count(*) >= 4 FROM bf.filters'), 't', 'and does not break the list');

fails_like($standby, "SELECT $_", qr/25006/, "a standby refuses $_")
  for "bf.add('growing', 1)", "bf.add('missing', 1)", "bf.madd('growing', ARRAY[0])",
  "bf.load('growing', 'SELECT 0')", "bf.reserve('missing', 0.1, 1)", "bf.clear('growing')",
  "bf.drop('growing')", "bf.merge('merged', bf.get('merged'))";

$primary->stop('immediate');
$standby->promote;
holds_keys($standby, 'growing', 3000, 'promotion keeps every key');
is(sql($standby, add_keys('growing', 1, 8000)), 5000, 'only new keys are new, across more growth');
fails_like($standby, "SELECT bf.exists('volatile', 1)", qr/bf\.clear/, 'the unlogged one needs a clear');
is(sql($standby, "SELECT FROM bf.clear('volatile'); SELECT bf.add('volatile', 1)"), 't', 'which revives it');
crash($standby);
holds_keys($standby, 'growing', 8000, 'the promoted server keeps its own adds');

done_testing();
