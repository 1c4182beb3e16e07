-- When ALTER TYPE changes the keys under a bf_keys index, probes refuse until it has been rebuilt.
CREATE SCHEMA keys_index;
SET search_path = keys_index, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

-- For each index of the table t, says how many rows it misses, or that it must be rebuilt.
CREATE FUNCTION missed() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    index regclass;
    count text;
    result text;
BEGIN
    FOR index IN SELECT indexrelid FROM pg_index WHERE indrelid = 't'::regclass ORDER BY indexrelid::regclass::text LOOP
        BEGIN
            EXECUTE format('SELECT count(*) FROM t WHERE NOT bf.exists(%L, %s)', index, pg_get_indexdef(index, 1, true))
            INTO count;
        EXCEPTION WHEN object_not_in_prerequisite_state THEN
            count := 'rebuild';
        END;
        result := concat_ws(' ', result, index || ':' || count);
    END LOOP;
    RETURN result;
END $$;

-- An enum: by itself, in a domain, in a row, and in a domain in a row in a domain.
CREATE TYPE mood AS ENUM ('sad', 'happy');
CREATE DOMAIN feeling AS mood;
CREATE TYPE entry AS (id int, felt feeling);
CREATE DOMAIN checked_entry AS entry;
CREATE TABLE t (id int, mood mood, feeling feeling, entry checked_entry);
CREATE FUNCTION add(label text) RETURNS void LANGUAGE sql AS $$
    INSERT INTO t SELECT i, label::mood, label::mood, (i, label::mood)::entry FROM generate_series(1, 20) i $$;
SELECT FROM add('sad');
CREATE INDEX by_enum ON t USING bf_keys (mood);
CREATE INDEX by_domain ON t USING bf_keys (feeling);
CREATE INDEX by_row ON t USING bf_keys (entry);
CREATE INDEX by_cast ON t USING bf_keys (((id, mood)::entry));
CREATE INDEX by_id ON t USING bf_keys (id);
SELECT missed();

ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
SELECT missed();
SELECT bf.exists('by_enum', 'blue');
\set VERBOSITY sqlstate
SELECT bf.mexists('by_enum', ARRAY['blue']);
SELECT bf.get('by_enum');
\set VERBOSITY default
SELECT name, kind FROM bf.filters WHERE name IN ('by_enum', 'by_id') ORDER BY 1;
DO $$ BEGIN EXECUTE 'EXPLAIN SELECT FROM t WHERE bf.exists(''by_enum'', mood)'; END $$;

-- Undoing it is harmless, unless rows came in between.
ALTER TYPE mood RENAME VALUE 'blue' TO 'sad';
SELECT missed();
ALTER TYPE mood RENAME VALUE 'happy' TO 'glad';
SELECT FROM add('glad');
VACUUM ANALYZE t;
ALTER TYPE mood RENAME VALUE 'glad' TO 'happy';
SELECT missed();
REINDEX TABLE t;
SELECT missed();

-- Two labels change places.
BEGIN;
ALTER TYPE mood RENAME VALUE 'sad' TO 'other';
ALTER TYPE mood RENAME VALUE 'happy' TO 'sad';
ALTER TYPE mood RENAME VALUE 'other' TO 'happy';
SELECT missed();
ROLLBACK;
SELECT missed();

-- A new label changes nothing, nor does one that is rolled back, or renamed before any insert.
BEGIN;
ALTER TYPE mood ADD VALUE 'undone';
SELECT FROM add('sad');
ROLLBACK;
ALTER TYPE mood ADD VALUE 'clam' BEFORE 'sad';
SELECT missed();
ALTER TYPE mood RENAME VALUE 'clam' TO 'calm';
SELECT FROM add('calm');
BEGIN;
ALTER TYPE mood ADD VALUE 'angry';
SELECT FROM add('sad');
COMMIT;
SELECT FROM add('angry');
ALTER TYPE mood RENAME TO temper;
ALTER TYPE temper RENAME TO mood;
ALTER TYPE entry RENAME ATTRIBUTE id TO number;
SELECT missed();

-- Once it has been used, it counts.
ALTER TYPE mood RENAME VALUE 'angry' TO 'cross';
SELECT missed();
REINDEX TABLE CONCURRENTLY t;
SELECT missed();

-- A label has another name for only one row of a statement.
CREATE FUNCTION rename_at(i int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF i = 2 THEN ALTER TYPE mood RENAME VALUE 'calm' TO 'still'; END IF;
    IF i = 3 THEN ALTER TYPE mood RENAME VALUE 'still' TO 'calm'; END IF;
    RETURN i;
END $$;
INSERT INTO t (id, mood) SELECT rename_at(i), 'calm' FROM generate_series(1, 3) i;
SELECT missed();
DROP TABLE t;

-- A row type: as a column's, in a cast, and further down as the table's own.
CREATE TYPE triple AS (a int, b int, c int);
CREATE TABLE t (id int, triple triple, spare int);
INSERT INTO t SELECT i, (i, i, i)::triple, i FROM generate_series(1, 20) i;
CREATE INDEX by_row ON t USING bf_keys (triple);
CREATE INDEX by_cast ON t USING bf_keys (((id, id, id)::triple));

-- This leaves the fields' types as they were.
ALTER TYPE triple DROP ATTRIBUTE c, ADD ATTRIBUTE c int;
SELECT missed();
REINDEX TABLE t;
SELECT missed();
ALTER TYPE triple ADD ATTRIBUTE d text;
INSERT INTO t SELECT i, (i, i, i, 'd')::triple FROM generate_series(21, 40) i;
SELECT missed();
ALTER TYPE triple DROP ATTRIBUTE d;
SELECT missed();
VACUUM FULL t;
SELECT missed();

-- The table can be used even while the type is no key at all.
DROP INDEX by_cast;
ALTER TYPE triple ADD ATTRIBUTE place point;
INSERT INTO t SELECT i, (i, i, i, point(0, 0))::triple FROM generate_series(41, 60) i;
UPDATE t SET id = -id;
VACUUM t;
VACUUM FULL t;
SELECT bf.exists('by_row', (1, 1, 1));
\set VERBOSITY terse
CREATE INDEX ON t USING bf_keys (triple);
BEGIN;
TRUNCATE t;
INSERT INTO t VALUES (1, (1, 1, 1, NULL));
ROLLBACK;
\set VERBOSITY default
ALTER TYPE triple DROP ATTRIBUTE place;
INSERT INTO t VALUES (61, (61, 61, 61));
SELECT missed();
REINDEX INDEX by_row;
SELECT missed();
DROP TABLE t;

CREATE TABLE t (a int, b int, c int);
INSERT INTO t VALUES (1, 2, 3);
CREATE INDEX whole ON t USING bf_keys ((t));
ALTER TABLE t DROP c, ADD c int;
SELECT missed();
DROP TABLE t;

-- A partitioned table, and an enum with more labels than a page could list.
DO $$ BEGIN
    EXECUTE format('CREATE TYPE code AS ENUM (%s)', (SELECT string_agg(format('%L', i), ',') FROM generate_series(1, 2000) i));
END $$;
CREATE TABLE t (id int, code code) PARTITION BY LIST (id);
CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
CREATE INDEX by_code ON t USING bf_keys (code);
ALTER TYPE code ADD VALUE 'new';
CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
INSERT INTO t VALUES (2, 'new'), (2, '1000');
SELECT missed();
ALTER TYPE code RENAME VALUE 'new' TO 'old';
SELECT missed();
REINDEX INDEX by_code;
SELECT missed();

DROP SCHEMA keys_index CASCADE;
