-- bf.exists in the look-ahead scan and in parallel workers: what it sees, and how it is planned.
CREATE SCHEMA scan_named;
SET search_path = scan_named, public;
SET jit = off;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE visits WITH (autovacuum_enabled = off) AS
SELECT i AS id, 'url' || i AS url, CASE WHEN i % 2 = 0 THEN 'home' ELSE 'page' || i END AS page
FROM generate_series(1, 20000) i;
VACUUM ANALYZE visits;
SELECT bf.reserve('rare', 1e-9, 20000), bf.load('rare', 'SELECT url FROM visits WHERE id % 1000 = 0');

-- EXPLAIN's text differs between server versions, so these read its JSON.
CREATE FUNCTION scan_of(query text, options text DEFAULT '') RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE format('EXPLAIN (FORMAT JSON%s) %s', options, query) INTO plan;
  RETURN jsonb_path_query_first(plan, 'strict $.** ? (@."Relation Name" == "visits")');
END $$;
CREATE FUNCTION thousands_ahead(query text) RETURNS numeric LANGUAGE sql
RETURN round((scan_of(query, ', ANALYZE')->'Keys Tested Ahead')::int / 1000.0);
CREATE FUNCTION is_parallel(query text) RETURNS boolean LANGUAGE sql
RETURN (scan_of(query)->'Parallel Aware')::boolean;

-- Every sort of filter is probed ahead. Keys that need converting are not.
SELECT bf.create('undone', 100, transactional => true), bf.create('brief', 100, ttl => '1 day'),
       bf.add('undone', 'url1'), bf.add('brief', 'url1'), bf.add('numbers', 1);
CREATE TEMP TABLE mine USING bloomfilter AS TABLE rare;
CREATE TABLE blocked (url text) PARTITION BY HASH (url);
CREATE TABLE blocked_0 PARTITION OF blocked FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE blocked_1 PARTITION OF blocked FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX blocked_urls ON blocked USING bf_keys (url) WITH (error_rate = 1e-9);
SELECT thousands_ahead('SELECT FROM visits WHERE ' || condition), condition FROM unnest(ARRAY[
  $$bf.exists('rare', url)$$, $$NOT bf.exists('rare', url)$$, $$bf.exists((SELECT 'rare'), lower(url))$$,
  $$bf.exists('undone', url)$$, $$bf.exists('brief', url)$$, $$bf.exists('mine', url)$$,
  $$bf.exists('blocked_urls', url)$$, $$bf.exists('numbers', id::text)$$,
  $$id % 10 = 0 AND bf.exists('rare', url)$$, $$NOT bf.exists('rare', url) LIMIT 10$$,
  $$NOT bf.exists('rare', url) AND pg_sleep(0) IS NOT NULL$$]) condition;

-- As without the scan, a missing filter is an error, but only once a row reaches the call.
SELECT count(*) FROM visits WHERE id < 0 AND bf.exists('missing', url);
SELECT count(*) FROM visits WHERE NOT bf.exists('missing', url);

CREATE TABLE hits (id int);
SELECT thousands_ahead($$INSERT INTO hits SELECT id FROM visits WHERE bf.exists('rare', url)$$) >= 18 AS inserts;

-- Many keys share each visit to a page of the filter.
SELECT (scan_of($$SELECT FROM visits WHERE bf.exists('rare', url)$$, ', ANALYZE, BUFFERS')
        ->'Shared Hit Blocks')::int < 1000 AS few_buffers;

-- A statement sees its own adds, including those that it makes through an index.
SELECT bf.reserve('chain', 1e-9, 100), bf.add('chain', 1000);
SELECT count(bf.add('chain', id + 500)) FROM visits WHERE bf.exists('chain', id);
CREATE TABLE steps (id int);
CREATE INDEX step_ids ON steps USING bf_keys (id) WITH (error_rate = 1e-9);
INSERT INTO steps VALUES (1000);
INSERT INTO steps SELECT id + 500 FROM visits WHERE bf.exists('step_ids', id);
SELECT count(*), max(id) FROM steps;

-- A trigger can change what the name stands for.
CREATE SCHEMA scan_later;
SELECT bf.add('scan_later.rare', 'url1001');
CREATE FUNCTION change_path() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN SET LOCAL search_path = scan_later; RETURN NEW; END $$;
CREATE TRIGGER change_path BEFORE INSERT ON hits FOR EACH ROW EXECUTE FUNCTION change_path();
INSERT INTO hits SELECT id FROM visits WHERE bf.exists('rare', url) RETURNING id;

-- A cursor sees whatever happened between its fetches.
CREATE SCHEMA scan_other;
SELECT bf.add('scan_other.rare', 'url7777');
BEGIN;
DECLARE found CURSOR FOR SELECT id FROM visits WHERE bf.exists('rare', url);
MOVE 3 FROM found;
SELECT bf.add('rare', 'url3001');
FETCH 2 FROM found;
SAVEPOINT whole;
SELECT bf.clear('rare'), bf.add('rare', 'url5500');
FETCH found;
ROLLBACK TO whole;
FETCH found;
SET LOCAL search_path = scan_other;
FETCH found;
ROLLBACK;
BEGIN;
DECLARE found CURSOR FOR SELECT id FROM visits WHERE bf.exists('undone', url);
SAVEPOINT before_adds;
SELECT bf.madd('undone', ARRAY['url9000', 'url9001']);
FETCH 2 FROM found;
ROLLBACK TO before_adds;
FETCH found;
ROLLBACK;

