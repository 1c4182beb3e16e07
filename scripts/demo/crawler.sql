-- A crawler meets each of some URLs three times, and asks a named filter whether it is new.
-- Each transaction offers a thousand links, and queues the new ones.

CREATE UNLOGGED TABLE links AS
SELECT url
FROM generate_series(1, 3), (SELECT DISTINCT url FROM blacklist LIMIT :size / 10) AS pages;
SELECT count(*) AS links, count(DISTINCT url) AS pages FROM links \gset

CREATE UNLOGGED TABLE batches AS
SELECT array_agg(url) AS urls
FROM (SELECT url, row_number() OVER () AS number FROM links) numbered GROUP BY number / 1000;

SELECT FROM bf.create('seen', :pages, :error_rate) \gset
CREATE UNLOGGED TABLE queue (url text);
SELECT clock_timestamp() AS start \gset
SELECT format('INSERT INTO queue SELECT url FROM batches, unnest(urls, bf.madd(''seen'', urls))'
              ' AS answers (url, is_new) WHERE batches.ctid = %L AND is_new', ctid)
FROM batches \gexec
SELECT ms_since(:'start') AS filter_ms, count(*) AS filter_new FROM queue \gset

-- The index holds a digest, because a key may be longer than an index entry can be.
CREATE TABLE seen_exactly (digest uuid PRIMARY KEY);
TRUNCATE queue;
SELECT clock_timestamp() AS start \gset
SELECT format('WITH links AS (SELECT url, md5(url)::uuid AS digest FROM batches, unnest(urls) url'
              ' WHERE batches.ctid = %L), new AS (INSERT INTO seen_exactly SELECT digest FROM links'
              ' ON CONFLICT DO NOTHING RETURNING digest) INSERT INTO queue'
              ' SELECT DISTINCT url FROM links JOIN new USING (digest)', ctid)
FROM batches \gexec
SELECT ms_since(:'start') AS table_ms, count(*) AS table_new FROM queue \gset

\echo
\echo A crawler that follows :links links to :pages pages
\echo
\echo '  SELECT bf.create(''seen'',' :pages, :error_rate');'
\echo '  SELECT bf.add(''seen'', url);    -- true if the URL is new; ROLLBACK undoes it'
\echo
SELECT 'named filter' AS method, pg_size_pretty(pg_total_relation_size('seen')) AS size,
       :filter_ms AS "time, ms", :filter_new AS "new pages"
UNION ALL
SELECT 'table of MD5 digests', pg_size_pretty(pg_total_relation_size('seen_exactly')),
       :table_ms, :table_new;
