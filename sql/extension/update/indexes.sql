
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
