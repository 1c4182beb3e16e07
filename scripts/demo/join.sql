-- Runs one exact join before and after its listed table gets a bf_keys index.
-- It uses the table "blacklist", and the function ms_since of blacklist.sql.

-- A btree cannot hold a very long key.
CREATE UNLOGGED TABLE bad_urls AS SELECT DISTINCT url FROM blacklist WHERE octet_length(url) < 2000;
ALTER TABLE bad_urls ADD PRIMARY KEY (url);

-- One view in a hundred is of a listed URL.
CREATE UNLOGGED TABLE page_views AS
SELECT CASE WHEN row_number() OVER () % 100 = 0 THEN url ELSE url || '?' || i END AS url
FROM generate_series(1, :size / :keys + 1) AS i, bad_urls
LIMIT :size;
VACUUM ANALYZE bad_urls, page_views;

\set query 'SELECT count(*) FROM page_views JOIN bad_urls USING (url)'
\set index 'CREATE INDEX ON bad_urls USING bf_keys (url)'

CREATE FUNCTION measure(query text, OUT "join, ms" numeric, OUT count bigint, OUT "uses bf_keys" boolean)
LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz;
    plan json;
BEGIN
    FOR round IN 1 .. 2 LOOP
        start := clock_timestamp();
        EXECUTE query INTO count;
        "join, ms" := least("join, ms", ms_since(start));
    END LOOP;
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    "uses bf_keys" := plan::text LIKE '%Bloom Index%';
END $$;

SELECT to_json(measure(:'query')) AS before \gset
:index;
SELECT to_json(measure(:'query')) AS after \gset

\echo
\echo One unchanged query, before and after one CREATE INDEX
\echo
\echo '  ':query;
\echo '  ':index;
\echo
SELECT "when", run.*
FROM (VALUES ('before', :'before'::json), ('after', :'after'::json)) AS runs ("when", result),
     json_to_record(result) AS run ("join, ms" numeric, count bigint, "uses bf_keys" boolean);
