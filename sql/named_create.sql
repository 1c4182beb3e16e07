-- bf.create, and what one session can see of transactional and expiring filters.
CREATE SCHEMA created;
SET search_path = created, public;
SET client_min_messages = warning;

CREATE FUNCTION keys(low int, high int) RETURNS int[] LANGUAGE sql
    AS 'SELECT ARRAY(SELECT generate_series(low, high))';
CREATE FUNCTION trues(answers boolean[]) RETURNS int LANGUAGE sql
    AS 'SELECT cardinality(array_positions(answers, true))';

-- Without the new options it makes just what bf.reserve makes.
SELECT bf.create('plain', 1000), bf.create('plain', 5, if_not_exists => true);
SELECT bf.reserve('reserved', 0.001, 1000);
SELECT ARRAY(SELECT p FROM plain p)::text = ARRAY(SELECT r FROM reserved r)::text AS same_rows;
SELECT bf.create('plain', 1000);
SELECT bf.create('bad', NULL);
SELECT bf.create('bad', 0);
SELECT bf.create('bad', 10, transactional => NULL);
SELECT bf.create('bad', 10, ttl => '999 ms');
SELECT bf.create('bad', 10, ttl => '0');
SELECT bf.create('bad', 10, ttl => '1 month -31 days');
SELECT bf.create('bad', 10, ttl => '1001 years');
SELECT bf.create('bad', 10, ttl => '1 day', nonscaling => true);
SELECT bf.create('bad', 10, key_type => 'point');
SET bloomfilter.strict_names = on;
SELECT bf.create('strictly', 10), to_regclass('bad');
RESET bloomfilter.strict_names;

-- A declared key type decides how an untyped key is read, and outlasts bf.clear and a copy.
SELECT bf.create('typed', 100, key_type => 'bigint', nonscaling => true);
SELECT key_type, bf.exists('typed', '42'), bf.add('typed', '42'), bf.exists('typed', 42) FROM bf.info('typed');
SELECT bf.clear('typed');
CREATE TABLE typed_copy USING bloomfilter AS TABLE typed;
SELECT bf.add('typed_copy', true);
SELECT bf.merge('typed_copy', bf_create(100) || true);
SELECT bf.load('typed_copy', 'SELECT ''7'''), bf.mexists('typed_copy', ARRAY[7, 42]);

-- Adds are undone by ROLLBACK, by a savepoint and by an error.
SELECT bf.create('seen', 1000, 1e-9, transactional => true);
BEGIN;
SELECT bf.madd('seen', ARRAY[1, 2, NULL, 1]), bf.add('seen', 2), bf.exists('seen', 2), bf.card('seen');
ROLLBACK;
SELECT bf.mexists('seen', ARRAY[1, 2]), bf.card('seen');
BEGIN;
SELECT bf.add('seen', 1);
SAVEPOINT s;
SELECT bf.add('seen', 2), bf.load('seen', 'SELECT generate_series(1, 20000)');
ROLLBACK TO s;
SELECT bf.add('seen', 3);
RELEASE s;
SELECT bf.mexists('seen', ARRAY[1, 2, 3, 4]), bf.card('seen');
COMMIT;
SELECT bf.add('seen', i), 1 / (5 - i) FROM generate_series(4, 5) i;
SELECT bf.madd('seen', ARRAY[1, 2, 3, 4, 5]);

-- A key that is rolled back thousands of times takes no space.
SELECT bf.create('retried', 100, transactional => true);
DO $$ BEGIN
    FOR i IN 1..9000 LOOP
        BEGIN
            ASSERT bf.add('retried', 'a');
            RAISE division_by_zero;
        EXCEPTION WHEN division_by_zero THEN
        END;
    END LOOP;
END $$;
SELECT bf.add('retried', 'a'), pg_total_relation_size('retried') / 8192 AS pages;

-- Every call sees the pending keys, and the same keys after VACUUM has folded them.
SELECT trues(bf.madd('seen', keys(1, 30000))), bf.card('seen');
CREATE TABLE pending_copy USING bloomfilter AS TABLE seen;
SELECT layers, cardinality, bf_contains_all(bf.get('seen'), keys(1, 30000)) FROM bf.info('seen');
VACUUM seen;
SELECT count(*) AS pending_rows FROM seen WHERE page = 4294967294;
SELECT layers, cardinality, bf_contains_all(bf.get('seen'), keys(1, 30000)) FROM bf.info('seen');
SELECT name, trues(bf.mexists(name, keys(-1000, 30000))), trues(bf.madd(name, keys(29991, 30010)))
FROM unnest('{seen,pending_copy}'::text[]) name;

