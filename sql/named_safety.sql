-- Named filters: the obvious call gives the right answer or an error.
CREATE SCHEMA named;
SET search_path = named, public;
\pset format unaligned
\pset tuples_only on

-- A missing filter is never taken to be empty.
CREATE TABLE visits AS SELECT generate_series(1, 5000) AS url;
ANALYZE visits;
SELECT bf.exists('blaklist', 1);
SELECT bf.mexists('named."Blak list"', ARRAY[]::int[]);
\set VERBOSITY sqlstate
SELECT bf.card('blaklist');
SELECT count(*) FROM visits WHERE NOT bf.exists('blaklist', url);
CREATE INDEX blocked ON visits USING bf_keys (url);
CREATE VIEW hits AS SELECT * FROM visits WHERE bf.exists('blocked', url);
SELECT count(*) FROM hits;
DROP INDEX blocked;
SELECT count(*) FROM hits;
\set VERBOSITY default
SELECT bf.create('named."Blak list"', 1000000);
SELECT bf.exists('"Blak list"', 1), bf.drop('"Blak list"');

-- A name that is made from data does not lose its case unnoticed.
SELECT bf.add('tenant:Acme', 1);
SELECT bf.add(quote_ident('tenant:Acme'), 1), bf.add(lower('tenant:Acme'), 2);
SELECT bf.mexists('"tenant:Acme"', ARRAY[1, 2]), bf.mexists(' Named . tenant:acme ', ARRAY[1, 2]);
SELECT bf.add('Seen_2$', 1), bf.exists('seen_2$', 1);
\set VERBOSITY sqlstate
SELECT bf.exists('named.tenant:Acme', 1);
SELECT bf.drop('tenant:Acme');
SELECT bf.create('7Up', 10);
SELECT bf.reserve('My-schema.f', 0.01, 10);
\set VERBOSITY default

