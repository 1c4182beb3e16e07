-- Checks visits against the table "blacklist", with two kinds of filter and with an exact join.
\set error_rate 0.0001

SELECT count(DISTINCT url) AS keys FROM blacklist \gset

-- Every listed URL is visited, and so are many that differ from one only at the end.
CREATE UNLOGGED TABLE visits AS
SELECT DISTINCT url FROM blacklist
UNION ALL
(SELECT url || '?' || i
 FROM generate_series(1, :size / :keys + 1) AS i, (SELECT DISTINCT url FROM blacklist) AS listed
 LIMIT :size);
VACUUM ANALYZE blacklist, visits;

CREATE FUNCTION ms_since(start timestamptz) RETURNS numeric
RETURN round(1000 * extract(epoch FROM clock_timestamp() - start), 1);

SELECT clock_timestamp() AS start \gset
CREATE TABLE filters AS SELECT bf_agg(url, :keys, :error_rate) AS filter FROM blacklist;
SELECT ms_since(:'start') AS build_ms \gset

SELECT clock_timestamp() AS start \gset
SELECT count(*) AS flagged FROM visits WHERE bf_contains((SELECT filter FROM filters), url) \gset
SELECT ms_since(:'start') AS filter_ms \gset

SELECT clock_timestamp() AS start \gset
CREATE TABLE static_filters AS SELECT bf_static_agg(url, :error_rate) AS filter FROM blacklist;
SELECT ms_since(:'start') AS static_build_ms \gset

SELECT clock_timestamp() AS start \gset
SELECT count(*) AS static_flagged FROM visits
WHERE bf_contains((SELECT filter FROM static_filters), url) \gset
SELECT ms_since(:'start') AS static_ms \gset

SELECT clock_timestamp() AS start \gset
SELECT count(*) AS listed FROM visits WHERE url IN (SELECT url FROM blacklist) \gset
SELECT ms_since(:'start') AS join_ms \gset

SELECT count(*) AS visits FROM visits \gset
SELECT count(*) AS missed FROM blacklist
WHERE NOT bf_contains((SELECT filter FROM filters), url)
   OR NOT bf_contains((SELECT filter FROM static_filters), url) \gset

\echo
\echo A blacklist of :keys keys, checked against :visits visits
\echo
\echo '  CREATE TABLE filters AS SELECT bf_agg(url,' :keys, :error_rate) AS filter FROM blacklist;
\echo '  SELECT count(*) FROM visits WHERE bf_contains((SELECT filter FROM filters), url);'
\echo
\echo 'A static filter is smaller, but takes no more keys once it is built:'
\echo
\echo '  SELECT bf_static_agg(url,' :error_rate) FROM blacklist;
\echo
SELECT 'Bloom filter' AS method, pg_size_pretty(pg_column_size(filter)::bigint) AS size,
       :build_ms AS "build, ms", :filter_ms AS "check, ms", :flagged AS "visits flagged"
FROM filters
UNION ALL
SELECT 'static filter', pg_size_pretty(pg_column_size(filter)::bigint),
       :static_build_ms, :static_ms, :static_flagged
FROM static_filters
UNION ALL
SELECT 'exact join', pg_size_pretty(pg_relation_size('blacklist')), NULL, :join_ms, :listed;

SELECT :flagged - :listed AS wrong, :static_flagged - :listed AS static_wrong,
       :visits - :listed AS others \gset
SELECT round(:wrong::numeric / nullif(:others, 0), 6) AS rate \gset
\echo Listed keys missed: :missed
\echo False positives: :wrong in :others, a rate of :rate (asked for :error_rate)
\echo False positives of the static filter: :static_wrong
