# A restored database and a logical subscriber fill their own bf_keys indexes.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $publisher = start_node('publisher', wal_level('logical'));
my $subscriber = start_node('subscriber');
my $schema = q{
	CREATE TABLE plain (key int);
	ALTER TABLE plain REPLICA IDENTITY FULL;
	CREATE INDEX plain_keys ON plain USING bf_keys (key) WITH (error_rate = 0.0001, capacity = 500);
	CREATE TABLE divided (key int) PARTITION BY HASH (key);
	CREATE TABLE half0 PARTITION OF divided FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE half1 PARTITION OF divided FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE INDEX divided_keys ON divided USING bf_keys ((key + 0)) WHERE key > 0;};

sql($_, $schema) for $publisher, $subscriber;
sql($publisher, "INSERT INTO $_ SELECT generate_series(1, 1000)") for qw(plain divided);

# No disk holds this capacity, and this type can no longer be a key. Neither may stop a restore.
sql($publisher, q{
	ALTER INDEX plain_keys SET (capacity = 1000000000000);
	CREATE SCHEMA local;
	CREATE TYPE local.pair AS (a int, b int);
	CREATE MATERIALIZED VIEW local.pairs AS SELECT (1, 2)::local.pair AS pair;
	CREATE INDEX by_pair ON local.pairs USING bf_keys (pair);
	ALTER TYPE local.pair DROP ATTRIBUTE b});

my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
my $parameters = "SELECT name, error_rate FROM bf.filters WHERE name ~ 'keys' ORDER BY 1";

system_or_bail('pg_dump', '--no-sync', '-Fc', '--file', $dump, $publisher->connstr('postgres'));
sql($publisher, 'CREATE DATABASE restored TEMPLATE template0');
system_or_bail(qw(pg_restore --exit-on-error -j2 --dbname), $publisher->connstr('restored'), $dump);
holds_keys($publisher, "${_}_keys", 1000, "a restore rebuilds the index of table \"$_\"", 'restored') for qw(plain divided);
is(sql($publisher, $parameters, 'restored'), "divided_keys|0.001\nplain_keys|0.0001", 'with its error rate');
like(sql($publisher, "SELECT pg_get_indexdef('plain_keys'::regclass)", 'restored'), qr/capacity='1000000000000'/, 'and its capacity');
fails_like($publisher, "SELECT bf.exists('local.by_pair', (1, 2))", qr/must be rebuilt/, 'an unusable index stays so', 'restored');

sql($publisher, 'CREATE PUBLICATION everything FOR ALL TABLES WITH (publish_via_partition_root)');
sql($subscriber, "CREATE SUBSCRIPTION everything CONNECTION '${\ $publisher->connstr } dbname=postgres' PUBLICATION everything");
$subscriber->wait_for_subscription_sync($publisher, 'everything');
holds_keys($subscriber, "${_}_keys", 1000, "a subscriber has the keys that it copied into \"$_\"") for qw(plain divided);

sql($publisher, q{
	INSERT INTO plain SELECT generate_series(1001, 1999);
	INSERT INTO divided SELECT generate_series(1001, 2000);
	UPDATE plain SET key = 2000 WHERE key = 1});
$publisher->wait_for_catchup('everything');
holds_keys($subscriber, "${_}_keys", 2000, "and those of later changes to \"$_\"") for qw(plain divided);

sql($publisher, 'TRUNCATE plain; INSERT INTO plain VALUES (7)');
$publisher->wait_for_catchup('everything');
is(sql($subscriber, "SELECT bf.mexists('plain_keys', ARRAY[6, 7])"), '{f,t}', 'a replicated TRUNCATE empties it');

done_testing();
