-- In every family, two values are one key if and only if their type's = says that they are equal.
CREATE SCHEMA families;
SET search_path = families, public;
\pset format unaligned

CREATE FUNCTION holding(key anycompatible) RETURNS bloomfilter LANGUAGE sql
    AS 'SELECT bf_add(bf_create(10, 1e-12), key)';

-- random() has changed between server versions; this has not.
CREATE SEQUENCE draws START 20261226;
CREATE FUNCTION draw(bound int) RETURNS int LANGUAGE sql
RETURN ('x' || left(md5(nextval('draws')::text), 7))::bit(28)::int % bound;
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + draw(cardinality(choices))];

CREATE FUNCTION any_json(depth int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE WHEN depth = 0 OR draw(3) = 0
    THEN pick('1', '1.0', '10e-1', '1.5', '1.50', '0', '-0.0', '1e30', '"1"', '""', '"n"', '"a"',
              '"\u0061"', 'null', 'true', 'false', '[]', '{}')
    ELSE format(pick('[%s]', '[%s, %s]', '[[%s], %s]', '[[%s, %s]]', '["a", %s]', '{"a": %s}',
                     '{"a": %s, "bb": %s}', '{"bb": %s, "a": %s}', '{"a": %s, "a": %s}'),
                any_json(depth - 1), any_json(depth - 1)) END;
END $$;

CREATE TYPE pair AS (a text, b text);
CREATE TYPE mixed AS (n numeric, c char(3), f float8, i interval, j jsonb);

-- Each expression draws from few values, which it writes in several ways where the type has them.
CREATE TABLE generators (type text, expression text);
INSERT INTO generators VALUES
    ('text', $$pick('', 'a', 'A', ' ') || pick('', 'a', ' ', 'b')$$),
    ('bpchar', $$pick('', 'a', 'A', ' ') || pick('', 'a', ' ', '  ')$$),
    ('bytea', $$'\x' || pick('', '00', '01') || pick('', '00', 'ff')$$),
    ('numeric', $$pick('', '-') || draw(12) || pick('', '.0', '.5', '.50', 'e1', 'e18', '.0e19')$$),
    ('oid', $$pick('0', '1', '65536', '2147483647', '2147483648', '4294967295', '-1')$$),
    ('real', $$pick('', '-') || pick('0', '1', '0.1', '0.100000001', 'Infinity', 'NaN')$$),
    ('float8', $$pick('', '-') || pick('0', '1', '0.1', '0.100000001', 'Infinity', 'NaN')$$),
    ('uuid', $$md5(draw(30)::text)$$),
    ('inet', $$pick('10.0.0.0', '10.0.0.1', '::', 'a00::') || pick('', '/8', '/32')$$),
    ('boolean', $$pick('yes', 'true', 'no', '0')$$),
    ('date', $$pick('infinity', '-infinity', '1999-12-31', '2000-01-0' || 1 + draw(9))$$),
    ('timestamp', $$'2000-01-0' || 1 + draw(3) || pick('', ' 24:00', ' 00:00:00.000001')$$),
    ('timestamptz', $$format('2000-01-01 0%s:00+0%s', draw(5), draw(5))$$),
    ('time', $$format('%s:%s', draw(24), pick('00', '00:00.000001', '59:60', '01'))$$),
    ('interval', $$format('%s mons %s days %s hours', draw(3) - 1, 30 * draw(3) + draw(3) - 31,
                          24 * draw(3) - 24)$$),
    -- 213503982 days and 08:01:49.551616 are 2^64 microseconds.
    ('interval', $$pick('0', '213503982 days 08:01:49.551616', '7116799 mons 12 days 08:01:49.551616',
                        '178000000 years', '-178000000 years')$$),
    ('macaddr', $$format('0%s:00:2b:01:02:0%s', draw(4), draw(4))$$),
    ('macaddr8', $$format('0%s:00:2b:%s01:02:0%s', draw(3), pick('', 'ff:fe:', '00:00:'), draw(3))$$),
    ('jsonb', $$any_json(draw(3))$$),
    ('pair', $$(pick(NULL, '', 'a', 'ab', 'abc'), pick(NULL, '', 'c', 'bc', 'abc'))$$),
    ('mixed', $$(pick('1', '1.0', NULL), pick('a', 'a ', NULL), pick('0', '-0', 'NaN'),
                 pick('1 day', '24:00', '1 mon'), pick('[1]', '[1.0]', '1'))$$);

CREATE FUNCTION compare(type text, expression text, OUT spellings bigint, OUT "values" bigint,
                        OUT keys_match_values boolean) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format($q$
    WITH drawn AS MATERIALIZED (SELECT (%s)::%s AS v FROM generate_series(1, 500))
    SELECT count(DISTINCT v::text), count(DISTINCT v),
           count(DISTINCT v) = ALL (ARRAY[count(DISTINCT f), count(DISTINCT (v, f))])
    FROM drawn, holding(v) f$q$, expression, type)
  INTO spellings, "values", keys_match_values;
END $$;
SELECT type, result.* FROM generators, compare(type, expression) result;

-- The bytes of a key are pinned: it sets the same bits as this bytea does.
CREATE FUNCTION bits_of(f bytea) RETURNS bytea LANGUAGE sql
RETURN substr(substr(f, 1, length(f) - 8), 33 + 2 * (get_byte(f, 4) & 4));
SELECT (bf_info(f)).key_type, bits_of(bf_send(f)) = bits_of(bf_send(holding(decode(hex, 'hex')))) AS pinned
FROM (VALUES
    (holding(4294967295::oid), 'ffffffff00000000'),
    (holding(time '00:00:01'), '40420f0000000000'),
    (holding(interval '1 mon -30 days -1 microsecond'), 'ffffffffffffffff ffffffffffffffff'),
    (holding(interval '213503982 days 08:01:49.551618'), '0200000000000000 0100000000000000'),
    (holding(macaddr '08:00:2b:01:02:03'), '08002b010203'),
    (holding(macaddr8 '08:00:2b:01:02:03'), '08002bfffe010203'),
    (holding(jsonb '{"a": [1.0, null]}'), '7b 73 01000000 61 5b 64 08000000 0100000000000000 6e 5d 7d'),
    (holding(jsonb '[true, false, 0.50]'), '5b 74 66 64 0b000000 6e756d657269633a302e35 5d'),
    (holding(jsonb '"a"'), '73 01000000 61'),
    (holding((7, 'ab')), '08000000 0700000000000000 02000000 6162'),
    (holding((NULL::date, '')), 'ffffffff 00000000')) AS pins (f, hex);

-- An oid is an unsigned number, also for floats and for other systems' filters.
SELECT holding(5) @> 5::oid AS integer, holding(4294967295::oid) @> 4294967295 AS unsigned,
       holding(4294967295::oid) @> -1 AS signed, holding(5::float8) @> 5::oid AS float,
       (bf_create_for('parquet', 10, 1e-9, 'int4') || -1) @> 4294967295::oid AS parquet;

-- Infinite intervals, on the versions that have them.
SELECT count(DISTINCT holding(word::interval)) = count(*) AS all_differ
FROM unnest(ARRAY['178956970 years 7 mons 2147483647 days', '0'] ||
            CASE WHEN current_setting('server_version_num')::int >= 170000
                 THEN ARRAY['infinity', '-infinity'] END) word;

-- Text is parsed, and no setting changes what it means.
SET IntervalStyle = sql_standard;
SELECT holding(jsonb '{"a": 1, "b": 2}') @> '{"b":2.0,"a":1}' AS jsonb,
       holding(interval '1 day') @> ALL ('{24 hours,P1D,1 day,-1 day +48:00}'::text[]) AS interval,
       holding(interval '-1 day') @> '-1 day' AS negative,
       holding(time '12:00') @> ALL ('{12:00,12:00:00.0,120000}'::text[]) AS time,
       holding(macaddr '08:00:2b:01:02:03') @> '0800.2B01.0203' AS macaddr,
       holding(macaddr8 '08:00:2b:01:02:03') @> '08002b:fffe010203' AS macaddr8;
SELECT holding(interval '1 day') @> '-1 2:00:00';
SELECT holding(interval '1 day') @> 'soon';
SHOW IntervalStyle;
RESET IntervalStyle;
SELECT holding(interval '1 day') @> '-1 2:00:00';
SELECT holding(time '12:00') @> 'now';
\set VERBOSITY terse
SELECT holding(time '12:00') @> '12:00+01';
SELECT holding(jsonb '"a"') @> 'a';

-- A large jsonb is the same key when it is compressed or out of line.
CREATE TABLE documents (compressed jsonb, out_of_line jsonb);
ALTER TABLE documents ALTER out_of_line SET STORAGE external;
INSERT INTO documents SELECT j, j FROM to_jsonb(array_fill(1.0, '{5000}')) j;
SELECT f @> compressed AS compressed, f @> out_of_line AS out_of_line
FROM documents, holding(to_jsonb(array_fill(1, '{5000}'))) f;

-- A filter with a key type knows its family while it is empty, so even its first key is converted.
CREATE DOMAIN id AS bigint;
CREATE TABLE declared AS
SELECT type, key, bf_create(10, 1e-12, type::regtype) AS f
FROM (VALUES ('id', '42'), ('real', '0.1'), ('varchar', '42'), ('jsonb', '[1.0]'),
             ('interval', '24 hours'), ('mixed', '(1,a,2,1 day,3)')) AS cases (type, key);
SELECT type, (bf_info(f)).key_type, f @> key AS before, (f || key) @> key AS after,
       f::text::bloomfilter = f AS restored, f = bf_create(10, 1e-12) AS equals_undeclared
FROM declared;
SELECT f || '42' = holding(42) AS same_as_typed, f | holding(42) = holding(42) AS united,
       bf_add_all(f, '{42}') = holding(42) AS array,
       (SELECT bf_add_agg(f, key) FROM unnest('{42}'::text[]) key) = holding(42) AS aggregate
FROM declared WHERE type = 'id';
SELECT bf_create(10, 0.01, NULL) = bf_create(10, 0.01) AS undeclared,
       bf_create(NULL, 0.01, 'int') IS NULL AS no_capacity,
       bf_create(key_type => 'int', capacity => 10, error_rate => 0.01) IS NOT NULL AS named;
SELECT bf_create(10, 0.01, 'int') || 'one';
SELECT bf_create(10, 0.01, 'int') @> now();
SELECT bf_create(10, 0.01, 'point');
SELECT bf_create(10, 0.01, 'int[]');
SELECT bf_create(10, 0.01, 'record');
SELECT bf_create(10, 0.01, 0);
SELECT bf_create(0, 0.01, 'int');

SET client_min_messages = warning;
DROP SCHEMA families CASCADE;
