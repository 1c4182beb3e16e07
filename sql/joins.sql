-- Which joins use a bf_keys index, what EXPLAIN says of it, and where the planner stands aside.
CREATE SCHEMA joins;
SET search_path = joins, public;

-- One visit in a hundred is to a listed URL. The rate is so low that no other passes.
CREATE TABLE bad_urls (url text PRIMARY KEY, kind int);
INSERT INTO bad_urls SELECT 'url' || i, i % 3 FROM generate_series(19801, 60000) i;
CREATE TABLE visits AS SELECT i AS id, 'url' || i AS url FROM generate_series(1, 20000) i;
CREATE INDEX listed ON bad_urls USING bf_keys (url) WITH (error_rate = 1e-9);
VACUUM ANALYZE bad_urls, visits;

-- EXPLAIN's text differs between server versions, so this reads its JSON.
CREATE FUNCTION filters(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
  RETURN (SELECT coalesce(string_agg(format('%s%s %s on %s: %s',
                   CASE WHEN node->'Parallel Aware' = 'true' THEN 'Parallel ' END,
                   substr(node->>'Custom Plan Provider', 12), node->'Bloom Index',
                   node->>'Bloom Key', node->'Rows Ruled Out'), '; '), '-')
          FROM jsonb_path_query(plan, 'strict $.** ? (exists(@."Bloom Index"))') node);
END $$;
CREATE FUNCTION try(VARIADIC queries text[]) RETURNS TABLE (query text, count bigint, filters text)
LANGUAGE plpgsql AS $$
BEGIN
  FOREACH query IN ARRAY queries LOOP
    EXECUTE 'SELECT count(*) FROM ' || query INTO count;
    filters := filters('SELECT count(*) FROM ' || query);
    RETURN NEXT;
  END LOOP;
END $$;
\pset format unaligned
\pset fieldsep ' | '
\pset tuples_only on
\set semi 'visits WHERE url IN (SELECT url FROM bad_urls)'
\set anti 'visits v WHERE NOT EXISTS (SELECT FROM bad_urls b WHERE b.url = v.url)'

-- The first query of a connection
\c
SET search_path = joins, public;
SELECT filters('SELECT FROM ' || :'semi');

-- Each sort of join, with the listed table on either side
CREATE VIEW spam AS SELECT url FROM bad_urls WHERE kind <> 0;
SELECT * FROM try(:'semi', :'anti',
  'visits JOIN bad_urls USING (url)',
  'visits LEFT JOIN bad_urls USING (url) WHERE kind IS DISTINCT FROM 1',
  'bad_urls LEFT JOIN visits USING (url) WHERE id IS DISTINCT FROM 20000',
  'visits JOIN spam USING (url)',
  'visits JOIN bad_urls USING (url) WHERE id % 2 <> 0');

-- Rows that do not come from a scan of a table get a gate that probes for itself.
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT * FROM try($$generate_series(1, 20000) i JOIN bad_urls ON url = 'url' || i::text$$);
-- It pauses while nearly every row matches, and so misses some that it could have ruled out.
SELECT * FROM try($$generate_series(60100, 57000, -1) i JOIN bad_urls ON url = 'url' || i::text$$,
                  $$generate_series(57000, 60100) i JOIN bad_urls ON url = 'url' || i::text$$);
-- One gate serves a UNION ALL of lists, also a nested one whose branch without a table is left out.
BEGIN;
CREATE TABLE worse_urls (url text PRIMARY KEY);
INSERT INTO worse_urls SELECT 'url' || i FROM generate_series(1, 50) i;
CREATE INDEX worse ON worse_urls USING bf_keys (url) WITH (error_rate = 1e-9);
CREATE VIEW both_lists AS SELECT url FROM bad_urls UNION ALL TABLE worse_urls;
CREATE VIEW all_lists AS SELECT 'none'::text AS url, 0 AS list UNION ALL SELECT url, 1 FROM both_lists;
SELECT * FROM try('visits v WHERE NOT EXISTS (SELECT FROM both_lists b WHERE b.url = v.url)',
                  'visits v WHERE NOT EXISTS (SELECT FROM all_lists b WHERE b.url = v.url AND list = 1)');
ROLLBACK;
RESET enable_hashjoin;
RESET enable_mergejoin;

-- Where the planner stands aside
CREATE TABLE listed_visits AS SELECT 'url' || i AS url FROM generate_series(10000, 30000) i;
ANALYZE listed_visits;
SELECT * FROM try('listed_visits JOIN bad_urls USING (url)',
  'visits JOIN bad_urls USING (url) WHERE id > 19900',
  'visits FULL JOIN bad_urls USING (url)',
  'visits WHERE url NOT IN (SELECT url FROM bad_urls)',
  'visits v JOIN bad_urls b ON v.url = lower(b.url)',
  'visits v JOIN bad_urls b ON v.url::bpchar = b.url::bpchar',
  $$visits v JOIN bad_urls b ON v.url || repeat('', (random() * 2)::int) = b.url AND b.url < 'url19811'$$);

-- A key that can fail is computed only where the plan without a filter would compute it.
CREATE TABLE accounts AS SELECT i AS id, i AS code FROM generate_series(1, 50000) i;
ALTER TABLE accounts ADD PRIMARY KEY (id);
CREATE INDEX ON accounts USING bf_keys (code);
CREATE TABLE events AS
SELECT CASE i % 2 WHEN 0 THEN i ELSE -i END AS account, CASE i % 2 WHEN 0 THEN i::text ELSE 'n/a' END AS code
FROM generate_series(1, 1500) i;
ANALYZE accounts, events;
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SELECT count(a.id) FROM events e LEFT JOIN accounts a ON a.id = e.account AND a.code = e.code::int;
COMMIT;

-- The estimate follows the rows, and not what ANALYZE saw.
BEGIN;
UPDATE visits SET url = 'url' || id + 20000;
SELECT * FROM try(:'semi');
ROLLBACK;
VACUUM FULL visits;

-- An anti join returns the rows that are ruled out. But a condition may keep only those that match.
BEGIN;
CREATE TABLE flags AS SELECT 'url' || CASE i % 10 WHEN 0 THEN i + 20000 ELSE -i END AS url, i % 10 = 0 AS flagged
FROM generate_series(1, 20000) i;
ANALYZE flags;
CREATE FUNCTION expected_rows(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) SELECT FROM ' || query INTO plan;
  RETURN plan->0->'Plan'->'Plan Rows';
END $$;
SELECT expected_rows(:'anti') > 18000, expected_rows('flags v WHERE flagged AND NOT EXISTS (SELECT FROM bad_urls b WHERE b.url = v.url)') < 100;
ROLLBACK;

-- The setting applies to a prepared statement too.
PREPARE hits AS SELECT count(*) FROM :semi;
SELECT filters('EXECUTE hits');
SET bloomfilter.join_filters = off;
SELECT filters('EXECUTE hits');
RESET bloomfilter.join_filters;
SELECT filters('EXECUTE hits');

-- A plan that was made earlier lets every row pass in a serializable transaction.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT filters('EXECUTE hits');
EXECUTE hits;
COMMIT;

-- The keys of a large INSERT wait in memory, and a prepared plan must not miss them.
BEGIN;
INSERT INTO bad_urls SELECT 'url' || i FROM generate_series(1, 100) i;
EXECUTE hits;
ROLLBACK;
REINDEX INDEX listed;

-- Nor may parallel workers.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_leader_participation = off;
SELECT * FROM try(:'semi', :'anti');
SELECT filters('EXECUTE hits');
INSERT INTO bad_urls SELECT 'url' || i FROM generate_series(1, 100) i;
EXECUTE hits;

-- Workers cannot read the index of a temporary table.
CREATE TEMP TABLE own_list (LIKE bad_urls INCLUDING ALL);
INSERT INTO own_list TABLE bad_urls;
ANALYZE own_list;
SELECT count, filters ~ '^Scan' FROM try('visits JOIN own_list USING (url)');
ROLLBACK;
REINDEX INDEX listed;

-- A cursor that has not begun keeps its rows while its transaction deletes them and drops the index.
BEGIN;
DECLARE later CURSOR FOR SELECT count(*) FROM :semi;
DELETE FROM bad_urls WHERE url < 'url2';
DROP INDEX listed;
FETCH later;
ROLLBACK;

-- Statements that write
BEGIN;
SELECT filters('UPDATE visits v SET id = -id FROM bad_urls b WHERE b.url = v.url');
SELECT filters('DELETE FROM ' || :'anti');
SELECT count(*), max(id) FROM visits;
ROLLBACK;
VACUUM FULL visits;

-- An index on an expression, and a partial one, which needs its condition in the query
CREATE INDEX lowered ON bad_urls USING bf_keys (lower(url)) WITH (error_rate = 1e-9) WHERE kind > 0;
SELECT * FROM try('visits v JOIN bad_urls b ON lower(v.url) = lower(b.url) WHERE kind > 0',
                  'visits v JOIN bad_urls b ON lower(v.url) = lower(b.url)');
DROP INDEX lowered;

-- Partitions on either side. Only the partitions that the query reads need an index.
CREATE TABLE days (LIKE visits) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF days FOR VALUES FROM (1) TO (12001);
CREATE TABLE late PARTITION OF days DEFAULT;
INSERT INTO days TABLE visits;
CREATE TABLE lists (LIKE bad_urls) PARTITION BY LIST (kind);
CREATE TABLE list_0 PARTITION OF lists FOR VALUES IN (0);
CREATE TABLE list_1 PARTITION OF lists FOR VALUES IN (1);
CREATE TABLE list_2 PARTITION OF lists FOR VALUES IN (2);
INSERT INTO lists TABLE bad_urls;
CREATE INDEX ON lists (url);
CREATE INDEX ON list_0 USING bf_keys (url) WITH (error_rate = 1e-9);
CREATE INDEX ON list_1 USING bf_keys (url) WITH (error_rate = 1e-9);
VACUUM ANALYZE days, lists;
SELECT * FROM try('days JOIN bad_urls USING (url)',
  'days v WHERE NOT EXISTS (SELECT FROM bad_urls b WHERE b.url = v.url)',
  'visits JOIN lists USING (url)',
  'visits JOIN lists USING (url) WHERE kind < 2');

-- A partitioned table can be written to, and can meet a filter's own condition in the same join.
BEGIN;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_material = off;
DO $$ BEGIN
  IF current_setting('server_version_num')::int >= 150000 THEN
    EXECUTE 'EXPLAIN VERBOSE MERGE INTO lists l USING visits v ON l.url = v.url AND kind < 2
             WHEN MATCHED THEN UPDATE SET kind = 1 WHEN NOT MATCHED THEN INSERT VALUES (v.url, 2)';
  END IF;
END $$;
CREATE TABLE rules AS SELECT 'url' || i AS url, bf_add(bf_create(10, 1e-9), 7) AS f FROM generate_series(7, 8) i;
CREATE INDEX ON rules USING bf_keys (url);
ANALYZE rules;
SELECT count(d.id) FROM rules r LEFT JOIN days d ON d.url = r.url AND r.f @> d.id;
RESET ALL;
SET search_path = joins, public;
SELECT count(*) FROM rules r JOIN days d ON d.url = r.url AND r.f @> d.id;
ROLLBACK;

-- A view or a column's privilege is enough. Row-level security hides which keys a table has.
CREATE ROLE regress_joins_reader;
GRANT USAGE ON SCHEMA joins TO regress_joins_reader;
GRANT SELECT ON visits, spam TO regress_joins_reader;
SET ROLE regress_joins_reader;
SELECT * FROM try('visits JOIN spam USING (url)');
SELECT count(*) FROM :semi;
RESET ROLE;
GRANT SELECT (url) ON bad_urls TO regress_joins_reader;
SET ROLE regress_joins_reader;
SELECT * FROM try(:'semi');
RESET ROLE;
ALTER TABLE bad_urls ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_kinds ON bad_urls USING (kind <> 0);
SET ROLE regress_joins_reader;
SELECT * FROM try(:'semi');
RESET ROLE;

-- A join and a call each count as a use of the index, but planning does not.
BEGIN;
SELECT pg_stat_get_xact_numscans('listed'::regclass) AS before \gset
PREPARE planned AS SELECT count(*) FROM :semi;
DO $$ BEGIN EXECUTE 'EXPLAIN EXECUTE planned'; END $$;
SELECT pg_stat_get_xact_numscans('listed'::regclass) - :before;
EXECUTE planned;
SELECT pg_stat_get_xact_numscans('listed'::regclass) - :before;
SELECT bf.exists('listed', 'url1'), bf.mexists('listed', '{url2}'::text[]);
SELECT pg_stat_get_xact_numscans('listed'::regclass) - :before;
COMMIT;

SET client_min_messages = warning;
DROP SCHEMA joins CASCADE;
DROP ROLE regress_joins_reader;
