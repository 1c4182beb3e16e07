-- Type modifiers: how they are read and shown, and every way in which a value meets one.
\pset format unaligned
\pset tuples_only on

-- Returns the stored modifier and how it is shown, and checks that this reads back as the same.
CREATE FUNCTION declared(modifier text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    stored int[];
BEGIN
    EXECUTE format('CREATE TEMP TABLE t (a bloomfilter(%s))', modifier);
    EXECUTE (SELECT 'ALTER TABLE t ADD b ' || format_type(atttypid, atttypmod)
             FROM pg_attribute WHERE attrelid = 't'::text::regclass AND attnum = 1);
    stored := ARRAY(SELECT atttypmod FROM pg_attribute WHERE attrelid = 't'::text::regclass AND attnum > 0);
    ASSERT stored[1] = stored[2];
    DROP TABLE t;
    RETURN stored[1] || ' ' || format_type('bloomfilter'::regtype, stored[1]);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ': ' || SQLERRM;
END $$;

-- The numbers are stored in users' catalogs, and must never change.
SELECT modifier, declared(modifier) FROM unnest(ARRAY[
    '100000, 0.001, text', '1, 1e-18', '999, 0.99', '1e6, 2.5e-7', '''1230'', ''0.070''',
    '3000000000, 0.9']) modifier;

CREATE DOMAIN user_id AS bigint;
CREATE TYPE mood AS ENUM ('calm');
CREATE TYPE pair AS (a int, b text);
SELECT key_type, declared('1, 1e-18, ' || key_type) FROM unnest(ARRAY[
    'varchar', 'char', 'mood', 'bytea', 'int', 'bigint', 'numeric', 'number', 'oid', 'user_id',
    '''public.user_id''', 'real', 'float8', '"double precision"', 'uuid', 'cidr', 'bool', 'date',
    'timestamp', '''timestamp with time zone''', 'jsonb', 'interval', 'time', 'macaddr', 'macaddr8',
    'pair', 'record', 'point', '''int[]''', 'nothing']) key_type;

SELECT modifier, declared(modifier) FROM unnest(ARRAY[
    '1000', '1000, 0.01, text, text', '123456, 0.001', '1000, 0.00125', '1000, 0.995', '0, 0.01',
    '-5, 0.01', '0.01, 1000', '1000, 0', '1000, 1', '1000, 1e-19', '1000, nan', 'text, 0.01',
    '1e30, 0.01', '1e9, 0.001']) modifier;
SELECT bf_modifier_out(-1);
SELECT bf_apply_modifier(bf_create(1), 2147483647);

-- The rate is the same double as the literal, or a filter that is built with it would not match.
DO $$
DECLARE
    rate text;
BEGIN
    FOR rate IN SELECT digits || 'e-' || power FROM generate_series(10, 99, 7) digits, generate_series(2, 19) power
    LOOP
        EXECUTE format('SELECT (bf_create(3, %1$s) || 1)::bloomfilter(3, %1$s)', rate);
    END LOOP;
END $$;

CREATE TABLE days (day int PRIMARY KEY, f bloomfilter(1000, 0.01, bigint) DEFAULT bf_create(1));
\d days

-- Any empty filter becomes the declared one, and so reads an untyped key as a number.
INSERT INTO days VALUES (1, DEFAULT), (2, bf_create_scalable()), (3, (bf_create_counting(5) || 1) - 1),
    (4, bf_create_for('guava', 10, 0.1, 'text')), (5, bf_create(1000, 0.01, 'uuid')),
    (6, (SELECT bf_agg(1) WHERE false)), (7, NULL);
SELECT day, f = bf_create(1000, 0.01, 'bigint'), f || '42' @> 42 FROM days WHERE f IS NOT NULL ORDER BY day;

-- Without a declared key type any family will do, and an empty filter that fits keeps its own.
SELECT (bf_info(f::bloomfilter(1000, 0.01))).key_type
FROM (VALUES (bf_create(1000, 0.01) || 'a'::text), (bf_create(1000, 0.01) || (1, 'a'::text)),
             (bf_create(1000, 0.01, 'uuid')), (bf_create(5, 0.01, 'uuid'))) v (f);

-- Every other mismatch is an error that shows both sides.
INSERT INTO days VALUES (8, bf_create(2000, 0.01) || 1);

-- Another writer may choose another array for the same parameters. That could not be united.
CREATE FUNCTION as_stored(bytea) RETURNS bloomfilter AS 'byteasend' LANGUAGE internal;
INSERT INTO days
SELECT 8, as_stored(set_byte(substr(bytes, 1, length(bytes) - 8), 8, 232))
FROM bf_send(bf_create(1023, 0.01) || 1) bytes;

\set VERBOSITY terse
INSERT INTO days VALUES (8, bf_create(1000, 1 - 0.99::float8) || 1);
INSERT INTO days VALUES (8, bf_create(1000, 0.01) || 'a');
INSERT INTO days VALUES (8, bf_create_counting(1000, 0.01) || 1);
INSERT INTO days VALUES (8, bf_create_scalable(1000, 0.01) || 1);
INSERT INTO days VALUES (8, bf_create_for('guava', 1000, 0.01, 'int8') || 1);

SELECT bf_create(1000, 0.01) || 1 AS good, bf_create(999, 0.01) || 1 AS bad \gset
UPDATE days SET f = :'good' WHERE day = 1 RETURNING f @> 1;
UPDATE days SET f = :'bad' WHERE day = 1;
INSERT INTO days VALUES (1, :'good') ON CONFLICT (day) DO UPDATE SET f = :'bad';
SELECT :'bad'::bloomfilter(1000, 0.01);
SELECT :'bad'::bytea::bloomfilter(1000, 0.01);
SELECT :'good'::bloomfilter(1000, 0.01)::bloomfilter(999, 0.01);
SELECT * FROM json_to_record(json_build_object('f', :'bad'::text)) AS t (f bloomfilter(1000, 0.01));
PREPARE put(bloomfilter) AS INSERT INTO days VALUES (8, $1);
EXECUTE put(:'bad');

-- A direct call of the input function has no modifier.
SELECT bf_in(:'bad') @> 1;

-- A declared value is equal to the plain one, and has the same text.
SELECT f = :'good', f::text = :'good' FROM days WHERE day = 1;

-- Domains, arrays and composite types.
CREATE DOMAIN small AS bloomfilter(1000, 0.01);
CREATE TYPE holder AS (f bloomfilter(1000, 0.01));
SELECT :'good'::small @> 1, (bf_info(bf_create(1)::small)).capacity;
SELECT :'bad'::small;
SELECT (bf_info(f)).capacity FROM unnest(ARRAY[:'good', bf_create(1), NULL]::bloomfilter(1000, 0.01)[]) f;
SELECT ARRAY[:'good', :'bad']::bloomfilter(1000, 0.01)[];
SELECT ROW(:'bad')::holder;
CREATE TABLE lists (fs bloomfilter(1000, 0.01)[]);
INSERT INTO lists VALUES ('{}');
UPDATE lists SET fs[1] = :'bad';

-- PL/pgSQL variables. A refused assignment leaves the variable as it was.
DO $$
DECLARE
    f bloomfilter(1000, 0.01, int) := bf_create(1);
    g days.f%TYPE;
BEGIN
    FOR i IN 1..1000 LOOP f := f || i::text; END LOOP;
    BEGIN
        f := bf_create(5) || 1;
    EXCEPTION WHEN invalid_parameter_value THEN
        RAISE NOTICE 'refused, and all keys kept: %', bf_contains_all(f, ARRAY(SELECT generate_series(1, 1000)));
    END;
    SELECT bf_agg(1) INTO g;
END $$;

-- The cast does not change the value that it is given.
DO $$
DECLARE
    plain bloomfilter := (bf_create_counting(5) || 1) - 1;
    before text := plain;
    declared bloomfilter(1000, 0.01) := plain;
BEGIN
    ASSERT plain::text = before AND declared::text <> before;
END $$;

-- ALTER COLUMN TYPE checks every row, out-of-line ones included.
CREATE TABLE old (id int, f bloomfilter);
INSERT INTO old SELECT 1, bf_agg(i, 50000, 0.001) FROM generate_series(1, 50000) i;
INSERT INTO old VALUES (2, bf_create(7)), (3, :'bad');
ALTER TABLE old ALTER f TYPE bloomfilter(50000, 0.001);
DELETE FROM old WHERE id = 3;
ALTER TABLE old ALTER f TYPE bloomfilter(50000, 0.001);
ALTER TABLE old ALTER f TYPE bloomfilter(50000, 0.001, text);
ALTER TABLE old ALTER f TYPE bloomfilter(50000, 0.001, int);
SELECT id, capacity, key_type, bf_contains_all(f, ARRAY(SELECT generate_series(1, 50000)))
FROM old, bf_info(f) ORDER BY id;
ALTER TABLE old ALTER f TYPE bloomfilter;
INSERT INTO old VALUES (3, :'bad');

-- A generated column.
CREATE TABLE tagged (tags text[],
    f bloomfilter(10, 0.001, text) GENERATED ALWAYS AS (bf_add_all(bf_create(10), tags)) STORED);
INSERT INTO tagged VALUES ('{a}'), ('{}') RETURNING f @> 'a', (bf_info(f)).key_type;

DROP TABLE days, lists, old, tagged;
DROP DOMAIN user_id, small;
DROP TYPE mood, pair, holder;
DROP FUNCTION declared, as_stored;
