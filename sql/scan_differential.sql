-- Generated queries must do the same with the look-ahead scan as without it: the same rows in the
-- same order, the same error, and the same calls of volatile functions.
CREATE SCHEMA differential;
SET search_path = differential, public;
SET jit = off;
SET client_min_messages = warning;

CREATE TABLE visits (id int, day int, url text, big bigint, code char(12), host varchar(40),
                     token uuid, amount numeric, raw bytea, doc jsonb);
INSERT INTO visits
SELECT i, i / 100,
       CASE WHEN i % 37 = 0 THEN NULL
            WHEN i % 401 = 0 THEN repeat('compressed', 500) || i
            WHEN i % 409 = 0 THEN (SELECT string_agg(md5(i || '.' || j), '')
                                   FROM generate_series(1, 300) j)
            ELSE 'https://Example.com/' || i END,
       nullif(i * 4294967311, 5 * 4294967311), 'c' || i % 900, 'host' || i % 700,
       md5(i::text)::uuid, i / 4.0, nullif(int4send(i), int4send(9)),
       CASE WHEN i % 41 <> 0 THEN jsonb_build_object('n', i % 800 / 4.0) END
FROM generate_series(1, 2000) i;
-- Pages with dead rows, with moved rows and with no rows.
DELETE FROM visits WHERE id % 11 = 0 OR id BETWEEN 700 AND 900;
UPDATE visits SET day = day + 1 WHERE id % 13 = 0;

CREATE TABLE parts (LIKE visits) PARTITION BY RANGE (id);
CREATE TABLE parts_low PARTITION OF parts FOR VALUES FROM (0) TO (600);
CREATE TABLE parts_high (doc jsonb, raw bytea, gone int, amount numeric, token uuid, host varchar(40),
                         code char(12), big bigint, url text, day int, id int);
ALTER TABLE parts_high DROP COLUMN gone;
ALTER TABLE parts ATTACH PARTITION parts_high FOR VALUES FROM (600) TO (MAXVALUE);
INSERT INTO parts SELECT * FROM visits;

CREATE VIEW guarded WITH (security_barrier) AS
SELECT * FROM visits
WHERE day <> 3 AND NOT bf_contains((SELECT bf_add(bf_create(9), 'host1')), host);

CREATE TABLE keys (key text);
INSERT INTO keys VALUES ('url'), ('id'), ('big'), ('code'), ('host'), ('token'), ('amount'),
                        ('raw'), ('lower(url)'), ('(host || code)'), ('id::bigint'),
                        ('(day, url)'), ('(code, amount)'), ('ROW(big, lower(host), 1)'), ('doc');

CREATE FUNCTION name_for(key text, kind int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN 'f' || left(md5(key), 6) || kind;

-- For each key, filters of every kind that hold from none to most of the rows.
CREATE TABLE lists (key text, kind int, f bloomfilter);
DO $$
DECLARE
  key text;
BEGIN
  FOR key IN TABLE keys LOOP
    EXECUTE format($q$
      INSERT INTO lists
      SELECT %1$L, kind, bf_add_all(f, ARRAY(SELECT %1$s FROM visits WHERE id %% 10 < share))
      FROM (VALUES (0, bf_create(1000, 0.2), 3), (1, bf_create(50000, 1e-4), 9),
                   (2, bf_create_scalable(20), 5), (3, bf_create_counting(500), 1),
                   (4, bf_create(10), 0), (5, bf_create(2000), 10)) AS kinds (kind, f, share)
      UNION ALL SELECT %1$L, 6, NULL$q$, key);
  END LOOP;
END $$;

-- For each key, named filters of every sort. Number 4 is empty, and number 6 is missing.
DO $$
DECLARE
  key text;
  names text[];
BEGIN
  FOR key IN TABLE keys LOOP
    names := ARRAY(SELECT name_for(key, kind) FROM generate_series(0, 5) kind);
    PERFORM bf.create(names[1], 1000, 0.2, nonscaling => true), bf.create(names[2], 50000, 1e-4),
            bf.create(names[3], 20), bf.create(names[4], 300, transactional => true),
            bf.create(names[5], 10), bf.create(names[6], 500, ttl => '1 day');
    FOR i IN 1..6 LOOP
      PERFORM bf.load(names[i], format('SELECT %s FROM visits WHERE id %% 10 < %s',
                                       key, ('{3, 9, 5, 1, 0, 10}'::int[])[i]));
    END LOOP;
  END LOOP;
END $$;
CREATE INDEX visited_urls ON visits USING bf_keys (url) WHERE id % 3 = 0;
CREATE INDEX part_ids ON parts USING bf_keys ((id * 2));
ANALYZE visits, parts, lists;

-- random() has changed between server versions; this has not.
CREATE SEQUENCE draws START 20261225;
CREATE FUNCTION draw(bound int) RETURNS int LANGUAGE sql
RETURN ('x' || left(md5(nextval('draws')::text), 7))::bit(28)::int % bound;
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + draw(cardinality(choices))];

