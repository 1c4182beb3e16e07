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

-- One filter may come in several forms: stored twice, in memory, and expanded.
SELECT bf_add_agg(f, 'key 1'::text) = (TABLE whole) AS same_filter
FROM (TABLE whole UNION ALL SELECT whole::bytea::bloomfilter FROM whole
      UNION ALL SELECT whole || 'key 2' FROM whole UNION ALL TABLE whole) forms (f);

-- A state that becomes empty, or starts so, equals the operator's result.
SELECT bf_intersect_agg(f) = bf_create(1000) AS emptied,
       bf_union_agg(f) = bf_create(1000) || 1 || 2 || 3 AS united
FROM (VALUES (NULL), (bf_create(1000) || 1), (NULL), (bf_create(1000) || 2), (bf_create(1000) || 3)) v (f);
SELECT bf_union_agg(f) = bf_create(1000) || 1 AS from_empty
FROM (VALUES (bf_create_scalable()), (bf_create(5)), (bf_create(1000) || 1), (bf_create(7))) v (f);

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
-- A late change in a large filter, where every row's filter has the same address.
SELECT bf_add_agg(coalesce(bf_flatten(bf_create_counting(1000000) || ('k' || i / 100)), bf_create_scalable()), i::text) IS NULL
FROM generate_series(1, 400) i;
SELECT bf_add_agg(f, i) IS NULL
FROM (SELECT i, bf_flatten(bf_create_counting(1000000) || (i = 90)::int) AS f
      FROM generate_series(1, 100) i OFFSET 0) one_row_differs;
-- Subqueries that look as if they gave one filter, and do not.
SELECT bf_add_agg(f, i) IS NULL
FROM generate_series(1, 3) i, LATERAL (SELECT bf_agg(j, 10, 0.01) FROM generate_series(1, i) j) each_row (f);
SELECT bf_add_agg(f, i) IS NULL
FROM generate_series(1, 3) i, (SELECT bf_agg(j, 10, 0.01) FROM generate_series(1, 2) j GROUP BY j) two (f);
SELECT bf_add_agg(f, i::text) IS NULL FROM generate_series(1, 3) i, (SELECT f FROM parts LIMIT 2) two;
SELECT bf_add_agg(coalesce(f, bf_create(10)), i) IS NULL
FROM generate_series(1, 3) i LEFT JOIN (SELECT bf_agg(j) FROM generate_series(1, 2) j) on_some_rows (f) ON i > 1;
SELECT bf_add_agg(coalesce(f, bf_create(10)), i) IS NULL
FROM generate_series(1, 3) i FULL JOIN (SELECT bf_agg(j), max(j) FROM generate_series(1, 2) j) on_one_row (f, j) ON i = j;
SELECT bf_add_agg(f, 'a'::text) IS NULL FROM (SELECT f FROM parts ORDER BY f IS NULL FETCH FIRST ROW WITH TIES) tied;
CREATE SEQUENCE runs;
SET enable_material = off;
SELECT bf_add_agg(f, i) IS NULL
FROM generate_series(1, 3) i LEFT JOIN (SELECT bf_agg(nextval('runs'), 10, 0.01)) run_again (f) ON true;
RESET enable_material;
DROP SEQUENCE runs;
-- A stable function follows a setting that the query changes.
SELECT bf_add_agg(bf_create(10) || current_setting('test.key'), key) IS NULL
FROM (SELECT set_config('test.key', i::text, true) FROM generate_series(1, 3) i) changes (key);
-- In a window, a constant in one call does not excuse another call.
SELECT bf_add_agg(bf_create(10), i) OVER () IS NULL, bf_add_agg(bf_create(10) || i, i) OVER () IS NULL
FROM generate_series(1, 3) i;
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
SELECT aggregate, (plan->>'HashAgg Batches')::int > 1 AS spilled, (plan->>'Peak Memory Usage')::int < 20000 AS bounded
FROM unnest(ARRAY['bf_add_agg(bf_create(20000), i)', 'bf_union_agg(bf_create(20000) || i)',
                  'bf_intersect_agg(bf_create(20000) || i)']) aggregate,
     plan_of(format('SELECT %s IS NULL FROM keys WHERE i <= 2000 GROUP BY i', aggregate)) plan;

-- For each new group it visits every memory context of the states, so a group must not have its own.
-- The unions and intersections of all groups share one.
SET work_mem = '64MB';
CREATE FUNCTION contexts(bloomfilter) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT count(*) FROM pg_backend_memory_contexts WHERE name ~ 'bloomfilter');
END $$;
SELECT contexts(bf_agg(i, 10, 0.01)) AS with_capacity, contexts(bf_agg(i)) AS self_sized,
       contexts(bf_add_agg(bf_create(10), i)) AS added, contexts(bf_union_agg(f)) AS united,
       contexts(bf_intersect_agg(f)) AS intersected
FROM keys, (SELECT bf_agg(1) OFFSET 0) one (f) WHERE i <= 2000 GROUP BY i % 1000 LIMIT 1;
DROP FUNCTION contexts;
SET work_mem = '4MB';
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

DROP TABLE keys, whole, parts;
DROP FUNCTION plan_of;
