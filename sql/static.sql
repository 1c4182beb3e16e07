-- Static filters. test/unit/test_static.c measures their rates and sizes, and pins their bytes.
CREATE TABLE keys AS SELECT generate_series(1, 30000) AS i;
CREATE TABLE lists AS
SELECT n, (SELECT bf_static_agg(i, 0.01) FROM keys WHERE i <= n) AS f FROM unnest('{1,900,30000}'::int[]) n;
SELECT kind, key_type, capacity, error_rate, layers, bits, hashes, size_bytes, cardinality,
       round(current_error_rate::numeric, 5) AS rate, length(f::bytea) AS length, bf_cardinality(f)
FROM lists, bf_info(f) ORDER BY n;
SELECT n, count(*) FILTER (WHERE i <= n AND NOT f @> i) AS lost, count(*) FILTER (WHERE f @> -i) AS strangers
FROM lists, keys GROUP BY n ORDER BY n;
SELECT f AS small FROM lists WHERE n = 900 \gset

-- The bytes depend only on the set of keys and the rate.
SELECT f = (SELECT bf_static_agg(i, 0.01 ORDER BY i DESC) FROM keys) AS reversed,
       f = (SELECT bf_static_agg(i::numeric, 0.01) FROM keys, generate_series(1, 3)) AS repeated,
       f = (SELECT bf_static_agg(nullif(i, 0), 0.01) FROM generate_series(0, 30000) i) AS with_null,
       f = (SELECT bf_static_agg(i, 0.01) FROM keys WHERE i > 1) AS one_less
FROM lists WHERE n = 30000;
SELECT bf_static_agg(i) = bf_static_agg(i, 0.001) AS default_rate,
       bf_static_agg(i) FILTER (WHERE i < 0) = bf_create_scalable() AS no_rows,
       bf_static_agg(NULL::int) = bf_create_scalable() AS only_nulls,
       bf_static_agg(i) @> 7 AND bf_agg(i) @> 7 AS shares_its_state_with_bf_agg
FROM keys;
SELECT i, bf_contains_each(bf_static_agg(i, 1e-9) OVER (ORDER BY i), '{1,2,3}') AS so_far
FROM generate_series(1, 3) i;

-- Every rate that bf_agg accepts, and no other.
SELECT rate, hashes, current_error_rate <= rate AS kept,
       bf_contains_all(f, ARRAY(SELECT generate_series(1, 3000))) AS whole
FROM unnest('{0.999,0.5,0.25,1e-9,1e-18}'::float8[]) rate,
     LATERAL (SELECT bf_static_agg(i, rate) FROM keys WHERE i <= 3000) built (f), bf_info(f);
SELECT bf_static_agg(1, 1e-19);
SELECT bf_static_agg(1, 1);
SELECT bf_static_agg(1, NULL);
SELECT bf_static_agg(i, 0.1 / i) FROM keys;

-- Every key family.
CREATE FUNCTION family_of(member anyelement, stranger anyelement) RETURNS text AS $$
    SELECT (bf_info(f)).key_type FROM (SELECT bf_static_agg(member, 1e-9)) built (f)
    WHERE f @> member AND NOT f @> stranger AND f::text::bloomfilter = f $$ LANGUAGE sql;
SELECT * FROM (VALUES
    (family_of('a'::text, 'b')), (family_of('a'::bytea, 'b')), (family_of(1.5, 2.0)),
    (family_of(1::real, 2::real)), (family_of(1::float8, '2')), (family_of(md5('a')::uuid, md5('b')::uuid)),
    (family_of('::1'::inet, '::2')), (family_of(true, false)), (family_of('epoch'::date, 'infinity')),
    (family_of('epoch'::timestamp, 'infinity')), (family_of('epoch'::timestamptz, 'infinity')),
    (family_of('{"a": 1}'::jsonb, '{}')), (family_of('1 day'::interval, '2 days')),
    (family_of('10:00'::time, '11:00')), (family_of('08002b010203'::macaddr, '08002b010204')),
    (family_of('08002b0102030405'::macaddr8, '08002b0102030406'))) working (family);
SELECT (bf_info(f)).key_type, f @> (7, 'x'::text) AS member, f @> (7, 'y'::text) AS stranger,
       f::bytea::bloomfilter = f AS keeps_its_shape
FROM (SELECT bf_static_agg((i, 'x'::text), 1e-9) FROM keys) built (f);
SELECT :'small'::bloomfilter @> '42' AS untyped_key;
SELECT :'small'::bloomfilter @> true;

-- Every way to probe gives the same answers: by slices, cached, in arrays, scanned and indexed.
CREATE VIEW answers AS
SELECT n, count(*), sum(i) FROM lists, LATERAL (SELECT i FROM keys WHERE i % 7 = 0 AND f @> i * 3) found
GROUP BY n ORDER BY n;
TABLE answers;
SET bloomfilter.cache_size = 0;
TABLE answers;
RESET bloomfilter.cache_size;
SELECT n, count(*), sum(i)
FROM lists, LATERAL (SELECT array_agg(i), bf_contains_each(f, array_agg(i * 3)) FROM keys WHERE i % 7 = 0) a (keys, found),
     unnest(keys, found) each (i, is_found)
