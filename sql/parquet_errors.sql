-- Damaged, truncated and encrypted Parquet files, and the two ways to pass a file.
\pset format unaligned
\pset tuples_only on
CREATE TABLE hex_files (name text, hex text);
\copy hex_files FROM PROGRAM 'cd test/vectors/parquet_files && for f in *.parquet; do printf "%s\t" ${f%.*}; od -An -v -tx1 $f | tr -d " \n"; echo; done'
CREATE TABLE files (name text, file bytea);
ALTER TABLE files ALTER file SET STORAGE external;
INSERT INTO files SELECT name, decode(hex, 'hex') FROM hex_files;
CREATE FUNCTION outcome(file anyelement) RETURNS text LANGUAGE plpgsql AS $$
DECLARE detail text; hint text;
BEGIN
    RETURN (SELECT md5(concat(array_agg(chunk))) FROM bf_import_parquet(file) chunk);
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN concat_ws(E'\n  ', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''), nullif(hint, ''));
END $$;

-- In the two that are left out, only a filter is bad.
SELECT name, outcome(file) FROM files
WHERE name LIKE 'bad%' AND name NOT IN ('bad_header', 'bad_length') ORDER BY name;

-- A file that has lost its end, its front or its middle, wherever the cut is.
SELECT file AS whole, length(file) AS size FROM files WHERE name = 'nested_duckdb' \gset
SELECT DISTINCT regexp_replace(outcome(cut), '\m\d+ ', 'N ', 'g')
FROM CAST(:'whole' AS bytea) whole, generate_series(1, :size) n,
     LATERAL (VALUES (substr(whole, 1, :size - n)), (substr(whole, n + 1))) v (cut) ORDER BY 1;
SELECT count(*) FILTER (WHERE outcome(overlay(:'whole'::bytea PLACING '' FROM 5 FOR n)) !~ '^22P03')
FROM generate_series(1, :size - 12) n;
SELECT outcome(overlay(:'whole'::bytea PLACING '\xffffffff' FROM :size - 7));
SELECT outcome('PAR1\000\000\000\000PAR1'::bytea);
SELECT outcome(bf_export(bf_create_for('parquet', 1, 0.5, 'text')));
SELECT count(*) FROM bf_import_parquet(NULL::bytea);

-- A footer that claims 2^32 schema elements, and one that really has more than the limit.
SELECT outcome('PAR1'::bytea || '\x29fc8080808010' || '\x07000000' || 'PAR1');
SELECT outcome('PAR1'::bytea || '\x29fcc1843d' || decode(repeat('00', 1000001), 'hex') || '\x290c00'
               || '\x49420f00' || 'PAR1');

-- A large object, a value in memory, a sliced one and a compressed one give the same result.
CREATE TABLE compressed AS SELECT name, decode(hex, 'hex') AS file FROM hex_files;
CREATE TABLE objects AS SELECT name, lo_from_bytea(0, file) AS object FROM files;
SELECT bool_and(outcome(object) = outcome(f.file) AND outcome(c.file) = outcome(f.file)
                AND outcome(decode(hex, 'hex')) = outcome(f.file)),
       bool_or(pg_column_size(c.file) < length(c.file))
FROM files f JOIN compressed c USING (name) JOIN objects USING (name) JOIN hex_files USING (name);
-- The same statement may make the object.
SELECT count(*) FROM bf_import_parquet(lo_from_bytea(18001, :'whole'));

-- A large object is read with the caller's rights, also in a read-only transaction.
CREATE ROLE regress_parquet_reader;
SET ROLE regress_parquet_reader;
SELECT count(*) FROM bf_import_parquet(18001);
SELECT count(*) FROM bf_import_parquet(18002);
RESET ROLE;
GRANT SELECT ON LARGE OBJECT 18001 TO regress_parquet_reader;
BEGIN READ ONLY;
SET LOCAL ROLE regress_parquet_reader;
SELECT count(*) FROM bf_import_parquet(18001);
-- The import has closed its descriptor, so the first is free.
SELECT lo_open(18001, 262144);
COMMIT;

-- In an object of 5 GB, which is nearly all a hole, the footer lies far from the filters.
SELECT lo_put(18001, 5000000000, substr(:'whole'::bytea, 5));
SELECT outcome(18001::oid) = outcome(:'whole'::bytea);
SELECT lo_put(18001, 5000000000 + :size - 12, '\x000000f0');
SELECT outcome(18001::oid);

SELECT lo_unlink(18001), min(lo_unlink(object)) FROM objects;
DROP ROLE regress_parquet_reader;
DROP FUNCTION outcome;
DROP TABLE hex_files, files, compressed, objects;
