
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
