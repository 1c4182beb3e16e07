-- Repeated calls do not pile up memory, in one long statement or in a PL/pgSQL loop.
-- The server's own caches are left out: they fill and empty as they please.
CREATE FUNCTION in_use() RETURNS numeric LANGUAGE sql AS $$
    SELECT sum(used_bytes) FROM pg_backend_memory_contexts WHERE name !~* 'cache|index info'
        OR name ~ 'bloomfilter' $$;
CREATE TABLE stored AS
SELECT 0 AS id, bf_create(300) || 1 AS f UNION ALL SELECT 1, bf_create(5000) || 1
UNION ALL SELECT 2, bf_create(400) || 1 UNION ALL SELECT 3, bf_create_counting(3000) || 1;
-- One is an array out of line, and the others are lists.
UPDATE stored SET f = bf_add_all(f, ARRAY(SELECT generate_series(2, 1500))) WHERE id = 1;
SELECT bf.reserve('leak_test', 0.01, 100000, unlogged => true);
SET bloomfilter.cache_size = 0;

-- Each expression is run 1,000 times with a new i, and with f taking turns among the filters.
CREATE FUNCTION leaks(expression text, OUT in_statement boolean, OUT in_loop boolean)
LANGUAGE plpgsql AS $outer$
BEGIN
    EXECUTE format($$
        SELECT max(used) FILTER (WHERE i = 1000) - max(used) FILTER (WHERE i = 200) > 8000 FROM (
            SELECT i, CASE WHEN (%s) IS NULL OR i IN (100, 200, 1000) THEN in_use() END AS used
            FROM generate_series(1, 1000) i, LATERAL (SELECT f FROM stored WHERE id = i %% 4 OFFSET 0) s
            OFFSET 0) samples$$, expression) INTO in_statement;
    EXECUTE format($format$
        CREATE OR REPLACE FUNCTION pg_temp.looping() RETURNS boolean LANGUAGE plpgsql AS $inner$
        DECLARE
            f bloomfilter;
            used numeric;
            used_before numeric;
        BEGIN
            FOR i IN 1..1000 LOOP
                SELECT stored.f INTO f FROM stored WHERE id = i %% 4;
                ASSERT (%s) IS NOT NULL;
                IF i IN (100, 200, 1000) THEN used_before := used; used := in_use(); END IF;
            END LOOP;
            RETURN used - used_before > 8000;
        END $inner$ $format$, expression);
    EXECUTE 'SELECT pg_temp.looping()' INTO in_loop;
END $outer$;

SELECT expression, leaks.* FROM unnest(ARRAY[
    'f @> i::numeric', 'bf_contains_each(f, ARRAY[i::text, NULL])', '(f || i) | f = f',
    'bf_info(bf_add_all(f, ARRAY[i]))', 'f::text::bloomfilter',
    '(SELECT bf_agg(j) || i FROM generate_series(i, i + 3) j)',
    '(SELECT bf_union_agg(f || j) FROM generate_series(i, i + 1) j)',
    $$bf_import('guava', bf_export(bf_create_classic(640, 3) || i), 'int8')$$,
    $$bf_create_for('pybloom3', 10, 0.01, 'int8') || i$$,
    $$bf.add('leak_test', i)$$, $$bf.mexists('leak_test', ARRAY[i, -i])$$]) expression,
    leaks(expression);

SELECT bf.drop('leak_test');
DROP TABLE stored;
DROP FUNCTION leaks, in_use;
