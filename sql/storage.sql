-- Every way of storing a filter gives the same answers.
SET bloomfilter.lookahead = off;
-- These filters have few keys. They are stored as release 1.0 did it, so that they stay large.
\set ECHO none
\i test/as_1_0.sql
\set ECHO all
CREATE TABLE stored (id serial, f bloomfilter);
CREATE TABLE compressed (LIKE stored);
ALTER TABLE compressed ALTER f SET STORAGE extended;

INSERT INTO stored (f)
SELECT as_1_0(bf_add_all(f, ARRAY(SELECT generate_series(1, keys))))
FROM (VALUES (bf_create(10), 5), (bf_create(10), 6), (bf_create(500), 7), (bf_create(500), 8),
             (bf_create(20000), 9), (bf_create(20000), 10), (bf_create(20000), 0),
             (bf_create(3000000), 300), (bf_create_counting(1000000), 310),
             (bf_create_scalable(3, 1e-6, 1), 320), (bf_create_scalable(100, 1e-6, 1000), 330))
    v (f, keys);
INSERT INTO compressed SELECT id, as_1_0(f) FROM stored;
SELECT id, pg_column_size(s.f) AS size, pg_column_size(c.f) < pg_column_size(s.f) / 2 AS compressed
FROM stored s JOIN compressed c USING (id) ORDER BY id;

-- OFFSET 0 makes the filter change from one row to the next.
CREATE VIEW answers AS
SELECT array_agg(found ORDER BY id) AS found FROM (
    SELECT id, count(*) FILTER (WHERE f @> key) AS found
    FROM (SELECT * FROM generate_series(1, 800) key,
          LATERAL (SELECT id, f FROM stored UNION ALL SELECT id + 100, f FROM compressed
                   WHERE key > 0 OFFSET 0) filters) pairs
    GROUP BY id) counts;
TABLE answers;
SET bloomfilter.cache_size = '100kB';
SELECT id, count(*) FILTER (WHERE f @> key) AS by_slices
FROM stored, generate_series(1, 800) key WHERE id >= 5 GROUP BY id ORDER BY id;
SET bloomfilter.cache_size = '50kB';
SELECT count(*) FILTER (WHERE a.f @> key) AS first, count(*) FILTER (WHERE b.f @> key) AS second
FROM stored a, stored b, generate_series(1, 100) key WHERE a.id = 5 AND b.id = 6;
RESET bloomfilter.cache_size;

-- One probe reads a few buffers, however large the filter.
CREATE FUNCTION buffers(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
    EXECUTE query;
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT json) ' || query INTO plan;
    RETURN (plan->0->'Plan'->>'Shared Hit Blocks')::int + (plan->0->'Plan'->>'Shared Read Blocks')::int;
END $$;
SELECT buffers('SELECT f @> 1 FROM stored WHERE id = 8') <= 12 AS one_probe,
       buffers('SELECT count(f @> i) FROM stored, generate_series(1, 20000) i WHERE id = 8') < 4000
           AS many_probes_load_it;

-- Many stored filters, each probed once.
CREATE TABLE many AS SELECT i, as_1_0(bf_create(2000) || i) AS f FROM generate_series(1, 1500) i;
SELECT count(*) FILTER (WHERE f @> i) AS own, count(*) FILTER (WHERE f @> i + 1) AS others FROM many;

-- A join that cycles through them reads each once if their bytes fit, however many they are.
CREATE FUNCTION cycle(rounds int, condition text DEFAULT 'f @> key') RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT sum((SELECT count(*) FROM many WHERE %s)) FROM generate_series(1, %s) key',
                  condition, rounds) $$;
SELECT buffers(cycle(10)) < 1.1 * buffers(cycle(1)) AS read_once;

-- If they do not fit, it still hits some: also with two probes a row, and if few headers fit.
SET bloomfilter.cache_size = 0;
SELECT buffers(cycle(10)) AS uncached, buffers(cycle(10, 'f @> key OR f @> -key')) AS uncached_twice \gset
SET bloomfilter.cache_size = '4MB';
SELECT buffers(cycle(10)) < 0.5 * :uncached AS one_probe,
       buffers(cycle(10, 'f @> key OR f @> -key')) < 0.5 * :uncached_twice AS two_probes;
UPDATE many SET f = as_1_0(bf_create(10000) || i);
SET bloomfilter.cache_size = '400kB';
SELECT buffers(cycle(10)) < 0.95 * :uncached AS few_headers;
UPDATE many SET f = as_1_0(bf_create(2000) || i);

