-- Whole Parquet files that DuckDB and pyarrow wrote: every value that a column holds is found.
\pset format unaligned
\pset tuples_only on
SET TimeZone = 'Asia/Kathmandu';
SET DateStyle = 'SQL, DMY';
CREATE TABLE hex_files (name text, hex text);
CREATE TABLE keys (column_name text, type regtype, key text);
\copy hex_files FROM PROGRAM 'cd test/vectors/parquet_files && for f in *.parquet; do printf "%s\t" ${f%.*}; od -An -v -tx1 $f | tr -d " \n"; echo; done'
\copy keys FROM 'test/vectors/parquet_files/keys.txt'
CREATE TABLE chunks AS
SELECT name, chunk.* FROM hex_files, bf_import_parquet(decode(hex, 'hex')) WITH ORDINALITY chunk
WHERE name NOT LIKE 'bad%';
CREATE FUNCTION filter_of(file text, col text, grp int DEFAULT 0) RETURNS bloomfilter
RETURN (SELECT filter FROM chunks WHERE (name, column_name, row_group) = (file, col, grp));
CREATE FUNCTION holds(f bloomfilter, key text, type regtype) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE found bool;
BEGIN
    EXECUTE format('SELECT $1 @> $2::%1$s AND bf_contains_all($1, ARRAY[$2::%1$s])', type)
        INTO found USING f, key;
    RETURN found;
END $$;

-- Each column's key type, and the writers whose filter finds all its values, typed and as text.
SELECT column_name, key_type, string_agg(name, ' ' ORDER BY name)
FROM chunks c, bf_info(filter)
WHERE name LIKE 'types%'
  AND (SELECT bool_and(holds(filter, key, type) AND filter @> key)
       FROM keys k WHERE k.column_name = c.column_name)
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT name, column_name, key AS lost FROM chunks JOIN keys USING (column_name)
WHERE name LIKE 'types%' AND NOT (holds(filter, key, type) AND filter @> key);
SELECT name, column_name AS has_no_filter FROM chunks, bf_info(filter)
WHERE name LIKE 'types%' AND key_type = 'any';

-- A file with converted types alone and no filter lengths gives the same filters. Only these
-- differ: an old timestamp is in UTC, and the other types have no converted type. The bits
-- of float16 differ too, because 0 is added only to a filter that is known to hold floats.
SELECT column_name, (bf_info(filter)).key_type,
       bf_export(filter) = bf_export(filter_of('types_pyarrow', column_name))
FROM chunks WHERE name = 'legacy' AND filter IS DISTINCT FROM filter_of('types_pyarrow', column_name)
ORDER BY ordinality;

-- Text, bytes and signed integers give the value that bf_import gives.
SELECT column_name FROM chunks, bf_info(filter)
WHERE name = 'types_pyarrow' AND CASE WHEN key_type IN ('text', 'bytea', 'int4', 'int8')
    THEN filter::text = bf_import('parquet', bf_export(filter), key_type::regtype)::text END
ORDER BY ordinality;

-- A number of any type is the same key. One that the column cannot hold is absent, even if its
-- low bytes or its rounded value are those of a member.
SELECT bf_contains_each(f, '{4294967295, 1, 2, -1, 4294967296, 4294967297}'::int8[]),
       bf_contains_each(f, '{1.0, 1.5, NaN, Infinity, 1e1000}'::numeric[]), f @> 1::int2
FROM filter_of('types_duckdb', 'uint32') f;
SELECT bf_contains_each(f, '{18446744073709551615, 9223372036854775808, -1, 18446744073709551616}'::numeric[])
FROM filter_of('types_duckdb', 'uint64') f;
SELECT name, bf_contains_each(filter, '{1, 1.000, 1.28, -1.280, 128, 1.001, 1.275, 0.1, NaN}'::numeric[]),
       filter @> 1, filter @> 42949673.96, filter @> 1e100000
FROM chunks WHERE column_name = 'decimal9' ORDER BY name;
SELECT bf_contains_each(f, '{-1e18, -1.29, -1.28, -0.01, 0, 1.27, 1.28, 1e18, 2.56, 1e400}'::numeric[])
FROM filter_of('annotated', 'decimal') f;

