-- Other systems' filters as ordinary values.
CREATE TABLE formats AS
SELECT unnest(ARRAY['guava', 'spark', 'spark_v2', 'parquet', 'pybloom3', 'pybloom4', 'redis']) AS format;

CREATE FUNCTION reimport(f bloomfilter, key_type regtype) RETURNS bloomfilter
RETURN CASE (bf_info(f)).kind
  WHEN 'redis' THEN (SELECT bf_import_redis(array_agg(iterator), array_agg(data), key_type)
                     FROM bf_export_redis(f))
  WHEN 'pybloom' THEN bf_import('pybloom3', bf_export(f), key_type)
  ELSE bf_import((bf_info(f)).kind, bf_export(f), key_type) END;

CREATE FUNCTION numbers(first int, last int) RETURNS int[]
RETURN ARRAY(SELECT generate_series(first, last));

-- Sizes are the origins'. Names ignore case.
SELECT kind, key_type, capacity, error_rate, layers, bits, hashes, cardinality
FROM formats, bf_info(bf_create_for(upper(format), 1000, 0.01, 'text'));

-- Where the arithmetic has an edge: Guava's newer k, and pybloom's inexact logarithm.
SELECT (bf_info(bf_create_for('guava', 1, 0.08, 'text'))).hashes AS guava,
       (bf_info(bf_create_for('pybloom3', 1, 2 ^ -29.0::float8, 'text'))).hashes AS pybloom,
       bf_create_for('redis', 9, 0.9, 'text') = bf_create_for('redis', 9, 0.25, 'text') AS capped;

-- Guava takes a capacity of 0 as 1.
SELECT bf_create_for('guava', 0, 1e-30, 'text') = bf_create_for('guava', 1, 1e-30, 'text') AS same;

-- The smallest filters work, and an empty one holds nothing and survives an export.
SELECT format, (f || 'a') @> 'a' AS smallest, f @> 'a' AS empty, reimport(f, 'text') = f AS same
FROM formats, bf_create_for(format, 1, 0.99, 'text') f;
SELECT bf_export(bf_create_for('guava', 1, 0.5, 'int4')) AS guava,
       bf_export(bf_create_for('spark', 1, 0.5, 'int4')) AS spark;
SELECT bf_export(bf_create_for('parquet', 1, 0.5, 'int4'));

-- Integers of any width find each other, at both ends of the range too.
-- In Parquet, -1 and the unsigned 4294967295 are the same four bytes.
SELECT format,
       bf_contains_all(narrow, ARRAY[-2147483648, -1, 0, 2147483647]::int8[]) AS narrow,
       narrow @> 4294967295 AS too_wide,
       bf_contains_all(wide, ARRAY[-9223372036854775808, -1, 9223372036854775807]::numeric[]) AS wide
FROM formats,
     bf_add_all(bf_create_for(format, 100, 1e-6, 'int4'),
                ARRAY[-2147483648, -1, 0, 2147483647]) narrow,
     bf_add_all(bf_create_for(format, 100, 1e-6, 'int8'),
                ARRAY[-9223372036854775808, -1, 9223372036854775807]) wide;

-- Stored filters answer the same by slices as in memory.
CREATE TABLE stored AS
SELECT format, bf_add_all(bf_create_for(format, 1000000, 0.05, 'int8'), numbers(1, 20000)) AS f
FROM formats;
SELECT format, bf_contains_each(f, numbers(19995, 20005)) AS answers,
       bf_contains_all(f, numbers(1, 20000)) AS members, reimport(f, 'int8') = f AS same
FROM stored ORDER BY format;

-- A union is the filter of both sets, and its count stays right.
SELECT format, bf_contains_all(a | b, numbers(1, 750)) AS members,
       bf_contains_all(a & b, numbers(251, 500)) AS common,
       bf_cardinality(a | b) BETWEEN 720 AND 780 AS about_750, a | a = a AS unchanged,
       reimport(a | b, 'int4') = a | b AS same
FROM formats, bf_create_for(format, 1000, 0.001, 'int4') empty,
     bf_add_all(empty, numbers(1, 500)) a, bf_add_all(empty, numbers(251, 750)) b;
SELECT (bf_create_for('guava', 10, 0.01, 'int4') || 1) | (bf_create_for('spark', 10, 0.01, 'int4') || 1);
SELECT f | f FROM bf_add_all(bf_create_for('redis', 10, 0.01, 'int4'), numbers(1, 50)) f;
SELECT f | f FROM bf_add(bf_create_for('pybloom3', 10, 0.01, 'int4', 2), 1) f;

-- The item count in an export counts each key once.
SELECT substr(bf_export(bf_add_all(bf_create_for('pybloom3', 9, 1e-6, 'int4'), '{1,2,1,3}'::int[])),
              33, 8) AS pybloom,
       (SELECT substr(data, 1, 8) FROM bf_export_redis(
          bf_add_all(bf_create_for('redis', 9, 1e-6, 'int4'), '{1,2,1,3}'::int[])) LIMIT 1) AS redis;

-- Growth, from a scalable pybloom filter that has no layer yet too.
SELECT format, expansion, (bf_info(empty)).layers AS at_first, info.layers, info.capacity,
       bf_contains_all(f, numbers(1, 1000)) AS members, reimport(f, 'int4') = f AS same
