\echo Use "ALTER EXTENSION bloomfilter UPDATE TO '2.0.0'" to load this file. \quit

-- Values

COMMENT ON FUNCTION bf_compact(bloomfilter)
    IS 'the same filter, shrunk if release 1.0 stored it';

CREATE FUNCTION bf_overlap(filters bloomfilter[]) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_overlap_array' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION bf_overlap(bloomfilter[])
    IS 'the estimated number of keys in all of two to eight filters';

-- A chunk without a filter now gets one that finds every key, in place of NULL.
COMMENT ON FUNCTION bf_import_parquet(pg_catalog.bytea)
    IS 'the filter of each column in each row group of a Parquet file';

-- Named filters

CREATE FUNCTION bf.add_support(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'bf_named_add_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.add_support(internal) IS 'refuses an add that a join would run too early';

ALTER FUNCTION bf.add(text, anycompatible) COST 150 SUPPORT bf.add_support;
ALTER FUNCTION bf.try_info(regclass) PARALLEL UNSAFE;
ALTER FUNCTION bf.try_options(regclass) PARALLEL UNSAFE;

CREATE OR REPLACE FUNCTION bf.create(name text, capacity bigint, error_rate float8 DEFAULT 0.001,
    transactional bool DEFAULT true, ttl interval DEFAULT NULL, key_type regtype DEFAULT NULL,
    expansion int DEFAULT 2, nonscaling bool DEFAULT false, unlogged bool DEFAULT false,
    if_not_exists bool DEFAULT false) RETURNS boolean
    AS 'MODULE_PATHNAME', 'bf_named_create_with_options'
    LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.create IS 'creates a named filter, which may expire';

CREATE FUNCTION bf.reload(name text, query text, capacity bigint DEFAULT NULL,
    error_rate float8 DEFAULT NULL) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_named_reload' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.reload(text, text, bigint, float8)
    IS 'replaces all keys with a query''s, and counts its rows';

CREATE FUNCTION bf.alter(name text, transactional bool) RETURNS void
    AS 'MODULE_PATHNAME', 'bf_named_alter' LANGUAGE C VOLATILE PARALLEL UNSAFE COST 10000;
COMMENT ON FUNCTION bf.alter(text, bool) IS 'chooses whether a rollback undoes a filter''s adds';

CREATE FUNCTION bf.try_reserved(filter regclass) RETURNS bigint
    AS 'MODULE_PATHNAME', 'bf_named_try_reserved'
    LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE COST 1000;
COMMENT ON FUNCTION bf.try_reserved(regclass)
    IS 'the capacity that was asked for, or NULL if the filter cannot be read';

CREATE OR REPLACE VIEW bf.filters AS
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

-- Sharded filters

ALTER FUNCTION bf.sharded_add(pg_catalog.text, pg_catalog.anycompatible) SUPPORT bf.add_support;

-- Only coordinators with the library of release 1.0 sent their requests through these objects.

DROP VIEW bf.shard_endpoint;
DROP AGGREGATE bf.shard_query(pg_catalog.text, pg_catalog.text[], pg_catalog.bytea);
DROP FUNCTION bf.shard_serve();
DROP FUNCTION bf.shard_read(pg_catalog.text, pg_catalog.text, pg_catalog.text[], pg_catalog.bytea);

-- A coordinator's foreign tables name this view, also those that 1.0 and 1.1 stored or dumped with
-- these four columns. No call uses it, but ANALYZE on a coordinator reads it, and would fail without.
CREATE VIEW bf.shard_endpoint AS
    SELECT NULL::pg_catalog.text AS shard, NULL::pg_catalog.text[] AS request,
           NULL::pg_catalog.bytea AS hashes, NULL::pg_catalog.text AS reply
    WHERE false;
COMMENT ON VIEW bf.shard_endpoint IS 'internal: what a coordinator''s foreign tables stand for';
GRANT SELECT ON bf.shard_endpoint TO PUBLIC;

-- A bf_keys index of release 1.1 does not say which labels or attributes its keys were made of. So
-- rebuild each whose key has an enum, or is a row that has lost an attribute.
DO $$
DECLARE
    stale pg_catalog.regclass;
BEGIN
    FOR stale IN
        WITH RECURSIVE keys (index, type) AS (
            SELECT c.oid, a.atttypid
            FROM pg_catalog.pg_class c
            JOIN pg_catalog.pg_am am ON am.oid OPERATOR(pg_catalog.=) c.relam
            JOIN pg_catalog.pg_attribute a ON a.attrelid OPERATOR(pg_catalog.=) c.oid
            WHERE am.amname OPERATOR(pg_catalog.=) 'bf_keys'
              AND c.relkind OPERATOR(pg_catalog.=) 'i'
              AND c.relpersistence OPERATOR(pg_catalog.<>) 't'
              AND EXISTS (SELECT FROM pg_catalog.pg_index i
                          WHERE i.indexrelid OPERATOR(pg_catalog.=) c.oid AND i.indisvalid)
            UNION ALL
            -- A dropped attribute has the type 0.
            SELECT keys.index, COALESCE(a.atttypid, t.typbasetype)
            FROM keys
            JOIN pg_catalog.pg_type t ON t.oid OPERATOR(pg_catalog.=) keys.type
            LEFT JOIN pg_catalog.pg_attribute a
                ON a.attrelid OPERATOR(pg_catalog.=) t.typrelid AND a.attnum OPERATOR(pg_catalog.>) 0
            WHERE t.typtype OPERATOR(pg_catalog.=) 'd' OR a.attnum IS NOT NULL)
        SELECT DISTINCT keys.index
        FROM keys LEFT JOIN pg_catalog.pg_type t ON t.oid OPERATOR(pg_catalog.=) keys.type
        WHERE t.oid IS NULL OR t.typtype OPERATOR(pg_catalog.=) 'e'
    LOOP
        EXECUTE pg_catalog.format('REINDEX INDEX %s', stale);
    END LOOP;
END $$;
