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

