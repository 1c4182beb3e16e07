-- The index method bf_keys: every row's key is found, whatever is done to the table.
CREATE SCHEMA keys_index;
SET search_path = keys_index, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

-- Says how many of the keys in a range are found, by both probes.
CREATE FUNCTION found(name text, first int, last int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    singly bigint := (SELECT count(*) FROM generate_series(first, last) i WHERE bf.exists(name, i));
BEGIN
    ASSERT singly = cardinality(array_positions(
        bf.mexists(name, ARRAY(SELECT generate_series(first, last))), true));
    RETURN singly;
END $$;

-- The rows that were there, and those of INSERT, COPY and UPDATE. NULL is no key.
CREATE TABLE t (key int, other int) WITH (autovacuum_enabled = off, fillfactor = 50);
INSERT INTO t SELECT generate_series(1, 1000);
INSERT INTO t VALUES (NULL), (1);
CREATE INDEX f ON t USING bf_keys (key) WITH (error_rate = 1e-9);
SELECT found('f', 1, 1000), found('f', 1001, 9000), bf.card('f');
SELECT kind, key_type, capacity, error_rate, layers, size_bytes = pg_relation_size('f') FROM bf.info('f');
INSERT INTO t VALUES (1001), (NULL);
COPY t (key) FROM STDIN;
1002
\N
\.
UPDATE t SET key = 1003 WHERE key = 1000;
UPDATE t SET other = 1;
SELECT found('f', 1, 1003), bf.card('f'), bf.exists('f', '1003'), bf.exists('f', 1003.0);
SELECT bf.get('f') @> 1003, bf.get('f') @> 1004;

-- It scales.
INSERT INTO t SELECT generate_series(1004, 40000);
SELECT found('f', 1, 40000), found('f', 40001, 50000), bf.card('f'), layers FROM bf.info('f');

-- A deleted row's key stays until VACUUM or REINDEX, each of which also sizes the filter anew.
DELETE FROM t WHERE key > 20000;
-- This waits until not even autovacuum has a snapshot that sees the deleted rows.
CREATE INDEX CONCURRENTLY waiting ON t (other) WHERE false;
DROP INDEX waiting;
VACUUM t;
SELECT found('f', 1, 40000), relpages * 8192::bigint = pg_relation_size(oid)
FROM pg_class WHERE oid = 'f'::regclass;
REINDEX INDEX f;
SELECT found('f', 1, 20000), found('f', 20001, 40000), capacity, layers FROM bf.info('f');

-- New options take effect at the next rebuild.
ALTER INDEX f SET (capacity = 1e5, error_rate = 1e-8);
INSERT INTO t VALUES (1000);
SELECT capacity, error_rate FROM bf.info('f');
REINDEX INDEX CONCURRENTLY f;
SELECT found('f', 1, 20000), bf.card('f'), capacity, error_rate FROM bf.info('f');

-- Commands that rewrite the table.
VACUUM FULL t;
SELECT found('f', 1, 21000);
CREATE INDEX tree ON t (key);
CLUSTER t USING tree;
DROP INDEX tree;
SELECT found('f', 1, 21000);
ALTER TABLE t SET UNLOGGED;
ALTER TABLE t SET LOGGED, ALTER key TYPE numeric;
SELECT found('f', 1, 21000);

-- The planner never uses it, not even when it is the only way to avoid a scan.
CREATE INDEX partial ON t USING bf_keys (key) WHERE other = 2;
SET enable_seqscan = off;
SELECT count(*), count(*) FILTER (WHERE key = 5) FROM t WHERE key = 5;
SELECT count(*) FROM t;
SELECT count(*) FROM t WHERE other = 2;
RESET enable_seqscan;
EXPLAIN (COSTS off) SELECT key FROM t WHERE key = 5 AND other = 2;

-- A row enters a partial index although its key has not changed.
SELECT found('partial', 1, 100), capacity, error_rate FROM bf.info('partial');
UPDATE t SET other = 2 WHERE key BETWEEN 11 AND 60;
SELECT found('partial', 11, 60), bf.card('partial');
DROP INDEX partial;

-- TRUNCATE empties it, unless it is rolled back.
BEGIN;
TRUNCATE t;
INSERT INTO t VALUES (30000);
SELECT found('f', 1, 30000);
ROLLBACK;
SELECT found('f', 1, 30000);
TRUNCATE t;
SELECT found('f', 1, 30000), bf.card('f'), key_type, capacity, pg_relation_size('f') FROM bf.info('f');

-- The keys of a large statement wait in memory. No command may come between them and their index.
BEGIN;
INSERT INTO t SELECT generate_series(1, 100);
SELECT bf.card('f');
INSERT INTO t SELECT generate_series(101, 200);
SELECT bf.get('f') @> 200;
INSERT INTO t SELECT generate_series(201, 300);
SELECT cardinality FROM bf.filters WHERE name = 'f';
INSERT INTO t SELECT generate_series(301, 400);
SAVEPOINT s;
TRUNCATE t;
ROLLBACK TO s;
INSERT INTO t SELECT generate_series(401, 500);
SAVEPOINT s;
INSERT INTO t SELECT 1000 + i + 0 / (100 - i) FROM generate_series(1, 100) i;
ROLLBACK TO s;
SAVEPOINT s;
INSERT INTO t SELECT generate_series(501, 600);
RELEASE s;
COMMIT;
SELECT found('f', 1, 600), found('f', 1050, 1100);

-- This change of type keeps the index's file, but gives it to a new index.
CREATE TABLE words (word varchar(10));
CREATE INDEX w ON words USING bf_keys (word);
SELECT 'w'::regclass::oid AS old_index, pg_relation_filenode('w') AS old_file \gset
BEGIN;
INSERT INTO words SELECT generate_series(1, 100);
ALTER TABLE words ALTER word TYPE varchar(20);
COMMIT;
SELECT 'w'::regclass::oid <> :old_index, pg_relation_filenode('w') = :old_file;
SELECT count(*) FROM words WHERE bf.exists('w', word);

-- A trigger finds the key of its own row, and an error that it catches loses no other.
CREATE FUNCTION check_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        ASSERT NEW.key % 50 <> 0 OR bf.exists('f', NEW.key - 1);
        RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN
        RETURN NEW;
    END;
END $$;
CREATE TRIGGER check_row BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION check_row();
INSERT INTO t SELECT generate_series(601, 999);
SELECT found('f', 1, 999);

-- A table of the same transaction is truncated in place, under a probe that remembers the header.
BEGIN;
CREATE TABLE fresh AS SELECT generate_series(1, 20000) AS key;
CREATE INDEX g ON fresh USING bf_keys (key) WITH (error_rate = 1e-9);
SELECT found('g', 1, 100);
INSERT INTO fresh SELECT generate_series(20001, 20100);
TRUNCATE fresh;
INSERT INTO fresh SELECT generate_series(51, 150);
SELECT found('g', 1, 50), found('g', 51, 150), found('g', 20001, 20100);
INSERT INTO fresh SELECT generate_series(151, 250);
DROP TABLE fresh;
COMMIT;

CREATE TEMP TABLE scratch (key int) ON COMMIT DELETE ROWS;
CREATE INDEX s ON scratch USING bf_keys (key);
BEGIN;
INSERT INTO scratch SELECT generate_series(1, 100);
SELECT found('s', 1, 100);
INSERT INTO scratch SELECT generate_series(101, 200);
COMMIT;
SELECT found('s', 1, 200);
DROP TABLE scratch;

CREATE MATERIALIZED VIEW copied AS SELECT key FROM t;
CREATE UNIQUE INDEX ON copied (key);
CREATE INDEX m ON copied USING bf_keys (key) WITH (error_rate = 1e-9);
INSERT INTO t SELECT generate_series(1000, 1100);
REFRESH MATERIALIZED VIEW CONCURRENTLY copied;
SELECT found('m', 1, 2000);

-- Without a capacity, the keys are counted, also if they are too many for the memory. This table
-- has never been analyzed, and the partial index takes a tenth of it.
CREATE TABLE large WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 200000) AS key;
CREATE INDEX counted ON large USING bf_keys (key);
CREATE INDEX tenth ON large USING bf_keys (key) WHERE key % 10 = 0;
SET maintenance_work_mem = '1MB';
CREATE INDEX estimated ON large USING bf_keys (key);
CREATE INDEX too_small ON large USING bf_keys (key) WITH (capacity = 100);
RESET maintenance_work_mem;
SELECT name, round(capacity, -4), layers FROM bf.filters WHERE indexed_table = 'large' ORDER BY 1;
SELECT name, (SELECT count(*) FROM large WHERE bf.exists(name, key)), found(name, -10000, -1) <= 15
FROM unnest('{estimated,too_small}'::text[]) name;

