CREATE TABLE keys AS SELECT i, 'key ' || i % 20000 AS key FROM generate_series(1, 30000) i;
ANALYZE keys;
CREATE TABLE whole AS SELECT bf_add_all(bf_create(20000, 0.01), array_agg(key)) AS whole FROM keys;
CREATE TABLE parts AS SELECT bf_agg(key, 20000, 0.01) AS f FROM keys GROUP BY i % 300;

-- Every route gives the same bytes.
SELECT bf_agg(key, 20000, 0.01) = (TABLE whole) AS with_capacity, bf_agg(key, 0.01) = (TABLE whole) AS self_sized,
       bf_add_agg(bf_create(20000, 0.01), key ORDER BY i DESC) = (TABLE whole) AS added,
       (SELECT bf_union_agg(f) FROM parts) = (TABLE whole) AS united
FROM keys;
SELECT capacity, error_rate FROM bf_info((SELECT bf_agg(nullif(i % 100, 0)) FROM keys));
SELECT i % 2 AS odd, bf_cardinality(bf_agg(i, 10, 1e-6)) AS keys, bf_cardinality(bf_agg(i, 1e-6)) AS keys
FROM keys WHERE i <= 5 GROUP BY ROLLUP (1) ORDER BY 1;

-- No rows, and NULL keys.
SELECT bf_agg(key, 10, 0.1) = bf_create_scalable() AS with_capacity, bf_agg(key) = bf_create_scalable() AS self_sized,
       bf_union_agg(bf_create(5)) = bf_create_scalable() AS united, bf_intersect_agg(bf_create(5)) AS intersected,
       bf_add_agg(bf_create(5) || 'a', key) = bf_create(5) || 'a' AS added
FROM keys WHERE i < 0;
SELECT bf_agg(NULL::int, 10, 0.1) = bf_create(10, 0.1) AS with_capacity,
       bf_agg(NULL::int) = bf_create_scalable() AS self_sized,
       bf_union_agg(NULL) = bf_create_scalable() AS united;
UPDATE whole SET whole = whole | (SELECT bf_agg(key, 20000, 0.01) FROM keys WHERE false);
UPDATE whole SET whole = (SELECT bf_add_agg(whole, key) FROM keys WHERE i < 0);
UPDATE whole SET whole = (SELECT bf_add_agg(whole, key) FROM keys WHERE i < 100);
SELECT whole = (SELECT bf_agg(key, 0.01) FROM keys) AS keys_survive FROM whole;

SELECT bf_add_agg(f, key) = (TABLE whole) AS filter_from_a_join
FROM (SELECT bf_agg(key, 20000, 0.01) FROM keys WHERE i < 9) built (f), keys;

-- Parameters that are missing, or that change within a group.
SELECT bf_add_agg(bf_create(10) || i, i) FROM keys;
\set VERBOSITY terse
SELECT bf_add_agg(f, 'a'::text) FROM parts;
SELECT bf_add_agg((bf_create(100000) || i)::bytea::bloomfilter, i) FROM keys;
SELECT bf_add_agg((bf_create(10) || i)::bytea::bloomfilter, i) FROM keys;
SELECT bf_add_agg(bf_create(100000) || (i = 3)::int, i) FROM generate_series(1, 3) i;
SELECT bf_add_agg(f, i)
FROM (SELECT i, (bf_create(100000) || (i = 99)::int)::bytea::bloomfilter AS f
      FROM generate_series(1, 100) i OFFSET 0) at_one_address;
SELECT bf_add_agg(NULL, i) FROM keys;
SELECT bf_agg(i, i, 0.01) FROM keys;
SELECT bf_agg(i, 10, 0.1 / i) FROM keys;
SELECT bf_agg(i, 0.1 / i) FROM keys;
SELECT bf_agg(i, NULL, 0.01) FROM keys;
SELECT bf_agg(i, 1000) FROM keys;
\set VERBOSITY default
SET bloomfilter.max_distinct_keys = 20000;
SELECT bf_agg(key) IS NOT NULL AS at_the_limit FROM keys;
SELECT bf_agg(i) FROM keys;
RESET bloomfilter.max_distinct_keys;

