-- The bf_keys index of a partitioned table asks the indexes of its partitions.
CREATE SCHEMA keys_index;
SET search_path = keys_index, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

-- Says how many of the keys in a range are found, by both probes and in a copy.
CREATE FUNCTION found(name text, first int, last int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    keys int[] := ARRAY(SELECT generate_series(first, last));
    singly bigint := (SELECT count(*) FROM unnest(keys) key WHERE bf.exists(name, key));
BEGIN
    ASSERT singly = cardinality(array_positions(bf.mexists(name, keys), true));
    ASSERT singly = cardinality(array_positions(
        bf_contains_each(bf.get(name)::text::bloomfilter, keys), true));
    RETURN singly;
END $$;

-- Without partitions it is empty, but knows its key type.
CREATE TABLE t (key int) PARTITION BY RANGE (key);
CREATE INDEX f ON t USING bf_keys (key) WITH (error_rate = 1e-9, capacity = 50);
SELECT found('f', 1, 100), bf.card('f'), key_type, error_rate, layers FROM bf.info('f');
SELECT name, used FROM bf.filters;
\set VERBOSITY terse
SELECT bf.exists('f', now());

-- Partitions that are created, divided again, or attached with other columns.
CREATE TABLE a PARTITION OF t FOR VALUES FROM (1) TO (101);
CREATE TABLE b PARTITION OF t FOR VALUES FROM (101) TO (301) PARTITION BY HASH (key);
CREATE TABLE b0 PARTITION OF b FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE b1 PARTITION OF b FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO t SELECT generate_series(1, 300);
CREATE TABLE c AS SELECT 0 AS dropped, generate_series(301, 400) AS key;
ALTER TABLE c DROP dropped;
SELECT found('f', 1, 1000);
ALTER TABLE t ATTACH PARTITION c FOR VALUES FROM (301) TO (1001);
SELECT found('f', 1, 400), found('f', 401, 1000), bf.card('f'), found('b_key_idx', 1, 1000);
SELECT name, indexed_table, cardinality, round(1e-9 / error_rate) FROM bf.filters ORDER BY name COLLATE "C";
SELECT whole.size_bytes = sum(part.size_bytes), whole.capacity = sum(part.capacity)
FROM bf.info('f') whole, bf.filters part WHERE part.indexed_table IN ('a', 'b0', 'b1', 'c')
GROUP BY whole.size_bytes, whole.capacity;

-- A row that moves to another partition, a rebuild, and partitions that leave.
UPDATE t SET key = 500 WHERE key = 1;
REINDEX INDEX CONCURRENTLY f;
SELECT bf.mexists('f', ARRAY[1, NULL, 2, 500]), found('f', 1, 1000);
ALTER TABLE t DETACH PARTITION c CONCURRENTLY;
SELECT found('f', 1, 1000), found('c_key_idx', 1, 1000);
TRUNCATE a;
SELECT found('f', 1, 1000);

-- A foreign partition has no index.
CREATE FOREIGN DATA WRAPPER regress_keys_wrapper;
CREATE SERVER regress_keys_server FOREIGN DATA WRAPPER regress_keys_wrapper;
CREATE FOREIGN TABLE far PARTITION OF t DEFAULT SERVER regress_keys_server;
SELECT bf.exists('f', 1);
SELECT kind IS NULL FROM bf.filters WHERE name = 'f';
DROP FOREIGN DATA WRAPPER regress_keys_wrapper CASCADE;

-- An index that lacks a partition's is not valid.
CREATE INDEX later ON ONLY b USING bf_keys (key);
CREATE INDEX later0 ON b0 USING bf_keys (key);
CREATE INDEX later1 ON b1 USING bf_keys (key);
ALTER INDEX later ATTACH PARTITION later0;
SELECT bf.exists('later', 101);
ALTER INDEX later ATTACH PARTITION later1;
SELECT found('later', 101, 300);

-- As in a query, only the privileges on the parent count.
CREATE ROLE regress_keys_reader;
GRANT USAGE ON SCHEMA keys_index TO regress_keys_reader;
GRANT SELECT ON t TO regress_keys_reader;
SET ROLE regress_keys_reader;
SELECT found('f', 1, 1000);
SELECT bf.exists('a_key_idx', 1);
RESET ROLE;

-- The error rate bounds the whole, however many full partitions are added one after another.
CREATE TABLE many (key int) PARTITION BY RANGE ((key / 2000));
CREATE INDEX g ON many USING bf_keys (key) WITH (error_rate = 0.01, capacity = 2000);
DO $$ BEGIN
    FOR i IN 0..19 LOOP
        EXECUTE format('CREATE TABLE many%s PARTITION OF many FOR VALUES FROM (%1$s) TO (%s)', i, i + 1);
    END LOOP;
END $$;
INSERT INTO many SELECT generate_series(0, 39999);
SELECT found('g', 0, 39999), found('g', -10000, -1) BETWEEN 1 AND 100;
SELECT error_rate, current_error_rate < error_rate FROM bf.info('g');

-- An index that was built before its table was attached has the whole rate, or even a laxer one.
-- Probes then refuse, bf.info shows the sum, and either kind of rebuild mends it.
\set VERBOSITY default
CREATE TABLE ready AS SELECT generate_series(40000, 41999) AS key;
CREATE INDEX ON ready USING bf_keys (key) WITH (error_rate = 0.5);
ALTER TABLE many ATTACH PARTITION ready FOR VALUES FROM (20) TO (21);
SELECT round(error_rate::numeric, 4), bf.card('g') > 41000 FROM bf.info('g');
SELECT bf.exists('g', 1);
\set VERBOSITY sqlstate
SELECT bf.mexists('g', ARRAY[1]);
SELECT bf.get('g');
SELECT count(*) FROM many WHERE NOT bf.exists('g', key);
\set VERBOSITY default
ANALYZE many;
DO $$ BEGIN EXECUTE 'EXPLAIN SELECT FROM many WHERE bf.exists(''g'', key)'; END $$;
REINDEX INDEX CONCURRENTLY ready_key_idx;
SELECT error_rate, found('g', 40000, 41999) FROM bf.info('g');

-- The usual way to add partitions without locking the table.
CREATE TABLE daily (key int) PARTITION BY RANGE (key);
CREATE INDEX h ON daily USING bf_keys (key) WITH (error_rate = 0.01, capacity = 500);
DO $$ BEGIN
    FOR i IN 0..29 LOOP
        EXECUTE format('CREATE TABLE daily%s (LIKE daily INCLUDING ALL);'
                       'INSERT INTO daily%1$s SELECT generate_series(%s, %s - 1);'
                       'ALTER TABLE daily ATTACH PARTITION daily%1$s FOR VALUES FROM (%2$s) TO (%3$s)',
                       i, i * 500, i * 500 + 500);
    END LOOP;
END $$;
SELECT bf.exists('h', 1);
REINDEX INDEX h;
SELECT found('h', 0, 14999), found('h', -10000, -1) <= 100;

-- A partition takes one page until it has a key, whatever its capacity.
CREATE TABLE sparse (key int) PARTITION BY LIST (key);
CREATE INDEX s ON sparse USING bf_keys (key);
CREATE INDEX s_large ON sparse USING bf_keys (key) WITH (capacity = 1000000);
CREATE TABLE sparse1 PARTITION OF sparse FOR VALUES IN (1, NULL);
CREATE TABLE sparse2 PARTITION OF sparse FOR VALUES IN (2);
INSERT INTO sparse VALUES (NULL), (2);
SELECT name, capacity, key_type, pg_relation_size(name) = 8192 AS one_page, size_bytes = pg_relation_size(name)
FROM bf.filters WHERE indexed_table LIKE 'sparse_' ORDER BY name COLLATE "C";
SELECT found('s', 1, 2), found('s_large', 1, 2);

DROP SCHEMA keys_index CASCADE;
DROP ROLE regress_keys_reader;
