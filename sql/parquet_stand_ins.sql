-- A Parquet chunk without a usable filter is a maybe for every key, unless it has only nulls.
\pset format unaligned
\pset tuples_only on
CREATE TABLE hex_files (name text, hex text);
\copy hex_files FROM PROGRAM 'cd test/vectors/parquet_files && for f in unusable_* unproven_* nulls.* bad_header.* bad_length.* odd_zero_offset.* others_duckdb.* orders/*; do printf "%s\t" ${f%.*}; od -An -v -tx1 $f | tr -d " \n"; echo; done'
CREATE TABLE chunks AS
SELECT row_number() OVER (ORDER BY name, ordinality) AS id, name, row_group, column_name, filter
FROM hex_files, bf_import_parquet(decode(hex, 'hex')) WITH ORDINALITY chunk;
CREATE FUNCTION filter_of(file text, col text) RETURNS bloomfilter
RETURN (SELECT filter FROM chunks WHERE (name, column_name, row_group) = (file, col, 0));

-- Only the good filters have a key type, and rule out an id that no file holds.
SELECT name, column_name, key_type, filter @> 5, filter @> 1000
FROM chunks, bf_info(filter) WHERE row_group = 0 ORDER BY id;

-- Every way to probe, with keys of several types, also after a trip through text.
SELECT f @> 'x', f @> 1.5, f @> '12:00'::time, f @> 'x  '::char(3), f @> (1, 'a'), '\x00'::bytea <@ f,
       bf_contains_any(f, '{2024-01-01}'::date[]), bf_contains_all(f, '{a,b}'::text[]),
       bf_contains_each(f, '{1,NULL}'::int[]), f @> NULL::int IS NULL, bf_cardinality IS NULL
FROM (VALUES (filter_of('orders/2024-03', 'id')), (filter_of('others_duckdb', 'time')),
             (filter_of('nulls', 'untyped'))) v (stored),
     CAST(stored::text AS bloomfilter) f, LATERAL (SELECT (bf_info(f)).cardinality) c (bf_cardinality);

-- One call meets stand-ins and ordinary filters in turn.
SELECT bf_contains_each(f, ARRAY[(1, 'a'), (2, 'b')])
FROM (VALUES (bf_create(9) || (1, 'a')), (filter_of('orders/2024-03', 'id')),
             (bf_create(9) || (2, 'b')), (filter_of('nulls', 'typed'))) v (f);

-- A union with a stand-in finds every key, whatever the sizes. An intersection is the other filter.
CREATE VIEW samples AS
SELECT filter_of('orders/2024-01', 'id') AS good, filter_of('orders/2024-03', 'id') AS maybe,
       filter_of('nulls', 'untyped') AS never;
SELECT good | maybe = maybe, maybe | good = maybe, maybe | maybe = maybe, good & maybe = good,
       maybe & good = good, good | never = good, never | good = good, (good & never) @> 100,
       (maybe | filter_of('others_duckdb', 'time')) @> 1000
FROM samples;
SELECT bf_union_agg(filter ORDER BY id) @> 305, bf_union_agg(filter ORDER BY id DESC) @> 305
FROM chunks WHERE name LIKE 'orders%' AND column_name = 'id';

-- A stand-in takes keys without becoming overfull, and is a maybe in other programs too.
SELECT maybe || 1 = maybe, never || 'a' = maybe, bf_import('parquet', bf_export(maybe), 'int8') @> 1
FROM samples;

-- An index gives the rows of a scan.
CREATE INDEX chunks_filter ON chunks USING bf_slices (filter);
INSERT INTO chunks SELECT id + 100, name, row_group, column_name, filter FROM chunks;
CREATE VIEW matches AS
SELECT (SELECT array_agg(id ORDER BY id) FROM chunks WHERE filter @> 105 AND column_name <> 'shop'),
       (SELECT count(*) FROM chunks WHERE bf_contains_any(filter, '{5,1000}'::int[])) AS with_any,
       (SELECT count(*) FROM chunks WHERE bf_contains_all(filter, '{105,1000}'::int[])) AS with_all;
SET enable_bitmapscan = off;
SET enable_indexscan = off;
CREATE TABLE scanned AS TABLE matches;
RESET enable_bitmapscan;
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT id FROM chunks WHERE bf_contains_any(filter, '{5,1000}'::int[]);
SELECT with_any, with_all, m::text = (SELECT s::text FROM scanned s) FROM matches m;
RESET ALL;

DROP VIEW samples, matches;
DROP FUNCTION filter_of;
DROP TABLE hex_files, chunks, scanned;