WHERE is_found GROUP BY n ORDER BY n;
SELECT bf_contains_any(f, '{-1,5}') AS any, bf_contains_all(f, '{-1,5}') AS all FROM lists WHERE n = 900;
ANALYZE keys, lists;
DO $$
DECLARE plan json;
BEGIN
    EXPLAIN (ANALYZE, FORMAT json) SELECT FROM keys WHERE (SELECT f FROM lists WHERE n = 900) @> i INTO plan;
    ASSERT (plan->0->'Plan'->>'Keys Tested Ahead')::int > 29000, plan;
END $$;
SELECT count(*) AS scanned FROM keys WHERE (SELECT f FROM lists WHERE n = 900) @> i;
SELECT count(*) FILTER (WHERE :'small'::bloomfilter @> i) AS row_by_row FROM keys;
INSERT INTO lists VALUES (0, bf_create(10) || 500);
CREATE INDEX ON lists USING bf_slices (f);
INSERT INTO lists SELECT 2, bf_static_agg(i) FROM keys WHERE i IN (500, 501);
SET enable_seqscan = off;
EXPLAIN (COSTS off) SELECT n FROM lists WHERE f @> 500;
SELECT array_agg(n ORDER BY n) AS indexed FROM lists WHERE f @> 500;
RESET enable_seqscan;

-- One probe reads a few buffers, however large the filter.
CREATE TABLE large AS SELECT bf_static_agg(i, 1e-18) AS f FROM generate_series(1, 150000) i;
CREATE FUNCTION buffers(key int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
    PERFORM f @> key FROM large;
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT json) SELECT f @> $1 FROM large' INTO plan USING key;
    RETURN (plan->0->'Plan'->>'Shared Hit Blocks')::int + (plan->0->'Plan'->>'Shared Read Blocks')::int;
END $$;
SELECT max(buffers(i)) <= 16 AS few_buffers FROM generate_series(-50, 50) i;

-- It is written, read, compared and hashed like any other filter.
SELECT f::text::bloomfilter = f AS text, f::bytea::bloomfilter = f AS bytea,
       bf_compact(f)::bytea = f::bytea AS already_compact,
       bf_hash(f) = bf_hash(f::text::bloomfilter) AS hashed, f > bf_create(10) || 1 AS ordered
FROM large;
SELECT count(DISTINCT f) FROM (TABLE lists UNION ALL TABLE lists) twice;

-- It cannot be changed or combined, not even with an empty filter or on its own.
SELECT f || 1 FROM large;
\set VERBOSITY terse
SELECT bf_add_all(f, '{1}'::int[]) FROM large;
SELECT bf_add_agg(f, 1) FROM large;
SELECT f | f FROM large;
SELECT bf_create_scalable() | f FROM large;
SELECT f & bf_create(10) FROM large;
SELECT bf_union_agg(f) FROM large;
SELECT bf_intersect_agg(f) FROM large;
SELECT bf_overlap(f, f) FROM large;
SELECT bf_similarity(f, f) FROM large;
SELECT bf_flatten(f) FROM large;
SELECT bf.reserve('old_name', 0.01, 900, nonscaling => true);
SELECT bf.merge('old_name', :'small');
SELECT bf.drop('old_name');
\set VERBOSITY default
SELECT f - 1 FROM large;
SELECT bf.merge('new_name', f) FROM large;
SELECT bf_export(f) FROM large;
SELECT bf_export_redis(f) FROM large;
SELECT f::bloomfilter(900, 0.01) FROM lists WHERE n = 900;

-- A table of offsets that was damaged on disk is an error, however the filter is read.
CREATE CAST (bytea AS varbit) WITHOUT FUNCTION;
CREATE CAST (varbit AS bloomfilter) WITHOUT FUNCTION;
CREATE TABLE damaged AS
SELECT n, overlay(substr(f::bytea, 1, length(f::bytea) - 8)
                  PLACING decode(repeat('ffffff7f', (n + 1023) / 1024), 'hex') FROM 88 + 4 + 1)::varbit::bloomfilter AS f
FROM lists WHERE n IN (900, 30000);
DROP CAST (bytea AS varbit);
DROP CAST (varbit AS bloomfilter);
SELECT f @> 1 AS by_slices FROM damaged WHERE n = 30000;
SELECT bf_contains_all(f, ARRAY(TABLE keys)) AS loaded FROM damaged WHERE n = 30000;
SELECT f @> 1 AS in_its_row FROM damaged WHERE n = 900;
SELECT f @> 1 AS after_a_sound_one FROM (TABLE lists UNION ALL TABLE damaged OFFSET 0) both_tables WHERE n = 900;
SELECT bf_cardinality(f) FROM damaged WHERE n = 900;
SELECT f::text FROM damaged WHERE n = 30000;

DROP VIEW answers;
DROP TABLE keys, lists, large, damaged;
DROP FUNCTION family_of, buffers;
