-- A filter is stored as its array or as a list of its set bits, and every call gives the same
-- answers for both. as_1_0() stores the whole array, as release 1.0 did, to compare with.
\set ECHO none
\i test/as_1_0.sql
\set ECHO all
CREATE FUNCTION keys(first int, last int) RETURNS int[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT generate_series(first, last)) $$;

-- Some of these are overfull on purpose.
SET bloomfilter.allow_overfull = on;
CREATE TABLE twins AS
SELECT row_number() OVER (ORDER BY kind, capacity, n)::int AS id, kind, capacity, n, f, as_1_0(f) AS old
FROM (VALUES ('fixed', 30), ('fixed', 3000), ('fixed', 100000), ('counting', 3000), ('scalable', 3000))
         shapes (kind, capacity),
     unnest('{0, 1, 20, 500, 4000}'::int[]) n,
     LATERAL (SELECT bf_add_all(CASE kind WHEN 'fixed' THEN bf_create(capacity)
                                          WHEN 'counting' THEN bf_create_counting(capacity)
                                          ELSE bf_create_scalable(capacity) END, keys(1, n)) OFFSET 0) made (f)
WHERE n <= 2 * capacity;
SELECT kind, capacity, n, pg_column_size(f) AS stored, pg_column_size(old) AS in_1_0,
       length(f::bytea) AS written, pg_column_size(bf_compact(old)) AS shrunk
FROM twins ORDER BY id;

SELECT bool_and(f = old) AS equal, bool_and(bf_compact(old) = f) AS shrunk_equal,
       bool_and(f::text = old::text AND f::bytea = old::bytea) AS written,
       bool_and(bf_hash(f) = bf_hash(old) AND bf_hash(f) = hash_array(ARRAY[plain_body(f)]) - 31) AS hash,
       bool_and(bf_info(f) = bf_info(old)) AS info,
       bool_and(f::text::bloomfilter = f AND f::bytea::bloomfilter = f) AS read_back,
       bool_and(pg_column_size(old::bytea::bloomfilter) <= pg_column_size(f) + 4) AS input_shrinks
FROM twins;

-- The order is that of the plain bytes: by length, and then by content.
CREATE VIEW sorted AS
SELECT g, plain_body(g) AS bytes
FROM (SELECT f FROM twins WHERE capacity < 100000 UNION ALL SELECT old FROM twins WHERE capacity = 30
      UNION ALL SELECT bf_create(30) || i || 7 FROM generate_series(1, 60) i OFFSET 0) every (g);
WITH s AS MATERIALIZED (TABLE sorted)
SELECT count(*) AS pairs, bool_and(bf_cmp(a.g, b.g) = sign(btrecordcmp((length(a.bytes), a.bytes), (length(b.bytes), b.bytes)))) AS same_order
FROM s a, s b;

-- Probes agree even in their false positives: in memory, by slices, from the cache and unpacked.
CREATE TABLE probes AS SELECT generate_series(1, 6000) AS key;
CREATE VIEW disagreements AS
SELECT sum((SELECT count(*) FROM probes WHERE (f @> key) <> (old @> key))) AS singly,
       count(*) FILTER (WHERE bf_contains_each(f, keys(480, 520)) <> bf_contains_each(old, keys(480, 520))
                           OR bf_contains_each(f, keys(1, 6000)) <> bf_contains_each(old, keys(1, 6000))) AS by_array,
       count(*) FILTER (WHERE (SELECT sum(key) FROM probes WHERE f @> key)
                        IS DISTINCT FROM (SELECT sum(key) FROM probes WHERE old @> key)) AS in_scan,
       count(*) FILTER (WHERE NOT bf_contains_all(f, keys(1, n))) AS lost
FROM twins;
TABLE disagreements;
SET bloomfilter.cache_size = 0;
TABLE disagreements;
RESET bloomfilter.cache_size;

-- Changes agree, whichever form each side has.
SELECT bool_and((f || -1) = (old || -1)) AS add,
       bool_and(bf_add_all(f, keys(-300, 300)) = bf_add_all(old, keys(-300, 300))) AS add_all,
       bool_and(f - 1 = old - 1 AND bf_flatten(f) = bf_flatten(old)) FILTER (WHERE kind = 'counting') AS remove
