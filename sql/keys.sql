-- Equal SQL values are one key.
CREATE FUNCTION holding(key anycompatible) RETURNS bloomfilter LANGUAGE sql
    AS 'SELECT bf_add(bf_create(100, 1e-9), key)';
CREATE TYPE mood AS ENUM ('happy', 'sad');
CREATE DOMAIN address AS text;
CREATE DOMAIN amount AS numeric;
CREATE DOMAIN addresses AS address[];

SELECT (bf_info(f)).key_type
FROM unnest(ARRAY[holding('a'), holding('a'::bytea), holding(1), holding(1::real), holding(1::float8),
                  holding(gen_random_uuid()), holding('::1'::inet), holding(true), holding(current_date),
                  holding(localtimestamp), holding(now())]) f;

-- Text.
SELECT count(DISTINCT f) AS one
FROM unnest(ARRAY[holding('sad'), holding('sad'::varchar), holding('sad'::char(9)), holding('sad'::name),
                  holding('sad'::mood), holding('sad'::address), holding('sad' COLLATE "C"),
                  bf_add_all(bf_create(100, 1e-9), '{sad}'::addresses),
                  bf_add_all(bf_create(100, 1e-9), '{sad}'::mood[])]) f;
SELECT holding('') @> '' AS empty, holding('a ') @> 'a' AS space_counts, holding('a') @> 'A' AS case_counts;

-- Numbers.
SELECT f @> 1 AND f @> -1 AS integer, f @> 1::bigint AND f @> -1::bigint AS bigint,
       f @> 1.00 AND f @> -1.0 AS numeric, f @> '1' AND f @> '-1.0' AS untyped, f @> 1::amount AS domain,
       f @> 1.5 AS fraction, f @> 65535 AS unsigned
FROM bf_add_all(bf_create(100, 1e-9), '{1,-1}'::smallint[]) f;
SELECT a, holding(a) @> b AS found
FROM (VALUES (0, -0.00), (1.5, 1.500), (100, 1e2), (1e30, 1000000000000000000000000000000.0),
             (9223372036854775808, 9223372036854775808.0), ('NaN', 'NaN'), ('-Infinity', '-Infinity'),
             (9223372036854775807, 9223372036854775808)) v (a, b);
SELECT holding(-9223372036854775808.0) @> '-9223372036854775808'::bigint AS smallest_bigint;

-- Floats, at the filter's width.
SELECT f @> '0.1' AS text, f @> 0.1 AS numeric, f @> 0.1::float8 AS wider, f @> 2 AS integer,
       f @> 0::real AS zero, f @> -'NaN'::real AS nan
FROM bf_add_all(bf_create(100, 1e-9), '{0.1,2,-0,NaN}'::real[]) f;
SELECT f @> '0.1' AS text, f @> 0.1 AS numeric, f @> 0.5::real AS narrower, f @> 0::bigint AS zero,
       f @> ('Infinity'::float8 - 'Infinity') AS nan, f @> 0.1::real AS unequal_in_sql_too
FROM bf_add_all(bf_create(100, 1e-9), '{0.1,0.5,-0,NaN}'::float8[]) f;

-- The other families, by their own type and by text.
SELECT holding('\x00ff'::bytea) @> '\x00FF' AS bytea, holding(true) @> 'yes' AS boolean,
       holding('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid) @> '{A0EEBC999C0B4EF8BB6D6BB9BD380A11}' AS uuid,
       holding('10.1.0.0/16'::cidr) @> '10.1.0.0/16'::inet AS cidr, holding('::1'::inet) @> '0::1' AS ipv6,
       holding('10.1.0.0/16'::inet) @> '10.1.0.0' AS mask_counts;

SET DateStyle = 'SQL, DMY';
SET TimeZone = 'Asia/Tokyo';
SELECT holding(make_date(2024, 1, 2)) @> ALL ('{2024-01-02,20240102}'::text[]) AS date,
       holding(make_timestamp(2024, 1, 2, 0, 0, 0))
           @> ALL ('{2024-01-02,2024-01-02T00:00,2024-01-02 00:00:00.000,20240102T000000}'::text[]) AS timestamp,
       holding(make_timestamptz(2024, 1, 2, 3, 0, 0, 'UTC'))
           @> ALL ('{2024-01-02T03:00:00Z,2024-01-02 04:00+01,2024-01-01T21:30:00-05:30,20240102T040000+0100}'::text[]) AS timestamptz,
       holding('infinity'::date) @> 'infinity' AS infinity;
RESET DateStyle;
RESET TimeZone;
SELECT holding(current_date) @> '01/02/2024';
\set VERBOSITY terse
SELECT holding(current_date) @> 'today';
SELECT holding(current_date) @> '2024-01-02 10:00';
SELECT holding(localtimestamp) @> '2024-01-02 10:00+02';
SELECT holding(now()) @> '2024-01-02 10:00';
SELECT holding(now()) @> '2024-01-02 10:00 CET';
SELECT holding(1) @> 'one';
\set VERBOSITY default

-- A key is the same when it is compressed or out of line.
CREATE TABLE long_keys (compressed text, out_of_line text);
ALTER TABLE long_keys ALTER out_of_line SET STORAGE external;
INSERT INTO long_keys VALUES (repeat('ab', 5000), repeat('ab', 5000));
SELECT pg_column_size(compressed) < 1000 AS is_compressed, f @> compressed AS compressed,
       f @> out_of_line AS out_of_line
FROM long_keys, holding(repeat('ab', 5000)) f;

-- || takes a column of any text type, and leaves the server's own || alone.
SELECT bf_create(100, 1e-9) || t || v || c || n || d || e = holding('sad') AS columns
FROM (VALUES ('sad'::text, 'sad'::varchar, 'sad'::char(5), 'sad'::name, 'sad'::address, 'sad'::mood))
    x (t, v, c, n, d, e);
SELECT 'a' || 'b' AS text, 'a' || 1 AS mixed, '{1}' || ARRAY[2] AS array, '{1,2}' @> ARRAY[2] AS contains;
PREPARE untyped AS SELECT bf_create(10) || $1 @> $2 AS untyped;
EXECUTE untyped('a', 'a');

-- An untyped literal before - could be a filter, so this one needs its type.
\set VERBOSITY terse
SELECT '{"a":1}' - ARRAY['a']::varchar[];
\set VERBOSITY default
SELECT '{"a":1}'::jsonb - ARRAY['a']::varchar[] AS typed, '{"a":1}' - ARRAY['a']::text[] AS exact;

-- Anything else is an error, never false.
SELECT holding('1') @> 1;
\echo :LAST_ERROR_SQLSTATE
SELECT holding(1) || 1::float8;
SELECT bf_contains(bf_create(10), point(1, 2));
SELECT holding(1) || holding(2);
SELECT holding(1) || ARRAY[2];
SELECT holding('a') @> 'a'::bytea;
\set VERBOSITY terse
SELECT bf_contains_each(holding(current_date), ARRAY[now()]);
SELECT holding('a'::bytea) @> 1;
SELECT bf_agg(timetz '12:00+01');
CREATE EXTENSION citext;
SELECT holding('a') @> 'A'::citext;
SELECT holding('a') || 'A'::citext;
SELECT holding('a') || key FROM unnest('{A}'::citext[]) key;
SELECT holding('a') || 'A'::citext::text @> 'A' AS cast_by_hand;

DROP EXTENSION citext;
DROP TABLE long_keys;
DROP FUNCTION holding;
DROP TYPE mood, addresses, address, amount;
