-- The versions of pybloom and Spark that hash differently, with files that the real programs wrote.
\pset format unaligned
\pset tuples_only on
CREATE TABLE files (name text, hex text);
CREATE TABLE keys (name text, key text, added bool, answer bool);
\copy files FROM PROGRAM 'cd test/vectors && for f in pybloom/*.bin spark/v2*.bin; do printf "%s\t" ${f%.*}; od -An -v -tx1 $f | tr -d " \n"; echo; done'
\copy keys FROM PROGRAM 'cd test/vectors && for f in pybloom/xxh128_w2.tsv spark/v2*.tsv; do sed "s,^,${f%.*}\t," $f; done'
CREATE FUNCTION file(wanted text) RETURNS bytea
RETURN (SELECT decode(hex, 'hex') FROM files WHERE name = wanted);
CREATE FUNCTION members(wanted text) RETURNS text[]
RETURN ARRAY(SELECT key FROM keys WHERE name = wanted AND added);
CREATE FUNCTION is_ambiguous(call text) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE 'SELECT ' || call;
    RETURN false;
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN SQLERRM LIKE '%pybloom3 or pybloom4%';
END $$;

-- pybloom_live 4.0 wrote this file, in which the older hash would find almost no key.
SELECT bf_import('pybloom', file('pybloom/xxh128_w2'), 'text');
SELECT bf_contains_all(bf_import('pybloom4', file('pybloom/xxh128_w2'), 'text'), members('pybloom/xxh128_w2'));

-- The bare name is refused for just the files that have a layer of MD5 or XXH3.
SELECT is_ambiguous(format($$bf_import('PyBloom', file(%L), 'text')$$, name)),
       string_agg(substr(name, 9), ' ' ORDER BY name)
FROM files WHERE name LIKE 'pybloom%' GROUP BY 1 ORDER BY 1;

-- It is refused for a new filter exactly if the versions set different bits, at once or after growing.
-- The layers of the last filter become small enough for MD5 only when they get a seventh hash.
SELECT capacity, rate, expansion,
       is_ambiguous(format($$bf_create_for('pybloom', %s, %s, 'int4', %s)$$, capacity, rate, expansion)),
       bf_export(bf_add_all(bf_create_for('pybloom3', capacity, rate, 'int4', expansion), keys))
       <> bf_export(bf_add_all(bf_create_for('pybloom4', capacity, rate, 'int4', expansion), keys))
FROM (VALUES (100, 0.004, 0), (100, 0.0039, 0), (30000, 0.01, 0), (30000, 0.1, 0), (100, 0.01, 2),
             (100, 0.001, 2), (24000, 0.018, 2), (24000, 0.018, 1)) v (capacity, rate, expansion),
     LATERAL (SELECT ARRAY(SELECT generate_series(1, capacity * CASE expansion WHEN 0 THEN 1 ELSE 2 END))) k (keys);
SELECT bf_create_for('pybloom', 100, 0.001, 'text') = bf_create_for('pybloom3', 100, 0.001, 'text');

-- spark_v2 makes the bytes of Spark 4.1, and unites with its filters.
SELECT name, bf_export(ours) = file(name), ours | bf_import('spark', file(name), key_type) = ours,
       bf_import('spark_v2', file(name), key_type) = ours
FROM (VALUES ('spark/v2_string', 0.03, 'text'::regtype), ('spark/v2_int64', 0.05, 'int8'),
             ('spark/v2_int32', 0.1, 'int4')) v (name, rate, key_type),
     bf_add_all(bf_create_for('spark_v2', 300, rate, key_type), members(name)) ours;

-- Version 1 does not, and nor does a filter with a seed. Both hints can be followed.
SELECT bf_import('spark', file('spark/v2_string'), 'text') | (bf_create_for('spark', 300, 0.03, 'text') || 'ours');
SELECT bf_import('spark', file('spark/v2_string_seeded'), 'text') | (bf_create_for('spark_v2', 300, 0.05, 'text') || 'ours');
SELECT bf_contains_all(bf_add_agg((SELECT bf_import('spark', file('spark/v2_string_seeded'), 'text')), key),
                       members('spark/v2_string_seeded') || '{ours}')
FROM (VALUES ('ours')) v (key);

DROP FUNCTION file, members, is_ambiguous;
DROP TABLE files, keys;
