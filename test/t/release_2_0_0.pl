# What release 2.0.0 stored opens whole: its new values, and a database from its files and its dump.
use strict;
use warnings FATAL => 'all';

use Bloom::Release;
use Bloom::Test;
use Config;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => "PostgreSQL's hashes and page headers in the fixtures are little-endian"
  unless $Config{byteorder} =~ /^1234/;

my $fixtures = 'test/fixtures/release_2_0_0';
my $node = start_node('release_2_0_0', 'max_prepared_transactions = 2', 'client_min_messages = warning');

sub check_database
{
	my ($stage, $database) = @_;

	is( sql(
			$node,
			'SELECT count(*), string_agg(name || observe_filter(name)::text, chr(10))'
			  . ' FILTER (WHERE observed <> observe_filter(name)) FROM pinned', $database),
		'19|',
		"$stage: named filters, indexes and the sharded filter have their keys, counts and options");
	fails_like($node, "SELECT bf.card('intersected')", qr/22000/, "$stage: an intersection is still not counted", $database);
	fails_like(
		$node, "BEGIN; ALTER TABLE spread_number_1_of_2 RENAME TO other; SELECT bf.madd('other', ${\ keys_in(1, 20) })",
		qr/23514/, "$stage: a shard knows its place under any name", $database);
	fails_like($node, "BEGIN; ALTER TYPE label RENAME VALUE '1' TO 'one'; SELECT bf.exists('label_keys', 'one')",
		qr/55000/, "$stage: an index notices a renamed label", $database);
	return;
}

sql($node, "DROP EXTENSION bloomfilter; CREATE EXTENSION bloomfilter VERSION '2.0.0'");
restore_release($node, 'postgres', $fixtures);

# An index records the OIDs of its enum's labels, which pg_upgrade keeps but a dump does not.
sql($node, <<'END' . slurp_file("$fixtures/transactions.sql"));
TRUNCATE people;
UPDATE pg_enum SET oid = 900000 + 2 * enumsortorder::int;
INSERT INTO people SELECT i, (i % 2 + 1)::text::label, (i, 'a')::pair FROM generate_series(1, 300) AS i;
END
put_pages_in_place($node, $fixtures);
sql($node, 'ALTER EXTENSION bloomfilter UPDATE');
check_database('the files', 'postgres');
sql($node, 'VACUUM');
check_database('the files, after VACUUM', 'postgres');

create_database($node, 'restored');
restore_release($node, 'restored', $fixtures);
check_database('the dump', 'restored');

sql($node, "COMMIT PREPARED 'first'; ROLLBACK PREPARED 'second'");

my $changed = "SELECT name, observe_filter(name) ->> 'found' FROM filters WHERE name ~ 'queue|load|soiled' ORDER BY name";
my $settled = <<'END' =~ s/\n\z//r;
aborted_load|{[1,301)}
expiring_queue|{[1,321),[1001,1041)}
loaded|{[1,4001)}
nonscaling_queue|{[1,321),[1001,1041)}
prepared_load|{[1,301),[1001,3001)}
prepared_reload|{[1,301)}
queue|{[1,321),[1001,1041)}
reloaded|{[101,401)}
soiled|
END

is(sql($node, $changed), $settled, 'the keys of committed transactions are found, and no others');
is(sql($node, "VACUUM (FREEZE); $changed"), $settled, 'also after VACUUM');

sql($node, <<'END');
SELECT format('SELECT bf.%smadd(%L, ARRAY(SELECT %s FROM generate_series(4001, 4400) AS i))',
              CASE WHEN sort = 'sharded' THEN 'sharded_' END, name, key)
FROM filters WHERE sort <> 'index' \gexec
INSERT INTO people SELECT i, '1', (i, 'a')::pair FROM generate_series(4001, 4400) AS i;
INSERT INTO events SELECT generate_series(4001, 4400);
END
crash($node);
finds_nothing($node, <<'END', 'the files take more keys, and recover from a crash');
SELECT name, now FROM pinned, CAST(observed ->> 'found' AS int4multirange) AS before,
     LATERAL (SELECT (observe_filter(name) ->> 'found')::int4multirange
              WHERE name NOT IN ('label_keys', 'unlogged') OFFSET 0) AS later (now)
WHERE (now @> (coalesce(before, '{}') + '{[4001,4401)}')) IS NOT TRUE
END
is(sql($node, "SELECT bf.clear('unlogged'); SELECT reserved FROM bf.filters WHERE name = 'unlogged'"),
	"\n400", 'the unlogged filter restarts with its parameters');

sql($node, <<"END");
\\i test/fixtures/release_1_1_0/database/stored_bytes.sql
CREATE TABLE cases (name text, key text, members int, place int, observed jsonb, stored stored_bytes, written bytea);
\\copy cases FROM $fixtures/values.tsv
CREATE TABLE copies AS
    SELECT cases.*, source, filter
    FROM cases, LATERAL (VALUES ('stored', stored::bloomfilter), ('written', written::bloomfilter)) AS sources (source, filter);
END
is(sql($node, 'SELECT count(*) FROM cases'), 29, 'every value is there');
finds_nothing($node, <<'END', 'values have their members, hashes, answers, bf_info, order and written form');
SELECT name, source FROM (SELECT *, rank() OVER (PARTITION BY source ORDER BY filter) FROM copies) AS ranked
WHERE false = ANY (answers(filter, key, members)) OR observe_value(filter, key) <> observed
   OR rank <> place OR filter::bytea <> written
END
is(sql($node, "SELECT count(*) FROM copies WHERE name ~ 'intersection' AND (bf_info(filter)).cardinality IS NULL"),
	16, 'intersections are still not counted');
fails_like($node, "SELECT filter @> '2 ' FROM copies WHERE name = 'fixed, text and char(n)'",
	qr/22023.*ambiguous/s, 'a filter of text and char(n) still refuses a padded key');

done_testing();
