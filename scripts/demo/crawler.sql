-- A crawler meets each of some URLs three times, and asks a named filter whether it is new.

CREATE UNLOGGED TABLE links AS
SELECT url
FROM generate_series(1, 3), (SELECT DISTINCT url FROM blacklist LIMIT :size / 10) AS pages;
SELECT count(*) AS links, count(DISTINCT url) AS pages FROM links \gset

SELECT FROM bf.reserve('seen', :error_rate, :pages) \gset
SELECT clock_timestamp() AS start \gset
SELECT count(*) AS filter_new FROM links WHERE bf.add('seen', url) \gset
SELECT ms_since(:'start') AS filter_ms \gset

-- The index holds a digest, because a key may be longer than an index entry can be.
CREATE TABLE seen_exactly (digest uuid PRIMARY KEY);
SELECT clock_timestamp() AS start \gset
INSERT INTO seen_exactly SELECT md5(url)::uuid FROM links ON CONFLICT DO NOTHING;
\set table_new :ROW_COUNT
SELECT ms_since(:'start') AS table_ms \gset

\echo
\echo A crawler that follows :links links to :pages pages
\echo
\echo '  SELECT bf.reserve(''seen'',' :error_rate, :pages);
\echo '  SELECT bf.add(''seen'', url);    -- true if the URL is new'
\echo
SELECT 'named filter' AS method, pg_size_pretty(pg_total_relation_size('seen')) AS size,
       :filter_ms AS "time, ms", :filter_new AS "new pages"
UNION ALL
SELECT 'table of MD5 digests', pg_size_pretty(pg_total_relation_size('seen_exactly')),
       :table_ms, :table_new;
