-- Bad arguments and bad data of other systems' formats.
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION error_of(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  detail text;
  hint text;
BEGIN
  EXECUTE 'SELECT ' || call;
  RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
  RETURN concat_ws(E'\n  ', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''), nullif(hint, ''));
END $$;

CREATE FUNCTION import_error(name text, data bytea) RETURNS text
RETURN error_of(format('bf_import(%L, %L, ''text'')', name, data));

CREATE FUNCTION dump_error(iterators int8[], chunks bytea[]) RETURNS text
RETURN error_of(format('bf_import_redis(%L, %L, ''text'')', iterators, chunks));

CREATE FUNCTION patch(data bytea, start int, bytes bytea) RETURNS bytea
RETURN overlay(data PLACING bytes FROM start + 1);

CREATE FUNCTION sample(name text, expansion int DEFAULT 0) RETURNS bytea
RETURN bf_export(bf_create_for(regexp_replace(name, '^pybloom$', 'pybloom3'), 1, 0.01, 'text', expansion) || 'a' || 'b');

-- Arguments
SELECT error_of(call) FROM unnest(ARRAY[
  $$bf_create_for('cuckoo', 1, 0.1, 'text')$$,
  $$bf_import(repeat('é', 100), '', 'text')$$,
  $$bf_create_for('guava', 1, 0.1, 'uuid')$$,
  $$bf_create_for('spark', 0, 0.1, 'text')$$,
  $$bf_create_for('guava', -1, 0.1, 'text')$$,
  $$bf_create_for('redis', 1, 'NaN', 'text')$$,
  $$bf_create_for('guava', 1, 1e-80, 'text')$$,
  $$bf_create_for('pybloom', 1, 5e-324, 'text')$$,
  $$bf_create_for('parquet', 1, 1e-300, 'text') IS NULL$$,
  $$bf_create_for('parquet', 200000000, 0.01, 'text')$$,
  $$bf_create_for('spark', 1, 0.1, 'text', 2)$$,
  $$bf_create_for('redis', 1, 0.1, 'text', -1)$$,
  $$bf_create_for('pybloom', 1, 0.1, 'text', 32769)$$,
  $$bf_create_classic(0, 1)$$,
  $$bf_create_classic(64, 0)$$,
  $$bf_create_classic(64, 256)$$,
  $$bf_create_classic(9223372036854775807, 1)$$,
  $$bf_create_classic(4194304000, 1)$$,
  $$bf_import('Redis', '', 'text')$$,
  $$bf_export(bf_create_for('redis', 1, 0.1, 'text'))$$,
  $$bf_export(bf_create(1))$$,
  $$bf_export_redis(bf_create_scalable())$$,
  $$bf_export_redis(bf_create_classic(64, 1))$$]) call;

SELECT name, left(error_of(format('bf_create_for(%L, 1e18::int8, 0.01, ''text'')', name)), 22)
FROM unnest(ARRAY['guava', 'spark', 'parquet', 'pybloom', 'redis']) name;

-- Every truncation, and a trailing byte
SELECT name, count(*) FILTER (WHERE import_error(name, substr(data, 1, size))
                              NOT LIKE '22P03 invalid ' || name || ' filter: data is truncated%')
FROM (VALUES ('guava', 0), ('spark', 0), ('parquet', 0), ('pybloom', 0), ('pybloom4', 2))
       cases(name, expansion),
     sample(name, expansion) data, generate_series(0, length(data) - 1) size
GROUP BY name ORDER BY name;
SELECT import_error(name, sample(name) || '\x00')
FROM unnest(ARRAY['guava', 'spark', 'parquet', 'pybloom']) name;

-- Impossible fields
SELECT import_error(name, patch(sample(name), start, bytes))
FROM (VALUES ('guava', 0, '\x02'::bytea), ('guava', 1, '\x00'), ('guava', 2, '\x00000000'),
             ('guava', 2, '\xffffffff'), ('guava', 2, '\x7fffffff'),
             ('spark', 0, '\x00000003'), ('spark', 4, '\x00000000'), ('spark', 4, '\x7fffffff'),
             ('parquet', 0, '\x16'), ('parquet', 0, '\x00'), ('parquet', 1, '\x42'),
             ('parquet', 1, '\x3f'), ('parquet', 1, '\xffffffffffffffffffffff'),
             ('parquet', 3, '\x2c'), ('parquet', 7, '\x2c'), ('parquet', 11, '\x2c'),
             ('parquet', 5, '\x1c'), ('parquet', 10, '\x00'), ('parquet', 14, '\x1f'),
             ('pybloom', 0, '\x000000000000f87f'), ('pybloom', 8, '\x00'),
             ('pybloom', 8, '\x0000000001'), ('pybloom', 16, '\x00'),
             ('pybloom', 16, '\x0000000000000080'), ('pybloom', 16, '\x000000000001'),
             ('pybloom', 24, '\x00'), ('pybloom', 32, '\xffffffffffffffff')) cases(name, start, bytes);
