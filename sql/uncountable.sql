-- The keys of an intersection, or of a filter that has every bit set, cannot be counted.
\pset format unaligned
\pset tuples_only on
\pset null NULL

CREATE FUNCTION filled(empty bloomfilter, first int, last int) RETURNS bloomfilter
RETURN bf_add_all(empty, ARRAY(SELECT generate_series(first, last)));
-- How many of the five ways to count refuse the filter.
CREATE FUNCTION refusals(f bloomfilter) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    call text;
    refused int := ((bf_info(f)).cardinality IS NULL)::int;
BEGIN
    FOREACH call IN ARRAY ARRAY['bf_cardinality($1)', 'bf_overlap($1, $1)', 'bf_similarity(bf_create(1), $1)',
                                'bf_overlap(ARRAY[bf_create(1), bf_create(1), $1])'] LOOP
        BEGIN
            EXECUTE 'SELECT ' || call USING f;
        EXCEPTION WHEN data_exception THEN
            refused := refused + (SQLERRM ~ '^cannot count')::int;
        END;
    END LOOP;
    RETURN refused;
END $$;

-- These share no key.
CREATE TABLE days AS
SELECT day, filled(bf_create(100000), 100000 * day, 100000 * day + 99999) AS f FROM generate_series(1, 3) AS day;
SELECT bf_cardinality(a.f & b.f) FROM days a, days b WHERE (a.day, b.day) = (1, 2);
SELECT refusals(bf_intersect_agg(f)), bf_overlap(array_agg(f)) < 300 FROM days;
SELECT day, refusals(bf_intersect_agg(f) OVER (ORDER BY day)) FROM days ORDER BY day;
SELECT cardinality, fill < 0.2 FROM bf_info((SELECT bf_intersect_agg(f) FROM days));

ALTER TABLE days SET (parallel_workers = 2);
SET parallel_setup_cost = 0;
SET parallel_leader_participation = off;
EXPLAIN (COSTS off) SELECT bf_intersect_agg(f) FROM days;
SELECT bf_cardinality(bf_intersect_agg(f)) FROM days;
RESET parallel_setup_cost;
RESET parallel_leader_participation;

-- Every kind, as a list and as an array, in the row and out of it. b is a part of a.
CREATE TABLE pairs AS
SELECT (bf_info(empty)).kind, a, b, a & b AS shared
FROM (VALUES (bf_create(300)), (bf_create(50000)), (bf_create(5000)), (bf_create_counting(300)), (bf_create_counting(50000))
      UNION ALL SELECT bf_create_for(format, capacity, 0.001, 'int4')
      FROM unnest('{guava, spark, parquet, pybloom4, redis}'::text[]) format, unnest('{300, 20000}'::int[]) capacity
     ) AS kinds (empty), filled(empty, 1, 200) AS a, filled(empty, 1, 150) AS b;
SELECT what, count(*), min(refusals(f)), max(refusals(f))
FROM pairs, LATERAL (VALUES
    ('an input', b), ('in memory', bf_intersect(b, a)), ('stored', shared), ('with itself', b & b),
    ('text', shared::text::bloomfilter), ('bytea', shared::bytea::bloomfilter), ('bf_compact', bf_compact(shared)),
    ('added to', shared || 0), ('bf_add_all', bf_add_all(shared, '{0, -1}'::int[])),
    ('bf_add_agg', (SELECT bf_add_agg(g, 0) FROM (VALUES (shared)) AS one (g))),
    ('united, left', shared | a), ('united, right', a | shared), ('united with empty', bf_create(1) | shared),
    ('bf_union_agg', (SELECT bf_union_agg(g) FROM unnest(ARRAY[a, shared, b]) AS g)),
    ('with NULL', b & NULL), ('with empty', shared & bf_create(1))) AS v (what, f)
GROUP BY what ORDER BY 3, 1;
SELECT refusals(bf_flatten(shared)), refusals(shared - 1) FROM pairs WHERE kind = 'counting';
SELECT refusals(shared::bloomfilter(300, 0.001)) FROM pairs WHERE kind = 'fixed' AND (bf_info(a)).capacity = 300;

CREATE TABLE copied (f bloomfilter);
SELECT current_setting('data_directory') || '/bloomfilter_test.bin' AS file \gset
COPY (SELECT shared FROM pairs) TO :'file' (FORMAT binary);
COPY copied FROM :'file' (FORMAT binary);
COPY (SELECT WHERE false) TO :'file';
SELECT count(*), min(refusals(f)) FROM copied;

-- Equality, order, hashes, answers and exports take no notice.
SELECT bool_and(shared = b AND a & b = b AND bf_hash(shared) = bf_hash(b)
                AND bf_hash_extended(shared, 7) = bf_hash_extended(b, 7)
                AND bf_contains_all(shared, ARRAY(SELECT generate_series(1, 150)))),
       bool_and(bf_export(shared) = bf_export(b)) FILTER (WHERE kind IN ('guava', 'spark', 'parquet', 'pybloom4'))
FROM pairs;
SELECT bool_and(bf_cmp(x.shared, y.a) = bf_cmp(x.b, y.a) AND bf_cmp(x.shared, y.b) = bf_cmp(x.b, y.b)
                AND bf_cmp(x.shared, y.shared) = bf_cmp(x.b, y.b))
FROM pairs x, pairs y;

-- An empty filter holds no keys, however it came about.
SELECT bf_cardinality(f), bf_cardinality(f || 5), f::text = empty::text
FROM (VALUES (bf_create(1000), (bf_create(1000) || 1) & (bf_create(1000) || 2)),
             (bf_create_counting(1000), ((bf_create_counting(1000) || 1) & (bf_create_counting(1000) || 1)) - 1),
             (bf_create_classic(6400, 2, 'int4'),
              (bf_create_classic(6400, 2, 'int4') || 1) & (bf_create_classic(6400, 2, 'int4') || 2))) AS v (empty, f);
DO $$
DECLARE f bloomfilter := bf_create_counting(1000) || 1;
BEGIN
    ASSERT bf_cardinality(((f & f) - 1) || 2) = 1;
END $$;

-- Once every bit is set, more keys change nothing. Allowing an overfull filter does not help.
SET bloomfilter.allow_overfull = on;
CREATE TABLE crowded AS
SELECT (bf_info(empty)).kind, keys, filled(empty, 1, keys) AS f
FROM (VALUES (bf_create(1000, 0.01)), (bf_create_counting(1000, 0.01)), (bf_create_for('guava', 1000, 0.01, 'int4')))
     AS kinds (empty), unnest('{5000, 30000}'::int[]) AS keys;
SELECT kind, keys, refusals(f), (bf_info(f)).cardinality BETWEEN 4500 AND 5500 FROM crowded ORDER BY 1, 2;
SELECT bf_cardinality(f) FROM crowded WHERE keys = 30000;

-- Two filters that can each be counted may have every bit set together.
CREATE TABLE halves AS
SELECT bits, filled(bf_create_classic(bits, 1), 1, 200) AS a, filled(bf_create_classic(bits, 1), 201, 400) AS b
FROM unnest('{64, 6400}'::int[]) AS bits;
SELECT refusals(a), refusals(b) FROM halves WHERE bits = 64;
SELECT bf_overlap(a, b) FROM halves WHERE bits = 64;
SELECT bf_overlap(a, b) < 10 FROM halves WHERE bits = 6400;

DROP TABLE days, pairs, copied, crowded, halves;
DROP FUNCTION filled, refusals;
