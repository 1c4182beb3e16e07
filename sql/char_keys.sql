-- A client reads a char(n) value with its padding, and sends that back as text. It is never absent.
CREATE SCHEMA char_keys;
SET search_path = char_keys, public;
SET max_parallel_workers_per_gather = 0;
SET jit = off;
\pset format unaligned
\pset tuples_only on
CREATE DOMAIN code AS char(8);
CREATE TYPE account AS (code code, name text);
CREATE TABLE codes (k code, name text);
INSERT INTO codes SELECT 'k' || i, 'name ' FROM generate_series(1, 2000) i;
INSERT INTO codes VALUES ('', 'name '), ('é', 'name '), ('12345678', 'name ');
-- concat() gives a value as a client sees it.
CREATE TABLE seen AS SELECT concat(k) AS padded, concat(k)::varchar AS varying, k FROM codes;
ANALYZE seen;
CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE result text;
BEGIN
    EXECUTE query INTO result;
    RETURN result;
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN CASE WHEN SQLERRM LIKE '%ends in a space%' THEN 'refused' ELSE SQLERRM END;
END $$;

-- A filter of char(n) keys alone finds them. One that is also for text refuses a padded key, and
-- finds it as bpchar, which is what the hint says, or without its padding.
CREATE TABLE filters (name text, f bloomfilter);
INSERT INTO filters VALUES
    ('bf_agg', (SELECT bf_agg(k) FROM codes)),
    ('sized', (SELECT bf_agg(k, 3000, 0.001) FROM codes)),
    ('static', (SELECT bf_static_agg(k) FROM codes)),
    ('array', bf_from_array(ARRAY(SELECT k FROM codes))),
    ('scalable', bf_add_all(bf_create_scalable(), ARRAY(SELECT k FROM codes))),
    ('flattened', bf_flatten((SELECT bf_add_agg(bf_create_counting(3000), k) FROM codes))),
    ('classic', (SELECT bf_add_agg(bf_create_classic(64000, 7), k) FROM codes)),
    ('declared char', (SELECT bf_add_agg(bf_create(3000, 0.001, 'code'), k) FROM codes)),
    ('union', (SELECT bf_union_agg(bf_create(3000) || k) FROM codes)),
    ('cast', (SELECT bf_agg(k, 3000, 0.001)::bloomfilter(3000, 0.001, text) FROM codes)),
    ('reread', (SELECT bf_agg(k)::text::bloomfilter FROM codes)),
    ('declared text', (SELECT bf_add_agg(bf_create(3000, 0.001, 'text'), k) FROM codes)),
    ('after text', (SELECT bf_add_agg(bf_create(3000) || 'text', k) FROM codes)),
    ('with text', (bf_create(3000) || 'text') | (SELECT bf_agg(k, 3000, 0.001) FROM codes)),
    ('intersection', (SELECT bf_agg(k::text) & bf_agg(k) FROM codes));
INSERT INTO filters SELECT format, bf_add_all(bf_create_for(format, 3000, 0.001, 'text'), ARRAY(SELECT k FROM codes))
FROM unnest('{guava, spark, spark_v2, parquet, pybloom3, pybloom4, redis}'::text[]) format;
SELECT name, (bf_info(f)).key_type,
       (SELECT string_agg(outcome(format(query, format('(SELECT f FROM filters WHERE name = %L)', name))), ' ')
        FROM unnest(ARRAY[
            $$SELECT %s @> 'k1      '$$,
            'SELECT count(*) FROM seen WHERE %s @> padded',
            'SELECT count(*) FROM seen WHERE varying <@ %s',
            'SELECT bf_contains_all(%s, ARRAY(SELECT padded FROM seen))',
            'SELECT count(*) FROM seen WHERE %s @> padded::bpchar',
            'SELECT count(*) FROM seen WHERE %s @> k::text']) query)
FROM filters;
SELECT f @> 'k1      ' FROM filters WHERE name = 'after text';
SELECT bf_agg(k::text) || 'a ' @> 'a ' AS rebuilt FROM codes;

