# Under writers and readers, REINDEX CONCURRENTLY misses no row's key and causes no error.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Test;
use Test::More;

my $node = start_node('main');
my %tables = (
	plain => 'CREATE TABLE plain (key bigint)',
	divided => q{
		CREATE TABLE divided (key bigint) PARTITION BY LIST ((key & 1));
		CREATE TABLE half0 PARTITION OF divided FOR VALUES IN (0);
		CREATE TABLE half1 PARTITION OF divided FOR VALUES IN (1)});

for my $table (sort keys %tables)
{
	my $index = "${table}_keys";

	# The capacity is small, so that layers are added under the readers too.
	sql($node, qq{
		$tables{$table};
		CREATE SEQUENCE ${table}_next;
		CREATE INDEX $index ON $table USING bf_keys (key) WITH (error_rate = 1e-6, capacity = 100)});

	# A statement that writes to two partitions can deadlock with the start of this REINDEX, whatever
	# the index method. So each keeps to the even or to the odd keys.
	my $next = "2 * nextval('${table}_next')";
	my $missed = "SELECT count(*) FROM $table WHERE NOT bf.exists('$index', key)";
	my @writers = map { Bloom::Client->start($node, Bloom::Client::repeat("$_; SELECT pg_sleep(0.02)", 1, 10000)) }
	  "INSERT INTO $table VALUES ($next + 1)",
	  "INSERT INTO $table SELECT $next + (%1\$s & 1) FROM generate_series(1, 30)",
	  "UPDATE $table SET key = $next + (key & 1) WHERE key = (SELECT min(key) FROM $table)";
	my @readers = map { Bloom::Client->start($node, "$_->[0];" . Bloom::Client::repeat($_->[1], 1, 50000)) }
	  [ '', $missed ],
	  [ "PREPARE probe AS $missed", 'EXECUTE probe' ],
	  [ '', "SELECT count(*) FROM unnest(bf.mexists('$index', ARRAY(TABLE $table))) found WHERE NOT found" ],
	  [ "SET default_transaction_isolation = 'repeatable read'", $missed ],
	  [ '', "SELECT count(*) FROM generate_series(1, 20) WHERE bf.card('$index') < 0" ];

	$_->wait_for_lines(1) for @writers, @readers;
	sql($node, "REINDEX INDEX CONCURRENTLY $index;" x 6);
	$_->wait_for_lines($_->lines + 2) for @writers, @readers;

	is($_->stop, '', "$table: a client meets no error and no missing filter") for @writers, @readers;
	is(scalar(grep { $_ ne '0' } map { $_->lines } @readers), 0, "$table: no reader has missed a key");
	is(sql($node, $missed), 0, "$table: and none is missing at the end");
}

done_testing();
