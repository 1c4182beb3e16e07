-- bf.reload and bf.alter, the defaults of a new filter, and the space that a rebuild takes.
CREATE SCHEMA rebuild;
SET search_path = rebuild, public;
SET client_min_messages = warning;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION keys(low int, high int) RETURNS int[] LANGUAGE sql
    AS 'SELECT ARRAY(SELECT generate_series(low, high))';
CREATE FUNCTION found(name text) RETURNS int4multirange LANGUAGE sql AS $$
    SELECT range_agg(int4range(key, key + 1))
    FROM unnest(array_positions(bf.mexists(name, keys(1, 5000)), true)) AS key
$$;
CREATE VIEW described AS
    SELECT name, reserved, error_rate, cardinality, round(used::numeric, 2) AS used, layers, key_type,
           transactional, expansion, ttl, unlogged
    FROM bf.filters ORDER BY name COLLATE "C";

-- However a filter is made, it is transactional unless it says otherwise, and so is its copy.
DO $$ BEGIN
    PERFORM bf.create('by_create', 1000), bf.reserve('by_reserve', 0.01, 1000),
            bf.insert('by_insert', keys(1, 1)), bf.add('by_add', 1), bf.madd('by_madd', keys(1, 1)),
            bf.load('by_load', 'SELECT 1'), bf.merge('by_merge', bf_create(100, 0.01) || 1),
            bf.merge('by_scalable_merge', bf_create_scalable(100, 0.01) || 1),
            bf.create('by_choice', 1000, transactional => false);
END $$;
CREATE TABLE by_copy USING bloomfilter AS TABLE by_add;
CREATE TABLE by_plain_copy USING bloomfilter AS TABLE by_choice;
BEGIN;
SELECT bool_and(bf.add(name, 2)) FROM described;
ROLLBACK;
SELECT name, transactional, bf.exists(name, 2) AS outlasts_rollback FROM described;
SELECT count(bf.drop(name)) FROM described;

-- A filter that has had to grow is used more than once over.
SELECT bf.create('f', 1000, 1e-9, expansion => 3), true = ALL (bf.madd('f', keys(1, 500)));
TABLE described;
SELECT FROM bf.madd('f', keys(1, 2500));
TABLE described;

-- A reload replaces the keys, and NULL keeps a parameter. Rows without a key count as read.
SELECT bf.reload('f', 'SELECT nullif(generate_series(2000, 4000), 2000)'), found('f');
TABLE described;
SELECT bf.reload('f', 'SELECT generate_series(1, 2000)', capacity => 4000), found('f');
TABLE described;
SELECT bf.reload('f', 'SELECT generate_series(1, 1000)', error_rate => 1e-12), found('f');
TABLE described;

-- Its query sees the old keys, and may not change the filter.
SELECT bf.reload('f', $$SELECT i FROM generate_series(501, 2000) AS i WHERE bf.exists('f', i)$$), found('f');
SELECT bf.reload('f', $$SELECT bf.card('f')$$), found('f');
SELECT bf.reload('f', $$SELECT 1 WHERE bf.add('f', 2)$$);
SELECT bf.reload('f', $$SELECT bf.load('f', 'SELECT 2')$$);
SELECT bf.reload('f', $$SELECT bf.reload('f', 'SELECT 2')$$);
SELECT bf.reload('f', $$SELECT 1 FROM bf.alter('f', false)$$);
SELECT bf.reload('f', $$SELECT 1 FROM bf.clear('f')$$);

-- A statement may reload twice, and probe in between.
SELECT i, bf.exists('f', i), bf.reload('f', 'SELECT ' || i), bf.exists('f', i) FROM unnest('{500,7,500}'::int[]) AS i;

-- The key type starts afresh, unless it was declared or the reload is rolled back.
BEGIN;
SELECT bf.reload('f', $$SELECT 'a'$$), bf.exists('f', 'a');
ROLLBACK;
SELECT found('f');
SELECT bf.reload('f', 'SELECT 1 WHERE false'), bf.card('f');
SELECT bf.add('f', 'a'::text), bf.drop('f');
SELECT bf.create('typed', 100, 1e-9, false, '1 day', 'int', unlogged => true), bf.add('typed', 1);
SELECT bf.reload('typed', $$SELECT 'a'::text$$);
SELECT bf.reload('typed', 'SELECT 2', 200), found('typed');
TABLE described;