-- The fast scan takes padded keys, and they keep the error rate.
CREATE FUNCTION tested_ahead(query text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN jsonb_path_query_first(plan, 'strict $.**."Keys Tested Ahead"')::int > 1000;
END $$;
SELECT tested_ahead($$SELECT FROM seen WHERE (SELECT f FROM filters WHERE name = 'bf_agg') @> padded$$);
SELECT count(*) BETWEEN 5000 AND 10300 FROM generate_series(1, 100000) i
WHERE (SELECT bf_agg(k, 0.1) FROM codes) @> rpad('x' || i, 8);

-- The spaces of real text still count. Equality, hashes and the order do not see how keys came.
SELECT bf_contains_each(bf_from_array('{a,"b "}'::text[]), '{a,"a ",b,"b "}'::text[]);
SELECT a = b, bf_cmp(a, b), bf_hash(a) = bf_hash(b), bf_hash_extended(a, 1) = bf_hash_extended(b, 1)
FROM (SELECT bf_agg(k), bf_agg(k::text) FROM codes
      UNION ALL SELECT bf_agg((k, name)), bf_agg((k::text, name)) FROM codes
      UNION ALL SELECT bf_static_agg(k), bf_static_agg(k::text) FROM codes
      UNION ALL SELECT bf_create(9, 0.1, 'bpchar'), bf_create(9, 0.1, 'text')
      UNION ALL SELECT f, (SELECT bf_agg(k::text, 3000, 0.001) FROM codes) FROM filters WHERE name = 'declared text'
      UNION ALL SELECT f, bf_import(name, bf_export(f), 'text') FROM filters WHERE name = 'guava') pairs (a, b);
SELECT pg_typeof(f), f @> 'a ' FROM CAST(bf_create(9) || 'a'::char(2) AS bloomfilter(9, 0.001, bpchar)) f;
SELECT bf_remove(bf_create_counting(9) || 'a'::char(3), 'a  ') @> 'a' AS still_there;

-- Each field of a row follows the rule by itself.
SELECT f @> ('k1      ', 'name '), f @> '("k1      ","name ")', f @> ('k1      ', 'name'),
       bf_contains_all(f, ARRAY(SELECT (padded, 'name '::text) FROM seen))
FROM (SELECT bf_agg((k, name)) FROM codes UNION ALL SELECT bf_agg((k, name)::account) FROM codes) v (f);
SELECT outcome(format('SELECT (SELECT bf_add_agg(bf_create(3000) || (''a'', ''b''), (k, name)) FROM codes) @> %s', key))
FROM unnest(ARRAY[$$('k1      ', 'name ')$$, $$('k1      '::bpchar, 'name ')$$, $$('k1', 'name ')$$]) key;

-- Parallel workers hand on what they learned.
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_leader_participation = off;
SELECT bf_agg(k) @> 'k1 ', bf_agg(k, 3000, 0.001) @> 'k1 ', bf_static_agg(k) @> 'k1 ' FROM codes;
COMMIT;

-- bf_slices gives the rows of a scan, and its errors.
CREATE TABLE files AS
SELECT 'char' AS sort, bf_create(100) || 'ab'::char(4) AS f
UNION ALL SELECT 'text', bf_create(100) || 'ab'
UNION ALL SELECT 'spaced text', bf_create(100) || 'ab  '
UNION ALL SELECT 'both', bf_create(100) || 'x' || 'ab'::char(4);
CREATE INDEX ON files USING bf_slices (f);
CREATE VIEW probes AS
SELECT outcome('SELECT string_agg(sort, '','' ORDER BY sort) FROM files WHERE ' || condition)
FROM unnest(ARRAY[$$sort <> 'both' AND f @> 'ab  '$$, $$f @> 'ab  '$$, $$f @> 'ab  '::bpchar$$]) condition;
SET enable_bitmapscan = off;
TABLE probes;
RESET enable_bitmapscan;
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT sort FROM files WHERE f @> 'ab  ';
TABLE probes;
RESET enable_seqscan;

-- Named filters and bf_keys, however they got their keys.
SELECT count(bf.add('added', k)) FROM codes;
SELECT bf.create('loaded', 3000), bf.load('loaded', 'SELECT k FROM codes'),
       bf.create('undoable', 3000, transactional => true), cardinality(bf.madd('undoable', ARRAY(SELECT k FROM codes))),
       bf.create('declared', 3000, key_type => 'text'), bf.load('declared', 'SELECT k FROM codes'),
       bf.add('after_text', 'text'), cardinality(bf.madd('after_text', ARRAY(SELECT k FROM codes))),
       bf.reserve('merged', 0.001, 3000, nonscaling => true), bf.add('merged', 'text'),
       bf.reserve('united', 0.001, 3000, nonscaling => true), bf.add('united', 'text');
SELECT bf.merge('merged', f), bf.merge('from_value', f) FROM filters WHERE name = 'sized';
INSERT INTO united TABLE from_value;
CREATE TABLE copied USING bloomfilter AS TABLE after_text;
CREATE INDEX indexed ON codes USING bf_keys (k);
CREATE TABLE parted (k char(8)) PARTITION BY HASH (k);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX parted_keys ON parted USING bf_keys (k);
INSERT INTO parted SELECT k FROM codes;
-- Release 1.1 wrote the same pages for an index on char(n) as for one on text.
CREATE TABLE old AS SELECT k::text FROM codes;
CREATE INDEX of_1_1 ON old USING bf_keys (k);
UPDATE pg_attribute SET atttypid = 'bpchar'::regtype
WHERE attrelid IN ('old'::regclass, 'of_1_1'::regclass) AND attnum = 1;
SELECT name,
       (SELECT string_agg(outcome(format(query, name)), ' ')
        FROM unnest(ARRAY[
            $$SELECT bf.exists(%L, 'k1      ')$$,
            'SELECT count(*) FROM seen WHERE bf.exists(%L, padded)',
            'SELECT true = ALL (bf.mexists(%L, ARRAY(SELECT varying FROM seen)))',
            $$SELECT bf.get(%L) @> 'k1      '$$,
            'SELECT count(*) FROM seen WHERE bf.exists(%L, padded::bpchar)',
            'SELECT count(*) FROM seen WHERE bf.exists(%L, k::text)']) query)
FROM unnest('{added, loaded, undoable, from_value, indexed, parted_keys, of_1_1,
              declared, after_text, merged, united, copied}'::text[]) name;
SELECT bf.add('added', 'k1      ') AS is_new, outcome($$SELECT bf.add('after_text', 'k1      ')$$);

-- A call that has already probed a filter notices that char(n) keys have come since.
SELECT bf.reserve('running', 0.001, 100, nonscaling => true), bf.add('running', 'text');
SELECT outcome($$SELECT array_agg(CASE step WHEN 2 THEN bf.add('running', 'ab'::char(4))
                                            ELSE bf.exists('running', 'ab  ') END)
                 FROM generate_series(1, 3) step$$);

SET client_min_messages = warning;
DROP SCHEMA char_keys CASCADE;
