# The pages that generations take are used again, moved and given back safely.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use Test::More;

my $node = start_node('main', 'client_min_messages = warning');

sub load
{
	my ($filter, $first, $last) = @_;

	return "SELECT FROM bf.load('$filter', 'SELECT generate_series($first, $last)');";
}

sub oversize
{
	my ($filter) = @_;

	return sql($node, "SELECT pg_relation_size('$filter')::float / (bf.info('$filter')).size_bytes");
}

# The load soils the empty layer of the transaction's own generation, which the merge then continues.
sql(
	$node, qq{
	SELECT bf.create('soiled', 10000, 1e-6, nonscaling => true);
	BEGIN;
	SELECT bf.reload('soiled', 'SELECT 1 WHERE false');
	SAVEPOINT attempt; @{[ load('soiled', -5000, -1) ]} ROLLBACK TO attempt; RELEASE attempt;
	SELECT bf.merge('soiled', (SELECT bf_agg(i, 10000, 1e-6) FROM generate_series(1, 1000) AS i));
	COMMIT});
holds_keys($node, 'soiled', 1000, 'a merge after a load that was rolled back has its own keys, and only those');

sql($node, "SELECT bf.create('other', 10000, 1e-6, nonscaling => true);" . load('other', 1001, 5000));
fails_like(
	$node, qq{
	BEGIN;
	INSERT INTO soiled SELECT * FROM other WHERE page = 1;
	SAVEPOINT attempt; SELECT bf.clear('soiled'); @{[ load('soiled', 1, 10) ]} ROLLBACK TO attempt;
	COMMIT},
	qr/only a part of the keys/,
	'a generation that a savepoint brings back unfinished cannot be committed');

# A header of several pages moves whenever it is written, and so leaves a new gap with every move.
sql($node, "SELECT bf.create('long', 1500, 1e-6, expansion => 1);" . load('long', 1, 330000));
is($node->psql('postgres', "SET statement_timeout = '60s'; VACUUM long"), 0, 'VACUUM ends if the header is long');
holds_keys($node, 'long', 330000, 'and keeps the keys');
cmp_ok(oversize('long'), '<', 1.1, 'in few more pages than they need');

sql($node, "SELECT bf.create('busy', 60000000, 1e-4, transactional => false);" . load('busy', 1, 1));
sql($node, "SELECT bf.reload('busy', 'SELECT generate_series(1, 10)')");

my $adder = Bloom::Client->start($node,
	"SELECT 1; SELECT count(bf.add('busy', i)) FROM (SELECT generate_series(1, 1e9::int) % 10 + 1) AS keys (i)");

$adder->wait_for_lines(1);

# These adds write no WAL, and moving the whole layer takes over a megabyte of it.
my $before = sql($node, 'SELECT pg_current_wal_insert_lsn()');

cmp_ok(sql($node, "VACUUM busy; SELECT pg_current_wal_insert_lsn() - '$before'"),
	'<', 700000, 'VACUUM stops moving a large layer if adds are waiting');
sql($node, "SELECT pg_terminate_backend(pid, 60000) FROM " . $adder->backend);
$adder->finish;
sql($node, 'VACUUM busy');
cmp_ok(oversize('busy'), '<', 1.01, 'but moves it once they have ended');
holds_keys($node, 'busy', 10, 'with its keys');

done_testing();
