# A coordinator runs postgres_fdw on a plan that it has built itself. Each case here makes that
# extension follow a part of the plan that an ordinary call never needs.
use strict;
use warnings FATAL => 'all';

use Bloom::Shards;
use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

require_prlimit();

my $node = start_node('main', 'restart_after_crash = on');

connect_shards($node, 'postgres', ($node) x 2);
sql($node, "SELECT bf.sharded_reserve('numbers', '{s1,s2}', 1e-9, 100, 'int')");

# Gives the errors of a script, and waits for the server if the script has crashed it.
sub errors_of
{
	my ($script) = @_;
	my (undef, undef, $errors) = $node->psql('postgres', $script);

	$node->poll_query_until('postgres', 'SELECT true');
	return $errors;
}

is( errors_of(
		q{
		SELECT bf.sharded_reserve('narrow', '{s1}', 1e-9, 100, 'int');
		DROP TABLE narrow;
		CREATE TABLE narrow (reply text) PARTITION BY LIST (reply);
		CREATE FOREIGN TABLE narrow_shard PARTITION OF narrow FOR VALUES IN ('public.narrow_number_1_of_1') SERVER s1;
		DO $$ BEGIN ASSERT bf.sharded_add('narrow', 1); END $$}),
	'',
	'a table whose only column is the reply needs no projection, but still gets the reply');

# The load's query needs the connection while a shard works, so postgres_fdw collects the reply.
like(
	errors_of(
		q{
		ALTER FUNCTION bf.shard_load RENAME TO real_load;
		CREATE FUNCTION bf.shard_load(text, bytea) RETURNS SETOF text BEGIN ATOMIC SELECT '' WHERE false; END;
		SELECT bf.sharded_load('numbers', $$SELECT i FROM generate_series(1, 70000) AS i
		                                    WHERE i < 70000 OR bf.sharded_card('numbers') >= 0$$)}),
	qr/ERROR:  a shard gave no reply\nCONTEXT:  shard 1 of 2/,
	'a reply without a row, which another call collects');

# libpq holds the reply twice, in 32 and 30 MB. There is no room for postgres_fdw's own copy.
sql($node, 'ALTER FUNCTION bf.shard_probe RENAME TO real_probe');
for my $case ([ 'that is waited for', 1 ], [ 'from a cursor', 2 ])
{
	my ($how, $shard) = @$case;
	my $session = $node->background_psql('postgres');
	my ($pid) = split /\|/, $session->query_safe("SELECT pg_backend_pid(), bf.sharded_madd('numbers', ${\ keys_in(1, 9) })");
	my ($kilobytes) = slurp_file("/proc/$pid/status") =~ /^VmSize:\s*(\d+)/m;

	$session->quit;
	sql($node,
		'CREATE OR REPLACE FUNCTION bf.shard_probe(text, int, bytea) RETURNS text'
		  . " RETURN repeat('t', CASE WHEN \$1 LIKE '%_${shard}_of_2' THEN 30 << 20 ELSE 1 END)");
	like(
		errors_of(
			with_limit('as', ($kilobytes << 10) + (77 << 20))
			  . "SELECT bf.sharded_mexists('numbers', array_agg(i)) FROM generate_series(1, 9) AS i"
			  . " WHERE bf.shard_of(i, 2) <= $shard"),
		qr/ERROR:  out of memory\nDETAIL: .*\nCONTEXT: .*shard $shard of 2/s,
		"no memory for a reply $how");
}

done_testing();