FROM twins;
CREATE TABLE pairs AS
SELECT a.f AS a, a.old AS old_a, b, as_1_0(b) AS old_b
FROM twins a JOIN twins empty ON (empty.kind, empty.capacity, empty.n) = (a.kind, a.capacity, 0),
     unnest('{0, 10, 11, 600, 5000}'::int[]) last, LATERAL (SELECT bf_add_all(empty.f, keys(10, last)) OFFSET 0) made (b)
WHERE a.kind <> 'scalable';
SELECT count(*), bool_and(a | b = old_a | old_b AND a | old_b = old_a | old_b AND old_a | b = old_a | old_b) AS unite,
       bool_and(a & b = old_a & old_b AND a & old_b = old_a & old_b AND old_a & b = old_a & old_b) AS intersect
FROM pairs;
RESET bloomfilter.allow_overfull;

-- Aggregates pass from a list to an array at any point, and give the same filter.
SELECT n, bf_agg(i % n, 200000, 0.001) = bf_add_all(as_1_0(bf_create(200000) || 0), keys(0, n - 1)) AS same
FROM unnest('{1, 30, 3000, 40000}'::int[]) n, generate_series(1, 40000) i GROUP BY n ORDER BY n;
CREATE TABLE days AS
SELECT i / 20 AS day, bf_agg(i % 9000, 200000, 0.001) AS f FROM generate_series(0, 19999) i GROUP BY 1;
SELECT last, bf_union_agg(f) = (SELECT bf_agg(i % 9000, 200000, 0.001) FROM generate_series(0, 20 * last + 19) i) AS united,
       bf_intersect_agg(f) FILTER (WHERE day % 450 = 0) = (SELECT f FROM days WHERE day = 0) AS intersected
FROM unnest('{0, 3, 40, 999}'::int[]) last JOIN days ON day <= last GROUP BY last ORDER BY last;
SELECT day, bf_cardinality(bf_union_agg(f) OVER (ORDER BY day)) AS so_far,
       bf_cardinality(bf_union_agg(f) OVER (ORDER BY day ROWS 1 PRECEDING)) AS two_days,
       (bf_info(bf_intersect_agg(f) OVER (ORDER BY day))).fill > 0 AS always,
       bf_cardinality(bf_agg(day, 200000, 0.001) OVER (ORDER BY day)) AS days
FROM days WHERE day < 4 ORDER BY day;
SELECT day % 2 AS odd, bf_cardinality(bf_union_agg(f)) FROM days WHERE day < 4 GROUP BY ROLLUP (1) ORDER BY 1;
SELECT bf_add_agg(g, i) = (bf_create(3000) || 1 || 2 || 3) AS either_form_is_one_filter
FROM twins, LATERAL (VALUES (f, 2), (old, 3), (bf_compact(old), 3)) v (g, i) WHERE (kind, capacity, n) = ('fixed', 3000, 1);

-- A variable that is probed between adds sees each key at once.
DO $$
DECLARE f bloomfilter := bf_create(20000, 1e-6);
BEGIN
    FOR key IN 1..1500 LOOP
        ASSERT NOT f @> key;
        f := bf_add(f, key);
        ASSERT f @> key;
        IF key % 100 = 1 THEN f := bf_union(f, f); f := bf_intersect(f, f); END IF;
    END LOOP;
    ASSERT f = bf_add_all(bf_create(20000, 1e-6), keys(1, 1500));
END $$;

-- Every filter that has the compact version is written in it.
SELECT what, get_byte(f::bytea, 2) AS version, f::text = f::bytea::text AND bf_send(f) = f::bytea AS one_spelling FROM (VALUES
    ('empty', bf_create(1000)), ('added to', bf_create(1000) || 1 || 2), ('full', bf_from_array(keys(1, 100))),
    ('emptied', (bf_create_counting(1000) || 1) - 1), ('scalable', bf_create_scalable(5) || 1),
    ('grown', bf_create_scalable(1) || 1 || 2 || 3), ('guava', bf_create_classic(64, 2) || 1)) v (what, f);