FROM (VALUES ('pybloom3', 2), ('pybloom4', 4), ('redis', 1), ('redis', 4)) cases(format, expansion),
     reimport(bf_create_for(format, 100, 0.001, 'int4', expansion), 'int4') empty,
     bf_add_all(empty, numbers(1, 1000)) f, bf_info(f) info;
SELECT length(bf_export(f)), f @> 1 AS found, bf_cardinality(f),
       f | bf_add(f, 1) = bf_add(f, 1) AS unites
FROM bf_create_for('pybloom3', 100, 0.001, 'int4', 2) f;

-- A filter that cannot grow refuses the key that its origin would, but not one that it holds.
SELECT bf_cardinality(bf_add_all(bf_create_for('pybloom3', 10, 1e-6, 'int4'), numbers(1, 11)) || 1);
SELECT bf_add_all(bf_create_for('pybloom3', 10, 1e-6, 'int4'), numbers(1, 12));
SELECT bf_cardinality(bf_add_all(bf_create_for('redis', 10, 1e-6, 'int4', 0), numbers(1, 10)) || 1);
SELECT bf_add_all(bf_create_for('redis', 10, 1e-6, 'int4', 0), numbers(1, 11));
SELECT bf_add_all(bf_create_for('redis', 1, 1e-300, 'int4', 1), numbers(1, 100));
SELECT bf_add_all(bf_create_for('redis', 30000, 0.001, 'int4', 32768), numbers(1, 31000));

-- pybloom's bytes keys are added in Python's printed form, and found in either form.
SELECT printed, bf_export(bf_create_for('pybloom3', 9, 0.001, 'bytea') || key)
                = bf_export(bf_create_for('pybloom3', 9, 0.001, 'text') || printed) AS same
FROM (VALUES ('\x'::bytea, $$b''$$), ('ab', $$b'ab'$$), ('\x27', $$b"'"$$),
             ('\x2722', $$b'\'"'$$), ('\x00090a0d5c7fff', $$b'\x00\t\n\r\\\x7f\xff'$$))
     keys(key, printed);
SET client_min_messages = warning;
SELECT format, raw @> 'ab'::bytea AS raw, raw @> 'cd'::bytea AS absent,
       bf_import(format, bf_export(raw || 'ab'::bytea), 'text') @> $$b'ab'$$ AS printed_once_added,
       bf_import(format, bf_export(empty || ('\x' || repeat('ff', 999))::bytea), 'text')
         @> ($$b'$$ || repeat('\xff', 999) || $$'$$) AS long
FROM unnest(ARRAY['pybloom3', 'pybloom4']) format, bf_create_for(format, 99, 0.01, 'bytea') empty,
     bf_import(format, bf_export(bf_create_for(format, 99, 0.01, 'text') || 'ab'), 'bytea') raw;
RESET client_min_messages;

-- Redis's chunks are at most 16 MiB, and may come back smaller, shuffled and with the last reply.
SELECT iterator, length(data) FROM bf_export_redis(bf_create_for('redis', 15000000, 0.01, 'text'));
WITH filter AS (SELECT bf_add_all(bf_create_for('redis', 10, 0.01, 'int4'), numbers(1, 50)) AS f),
     chunks AS (SELECT iterator, data FROM filter, bf_export_redis(f)),
     pieces AS (SELECT iterator - length(data) + i AS iterator, substr(data, i, 1) AS data
                FROM chunks, generate_series(1, length(data)) i WHERE iterator > 1
                UNION ALL SELECT * FROM chunks WHERE iterator = 1
                UNION ALL VALUES (0, NULL::bytea))
SELECT bf_import_redis(array_agg(iterator ORDER BY md5(iterator::text)),
                       array_agg(data ORDER BY md5(iterator::text)), 'int4')
       = (SELECT f FROM filter) AS same
FROM pieces;

-- A Parquet header may use long field numbers, and carry fields of a later version.
SELECT bf_import('parquet', decode(header || repeat('ff', 32), 'hex'), 'text')
       = bf_import('parquet', decode('15401c1c00001c1c00001c1c000000' || repeat('ff', 32), 'hex'),
                   'text') AS same
FROM (VALUES ('0c08 0c020000 050240 1c1c0000 1c1c0000 00'),
             ('1540 1c1c150200 00 1c1c0000 1c1c0000 11 1802abcd 19250204 1b01350102 170000000000000000 00'))
     headers(header);

-- The textbook filter is Guava's.
SELECT kind, key_type, bits, hashes FROM bf_info(bf_create_classic(1000, 7));
SELECT (bf_info(bf_create_classic(64, 1) || 1)).key_type AS integer,
       (bf_info(bf_create_classic(64, 1) || 'a')).key_type AS text,
       (bf_info(bf_create_classic(64, 1, 'int4') || 1::int8)).key_type AS named,
       bf_create_classic(9600, 7) || 1 = bf_create_for('guava', 1000, 0.01, 'int8') || 1 AS same,
       bf_export(bf_create_classic(1, 255) || ''), bf_create_classic(NULL, 1) IS NULL AS null;

DROP TABLE formats, stored;
DROP FUNCTION reimport, numbers;