-- An add that a join would run too early is refused.
CREATE TABLE links (url, kind) AS VALUES ('a', 'page'), ('b', 'image');
CREATE TABLE kinds AS SELECT 'page' AS kind;
SELECT bf.create('queued', 100, 1e-9);
SELECT url FROM links JOIN kinds USING (kind) WHERE bf.add('queued', url);
\set VERBOSITY sqlstate
SELECT url FROM links WHERE kind IN (TABLE kinds) AND NOT bf.add('queued', url);
SELECT url FROM (TABLE links UNION ALL TABLE links) l, kinds k
WHERE l.kind = k.kind AND bf.add('queued', url);
\set VERBOSITY default
WITH chosen AS MATERIALIZED (SELECT url FROM links JOIN kinds USING (kind))
SELECT * FROM chosen WHERE bf.add('queued', url);
-- These run it on just the rows that they keep.
CREATE FUNCTION is_page(kind text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN RETURN kind = 'page'; END $$;
SELECT url FROM links WHERE bf.add('queued', url) AND is_page(kind);
SELECT url, bf.add('queued', url) FROM links JOIN kinds USING (kind);
SELECT url FROM links JOIN kinds k USING (kind) WHERE bf.add('queued', url || k.kind);
SELECT link FROM links, unnest(ARRAY[url || '/1']) link WHERE bf.add('queued', link);
SELECT url FROM (TABLE links UNION ALL TABLE links) l WHERE bf.add('queued', url || '/2');
SELECT bf.exists('queued', 'b');

-- A merge that would overfill a filter sets no bit.
CREATE TABLE parts AS
SELECT i / 900 AS part, bf_agg(i, 1000, 0.001) AS f FROM generate_series(0, 1799) i GROUP BY 1;
SELECT bf.merge('united', f) FROM parts WHERE part = 0;
SELECT bf.merge('united', f) FROM parts WHERE part = 1;
SELECT bf.get('united') = f FROM parts WHERE part = 0;
SET bloomfilter.allow_overfull = on;
SELECT bf.merge('united', f) FROM parts WHERE part = 1;
RESET bloomfilter.allow_overfull;
-- An overfull filter is still read and copied, and takes a merge that changes nothing.
SELECT bf.merge('united', f), bf.card('united') BETWEEN 1700 AND 1900 FROM parts WHERE part = 1;
CREATE TABLE united_copy USING bloomfilter AS TABLE united;
VACUUM FULL united_copy;
SELECT bf.get('united_copy') = bf.get('united');
\set VERBOSITY sqlstate
SELECT bf.merge('from_overfull', bf.get('united'));
SELECT bf.merge('part_' || part, f) FROM parts;
INSERT INTO part_0 TABLE part_1;
\set VERBOSITY default
-- The bits of an intersection cannot be counted in a named filter either, until it is cleared.
SELECT bf.merge('shared', bf_intersect_agg(f)) FROM parts;
CREATE TABLE shared_copy USING bloomfilter AS TABLE shared;
SELECT bf.add('shared_copy', -1), (bf.info('shared_copy')).cardinality IS NULL;
\set VERBOSITY sqlstate
SELECT bf.card('shared_copy');
SELECT bf_cardinality(bf.get('shared_copy'));
\set VERBOSITY default
SELECT bf.clear('shared'), bf.card('shared');
-- Small filters that are just full never meet that error by chance.
DO $$
BEGIN
    FOR size IN 1..150 LOOP
        PERFORM bf.merge('small', bf_agg(size * 1000 + i, size, 0.3 / (1 + size % 7) ^ 3))
        FROM generate_series(1, size) i GROUP BY i % 2;
        PERFORM bf.drop('small');
    END LOOP;
END $$;

-- Folding ends even if an older layer of the period takes a key for one of its own.
SET statement_timeout = '60s';
SELECT bf.create('hourly', 1000, 0.01, transactional => true, ttl => '7 days');
SELECT cardinality(bf.madd('hourly', ARRAY(SELECT generate_series(87000001, 87001000))));
VACUUM hourly;
SELECT true = ALL (bf.mexists('hourly', ARRAY(SELECT generate_series(87000001, 87001000))));
RESET statement_timeout;

-- A transactional filter refuses keys that it could never fold, and takes those that it can.
SELECT bf.create('flat', 10, transactional => true, expansion => 1);
SELECT bf.madd('flat', ARRAY(SELECT generate_series(1, 20000)));
SELECT bf.card('flat');
SELECT cardinality(bf.madd('flat', ARRAY(SELECT generate_series(1, 10000))));
VACUUM flat;
SELECT count(*) FROM flat WHERE page = 4294967294;
\set VERBOSITY terse
SELECT bf.madd('flat', ARRAY(SELECT generate_series(10001, 11000)));
SELECT bf.create('brief', 40, transactional => true, expansion => 1, ttl => '1 day');
SELECT bf.load('brief', 'SELECT generate_series(1, 2000)');
SELECT bf.create('plain', 1, transactional => false, expansion => 1);
SELECT bf.load('plain', 'SELECT generate_series(1, 2000)');
\set VERBOSITY default

-- A table cannot be given a shape that a dump would fail on.
CREATE TABLE x (a int) USING bloomfilter;
\set VERBOSITY terse
CREATE TABLE x USING bloomfilter AS SELECT 1 AS a WITH NO DATA;
CREATE MATERIALIZED VIEW x USING bloomfilter AS SELECT 1 AS a WITH NO DATA;
ALTER TABLE queued ADD COLUMN note text;
ALTER TABLE queued DROP COLUMN data;
ALTER TABLE queued ALTER page TYPE int;
ALTER TABLE queued ADD CHECK (page < 2);
CREATE TABLE parent ();
ALTER TABLE queued INHERIT parent;
ALTER TABLE parent ADD COLUMN note text;
ALTER TABLE queued NO INHERIT parent;
SELECT bf.exists('queued', 'a'), count(*) FROM queued;

-- Rows that replace a filter leave its traits as they are.
SELECT bf.create('source', 100, transactional => false), bf.add('source', 1);
SELECT bf.create('target', 1000, transactional => true, key_type => 'int'), bf.add('target', 2);
\set VERBOSITY default
INSERT INTO target TABLE source;
TRUNCATE target;
INSERT INTO target TABLE source;
BEGIN;
SELECT bf.add('target', 3);
ROLLBACK;
SELECT bf.mexists('target', ARRAY[1, 2, 3]), bf.clear('target'), (bf.info('target')).key_type;
TRUNCATE target, hourly;
INSERT INTO target TABLE queued;
INSERT INTO hourly TABLE source;

-- A role cannot hold up or break a filter beyond its rights.
CREATE ROLE regress_named_guest;
GRANT USAGE ON SCHEMA named TO regress_named_guest;
SELECT bf.create('empty', 100, transactional => false);
GRANT INSERT ON empty TO regress_named_guest;
GRANT SELECT ON source TO regress_named_guest;
SET ROLE regress_named_guest;
BEGIN;
SELECT bf.create(name, 10, if_not_exists => true) FROM unnest(ARRAY['queued', 'empty']) name;
SELECT relation::regclass FROM pg_locks WHERE relation IN ('queued'::regclass, 'empty'::regclass);
INSERT INTO empty SELECT * FROM source WHERE page > 0;
ROLLBACK;
RESET ROLE;
SELECT bf.add('empty', 1);

SET client_min_messages = warning;
DROP SCHEMA named CASCADE;
DROP ROLE regress_named_guest;
