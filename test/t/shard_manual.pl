# Runs the examples of docs/sharding.md on three servers, and builds a value from a table on them.
use strict;
use warnings FATAL => 'all';

use Bloom::Shards;
use Bloom::Test;
use DocExamples 'examples_tested_in';
use PostgreSQL::Test::Utils;
use Test::More;

my @shards = map { start_node("shard$_", 'log_statement = all') } 1 .. 3;
my $node = $shards[0];

for my $number (1 .. 3)
{
	sql(
		$shards[ $number - 1 ], qq{
		CREATE TABLE bad_urls AS SELECT 'bad' || i AS url FROM generate_series(1, 3000) AS i;
		CREATE TABLE visits AS SELECT 'url' || i AS url FROM generate_series($number, 30000, 3) AS i;
		CREATE TABLE events AS SELECT $number AS region, url FROM visits;
		CREATE ROLE app LOGIN;
		GRANT ALL ON SCHEMA public TO app;
		GRANT SELECT ON visits, events TO app});
}

my $output = '';
for my $example (examples_tested_in('test/t/shard_manual.pl'))
{
	$example =~ s/host 'shard(\d)\.example', dbname 'app'/server_options($shards[$1 - 1])/ge;
	die "an example names an unknown host: $example" if $example =~ /host '[^\/]/;
	$output .= sql($example =~ /^-- On shard (\d)/ ? $shards[ $1 - 1 ] : $node, $example) . "\n";
}
like($output, qr/^\{t,t\}\n\{t,f\}\n2$/m, 'the examples give the answers shown');
is( sql(
		$node, q{
		SELECT true = ALL (bf.sharded_mexists('blacklist', array_agg(url))), bf.sharded_exists('blacklist', 'http://a.example')
		FROM bad_urls}),
	't|f',
	'the load has replaced the keys');

my $in_one_place = "(SELECT bf_agg('url' || i, 100000, 0.001) FROM generate_series(1, 30000) AS i)";
is(sql($node, "SELECT filter = $in_one_place FROM visited"), 't', 'the united value is the one built in one place');
for my $shard (@shards)
{
	my @reads = slurp_file($shard->logfile) =~ /^\s*(SELECT .* FROM public\.visits)$/mg;

	like("@reads", qr/^SELECT public\.bf_agg\(url, [^)]*\) FROM public\.visits$/, $shard->name . ' sent a filter, not rows');
}

sql(
	$node, join '',
	'CREATE TABLE all_events (region int, url text) PARTITION BY LIST (region);',
	map {
		"CREATE FOREIGN TABLE events$_ PARTITION OF all_events FOR VALUES IN ($_) SERVER s$_ OPTIONS (table_name 'events');"
	} 1 .. 3);
my $by_region = 'FROM (SELECT bf_agg(url, 100000, 0.001) FROM all_events GROUP BY region) AS regions (part)';
my $answer = sql(
	$node, qq{
	ANALYZE all_events;
	SET enable_partitionwise_aggregate = on;
	SELECT bf_union_agg(part) = $in_one_place $by_region;
	EXPLAIN VERBOSE SELECT bf_union_agg(part) $by_region});
like($answer, qr/\At\n(.*?Remote SQL: SELECT public\.bf_agg){3}/s, 'so do partitions, grouped by their key');

sql($shards[2], 'TRUNCATE events');
is(sql($node, "SELECT bf_cardinality(bf_union_agg(part)) BETWEEN 19800 AND 20200 $by_region"), 't', 'a shard may be empty');

done_testing();
