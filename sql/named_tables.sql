-- A named filter as a table: maintenance commands, and its rows.
CREATE SCHEMA named;
SET search_path = named, public;

-- Every key, the parameters and the counts are as they were.
CREATE FUNCTION intact(name text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT bf.get(name) = f AND bf.card(name) = card FROM original);
END $$;

SELECT bf.reserve('f', 0.001, 5000);
SELECT bf.load('f', 'SELECT generate_series(1, 20000)');
CREATE TABLE original AS SELECT bf.get('f') f, bf.card('f') card;
SELECT count(*) FILTER (WHERE f @> i) FROM original, generate_series(1, 20000) i;

SELECT relfrozenxid AS frozen FROM pg_class WHERE oid = 'f'::regclass \gset
VACUUM (FREEZE, ANALYZE) f;
SELECT intact('f'), age(relfrozenxid) < age(:'frozen'::xid) AS advanced, relpages
FROM pg_class WHERE oid = 'f'::regclass;
VACUUM FULL f;
SELECT intact('f');
ALTER TABLE f SET UNLOGGED;
SELECT intact('f'), pg_relation_size('f', 'init') AS init_fork;
VACUUM FULL f;
SELECT intact('f'), pg_relation_size('f', 'init') AS init_fork;
ALTER TABLE f SET LOGGED;
SELECT intact('f'), pg_relation_size('f', 'init') AS init_fork;
ALTER TABLE f RENAME TO g;
SELECT intact('g'), to_regclass('f');
ALTER TABLE g RENAME TO f;

-- TRUNCATE leaves the parameters, but no answers until bf.clear.
BEGIN;
TRUNCATE f;
SAVEPOINT truncated;
SELECT bf.exists('f', 1);
ROLLBACK TO truncated;
SELECT bf.clear('f');
SELECT bf.exists('f', 1), capacity, error_rate, layers FROM bf.info('f');
ROLLBACK;
SELECT intact('f');
-- Likewise for a filter that is truncated in place, because it is new.
BEGIN;
SELECT bf.add('young', 1);
TRUNCATE young;
SELECT bf.add('young', 1);
ROLLBACK;

-- A row for each page that has a bit, and the header last.
SELECT page, length(data), fingerprint = first_value(fingerprint) OVER () AS same FROM f;
SELECT bf.reserve('sparse', 0.001, 1000000);
SELECT count(*) FROM sparse;
SELECT bf.add('sparse', 1);
SELECT count(*) FROM sparse;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
ALTER TABLE sparse SET (parallel_workers = 2);
EXPLAIN (COSTS OFF) SELECT count(*) FROM sparse WHERE md5(data) <> '';
SELECT count(*) FROM sparse WHERE md5(data) <> '';
COMMIT;
SELECT (SELECT count(*) FROM f WHERE page >= low) FROM unnest(ARRAY[0, 1]) low;

-- Rows make a copy.
CREATE TABLE saved AS TABLE f;
CREATE TABLE copy USING bloomfilter AS TABLE f;
SELECT intact('copy'), bf.add('copy', 0), bf.exists('f', 0);
-- The rows that it has change nothing.
INSERT INTO f TABLE f;
INSERT INTO copy TABLE f;
SELECT intact('f'), bf.exists('copy', 0);
-- A filter with a long header, one with no keys, and one that has lost them
SELECT bf.reserve('flat', 1e-6, 1, expansion => 1);
SELECT bf.load('flat', 'SELECT generate_series(1, 200)');
CREATE TABLE flat_copy USING bloomfilter AS TABLE flat;
SELECT bf.get('flat_copy') = bf.get('flat') AS same, (bf.info('flat_copy')).layers;
SELECT bf.reserve('empty', 0.05, 77);
VACUUM FULL empty;
SELECT bf.exists('empty', 1), (bf.info('empty')).capacity;
TRUNCATE empty;
CREATE TABLE lost USING bloomfilter AS TABLE empty;
SELECT bf.exists('lost', 1);
SELECT bf.clear('lost'), (bf.info('lost')).capacity;

-- Half a restore gives errors, never false: without the header row, a page, or a bit.
TRUNCATE copy;
INSERT INTO copy SELECT * FROM saved WHERE page > 1;
SELECT bf.exists('copy', 1);
INSERT INTO copy SELECT * FROM saved WHERE page = 0;
INSERT INTO copy SELECT page, fingerprint, overlay(data PLACING '\x0000000000000000' FROM 9)
FROM saved WHERE page = 1;
INSERT INTO copy SELECT * FROM saved WHERE page = 0;
SELECT bf.card('copy');
-- The missing rows complete it.
INSERT INTO copy SELECT * FROM saved WHERE page <= 1 ORDER BY page DESC;
SELECT intact('copy');
-- The same holds for an empty filter that was ready.
SELECT bf.clear('copy');
INSERT INTO copy SELECT * FROM saved WHERE page = 1;
SELECT bf.exists('copy', 1);
INSERT INTO copy SELECT * FROM saved ORDER BY page DESC;
SELECT intact('copy');

-- Rows of another filter are refused, and set no bit.
SELECT bf.insert('other_rate', ARRAY[1], 5000, 0.002), bf.insert('other_keys', '{a}'::text[], 5000, 0.001),
       bf.insert('sibling', ARRAY[-1], 5000, 0.001);
INSERT INTO f TABLE other_rate;
INSERT INTO f TABLE other_keys;
INSERT INTO f TABLE sibling;
INSERT INTO sibling TABLE saved;
INSERT INTO lost TABLE f;
SELECT intact('f'), bf.exists('lost', 1);
-- Non-scaling filters with equal parameters unite, and the keys are counted again.
SELECT cardinality(bf.insert(name, ARRAY(SELECT generate_series(low, low + 499)), 1000,
                             nonscaling => true))
FROM (VALUES ('low', 1), ('high', 251)) filters (name, low);
INSERT INTO low TABLE high;
SELECT bf.get('low') = bf_agg(i, 1000, 0.01) AS united, bf.card('low') BETWEEN 720 AND 780 AS counted
FROM generate_series(1, 750) i;
SELECT bf.add('low', 751);

-- Forged rows
\set VERBOSITY terse
INSERT INTO f VALUES (1, NULL, '');
INSERT INTO f SELECT -1, fingerprint, data FROM saved WHERE page = 1;
INSERT INTO f SELECT 4294967297, fingerprint, data FROM saved WHERE page = 1;
INSERT INTO f SELECT 1000, fingerprint, data FROM saved WHERE page = 1;
INSERT INTO f SELECT page, fingerprint, substr(data, 1, 64) FROM saved WHERE page = 1;
INSERT INTO f SELECT page, fingerprint, repeat('x', 9000)::bytea FROM saved WHERE page = 1;
INSERT INTO f SELECT page, 255, data FROM saved WHERE page = 1;
INSERT INTO f SELECT page, fingerprint, '' FROM saved WHERE page = 0;
INSERT INTO f SELECT page, fingerprint, set_byte(data, 40, 255) FROM saved WHERE page = 0;
SELECT intact('f');

DROP TABLE f;
SELECT bf.drop('f'), bf.drop('copy'), to_regclass('copy');

SET client_min_messages = warning;
DROP SCHEMA named CASCADE;
