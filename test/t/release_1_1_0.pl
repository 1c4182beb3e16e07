# What release 1.1.0 stored opens whole: its values, its named filters and both of its indexes.
use strict;
use warnings FATAL => 'all';

use Bloom::Release;
use Bloom::Test;
use Config;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => "PostgreSQL's hashes and page headers in the fixtures are little-endian"
  unless $Config{byteorder} =~ /^1234/;

my $fixtures = 'test/fixtures/release_1_1_0';
my $node = start_node('release_1_1_0', 'client_min_messages = warning');

sql($node, cases_of_1_0_0() . slurp_file("$fixtures/cases.sql"));
sql($node, <<"END");
CREATE TABLE pinned (name text, place int, observed jsonb, bytes stored_bytes, written bloomfilter);
CREATE TABLE pinned_named (name text, observed jsonb);
\\copy pinned FROM $fixtures/values.tsv
\\copy pinned_named FROM $fixtures/named.tsv
CREATE TABLE old AS SELECT name, bytes::text::stored_bytes::bloomfilter AS filter FROM pinned;
CREATE VIEW copies AS
    SELECT 'stored' AS source, name, filter FROM old
    UNION ALL SELECT 'made again', name, filter FROM cases
    UNION ALL SELECT 'read as text', name, written FROM pinned WHERE written IS NOT NULL;
END

is(sql($node, 'SELECT count(*) FROM old JOIN cases USING (name)'), 67, 'every case has a fixture');

# 1.1.0 wrote a compact value in the plain form if it had flag 128. Now it is written as it is stored.
finds_nothing($node, <<'END', 'values: forms, hashes, answers and bf_info');
SELECT source, name, key, observed -> key, value
FROM copies JOIN pinned USING (name) JOIN cases USING (name),
     jsonb_each(observe(copies.filter, probes, key_type))
WHERE observed -> key IS DISTINCT FROM value AND (key NOT IN ('text', 'binary') OR get_byte(bytes::text::bytea, 4) < 128);
SELECT source, name FROM copies JOIN pinned USING (name), CAST(bytes::text AS bytea) AS stored
WHERE get_byte(stored, 4) >= 128 AND left(filter::text, -16) <> set_byte(stored, 4, get_byte(stored, 4) - 128)::text
END
finds_nothing(
	$node,
	'SELECT name FROM old JOIN cases USING (name)'
	  . ' WHERE false = ANY (answers(old.filter, probes[1:members], key_type))',
	'values: every member is found');
finds_nothing(
	$node,
	'SELECT name FROM (SELECT name, rank() OVER (ORDER BY filter) FROM old) AS sorted'
	  . ' JOIN pinned USING (name) WHERE rank <> place',
	'values: the sort order');
is(sql($node, 'COPY (TABLE declarations) TO STDOUT') . "\n",
	slurp_file("$fixtures/declarations.tsv"), 'type modifiers');

for my $name (qw(transactional expiring typed both))
{
	sql($node, <<"END");
CREATE TABLE restored_$name (LIKE typed) USING bloomfilter;
\\copy restored_$name FROM $fixtures/$name.rows
END
	holds_keys($node, "restored_$name", 1000, "$name: its dumped rows");
}

my %files = map { $_ => sql($node, "SELECT pg_relation_filepath('$_')") }
  qw(transactional expiring typed number_keys files file_slices);

$files{transactional_vm} = "$files{transactional}_vm";
# The transactions of the pending keys must have committed here too.
sql($node, 'DO $$ BEGIN WHILE txid_current() < 5100 LOOP COMMIT; END LOOP; END $$');
put_files_in_place($node, map { ("$fixtures/$_.pages" => $files{$_}) } keys %files);


# In 1.1.0, bf.info counted the pages of pending keys in the size, and left those keys out of the fill.
my $unchanged_info = "(observed -> key) - '{size_bytes,fill,current_error_rate}'::text[]";

finds_nothing($node, changed_named_filters() . " AND name NOT LIKE '%both%'"
	  . " AND NOT CASE WHEN (name, key) = ('transactional', 'info') THEN value @> ($unchanged_info) ELSE false END",
	'the pages of named filters and of bf_keys');
is(sql($node, "SELECT bf.get('typed') = bf_agg(i, 2000, 0.01) FROM generate_series(1, 1000) AS i"),
	't', 'a non-scaling one has the bits of a value');

my $probes = 'SELECT count(*), sum(key * id), sum(key) FILTER (WHERE key - id IN (0, 1))'
  . ' FROM generate_series(1, 1000) AS key,'
  . ' LATERAL (SELECT id FROM files WHERE f @> key OFFSET 0) AS found';
my $by_index = 'SET enable_seqscan = off;';

sub slices_agree
{
	my ($test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(sql($node, "$by_index $probes"),
		sql($node, "SET enable_bitmapscan = off; SET enable_indexscan = off; $probes"), $test_name);
}

is(sql($node, 'SELECT count(*) FROM files'), 404, 'the indexed table has its rows');
like(sql($node, "$by_index EXPLAIN $probes"), qr/file_slices/, 'a query uses the old bf_slices');
slices_agree('the pages of bf_slices');

sql($node, add_keys($_, 1001, 2000)) for qw(transactional expiring typed);
sql(
	$node, q{
	INSERT INTO numbers SELECT generate_series(1001, 2000);
	INSERT INTO files SELECT id, file_filter(id) FROM generate_series(421, 600) AS id;
	DELETE FROM files WHERE id % 3 = 0;
	VACUUM files});
crash($node);
holds_keys($node, $_, 2000, "$_: the old pages take more keys, and recover from a crash")
  for qw(transactional expiring typed number_keys);
slices_agree('bf_slices: likewise');

done_testing();
