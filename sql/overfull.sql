-- An add or a union that would overfill a filter is an error, and never comes within the capacity.
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION numbers(first int, last int) RETURNS int[] PARALLEL SAFE
RETURN ARRAY(SELECT generate_series(first, last));
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(f) FROM (%s) AS result (f)', query);
    RETURN 'done';
EXCEPTION WHEN program_limit_exceeded THEN
    RETURN CASE WHEN SQLERRM ~ 'overfull' THEN 'overfull' WHEN SQLERRM ~ 'full' THEN 'full' ELSE SQLERRM END;
END $$;
CREATE FUNCTION empty(kind text, capacity int, rate float8) RETURNS bloomfilter
RETURN CASE kind WHEN 'fixed' THEN bf_create(capacity, rate)
                 WHEN 'counting' THEN bf_create_counting(capacity, rate)
                 WHEN 'nonscaling' THEN bf_create_for('redis', capacity, rate, 'int4', 0)
                 ELSE bf_create_for(kind, capacity, rate, 'int4') END;
CREATE TABLE kinds AS
SELECT unnest('{fixed, counting, guava, spark, parquet, pybloom4, redis, nonscaling}'::text[]) AS kind;
CREATE TABLE keys WITH (parallel_workers = 2) AS SELECT generate_series(1, 10000) AS i;

-- The errors, and then their remedies.
SELECT bf_agg(i, 1000, 0.001) FROM keys;
SELECT bf_add_all(bf_create_counting(1000), numbers(1, 2000));
SELECT bf_add_all(empty('guava', 1000, 0.01), numbers(1, 2000));
SELECT bf_agg(i, 5000, 0.001) FILTER (WHERE i <= 5000) | bf_agg(i, 5000, 0.001) FILTER (WHERE i > 5000) FROM keys;
SELECT (bf_info(f)).current_error_rate < 0.0011
FROM (SELECT bf_agg(i, 10000, 0.001), bf_agg(i), bf_add_agg(bf_create_scalable(1000), i),
             bf_agg(i, 10000, 0.001) FILTER (WHERE i <= 5000) | bf_agg(i, 10000, 0.001) FILTER (WHERE i > 5000)
      FROM keys) AS made (a, b, c, d), unnest(ARRAY[a, b, c, d]) AS f;

-- Every route, with every kind. pybloom and Redis refuse a key themselves, or grow.
CREATE FUNCTION one_by_one(f bloomfilter, keys int[]) RETURNS bloomfilter LANGUAGE plpgsql AS $$
DECLARE key int;
BEGIN
    FOREACH key IN ARRAY keys LOOP f := f || key; END LOOP;
    RETURN f;
END $$;
CREATE TABLE parts WITH (parallel_workers = 2) AS
SELECT kind, part, bf_add_all(empty(kind, 100, 0.01), numbers(100 * part, 100 * part + 99)) AS f
FROM kinds, generate_series(1, 20) AS part;
CREATE TABLE routes (route text, query text);
INSERT INTO routes VALUES
    ('bf_add', 'SELECT one_by_one(empty(%L, 100, 0.01), numbers(1, 2000))'),
    ('bf_add_all', 'SELECT bf_add_all(empty(%L, 100, 0.01), numbers(1, 2000))'),
    ('bf_add_agg', 'SELECT bf_add_agg(empty(%L, 100, 0.01), i) FROM keys WHERE i <= 2000'),
    ('bf_add_agg OVER', 'SELECT bf_add_agg(empty(%L, 100, 0.01), i) OVER (ORDER BY i / 50) FROM keys WHERE i <= 2000'),
    ('|', 'WITH RECURSIVE so_far (part, f) AS (SELECT 0, bf_create(1) UNION ALL SELECT p.part, s.f | p.f'
          ' FROM so_far s JOIN parts p ON p.part = s.part + 1 AND kind = %L) SELECT f FROM so_far'),
    ('bf_union_agg', 'SELECT bf_union_agg(f) FROM parts WHERE kind = %L'),
    ('bf_union_agg OVER', 'SELECT bf_union_agg(f) OVER (ORDER BY part) FROM parts WHERE kind = %L');
CREATE VIEW outcomes AS
SELECT route, outcome, string_agg(kind, ' ' ORDER BY kind)
FROM routes, kinds, outcome(format(query, kind)) GROUP BY 1, 2 ORDER BY 1, 2;
TABLE outcomes;

\set VERBOSITY sqlstate
SELECT count(f) FROM (SELECT bf_agg(i, 1000, 0.001) OVER (ORDER BY i) AS f FROM keys) AS running;
SELECT count(f) FROM (SELECT bf_agg(i, 1000, 0.001) AS f FROM keys GROUP BY ROLLUP (i % 10)) AS groups;
SELECT count(f) FROM (SELECT bf_agg(i, 1000, 0.001) OVER (ORDER BY i / 500 GROUPS 1 PRECEDING) AS f FROM keys) AS moving;

-- A declared column keeps its filter when a change is refused.
CREATE TABLE declared (id int PRIMARY KEY, f bloomfilter(100, 0.01, text) DEFAULT bf_create(1));
INSERT INTO declared VALUES (1);
UPDATE declared SET f = bf_add_all(f, numbers(1, 100)::text[]);
UPDATE declared SET f = bf_add_all(f, numbers(101, 300)::text[]);
INSERT INTO declared SELECT 1, bf_agg(i::text, 100, 0.01) FROM keys WHERE i BETWEEN 101 AND 200
ON CONFLICT (id) DO UPDATE SET f = declared.f | excluded.f;
SELECT f = (SELECT bf_agg(i::text, 100, 0.01) FROM keys WHERE i <= 100) FROM declared;