-- One statement with more keys than may wait in memory.
DROP INDEX estimated, too_small;
INSERT INTO large SELECT generate_series(200001, 500000);
SELECT count(*) FROM large WHERE bf.exists('counted', key);
DROP TABLE large;

-- An index that starts empty keeps its rate while such statements fill one layer after another.
CREATE TABLE growing (key int);
CREATE INDEX grown ON growing USING bf_keys (key) WITH (error_rate = 0.01, capacity = 20000);
INSERT INTO growing SELECT i % 290000 FROM generate_series(1, 330000) i;
SELECT count(*), (bf.info('grown')).layers FROM growing WHERE bf.exists('grown', key);
SELECT count(*) BETWEEN 500 AND 1000 FROM generate_series(-100000, -1) i WHERE bf.exists('grown', i);

-- The most extreme options still let it grow.
CREATE INDEX strictest ON growing USING bf_keys (key) WITH (error_rate = 1e-18, capacity = 1) WHERE key < 0;
CREATE INDEX laxest ON growing USING bf_keys (key) WITH (error_rate = 0.999999, capacity = 1) WHERE key < 0;
INSERT INTO growing SELECT generate_series(-20000, -1);
SELECT found('strictest', -20000, -1), found('laxest', -20000, -1);
DROP TABLE growing;

