-- The index method bf_keys: what it refuses, and who may use it.
CREATE SCHEMA keys_index;
SET search_path = keys_index, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION outcome(command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
    RETURN 'allowed';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
-- The distinct outcomes of all calls that read a filter.
CREATE FUNCTION reading(name text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT DISTINCT keys_index.outcome(format('SELECT ' || call, name))
    FROM unnest(ARRAY['bf.exists(%L, 1)', 'bf.mexists(%L, ARRAY[1])', 'bf.card(%L)', 'bf.info(%L)',
                      'bf.get(%L)']) call $$;

CREATE TABLE t (key int, other int, place point);
INSERT INTO t VALUES (1, 0);
CREATE TABLE empty_parent (place point) PARTITION BY LIST ((place[0]));

-- Definitions. None leaves an index behind.
SELECT outcome('CREATE ' || definition) FROM unnest(ARRAY[
    'INDEX ON t USING bf_keys (place)',
    'INDEX ON t USING bf_keys ((ARRAY[key]))',
    'INDEX ON empty_parent USING bf_keys (place)',
    'INDEX ON t USING bf_keys (key, other)',
    'UNIQUE INDEX ON t USING bf_keys (key)',
    'INDEX ON t USING bf_keys (key) INCLUDE (other)',
    'INDEX ON t USING bf_keys (key DESC)']) definition;
\set VERBOSITY terse
CREATE INDEX CONCURRENTLY ON t USING bf_keys (place);
\set VERBOSITY default
SELECT outcome(format('CREATE INDEX ON t USING bf_keys (key) WITH (%s)', option)) FROM unnest(ARRAY[
    'error_rate = 0', 'error_rate = 1', 'error_rate = 1e-30', 'error_rate = ''NaN''', 'error_rate = low',
    'capacity = 0', 'capacity = -5', 'capacity = 1.5', 'capacity = 1e30', 'capacity = 1e17',
    'fillfactor = 50']) option;
SELECT count(*) FROM pg_index WHERE indrelid IN ('t'::regclass, 'empty_parent'::regclass);

-- A capacity has more than 32 bits.
CREATE INDEX f ON t USING bf_keys (key);
ALTER INDEX f SET (capacity = 10000000000);
SELECT pg_get_indexdef('f'::regclass);
SELECT outcome('ALTER INDEX f SET (error_rate = 2)');

-- One that no disk holds fails no rebuild, and leaves no index behind that cannot take rows.
ALTER INDEX f SET (capacity = 1e13);
SELECT outcome('REINDEX INDEX f');
VACUUM FULL t;
SELECT capacity, bf.exists('f', 1) FROM bf.info('f');
CREATE TABLE parent (key int) PARTITION BY LIST (key);
CREATE INDEX vast ON parent USING bf_keys (key) WITH (capacity = 1.4e13);
CREATE TABLE child PARTITION OF parent DEFAULT;
INSERT INTO parent VALUES (1);
SELECT capacity, bf.exists('vast', 1) FROM bf.info('vast');
SELECT outcome('ALTER INDEX vast SET (error_rate = 1e-9)') <> 'allowed';
DROP TABLE parent;
ALTER INDEX f RESET (capacity);
SELECT outcome('CLUSTER t USING f');
SELECT outcome('SELECT bf.exists(''f'', now())');

-- Calls that change a filter.
SELECT DISTINCT outcome('SELECT ' || call) FROM unnest(ARRAY[
    'bf.add(''f'', 2)', 'bf.madd(''f'', ARRAY[2])', 'bf.insert(''f'', ARRAY[2])',
    'bf.load(''f'', ''SELECT 2'')', 'bf.merge(''f'', bf_create(10) || 2)', 'bf.clear(''f'')',
    'bf.drop(''f'')', 'bf.reserve(''f'', 0.01, 10)',
    'bf.create(''f'', 10, if_not_exists => true)']) call;
SELECT bf.add('f', 2);
SELECT bf.drop('f');
SELECT bf.mexists('f', ARRAY[1, 2]);

-- An index of another method is no filter.
CREATE INDEX tree ON t (key);
SELECT reading('tree');

-- A concurrent build that failed.
\set VERBOSITY terse
CREATE INDEX CONCURRENTLY failed ON t USING bf_keys ((1 / other));
\set VERBOSITY default
SELECT reading('failed');
SELECT name, kind, indexed_table FROM bf.filters ORDER BY 1;
UPDATE t SET other = 1;
VACUUM FULL t;
REINDEX INDEX failed;
SELECT bf.exists('failed', 1);
DROP INDEX failed;

-- A query on the table would show its heir's rows, whose keys the index lacks.
CREATE TABLE heir () INHERITS (t);
SELECT reading('f');
DROP TABLE heir;
SELECT reading('f');

-- Reading needs SELECT on the table, and no row-level security.
CREATE ROLE regress_keys_reader;
CREATE ROLE regress_keys_monitor IN ROLE pg_monitor;
GRANT USAGE ON SCHEMA keys_index TO regress_keys_reader, regress_keys_monitor;
SET ROLE regress_keys_reader;
SELECT reading('f');
SELECT count(*), bf.try_info('f') IS NULL, bf.try_options('f') IS NULL FROM bf.filters;
RESET ROLE;
GRANT SELECT ON t TO regress_keys_reader;
SET ROLE regress_keys_reader;
SELECT reading('f');
SELECT name, cardinality FROM bf.filters;
RESET ROLE;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SET ROLE regress_keys_reader;
SELECT reading('f');
SELECT name, cardinality FROM bf.filters;
RESET ROLE;

-- An index in a schema that the role may not use is not taken for a missing filter.
CREATE SCHEMA keys_hidden;
CREATE TABLE keys_hidden.u AS SELECT 1 AS key;
CREATE INDEX hidden ON keys_hidden.u USING bf_keys (key);
SET search_path = keys_index, keys_hidden, public;
SET ROLE regress_keys_reader;
SELECT reading('hidden');
RESET ROLE;
SET search_path = keys_index, public;

-- pg_monitor sees every filter in the list, but can ask none of them.
SELECT FROM bf.reserve('keys_hidden.fixed', 1e-6, 10, nonscaling => true, unlogged => true);
SELECT FROM bf.reserve('grown', 1e-6, 10, expansion => 4);
SELECT FROM bf.create('timed', 10, 1e-6, transactional => true, ttl => '7 days');
SELECT FROM bf.madd('keys_hidden.fixed', ARRAY[1, 2, 3]), bf.load('grown', 'SELECT generate_series(1, 20)');
SET ROLE regress_keys_monitor;
SELECT name, capacity, cardinality, unlogged, expansion, transactional, ttl, indexed_table, used
FROM bf.filters ORDER BY name COLLATE "C";
SELECT reading('f');
SELECT reading('grown');
RESET ROLE;

-- A view without data is not taken for an empty one.
CREATE MATERIALIZED VIEW later AS SELECT 1 AS key WITH NO DATA;
CREATE INDEX later_keys ON later USING bf_keys (key);
SELECT bf.exists('later_keys', 1);
REFRESH MATERIALIZED VIEW later;
SELECT bf.exists('later_keys', 1);

-- Rows that an event trigger inserts do not outlive their index in the backlog.
CREATE TABLE busy (key int);
CREATE INDEX busy_keys ON busy USING bf_keys (key);
CREATE FUNCTION fill_busy() RETURNS event_trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO busy SELECT generate_series(1, 100); END';
CREATE EVENT TRIGGER fill_busy ON ddl_command_start WHEN TAG IN ('DROP INDEX') EXECUTE FUNCTION fill_busy();
DROP INDEX busy_keys;
DROP EVENT TRIGGER fill_busy;
SELECT count(*) FROM busy;

-- The columns of release 1.0 come first.
SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'bf.filters'::regclass;

DROP SCHEMA keys_index, keys_hidden CASCADE;
DROP ROLE regress_keys_reader, regress_keys_monitor;