-- A copy is transactional too, and so is the filter after each way of rewriting it.
VACUUM FULL seen;
ALTER TABLE pending_copy SET UNLOGGED;
ALTER TABLE pending_copy RENAME TO renamed;
BEGIN;
SELECT bf.add('seen', 0), bf.add('renamed', 0);
ROLLBACK;
SELECT trues(bf.mexists('seen', keys(0, 30010))), trues(bf.mexists('renamed', keys(0, 30010)));
SELECT bf.clear('renamed');
BEGIN;
SELECT bf.add('renamed', 1);
ROLLBACK;
SELECT bf.add('renamed', 1), bf.card('renamed');

-- TRUNCATE empties a table of the same transaction in place.
BEGIN;
SELECT bf.create('young', 100, transactional => true), trues(bf.madd('young', keys(1, 10000)));
SELECT bf.clear('young');
SELECT bf.madd('young', ARRAY[1, 1]), bf.card('young');
COMMIT;

-- A load into a filter of the same transaction goes straight to the bits.
BEGIN;
SELECT bf.create('loaded', 100, 1e-9, transactional => true);
SELECT bf.load('loaded', 'SELECT generate_series(1, 20000)');
SELECT bf.card('loaded'), sum(length(data)) AS pending_bytes FROM loaded WHERE page = 4294967294;
COMMIT;
-- It does not if there are pending keys, whose room it would take.
BEGIN;
SELECT bf.create('tight', 1000, 1e-9, transactional => true, nonscaling => true), trues(bf.madd('tight', keys(1, 1000)));
SELECT bf.load('tight', 'SELECT generate_series(1001, 2000)');
ROLLBACK;
SELECT bf.create('pg_temp.scratch', 100, 1e-9, transactional => true);
SELECT bf.load('scratch', 'SELECT generate_series(1, 20000)'), trues(bf.madd('scratch', keys(1, 21000)));
SELECT bf.card('scratch'), bf.drop('scratch');

-- Folding spreads keys evenly, so even the smallest layers keep the rate.
SELECT bf.create('small', 300, 0.01, transactional => true);
SELECT trues(bf.madd('small', keys(1, 20000)));
VACUUM small;
SELECT trues(bf.mexists('small', keys(1, 20000))), trues(bf.mexists('small', keys(-100000, -1))) <= 1000 AS rate_is_kept;

-- A non-scaling filter takes exactly its capacity, and a call that does not fit adds nothing.
SELECT bf.create('bounded', 100, 1e-9, transactional => true, nonscaling => true);
SELECT trues(bf.madd('bounded', keys(1, 60)));
SELECT trues(bf.madd('bounded', keys(1, 101)));
VACUUM bounded;
SELECT bf.card('bounded'), trues(bf.madd('bounded', keys(1, 100)));
SELECT bf.add('bounded', 101);
VACUUM bounded;
SELECT bf.card('bounded'), bf.get('bounded') = bf_agg(i, 100, 1e-9) AS same FROM generate_series(1, 100) i;

-- Bare bits can be rolled back, but cannot expire.
SELECT bf.create('expiring', 1000, 1e-9, ttl => '1 day'), bf.madd('expiring', ARRAY[1, 1]);
SELECT bf.merge('bounded', bf.get('bounded'));
SELECT bf.merge('expiring', bf_create(1000, 1e-9) || 1);
INSERT INTO bounded TABLE bounded;
INSERT INTO expiring TABLE expiring;

-- A restore that lacks its pending keys is refused.
SELECT bf.add('seen', -1);
CREATE TABLE partial USING bloomfilter AS SELECT * FROM seen WHERE page <> 4294967294;

-- An expiring filter answers the other calls as usual.
SELECT bf.load('expiring', 'SELECT generate_series(1, 3000)'), bf.card('expiring');
SELECT kind, capacity, error_rate, layers, cardinality FROM bf.info('expiring');
SELECT bf_contains_all(bf_add_all(bf.get('expiring'), keys(3001, 9000)), keys(1, 9000));
SELECT bf.clear('expiring');
SELECT bf.exists('expiring', 1), layers, cardinality, bf_cardinality(bf.get('expiring')) FROM bf.info('expiring');
SELECT bf.create('thin', 1, ttl => '1 day', expansion => 1), bf.madd('thin', keys(1, 200));

DROP SCHEMA created CASCADE;
