-- bf.load. With this much memory it flushes about every 64,000 keys.
CREATE SCHEMA named;
SET search_path = named, public;
SET maintenance_work_mem = '1MB';
-- Progress is reported by the clock.
SET client_min_messages = warning;

CREATE FUNCTION found(name text, low int, high int) RETURNS int LANGUAGE sql AS $$
    SELECT cardinality(array_positions(
        bf.mexists(name, ARRAY(SELECT generate_series(low, high))), true))
$$;

-- Several flushes give the bytes of a value, and exactly its capacity fits a non-scaling filter.
SELECT bf.reserve('fixed', 0.001, 200000, nonscaling => true);
SELECT bf.load('fixed', 'SELECT generate_series(1, 200000)');
SELECT bf.get('fixed') = bf_agg(i, 200000, 0.001) AS same,
       bf.card('fixed') BETWEEN 199800 AND 200000 AS counted
FROM generate_series(1, 200000) i;
-- Running it again changes nothing.
SELECT bf.card('fixed') AS card \gset
SELECT bf.load('fixed', 'SELECT generate_series(1, 200000)'), bf.card('fixed') = :card AS same;

-- Nor does a scaling filter grow at its capacity, however often the keys repeat.
SELECT bf.reserve('exact', 1e-9, 100000);
SELECT bf.load('exact', 'SELECT i % 100000 FROM generate_series(1, 250000) i');
SELECT layers, cardinality FROM bf.info('exact');
SELECT bf.load('exact', 'SELECT 100000');
SELECT layers, cardinality, found('exact', 0, 100000) FROM bf.info('exact');
SET maintenance_work_mem = '16MB';
SELECT bf.reserve('skewed', 1e-9, 200000);
SELECT bf.load('skewed', 'SELECT generate_series(1, 199999)');
SELECT bf.load('skewed', 'SELECT 0 FROM generate_series(1, 300000)');
SELECT layers, cardinality FROM bf.info('skewed');
SET maintenance_work_mem = '1MB';

-- A missing filter is created. Layers that take part of a flush keep the rate.
SELECT bf.load('grown', 'SELECT generate_series(1, 200000)');
SELECT layers, found('grown', 1, 200000) AS members, cardinality >= 198000 AS counted,
       found('grown', -100000, -1) <= 1000 AS rate_is_kept
FROM bf.info('grown');
SELECT bf.reserve('small', 0.001, 40000, nonscaling => true);
SELECT bf.load('small', 'SELECT generate_series(1, 60000)');
SELECT bf.card('small'), found('small', 1, 60000);

-- A load logs each page once, not for each flush, whoever made the filter.
CREATE FUNCTION images_per_page(name text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE format('EXPLAIN (ANALYZE, WAL, FORMAT JSON) SELECT bf.load(%L, %L)',
                   name, 'SELECT generate_series(1, 250000)') INTO plan;
    RETURN round((plan #>> '{0,Plan,WAL FPI}')::numeric * 8192 / pg_relation_size(name));
END $$;
BEGIN;
SELECT bf.reserve('once', 0.0001, 250000);
SELECT images_per_page('once');
COMMIT;
SELECT found('once', 1, 250000);
SELECT bf.clear('once');
SELECT images_per_page('once');

-- One call that adds hundreds of layers gives the answers and the filter that small calls give.
SELECT bf.create(name, 100, 0.01, expansion => 1, transactional => false)
FROM unnest('{at_once,in_batches}'::text[]) name;
SELECT bf.madd('at_once', ARRAY(SELECT i % 15000 FROM generate_series(1, 20000) i)) =
       ARRAY(SELECT unnest(bf.madd('in_batches',
                 ARRAY(SELECT i % 15000 FROM generate_series(first, first + 99) i)))
             FROM generate_series(1, 20000, 100) first) AS same_answers;
SELECT layers, bf.get('at_once') = bf.get('in_batches') AS same_filter FROM bf.info('at_once');

-- Another system's filter cannot be merged, and both ways that the hint names work.
CREATE TABLE imported AS SELECT bf_create_for('guava', 100, 0.01, 'int4') || 7 AS f;
SELECT bf.merge('from_guava', f) FROM imported;
SELECT bf.merge('fixed', f) FROM imported;
SELECT bf_contains(f, 7), bf.load('from_guava', 'SELECT 7'), bf.exists('from_guava', 7) FROM imported;

-- A load that fails keeps the earlier keys, and can be run again.
SELECT bf.reserve('failing', 1e-9, 150001), bf.add('failing', 0);
SELECT bf.load('failing', 'SELECT i + 0 / (100000 - i) FROM generate_series(1, 150000) i');
SELECT bf.exists('failing', 0);
SELECT bf.load('failing', 'SELECT generate_series(1, 150000)');
SELECT layers, cardinality, found('failing', 0, 150000) FROM bf.info('failing');

-- NULL is a row but no key, and keys are read as the filter's family.
SELECT bf.load('mixed', 'SELECT NULL::text'), bf.load('mixed', 'SELECT true WHERE false');
SELECT bf.load('mixed', 'VALUES (1), (NULL), (1)'), bf.load('mixed', 'SELECT ''2'';');
SELECT bf.mexists('mixed', ARRAY[1, 2, 3]), bf.card('mixed');
-- The query sees the transaction's rows, may be parallel, and may use the filter.
BEGIN;
CREATE TABLE source AS SELECT generate_series(1, 150000) i;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT bf.load('parallel', 'SELECT i FROM source');
COMMIT;
SELECT bf.reserve('itself', 1e-9, 100);
SELECT bf.load('itself', 'SELECT i FROM source WHERE i % 100 > 0 OR bf.add(''itself'', -i)');
SELECT found('parallel', 1, 150000), found('itself', -150000, 150000), bf.card('itself');
SELECT bf.load('pg_temp.scratch', 'TABLE source'), found('scratch', 1, 150000), bf.drop('scratch');

-- Bad queries
\set SHOW_CONTEXT never
SELECT bf.load('mixed', 'SELECT 1, 2');
SELECT bf.load('mixed', 'SELECT');
SELECT bf.load('mixed', '');
SELECT bf.load('mixed', NULL);
SELECT bf.load('mixed', 'SELECT 3; DROP TABLE source');
SELECT bf.load('mixed', 'DELETE FROM source');
SELECT bf.load('mixed', 'SELECT true');
SELECT bf.load('mixed', 'SELECT bf.drop(''mixed'')::int');
SELECT bf.load('mixed', 'SELECT 3 FROM bf.clear(''mixed'')');
SELECT bf.load('never', 'SELECT ''{}''::json');
SELECT bf.card('mixed'), count(*), to_regclass('never') FROM source;

DROP SCHEMA named CASCADE;