-- Release 1.1 stored the flag 128, which means nothing now.
SELECT bool_and(flagged = f AND bf_hash(flagged) = bf_hash(f) AND flagged::text = f::text AND flagged || 0 = f || 0) AS as_1_1
FROM twins, LATERAL (SELECT set_bit(substr(f::bytea, 1, length(f::bytea) - 8), 39, 1)::varbit::bloomfilter) v (flagged)
WHERE get_byte(f::bytea, 2) = 2 AND n <= capacity;

-- A large array of 1.0 is searched in slices, until it proves too full for that.
CREATE TABLE large AS
SELECT f, as_1_0(f) AS old FROM (VALUES (bf_create(1500000), 1), (bf_create(1500000), 3000), (bf_create_counting(400000), 500)) v (empty, n),
     LATERAL (SELECT bf_add_all(empty, keys(1, n)) OFFSET 0) made (f);
INSERT INTO large SELECT f, as_1_0(f) FROM (SELECT bf_agg(i, 600000, 0.001) FROM generate_series(1, 5000) i UNION ALL
                                            SELECT bf_agg(i, 600000, 0.001) FROM generate_series(1, 200000) i) made (f);
SELECT pg_column_size(old), pg_column_size(bf_compact(old)), old::bytea = f::bytea AS written FROM large;
DROP TABLE large;

SELECT (bf_create(1000) || 1) & (bf_create(1000) || 2) = bf_create(1000) AS emptied_list_is_new;

-- A row's shape is stored in the compact version too.
SELECT (bf_info(f::text::bloomfilter)).key_type, f::text::bloomfilter @> (7, 'ab'::text) AS found, length(f::bytea)
FROM bf_add(bf_create(100), (7, 'ab'::text)) f;

-- Named filters take lists, and give them back.
SELECT bf.merge('compact_test', f) FROM days WHERE day < 2;
SELECT bf.get('compact_test') = bf_union_agg(f) AS same, get_byte(bf.get('compact_test')::bytea, 2) AS version,
       pg_column_size(bf.get('compact_test')) < 48 + 16 * 40 AS small
FROM days WHERE day < 2;
SELECT bf.drop('compact_test');

-- Filters of 438 MiB are built, united, compared and probed without their arrays.
CREATE FUNCTION megabytes_in_use(anyelement) RETURNS numeric LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT sum(total_bytes) / 1e6 FROM pg_backend_memory_contexts);
END $$;
CREATE TABLE huge AS SELECT bf_agg(i, 250000000, 0.001) AS f FROM generate_series(1, 1000) i GROUP BY i % 50;
SELECT max(pg_column_size(f)) <= 48 + 16 * 20 AS small, count(DISTINCT f), count(*) FILTER (WHERE f @> 7) AS hold_7,
       bf_cardinality(bf_union_agg(f)) AS united, megabytes_in_use(bf_union_agg(f || 0) @> 7) < 50 AS little_memory
FROM huge;

-- One probe of a stored list reads its header, its directory and one slice.
CREATE FUNCTION buffers(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
    EXECUTE query;
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT json) ' || query INTO plan;
    RETURN (plan->0->'Plan'->>'Shared Hit Blocks')::int + (plan->0->'Plan'->>'Shared Read Blocks')::int;
END $$;
CREATE TABLE long_list AS SELECT bf_agg(i, 5000000, 0.001) AS f FROM generate_series(1, 200000) i;
SELECT max(buffers(format('SELECT f @> %s FROM long_list', i))) <= 12 AS one_probe FROM generate_series(1, 200) i;

-- A small stored filter is read once, and not first for its header.
CREATE TABLE small AS SELECT f FROM (SELECT bf_agg(i) FROM generate_series(1, 2000) i) one (f), generate_series(1, 300);
SELECT buffers('SELECT count(*) FROM small WHERE f @> 1') <= 4 * 300 AS read_once;

DROP VIEW sorted, disagreements;
DROP TABLE twins, probes, pairs, days, huge, long_list, small;
DROP FUNCTION keys, buffers, megabytes_in_use;
DROP FUNCTION as_1_0, plain_body, little_endian;
DROP CAST (bytea AS varbit);
DROP CAST (varbit AS bloomfilter);
