# A whole database of release 1.1.0 opens, from its files and from its dump, and so do the values
# that a later release would no longer make.
use strict;
use warnings FATAL => 'all';

use Bloom::Client;
use Bloom::Release;
use Bloom::Test;
use Config;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => "PostgreSQL's hashes and page headers in the fixtures are little-endian"
  unless $Config{byteorder} =~ /^1234/;

my $node = start_node_of_1_1_0('release_1_1_0', 'client_min_messages = warning');

sub check_database
{
	my ($stage, $database) = @_;
	my $is = sub { is(sql($node, $_[0], $database), $_[1], "$stage: $_[2]") };

	$is->(
		'SELECT count(*), string_agg(name || observe_filter(name)::text, chr(10))'
		  . ' FILTER (WHERE observed <> observe_filter(name)) FROM pinned',
		'23|', 'named filters, indexes and sharded filters have their keys, counts and options');
	$is->(
		'SELECT bool_and(bf_contains_all(f, ARRAY(SELECT generate_series(1, members)))), count(*) FROM'
		  . ' (SELECT members, f FROM stored UNION ALL'
		  . '  SELECT members, unnest(in_array || f || in_domain::bloomfilter) FROM declared WHERE members > 0) AS v',
		't|11', 'values have their keys');
	$is->('SET enable_seqscan = off; SELECT array_agg(id ORDER BY id) FROM files WHERE f @> 7', '{6,7}', 'bf_slices');
	$is->(
		'SELECT count(*) FROM by_operators WHERE holds AND holds_any; SELECT same FROM by_aggregates; TABLE united;'
		  . ' TABLE by_name; SELECT count(kind) FROM every_column; TABLE by_parquet',
		"8\nt\nt\nt|300|t|300|300\n28", 'views');
	$is->("SELECT bf.exists('label_keys', '5'::label), bf.exists('label_keys', '6'::label)", 't|f', 'an enum as the key');

	# This reaches the shards, through the coordinator's foreign tables.
	$is->("ANALYZE; SELECT count(*) FROM pg_stats WHERE tablename = 'people'", 4, 'ANALYZE of the whole database');
	return;
}

sub copy_by_dump
{
	my ($from, $to) = @_;
	my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

	system_or_bail('pg_dump', '--no-sync', '-f', $dump, $node->connstr($from));
	sql($node, "CREATE DATABASE $to TEMPLATE template0");
	sql($node, "\\i $dump\n" . join('', map { "ALTER SERVER $_ OPTIONS (SET dbname '$to');" } qw(s1 s2)), $to);
	return;
}

is(sql($node, 'SELECT string_agg(pg_xact_status(id::text::xid8), \',\') FROM generate_series(5000, 5007) AS id'),
	'in progress,in progress,committed,committed,aborted,aborted,in progress,committed',
	'the transactions of the pending keys have the states that they had');
is(sql($node, "SELECT observed ->> 'found' FROM pinned WHERE name = 'queue'"),
	'{[1,361)}', 'and 1.1.0 found the committed keys only');

check_database('the files, before the update', 'postgres');
copy_by_dump('postgres', 'dumped_early');
check_database('a dump from before the update', 'dumped_early');
sql($node, 'VACUUM');
check_database('the files, after VACUUM', 'postgres');
sql($node, 'ALTER EXTENSION bloomfilter UPDATE');
check_database('the files, updated', 'postgres');

create_database($node, 'restored');
restore_release($node, 'restored', 'test/fixtures/release_1_1_0/database');
check_database("1.1.0's dump", 'restored');

# The prepared transactions end after the update, and an add of one of their keys waits for that.
my @adders = map { Bloom::Client->start($node, "SELECT bf.add('queue', $_)") } 1021, 3001;

wait_until('both adds wait', sub { sql($node, 'SELECT count(*) FROM pg_locks WHERE NOT granted') == 2 });
sql($node, "COMMIT PREPARED 'first'; ROLLBACK PREPARED 'second'");
is(join(' ', map { $_->finish . join '', $_->lines } @adders), 'f t', 'a prepared key wins only if it is committed');

my $queues = "SELECT name, observe_filter(name) ->> 'found' FROM filters WHERE sort = 'queue' ORDER BY name";
my $settled = <<'END' =~ s/\n\z//r;
deep_queue|{[1,361),[1001,1041),[10001,14201)}
expiring_queue|{[1,361),[1001,1041)}
nonscaling_queue|{[1,361),[1001,1041)}
queue|{[1,361),[1001,1041),[3001,3002)}
END

