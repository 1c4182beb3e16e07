# Values, named filters and indexes across major versions: pg_upgrade forward, and a dump backward.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use File::Basename;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $old_bindir = $ENV{BF_OLD_BINDIR} // die 'run this with "make test-upgrade"';
my @initdb = qw(--no-locale --encoding=UTF8 --data-checksums);
my $old = PostgreSQL::Test::Cluster->new('old', install_path => dirname($old_bindir));
my $new = PostgreSQL::Test::Cluster->new('new');

$_->init(extra => \@initdb) for $old, $new;
cmp_ok($old->pg_version, '<', $new->pg_version, 'the versions differ');

my $make_values = <<'END';
SELECT kind, bf_add_all(empty, ARRAY(SELECT generate_series(1, 5000))) AS filter
FROM (VALUES
	('fixed', bf_create(5000)),
	('toasted', bf_create(1000000)),
	('scalable', bf_create_scalable()),
	('counting', bf_create_counting(5000)),
	('classic', bf_create_classic(100000, 5)),
	('parquet', bf_create_for('parquet', 5000, 0.01, 'int4'))) AS kinds (kind, empty)
UNION ALL
SELECT kind, filter FROM (
	SELECT bf_static_agg(i), bf_agg((i, i::text)), bf_agg(to_jsonb(i)),
	       bf_compact(bf_agg(i, 1000000, 0.001) FILTER (WHERE i <= 10))
	FROM generate_series(1, 5000) AS i) AS made (a, b, c, d),
	LATERAL (VALUES ('static', a), ('rows', b), ('jsonb', c), ('compact', d)) AS kinds (kind, filter)
END
my $digests = <<'END';
SELECT kind, md5(filter::bytea) FROM filters ORDER BY kind;
SELECT name, bf.card(name), md5(bf.get(name)::bytea) FROM unnest('{grown,fixed,unlogged,expiring,typed}'::text[]) AS name;
SELECT name, transactional, ttl, key_type, indexed_table FROM bf.filters ORDER BY name;
SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'files'::regclass AND attname = 'f';
END
my @named = qw(grown fixed unlogged expiring transactional typed brief_queue);

# Gives rows to the tables of both indexes. File i holds the keys 10 i to 10 i + 9.
sub add_rows
{
	my ($first, $last) = @_;

	return qq{
		INSERT INTO numbers SELECT generate_series($first, $last);
		INSERT INTO files SELECT key / 10, bf_agg(key, 1000, 1e-9)
		FROM generate_series($first - 1, $last - 1) AS key GROUP BY 1;};
}

sub check_indexes
{
	my ($node, $last, $stage, $database) = @_;
	my $files = $last / 10;
	my $query = "SELECT count(*) FROM generate_series(0, $last - 1, 10) AS key,"
	  . ' LATERAL (SELECT FROM files WHERE f @> key OFFSET 0) AS found';

	holds_keys($node, 'number_keys', $last, "$stage: bf_keys has every key", $database);
	like(sql($node, "SET enable_seqscan = off; SET jit = off; EXPLAIN $query; $query", $database),
		qr/file_slices.*^$files\z/ms, "$stage: bf_slices finds every row");
	return;
}

$old->start;
sql($old, <<"END" . join '', map { add_keys($_, 1, 5000) } @named);
CREATE EXTENSION bloomfilter;
CREATE TABLE filters AS $make_values;
CREATE INDEX ON filters USING hash (filter);
SELECT bf.reserve('grown', 0.001, 100);
SELECT bf.reserve('fixed', 0.001, 100000, nonscaling => true);
SELECT bf.reserve('unlogged', 0.001, 5000, unlogged => true);
SELECT bf.create('expiring', 5000, ttl => '1 year');
SELECT bf.create('transactional', 5000, 1e-9, transactional => true);
BEGIN; SELECT bf.add('transactional', -1); ROLLBACK;
SELECT bf.create('typed', 5000, key_type => 'bigint');
SELECT bf.create('brief_queue', 5000, transactional => true, ttl => '1 year');
CREATE TABLE numbers (key int);
CREATE TABLE files (id int, f bloomfilter(1000, 1e-9, int));
${\ add_rows(1, 4000)}
CREATE INDEX number_keys ON numbers USING bf_keys (key) WITH (capacity = 5000);
CREATE INDEX file_slices ON files USING bf_slices (f);
${\ add_rows(4001, 5000)}
END
sql(
	$old, q{
	CREATE DATABASE enums;
	\c enums
	CREATE EXTENSION bloomfilter;
	CREATE TYPE kept AS ENUM ('a');
	CREATE TYPE renamed AS ENUM ('a');
	CREATE TABLE moods AS SELECT 'a'::kept, 'a'::renamed;
	CREATE INDEX by_kept ON moods USING bf_keys (kept);
	CREATE INDEX by_renamed ON moods USING bf_keys (renamed);
	ALTER TYPE kept ADD VALUE 'b';
	ALTER TYPE renamed RENAME VALUE 'a' TO 'z'});

my $before = sql($old, $digests);
$old->stop;

# pg_upgrade writes to its working directory.
chdir PostgreSQL::Test::Utils::tempdir or die "chdir: $!";
command_ok(
	[
		'pg_upgrade', '-b', $old_bindir, '-B', $ENV{BF_BINDIR}, '-d', $old->data_dir,
		'-D', $new->data_dir, '-s', $new->host, '-p', $old->port, '-P', $new->port
	],
	'pg_upgrade');

$new->start;
is(sql($new, $digests), $before, 'every filter has the same bytes after pg_upgrade');
is( sql($new, "SET enable_seqscan = off; SELECT count(*) FROM ($make_values) AS made"
		  . ' JOIN filters USING (kind, filter)'),
	10, 'the new server makes the same values');
is(sql($new, "SELECT bf.card('transactional'), bf.exists('transactional', -1)"),
	'5000|f', 'pending keys are still committed or rolled back');
sql($new, add_keys($_, 5001, 20000)) for @named;
holds_keys($new, $_, 20000, "$_ keeps its keys and takes more") for @named;
check_indexes($new, 5000, 'after pg_upgrade');
is(sql($new, "SELECT bf.exists('by_kept', 'a')", 'enums'), 't', 'an index of an enum still answers');
fails_like($new, "SELECT bf.exists('by_renamed', 'z')", qr/must be rebuilt/, 'unless a label was renamed', 'enums');
sql($new, add_rows(5001, 20000));
check_indexes($new, 20000, 'with more rows');

$new->command_ok([qw(pg_dump -f dump.sql postgres)], 'pg_dump on the new server');
$old->start;
sql($old, 'CREATE DATABASE restored');
# Servers before 17 lack this setting, which every newer dump has.
sql($old, slurp_file('dump.sql') =~ s/^SET transaction_timeout .*//mr, 'restored');
is(sql($old, $digests, 'restored'), sql($new, $digests), 'the old server restores the same bytes');
holds_keys($old, $_, 20000, "$_ answers on the old server", 'restored') for @named;
check_indexes($old, 20000, 'on the old server', 'restored');

chdir '/';
done_testing();