-- bf.alter changes nothing else, and neither does TRUNCATE with a reload.
SELECT FROM bf.alter('typed', true);
SELECT FROM bf.alter('typed', transactional => true);
SELECT *, found(name) FROM described;
TRUNCATE typed;
SELECT bf.alter('typed', false);
BEGIN;
SELECT bf.reload('typed', 'SELECT 3');
ROLLBACK;
SELECT found('typed');
SELECT bf.reload('typed', 'SELECT 4');
SELECT *, found(name) FROM described;
SELECT bf.drop('typed');

-- A first load that is rolled back leaves no key type.
SELECT bf.create('f', 100, 1e-9, nonscaling => true);
BEGIN;
SELECT bf.load('f', $$SELECT 'a'$$);
ROLLBACK;
SELECT bf.load('f', 'SELECT generate_series(1, 100)');

-- Bad calls keep the old keys.
SELECT bf.reload('f', 'SELECT generate_series(101, 201)');
SELECT bf.reload('f', 'SELECT 1 / (150 - generate_series(101, 200))');
SELECT bf.reload('f', 'SELECT 1, 2');
SELECT bf.reload('f', 'DROP TABLE f');
SELECT bf.reload('f', NULL);
SELECT bf.reload(NULL, 'SELECT 1');
SELECT bf.reload('f', 'SELECT 1', 0);
SELECT bf.reload('f', 'SELECT 1', 9223372036854775807);
SELECT bf.reload('f', 'SELECT 1', error_rate => 1);
SELECT bf.reload('f', 'SELECT 1', error_rate => 'NaN');
SELECT bf.reload('missing', 'SELECT 1');
SELECT bf.reload('described', 'SELECT 1');
SELECT bf.alter('f', NULL);
SELECT bf.alter(NULL, true);
SELECT bf.alter('missing', true);
SET default_transaction_read_only = on;
SELECT bf.reload('f', 'SELECT 1');
SELECT bf.alter('f', false);
RESET default_transaction_read_only;
SELECT *, found(name) FROM described;

-- A reload needs TRUNCATE and INSERT, and bf.alter needs ownership. Both keep the grants.
CREATE ROLE regress_rebuilder;
CREATE TABLE secrets AS SELECT 1 AS key;
GRANT USAGE ON SCHEMA rebuild TO regress_rebuilder;
GRANT SELECT, INSERT ON f TO regress_rebuilder;
SET ROLE regress_rebuilder;
SELECT bf.reload('f', 'SELECT 1');
RESET ROLE;
REVOKE INSERT ON f FROM regress_rebuilder;
GRANT TRUNCATE ON f TO regress_rebuilder;
SET ROLE regress_rebuilder;
SELECT bf.reload('f', 'SELECT 1');
RESET ROLE;
GRANT ALL ON f TO regress_rebuilder;
SELECT FROM bf.alter('f', false);
SET ROLE regress_rebuilder;
SELECT bf.reload('f', 'TABLE secrets');
SELECT bf.reload('f', 'SELECT 9', 1000), found('f');
SELECT bf.alter('f', true);
RESET ROLE;
ALTER TABLE f OWNER TO regress_rebuilder;
SET ROLE regress_rebuilder;
SELECT found('f') FROM bf.alter('f', true);
RESET ROLE;
DROP OWNED BY regress_rebuilder;
DROP ROLE regress_rebuilder;

-- A load copies a filter that has keys, once for a transaction, and VACUUM gives that back.
-- The filter is temporary, so that no other session's snapshot can hold VACUUM up.
CREATE FUNCTION copies(name text) RETURNS numeric LANGUAGE sql
    AS 'SELECT round(pg_relation_size(name)::numeric / size_bytes, 1) FROM bf.info(name)';
