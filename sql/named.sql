-- Named filters: what each call answers.
CREATE SCHEMA named;
SET search_path = named, public;

CREATE FUNCTION trues(answers boolean[]) RETURNS int
    LANGUAGE sql AS $$ SELECT cardinality(array_positions(answers, true)) $$;
CREATE FUNCTION numbers(low int, high int) RETURNS int[]
    LANGUAGE sql AS $$ SELECT ARRAY(SELECT generate_series(low, high)) $$;

-- An add creates the filter with Redis's defaults.
SELECT bf.add('seen', 'a') AS first, bf.add('seen', 'a') AS again;
SELECT bf.exists('seen', 'a') AS a, bf.exists('seen', 'b') AS b, bf.card('seen');
SELECT kind, key_type, capacity, error_rate, layers, size_bytes, cardinality FROM bf.info('seen');

-- Answers are in order and in the array's shape. A repeat is not new, and NULL is skipped.
SELECT bf.madd('seen', ARRAY['b', 'a', NULL, 'b', 'c']);
SELECT bf.mexists('seen', ARRAY[NULL, 'z', 'c', NULL, 'a']);
SELECT bf.madd('seen', '[2:3][1:2]={{d,a},{NULL,d}}'::text[]);
SELECT bf.madd('seen', '{}'::text[]), bf.mexists('seen', '{a,z}');
SELECT bf.add('seen', NULL), bf.madd('seen', NULL::text[]), bf.exists('seen', NULL), bf.card('seen');

-- Dropping a missing filter does nothing.
SELECT bf.drop('missing');
SELECT to_regclass('missing');

-- bf.insert uses its parameters only to create.
SELECT bf.insert('made', ARRAY[1, 2], capacity => 50, error_rate => 0.001, nonscaling => true);
SELECT bf.insert('made', ARRAY[2, 3], capacity => 9, nocreate => true);
SELECT kind, capacity, error_rate, cardinality FROM bf.info('made');

-- Equal values are one key. The first key, and no NULL before it, sets the family.
SELECT bf.madd('numbers', ARRAY[NULL]::text[]), bf.exists('numbers', 'x');
SELECT bf.add('numbers', 5::smallint);
SELECT bf.exists('numbers', 5::bigint), bf.exists('numbers', 5.00), bf.exists('numbers', '5'),
       bf.add('numbers', '5'), (bf.info('numbers')).key_type;
-- The family is set while the probe's call site remembers the empty filter.
SELECT bf.reserve('late', 0.001, 10, nonscaling => true);
SELECT i, bf.exists('late', '7') FROM generate_series(1, 2) i WHERE i = 1 OR bf.add('late', 7);

-- A scaling filter grows only once its capacity is passed, and repeats do not pass it.
SELECT bf.reserve('growing', 1e-9, 1000, expansion => 4);
SELECT trues(bf.madd('growing', numbers(1, 1000) || numbers(1, 1000)));
SELECT bf.add('growing', 1000), (bf.info('growing')).layers;
SELECT bf.add('growing', 1001);
SELECT layers, capacity FROM bf.info('growing');
-- One batch spans windows and layers; the first of each pair of repeats is the new one.
SELECT count(*) FILTER (WHERE is_new <> (place % 2 = 1)) AS wrong
FROM unnest(bf.madd('growing', ARRAY(SELECT 2000 + i / 2 FROM generate_series(0, 59999) i)))
     WITH ORDINALITY answers (is_new, place);
SELECT layers, cardinality, trues(bf.mexists('growing', numbers(1, 40000))) FROM bf.info('growing');
-- A probe sees layers that were added after its first row.
SELECT bf.reserve('moving', 1e-9, 2);
SELECT count(*) FILTER (WHERE bf.exists('moving', i)) FROM generate_series(1, 500) i
WHERE bf.add('moving', i);

-- The rate is a bound after growth, also when a layer takes only part of a batch.
SELECT trues(bf.madd('defaults', numbers(1, 50000))) > 49500 AS new;
SELECT trues(bf.mexists('defaults', numbers(1, 50000))) AS members,
       trues(bf.mexists('defaults', numbers(-100000, -1))) <= 1000 AS rate_is_kept;
SELECT bf.create('partial', 20000, 0.001, nonscaling => true, transactional => false);
SELECT trues(bf.madd('partial', numbers(1, 18000))) > 17990 AS new;
SELECT bf.madd('partial', numbers(18001, 22000));
SELECT bf.card('partial'), trues(bf.mexists('partial', numbers(1, 20000))) AS first_keys,
       trues(bf.mexists('partial', numbers(-200000, -1))) <= 245 AS rate_is_kept;