-- So does a variable, which PostgreSQL 18 changes in place.
DO $$
DECLARE
    f bloomfilter := bf_create(100, 0.01);
    taken text[] := '{}';
    refusals int := 0;
BEGIN
    FOR i IN 1..1000 LOOP
        BEGIN
            IF i % 2 = 0 THEN f := bf_add(f, i::text); ELSE f := f || i::text; END IF;
            taken := taken || i::text;
        EXCEPTION WHEN program_limit_exceeded THEN
            refusals := refusals + 1;
        END;
    END LOOP;
    ASSERT refusals > 800 AND taken[100] = '100';
    ASSERT f = bf_add_all(bf_create(100, 0.01), taken);
    ASSERT f = bf_add_all(f, taken) AND f = f || '1'::text AND (bf_info(f)).current_error_rate < 0.05;
END $$;

-- In parallel, the leader checks the whole. Workers that add keys outside an aggregate check too.
ANALYZE keys, parts;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
EXPLAIN (COSTS off) SELECT bf_agg(i, 6000, 0.001) @> 1 FROM keys;
EXPLAIN (COSTS off) SELECT bf_union_agg(f) FILTER (WHERE kind = 'fixed') @> 1 FROM parts;
EXPLAIN (COSTS off) SELECT i FROM keys WHERE i = 2 AND bf_add_all(bf_create(i), numbers(1, 500)) @> i;
SELECT bf_agg(i, 6000, 0.001) @> 1 FROM keys;
SELECT bf_union_agg(f) FILTER (WHERE kind = 'fixed') @> 1 FROM parts;
SELECT i FROM keys WHERE i = 2 AND bf_add_all(bf_create(i), numbers(1, 500)) @> i;

-- Any role may allow it.
CREATE ROLE regress_counter;
SET ROLE regress_counter;
SET bloomfilter.allow_overfull = on;
RESET ROLE;
DROP ROLE regress_counter;
SELECT bf_cardinality(bf_agg(i, 6000, 0.001)) BETWEEN 9800 AND 10200 FROM keys;
SELECT bf_union_agg(f) FILTER (WHERE kind = 'fixed') @> 100 FROM parts;
SELECT i FROM keys WHERE i = 2 AND bf_add_all(bf_create(i), numbers(1, 500)) @> i;
RESET parallel_setup_cost;
RESET min_parallel_table_scan_size;
RESET parallel_leader_participation;
SELECT route, string_agg FROM outcomes WHERE outcome <> 'done';
CREATE TABLE crowded AS SELECT bf_agg(i, 1000, 0.001) AS f FROM keys WHERE i <= 3000;

-- The setting counts when a key is added, and not when the filter was made.
DO $$
DECLARE f bloomfilter := one_by_one(bf_create(10), numbers(1, 500));
BEGIN
    RESET bloomfilter.allow_overfull;
    f := bf_add(f, 501);
END $$;
RESET bloomfilter.allow_overfull;

-- An overfull filter can be read, copied, probed and intersected, and NULLs are still skipped.
SELECT bf_contains_all(f, numbers(1, 3000)), f::text::bloomfilter(1000, 0.001) = f, bf_cardinality(f) > 2900,
       f & f = f, f || NULL::int = f, bf_add_all(f, '{}'::int[]) = f, f | NULL = f
FROM crowded;

-- It takes no key, even one that it reports, because it reports most keys that it never saw.
SELECT f || 1 FROM crowded;
SELECT f | f FROM crowded;
\set VERBOSITY default

-- Chance is largest in small filters. Each of these gets exactly its capacity in distinct keys.
CREATE TABLE small AS
SELECT empty, numbers(1000 * id, 1000 * id + capacity - 1) AS keys, capacity
FROM (SELECT row_number() OVER (ORDER BY kind, capacity, rate, trial)::int AS id, capacity, empty(kind, capacity, rate)
      FROM kinds, unnest('{1, 2, 3, 4, 5, 7, 10, 15, 25, 40, 100}'::int[]) AS capacity,
           unnest('{0.99, 0.75, 0.5, 0.35, 0.17, 0.1, 0.01, 0.001, 1e-6, 1e-12}'::float8[]) AS rate,
           generate_series(1, 20) AS trial) AS cases;
SELECT count(*), bool_and(bf_contains_all(whole, keys)) AS added,
       bool_and(bf_contains_all(one_by_one(empty, keys), keys)) AS one_by_one,
       bool_and(bf_contains_all(bf_add_all(whole, keys || keys) || keys[1], keys)) AS repeated,
       bool_and(bf_contains_all(whole | whole, keys)) AS identical,
       bool_and(bf_contains_all(bf_add_all(empty, keys[:2 * capacity / 3 + 1])
                              | bf_add_all(empty, keys[capacity / 3 + 1:]), keys)) AS overlapping
FROM small, bf_add_all(empty, keys) AS whole;
SELECT count(*) FROM (SELECT bf_add_agg(empty, key), bf_union_agg(empty || key)
                      FROM small, unnest(keys) AS key WHERE capacity < 20 GROUP BY keys[1]) AS groups
WHERE bf_add_agg IS NOT NULL AND bf_union_agg IS NOT NULL;

DROP VIEW outcomes;
DROP TABLE kinds, keys, parts, routes, declared, crowded, small;
DROP FUNCTION numbers, outcome, empty, one_by_one;
