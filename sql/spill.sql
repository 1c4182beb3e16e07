-- The aggregates that size their own filter give the same bytes in memory, on disk and in parallel.
SET jit = off;
CREATE TABLE keys AS SELECT n % 80000 + 1 AS i FROM generate_series(1, 100000) n;
ANALYZE keys;
CREATE FUNCTION temporary_files() RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*) FROM pg_ls_dir('base/pgsql_tmp', true, false) name
    WHERE name ~ ('^pgsql_tmp' || pg_backend_pid() || '\.') $$;
CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
    RETURN (SELECT string_agg(DISTINCT (node->>'Partial Mode') || ' ' || (node->>'Strategy'), ', ')
            FROM jsonb_path_query(plan::jsonb, 'strict $.** ? (exists (@.Strategy))') node);
END $$;

-- A filter with a capacity never goes through the set of hashes, so it is an independent answer.
SET work_mem = '64MB';
SET max_parallel_workers_per_gather = 0;
CREATE TABLE expected AS
SELECT i % 2 AS part, bf_agg(i, 40000, 0.001) AS fixed, bf_static_agg(i) AS static FROM keys GROUP BY 1
UNION ALL SELECT NULL, bf_agg(i, 80000, 0.001), bf_static_agg(i) FROM keys;
CREATE VIEW whole AS SELECT NULL::int AS part, bf_agg(i) AS fixed, bf_static_agg(i) AS static FROM keys;
CREATE VIEW grouped AS SELECT i % 2 AS part, bf_agg(i) AS fixed, bf_static_agg(i) AS static FROM keys GROUP BY 1;
CREATE FUNCTION run(query text, OUT plan text, OUT filters bigint, OUT are_right bool) LANGUAGE plpgsql AS $$
BEGIN
    plan := plan_of(query);
    EXECUTE format('SELECT count(*), bool_and((q.fixed, q.static) = (e.fixed, e.static))
                    FROM (%s) q JOIN expected e ON q.part IS NOT DISTINCT FROM e.part', query)
    INTO filters, are_right;
END $$;
SET temp_file_limit = 0;
SELECT * FROM run('TABLE whole');

-- With little memory, each group writes a file, and closes it when it ends.
SET work_mem = '256kB';
\set VERBOSITY sqlstate
SELECT * FROM run('TABLE whole');
\set VERBOSITY terse
RESET temp_file_limit;
SELECT * FROM run('TABLE whole');
SET enable_sort = off;
SELECT * FROM run('TABLE grouped');
SET enable_hashagg = off;
RESET enable_sort;
SELECT * FROM run('TABLE grouped');
SELECT * FROM run('SELECT i % 2 AS part, bf_agg(i) AS fixed, bf_static_agg(i) AS static FROM keys GROUP BY ROLLUP (1)');
RESET enable_hashagg;
SELECT n, temporary_files() <= 1 AS closes_earlier_files, bf_cardinality(f)
FROM generate_series(30000, 30002) n, LATERAL (SELECT bf_static_agg(i) FROM keys WHERE i <= n) rescanned (f);
SELECT bf_static_agg(i) OVER () = static AS window_stays_in_memory FROM keys, expected WHERE part IS NULL LIMIT 1;

-- Repeated keys are dropped from the file too. These rows have 13 MB of hashes.
SET temp_file_limit = '5MB';
SELECT bf_cardinality(bf_static_agg(i % 40000)) FROM (SELECT generate_series(1, 800000)) repeated (i);
RESET temp_file_limit;

-- The limit counts distinct keys, wherever they are.
SET bloomfilter.max_distinct_keys = 80000;
SELECT * FROM run('TABLE whole');
SET bloomfilter.max_distinct_keys = 79999;
TABLE whole;
RESET bloomfilter.max_distinct_keys;

-- In parallel, a large state goes to the leader in a file.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;
SELECT * FROM run('TABLE whole');
SET parallel_leader_participation = off;
SELECT * FROM run('TABLE whole');
CREATE STATISTICS parts ON (i % 2) FROM keys;
ANALYZE keys;
SELECT * FROM run('TABLE grouped');
SET enable_hashagg = off;
SELECT * FROM run('TABLE grouped');

-- Those files go when the query ends, even if it did not read them, failed or was cancelled.
SELECT part FROM grouped WHERE fixed @> 2 AND static @> 2 LIMIT 1;
RESET enable_hashagg;
SELECT bf_cardinality(bf_static_agg(i)) / min(i - i) FROM keys;
SET statement_timeout = '300ms';
SELECT bf_static_agg(i + n) IS NULL FROM keys, generate_series(0, 1000000000, 100000) n;
RESET statement_timeout;
SELECT temporary_files();

-- A worker drops repeated keys from its file too.
SELECT bf_cardinality(bf_static_agg(i % 20000)) FROM keys, (VALUES (1), (2), (3)) thrice;

-- A small state is sent whole.
SET work_mem = '64MB';
SET temp_file_limit = 0;
SELECT * FROM run('TABLE whole');
SELECT * FROM run('TABLE grouped');
RESET temp_file_limit;
SELECT bf_static_agg(i) = (SELECT bf_static_agg(7)) AS idle_worker,
       bf_agg(i) FILTER (WHERE i < 0) = bf_create_scalable() AS all_idle,
       bf_agg(nullif(i, 7)) = bf_create_scalable() AS only_nulls
FROM keys WHERE i = 7;
SELECT bf_static_agg((i, 'x'::text)) @> (5, 'x'::text) AS keeps_the_shape FROM keys;

-- Partitions are aggregated apart without any worker, so we know which rows each state has.
SET max_parallel_workers_per_gather = 0;
SET enable_partitionwise_aggregate = on;
SET work_mem = '256kB';
CREATE TABLE split (i int) PARTITION BY RANGE (i);
CREATE TABLE few PARTITION OF split FOR VALUES FROM (1) TO (100);
CREATE TABLE most PARTITION OF split FOR VALUES FROM (100) TO (MAXVALUE);
INSERT INTO split SELECT generate_series(1, 80000);
ANALYZE split;
SELECT * FROM run('SELECT NULL::int AS part, bf_agg(i) AS fixed, bf_static_agg(i) AS static FROM split');
SELECT bf_agg(i, CASE WHEN i < 100 THEN 0.1 ELSE 0.2 END) FROM split;
SELECT bf_agg(CASE WHEN i < 100 THEN (i, i) ELSE (i, true) END) FROM split;
SELECT temporary_files();

DROP VIEW whole, grouped;
DROP TABLE keys, expected, split;
DROP FUNCTION temporary_files, plan_of, run;
