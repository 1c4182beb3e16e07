-- Named filters: relations that are changed in place

CREATE SCHEMA bf;
COMMENT ON SCHEMA bf IS 'named Bloom filters';
GRANT USAGE ON SCHEMA bf TO PUBLIC;

CREATE FUNCTION bf.table_handler(internal) RETURNS table_am_handler
    AS 'MODULE_PATHNAME', 'bf_named_handler' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.table_handler(internal) IS 'the bloomfilter access method';

CREATE ACCESS METHOD bloomfilter TYPE TABLE HANDLER bf.table_handler;
COMMENT ON ACCESS METHOD bloomfilter IS 'the storage of named Bloom filters';

CREATE FUNCTION bf.create(name text, capacity bigint, error_rate float8 DEFAULT 0.001,
    transactional bool DEFAULT true, ttl interval DEFAULT NULL, key_type regtype DEFAULT NULL,
    expansion int DEFAULT 2, nonscaling bool DEFAULT false, unlogged bool DEFAULT false,
    if_not_exists bool DEFAULT false) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_create_with_options'
    LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.create IS 'creates a named filter, which may expire';

CREATE FUNCTION bf.reserve(name text, error_rate float8, capacity bigint, expansion int DEFAULT 2,
    nonscaling boolean DEFAULT false, unlogged boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME', 'bf_named_reserve' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.reserve(text, float8, bigint, int, boolean, boolean)
    IS 'creates a named filter';

CREATE FUNCTION bf.add_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'bf_named_add_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.add_support(internal) IS 'refuses an add that a join would run too early';

-- A row's conditions are tested from the cheapest on. This cost puts the add after a user's own
-- function, whose default is 100, so that it sees only the rows that are kept.
CREATE FUNCTION bf.add(name text, key anycompatible) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_add_key' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 150
    SUPPORT bf.add_support;
COMMENT ON FUNCTION bf.add(text, anycompatible) IS 'adds a key, and says whether it is new';

CREATE FUNCTION bf.madd(name text, keys anycompatiblearray) RETURNS boolean[]
    AS 'MODULE_PATHNAME', 'bf_named_madd' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION bf.madd(text, anycompatiblearray) IS 'adds keys, and says which are new';

CREATE FUNCTION bf.insert(name text, keys anycompatiblearray, capacity bigint DEFAULT 100,
    error_rate float8 DEFAULT 0.01, expansion int DEFAULT 2, nocreate boolean DEFAULT false,
    nonscaling boolean DEFAULT false) RETURNS boolean[]
    AS 'MODULE_PATHNAME', 'bf_named_insert' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION bf.insert(text, anycompatiblearray, bigint, float8, int, boolean, boolean)
    IS 'bf.madd, with the parameters for a filter that is missing';

CREATE FUNCTION bf.load(name text, query text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_named_load' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.load(text, text) IS 'adds a query''s keys in bulk, and counts its rows';

CREATE FUNCTION bf.reload(name text, query text, capacity bigint DEFAULT NULL,
    error_rate float8 DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_named_reload' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.reload(text, text, bigint, float8)
    IS 'replaces all keys with a query''s, and counts its rows';

CREATE FUNCTION bf.alter(name text, transactional bool) RETURNS void
    AS 'MODULE_PATHNAME', 'bf_named_alter' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.alter(text, bool) IS 'chooses whether a rollback undoes a filter''s adds';

CREATE FUNCTION bf.merge(name text, f @extschema@.bloomfilter) RETURNS void
    AS 'MODULE_PATHNAME', 'bf_named_merge' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.merge(text, @extschema@.bloomfilter)
    IS 'adds the keys of a value, or creates a named filter from it';

CREATE FUNCTION bf.clear(name text) RETURNS void
    AS 'MODULE_PATHNAME', 'bf_named_clear' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.clear(text) IS 'empties a named filter, and keeps its parameters';

CREATE FUNCTION bf.drop(name text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_drop' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.drop(text) IS 'drops a named filter; false if it was missing';

-- The functions that read a filter are volatile, because they see other sessions' adds at once.
-- They run only in the leader of a parallel query, because a worker cannot read a temporary filter.

CREATE FUNCTION bf.exists_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'bf_named_exists_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.exists_support(internal) IS 'planner support for bf.exists';

CREATE FUNCTION bf.exists(name text, key anycompatible) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_exists' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 10
    SUPPORT bf.exists_support;
COMMENT ON FUNCTION bf.exists(text, anycompatible) IS 'whether a key may have been added';

CREATE FUNCTION bf.parallel_exists(name text, key anycompatible) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_exists' LANGUAGE C VOLATILE STRICT PARALLEL SAFE COST 10
    SUPPORT bf.exists_support;
COMMENT ON FUNCTION bf.parallel_exists(text, anycompatible)
    IS 'what the planner makes of bf.exists on a filter that is not temporary';

CREATE FUNCTION bf.mexists(name text, keys anycompatiblearray) RETURNS boolean[]
    AS 'MODULE_PATHNAME', 'bf_named_mexists'
    LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 500;
COMMENT ON FUNCTION bf.mexists(text, anycompatiblearray) IS 'which keys may have been added';

CREATE FUNCTION bf.card(name text) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_named_card' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 50;
COMMENT ON FUNCTION bf.card(text) IS 'how many adds were new';

CREATE FUNCTION bf.get(name text) RETURNS @extschema@.bloomfilter
    AS 'MODULE_PATHNAME', 'bf_named_get' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 10000;
COMMENT ON FUNCTION bf.get(text) IS 'a copy of a named filter as a value';

CREATE FUNCTION bf.info(name text) RETURNS @extschema@.bf_filter_info
    AS 'MODULE_PATHNAME', 'bf_named_info' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION bf.info(text) IS 'the parameters and state of a named filter';

-- This and bf.try_options start a subtransaction, which a parallel query cannot do.
CREATE FUNCTION bf.try_info(filter regclass) RETURNS @extschema@.bf_filter_info
    AS 'MODULE_PATHNAME', 'bf_named_try_info'
    LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION bf.try_info(regclass) IS 'bf.info, or NULL where that would be an error';

CREATE FUNCTION bf.try_options(filter regclass,
    OUT expansion int, OUT transactional boolean, OUT ttl interval)
    AS 'MODULE_PATHNAME', 'bf_named_try_options'
    LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION bf.try_options(regclass)
    IS 'how a named filter grows, commits and forgets, or NULL if it cannot be read';

CREATE FUNCTION bf.try_reserved(filter regclass) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_named_try_reserved'
    LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION bf.try_reserved(regclass)
    IS 'the capacity that was asked for, or NULL if the filter cannot be read';

CREATE VIEW bf.filters AS
    SELECT c.oid::pg_catalog.regclass::pg_catalog.text AS name, info.*,
           c.relpersistence OPERATOR(pg_catalog.=) 'u' AS unlogged,
           options.*,
           c.indexed_table::pg_catalog.regclass::pg_catalog.text AS indexed_table,
           info.cardinality::pg_catalog.float8 OPERATOR(pg_catalog./) GREATEST(reserved, 1)
               AS used,
           reserved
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
    CROSS JOIN LATERAL bf.try_options(c.oid) options
    CROSS JOIN LATERAL bf.try_reserved(c.oid) reserved;
COMMENT ON VIEW bf.filters
    IS 'the named filters that the user may read, or all for pg_monitor; one that cannot answer has only its name';
GRANT SELECT ON bf.filters TO PUBLIC;
