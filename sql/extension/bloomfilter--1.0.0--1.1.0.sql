\echo Use "ALTER EXTENSION bloomfilter UPDATE TO '1.1.0'" to load this file. \quit

-- UPDATE on the whole view let any role LOCK it, and so stop every sharded call. Where an
-- administrator has already taken that privilege away, the public gets nothing back.
DO $$
BEGIN
    IF pg_catalog.has_table_privilege('public', 'bf.shard_endpoint', 'UPDATE') THEN
        REVOKE UPDATE ON bf.shard_endpoint FROM PUBLIC;
        GRANT UPDATE (request, hashes) ON bf.shard_endpoint TO PUBLIC;
    END IF;
END
$$;
-- The compact written form

CREATE FUNCTION bf_compact(f bloomfilter) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_compact(bloomfilter)
    IS 'the same filter, whose text and binary forms are as small as its stored form';

-- An empty filter that knows its key family. No argument has a default, so calls with fewer
-- arguments still mean the other bf_create. It is not STRICT, because key_type may be NULL.

CREATE FUNCTION bf_create(capacity bigint, error_rate float8, key_type regtype) RETURNS bloomfilter
    AS 'MODULE_PATHNAME', 'bf_create_with_key_type' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 10;
COMMENT ON FUNCTION bf_create(bigint, float8, regtype)
    IS 'an empty filter of fixed size, for keys of this type';


-- Type modifiers, as in bloomfilter(100000, 0.001, text)

-- It is only stable, because the name of a key type is looked up through search_path.
CREATE FUNCTION bf_modifier_in(cstring[]) RETURNS int
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_modifier_in(cstring[]) IS 'type modifier input';

CREATE FUNCTION bf_modifier_out(int) RETURNS cstring
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_modifier_out(int) IS 'type modifier output';

ALTER TYPE bloomfilter SET (TYPMOD_IN = bf_modifier_in, TYPMOD_OUT = bf_modifier_out);

CREATE FUNCTION bf_apply_modifier(bloomfilter, int) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 50;
COMMENT ON FUNCTION bf_apply_modifier(bloomfilter, int) IS 'the cast to a declared bloomfilter';

CREATE CAST (bloomfilter AS bloomfilter) WITH FUNCTION bf_apply_modifier(bloomfilter, int)
    AS IMPLICIT;
COMMENT ON CAST (bloomfilter AS bloomfilter) IS 'enforces a type modifier';

-- A filter from an array, and estimates of the keys that two filters share

CREATE FUNCTION bf_from_array(keys anycompatiblearray, error_rate float8 DEFAULT 0.001)
    RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_from_array(anycompatiblearray, float8)
    IS 'a fixed filter that is sized to the distinct elements';

CREATE FUNCTION bf_overlap(a bloomfilter, b bloomfilter) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_overlap(bloomfilter, bloomfilter) IS 'the estimated number of keys in both';

CREATE FUNCTION bf_similarity(a bloomfilter, b bloomfilter) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_similarity(bloomfilter, bloomfilter) IS 'the estimated Jaccard index';
-- The index over a column of filters, and the planner's estimates for such a column

CREATE FUNCTION bf_analyze(internal) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_analyze(internal) IS 'gathers statistics of a column of filters';
ALTER TYPE bloomfilter SET (ANALYZE = bf_analyze);

CREATE FUNCTION bf_contained_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contained_support(internal) IS 'planner support for <@';
ALTER FUNCTION bf_contained(anycompatible, bloomfilter) SUPPORT bf_contained_support;

CREATE FUNCTION bf_contains_any_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_any_support(internal) IS 'planner support for bf_contains_any';
ALTER FUNCTION bf_contains_any(bloomfilter, anycompatiblearray) SUPPORT bf_contains_any_support;

CREATE FUNCTION bf_contains_all_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_all_support(internal) IS 'planner support for bf_contains_all';
ALTER FUNCTION bf_contains_all(bloomfilter, anycompatiblearray) SUPPORT bf_contains_all_support;

CREATE FUNCTION bf_contains_any_selectivity(internal, oid, internal, integer) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_any_selectivity(internal, oid, internal, integer)
    IS 'restriction selectivity of @>| and @>|?';

