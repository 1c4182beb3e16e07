-- Scalable filters.
SELECT kind, capacity, error_rate, layers, cardinality FROM bf_info(bf_create_scalable());
CREATE TABLE grown AS
SELECT bf_add_agg(bf_create_scalable(), i) AS f, array_agg(i) AS keys FROM generate_series(0, 9999) i;
SELECT bf_contains_all(f, keys) AS all_found, layers, capacity, cardinality,
       current_error_rate < error_rate AS keeps_its_rate, bf_add_all(f, keys) = f AS adding_again_is_free
FROM grown, bf_info(f);
SELECT expansion, keys, (bf_info(bf_add_all(bf_create_scalable(10, 1e-6, expansion),
                                            ARRAY(SELECT generate_series(1, keys))))).layers
FROM unnest('{1,2,4}'::int[]) expansion, unnest('{10,11,100}'::int[]) keys ORDER BY 1, 2;
SELECT f | f FROM grown;
SELECT (bf_create_scalable() || 1) & (bf_create_scalable() || 1);
SELECT bf_add_all(bf_create_scalable(10000, 0.001, 32768), ARRAY(SELECT generate_series(1, 11000)));

-- Counting filters.
SELECT f - 'a' @> 'a' AS added_twice, f - 'a' - 'a' @> 'a' AS removed_twice, f - 'a' - 'a' @> 'b' AS other,
       bf_remove(f, 'never added') = f AS absent, f - NULL = f AS null_key,
       f - 'a' - 'a' - 'b' = bf_create_counting(100) AS empty_again,
       f - 'a' - 'a' - 'b' || 1 @> 1 AS takes_any_family_again,
       bf_flatten(f) = bf_create(100) || 'a' || 'b' AS flattened
FROM bf_add_all(bf_create_counting(100), '{a,a,b}') f;
SELECT bf_remove(NULL, 1) IS NULL AS null_filter, bf_create_counting(10) - 1 = bf_create_counting(10) AS empty,
       bf_flatten(bf_create_counting(10)) = bf_create(10) AS flattened;
SELECT (f | f) - 1 @> 1 AS union_adds, (f | f) - 1 = f AS exactly, (f || 1 || 2) & f = f AS minimum
FROM bf_add(bf_create_counting(100), 1) f;
SELECT bf_create(10) - 1;
SELECT bf_flatten(bf_create_scalable());

-- Union and intersection.
CREATE FUNCTION numbers(first int, last int, capacity int DEFAULT 1000) RETURNS bloomfilter
    LANGUAGE sql AS 'SELECT bf_agg(i, capacity, 0.001) FROM generate_series(first, last) i';
SELECT a | b = numbers(1, 750) AS is_the_union, bf_cardinality(a | b) AS about_750, a | a = a AS with_itself,
       bf_contains_all(a & b, ARRAY(SELECT generate_series(251, 500))) AS keeps_shared_keys,
       bf_contains_any(a & b, '{1,2,749,750}') AS keeps_others
FROM numbers(1, 500) a, numbers(251, 750) b;
SELECT numbers(1, 1) & numbers(2, 2) = bf_create(1000) AS disjoint;

SELECT f | NULL = f AND NULL | f = f AND f & NULL = f AND NULL & f = f AS skips_null,
       bf_union(NULL, NULL) IS NULL AS both_null,
       f | bf_create_counting(5) = f AND bf_create_scalable() | f = f AS unites_with_empty,
       bf_cardinality(f & bf_create(5)) AS intersects_with_empty
FROM (SELECT numbers(1, 10) UNION ALL SELECT f FROM grown) v (f);
SELECT f | nothing = f AND nothing | f = f AS empty_keeps_its_parameters
FROM bf_create(1000) f, (SELECT bf_agg(1) WHERE false) v (nothing);

SELECT numbers(1, 10) | numbers(1, 10, 2000);
\set VERBOSITY terse
SELECT numbers(1, 10, 2000) & numbers(1, 10);
SELECT bf_union_agg(numbers(1, 10, n)) FROM unnest('{1000,2000}'::int[]) n;
SELECT bf_union_agg(numbers(1, 10, n)) FROM unnest('{2000,1000}'::int[]) n;
SELECT numbers(1, 10) | (bf_create(1000) || 'text');
SELECT numbers(1, 10) | (bf_create_counting(1000) || 1);

DROP TABLE grown;
DROP FUNCTION numbers;
