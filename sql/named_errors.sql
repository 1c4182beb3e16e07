-- Named filters: bad calls get clear errors, and change nothing.
CREATE SCHEMA named;
SET search_path = named, public;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION outcome(command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
    RETURN 'allowed';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
CREATE VIEW calls (call) AS VALUES
    ('bf.exists(%L, 1)'), ('bf.mexists(%L, ARRAY[1])'), ('bf.card(%L)'), ('bf.info(%L)'),
    ('bf.get(%L)'), ('bf.add(%L, 1)'), ('bf.madd(%L, ARRAY[1])'), ('bf.insert(%L, ARRAY[1])'),
    ('bf.load(%L, ''SELECT 1'')'), ('bf.merge(%L, bf_create(10, 0.01) || 1)'), ('bf.clear(%L)'),
    ('bf.drop(%L)');
-- Runs every call on a name, each rolled back, and groups them by outcome.
CREATE FUNCTION try_all(name text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    call text;
    outcomes text[];
    names text[];
    result text;
BEGIN
    FOR call IN SELECT * FROM calls LOOP
        BEGIN
            result := outcome('SELECT ' || format(call, name));
            RAISE EXCEPTION 'roll back';
        EXCEPTION WHEN raise_exception THEN
            outcomes := outcomes || result;
            names := names || substring(call FROM '\.(\w+)');
        END;
    END LOOP;
    RETURN QUERY SELECT string_agg(n, ' ' ORDER BY place) || ': ' || o
        FROM unnest(names, outcomes) WITH ORDINALITY u (n, o, place) GROUP BY o ORDER BY min(place);
END $$;

-- Parameters
SELECT outcome(format('SELECT bf.reserve(''f'', %s)', arguments)) FROM unnest(ARRAY[
    '0, 10', '1, 10', '2, 10', '-1, 10', '''NaN'', 10', '''Infinity'', 10', '1e-30, 10',
    '0.01, 0', '0.01, -1', '0.01, 10, 0', '0.01, 10, 32769', 'NULL, 10', '0.01, NULL',
    '0.01, 10, unlogged => NULL', '0.01, 1000000000000000000', '1e-300, 9223372036854775807'
]) arguments;
SELECT regexp_replace(outcome('SELECT bf.reserve(''f'', 0.01, 20000000000000)'), ' \d+ ', ' N ');
SELECT outcome('SELECT bf.insert(''f'', ARRAY[1], nocreate => true)');
SELECT outcome('SELECT bf.insert(''f'', ARRAY[1], capacity => 0)');
SELECT outcome('SELECT bf.add(''f'', ''{}''::json)');
SELECT count(*) FROM bf.filters;
SELECT bf.reserve('f', 0.01, 10, nonscaling => true), bf.add('f', 1);
SELECT outcome('SELECT bf.reserve(''f'', 0.01, 10)');
SELECT outcome('SELECT bf.insert(''f'', ARRAY[1], error_rate => 7)');
SELECT bf.reserve('smallest', 0.99, 1), bf.add('smallest', 1), bf.drop('smallest');

-- Names
SELECT outcome(format('SELECT bf.add(%L, 1)', name)) FROM unnest(ARRAY[
    '', ' ', '""', 'a b', 'a.', '.a', '"open', 'a.b.c.d', 'other.named.f', 'pg_catalog.f',
    repeat('x', 64), '"' || repeat('é', 32) || '"', repeat('s', 64) || '.f', repeat('x', 100000)
]) name;
SELECT try_all(NULL);
SELECT try_all('nowhere.f');
SELECT try_all('missing');
-- With strict names, or where the filter may be out of sight, an add is an error too.
SET bloomfilter.strict_names = on;
SELECT try_all('missing');
SELECT try_all('named.missing');
SELECT bf.drop('missing'), bf.reserve('missing', 0.01, 10), bf.add('missing', 1), bf.drop('missing');
RESET bloomfilter.strict_names;
SET application_name = 'citus_internal gpid=10000000001';
SELECT try_all('named.missing');
SELECT bf.exists('f', 1), bf.reserve('missing', 0.01, 10), bf.drop('missing');
RESET application_name;
CREATE TABLE plain (page bigint, fingerprint bigint, data bytea);
SELECT try_all('plain');
SELECT try_all('calls');
SELECT outcome('SELECT bf.reserve(''plain'', 0.01, 10)');
-- An empty filter must not hide one that is later in the search path.
SELECT bf.add('public.further', 1);
SELECT outcome('SELECT bf.reserve(''further'', 0.01, 10)'), bf.drop('further');

-- Keys. An array with a bad key adds none.
SELECT outcome('SELECT bf.add(''f'', true)');
SELECT outcome('SELECT bf.exists(''f'', gen_random_uuid())');
SELECT outcome('SELECT bf.madd(''f'', ARRAY[''2'', ''three''])');
SELECT bf.exists('f', 2), bf.card('f');

-- Values
SELECT bf.add('scaling', 1);
SELECT outcome(format('SELECT bf.merge(%s)', arguments)) FROM unnest(ARRAY[
    '''f'', bf_create(20, 0.01) || 1', '''f'', bf_create(10, 0.01) || true',
    '''f'', bf_create_scalable(10, 0.01) || 1', '''scaling'', bf.get(''scaling'')',
    '''new'', bf_create_counting(10) || 1', '''new'', bf_create_classic(64, 2) || 1'
]) arguments;
BEGIN;
SELECT bf.reserve('large', 0.0001, 220000000);
SELECT regexp_replace(outcome('SELECT bf.get(''large'')'), 'has \d+', 'has N');
ROLLBACK;

-- Read-only transactions, which may still add to a temporary filter
SELECT bf.reserve('pg_temp.scratch', 0.01, 10);
BEGIN READ ONLY;
SELECT try_all('f');
SELECT outcome('SELECT bf.add(''new'', 1)'), outcome('SELECT bf.reserve(''new'', 0.01, 10)');
SELECT bf.add('scratch', 1);
COMMIT;
SELECT bf.drop('scratch');

-- Privileges
CREATE ROLE regress_named_user;
GRANT USAGE ON SCHEMA named TO regress_named_user;
GRANT SELECT ON calls TO regress_named_user;
SET ROLE regress_named_user;
SELECT try_all('f');
SELECT outcome('SELECT bf.add(''new'', 1)'), outcome('SELECT bf.reserve(''new'', 0.01, 10)');
SELECT outcome('TABLE f'), bf.try_info('f') IS NULL, (SELECT count(*) FROM bf.filters);
RESET ROLE;
GRANT SELECT ON f TO regress_named_user;
SET ROLE regress_named_user;
SELECT try_all('f');
SELECT name, cardinality FROM bf.filters;
RESET ROLE;
REVOKE SELECT ON f FROM regress_named_user;
GRANT INSERT, TRUNCATE, SELECT (page) ON f TO regress_named_user;
SET ROLE regress_named_user;
SELECT try_all('f');
-- A load's query has the caller's rights.
SELECT outcome('SELECT bf.load(''f'', ''SELECT page FROM plain'')');
RESET ROLE;
-- A call site checks again when the role changes.
SELECT outcome($$SELECT bf.exists('f', 1) FROM unnest(ARRAY['none', 'regress_named_user']) who
                 WHERE set_config('role', who, true) IS NOT NULL$$);
GRANT SELECT ON f TO regress_named_user;
ALTER TABLE f ENABLE ROW LEVEL SECURITY;
SET ROLE regress_named_user;
SELECT try_all('f');
SELECT name, cardinality IS NULL FROM bf.filters;
RESET ROLE;
ALTER TABLE f DISABLE ROW LEVEL SECURITY;
REVOKE USAGE ON SCHEMA named FROM regress_named_user;
SET ROLE regress_named_user;
SELECT count(*) FROM bf.filters;
SELECT bf.exists('named.f', 1);
SELECT bf.exists('f', 1);
RESET ROLE;

-- A statement that follows one on the same filter checks again whatever has changed in between.
GRANT USAGE, CREATE ON SCHEMA named TO regress_named_user;
SET ROLE regress_named_user;
\set probe 'SELECT bf.exists(''own'', 1)'
SELECT bf.add('own', 1);
:probe;
BEGIN;
:probe;
SELECT mode FROM pg_locks WHERE relation = 'own'::regclass AND pid = pg_backend_pid();
COMMIT;
SELECT FROM bf.reserve('pg_temp.own', 0.01, 10);
:probe;
DROP TABLE pg_temp.own;
:probe;
SET search_path = public;
:probe;
SET search_path = named, public;
:probe;
REVOKE SELECT ON own FROM regress_named_user;
:probe;
SELECT bf.add('own', 2);
SELECT bf.add('own', 3);
:probe;
SELECT bf.add('own', 4);
BEGIN READ ONLY;
SELECT bf.add('own', 5);
ROLLBACK;
DROP TABLE own;
RESET ROLE;

-- A table of the access method that is not a filter yet
CREATE TABLE headless (page bigint, fingerprint bigint, data bytea) USING bloomfilter;
SELECT try_all('headless');
SELECT name, kind FROM bf.filters ORDER BY name COLLATE "C";

-- What a table can do and a filter cannot
SELECT outcome(command) FROM unnest(ARRAY[
    'UPDATE f SET page = 1', 'DELETE FROM f', 'SELECT * FROM f FOR UPDATE',
    'CREATE INDEX ON f (page)', 'SELECT * FROM f TABLESAMPLE SYSTEM (100)',
    'SET LOCAL enable_seqscan = off; SELECT * FROM f WHERE ctid = ''(1,1)''',
    'DO $$ DECLARE c SCROLL CURSOR FOR TABLE f; BEGIN OPEN c; MOVE 2 FROM c; MOVE PRIOR FROM c; END $$'
]) command;

-- A trigger that swaps the table under bf.clear does not get a header written into it.
CREATE FUNCTION swap() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    ALTER TABLE f RENAME TO former;
    ALTER TABLE plain RENAME TO f;
    RETURN NULL;
END $$;
CREATE TRIGGER swap AFTER TRUNCATE ON f EXECUTE FUNCTION swap();
SELECT outcome('SELECT bf.clear(''f'')');
SELECT bf.exists('f', 1), bf.card('f');

SET client_min_messages = warning;
DROP SCHEMA named CASCADE;
DROP ROLE regress_named_user;
