-- Importing, exporting and creating filters in other systems' formats.

CREATE FUNCTION bf_create_classic(bits bigint, hashes int, key_type regtype DEFAULT NULL)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION bf_create_classic(bigint, int, regtype)
    IS 'an empty textbook filter of this many bits and hashes, in Guava''s format';

CREATE FUNCTION bf_create_for(format text, capacity bigint, error_rate float8, key_type regtype)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create_for(text, bigint, float8, regtype)
    IS 'an empty filter in another system''s format, sized as that system would';

CREATE FUNCTION bf_create_for(format text, capacity bigint, error_rate float8, key_type regtype,
    expansion int)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create_for(text, bigint, float8, regtype, int)
    IS 'an empty pybloom or Redis filter that grows by this factor, or never if it is 0';

CREATE FUNCTION bf_import(format text, data bytea, key_type regtype)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_import(text, bytea, regtype)
    IS 'the filter that Guava, Spark, Parquet or pybloom wrote as these bytes';

CREATE FUNCTION bf_export(f bloomfilter)
    RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_export(bloomfilter)
    IS 'the bytes that Guava, Spark, Parquet or pybloom reads as this filter';

CREATE FUNCTION bf_import_redis(iterators bigint[], chunks bytea[], key_type regtype)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_import_redis(bigint[], bytea[], regtype)
    IS 'the filter that gave these replies to BF.SCANDUMP';

CREATE FUNCTION bf_export_redis(f bloomfilter)
    RETURNS TABLE (iterator bigint, data bytea)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100 ROWS 4;
COMMENT ON FUNCTION bf_export_redis(bloomfilter)
    IS 'the arguments of the BF.LOADCHUNK commands that load this filter, in order';

CREATE FUNCTION bf_import_parquet(file bytea)
    RETURNS TABLE (row_group int, column_name text, row_count bigint, filter bloomfilter)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000 ROWS 50;
COMMENT ON FUNCTION bf_import_parquet(bytea)
    IS 'the filter of each column in each row group of a Parquet file';

-- This reads a large object, so it is as volatile and as unsafe in parallel as lo_get().
CREATE FUNCTION bf_import_parquet(file oid)
    RETURNS TABLE (row_group int, column_name text, row_count bigint, filter bloomfilter)
    AS 'MODULE_PATHNAME', 'bf_import_parquet_large_object'
    LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE COST 1000 ROWS 50;
COMMENT ON FUNCTION bf_import_parquet(oid)
    IS 'the filter of each column in each row group of the Parquet file in a large object';
