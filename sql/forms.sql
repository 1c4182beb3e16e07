-- Text, binary and bytea are the same bytes, and pass one validator.
SELECT bf_create(3, 0.01);
SELECT bf_create(3, 0.01) || '' || 'a' || 'é' AS f \gset
\echo :f

SELECT f::text = f::bytea::text AS text_is_hex, bf_send(f) = f::bytea AS binary_is_bytea,
       f::text::bloomfilter = f AS from_text, f::bytea::bloomfilter = f AS from_bytea,
       ('\x' || upper(encode(f::bytea, 'hex')) || E'\r\n')::bloomfilter = f AS as_saved_by_hand
FROM unnest(ARRAY[:'f', bf_create(10), bf_create_counting(10) || 1,
                  bf_add_all(bf_create_scalable(1), '{1,2,3,4}')]) f;

CREATE FUNCTION outcome(input anyelement) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM input::bloomfilter;
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

SELECT outcome(part) AS by_cast, outcome(part::text) = outcome(part) AS same_by_text, count(*)
FROM generate_series(0, length(:'f'::bytea)) size, substr(:'f'::bytea, 1, size) part
GROUP BY 1, 2 ORDER BY 1;

SELECT damage, outcome(input) FROM (VALUES
    ('no hashes', set_byte(:'f', 6, 0)), ('a changed bit', set_byte(:'f', 34, 255)),
    ('a byte more', :'f'::bytea || '\x00'), ('a later version', set_byte(:'f', 2, 3)),
    ('a huge size', overlay(:'f'::bytea PLACING '\x0018eafc' FROM 25))) v (damage, input);
SELECT outcome(input) FROM unnest(ARRAY['', 'hello', '\x424', '\x42 46', '\x42é']) input;
SELECT '\x0107'::bytea::bloomfilter;

-- COPY BINARY, through a file in the server's own directory.
CREATE TABLE filters (f bloomfilter);
SELECT current_setting('data_directory') || '/bloomfilter_test.bin' AS file \gset
COPY (SELECT :'f'::bloomfilter) TO :'file' (FORMAT binary);
COPY filters FROM :'file' (FORMAT binary);
SELECT f = :'f' AS copied FROM filters;
\set VERBOSITY terse
COPY (SELECT substr(:'f'::bytea, 1, 40)) TO :'file' (FORMAT binary);
COPY filters FROM :'file' (FORMAT binary);
COPY (SELECT set_byte(:'f', 6, 0)) TO :'file' (FORMAT binary);
COPY filters FROM :'file' (FORMAT binary);
COPY (SELECT WHERE false) TO :'file';

-- From 16 on, the input function reports soft errors.
SELECT current_setting('server_version_num')::int >= 160000 AS has_soft_errors \gset
\if :has_soft_errors
SELECT pg_input_is_valid(:'f', 'bloomfilter') AND NOT pg_input_is_valid('\x4246', 'bloomfilter')
       AND NOT pg_input_is_valid('oops', 'bloomfilter') AS soft \gset
\else
\set soft t
\endif
\echo :soft

-- Comparison, by sorting and by hashing.
INSERT INTO filters SELECT bf_create(5000 * (1 + i % 2)) || i % 3 FROM generate_series(1, 24) i;
SET enable_hashagg = off;
SELECT count(*) AS sorted FROM (SELECT f FROM filters GROUP BY f) s;
RESET enable_hashagg;
SET enable_sort = off;
SELECT count(*) AS hashed FROM (SELECT f FROM filters UNION SELECT bf_create(5000) || 0) s;
RESET enable_sort;
SELECT count(*) FILTER (WHERE a.f < b.f) AS "<", count(*) FILTER (WHERE a.f <= b.f) AS "<=",
       count(*) FILTER (WHERE a.f = b.f) AS "=", count(*) FILTER (WHERE a.f >= b.f) AS ">=",
       count(*) FILTER (WHERE a.f > b.f) AS ">"
FROM filters a, filters b;
SELECT bool_and(bf_hash(f)::bit(32) = bf_hash_extended(f, 0)::bit(32)) AS hashes_agree FROM filters;

DROP TABLE filters;
DROP FUNCTION outcome;