-- A filter that is probed often gets into a full cache, even while such a join goes on.
SET bloomfilter.cache_size = '1MB';
SELECT buffers(cycle(10, 'f @> key OR (SELECT f FROM stored WHERE id = 5) @> -i'))
       - buffers(cycle(10)) < 3000 AS hot_filter_gets_in;

-- The limit holds, for a compressed filter too, which is still not read again for each row.
CREATE FUNCTION cache_kb(after boolean) RETURNS numeric LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT sum(total_bytes) / 1024 FROM pg_backend_memory_contexts WHERE name ~ '^bloomfilter cache');
END $$;
SELECT cache_kb(bool_and(f @> i)) BETWEEN 900 AND 1100 AS many_filters FROM many;
SELECT cache_kb(bool_and(f @> key)) < 100 AS compressed, count(*) FILTER (WHERE f @> key) AS found
FROM compressed, generate_series(1, 800) key WHERE id = 8;
SELECT buffers('SELECT count(f @> i) FROM compressed, generate_series(1, 500) i WHERE id = 8') < 100
           AS decompressed_once;
SELECT key, ARRAY(SELECT f @> key FROM compressed WHERE id BETWEEN 8 AND 10 ORDER BY id) AS taking_turns
FROM generate_series(300, 330, 10) key;
RESET bloomfilter.cache_size;
DROP FUNCTION cycle, cache_kb;

-- bf_add_agg compares stored filters by their pointers, in a window too.
SELECT buffers('SELECT bf_add_agg(f, i) IS NULL FROM stored, generate_series(1, 200) i WHERE id = 8') < 2000
           AS read_once,
       buffers('SELECT bf_add_agg(f, i) OVER () IS NULL FROM stored, generate_series(1, 200) i WHERE id = 5') < 100
           AS in_window;

-- A call site that outlives an UPDATE, a rollback or a commit sees the current filter.
DO $$
DECLARE filter bloomfilter;
BEGIN
    FOR key IN 1001..1006 LOOP
        BEGIN
            UPDATE stored SET f = as_1_0(f || key) WHERE id = 5 RETURNING f INTO filter;
            ASSERT (SELECT bool_and(f @> key) FROM stored, generate_series(1, 20) WHERE id = 5);
            ASSERT filter @> key;
            PERFORM 1 / (key % 2);
        EXCEPTION WHEN division_by_zero THEN
            ASSERT NOT (SELECT f @> key FROM stored WHERE id = 5);
        END;
        IF key % 3 = 0 THEN COMMIT; END IF;
    END LOOP;
END $$;

-- No function writes to its argument.
CREATE TABLE before AS SELECT id, md5(f::bytea) FROM stored;
BEGIN READ ONLY;
SELECT count(f || 99999) AS added, count(bf_add_all(f, '{99998}')) AS added_all,
       count(f | (bf_create(10) || 7)) FILTER (WHERE id <= 2) AS united,
       count(f & (bf_create(10) || 7)) FILTER (WHERE id <= 2) AS intersected,
       count(f - 1) FILTER (WHERE id = 9) AS removed
FROM stored;
SELECT bf_cardinality(bf_union_agg(f)) AS united, bf_contains_each(bf_intersect_agg(f), '{5,6}') AS intersected
FROM stored WHERE id <= 2;
COMMIT;
SELECT bool_and(md5(f::bytea) = md5) AS unchanged FROM stored JOIN before USING (id);

-- A variable is changed in place, but not its copies, and not by a call that fails.
DO $$
DECLARE
    f bloomfilter := bf_create_scalable(1, 1e-9, 1) || 1;
    copy bloomfilter := f;
BEGIN
    f := bf_add(f, 2);
    ASSERT f @> 2 AND NOT copy @> 2;
    copy := f;
    BEGIN
        f := bf_add_all(f, '{3,4,five}');
    EXCEPTION WHEN invalid_text_representation THEN
        ASSERT f = copy;
    END;
    f := bf_add_all(f, ARRAY(SELECT generate_series(3, 1024)));
    copy := f;
    BEGIN
        f := bf_add(f, 1025);
    EXCEPTION WHEN program_limit_exceeded THEN
        RAISE NOTICE '%; unchanged: %', SQLERRM, f = copy;
    END;
END $$;

DROP VIEW answers;
DROP TABLE stored, compressed, many, before;
DROP FUNCTION buffers;
DROP FUNCTION as_1_0, plain_body, little_endian;
DROP CAST (bytea AS varbit);
DROP CAST (varbit AS bloomfilter);