-- The row groups hold 0, -0, 1, and three NaNs. No filter of floats can rule NaN out.
SELECT column_name, string_agg(concat(filter @> 0::float4, filter @> '-0'::float8, filter @> 1,
                                      filter @> 'NaN'::float4, filter @> 'NaN'), ' ' ORDER BY row_group)
FROM chunks WHERE name = 'floats' GROUP BY 1 ORDER BY 1;
SELECT (filter_of('floats', c, 0) & filter_of('floats', c, 1)) @> 0,
       (filter_of('floats', c, 3) & filter_of('floats', c, 4)) @> 'NaN'
FROM unnest('{float16, float32, float64}'::text[]) c;
-- A key is rounded to the column's width, but the real 0.1 is not the double 0.1.
SELECT column_name, filter @> 0.1, filter @> 0.1::float8, filter @> 0.1::float4, filter @> 0.11,
       filter @> 70000
FROM chunks WHERE name = 'types_pyarrow' AND column_name LIKE 'float%' ORDER BY 1;

-- A time is present only in the units that hold it exactly. Text can name a nanosecond.
SELECT column_name,
       bf_contains_each(filter, '{2024-02-29 12:00:00.123, 2024-02-29 12:00:00.123456, 1970-01-01,
                                  294276-01-01, 4713-01-01 BC}'::timestamp[]),
       bf_contains_each(filter, '{2024-02-29T12:00:00.123456789, 2024-02-29T12:00:00.12345678900,
                                  2024-02-29T12:00:00.12345678, 2024-02-29T12:00:00.1234567891}'::text[])
FROM chunks WHERE name = 'types_duckdb' AND column_name LIKE 'timestamp\__s' ORDER BY ordinality;
SELECT filter_of('types_pyarrow', 'timestamptz_ns') @> '2024-02-29T17:45:00.123456789+05:45',
       filter_of('types_pyarrow', 'timestamptz_ns') @> '1970-01-01 00:00:00Z'::timestamptz,
       filter_of('types_pyarrow', 'timestamptz_ms') @> '2024-02-29 17:45:00.123'::timestamptz;
SELECT bf_export(filter_of('types_pyarrow', 'timestamp_ns') || '1677-09-21 00:12:43.145224192')
       = bf_export(filter_of('legacy', 'timestamp_ns') || '-9223372036854775808') AS earliest;
SELECT column_name, bf_contains_each(filter, '{infinity, -infinity}'::text[])
FROM chunks WHERE name = 'infinite' ORDER BY ordinality;

-- Nested and repeated columns. A name with a dot in it looks like a path, but keeps its own type.
SELECT name, row_group, column_name, row_count, (bf_info(filter)).key_type,
       ARRAY(SELECT key FROM unnest('{1, 2, 3, 7, 8, 1.5, x, z, p, q, r, k, l}'::text[]) key
             WHERE CASE WHEN key_type = 'text' OR key ~ '\d' THEN filter @> key END)
FROM chunks, bf_info(filter) WHERE name LIKE 'nested%' ORDER BY name, ordinality;

-- Bytes of a name that are no UTF-8 are escaped.
SELECT left(column_name, 10), length(column_name), filter @> (ordinality - 1)
FROM chunks WHERE name = 'names' ORDER BY ordinality;

-- Fields in another order, an offset of 0, and a file without row groups.
SELECT name, column_name, row_count, filter @> ordinality FROM chunks WHERE name LIKE 'odd%'
ORDER BY name, ordinality;

-- Enums are text. The other types cannot be hashed, so their filters find every key.
SELECT name, column_name, key_type, filter @> '1.28', filter @> CASE key_type WHEN 'text' THEN 'red' END
FROM chunks, bf_info(filter) WHERE name = 'annotated' OR name LIKE 'others%' ORDER BY name, ordinality;
\set VERBOSITY terse

