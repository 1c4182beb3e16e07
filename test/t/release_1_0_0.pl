# What release 1.0.0 stored opens whole, and keeps its hashes, order and answers. An update from its
# SQL definitions keeps the views, indexes, partitions and sharded filters that a user has built.
use strict;
use warnings FATAL => 'all';

use Bloom::Release;
use Bloom::Shards;
use Bloom::Test;
use Config;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => "PostgreSQL's hashes and page headers in the fixtures are little-endian"
  unless $Config{byteorder} =~ /^1234/;

my $fixtures = 'test/fixtures/release_1_0_0';
my @named = qw(scaling nonscaling);
my $node = start_node('release_1_0_0', 'client_min_messages = warning');

sql($node, "DROP EXTENSION bloomfilter; CREATE EXTENSION bloomfilter VERSION '1.0.0'");
sql($node, cases_of_1_0_0() . slurp_file('test/as_1_0.sql'));
sql($node, <<"END");
CREATE TABLE pinned (name text, place int, observed jsonb, checksum text, bytes stored_bytes);
CREATE TABLE pinned_named (name text, observed jsonb);
\\copy pinned FROM $fixtures/values.tsv
\\copy pinned_named FROM $fixtures/named.tsv

CREATE TABLE old AS SELECT name, bytes::bloomfilter AS filter FROM pinned WITH NO DATA;
CREATE TABLE compressed (LIKE old);
ALTER TABLE compressed ALTER filter SET STORAGE extended;
INSERT INTO old SELECT name, bytes::text::stored_bytes::bloomfilter FROM pinned;
INSERT INTO compressed SELECT name, bytes::text::stored_bytes::bloomfilter FROM pinned;
SELECT reserve_named();
END

is(sql($node, 'SELECT count(*) FROM old JOIN made USING (name)'), 101, 'every case has a fixture');
finds_nothing(
	$node,
	'SELECT name FROM old JOIN pinned USING (name) WHERE filter::stored_bytes::text <> bytes::text',
	'the table holds the bytes that 1.0.0 stored');

my $toast = sql($node, "SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'old'");

cmp_ok(sql($node, "SELECT count(DISTINCT chunk_id) FROM $toast"), '>=', 24, 'some are out of line');
cmp_ok(sql($node, 'SELECT count(pg_column_compression(filter)) FROM compressed'),
	'>=', 10, 'and some are compressed in the other table');

put_files_in_place($node,
	map { ("$fixtures/$_.pages" => sql($node, "SELECT pg_relation_filepath('$_')")) } @named);

# What a user of 1.0.0 may have built on its functions, operators and operator classes.
sql($node, <<'END');
CREATE VIEW by_operators AS
    SELECT name, filter @> '1'::text AS holds, '2'::text <@ filter AS held, filter = filter AS same,
           bf_contains_any(filter, '{1, 2}'), bf_contains_all(filter, '{1, 2}'), (bf_info(filter)).bits
    FROM old;
CREATE VIEW by_aggregates AS
    SELECT bf_agg(i) AS sized, bf_agg(i, 0.01) AS rated, bf_agg(i, 50, 0.01) AS fixed,
           bf_add_agg(bf_create_scalable(), i) AS added,
           bf_union_agg(bf_create(50) || i | bf_flatten(bf_create_counting(50) || i || 0 - 0)) AS united,
           bf_intersect_agg(bf_create(50) || 'a'::text || i::text) AS shared
    FROM generate_series(1, 20) AS i;
CREATE VIEW by_name AS
    SELECT name, kind, capacity, unlogged, bf.exists(name, 1), bf.card(name) FROM bf.filters;
CREATE VIEW every_column AS SELECT * FROM bf.filters;

CREATE TABLE indexed (
    name text,
    filter bloomfilter,
    hash int GENERATED ALWAYS AS (bf_hash(filter)) STORED,
    holds boolean GENERATED ALWAYS AS (bf_contains(filter, '1'::text)) STORED,
    CHECK (bf_cardinality(filter) >= 0));
-- A btree entry cannot hold a large filter.
CREATE INDEX ON indexed (filter) WHERE name !~ 'large|blocks|out of line';
CREATE INDEX ON indexed USING hash (filter);
CREATE INDEX ON indexed (bf_cardinality(filter));
INSERT INTO indexed SELECT * FROM old;

CREATE TABLE partitioned (LIKE old) PARTITION BY HASH (filter);
SELECT format('CREATE TABLE part_%s PARTITION OF partitioned FOR VALUES WITH (MODULUS 4, REMAINDER %1$s)', i)
FROM generate_series(0, 3) AS i \gexec
INSERT INTO partitioned SELECT * FROM old;

-- Users' objects refer to these by OID, so an update must not drop one and create it again.
CREATE TABLE public_objects AS
    SELECT classid, objid, pg_describe_object(classid, objid, 0) AS description
    FROM pg_depend
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'bloomfilter')
      AND obj_description(objid, classid::regclass::name) !~ '^(internal|aggregate )';
END

