-- The planner's estimates for a column of filters, with no index on it.
SET max_parallel_workers_per_gather = 0;

-- In `own` each row has keys of its own. In `shared` each key is in a tenth of the rows.
CREATE TABLE files WITH (autovacuum_enabled = off) AS
SELECT i AS id,
       (SELECT bf_agg(k, 50, 0.01) FROM generate_series(50 * i, 50 * i + 49) k) AS own,
       (SELECT bf_agg(k, 80, 0.001) FROM generate_series(0, 499) k WHERE abs(hashint4(500 * i + k)) % 10 = 0 AND i > 0) AS shared,
       CASE WHEN i % 4 = 0 THEN (SELECT bf_agg(k, 50, 0.05) FROM generate_series(50 * i, 50 * i + 49) k) END AS rare
FROM generate_series(1, 4000) i;
CREATE TABLE wanted AS SELECT generate_series(100, 199) AS k;

CREATE FUNCTION plan_of(query text) RETURNS json LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
    RETURN plan->0->'Plan';
END $$;
CREATE FUNCTION is_close(query text) RETURNS boolean LANGUAGE sql AS $$
    SELECT (plan->>'Plan Rows')::float8 / greatest((plan->>'Actual Rows')::float8, 1) BETWEEN 0.5 AND 2
    FROM plan_of(query) plan
$$;

-- Before ANALYZE, the estimate assumes the default error rate.
VACUUM files;
SELECT plan_of('SELECT FROM files WHERE own @> 100')->>'Plan Rows' AS without_statistics;

ANALYZE files, wanted;
SELECT query, is_close('SELECT FROM ' || query) FROM unnest(ARRAY[
    'files WHERE own @> 100', 'files WHERE 100 <@ own', 'files WHERE bf_contains(own, (SELECT 100))',
    'files WHERE NOT own @> 100', 'files WHERE shared @> 100', 'files WHERE rare @> 100',
    'files WHERE bf_contains_any(own, ARRAY[100, 200, 300, 400, 500])',
    'files WHERE bf_contains_all(own, ARRAY[100, 101, 102])',
    'files WHERE bf_contains_all(shared, ARRAY[100, 101])', 'files WHERE shared @>| ARRAY[1, 2, 3]',
    'wanted JOIN files ON own @> k', 'wanted JOIN files ON k <@ shared',
    'wanted JOIN files ON bf_contains(rare, k)',
    'files WHERE EXISTS (SELECT FROM wanted WHERE own @> k)',
    'wanted WHERE EXISTS (SELECT FROM files WHERE own @> k)']) query;

-- Filters in the TOAST table are slow to probe, so even a small table of them is worth an index.
CREATE TABLE large AS
SELECT i AS id, (SELECT bf_agg(k, 2000, 0.001) FROM generate_series(2000 * i, 2000 * i + 1999) k) AS f
FROM generate_series(1, 100) i;
CREATE INDEX ON large USING bf_slices (f);
ANALYZE large;
EXPLAIN (COSTS OFF) SELECT id FROM large WHERE f @> 5000;

-- Any role can name our estimators in an operator of its own, whatever its operands are.
CREATE OPERATOR <<>> (LEFTARG = int, RIGHTARG = int, FUNCTION = int4eq,
    RESTRICT = bf_contains_any_selectivity, JOIN = bf_join_selectivity);
CREATE OPERATOR <<>> (LEFTARG = bloomfilter, RIGHTARG = anycompatible, FUNCTION = bf_contains,
    RESTRICT = bf_contains_all_selectivity);
SELECT count(*) FROM wanted JOIN large ON id <<>> k WHERE 100 <<>> k;
SELECT id FROM large WHERE f <<>> 5000;

DROP OPERATOR <<>> (int, int), <<>> (bloomfilter, anycompatible);
DROP TABLE files, wanted, large;
DROP FUNCTION is_close, plan_of;