CREATE FUNCTION bf_contains_all_selectivity(internal, oid, internal, integer) RETURNS float8
    AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_contains_all_selectivity(internal, oid, internal, integer)
    IS 'restriction selectivity of @>& and @>&?';

CREATE FUNCTION bf_slices_may_contain_any(f bloomfilter, keys anycompatiblearray) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION bf_slices_may_contain_any(bloomfilter, anycompatiblearray)
    IS 'the @>|? operator';

CREATE FUNCTION bf_slices_may_contain_all(f bloomfilter, keys anycompatiblearray) RETURNS boolean
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION bf_slices_may_contain_all(bloomfilter, anycompatiblearray)
    IS 'the @>&? operator';

-- The planner rewrites every probe into one of these four, so that an array carries the key's type.
CREATE OPERATOR @>| (LEFTARG = bloomfilter, RIGHTARG = anycompatiblearray,
    FUNCTION = bf_contains_any, RESTRICT = bf_contains_any_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @>| (bloomfilter, anycompatiblearray) IS 'probably contains any of the keys';

CREATE OPERATOR @>& (LEFTARG = bloomfilter, RIGHTARG = anycompatiblearray,
    FUNCTION = bf_contains_all, RESTRICT = bf_contains_all_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @>& (bloomfilter, anycompatiblearray) IS 'probably contains all of the keys';

CREATE OPERATOR @>|? (LEFTARG = bloomfilter, RIGHTARG = anycompatiblearray,
    FUNCTION = bf_slices_may_contain_any,
    RESTRICT = bf_contains_any_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @>|? (bloomfilter, anycompatiblearray)
    IS 'like @>|, but true wherever a bf_slices index cannot answer';

CREATE OPERATOR @>&? (LEFTARG = bloomfilter, RIGHTARG = anycompatiblearray,
    FUNCTION = bf_slices_may_contain_all,
    RESTRICT = bf_contains_all_selectivity, JOIN = bf_join_selectivity);
COMMENT ON OPERATOR @>&? (bloomfilter, anycompatiblearray)
    IS 'like @>&, but true wherever a bf_slices index cannot answer';

CREATE FUNCTION bf_slices_handler(internal) RETURNS index_am_handler
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_slices_handler(internal) IS 'the bf_slices access method';

CREATE ACCESS METHOD bf_slices TYPE INDEX HANDLER bf_slices_handler;
COMMENT ON ACCESS METHOD bf_slices IS 'finds the rows whose filter may hold a key';

CREATE OPERATOR CLASS bf_slices_ops DEFAULT FOR TYPE bloomfilter USING bf_slices AS
    OPERATOR 1 @>| (bloomfilter, anycompatiblearray),
    OPERATOR 2 @>& (bloomfilter, anycompatiblearray),
    OPERATOR 3 @>|? (bloomfilter, anycompatiblearray),
    OPERATOR 4 @>&? (bloomfilter, anycompatiblearray);
COMMENT ON OPERATOR CLASS bf_slices_ops USING bf_slices IS 'for a column of filters';
COMMENT ON OPERATOR FAMILY bf_slices_ops USING bf_slices IS 'for a column of filters';

-- Whole Parquet files

CREATE FUNCTION bf_import_parquet(file bytea)
    RETURNS TABLE (row_group int, column_name text, row_count bigint, filter bloomfilter)
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000 ROWS 50;
COMMENT ON FUNCTION bf_import_parquet(bytea)
    IS 'the filter of each column in each row group of a Parquet file, or NULL where it has none';

-- This reads a large object, so it is as volatile and as unsafe in parallel as lo_get().
CREATE FUNCTION bf_import_parquet(file oid)
    RETURNS TABLE (row_group int, column_name text, row_count bigint, filter bloomfilter)
    AS 'MODULE_PATHNAME', 'bf_import_parquet_large_object'
    LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE COST 1000 ROWS 50;
COMMENT ON FUNCTION bf_import_parquet(oid)
    IS 'the filter of each column in each row group of the Parquet file in a large object';

-- Named filters that follow transactions or time

CREATE FUNCTION bf.create(name text, capacity bigint, error_rate float8 DEFAULT 0.001,
    transactional bool DEFAULT false, ttl interval DEFAULT NULL, key_type regtype DEFAULT NULL,
    expansion int DEFAULT 2, nonscaling bool DEFAULT false, unlogged bool DEFAULT false,
    if_not_exists bool DEFAULT false) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_create' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.create IS 'creates a named filter, which may be transactional or expire';


-- A named filter that follows a table

CREATE FUNCTION bf.keys_handler(internal) RETURNS index_am_handler
    AS 'MODULE_PATHNAME', 'bf_keys_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.keys_handler(internal) IS 'the bf_keys index method';

CREATE ACCESS METHOD bf_keys TYPE INDEX HANDLER bf.keys_handler;
COMMENT ON ACCESS METHOD bf_keys IS 'a named Bloom filter of the keys in a table';

-- The class has no operators, and the grammar needs at least one item.
CREATE OPERATOR CLASS bf_keys_ops DEFAULT FOR TYPE anyelement USING bf_keys AS STORAGE anyelement;
COMMENT ON OPERATOR CLASS bf_keys_ops USING bf_keys IS 'any type that can be a key';
COMMENT ON OPERATOR FAMILY bf_keys_ops USING bf_keys IS 'any type that can be a key';

-- The list of filters, with the indexes and some more columns

CREATE FUNCTION bf.try_options(filter regclass,
    OUT expansion int, OUT transactional boolean, OUT ttl interval)
    AS 'MODULE_PATHNAME', 'bf_named_try_options'
    LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION bf.try_options(regclass)
    IS 'how a named filter grows, commits and forgets, or NULL if it cannot be read';

CREATE OR REPLACE VIEW bf.filters AS
    SELECT c.oid::pg_catalog.regclass::pg_catalog.text AS name, info.*,
           c.relpersistence OPERATOR(pg_catalog.=) 'u' AS unlogged,
           options.*,
           c.indexed_table::pg_catalog.regclass::pg_catalog.text AS indexed_table,
           info.cardinality::pg_catalog.float8 OPERATOR(pg_catalog./) COALESCE(info.capacity, 1)
               AS used
    FROM (
        SELECT c.oid, c.relpersistence, i.indrelid AS indexed_table
        FROM pg_catalog.pg_class c
        JOIN pg_catalog.pg_am am ON am.oid OPERATOR(pg_catalog.=) c.relam
        LEFT JOIN pg_catalog.pg_index i ON i.indexrelid OPERATOR(pg_catalog.=) c.oid
        WHERE (am.amname OPERATOR(pg_catalog.=) 'bf_keys'
               OR am.amname OPERATOR(pg_catalog.=) 'bloomfilter'
                  AND c.relkind OPERATOR(pg_catalog.=) 'r')
          AND NOT pg_catalog.pg_is_other_temp_schema(c.relnamespace)
          AND (pg_catalog.pg_has_role('pg_monitor', 'USAGE')
               OR pg_catalog.has_table_privilege(COALESCE(i.indrelid, c.oid), 'SELECT')
                  AND pg_catalog.has_schema_privilege(c.relnamespace, 'USAGE'))
        -- Whatever the join order, the functions below open no other relation.
        OFFSET 0) c
    CROSS JOIN LATERAL bf.try_info(c.oid) info
    CROSS JOIN LATERAL bf.try_options(c.oid) options;
COMMENT ON VIEW bf.filters
    IS 'the named filters that the user may read, or all for pg_monitor; one that cannot answer has only its name';
-- Row estimates and parallel workers for bf.exists

CREATE FUNCTION bf.exists_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'bf_named_exists_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.exists_support(internal) IS 'planner support for bf.exists';

CREATE FUNCTION bf.parallel_exists(name text, key anycompatible) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_exists' LANGUAGE C VOLATILE STRICT PARALLEL SAFE COST 10
    SUPPORT bf.exists_support;
COMMENT ON FUNCTION bf.parallel_exists(text, anycompatible)
    IS 'what the planner makes of bf.exists on a filter that is not temporary';

ALTER FUNCTION bf.exists(text, anycompatible) SUPPORT bf.exists_support;

-- Where an administrator has taken bf.exists away from the public, its twin must not give it back.
DO $$
BEGIN
    IF NOT pg_catalog.has_function_privilege('public', 'bf.exists(text, anycompatible)', 'EXECUTE') THEN
        REVOKE EXECUTE ON FUNCTION bf.parallel_exists(text, anycompatible) FROM PUBLIC;
    END IF;
END
$$;
-- Loading, counting and clearing a sharded filter.

CREATE FUNCTION bf.sharded_load(name text, query text)
    RETURNS bigint AS 'MODULE_PATHNAME', 'bf_sharded_load' LANGUAGE C COST 10000;
COMMENT ON FUNCTION bf.sharded_load IS
    'adds a query''s keys to a sharded filter in bulk, and counts its rows';

CREATE FUNCTION bf.sharded_card(name text)
    RETURNS bigint AS 'MODULE_PATHNAME', 'bf_sharded_card' LANGUAGE C STRICT COST 10000;
COMMENT ON FUNCTION bf.sharded_card IS 'how many adds to a sharded filter were new';

CREATE FUNCTION bf.sharded_clear(name text)
    RETURNS void AS 'MODULE_PATHNAME', 'bf_sharded_clear' LANGUAGE C COST 10000;
COMMENT ON FUNCTION bf.sharded_clear IS 'empties a sharded filter, and keeps its parameters';

-- What bf.sharded_load calls on each shard, all in one transaction.

CREATE FUNCTION bf.shard_load_begin(name text, key_family int, memory_kb int)
    RETURNS void AS 'MODULE_PATHNAME', 'bf_shard_load_begin' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.shard_load_begin IS 'internal: begins the bulk load of a shard';

CREATE FUNCTION bf.shard_load(name text, hashes bytea)
    RETURNS void AS 'MODULE_PATHNAME', 'bf_shard_load' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.shard_load IS 'internal: gives that load keys that a coordinator has hashed';

CREATE FUNCTION bf.shard_load_end(name text)
    RETURNS void AS 'MODULE_PATHNAME', 'bf_shard_load_end' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.shard_load_end IS 'internal: adds the keys that the load still holds';

-- bf_static_agg, and the functions that let it and the self-sizing bf_agg run in parallel.

CREATE FUNCTION bf_agg_distinct_combine(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_distinct_combine(internal, internal) IS 'aggregate combination';

CREATE FUNCTION bf_agg_distinct_serialize(internal) RETURNS bytea
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_agg_distinct_serialize(internal) IS 'aggregate serialization';

CREATE FUNCTION bf_agg_distinct_deserialize(bytea, internal) RETURNS internal
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf_agg_distinct_deserialize(bytea, internal) IS 'aggregate deserialization';

CREATE FUNCTION bf_static_agg_final(internal) RETURNS bloomfilter
    AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION bf_static_agg_final(internal) IS 'aggregate result';

-- Replacing an aggregate keeps its OID, and with it the views and privileges that refer to it.
CREATE OR REPLACE AGGREGATE bf_agg(key anycompatible) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_agg_distinct_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);

CREATE OR REPLACE AGGREGATE bf_agg(key anycompatible, error_rate float8) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_agg_distinct_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);

CREATE AGGREGATE bf_static_agg(key anycompatible) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_static_agg_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_static_agg(anycompatible)
    IS 'a filter of the keys that is smaller but cannot be changed, at an error rate of 0.001';

CREATE AGGREGATE bf_static_agg(key anycompatible, error_rate float8) (
    SFUNC = bf_agg_distinct_transition, STYPE = internal, SSPACE = 16384,
    FINALFUNC = bf_static_agg_final, COMBINEFUNC = bf_agg_distinct_combine,
    SERIALFUNC = bf_agg_distinct_serialize, DESERIALFUNC = bf_agg_distinct_deserialize,
    PARALLEL = SAFE);
COMMENT ON AGGREGATE bf_static_agg(anycompatible, float8)
    IS 'a filter of the keys that is smaller but cannot be changed';