-- Folds its arguments, in the order of the calls, into a sequence, which outlives an error.
CREATE TEMP SEQUENCE trace MINVALUE 0;
CREATE FUNCTION traced(value int) RETURNS boolean LANGUAGE plpgsql VOLATILE COST 0.1 AS $$
BEGIN
  RETURN setval('trace', (currval('trace') * 31 + value) % 1000000007) % 7 <> 0;
END $$;
CREATE FUNCTION costly(value int, fatal int) RETURNS boolean LANGUAGE plpgsql COST 10000 AS $$
BEGIN
  IF value >= fatal THEN RAISE 'reached %', value; END IF;
  RETURN value % 3 <> 0;
END $$;

CREATE FUNCTION any_key() RETURNS text LANGUAGE sql
RETURN pick(VARIADIC ARRAY(SELECT key FROM keys ORDER BY key COLLATE "C"));

CREATE FUNCTION maybe_negated(condition text) RETURNS text LANGUAGE sql
RETURN format(pick('%s', '%s', 'NOT %s', 'NOT %s', '%s IS NOT TRUE', '%s IS NOT FALSE',
                   '%s = false', '%s IS TRUE'), condition);

CREATE FUNCTION named_probe(name text, key text) RETURNS text LANGUAGE sql
RETURN maybe_negated(format('bf.exists(%s, %s)', name, key));

-- Without the cast, PostgreSQL would take (a, b) <@ (SELECT ...) for a comparison of two rows.
CREATE FUNCTION probe(filter text, key text) RETURNS text LANGUAGE sql
RETURN maybe_negated(format(pick('bf_contains(%s, %s)', '(%s @> %s)', '(%2$s <@ %1$s::bloomfilter)'),
                            filter, key));

-- One filter in twelve was made for another key, and may be of the wrong family.
CREATE FUNCTION fixed_probe() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  key text := any_key();
  made_for text := CASE WHEN draw(12) = 0 THEN any_key() ELSE key END;
  query text := format('SELECT f FROM lists WHERE key = %L AND kind = ', made_for);
  constant bloomfilter;
BEGIN
  CASE draw(16)
    WHEN 0 THEN RETURN named_probe($n$'visited_urls'$n$, 'url');
    WHEN 1 THEN RETURN named_probe($n$'part_ids'$n$, 'id');
    WHEN 2, 3, 4, 5, 6, 7 THEN
      RETURN named_probe(format(pick('%L', '%L', '(SELECT %L)'), name_for(made_for, draw(7))), key);
    ELSE
  END CASE;
  IF draw(4) > 0 THEN
    RETURN probe(format('(%s%s)', query, draw(7)), key);
  END IF;
  EXECUTE query || pick('0', '2', '3') INTO constant;
  RETURN probe(format('%L::bloomfilter', constant), key);
END $$;

CREATE FUNCTION more_clauses() RETURNS text LANGUAGE sql
RETURN pick('', '', '', ' AND day <> 4', ' AND id % 9 = 1', ' AND id > 1200', ' AND traced(id)',
            ' AND 1 / (id - ' || 1 + draw(2500) || ') < 1',
            ' AND costly(id, ' || draw(4000) || ')',
            ' AND day NOT IN (SELECT kind * 2 FROM lists)', ' AND ' || fixed_probe());

-- The planner takes this function at its word, but the scan must not.
CREATE FUNCTION add_quietly(key int) RETURNS boolean LANGUAGE plpgsql STABLE COST 1000
AS $$ BEGIN RETURN bf.add('own', key); END $$;
CREATE FUNCTION own_add() RETURNS text LANGUAGE sql
RETURN format(pick('bf.add(''own'', id + %s)', 'add_quietly(id + %s)'), pick('1', '2', '50'));

CREATE FUNCTION generate_query() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  source text := pick('visits', 'visits', 'parts');
  output text := pick('id', 'id, length(url)', 'v.*', 'traced(id)', 'v.tableoid, v.ctid');
  key text := any_key();
  more text := more_clauses() || more_clauses();
  outer_rows text := format(pick('(SELECT kind AS k, f FROM lists WHERE key = %L OFFSET 0) l',
                                 '(VALUES (0), (1), (2), (9)) kinds (k)'
                                 ' LEFT JOIN lists ON kind = k AND key = %L'), key);
  ending text := pick('', '', '', ' LIMIT ' || 1 + draw(5), ' LIMIT 200 OFFSET 50');