-- Windows: a row holds the keys of its frame, and no later ones.
SELECT id, bf_contains_each(bf_agg(id, 10, 1e-6) OVER w, '{1,2,3}') AS with_capacity,
       bf_contains_each(bf_agg(id, 1e-6) OVER w, '{1,2,3}') AS self_sized,
       bf_contains_each(bf_add_agg(bf_create_scalable(1), id) OVER w, '{1,2,3}') AS added,
       bf_contains_each(bf_union_agg(bf_create(10) || id) OVER w, '{1,2,3}') AS united,
       bf_contains_each(bf_intersect_agg(bf_create(10) || id || 3) OVER w, '{1,2,3}') AS intersected,
       bf_contains_each(bf_agg(id, 10, 1e-6) OVER (w ROWS 1 PRECEDING), '{1,2,3}') AS moving
FROM generate_series(1, 3) id WINDOW w AS (ORDER BY id);

-- An empty frame gives the constant, unless it could be another call's.
SELECT key, bf_add_agg(bf_create(10), key) OVER w @> key AS seen, count(*) OVER w AS before
FROM unnest('{7,8,7}'::int[]) WITH ORDINALITY AS visits (key, place)
WINDOW w AS (ORDER BY place ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW);
SELECT bf_add_agg(bf_create(10) || 1, key) OVER w, bf_add_agg(bf_create(10) || 2, key) OVER w
FROM generate_series(1, 2) key WINDOW w AS (ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW);

-- A parameter counts as a constant, whatever the plan.
SET plan_cache_mode = force_generic_plan;
PREPARE add_nothing (bloomfilter) AS
    SELECT bf_add_agg($1 || 2, i) = $1 || 2 AS kept FROM keys WHERE i < 0;
EXECUTE add_nothing(bf_create(10) || 1);
EXECUTE add_nothing(bf_create(20) || 3);
RESET plan_cache_mode;

-- Many groups: hash aggregation sees the states, and spills.
CREATE FUNCTION plan_of(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
    RETURN plan->0->'Plan';
END $$;
SET work_mem = '4MB';
SET enable_sort = off;
SELECT plan->>'Strategy' AS strategy, (plan->>'Peak Memory Usage')::int < 20000 AS bounded
FROM plan_of('SELECT bf_agg(i, 100000, 1e-4) IS NULL FROM keys WHERE i <= 10000 GROUP BY i % 2000') plan;
RESET enable_sort;

-- In parallel, also when a worker sees no row.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;
ANALYZE parts;
EXPLAIN (COSTS off) SELECT bf_agg(key, 20000, 0.01) FROM keys;
ALTER TABLE parts SET (parallel_workers = 2);
EXPLAIN (COSTS off) SELECT bf_union_agg(f), bf_intersect_agg(f) FROM parts;
SELECT md5(whole::bytea) AS expected FROM whole \gset
SELECT md5(bf_agg(key, 20000, 0.01)::bytea) = :'expected' AS with_leader FROM keys;
SET parallel_leader_participation = off;
SELECT md5(bf_agg(key, 20000, 0.01)::bytea) = :'expected' AS workers_alone FROM keys;
SELECT bf_agg(i, 10, 0.001) = bf_create(10) || 7 AS idle_worker,
       bf_agg(i, 10, 0.001) FILTER (WHERE i < 0) = bf_create_scalable() AS all_idle
FROM keys WHERE i = 7;
SELECT md5(bf_union_agg(f)::bytea) = :'expected' AS united,
       bf_contains(bf_intersect_agg(f || 'shared'), 'shared') AS intersected
FROM parts;
SELECT bf_agg(i, 15000, 0.01) IS NOT NULL AS overfull_only_together FROM keys;

DROP TABLE keys, whole, parts;
DROP FUNCTION plan_of;