-- Expressions, and keys of every sort: long, compressed, padded, of a domain.
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE sorts (url text, long text, padded char(9), number positive, bytes bytea, id uuid,
                    address inet, day date, moment timestamp, ratio float8);
CREATE FUNCTION add_sorts(first int, last int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO sorts
    SELECT 'HTTP://' || i, (SELECT string_agg(md5((i * j)::text), '') FROM generate_series(1, 200) j),
           i, i, repeat(i::text, 5000)::bytea, md5(i::text)::uuid, '10.0.0.0'::inet + i,
           '2020-01-01'::date + i, '2020-01-01'::timestamp + i * interval '1 hour', i / 7.0
    FROM generate_series(first, last) i $$;
SELECT FROM add_sorts(1, 30);
CREATE INDEX by_url ON sorts USING bf_keys (lower(url));
SELECT format('CREATE INDEX by_%s ON sorts USING bf_keys (%1$s)', attname)
FROM pg_attribute WHERE attrelid = 'sorts'::regclass AND attnum > 1 \gexec
SELECT FROM add_sorts(31, 60);
SELECT count(*) FROM sorts
WHERE bf.exists('by_url', lower(url)) AND NOT bf.exists('by_url', url) AND bf.exists('by_long', long)
  AND bf.exists('by_padded', padded::text) AND bf.exists('by_number', number)
  AND bf.exists('by_bytes', bytes) AND bf.exists('by_id', id) AND bf.exists('by_address', address)
  AND bf.exists('by_day', day) AND bf.exists('by_moment', moment) AND bf.exists('by_ratio', ratio);

-- A key of two columns, of which one may be NULL.
CREATE TYPE pair AS (number int, url text);
CREATE INDEX by_pair ON sorts USING bf_keys (((number, url)::pair));
INSERT INTO sorts (number) VALUES (61);
SELECT count(*) FILTER (WHERE bf.exists('by_pair', (number, url))),
       count(*) FILTER (WHERE bf.exists('by_pair', (number + 1, url))), (bf.info('by_pair')).key_type
FROM sorts;

-- This change of type rewrites no row, but the keys are of another family.
SET timezone = 'UTC';
ALTER TABLE sorts ALTER moment TYPE timestamptz;
SELECT count(*), (bf.info('by_moment')).key_type FROM sorts WHERE bf.exists('by_moment', moment);
RESET timezone;

SELECT amvalidate(oid) FROM pg_opclass WHERE opcname = 'bf_keys_ops';
DROP SCHEMA keys_index CASCADE;
