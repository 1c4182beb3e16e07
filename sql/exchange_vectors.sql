-- Filters that the real programs wrote give the same answers in SQL, and leave as they came.
CREATE TABLE vectors (file text, system text, version text, type text, capacity int8,
                      error_rate float8, other text);
CREATE TABLE files (file text, iterator int8, hex text);
CREATE TABLE probes (file text, line int, key text, added bool, answer bool);
\copy vectors FROM PROGRAM 'tail -n +2 test/vectors/INDEX.tsv'
\copy files FROM PROGRAM 'cd test/vectors && for f in */*.bin; do printf "%s\t0\t" $f; od -An -v -tx1 $f | tr -d " \n"; echo; done'
\copy files FROM PROGRAM 'cd test/vectors && awk -v OFS="\t" "{ print FILENAME, \$0 }" */*.chunks'
\copy probes FROM PROGRAM 'cd test/vectors && awk -v OFS="\t" "{ print FILENAME, FNR, \$0 }" */*.tsv'

CREATE TABLE origins AS
SELECT split_part(file, '.', 1) AS name, capacity, error_rate, other,
       CASE WHEN system = 'redisbloom' THEN 'redis'
            WHEN version LIKE 'pybloom_live 4%' THEN 'pybloom4'
            WHEN system = 'pybloom' THEN 'pybloom3'
            WHEN other LIKE 'form=V2%' THEN 'spark_v2' ELSE system END AS format,
       CASE type WHEN 'string' THEN 'text' WHEN 'bytes_hex' THEN 'bytea'
                 WHEN 'int32' THEN 'int4' ELSE 'int8' END::regtype AS key_type,
       iterators, chunks, keys, answers, members
FROM vectors
JOIN (SELECT file, array_agg(iterator ORDER BY iterator) AS iterators,
             array_agg(decode(hex, 'hex') ORDER BY iterator) AS chunks
      FROM files GROUP BY file) dumps USING (file)
JOIN (SELECT file AS tsv, array_agg(key ORDER BY line) AS keys,
             array_agg(answer ORDER BY line) AS answers,
             array_agg(key ORDER BY line) FILTER (WHERE added) AS members
      FROM probes GROUP BY file) lists ON tsv = split_part(file, '.', 1) || '.tsv';

CREATE FUNCTION unhex(keys text[]) RETURNS bytea[]
RETURN ARRAY(SELECT decode(key, 'hex') FROM unnest(keys) key);

CREATE FUNCTION answers_of(f bloomfilter, type regtype, keys text[]) RETURNS bool[]
RETURN CASE type WHEN 'text'::regtype THEN bf_contains_each(f, keys)
                 WHEN 'bytea'::regtype THEN bf_contains_each(f, unhex(keys))
                 WHEN 'int4'::regtype THEN bf_contains_each(f, keys::int4[])
                 ELSE bf_contains_each(f, keys::int8[]) END;

CREATE FUNCTION chunks_of(f bloomfilter, format text) RETURNS bytea[]
RETURN CASE format WHEN 'redis' THEN ARRAY(SELECT data FROM bf_export_redis(f))
                   ELSE ARRAY[bf_export(f)] END;

CREATE TABLE filters AS
SELECT *, CASE format WHEN 'redis' THEN bf_import_redis(iterators, chunks, key_type)
                      ELSE bf_import(format, chunks[1], key_type) END AS f
FROM origins;

-- Only the three older Redis headers change on the way out.
SELECT format, count(*) AS filters,
       count(*) FILTER (WHERE answers_of(f, key_type, keys) = answers) AS same_answers,
       count(*) FILTER (WHERE answers_of(f::text::bloomfilter, key_type, keys) = answers) AS as_text,
       count(*) FILTER (WHERE chunks_of(f, format) = chunks) AS same_export,
       count(*) FILTER (WHERE starts_with(format, (bf_info(f)).kind)) AS same_kind
FROM filters GROUP BY format ORDER BY format;

SELECT name, length(chunks[1]) AS header, length((chunks_of(f, format))[1]) AS new_header,
       f = (SELECT bf_import_redis(array_agg(iterator), array_agg(data), key_type)
            FROM bf_export_redis(f)) AS same_filter
FROM filters WHERE name LIKE '%legacy%' ORDER BY name;

-- One key at a time, and as text whatever the key type.
SELECT count(*) AS probes, count(*) FILTER (WHERE (f @> key) <> answer) AS wrong
FROM filters, unnest(keys, answers) AS probe(key, answer) WHERE key_type <> 'bytea'::regtype;

-- The same keys give the origin's bytes, unless it used a sizing or a variant that is not today's.
-- One origin was overfilled on purpose.
SET bloomfilter.allow_overfull = on;
CREATE TABLE rebuilt AS
SELECT name, f = CASE key_type WHEN 'bytea'::regtype THEN bf_add_all(empty, unhex(members))
                               ELSE (SELECT bf_add_agg(empty, key) FROM unnest(members) key)
                 END AS same
FROM filters,
     bf_create_for(format, capacity, error_rate, key_type,
                   coalesce(substring(other FROM '(?:mode|expansion)=(\d)')::int, 0)) AS empty;
RESET bloomfilter.allow_overfull;
SELECT count(*) FROM rebuilt WHERE same;
SELECT name FROM rebuilt WHERE NOT same ORDER BY name;

-- The estimates are near the truth.
SELECT name, (bf_info(f)).cardinality, cardinality(members)
FROM filters WHERE abs(bf_cardinality(f) - cardinality(members)) > 0.12 * cardinality(members);

DROP TABLE vectors, files, probes, origins, filters, rebuilt;
DROP FUNCTION answers_of, chunks_of, unhex;