SELECT bf.create('pg_temp.sized', 500000, 1e-9);
SELECT bf.load('sized', 'SELECT generate_series(1, 2000)'), copies('sized');
SELECT bf.load('sized', 'SELECT generate_series(2001, 2100)'), copies('sized');
BEGIN;
SELECT bf.load('sized', format('SELECT generate_series(1, %s)', last)), copies('sized')
FROM generate_series(2500, 3500, 500) AS last;
COMMIT;
SELECT bf.load('sized', 'SELECT generate_series(1, 4000)'), copies('sized');
VACUUM sized;
SELECT copies('sized'), found('sized');
BEGIN;
SELECT bf.reload('sized', 'SELECT 1'), copies('sized');
ROLLBACK;
VACUUM sized;
SELECT copies('sized'), found('sized');
SELECT bf.reload('sized', 'SELECT 1', 100);
VACUUM sized;
SELECT pg_relation_size('sized'), found('sized'), bf.drop('sized');

-- With this many layers, the header takes several pages.
SELECT bf.create('pg_temp.layered', 5, 1e-9, expansion => 1);
SELECT bf.load('layered', 'SELECT generate_series(1, 1500)');
BEGIN;
SELECT bf.load('layered', 'SELECT generate_series(3001, 4500)');
ROLLBACK;
SELECT bf.load('layered', 'SELECT generate_series(1001, 2500)'), true = ALL (bf.madd('layered', keys(2501, 2600)));
VACUUM layered;
SELECT layers, found('layered'), copies('layered') FROM bf.info('layered');
SELECT bf.reload('layered', 'SELECT generate_series(1001, 2000)') FROM bf.alter('layered', false);
VACUUM layered;
SELECT layers, found('layered'), copies('layered') FROM bf.info('layered');
VACUUM FULL layered;
SELECT layers, found('layered'), copies('layered') FROM bf.info('layered');

-- A filter's rows may come in any order, and each in its own transaction, if page 0 is the last.
SELECT bf.create('original', 500, 1e-9), bf.load('original', 'SELECT generate_series(1, 3000)'),
       true = ALL (bf.madd('original', keys(3001, 4000)));
CREATE TABLE saved AS TABLE original;
SELECT count(*) FILTER (WHERE page = 4294967294) > 1 AS has_pending_keys FROM saved;
CREATE PROCEDURE restore(name text, ordering text) LANGUAGE plpgsql AS $$
DECLARE
    row saved;
BEGIN
    EXECUTE format('CREATE TABLE %I (LIKE saved) USING bloomfilter', name);
    FOR row IN EXECUTE 'SELECT * FROM saved ORDER BY page = 0, ' || ordering LOOP
        EXECUTE format('INSERT INTO %I SELECT $1.*', name) USING row;
        COMMIT;
    END LOOP;
END $$;
CALL restore('upwards', 'page');
CALL restore('downwards', 'page DESC');
CALL restore('shuffled', 'md5(data)');
VACUUM shuffled;
SELECT name, found(name), bf.card(name), bf.add(name, 4001) FROM unnest('{upwards,downwards,shuffled}'::text[]) AS name;

-- Loads under savepoints do not pile up copies, and each savepoint still undoes just its own.
SELECT bf.create('looped', 100000, 1e-9), bf.load('looped', 'SELECT 1');
BEGIN;
SAVEPOINT outer_one;
DO $$ BEGIN
    FOR i IN 1..30 LOOP
        BEGIN
            PERFORM bf.load('looped', format('SELECT %s + i %% 100 FROM generate_series(1, 2000) i', i * 100));
            ASSERT i % 10 > 0;
        EXCEPTION WHEN assert_failure THEN
        END;
    END LOOP;
END $$;
SAVEPOINT inner_one;
SELECT bf.reload('looped', 'SELECT 4000'), bf.reload('looped', 'SELECT 4001'), bf.reload('looped', 'SELECT 4002');
SELECT found('looped'), pg_relation_size('looped') / size_bytes <= 5 FROM bf.info('looped');
ROLLBACK TO inner_one;
SELECT found('looped');
ROLLBACK TO outer_one;
COMMIT;
SELECT found('looped');

DROP TABLE layered;
DROP SCHEMA rebuild CASCADE;
