# The pending keys that release 1.1.0 kept in a fork move into the filter's file, and none is lost.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Release;
use Bloom::Test;
use Config;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => "PostgreSQL's page headers in the fixtures are little-endian" unless $Config{byteorder} =~ /^1234/;

my $node = start_node_of_1_1_0('main', wal_level('replica'), 'client_min_messages = warning');
my $committed = '{[1,361)}';
my $settled = '{[1,361),[1001,1041),[10001,14201)}';

sql($node, <<'END');
ALTER EXTENSION bloomfilter UPDATE;
CREATE FUNCTION found(filter text) RETURNS int4multirange RETURN (observe_filter(filter) ->> 'found')::int4multirange;
CREATE TABLE copied USING bloomfilter AS TABLE deep_queue WITH NO DATA;
INSERT INTO filters VALUES ('copied', 'named');
END

sub finds
{
	my ($server, $filter, $keys, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(sql($server, "SELECT found('$filter'), bf.card('$filter') = (SELECT sum(upper(r) - lower(r)) FROM unnest(found('$filter')) AS r)"),
		"$keys|t", $test_name);
}

my $standby = start_standby('standby', $node, 'hot_standby_feedback = on');

finds($standby, 'deep_queue', $committed, 'a standby finds the committed keys in the fork');

# A dump has read its first row from the fork when the keys move.
my $dump = $node->background_psql('postgres');
my $copy_rows = q{DO $$ DECLARE rows refcursor := 'rows'; r record; BEGIN FOR i IN 1 .. %d LOOP FETCH rows INTO r;
	EXIT WHEN NOT FOUND; INSERT INTO copied SELECT r.page, r.fingerprint, r.data; END LOOP; END $$};

$dump->query_safe('BEGIN; DECLARE rows CURSOR FOR TABLE deep_queue;' . sprintf $copy_rows, 1);

# Any add moves the keys, even one that has nothing to add. The first tries run out of time.
my $move = "SELECT bf.add('deep_queue', 1)";
my $position = "SELECT pg_current_wal_insert_lsn() - '0/0'";
my $start = sql($node, $position);

for my $timeout (1, 1, 2, 2, 3, 4)
{
	$node->psql('postgres', "SELECT bf.exists('deep_queue', 1); SET statement_timeout = $timeout; $move");
	is(sql($node, count_found('deep_queue', 1, 15000)), 360, "a move that has $timeout ms loses no key");
}
sql($node, $move);

my $end = sql($node, $position);

sql($node, "SELECT pg_switch_wal()");
$dump->query_safe(sprintf($copy_rows, 1000) . '; COMMIT');
$dump->quit;
finds($node, 'copied', $committed, 'a dump that spans the move has the committed keys');
$node->wait_for_catchup($standby);
finds($_, 'deep_queue', $committed, 'after the move, so has the ' . $_->name) for $node, $standby;

# A recovery that ends halfway through the move's WAL is a crash at that point.
my $crashed = PostgreSQL::Test::Cluster->new('crashed');
my $halfway = sql($node, "SELECT '0/0'::pg_lsn + div($start + $end, 2)");

$crashed->init_from_backup($node, 'standby', has_streaming => 1);
$crashed->append_conf('postgresql.conf', "recovery_target_lsn = '$halfway'\nrecovery_target_action = promote");
$crashed->start;
wait_until('the recovery has ended', sub { sql($crashed, 'SELECT pg_is_in_recovery()') eq 'f' });
finds($crashed, 'deep_queue', $committed, 'a crash during the move loses no committed key');
sql($crashed, "$move; COMMIT PREPARED 'first'; ROLLBACK PREPARED 'second'");
finds($crashed, 'deep_queue', $settled, 'and no prepared one');
$crashed->stop;

# The prepared transactions have none of the locks that an add takes now, and yet these must wait.
my %changes = (
	deep_queue => [ "bf.load('deep_queue', 'SELECT generate_series(5001, 7000)')", '{[1,361),[1001,1041),[5001,7001),[10001,14201)}' ],
	expiring_queue => [ "bf.alter('expiring_queue', false)", '{[1,361),[1001,1041)}' ],
	nonscaling_queue => [ "bf.merge('nonscaling_queue', bf_create(1000, 1e-9) || 5001)", '{[1,361),[1001,1041),[5001,5002)}' ],
	queue => [ "bf.reload('queue', 'SELECT generate_series(first, last) FROM added WHERE first < 10000')", '{[301,361),[1001,1041)}' ]);
my @clients = map { Bloom::Client->start($node, "SELECT $_->[0]") } values %changes;

wait_until('each change waits', sub { sql($node, 'SELECT count(*) FROM pg_locks WHERE NOT granted') == @clients });
sql($node, 'VACUUM (FREEZE) ' . join ',', keys %changes);
finds($node, $_, $committed, "meanwhile $_ answers, and can be vacuumed") for sort keys %changes;
sql($node, "COMMIT PREPARED 'first'; ROLLBACK PREPARED 'second'");
is(join('', map { $_->finish } @clients), '', 'the changes go on when the prepared transactions end');

sql($node, 'VACUUM');
crash($node);
$node->wait_for_catchup($standby);
for my $server ($node, $standby)
{
	is(sql($server, "SELECT found('$_')"), $changes{$_}[1], "$_ has the right keys on the " . $server->name) for sort keys %changes;

	# PostgreSQL keeps the first page of that fork, as it would for a table of this size.
	finds_nothing($server, <<'END', 'and VACUUM has emptied the forks');
CHECKPOINT;
SELECT name FROM filters, pg_read_binary_file(pg_relation_filepath(name) || '_vm') AS fork
WHERE name ~ 'queue' AND (length(fork) > 8192 OR btrim(substr(fork, 25), '\x00') <> '')
END
}

done_testing();