is(sql($node, $queues), $settled, 'the keys of the committed one are found, and no others');
is(sql($node, "$_; $queues"), $settled, "also after $_") for 'VACUUM (FREEZE)', 'VACUUM FULL deep_queue, expiring_queue';

# Every filter takes more keys, those that were rolled back among them, and recovers from a crash.
sql($node, <<'END');
SELECT format('SELECT bf.%smadd(%L, ARRAY(SELECT %s FROM generate_series(2001, 2400) AS i))',
              CASE WHEN sort = 'sharded' THEN 'sharded_' END, name, key)
FROM filters WHERE sort <> 'index' AND name <> 'merged' \gexec
INSERT INTO people SELECT i, '1', (i, 'a')::pair, i FROM generate_series(2001, 2400) AS i;
INSERT INTO events SELECT generate_series(2001, 2400);
END
crash($node);
finds_nothing($node, <<'END', 'the old files take more keys, and recover from a crash');
SELECT name, found FROM filters, CAST(observe_filter(name) ->> 'found' AS int4multirange) AS found
WHERE name NOT IN ('merged', 'label_keys', 'unlogged')
  AND (found @> int4multirange(int4range(1, members + 1), '[2001,2401)')) IS NOT TRUE
END
fails_like($node, "SELECT bf.madd('spread_number_1_of_2', ${\ keys_in(1, 20) })", qr/23514/, 'an old shard is known by its name');
is(sql($node, q{SELECT bf.sharded_drop('"Team:URLs"'); SELECT count(*) FROM pg_class WHERE relname LIKE 'Team:%'}),
	"t\n0", 'a sharded filter is dropped with its shards');

# Values, as they were stored and as they were written.
sql($node, <<'END');
\i test/fixtures/release_1_1_0/database/stored_bytes.sql
CREATE TABLE cases (name text, key text, members int, place int, observed jsonb, stored stored_bytes, written bytea);
\copy cases FROM test/fixtures/release_1_1_0/database/values.tsv
CREATE TABLE copies AS
    SELECT name, source, filter FROM cases, LATERAL (VALUES
        ('stored', stored::bloomfilter),
        ('written', written::bloomfilter),
        ('written again', stored::bloomfilter::text::bloomfilter)) AS sources (source, filter);
END
is(sql($node, 'SELECT count(*) FROM cases'), 91, 'every value is there');

# A filter with every bit set can no longer be counted.
finds_nothing($node, <<'END', 'values: hashes, answers and bf_info');
SELECT name, source, field, observed -> field, value
FROM copies JOIN cases USING (name), jsonb_each(observe_value(filter, key)) AS now (field, value)
WHERE observed -> field <> value AND NOT (field = 'cardinality' AND (bf_info(filter)).fill = 1)
END
finds_nothing($node, 'SELECT name, source FROM copies JOIN cases USING (name) WHERE false = ANY (answers(filter, key, members))',
	'values: every member is found');
finds_nothing($node, <<'END', 'values: the written form changes only by becoming smaller');
SELECT name, source FROM copies JOIN cases USING (name) WHERE filter::bytea <> written AND length(filter::bytea) >= length(written)
END
finds_nothing($node, <<'END', 'values: equality and order, within and between the forms');
SELECT a.name, a.source, b.name, b.source
FROM (copies JOIN cases USING (name)) AS a, (copies JOIN cases USING (name)) AS b
WHERE sign(bf_cmp(a.filter, b.filter)) <> sign(a.place - b.place) OR (a.filter = b.filter) <> (a.place = b.place)
END

is(sql($node, <<'END'), '7|t', 'filters of Parquet types that cannot be hashed still open');
CREATE TABLE unhashable (key_type text, place int, hash int, stored stored_bytes, written bytea);
\copy unhashable FROM test/fixtures/release_1_1_0/parquet/values.tsv
SELECT count(*), bool_and((bf_info(f)).key_type = key_type AND rank = place AND bf_hash(f) = hash
                          AND f::bytea = written AND f = written::bloomfilter)
FROM (SELECT *, rank() OVER (ORDER BY f) FROM unhashable, CAST(stored AS bloomfilter) AS f) AS opened
END
fails_like($node, "SELECT stored::bloomfilter @> 'a' FROM unhashable", qr/0A000.*bf_import_parquet/s, 'but cannot be probed');

done_testing();
