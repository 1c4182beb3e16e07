-- The objects through which a shard serves its coordinators. They run with the rights of the role
-- that connects.

CREATE FUNCTION bf.shard_add(name text, key_family int, hashes bytea)
    RETURNS text AS 'MODULE_PATHNAME', 'bf_shard_add' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.shard_add IS 'internal: adds keys that a coordinator has hashed';

CREATE FUNCTION bf.shard_probe(name text, key_family int, hashes bytea)
    RETURNS text AS 'MODULE_PATHNAME', 'bf_shard_probe' LANGUAGE C STRICT;
COMMENT ON FUNCTION bf.shard_probe IS 'internal: probes keys that a coordinator has hashed';

-- A coordinator calls the functions above directly, unless it has the library of release 1.0. That
-- one uses the rest of this file. Its request is an array {operation, filter, arguments...}, and
-- adds and probes also carry the hashes of their keys.

-- This is also the transition function of bf.shard_query, which explains its first two arguments.
-- `state` is the aggregate's. `shard` is a column of the foreign table: postgres_fdw sends an
-- aggregate to the remote server only if such a column decides its collation.
CREATE FUNCTION bf.shard_read(state text, shard text, request text[], hashes bytea)
    RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF request[1] = 'probe' THEN
        RETURN bf.shard_probe(request[2], request[3]::int, hashes);
    ELSIF request[1] = 'info' THEN
        RETURN bf.info(request[2])::text;
    END IF;
    RAISE invalid_parameter_value USING MESSAGE = format('unknown shard operation %L', request[1]);
END
$$;
COMMENT ON FUNCTION bf.shard_read IS 'internal: answers a request that changes nothing';

CREATE AGGREGATE bf.shard_query(shard text, request text[], hashes bytea) (
    SFUNC = bf.shard_read, STYPE = text);
COMMENT ON AGGREGATE bf.shard_query(text, text[], bytea) IS
    'internal: carries a request from a read-only transaction';

CREATE FUNCTION bf.shard_serve()
    RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    request text[] := NEW.request;
BEGIN
    CASE request[1]
    WHEN 'add' THEN
        NEW.reply := bf.shard_add(request[2], request[3]::int, NEW.hashes);
    WHEN 'reserve' THEN
        PERFORM bf.reserve(request[2], request[3]::float8, request[4]::bigint, request[5]::int,
                           request[6]::bool, request[7]::bool);
        NEW.reply := bf.shard_add(request[2], request[8]::int, '');
    WHEN 'drop' THEN
        NEW.reply := bf.drop(request[2]);
    ELSE
        NEW.reply := bf.shard_read(NULL, NULL, request, NEW.hashes);
    END CASE;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION bf.shard_serve IS 'internal: answers an UPDATE of bf.shard_endpoint';

CREATE VIEW bf.shard_endpoint AS
    SELECT NULL::text AS shard, NULL::text[] AS request, NULL::bytea AS hashes, NULL::text AS reply;
COMMENT ON VIEW bf.shard_endpoint IS 'internal: what a coordinator''s foreign tables stand for';
-- UPDATE on the whole view would let any role LOCK it, and so stop every sharded call.
GRANT SELECT, UPDATE (request, hashes) ON bf.shard_endpoint TO PUBLIC;

CREATE TRIGGER serve INSTEAD OF UPDATE ON bf.shard_endpoint
    FOR EACH ROW EXECUTE FUNCTION bf.shard_serve();
COMMENT ON TRIGGER serve ON bf.shard_endpoint IS 'internal: answers a coordinator''s request';
