-- The index against the plain scan, for a seeded random mix of kinds, sizes and changes.
SET max_parallel_workers_per_gather = 0;
SET jit = off;
SET client_min_messages = error;
SET bloomfilter.allow_overfull = on;
SET maintenance_work_mem = '1MB';

-- A number below `range` that depends only on its arguments, and so is the same on every version.
CREATE FUNCTION pick(seed int, choice int, range int) RETURNS int IMMUTABLE LANGUAGE sql
RETURN (hashint8extended(seed, choice) & 2147483647) % range;

-- Keys are below 5,000, so most are in several rows. Filters range from empty to overfull.
CREATE FUNCTION random_filter(seed int) RETURNS bloomfilter IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
    keys bigint[] := ARRAY(SELECT pick(seed, i, 5000)
                           FROM generate_series(10, 8 + (2 ^ pick(seed, 1, 9))::int) i);
BEGIN
    RETURN CASE pick(seed, 2, 20)
        WHEN 0 THEN NULL
        WHEN 1 THEN (SELECT bf_agg(k, 0.01) FROM unnest(keys) k)
        WHEN 2 THEN bf_add_all(bf_create(1 + pick(seed, 3, 3000), 0.001), keys)
        WHEN 3 THEN bf_add_all(bf_create_counting(100, 0.01), keys)
        WHEN 4 THEN bf_add_all(bf_create_scalable(50, 0.01), keys)
        WHEN 5 THEN bf_add_all(bf_create_for('guava', 100, 0.01, 'int8'), keys)
        WHEN 6 THEN bf_add_all(bf_create_for('parquet', 300, 0.01, 'int8'), keys)
        WHEN 7 THEN bf_add_all(bf_create_for('parquet', 20000, 0.01, 'int4'), keys)
        WHEN 8 THEN bf_add_all(bf_create(20000, 1e-6), keys)
        WHEN 9 THEN bf_add_all(bf_create(100, 0.01), keys::float8[])
        WHEN 10 THEN bf_add_all(bf_create(2000, 0.01), keys)
        WHEN 11 THEN bf_add_all(bf_create(2000, 0.01), keys)
        WHEN 12 THEN bf_add_all(bf_create(20, 0.3), keys)
        ELSE bf_add_all(bf_create(100, 0.01), keys) END;
END $$;

CREATE TABLE mixed (id int, f bloomfilter) WITH (autovacuum_enabled = off);

CREATE FUNCTION rows_by(way text, condition text) RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
    searches bigint := pg_stat_get_xact_numscans('mixed_f'::regclass);
    result int[];
BEGIN
    PERFORM set_config('enable_' || other, (other = way)::text, true)
    FROM unnest('{seqscan, indexscan, bitmapscan}'::text[]) other;
    EXECUTE 'SELECT ARRAY(SELECT id FROM mixed WHERE ' || condition || ' ORDER BY id)' INTO result;
    ASSERT (pg_stat_get_xact_numscans('mixed_f'::regclass) > searches) = (way <> 'seqscan')
        OR (way = 'indexscan' AND condition LIKE '% OR %');
    RETURN result;
END $$;

CREATE FUNCTION compare(round int, OUT queries bigint, OUT found_rows bool, OUT wrong text[])
LANGUAGE sql AS $$
    SELECT count(*), sum(cardinality(expected)) > 0,
           array_agg(condition) FILTER (WHERE rows_by('indexscan', condition) <> expected
                                           OR rows_by('bitmapscan', condition) <> expected)
    FROM generate_series(round * 100, round * 100 + 3) seed,
         unnest(ARRAY['f @> %s', 'f @> ''%s''', 'f @> %s AND id > 0', 'f @> %s OR f IS NULL',
                      'bf_contains_any(f, ARRAY[%s, %s, NULL, 5000000000])',
                      'bf_contains_all(f, ARRAY[%s, %s])', 'f @>|? ARRAY[%s] AND id %% 16 = 0']) form,
         format(form, pick(seed, 1, 5000), pick(seed, 2, 5000)) condition,
         rows_by('seqscan', condition) expected
$$;

-- A build in several batches.
INSERT INTO mixed SELECT i, random_filter(i) FROM generate_series(1, 2500) i;
CREATE INDEX mixed_f ON mixed USING bf_slices (f);
SELECT * FROM compare(1);

-- Inserts, with the merges that they cause.
INSERT INTO mixed SELECT i, random_filter(i) FROM generate_series(2501, 4000) i;
SELECT * FROM compare(2);

-- A few dead rows are only marked. New rows then take their TIDs.
DELETE FROM mixed WHERE pick(id, 4, 10) = 0;
VACUUM mixed;
INSERT INTO mixed SELECT i, random_filter(i) FROM generate_series(4001, 4500) i;
SELECT * FROM compare(3);

-- Many dead rows make VACUUM rewrite the segments.
UPDATE mixed SET f = random_filter(-id) WHERE pick(id, 5, 3) = 0;
SELECT * FROM compare(4);
DELETE FROM mixed WHERE pick(id, 6, 2) = 0 OR id BETWEEN 1000 AND 2000;
VACUUM mixed;
SELECT * FROM compare(5);
SELECT reltuples = (SELECT count(*) FROM mixed) AS counts_its_rows FROM pg_class WHERE relname = 'mixed_f';

-- A filter that is larger than a log, and one that is too large to slice.
INSERT INTO mixed SELECT -capacity, bf_agg(k, capacity, 0.01)
FROM unnest(ARRAY[700000, 4000000]) capacity, generate_series(1, 600000) k GROUP BY capacity;
SELECT rows_by('indexscan', 'f @> 77777 AND id < 0');
VACUUM mixed;
SELECT * FROM compare(6);

-- Space is used again: replacing every row many times over does not make the index keep growing.
TRUNCATE mixed;
CREATE TABLE originals AS SELECT i AS id, random_filter(i) AS f FROM generate_series(1, 1500) i;
INSERT INTO mixed TABLE originals;
SELECT pg_relation_size('mixed_f') AS first_size \gset
\set ECHO none
SELECT statement FROM generate_series(1, 8) round,
     unnest(ARRAY[format('DELETE FROM mixed WHERE id %% 2 = %s', round % 2), 'VACUUM mixed',
                  format('INSERT INTO mixed SELECT * FROM originals WHERE id %% 2 = %s', round % 2)])
     WITH ORDINALITY steps (statement, step) ORDER BY round, step \gexec
\set ECHO all
SELECT pg_relation_size('mixed_f') < 2.5 * :first_size AS reuses_space;
SELECT * FROM compare(7);

DROP TABLE mixed, originals;
DROP FUNCTION compare, rows_by, random_filter, pick;
