-- Sharded filters: the calls on a coordinator. They need postgres_fdw only when they are used.

CREATE FUNCTION bf.sharded_reserve(
    name text, servers text[], error_rate float8, capacity bigint,
    key_type regtype DEFAULT 'pg_catalog.text', expansion int DEFAULT 2,
    nonscaling bool DEFAULT false, unlogged bool DEFAULT false)
    RETURNS void AS 'MODULE_PATHNAME', 'bf_sharded_reserve' LANGUAGE C;
COMMENT ON FUNCTION bf.sharded_reserve IS
    'creates a filter with one shard on each of the postgres_fdw servers';

CREATE FUNCTION bf.sharded_attach(
    name text, servers text[], key_type regtype DEFAULT 'pg_catalog.text')
    RETURNS void AS 'MODULE_PATHNAME', 'bf_sharded_attach' LANGUAGE C;
COMMENT ON FUNCTION bf.sharded_attach IS
    'makes a sharded filter that is already on the servers usable from this database';

CREATE FUNCTION bf.sharded_drop(name text)
    RETURNS boolean AS 'MODULE_PATHNAME', 'bf_sharded_drop' LANGUAGE C;
COMMENT ON FUNCTION bf.sharded_drop IS
    'drops a sharded filter here and on its shards; false if it was missing';

CREATE FUNCTION bf.sharded_add(name text, key anycompatible)
    RETURNS boolean AS 'MODULE_PATHNAME', 'bf_sharded_add' LANGUAGE C COST 10000
    SUPPORT bf.add_support;
COMMENT ON FUNCTION bf.sharded_add IS 'adds a key to a sharded filter; true if it is new';

CREATE FUNCTION bf.sharded_madd(name text, keys anycompatiblearray)
    RETURNS boolean[] AS 'MODULE_PATHNAME', 'bf_sharded_madd' LANGUAGE C COST 10000;
COMMENT ON FUNCTION bf.sharded_madd IS
    'adds keys to a sharded filter; for each, in order, whether it is new';

CREATE FUNCTION bf.sharded_exists(name text, key anycompatible)
    RETURNS boolean AS 'MODULE_PATHNAME', 'bf_sharded_exists' LANGUAGE C STRICT COST 10000;
COMMENT ON FUNCTION bf.sharded_exists IS 'whether a sharded filter may hold the key';

CREATE FUNCTION bf.sharded_mexists(name text, keys anycompatiblearray)
    RETURNS boolean[] AS 'MODULE_PATHNAME', 'bf_sharded_mexists' LANGUAGE C STRICT COST 10000;
COMMENT ON FUNCTION bf.sharded_mexists IS
    'for each key, in order, whether a sharded filter may hold it';

CREATE FUNCTION bf.shard_of(key anycompatible, shards int)
    RETURNS int AS 'MODULE_PATHNAME', 'bf_shard_of' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bf.shard_of IS
    'the shard, from 1, that holds the key in a sharded filter of the key''s own type';

CREATE FUNCTION bf.sharded_info(name text)
    RETURNS TABLE (shard int, server text, filter text, info @extschema@.bf_filter_info)
    AS 'MODULE_PATHNAME', 'bf_sharded_info' LANGUAGE C COST 10000 ROWS 10;
COMMENT ON FUNCTION bf.sharded_info IS 'each shard of a sharded filter, with its bf.info';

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

-- The objects through which a shard serves its coordinators. They run with the rights of the role
-- that connects.

CREATE FUNCTION bf.shard_add(name text, key_family int, hashes bytea)
    RETURNS text AS 'MODULE_PATHNAME', 'bf_shard_add' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.shard_add IS 'internal: adds keys that a coordinator has hashed';

CREATE FUNCTION bf.shard_probe(name text, key_family int, hashes bytea)
    RETURNS text AS 'MODULE_PATHNAME', 'bf_shard_probe' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.shard_probe IS 'internal: probes keys that a coordinator has hashed';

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

-- A coordinator's foreign tables name this view, also those that 1.0 and 1.1 stored or dumped with
-- these four columns. No call uses it, but ANALYZE on a coordinator reads it, and would fail without.
CREATE VIEW bf.shard_endpoint AS
    SELECT NULL::pg_catalog.text AS shard, NULL::pg_catalog.text[] AS request,
           NULL::pg_catalog.bytea AS hashes, NULL::pg_catalog.text AS reply
    WHERE false;
COMMENT ON VIEW bf.shard_endpoint IS 'internal: what a coordinator''s foreign tables stand for';
GRANT SELECT ON bf.shard_endpoint TO PUBLIC;
