-- Loads a list from the client's disk, one key a line, into a new named filter:
--
--     psql -q -v list=hosts.txt.gz -v filter=blocked -f load_list.sql
--
-- Optional variables are error_rate, capacity, and strip (comments or hosts). The page
-- docs/blacklist.md explains them. The keys stay in the temporary table list_keys.
--
-- A plain \copy would keep a byte order mark, interpret backslashes, end a line at a NUL byte and
-- stop at the line "\.", all without a word. So the file first goes through a short pipeline on
-- the client, which needs bash, perl and gzip.

\set list_on_error_stop :ON_ERROR_STOP
\set ON_ERROR_STOP on

\if :{?error_rate} \set list_error_rate :error_rate \else \set list_error_rate 0.0001 \endif
\if :{?capacity} \set list_capacity :capacity \else \set list_capacity 0 \endif
\if :{?strip} \set list_strip :strip \else \set list_strip '' \endif

SELECT :{?list} AND :{?filter} AND :'list_strip' IN ('', 'comments', 'hosts') AS usable,
       :'list_strip' IN ('comments', 'hosts') AS strip_comments,
       :'list_strip' = 'hosts' AS strip_hosts \gset list_
\if :list_usable \else
    DO $$ BEGIN
        RAISE 'set the psql variables list and filter, and optionally strip=comments or strip=hosts';
    END $$;
\endif

-- Step 1: read the whole file, so that any fault in it is found before the filter exists.

-- The shell gets the file's name in a variable, and so never reads it as a command.
\setenv LIST :list

-- A file of any other name may be gzipped too. With -f, gzip passes plain text through.
\set list_by_name '*.gz) gzip -cd;; *.bz2) bzip2 -cd;; *.xz) xz -cd;; *.zst) zstd -cdq;;'
\set list_unpack 'case $LIST in ' :list_by_name ' *) gzip -cdf;; esac <"$LIST"'

-- Perl applies these rules to the bytes, and PostgreSQL then checks that they are UTF-8. Padding
-- is a space, a tab, a form feed, a no-break or other Unicode space, or a byte order mark. Most
-- lines are visible ASCII alone, and skip the slow search for it.
\set list_nul_error 'it is not UTF-8 text. It may be UTF-16, which iconv converts, or compressed.'
\set list_refuse_nul 'die "$ENV{LIST}: line $. has a NUL byte, so ' :list_nul_error '\\n" if /\\0/;'
\set list_end_lines 's/\\r\\n?/\\n/g;'
\set list_padding '[ \\t\\f]|\\xc2\\xa0|\\xe2\\x80[\\x80-\\x8b\\xaf]|\\xe3\\x80\\x80|\\xef\\xbb\\xbf'
\set list_trim 's/^(?:' :list_padding ')+|(?:' :list_padding ')+$//gm if /[^!-~\\n]/;'
\set list_quote_as_csv 's/"/""/g; s/(.+)/"$1"/g;'
\setenv LIST_RULES :list_refuse_nul:list_end_lines:list_trim:list_quote_as_csv

-- Without pipefail, a truncated archive would pass for a shorter list.
\setenv LIST_READER 'set -o pipefail; ':list_unpack' | LC_ALL=C PERL_UNICODE=0 perl -pe "$LIST_RULES"'

SELECT to_regclass('pg_temp.list_keys') IS NOT NULL AS read_before \gset list_
\if :list_read_before
    DROP TABLE pg_temp.list_keys;
\endif
CREATE TEMP TABLE list_keys (key text COLLATE "C");
\copy pg_temp.list_keys FROM PROGRAM 'bash -c "$LIST_READER"' (FORMAT csv, ENCODING 'UTF8') WHERE key <> ''

-- Step 2: a key may look like a comment or a hosts entry, so strip those only on request.

\set list_comment '^([#!;]|//).*|[[:blank:]]+[#;].*'
\set list_address '[0-9]+([.][0-9]+){3}|[0-9a-fA-F:]*::[0-9a-fA-F:]*(%[[:alnum:]]+)?'
\set list_hosts_entry '^(' :list_address ')[[:blank:]]+[^#;[:blank:]]'

\if :list_strip_comments
    UPDATE pg_temp.list_keys SET key = regexp_replace(key, :'list_comment', '')
    WHERE key ~ :'list_comment';
    DELETE FROM pg_temp.list_keys WHERE key = '';
\endif
\if :list_strip_hosts
    WITH entries AS (DELETE FROM pg_temp.list_keys WHERE key ~ :'list_hosts_entry' RETURNING key)
    INSERT INTO pg_temp.list_keys
    SELECT unnest((regexp_split_to_array(split_part(key, '#', 1), '[[:blank:]]+'))[2:]) FROM entries;
\endif

SELECT count(*) AS keys, count(*) = 0 AS is_empty,
       count(*) FILTER (WHERE key ~ :'list_comment') AS comments,
       count(*) FILTER (WHERE key ~ :'list_hosts_entry') AS hosts
FROM pg_temp.list_keys \gset list_
SELECT :list_comments > 0 AS has_comments, :list_hosts > 0 AS has_hosts \gset list_

\if :list_is_empty
    DO $$ BEGIN RAISE 'the list has no keys'; END $$;
\endif
\if :list_has_comments
    \warn 'WARNING: lines that look like comments, or end in one:' :list_comments
    \warn 'Each whole line was taken as a key. To drop the comments, set strip=comments.'
\endif
\if :list_has_hosts
    \warn 'WARNING: lines that look like entries of a hosts file:' :list_hosts
    \warn 'Each whole line was taken as a key. To keep only the names, set strip=hosts.'
\endif

-- Step 3: one statement creates and loads the filter, so it is either whole or not there.

SELECT bf.load(:'filter', 'TABLE pg_temp.list_keys') AS loaded
FROM bf.create(:'filter', greatest(:'list_capacity'::bigint, :list_keys), :'list_error_rate',
               key_type => 'text') \gset list_
\if :AUTOCOMMIT \else
    COMMIT;
\endif

\echo Loaded :list_loaded keys into :filter
\set ON_ERROR_STOP :list_on_error_stop
