-- Making, adding, probing and describing a fixed filter.
SELECT kind, key_type, capacity, error_rate, layers, bits, hashes, size_bytes, cardinality, fill
FROM bf_info(bf_create(1000));
SELECT kind, key_type, cardinality, round(fill::numeric, 2) AS fill,
       round(current_error_rate::numeric, 3) AS current_error_rate
FROM bf_info((SELECT bf_agg(i, 1000, 0.01) FROM generate_series(1, 1000) i));

SELECT bf_contains(f, 4) AS four, bf_contains(f, 11) AS eleven, f @> 4 AS "@>", 11 <@ f AS "<@"
FROM bf_add_all(bf_create(capacity => 1000, error_rate => 0.001), '{0,1,2,3,4,5,6,7,8,9}'::int[]) f;
SELECT bf_create(1, 0.99) || 'a' @> 'a' AS smallest;

-- The bytes depend on the set of keys alone.
SELECT bf_create(10) || 'a' || 'b' = bf_add_all(bf_create(10), '{b,a,b}') AS same_keys,
       bf_create(10) || 'a' <> bf_create(10) || 'b' AS other_keys,
       bf_create(10) <> bf_create(11) AS other_capacity;

-- Arrays: order and shape are kept, and NULL follows the rules of ANY and ALL.
SELECT keys, bf_contains_each(f, keys) AS each, bf_contains_any(f, keys) AS any,
       bf_contains_all(f, keys) AS all
FROM bf_add_all(bf_create(100), '{a,NULL,b}') f,
     (VALUES ('{a,b}'::text[]), ('{x,a}'), ('{x,y}'), ('{a,NULL}'), ('{NULL,x}'), ('{}'), (NULL),
             ('{{a,x},{NULL,b}}'), ('[0:1]={x,b}')) v (keys);
SELECT bf_contains_each(f, keys) = ARRAY(SELECT f @> key FROM unnest(keys) key) AS long_array,
       bf_contains_any(f, keys) AS any, bf_contains_all(f, keys) AS all
FROM (SELECT bf_agg(i::numeric, 2000, 0.1) FROM generate_series(3000, 5000) i) a (f),
     (SELECT array_agg(nullif(i % 7, 0) * 0.0 + i) FROM generate_series(1, 5000) i) b (keys);

-- NULL and empty.
SELECT bf_add(f, NULL) = f AS null_key, bf_add_all(f, NULL) = f AS null_array, f || NULL = f AS "||",
       bf_contains(f, NULL) AS null_probe, bf_contains(NULL, 1) AS null_filter,
       bf_contains(bf_create(10), 1) AS empty
FROM bf_add(bf_create(10), 1) f;
SELECT bf_add(NULL, 1);
SELECT NULL::bloomfilter || 'a'::text;
SELECT bf_add_all(NULL, '{1}');
SELECT count(*) AS kept FROM generate_series(1, 5) i
WHERE NOT bf_contains((SELECT bf_agg(1, 10, 0.01) WHERE false), i);

-- Bad arguments.
SELECT bf_create(0);
SELECT bf_create(-1);
SELECT bf_create(0.01::bigint, 1000);
SELECT bf_create(10, 0);
\set VERBOSITY terse
SELECT bf_create(10, 1);
SELECT bf_create_scalable(10, 2);
SELECT bf_create_counting(10, -1);
SELECT bf_estimate(10, 'NaN');
SELECT bf_agg(1, 10, 'Infinity');
SELECT bf_create_scalable(expansion => 0);
SELECT bf_false_positive_rate(0, 1, 1);
SELECT bf_false_positive_rate(1, 0, 1);
SELECT bf_false_positive_rate(1, 1, -1);
\set VERBOSITY default
SELECT bf_create(10, 1e-30);
SELECT bf_create(1000000000000000000, 0.01);
SELECT bf_create(9223372036854775807, 1e-300);
SELECT bf_create_counting(100000000);
\echo :LAST_ERROR_SQLSTATE

-- Estimates allocate nothing, and an empty filter is its header alone.
SELECT size_bytes, round(bits_per_key::numeric, 2) AS bits_per_key, hashes, textbook_bits, textbook_hashes
FROM bf_estimate(10000000000, 0.0001);
SELECT size_bytes > 2 ^ 63 AS any_size FROM bf_estimate(9223372036854775807, 0.01);
SELECT (bf_estimate(5000, 0.01)).size_bytes AS estimate, (bf_info(f)).size_bytes AS info,
       length(f::bytea) AS empty, length(bf_add_all(f, ARRAY(SELECT generate_series(1, 5000)))::bytea) AS filled
FROM bf_create(5000, 0.01) f;
SELECT length(bf_create(200000000)::bytea) AS large_and_empty;
SELECT round(bf_false_positive_rate(2147483648, 7, 93370000)::numeric, 7) AS textbook;

-- The tables of Fan, Cao, Almeida and Broder, by measurement: within four deviations.
SELECT bits_per_key, hashes, round(expected::numeric / 100000, 6) AS formula,
       abs(measured - expected) <= 4 * sqrt(expected) + 0.02 * expected AS matches
FROM unnest('{8,16,23}'::int[]) bits_per_key, generate_series(1, 8) hashes,
     LATERAL (SELECT 100000 * bf_false_positive_rate(bits_per_key * 32000, hashes, 32000)) e (expected),
     LATERAL (SELECT cardinality(array_positions(bf_contains_each(
         bf_add_all(bf_create_classic(bits_per_key * 32000, hashes), ARRAY(SELECT generate_series(1, 32000))),
         ARRAY(SELECT generate_series(100001, 200000))), true))) m (measured)
ORDER BY 1, 2;