-- A key of another type is an error, and so is text that depends on a setting.
SELECT filter_of('types_duckdb', 'date') @> 0;
SELECT filter_of('types_duckdb', 'date') @> '01/02/2024';
SELECT filter_of('types_duckdb', 'timestamp_us') @> '1970-01-01'::timestamptz;
SELECT filter_of('types_duckdb', 'timestamptz_us') @> '1970-01-01'::timestamp;
SELECT filter_of('types_pyarrow', 'timestamptz_ns') @> '1970-01-01 00:00:00.000000000';
SELECT filter_of('types_duckdb', 'decimal9') @> 1::float8;
SELECT filter_of('types_duckdb', 'uint32') @> 'one';
SELECT filter_of('types_duckdb', 'uint32') @> (1, 2);
\set VERBOSITY default
SELECT filter_of('types_duckdb', 'uuid') @> '\x00'::bytea;

-- Adding a key sets the bits that Parquet would, which a filter of plain bytes shows.
SELECT column_name, NOT f @> key, (f || key) @> key,
       bf_export(f || key) = bf_export(bf_import('parquet', bf_export(f), 'bytea') || bytes::bytea)
FROM (VALUES ('uint32', '3000000000', '\x005ed0b2'), ('float16', '-2', '\x00c0'),
             ('decimal9', '-2.5', '\xffffff06'), ('date', '1970-01-03', '\x02000000'),
             ('timestamp_ms', '1970-01-01 00:00:01', '\xe803000000000000')) v (column_name, key, bytes),
     filter_of('types_pyarrow', column_name) f;
SELECT filter_of('types_pyarrow', 'uint32') || -1;
SELECT filter_of('types_pyarrow', 'decimal9') || 1.005;
SELECT filter_of('types_pyarrow', 'timestamp_ms') || '2024-01-01 00:00:00.0001';

-- Row groups of one column unite. Columns that store their values differently do not.
SELECT bf_contains_each(bf_union_agg(filter), '{7, 8, 9}'::int[])
FROM chunks WHERE name = 'nested_pyarrow' AND column_name = 'map.key_value.value';
SELECT filter_of('types_pyarrow', 'timestamp_ms') | filter_of('types_pyarrow', 'timestamp_us');
SELECT filter_of('types_pyarrow', 'decimal9') | filter_of('types_integer_decimals', 'decimal9');

-- The key type survives text and bytes, and tells filters with the same bits apart.
SELECT bool_and(filter::text::bloomfilter = filter AND filter::bytea::bloomfilter = filter
                AND (bf_info(filter::text::bloomfilter)).key_type = key_type)
FROM chunks, bf_info(filter);
SELECT filter_of('legacy', 'timestamp_us') = filter_of('types_pyarrow', 'timestamp_us');

-- An index gives the scan's rows, for every type, for NaN and -0, and across units and scales.
CREATE TABLE indexed AS
SELECT row_number() OVER () AS id, column_name, filter FROM chunks
WHERE name LIKE 'types%' OR name = 'floats';
CREATE INDEX indexed_filters ON indexed USING bf_slices (filter);
CREATE FUNCTION rows_with(key text, type regtype, col text, uses_index bool) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT array_agg(id ORDER BY id) FROM indexed'
                         ' WHERE column_name = %L AND filter @> %L::%s', col, key, type);
    plan json;
    ids bigint[];
BEGIN
    PERFORM set_config('enable_seqscan', (NOT uses_index)::text, true),
            set_config('enable_indexscan', uses_index::text, true),
            set_config('enable_bitmapscan', uses_index::text, true);
    EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
    ASSERT (plan::text LIKE '%indexed_filters%') = uses_index;
    EXECUTE query INTO ids;
    RETURN ids;
END $$;
WITH probes AS (
    SELECT key, type, alike.column_name
    FROM keys JOIN (SELECT DISTINCT type, column_name FROM keys) alike USING (type)
    WHERE type <> 'text'::regtype OR alike.column_name = keys.column_name
    UNION
    SELECT key, 'float8', column_name FROM chunks, unnest('{0,-0,1,NaN}'::text[]) key WHERE name = 'floats')
SELECT count(*) AS probes, count(scanned) AS with_rows,
       count(*) FILTER (WHERE scanned IS DISTINCT FROM rows_with(key, type, column_name, true)) AS differing
FROM probes, rows_with(key, type, column_name, false) scanned;
DROP TABLE indexed;
DROP FUNCTION rows_with;

DROP FUNCTION filter_of, holds;
DROP TABLE hex_files, keys, chunks;