BEGIN
  RETURN CASE draw(13)
    WHEN 0 THEN format('SELECT k, ARRAY(SELECT id FROM %s WHERE %s%s%s) FROM %s',
                       source, probe('f', key), more, ending, outer_rows)
    WHEN 1 THEN format('SELECT k, id FROM %s LEFT JOIN %s ON %s%s%s',
                       outer_rows, source, probe('f', key),
                       pick('', ' AND day <> k', ' AND traced(id + k)', ' AND 1 / (id - k - 1500) < 1'),
                       ending)
    WHEN 2 THEN format('SELECT k FROM %s WHERE NOT EXISTS (SELECT FROM %s WHERE %s AND day > k)',
                       outer_rows, source, probe('f', key))
    WHEN 3 THEN format('SELECT id FROM guarded WHERE %s%s%s', fixed_probe(), more, ending)
    WHEN 4 THEN format('SELECT day, count(*) FROM %s WHERE %s%s GROUP BY 1',
                       source, fixed_probe(), more)
    WHEN 5 THEN format('SELECT k, ARRAY(SELECT id FROM %s WHERE %s%s%s) FROM generate_series(0, 5) k',
                       source, named_probe(format('name_for(%L, k)', key), key), more, ending)
    -- These two add keys that their later rows will probe, now and then or for every row.
    WHEN 6 THEN format('SELECT id, CASE WHEN id %% %s = 0 THEN %s END FROM %s WHERE %s%s',
                       pick('1', '7', '300'), own_add(), source, named_probe($n$'own'$n$, 'id'), more)
    WHEN 7 THEN format('SELECT id FROM %s WHERE %s AND (id %% %s > 0 OR %s)%s',
                       source, named_probe($n$'own'$n$, 'id'), pick('1', '7', '300'), own_add(), more)
    ELSE format('SELECT %s FROM %s v WHERE %s%s%s', output, source, fixed_probe(), more, ending)
  END;
END $$;

CREATE TYPE outcome AS (used boolean, parallel boolean, answer text, failure text, trace bigint);
CREATE FUNCTION run(query text, lookahead boolean, OUT result outcome) LANGUAGE plpgsql AS $$
DECLARE
  plan json;
BEGIN
  PERFORM set_config('bloomfilter.lookahead', lookahead::text, true);
  PERFORM setval('trace', 0);
  IF query LIKE '%''own''%' THEN
    PERFORM bf.drop('own'), bf.reserve('own', 1e-6, 2000, unlogged => true),
            bf.madd('own', ARRAY(SELECT generate_series(0, 2000, 100)));
  END IF;
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  result.used := plan::text LIKE '%BloomFilterScan%';
  result.parallel := plan::text ~ 'BloomFilterScan",\s+"Parallel Aware": true';
  EXECUTE format('SELECT md5(string_agg(q::text, %L)) FROM (%s) q', ';', query)
  INTO result.answer;
  result.trace := currval('trace');
EXCEPTION WHEN OTHERS THEN
  result.failure := SQLSTATE || ' ' || SQLERRM;
  result.trace := currval('trace');
END $$;

CREATE TABLE queries AS SELECT n, generate_query() AS query FROM generate_series(1, 400) n;
CREATE TABLE outcomes AS
SELECT n, run(query, true) AS ahead, run(query, false) AS plain FROM queries;

-- None differs.
SELECT n, ahead, plain FROM outcomes
WHERE ((ahead).answer, (ahead).failure, (ahead).trace) IS DISTINCT FROM
      ((plain).answer, (plain).failure, (plain).trace);

-- The node ran all of them when on and none when off, and they did a bit of everything.
SELECT count(*) FILTER (WHERE (ahead).used) AS used_when_on,
       count(*) FILTER (WHERE (plain).used) AS used_when_off,
       count((plain).answer) > 200 AS many_answers,
       count((plain).failure) BETWEEN 20 AND 100 AS some_failures,
       count(nullif((plain).trace, 0)) > 40 AS some_traces
FROM outcomes;

-- Workers return rows in any order, so these compare sorted rows.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 1;
CREATE TABLE parallel_queries AS
SELECT format('SELECT id FROM %s WHERE %s ORDER BY id', pick('visits', 'parts'),
              probe(format('(SELECT f FROM lists WHERE key = %L AND kind = %s)', key, draw(7)), key))
       AS query
FROM keys, generate_series(1, 2)
UNION ALL
SELECT format('SELECT id FROM %s WHERE %s ORDER BY id', pick('visits', 'parts'),
              named_probe(quote_literal(name_for(key, draw(6))), key))
FROM keys, generate_series(1, 2);
SELECT count(*) FILTER (WHERE ahead.parallel) AS parallel,
       count(*) FILTER (WHERE (ahead.answer, ahead.failure) IS DISTINCT FROM (plain.answer, NULL))
       AS different
FROM parallel_queries, run(query, true) ahead, run(query, false) plain;

DROP SCHEMA differential CASCADE;