-- A full filter still answers adds of the keys that it has.
SELECT bf.add('partial', 1), bf.madd('partial', ARRAY[2, 3]);
SELECT bf.add('partial', 30000);

-- With expansion 1 the header outgrows its first page.
SELECT bf.reserve('flat', 1e-5, 1, expansion => 1);
SELECT trues(bf.madd('flat', numbers(1, 180)));
SELECT layers, trues(bf.mexists('flat', numbers(1, 200))) FROM bf.info('flat');

-- A plain filter's adds outlive a rollback. Creating, clearing and dropping do not, nor later adds.
SELECT bf.alter('seen', false);
BEGIN;
SELECT bf.add('seen', 'kept'), bf.add('temporary', 1);
SELECT bf.clear('seen');
SELECT bf.exists('seen', 'a'), bf.card('seen'), bf.add('seen', 1), bf.drop('made');
ROLLBACK;
SELECT bf.mexists('seen', ARRAY['a', 'kept', '1']), to_regclass('temporary'), bf.card('made');
SELECT bf.clear('growing');
SELECT key_type, capacity, error_rate, layers, cardinality, pg_relation_size('growing') = size_bytes AS same
FROM bf.info('growing');
-- A call site does not hold on to a filter that was cleared, replaced or hidden.
DO $$
BEGIN
    FOR step IN 1..4 LOOP
        RAISE NOTICE '%: %', step, bf.add('reused', 'key');
        CASE step
            WHEN 1 THEN PERFORM bf.clear('reused');
            WHEN 2 THEN PERFORM bf.drop('reused'), bf.reserve('reused', 0.1, 100000);
            WHEN 3 THEN PERFORM bf.reserve('pg_temp.reused', 0.1, 10);
            ELSE PERFORM bf.drop('reused');
        END CASE;
    END LOOP;
END $$;
SELECT bf.reserve('public.reused', 0.01, 10);
SELECT path, bf.exists('reused', 'key')
FROM unnest(ARRAY['named', 'public', 'named, public']) path
WHERE set_config('search_path', path, true) IS NOT NULL;
SELECT bf.drop('public.reused'), bf.drop('reused');

-- Names are read like tables', and are never SQL.
SELECT bf.add('user:7:seen', 1), bf.exists('NAMED."user:7:seen"', 1);
SELECT bf.add('Folded', 1), bf.add('folded', 1), bf.add('"Folded"', 1);
SELECT bf.add('x'';drop/**/table/**/seen;--', 1), bf.add('"a ""b""; DROP TABLE seen; --"', 1);
SELECT bf.add(repeat('n', 63), 1), bf.add('named."' || repeat('""', 63) || '"', 1);
SELECT bf.drop(repeat('n', 63)), bf.drop('"' || repeat('""', 63) || '"');

-- A named filter and a value of the same keys have the same bytes.
SELECT bf.reserve('fixed', 0.001, 20000, nonscaling => true);
SELECT bf.get('fixed') = bf_create(20000, 0.001) AS empty;
SELECT trues(bf.madd('fixed', numbers(1, 8000))) AS new,
       bf.get('fixed') = bf_add_all(bf_create(20000, 0.001), numbers(1, 8000)) AS same;
SELECT bf.merge('fixed', bf_add_all(bf_create(20000, 0.001), numbers(4001, 16000)));
SELECT bf.get('fixed') = bf_add_all(bf_create(20000, 0.001), numbers(1, 16000)) AS same,
       bf.card('fixed') BETWEEN 15840 AND 16160 AS counted;
SELECT bf.card('fixed') AS before \gset
SELECT bf.merge('fixed', bf.get('fixed')), bf.merge('fixed', NULL), bf.merge('fixed', bf_create(5));
SELECT bf.card('fixed') = :before AS unchanged;
-- A merge creates a missing filter, which goes on growing.
CREATE TABLE stored AS SELECT bf_add_all(bf_create_scalable(100, 1e-9), numbers(1, 700)) f;
SELECT bf.merge('copied', f) FROM stored;
SELECT bf.get('copied') = f AS same, bf.card('copied'), (bf.info('copied')).layers FROM stored;
SELECT bf.add('copied', 701), bf.get('copied') = f || 701 AS same FROM stored;
SELECT bf.merge('blank', bf_create(10)), bf.add('blank', 'a');

SELECT bf.reserve('quick', 0.01, 10, unlogged => true);
SELECT name, kind, key_type, layers, unlogged FROM bf.filters ORDER BY name COLLATE "C";

SET client_min_messages = warning;
DROP SCHEMA named CASCADE;
