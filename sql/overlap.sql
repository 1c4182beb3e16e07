-- bf_overlap and bf_similarity. The keys are fixed, so the estimates are the same in every run.
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION filled(empty bloomfilter, first int, count int) RETURNS bloomfilter
RETURN bf_add_all(empty, ARRAY(SELECT generate_series(first, first + count - 1)));

-- Two sets of 100,000, from disjoint to equal.
SELECT shared, abs(bf_overlap(a, b) - shared) <= 500, bf_overlap(a, b) = bf_overlap(b, a),
       abs(bf_similarity(a, b) - shared / (200000.0 - shared)) < 0.005
FROM unnest('{0, 1000, 50000, 99000, 100000}'::int[]) shared,
     filled(bf_create(200000), 0, 100000) a, filled(bf_create(200000), 100000 - shared, 100000) b;

-- Few keys in a large filter are counted exactly.
SELECT bf_overlap(a, b), bf_overlap(ARRAY[a, b]), round(bf_similarity(a, b)::numeric, 3)
FROM filled(bf_create(1000000), 0, 20) a, filled(bf_create(1000000), 10, 30) b;

-- Every kind that can be united. Each filter is full, so the union is overfull, but it is never probed.
CREATE TABLE pairs AS
SELECT (bf_info(empty)).kind, filled(empty, 0, 5000) AS a, filled(empty, 4000, 5000) AS b
FROM (VALUES (bf_create(5000)), (bf_create_counting(5000))
      UNION ALL SELECT bf_create_for(format, 5000, 0.001, 'int4')
      FROM unnest('{guava, spark, parquet, pybloom4, redis}'::text[]) format) kinds (empty);
SELECT kind, bf_overlap(a, b) BETWEEN 850 AND 1150, bf_similarity(a, b) BETWEEN 0.09 AND 0.13,
       bf_overlap(a, a) BETWEEN 4900 AND 5100, bf_similarity(a, a)
FROM pairs ORDER BY kind;

-- Two to eight full filters of 20,000 keys. All hold the first `shared`, and neighbours 2,000 more.
CREATE TABLE weeks AS
SELECT shared, day, filled(filled(filled(bf_create(20000), 0, shared), 1000000 + 2000 * day, 4000),
                           100000 * day, 16000 - shared) AS f
FROM unnest('{0, 500, 8000, 16000}'::int[]) shared, generate_series(1, 8) day;
SELECT shared, days, abs(bf_overlap(array_agg(f ORDER BY day)) - shared - CASE days WHEN 2 THEN 2000 ELSE 0 END) < 100,
       bf_overlap(array_agg(f ORDER BY day)) = bf_overlap(array_agg(f ORDER BY day DESC))
FROM weeks JOIN unnest('{2, 3, 5, 8}'::int[]) days ON day <= days GROUP BY 1, 2 ORDER BY 1, 2;

-- The errors of many small estimates have no large bias, and every kind takes an array.
SELECT abs(avg(error)) < 1, max(abs(error)) < 15
FROM generate_series(1, 200) trial,
     LATERAL (SELECT bf_overlap(array_agg(filled(filled(bf_create(200), 10000 * trial, 50), 10000 * trial + 1000 * i, 150))) - 50
              FROM generate_series(1, 5) i) estimates (error);
SELECT bool_and(bf_overlap(ARRAY[a, b]) = bf_overlap(a, b) AND bf_overlap(ARRAY[[a, b], [b, a]]) = bf_overlap(a, b)) FROM pairs;

-- A counting filter's repeats are one key.
SELECT bf_overlap(f || 1 || 1 || 2, f || 1 || 1 || 1), round(bf_similarity(f || 1 || 1, f || 1)::numeric, 3)
FROM bf_create_counting(1000) f;

-- Small filters are noisy, but the results stay in range, and the errors have no large bias.
SELECT bool_and(bf_overlap(a, b) BETWEEN 0 AND least(bf_cardinality(a), bf_cardinality(b))),
       bool_and(bf_similarity(a, b) BETWEEN 0 AND 1), abs(avg(bf_overlap(a, b) - i % 21)) < 0.5
FROM generate_series(1, 1000) i,
     filled(bf_create(40), 100 * i, 20) a, filled(bf_create(40), 100 * i + 20 - i % 21, 20) b;

-- The arguments are left as they were.
DO $$
DECLARE
    a bloomfilter := bf_create(100) || 1;
    b bloomfilter := bf_create(100) || 2;
BEGIN
    ASSERT bf_overlap(a, b) = 0 AND bf_similarity(a, b) < 0.1 AND NOT a @> 2 AND NOT b @> 1;
END $$;

-- An empty filter shares nothing with any other.
\pset null NULL
SELECT bf_overlap(a, b), bf_similarity(a, b)
FROM (VALUES (bf_create(5), bf_create(9)), (bf_create(5), bf_create_scalable() || 1),
             (bf_create(9) || 1, (bf_create_counting(5) || 1) - 1), (NULL, bf_create(5) || 1)) v (a, b);
SELECT bf_overlap(NULL), bf_overlap(ARRAY[f, NULL, f]), bf_overlap(ARRAY[f, bf_create(7), f]), bf_overlap('{NULL, NULL}')
FROM bf_add(bf_create(5), 1) f;

-- Calls with two arguments still find their function, even with arguments that have no type.
SELECT bf_create(5) || 1 AS one \gset
PREPARE untyped AS SELECT bf_overlap($1, $2), bf_overlap(b => $1, a => :'one'), bf_overlap(NULL, NULL);
EXECUTE untyped(:'one', :'one');
SELECT bf_overlap(filters => ARRAY[:'one', :'one']::bloomfilter(5, 0.001)[]);

-- Too few or too many filters, and what the hint offers for nine.
SELECT bf_overlap(ARRAY[bf_create(5)]);
SELECT bf_overlap(array_fill(bf_create(5), '{9}'));
SELECT count(*) BETWEEN 500 AND 520 FROM generate_series(0, 19999) key
WHERE (SELECT bf_intersect_agg(f) FROM weeks WHERE shared = 500 OR (shared, day) = (8000, 1)) @> key;

\set VERBOSITY terse
SELECT bf_overlap('{}');
SELECT bf_overlap(ARRAY[bf_create(100) || 1, bf_create(1), bf_create(200) || 1]);
SELECT bf_overlap(ARRAY[bf_create(1), bf_create(1), bf_from_array('{1}'::int[]), bf_static_agg(1)]);
SELECT bf_overlap(bf_create(100) || 1, bf_create(200) || 1);
SELECT bf_similarity(bf_create(100) || 1, bf_create(100) || 'a');
SELECT bf_overlap(bf_create_scalable() || 1, bf_create_scalable() || 1);

DROP TABLE pairs, weeks;
DROP FUNCTION filled;
