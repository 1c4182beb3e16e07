# pg_dump and restore, which run with an empty search_path, with the extension in its own schema.
use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('restore');
my $directory = PostgreSQL::Test::Utils::tempdir;

sql($node, 'CREATE DATABASE original');
sql($node, <<'END', 'original');
CREATE SCHEMA "Bloom filters";
CREATE EXTENSION bloomfilter SCHEMA "Bloom filters";
SET search_path = public, "Bloom filters";

CREATE TABLE articles (
	id int PRIMARY KEY,
	tags text[],
	tag_filter bloomfilter GENERATED ALWAYS AS (bf_add_all(bf_create(10, 1e-6), tags)) STORED,
	readers bloomfilter DEFAULT bf_create_scalable() || 0 CHECK (readers @> 0),
	CHECK (NOT bf_contains(bf_create(10, 1e-6) || 'spam', tags[1])));
CREATE INDEX ON articles (tag_filter);
CREATE INDEX ON articles USING hash (tag_filter);
CREATE INDEX ON articles (id) WHERE tag_filter @> 'tag 7';
INSERT INTO articles SELECT i, ARRAY['tag ' || i, 'all'] FROM generate_series(1, 100) AS i;

CREATE MATERIALIZED VIEW summary AS
SELECT bf_agg(id) AS ids, bf_agg(id, 100000, 0.001) AS roomy, bf_static_agg(id) AS static_ids,
	bf_union_agg(tag_filter) FILTER (WHERE id <= 5) AS first_tags
FROM articles;
CREATE VIEW shared AS SELECT (ids | ids) & ids AS ids, (bf_info(roomy)).capacity FROM summary;

SELECT bf.madd('seen', ARRAY(SELECT generate_series(1, 1000)));
END

my $contents = <<'END';
SELECT md5(string_agg(articles::text, '' ORDER BY id)) FROM articles;
SELECT md5(summary::text) FROM summary;
SELECT md5(shared::text) FROM shared;
SELECT md5(bf.get('seen')::text);
END
my $original = sql($node, $contents, 'original');

my %restore_command = (
	plain => [qw(psql -X -v ON_ERROR_STOP=1 -d plain -f)],
	custom => [qw(pg_restore --exit-on-error -j 2 -d custom)]);

for my $format (sort keys %restore_command)
{
	my $dump = "$directory/$format";

	sql($node, "CREATE DATABASE $format");
	$node->command_ok([ 'pg_dump', "--format=$format", '-f', $dump, 'original' ], "$format: dump");
	$node->command_checks_all([ @{ $restore_command{$format} }, $dump ],
		0, [qr/^/], [qr/\A\z/], "$format: restore");
	is(sql($node, $contents, $format), $original, "$format: the same bytes");
	is( sql($node, q{INSERT INTO articles VALUES (0, '{new}')
		RETURNING "Bloom filters".bf_contains(tag_filter, 'new')}, $format),
		't', "$format: the generated column works");
	fails_like($node, "INSERT INTO articles VALUES (-1, '{spam}')",
		qr/23514/, "$format: the constraint works", $format);
}

done_testing();
