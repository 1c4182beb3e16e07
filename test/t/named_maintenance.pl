# Commands for tables do the right thing to a named filter.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', wal_level('replica'));
my $tablespace = PostgreSQL::Test::Utils::tempdir;

sql($node, "CREATE TABLESPACE elsewhere LOCATION '$tablespace'; CREATE SCHEMA other");
sql($node, "SELECT bf.reserve('f', 1e-6, 1000);" . add_keys('f', 1, 20000));

my $state = "SELECT md5(bf.get('f')::bytea), bf.card('f'), bf.info('f')";
my $last = 20000;

# A session that knows the filter from before each command must not use its old file.
my $session = $node->background_psql('postgres');

for my $command (
	'VACUUM f',
	'VACUUM FULL f',
	'VACUUM (FREEZE, ANALYZE) f',
	'ANALYZE f',
	'REINDEX TABLE f',
	'ALTER TABLE f SET UNLOGGED',
	'VACUUM FULL f',
	'ALTER TABLE f SET TABLESPACE elsewhere',
	'ALTER TABLE f SET LOGGED',
	'ALTER TABLE f SET TABLESPACE pg_default',
	'ALTER TABLE f RENAME TO g; ALTER TABLE g RENAME TO f',
	'ALTER TABLE f SET SCHEMA other; ALTER TABLE other.f SET SCHEMA public',
	'BEGIN; TRUNCATE f; ROLLBACK',
	'BEGIN; DROP TABLE f; ROLLBACK',
	'BEGIN; ALTER TABLE f SET UNLOGGED; ROLLBACK')
{
	my $before = sql($node, $state);

	is(sql($node, "$command; $state"), $before, "$command changes nothing");
	$session->query_safe(add_keys('f', $last + 1, $last + 2000));
	$last += 2000;
}
$session->quit;
holds_keys($node, 'f', $last, 'the adds between the commands are kept');
crash($node);
holds_keys($node, 'f', $last, 'and survive a crash');

my $adder = Bloom::Client->start($node,
	Bloom::Client::repeat("SELECT %1\$s FROM bf.add('f', %1\$s)", $last + 1, $last + 100000));
$adder->wait_for_lines(1);
sql($node, 'VACUUM FULL f; VACUUM f; ALTER TABLE f SET UNLOGGED; ALTER TABLE f SET LOGGED;' x 5);
is($adder->stop, '', 'adds go on between rewrites');
holds_keys($node, 'f', ($adder->lines)[-1], 'and none is lost');

# A rewrite gives the relation real horizons, which only VACUUM can move on.
sql(
	$node, q{
	SELECT bf.reserve('fresh', 0.01, 100);
	CREATE TABLE locked AS SELECT 1;
	BEGIN; SELECT FROM locked FOR SHARE; SAVEPOINT s; SELECT FROM locked FOR UPDATE; COMMIT});
my ($xid, $multixact) = split /\|/,
  sql($node, 'CHECKPOINT; SELECT pg_current_xact_id(), next_multixact_id FROM pg_control_checkpoint()');
cmp_ok($multixact, '>', 1, 'a multixact was used');
is( sql(
		$node, qq{
		VACUUM FREEZE;
		SELECT datfrozenxid::text::bigint >= $xid, datminmxid::text::bigint >= $multixact
		FROM pg_database WHERE datname = current_database()}),
	't|t',
	'datfrozenxid and datminmxid advance');

sql($node, "ALTER TABLE f RENAME TO g");
holds_keys($node, 'g', $last, 'the new name finds the keys');
fails_like($node, "SELECT bf.card('f')", qr/filter "f" does not exist/, 'the old name is free');

sql($node, 'TRUNCATE g');
fails_like($node, "SELECT bf.exists('g', 1)", qr/header/, 'TRUNCATE leaves an error, never false');
is($node->psql('postgres', 'VACUUM g; VACUUM FULL g; ANALYZE g'), 0, 'which does not stop VACUUM');

my $file = $node->data_dir . '/' . sql($node, "SELECT pg_relation_filepath('fresh')");
ok(-s $file, 'a filter has a file');
sql($node, 'DROP TABLE fresh; CHECKPOINT');
ok(!-e $file, 'DROP TABLE removes it');

done_testing();
