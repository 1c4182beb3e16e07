# The look-ahead scan shares the planner's hook with other extensions, in either order of loading.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use Test::More;

my $query = 'SELECT count(*) FROM visits WHERE id <@ (SELECT f FROM lists)';

my $node = PostgreSQL::Test::Cluster->new('hooks');
$node->init;
$node->append_conf('postgresql.conf', 'pg_stat_statements.track_planning = on');
$node->start;
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION bloomfilter;
	CREATE EXTENSION pg_stat_statements;
	CREATE TABLE visits AS SELECT generate_series(1, 1000) AS id;
	CREATE TABLE lists AS SELECT bf_agg(id, 1e-9) AS f FROM visits WHERE id <= 10});

for my $libraries (
	'pg_stat_statements',
	'pg_stat_statements, bloomfilter',
	'bloomfilter, pg_stat_statements')
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
	$node->safe_psql('postgres', 'SELECT pg_stat_statements_reset()');

	like(
		$node->safe_psql('postgres', "EXPLAIN $query"),
		qr/Custom Scan \(BloomFilterScan\) on visits/,
		"$libraries: the node is chosen");
	is($node->safe_psql('postgres', "$query; $query"), "10\n10", "$libraries: it finds the rows");
	is( $node->safe_psql(
			'postgres', "SELECT sum(plans) FROM pg_stat_statements WHERE query = '$query'"),
		2,
		"$libraries: the other hook sees both plans");
}

done_testing();