sub check_values
{
	sql($node, <<'END');
CREATE TABLE copies AS
    SELECT 'stored by 1.0.0' AS source, name, filter FROM old
    UNION ALL SELECT 'compressed by 1.0.0', name, filter FROM compressed
    UNION ALL SELECT 'made and stored again', name, filter FROM made
    UNION ALL SELECT 'read as text', name, (bytes::text || checksum)::bloomfilter FROM pinned
    UNION ALL SELECT 'read as bytea', name, (bytes::text || checksum)::bytea::bloomfilter FROM pinned;
END

	# Copying a row may change how it is stored, so the old tables are also read directly. 1.0.0 never
	# wrote the compact form, so a value that is written in it is expanded, and then compared.
	finds_nothing($node, <<"END", "$_: forms, hashes, answers and bf_info") for qw(old compressed made copies);
SELECT name, key, observed -> key, value FROM $_ JOIN pinned USING (name), jsonb_each(observe(filter))
WHERE observed -> key IS DISTINCT FROM value AND (key NOT IN ('text', 'binary', 'bytea') OR get_byte(filter::bytea, 2) = 1);
SELECT name FROM $_ JOIN pinned USING (name)
WHERE plain_body(filter) <> bytes::text::bytea OR filter::text <> bf_send(filter)::text
END
	finds_nothing(
		$node,
		'SELECT source, name FROM (SELECT *, rank() OVER (PARTITION BY source ORDER BY filter)'
		  . ' FROM copies) AS sorted JOIN pinned USING (name) WHERE rank <> place',
		'the sort order');
	finds_nothing($node, <<'END', 'old and new values compare as two old ones did');
WITH new AS MATERIALIZED (
    SELECT name, place, filter FROM copies JOIN pinned USING (name) WHERE source LIKE 'made%')
SELECT old.name, new.name FROM old JOIN pinned USING (name), new
WHERE sign(bf_cmp(old.filter, new.filter)) <> sign(pinned.place - new.place)
   OR (old.filter = new.filter) <> (pinned.place = new.place)
END
	finds_nothing(
		$node,
		'SELECT name FROM old JOIN made USING (name), unnest(keys(1, least(members, 3))) AS key'
		  . ' WHERE NOT old.filter @> key',
		'single probes find the members');
	finds_nothing(
		$node,
		'SELECT name FROM old JOIN made USING (name) WHERE members < 10'
		  . ' AND bf_add_all(old.filter, keys(1, 10))::bytea <> bf_add_all(made.filter, keys(1, 10))::bytea',
		'old values take keys as new ones do');
	finds_nothing($node, changed_named_filters(), 'the pages of named filters');
	is(sql($node, "SELECT bf.get('nonscaling') = bf_agg(i, 7000, 0.01) FROM generate_series(1, 1000) AS i"),
		't', 'a non-scaling one has the bits of a value');
	return;
}

sub check_dependents
{
	my %lookups = (
		'a btree index' => [ 'indexed', "t.filter BETWEEN c.filter AND c.filter AND t.name !~ 'large|blocks|out of line'" ],
		'a hash index' => [ 'indexed', 't.filter = c.filter' ],
		'an expression index' => [ 'indexed', 'bf_cardinality(t.filter) = bf_cardinality(c.filter)' ],
		'hash partitions' => [ 'partitioned', 't.filter = c.filter' ]);

	for my $what (sort keys %lookups)
	{
		my ($table, $condition) = @{ $lookups{$what} };
		my $query = "SELECT source, name FROM copies AS c WHERE c.name <> ALL (ARRAY("
		  . "SELECT t.name FROM $table AS t WHERE $condition))";

		$query .= " AND name !~ 'large|blocks|out of line'" if $what =~ /btree/;
		finds_nothing($node, "SET enable_seqscan = off; SET jit = off; $query", $what);
	}
	finds_nothing($node, <<'END', 'generated columns');
BEGIN;
INSERT INTO indexed SELECT name, filter FROM made;
SELECT name FROM indexed JOIN pinned USING (name) JOIN made USING (name)
WHERE hash <> (observed ->> 'hash')::int OR holds <> (members > 0);
ROLLBACK;
END
	return;
}

my $views = join '', map { "SELECT v FROM $_ AS v ORDER BY v::text;" }
  qw(by_operators by_aggregates by_name every_column);

# The coordinator's tables are those that 1.0.0 made, and this database is also both shards.
connect_shards($node, 'postgres', ($node) x 2);
sql(
	$node, join '',
	"SELECT bf.sharded_reserve('spread', '{s1,s2}', 1e-9, 1000, 'int'); DROP TABLE spread;",
	'CREATE TABLE spread (shard text, request text[], hashes bytea, reply text) PARTITION BY LIST (shard);',
	map {
		qq{
		CREATE FOREIGN TABLE spread_shard_$_ PARTITION OF spread FOR VALUES IN ('public.spread_number_${_}_of_2')
		SERVER s$_ OPTIONS (schema_name 'bf', table_name 'shard_endpoint', updatable 'true', use_remote_estimate 'false');}
	} 1, 2);
sql($node, "SELECT bf.sharded_madd('spread', ${\ keys_in(1, 100) })");

my $rows_before = sql($node, $views);

sql($node, 'ALTER EXTENSION bloomfilter UPDATE');
check_values();
check_dependents();
is(sql($node, $views), $rows_before, 'updated: views give the same rows');
is( sql(
		$node, q{
		SELECT count(*) FROM pg_aggregate WHERE aggfnoid::text LIKE '%bf\_agg' AND aggcombinefn <> 0}),
	3,
	'updated: every form of bf_agg can run in parallel');
finds_nothing(
	$node,
	'SELECT description FROM public_objects'
	  . ' WHERE description IS DISTINCT FROM pg_describe_object(classid, objid, 0)',
	'updated: every public object is still there');
is( sql(
		$node, qq{
		SELECT FROM bf.sharded_load('spread', 'SELECT generate_series(101, 200)');
		ANALYZE spread;
		SELECT true = ALL (bf.sharded_mexists('spread', ${\ keys_in(1, 200) })), bf.sharded_card('spread')}),
	't|200',
	'updated: the sharded filter has its keys, and takes more');

# The old pages hold keys 1 to 1,000. One filter now grows, and the other fills to its capacity.
sql($node, add_keys($_, 1001, 7000)) for @named;
crash($node);
holds_keys($node, $_, 7000, "$_: the old pages take more keys, and recover from a crash") for @named;

done_testing();