SELECT import_error('pybloom', patch(sample('pybloom', 2), start, bytes))
FROM (VALUES (0, '\x00'::bytea), (0, '\xffffffff'), (12, '\x00'), (28, '\xffffff7f'), (32, '\x01'))
     cases(start, bytes);
SELECT import_error('parquet', decode('5c' || repeat('1c', 100), 'hex'));
SELECT import_error('parquet', decode('59f3ffffffff0f' || repeat('00', 70000), 'hex'));

-- Parquet's first draft: a size, a hash and an algorithm of four bytes each, and then the array
SELECT import_error('parquet', decode('20000000 00000000 00000000' || repeat('10', 32), 'hex'));

-- Mix-ups
SELECT import_error('guava', data)
FROM (VALUES ('\x80049507000000000000008c0361626394 2e'::bytea), ('ccopy_reg\012_reconstructor'),
             ('\xaced00057372'), ('\x07813016e5a289bef804'), ('REDIS0011'), ('PAR1\025\004'),
             ('\x1f8b08000000'), (convert_to(sample('guava')::text, 'UTF8')),
             (convert_to(encode(sample('guava'), 'base64'), 'UTF8')),
             (sample('spark')), (sample('parquet')), (sample('pybloom4', 2)),
             ((bf_create(1) || 1)::bytea),
             ((SELECT data FROM bf_export_redis(bf_create_for('redis', 1, 0.1, 'text')) LIMIT 1)))
     cases(data);
SELECT dump_error('{1}', ARRAY['\x07813016e5a289bef804'::bytea]);

-- Redis: a dump of two layers
SELECT array_agg(iterator) AS iterators, (array_agg(data))[1] AS header,
       (array_agg(data))[2] AS first, (array_agg(data))[3] AS second
FROM bf_export_redis(bf_create_for('redis', 1, 0.01, 'text') || 'a' || 'b') \gset
\echo :iterators
SELECT dump_error(iterators, chunks)
FROM (VALUES ('{1,9,17}'::int8[], ARRAY[:'header', :'first', :'second']::bytea[]),
             ('{}', '{}'),
             ('{1}', ARRAY[:'header']::bytea[]),
             ('{9,17}', ARRAY[:'first', :'second']::bytea[]),
             ('{1,9}', ARRAY[:'header', :'first']::bytea[]),
             ('{1,17}', ARRAY[:'header', :'second']::bytea[]),
             ('{1,9,9,17}', ARRAY[:'header', :'first', :'first', :'second']::bytea[]),
             ('{0,1,9}', ARRAY[:'header', :'first', :'second']::bytea[]),
             ('{1,-9,17}', ARRAY[:'header', :'first', :'second']::bytea[]),
             ('{1,9,16}', ARRAY[:'header', :'first', :'second']::bytea[]),
             ('{1,9,17,25}', ARRAY[:'header', :'first', :'second', :'second']::bytea[]),
             ('{1,17}', ARRAY[:'header', :'first'::bytea || :'second'::bytea]),
             ('{1,9}', ARRAY[:'header', :'first', :'second']::bytea[]),
             ('{1,9,NULL}', ARRAY[:'header', :'first', :'second']::bytea[]),
             ('{1,9,17}', ARRAY[:'header', :'first', NULL]::bytea[])) cases(iterators, chunks);
SELECT dump_error('{1,9,17}', ARRAY[patch(:'header', start, bytes), :'first', :'second'])
FROM (VALUES (0, '\x03'::bytea), (8, '\x00'), (8, '\x03'), (8, '\xffffffff'), (12, '\x15'),
             (16, '\xffffffff'), (20, '\x00'), (28, '\x41'), (44, '\x000000000000f03f'),
             (60, '\x09'), (60, '\xffffff7f'), (64, '\x00'), (72, '\x07'), (126, '\x00'),
             (73, '\x00000000000100000000000000080000')) cases(start, bytes);
SELECT error_of($$bf_import_redis(array_fill(1, '{1048577}'), array_fill(''::bytea, '{1048577}'),
                                  'text')$$);

DROP FUNCTION import_error, dump_error, error_of, patch, sample;