-- Estimates, in percent of the rows. `huge` has more keys than the table, but few of the table's.
SELECT bf.load('third', 'SELECT url FROM visits WHERE id <= 6000'), bf.add('home', 'home'),
       bf.reserve('huge', 1e-6, 50000), bf.reserve('empty', 0.01, 100),
       bf.load('huge', $$SELECT 'url' || -i FROM generate_series(1, 50000) i$$),
       bf.load('undone', 'SELECT url FROM visits WHERE id <= 1000');
SELECT round((scan_of('SELECT FROM visits WHERE ' || condition)->'Plan Rows')::int / 200.0) AS estimate,
       condition
FROM unnest(ARRAY[
  $$bf.exists('rare', url)$$, $$bf.exists('third', url)$$, $$NOT bf.exists('third', url)$$,
  $$bf.exists('huge', url)$$, $$NOT bf.exists('huge', url)$$, $$bf.exists('home', page)$$,
  $$bf.exists('undone', url)$$, $$bf.exists('empty', url)$$, $$bf.exists('huge', lower(url))$$,
  $$bf.exists('missing', url)$$, $$bf.exists((SELECT 'rare'), url)$$]) condition;

-- Planning reads no page of the filter for a query that will probe few keys.
CREATE FUNCTION planning_reads(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  before int := pg_stat_get_xact_blocks_fetched('huge'::regclass);
BEGIN
  PERFORM scan_of(query);
  RETURN pg_stat_get_xact_blocks_fetched('huge'::regclass) - before;
END $$;
SELECT planning_reads($$SELECT FROM visits WHERE bf.exists('huge', url)$$) > 10 AS for_all_rows,
       planning_reads($$SELECT FROM visits WHERE id = 5 AND bf.exists('huge', url)$$) AS for_one;

-- A scan gives back its memory as soon as it ends.
SELECT count(*) FROM visits WHERE bf.exists('huge', url)
UNION ALL
SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'bloomfilter scan' AND total_bytes > 8192;

-- Planning raises none of the errors that a call would.
SELECT count(*) FROM visits
WHERE id < 0 AND bf.exists('not a name', url) AND bf.exists('nowhere.rare', url)
  AND bf.exists('visits', url) AND bf.exists('numbers', url) AND bf.exists('rare', id)
  AND bf.exists('rare', point(id, id)) AND bf.exists('a.b.c.d', url) AND bf.exists('', url)
  AND bf.exists(current_setting('no.such_setting'), url);

-- Workers run the call if its filter is known not to be temporary.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT is_parallel('SELECT FROM visits WHERE ' || condition), condition FROM unnest(ARRAY[
  $$bf.exists('rare', url)$$, $$NOT bf.exists('Scan_Named.rare', url) OR id = 1$$,
  $$bf.exists('undone', url)$$, $$bf.exists('brief', url)$$, $$bf.exists('blocked_urls', url)$$,
  $$bf.exists('mine', url)$$, $$bf.exists('pg_temp.mine', url)$$, $$bf.exists('missing', url)$$,
  $$bf.exists((SELECT 'rare'), url)$$, $$bf.exists('rare', url) AND bf.add('rare', url)$$]) condition;

-- They see all that the leader's transaction has done.
BEGIN;
INSERT INTO blocked SELECT url FROM visits WHERE id <= 500;
SELECT count(*) FROM visits WHERE bf.exists('blocked_urls', url);
SELECT bf.create('fresh', 100, 1e-9, transactional => true), bf.add('fresh', 1);
SAVEPOINT second_key;
SELECT bf.add('fresh', 2);
SELECT count(*) FROM visits WHERE bf.exists('fresh', id);
ROLLBACK TO second_key;
SELECT count(*) FROM visits WHERE bf.exists('fresh', id);
ROLLBACK;

-- The filter stays locked after the workers have gone.
BEGIN;
SELECT count(*) FROM visits WHERE bf.exists('rare', url);
SELECT mode FROM pg_locks WHERE relation = 'rare'::regclass;
COMMIT;

-- A parallel scan can start over.
SET enable_material = off;
SELECT n, count FROM generate_series(1, 3) n
LEFT JOIN (SELECT count(*) FROM visits WHERE bf.exists('rare', url)) counted ON true;
RESET enable_material;

-- A saved plan follows its name to a temporary filter, and back.
PREPARE counted AS SELECT count(*) FROM visits WHERE bf.exists('rare', url);
EXECUTE counted;
SELECT bf.add('pg_temp.rare', 'url1');
EXECUTE counted;
SELECT bf.drop('pg_temp.rare');
EXECUTE counted;

-- It also follows the right to read the filter, and the right to call the function.
CREATE ROLE regress_scan_reader;
GRANT USAGE ON SCHEMA scan_named TO regress_scan_reader;
GRANT SELECT ON visits, scan_other.rare TO regress_scan_reader;
\set VERBOSITY terse
SET ROLE regress_scan_reader;
EXECUTE counted;
SELECT (scan_of(format('SELECT FROM visits WHERE bf.exists(%L, url)', name))->'Plan Rows')::int AS only_a_guess
FROM unnest('{third, scan_other.rare}'::text[]) name;
RESET ROLE;
GRANT SELECT ON rare TO regress_scan_reader;
BEGIN;
REVOKE EXECUTE ON FUNCTION bf.parallel_exists FROM PUBLIC;
SET ROLE regress_scan_reader;
EXECUTE counted;
ROLLBACK;
BEGIN;
EXECUTE counted;
REVOKE EXECUTE ON FUNCTION bf.exists FROM PUBLIC;
SET ROLE regress_scan_reader;
EXECUTE counted;
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA scan_named, scan_later, scan_other CASCADE;
DROP ROLE regress_scan_reader;
