-- Loads a list from the client's disk into a named filter:
--
--     psql -q -v list=hosts.txt.gz -v strip=hosts -v filter=blocked -f load_list.sql
--
-- The optional variables are strip (none, comments, hosts or adblock), field, delimiter, replace,
-- error_rate and capacity. The page docs/blacklist.md explains them. Only the last step touches
-- the filter. The keys stay in the temporary table list_keys. The client needs bash, perl and gzip.

\set list_on_error_stop :ON_ERROR_STOP
\set ON_ERROR_STOP on

DO $$ BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS pg_temp.list_lines, pg_temp.list_head, pg_temp.list_rows, pg_temp.list_keys;
END $$;

-- A check calls this for each fault that it selects. It counts the calls so as to print no result.
CREATE OR REPLACE FUNCTION pg_temp.list_refuse(problem text, remedy text) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN RAISE '%', problem USING HINT = remedy; END $$;

-- A line may be long, and may have characters that the terminal obeys or cannot show.
CREATE OR REPLACE FUNCTION pg_temp.list_show(line text) RETURNS text
RETURN to_json(regexp_replace(left(line, 80) || CASE WHEN length(line) > 80 THEN '...' ELSE '' END,
    CASE pg_client_encoding() WHEN 'UTF8' THEN E'[\\x7f-\\x9f]' ELSE '[^[:ascii:]]' END, '?', 'g'));

-- Step 1: check the variables. One that is empty counts as not set.

\if :{?strip} \set list_strip :strip \else \set list_strip '' \endif
\if :{?field} \set list_field :field \else \set list_field '' \endif
\if :{?delimiter} \set list_delimiter :delimiter \else \set list_delimiter '' \endif
\if :{?replace} \set list_replace :replace \else \set list_replace '' \endif
\if :{?error_rate} \set list_error_rate :error_rate \else \set list_error_rate '' \endif
\if :{?capacity} \set list_capacity :capacity \else \set list_capacity '' \endif

SELECT count(pg_temp.list_refuse(problem, remedy)) FROM (VALUES
    (NOT (:{?list} AND :{?filter}), 'the file or the filter is not named',
     'Set the psql variables list and filter.'),
    (:'list_strip' !~ '^(|none|comments|hosts|adblock)$', 'strip has an unknown value',
     'Set strip=none, strip=comments, strip=hosts or strip=adblock.'),
    (:'list_replace' !~* '^(|on|off|true|false|yes|no|1|0)$', 'replace has an unknown value',
     'Set replace=on or replace=off.'),
    (:'list_field' <> '' AND :'list_strip' IN ('hosts', 'adblock'), 'that kind of file has no fields',
     'Set either strip or field.'),
    (:'list_field' = '' AND :'list_delimiter' <> '', 'delimiter is set, but field is not',
     'Set field to the number or the name of the field that holds the keys.'),
    (:'list_delimiter' !~ E'^(|tab|[\t !#-/:-@[-`{-~])$', 'delimiter has an unknown value',
     'Set delimiter to tab, a space, or one ASCII punctuation mark other than the double quote.')
) AS checks (is_wrong, problem, remedy) WHERE is_wrong \gset list_

-- A row is no comment for starting with an empty field, or with a spreadsheet's #N/A or #REF!.
SELECT mode, mode = 'field' AS has_fields, mode IN ('hosts', 'adblock') AS has_hosts,
       :'list_strip' = 'none' AS is_verbatim, delimiter, delimiter = E'\t' AS has_tabs,
       E'\\u' || lpad(to_hex(ascii(delimiter)), 4, '0') AS delimiter_pattern,
       CASE WHEN :'list_strip' = 'none' THEN '^$'
            WHEN :'list_field' IN ('', '1') THEN '^([#!;]|//)'
            ELSE format('^(?!#N/A|#[A-Z/0]+[!?])([%s]|//)', replace('#!;', delimiter, '')) END AS comment_line
FROM coalesce(CASE WHEN :'list_field' <> '' THEN 'field' END, nullif(:'list_strip', ''), 'plain') mode,
     coalesce(nullif(replace(:'list_delimiter', 'tab', E'\t'), ''), ',') delimiter \gset list_

-- Step 2: read the file's lines.
--
-- A plain \copy would keep a byte order mark, interpret backslashes, end a line at a NUL byte and
-- stop at the line "\.", all without a word. So Perl first makes each line a quoted value. The
-- user's text reaches the shell and Perl in variables only, and so is never read as code.

\setenv LIST :list
\setenv LIST_MODE :list_mode
\setenv LIST_COMMENT :list_comment_line

-- A file of any other name may be gzipped too. With -f, gzip passes plain text through.
\set list_by_name '*.gz) gzip -cd;; *.bz2) bzip2 -cd;; *.xz) xz -cd;; *.zst) zstd -cdq;;'
\set list_unpack 'case $LIST in ' :list_by_name ' *) gzip -cdf;; esac <"$LIST"'

\set list_nul_error 'it is not UTF-8 text. It may be UTF-16, which iconv converts, or compressed.'
\set list_refuse_nul 'die "$ENV{LIST}: line $. has a NUL byte, so ' :list_nul_error '\\n" if /\\0/;'
\setenv LIST_END_LINES :list_refuse_nul's/\\r\\n?/\\n/g'

-- Padding is a byte order mark, or a space of any width. A tab that parts fields is not padding.
\set list_padding '\\xef\\xbb\\xbf'
\if :list_is_verbatim \else
    \set list_padding :list_padding '|[ \\f]|\\xc2\\xa0|\\xe2\\x80[\\x80-\\x8b\\xaf]|\\xe3\\x80\\x80'
    \if :list_has_tabs \else \set list_padding :list_padding '|\\t' \endif
\endif
\set list_trim 's/^(?:' :list_padding ')+//; s/(?:' :list_padding ')+$// if substr($_, -1) =~ /[^!-~]/;'

-- A quoted field may have line breaks, so a row goes on for as long as a quote is open.
\set list_is_row '$ENV{LIST_MODE} eq "field" && ($open || !/$ENV{LIST_COMMENT}/)'
\set list_follow_quotes '$was_open = $open; $open ^= tr/"// % 2 if /"/ && ' :list_is_row ';'
\set list_quote 's/"/""/g; $_ = qq($.,"$_) if !$was_open; $_ .= q(") if !$open || eof'
\setenv LIST_QUOTE_LINES :list_trim:list_follow_quotes:list_quote

-- Without pipefail, a truncated archive would pass for a shorter list.
\set list_shell 'set -o pipefail; export LC_ALL=C PERL_UNICODE=0; '
\setenv LIST_READER :list_shell:list_unpack' | perl -pe "$LIST_END_LINES" | perl -lpe "$LIST_QUOTE_LINES"'

CREATE TEMP TABLE list_lines (number bigint, line text COLLATE "C");
\copy pg_temp.list_lines FROM PROGRAM 'bash -c "$LIST_READER"' (FORMAT csv, ENCODING 'UTF8')
\set list_lines :ROW_COUNT

-- These are the first lines that are not comments.
CREATE TEMP TABLE list_head AS
SELECT * FROM pg_temp.list_lines WHERE line <> '' AND line !~ :'list_comment_line'
ORDER BY number LIMIT 1000;

-- Step 3: refuse a file whose lines would not give the keys that its publisher meant.

-- These patterns are for text in lower case.
\set list_comment '^([#!;]|//).*|[[:blank:]]+[#;].*'
\set list_address '([0-9]+([.][0-9]+){3}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*(%[a-z0-9]+)?)'
\set list_label '([a-z0-9_-]|[^[:ascii:]])+'
\set list_host '(' :list_label '[.])+([a-z]|[^[:ascii:]])(' :list_label ')?[.]?'
\set list_url '(([a-z][a-z0-9+.-]*:)?//[^/,;|]*|' :list_host '(:[0-9]+)?|)[/?#]|(data|magnet|mailto):'

\set list_web_page '^<(!doctype|!--|[?]xml|(html|head|body|title|meta|script|div|h1|p|br)[ />])'
\set list_json '^[[]?[{]("|$)|^[[]"|^"[^"]*": '
\set list_status '^[45][0-9][0-9]:? [a-z]|^(not found|forbidden|unauthorized|access denied)[.]?$'
\set list_error :list_status '|^(too many requests|rate limit |service unavailable|error code:)'
\set list_adblock_rule '^([|][|]|@@[|/]|[[]adblock|[a-z0-9,~-]+[.][a-z0-9.,~-]+#[@?$]?#)'
\set list_hosts_entry '^' :list_address '[[:blank:]]+(localhost|' :list_host ')'
\set list_network '^' :list_address '(/[0-9]{1,3}| ?- ?' :list_address ')([[:blank:],;#]|$)'
\set list_dns_rule '^([*][.]|(address|server|local)=/|local-(zone|data):)'
\set list_host_and_more '^[a-z0-9_-]+[.][a-z0-9_.-]+([,;|]|\t+[^\t #;])'
\set list_separated '\t|^(?!' :list_url ').*[,;|]'
\set list_spaced '^([0-9a-f]{16,}|[^ :/]+@[^ :/]+)[: ]|^[^ ]+[.][^ ]+ |^[0-9]+ +[^ ]+[.]'

-- Each kind of file has a sign. One line anywhere is proof of some; the others must show in most
-- of the first lines. With the wrong delimiter, field=1 would be the whole line, so it is checked too.
WITH all_signs (rank, modes, kind, proof, in_most, remedy) AS (VALUES
    (1, '{plain,comments,hosts,adblock,field}'::text[], 'a web page', :'list_web_page', NULL,
     'Download the list again.'),
    (2, '{plain,comments,hosts,adblock,field}', 'JSON', NULL, :'list_json',
     'Download the list again, as text or CSV.'),
    (3, '{plain,comments,hosts,adblock,field}', 'an error message', NULL, :'list_error',
     'Download the list again.'),
    (4, '{plain,comments,hosts,field=1}', 'an Adblock rule', :'list_adblock_rule', NULL,
     'Set strip=adblock to load the blocked hosts.'),
    (5, '{plain,comments,field=1}', 'an entry of a hosts file', :'list_hosts_entry', NULL,
     'Set strip=hosts to load the names.'),
    (6, '{plain,comments}', 'a network', :'list_network', NULL,
     'A filter would find no address inside it. Keep networks in a cidr column, with a GiST index.'),
    (7, '{plain,comments}', 'a wildcard, or a rule for a DNS server', NULL, :'list_dns_rule',
     'A filter finds only equal text, so use a list of plain names.'),
    (8, '{plain,comments,field=1}', 'several fields',
     :'list_host_and_more', :'list_separated' || '|' || :'list_spaced',
     'Set field to the number or the name of the field that holds the keys, and delimiter=%L.'),
    (9, '{plain,comments}', 'a quoted field', '^".*[.,].*"$', '^".+"$',
     'Set field=1, or set field to the name in the header.'),
    (10, '{plain,field=1}', 'a comment', :'list_comment', NULL,
     'Set strip=comments, and no field, to drop the comments.')
), signs AS (
    SELECT * FROM all_signs
    WHERE modes && ARRAY[:'list_mode', 'field=' || :'list_field'] AND NOT :'list_is_verbatim'
), suspects AS (
    TABLE pg_temp.list_head UNION
    (SELECT * FROM pg_temp.list_lines WHERE :'list_mode' IN ('plain', 'comments', 'hosts')
     AND lower(line) ~ (SELECT string_agg(proof, '|') FROM signs) LIMIT 1000)
), found AS (
    SELECT kind, remedy, min(number) AS number
    FROM signs, suspects, lower(CASE
        WHEN 'field' = ANY (modes) THEN line
        WHEN :'list_has_fields' THEN btrim(split_part(split_part(line, '"', 1), :'list_delimiter', 1))
        WHEN kind = 'a comment' THEN line
        ELSE regexp_replace(line, :'list_comment', '') END) AS key
    WHERE key ~ proof OR key ~ in_most
    GROUP BY rank, kind, remedy
    HAVING bool_or(key ~ proof) OR count(*) > (SELECT count(*) / 2 FROM pg_temp.list_head)
    ORDER BY rank LIMIT 1
)
SELECT count(pg_temp.list_refuse(
    format('line %s looks like %s: %s', number, kind, pg_temp.list_show(line)),
    format(remedy || ' To take the text as it stands, set strip=none.', replace(mark, E'\t', 'tab'))))
FROM found JOIN suspects USING (number),
     coalesce(substring(line, E'[\t,;|]'), substring(line, '[ :]')) AS mark \gset list_

-- Step 4: take the keys from the lines.

\if :list_has_hosts
    \set list_hosts_line '^' :list_address '[[:blank:]]|^(?![_-])' :list_host '([[:blank:]]+#|$)'
    SELECT count(pg_temp.list_refuse(
        CASE :'list_mode' WHEN 'hosts' THEN 'this is not a hosts file' ELSE 'these are not Adblock rules' END,
        'Set strip=hosts, strip=adblock, strip=comments or field to suit the file. A plain list needs neither.'))
    WHERE EXISTS (TABLE pg_temp.list_head) AND NOT CASE :'list_mode'
        WHEN 'adblock' THEN EXISTS (SELECT FROM pg_temp.list_lines WHERE lower(line) ~ :'list_adblock_rule')
        ELSE EXISTS (SELECT FROM pg_temp.list_lines WHERE lower(line) ~ :'list_hosts_entry')
             AND (SELECT avg((lower(line) ~ :'list_hosts_line')::int) > 0.5 FROM pg_temp.list_head)
    END \gset list_

    -- A rule gives a key if it blocks a whole host. Other options, such as domain= and script,
    -- narrow it. Rules may be mixed with hosts entries and bare names. A name with no dot is local.
    \set list_option '(third-party|3p|all|document|doc|popup|important)'
    \set list_target '[|][|]?' :list_label '([.]' :list_label ')+([.]?\\^[|]?|/)?'
    \set list_block '^' :list_target '([$]' :list_option '(,' :list_option ')*)?$'
    \set list_exception '^@@' :list_target '([$]important)?$'
    \set list_local '[.]local(host|domain[0-9]?)$|^(0[.]0[.]0[.]0|127[.]0[.]0[.]1)$'

    -- The planner cannot estimate these patterns, so small sets are looked up in jsonb, not joined.
    CREATE TEMP TABLE list_keys AS
    WITH lines AS NOT MATERIALIZED (SELECT number, lower(line) AS line FROM pg_temp.list_lines),
    words AS (
        SELECT number, string_to_table(split_part(translate(line, E'\t;!', ' ##'), '#', 1), ' ') AS word
        FROM lines WHERE line ~ :'list_hosts_line'
    ), rules AS NOT MATERIALIZED (
        SELECT *, line LIKE '%$%important%' AS is_important,
               rtrim(split_part(translate(ltrim(line, '@|'), '/$', '^^'), '^', 1), '.') AS host
        FROM lines WHERE :'list_mode' = 'adblock' AND NOT (
            SELECT coalesce(jsonb_object_agg(left(line, -length('$badfilter')), true), '{}')
            FROM lines WHERE line LIKE '%badfilter') ? line
    ), blocks (number, key, is_important) AS (
        SELECT number, rtrim(word, '.'), false FROM words WHERE word ~ ('^' || :'list_host' || '$')
        UNION ALL SELECT number, host, is_important FROM rules WHERE line ~ :'list_block'
    ), exceptions AS MATERIALIZED (
        SELECT jsonb_object_agg(host, is_important ORDER BY is_important) AS by_host
        FROM rules WHERE line LIKE '@@%' AND line ~ :'list_exception'
    )
    -- An exception covers subdomains too. An important rule yields only to an important exception.
    SELECT number, key FROM blocks, exceptions
    WHERE key !~ :'list_local' AND (by_host IS NULL OR NOT EXISTS (
        SELECT FROM string_to_array(key, '.') AS labels, generate_subscripts(labels, 1) AS i
        WHERE (by_host -> array_to_string(labels[i:], '.'))::bool >= is_important));

\elif :list_has_fields
    -- The header is the first row, or a comment above it that has as many fields.
    \set list_between_fields :list_delimiter_pattern '(?=[^"]*("[^"]*"[^"]*)*$)'
    \set list_no_fields '^[ ' :list_delimiter_pattern ']*$'
    WITH first AS (
        SELECT *, cardinality(regexp_split_to_array(line, :'list_between_fields')) AS width
        FROM pg_temp.list_head WHERE line !~ :'list_no_fields' ORDER BY number LIMIT 1
    ), named AS (
        SELECT above.number, place FROM first, pg_temp.list_lines above,
             regexp_split_to_array(regexp_replace(above.line, :'list_comment_line' || '+ *', ''),
                                   :'list_between_fields') AS names,
             unnest(names) WITH ORDINALITY AS fields (name, place)
        WHERE above.number <= (SELECT number FROM first) AND cardinality(names) = width
          AND lower(btrim(name, E' \t"')) = lower(:'list_field' COLLATE "C") AND :'list_field' !~ '^[0-9]+$'
    ), choice AS (
        SELECT coalesce(max(number), 0) AS header, coalesce(substring(:'list_field', '^[0-9]{1,9}$')::int,
               CASE count(DISTINCT place) WHEN 1 THEN min(place) END, 0) AS place FROM named
    )
    SELECT header, 'field_' || place AS column, width, number AS first_row, CASE
        WHEN number IS NULL THEN pg_temp.list_refuse('the list has no keys', 'Download the list again.')
        WHEN place NOT BETWEEN 1 AND width THEN pg_temp.list_refuse(
            format('field=%s does not name exactly one of the %s fields of line %s: %s',
                   :'list_field', width, number, pg_temp.list_show(line)),
            'Check field and delimiter. Fields are counted from 1. If this line is a title, put # before it.')
        END AS faults
    FROM choice LEFT JOIN first ON true \gset list_

    -- COPY takes a quote in the middle of a field as an opening one, and would swallow the next rows.
    \set list_is_data 'number > :list_header AND line !~ :''list_comment_line'' AND line !~ :''list_no_fields'''
    \set list_value '( *("[^"]*")+ *|[^"' :list_delimiter_pattern ']*)'
    SELECT count(pg_temp.list_refuse(
        format('line %s has a stray quote, or not the %s fields of line %s: %s',
               number, :list_width, :list_first_row, pg_temp.list_show(line)),
        'Check delimiter, and quote each field that has it or a quote inside. Put # before a title.'))
    FROM pg_temp.list_lines WHERE :list_is_data AND line !~
        ('^' || repeat(:'list_value' || :'list_delimiter_pattern', :list_width - 1) || :'list_value' || '$')
    \gset list_

    -- COPY must know the number of fields, and a pipe cannot be read twice. So the rows come back to
    -- a temporary file, without the escapes of COPY's text format, and are then read as CSV. If the
    -- last line, "end", does not arrive, the script is stopping, so the writer removes the file.
    SELECT string_agg(format('field_%s text COLLATE "C"', i), ', ' ORDER BY i) AS columns
    FROM generate_series(1, :list_width) AS i \gset list_
    CREATE TEMP TABLE list_rows (number bigint, :list_columns);
    \set list_spool `mktemp`
    \setenv LIST_SPOOL :list_spool
    \set list_unescape 's/\\\\(.)/$1 =~ tr{bfnrtv}{\\b\\f\\n\\r\\t\\x0b}r/ge;'
    \setenv LIST_WRITE_ROWS :list_unescape'$is_whole = s/^end\\n//; END { $? ||= !$is_whole }'
    \set list_clean_up 'trap ''rm -f "$LIST_SPOOL"'' HUP INT TERM ERR; '
    \setenv LIST_WRITER :list_shell:list_clean_up'perl -pe "$LIST_WRITE_ROWS" >"$LIST_SPOOL"'
    COPY (SELECT number || :'list_delimiter' || line FROM pg_temp.list_lines WHERE :list_is_data
          UNION ALL SELECT 'end')
    TO STDOUT (ENCODING 'UTF8') \g |bash -c "$LIST_WRITER"

    -- \copy expands no variables, so the whole command is put in one.
    \set list_copy '\\copy pg_temp.list_rows FROM PROGRAM ''exec <"$LIST_SPOOL" && rm "$LIST_SPOOL" && cat'''
    \set list_copy :list_copy ' (FORMAT csv, ENCODING ''UTF8'', DELIMITER ' :'list_delimiter' ')'
    :list_copy

    SELECT CASE WHEN :'list_is_verbatim' THEN '^$'
                WHEN getdatabaseencoding() <> 'UTF8' THEN '[[:blank:]]'
                ELSE E'[ \t\\u00a0\\u2000-\\u200b\\u202f\\u3000]' END AS blank \gset list_
    CREATE TEMP TABLE list_keys AS
    SELECT number, key FROM pg_temp.list_rows,
         regexp_replace(:list_column, format('^(%1$s)+|(%1$s)+$', :'list_blank'), '', 'g') AS key
    WHERE key <> '';
    DROP TABLE pg_temp.list_rows;

\else
    CREATE TEMP TABLE list_keys AS
    SELECT number,
           CASE :'list_mode' WHEN 'comments' THEN regexp_replace(line, :'list_comment', '') ELSE line END AS key
    FROM pg_temp.list_lines WHERE line <> '' AND line !~ :'list_comment_line';
\endif

-- A header that nobody named has the usual name of a column, or has such a word and stands above
-- addresses or numbers. Only the second is sure, and is dropped if the file is read as a table.
\set list_heading '(domain|host|hostname|site|website|url|uri|link|ip|address|e-?mail|hash|md5|sha1|sha256|'
\set list_heading :list_heading 'id|key|name|value|indicator|list)(e?s)?'
\set list_not_a_word '[.@/:]|^[0-9a-f-]+$'
WITH top AS (SELECT * FROM pg_temp.list_keys ORDER BY number LIMIT 100),
first AS (
    SELECT *, key ~* ('^' || :'list_heading' || '$') AS is_likely,
           key ~* ('(^|[^a-z])' || :'list_heading' || '($|[^a-z])') AND key !~* :'list_not_a_word' AND
           (SELECT bool_and(key ~* :'list_not_a_word') FROM top WHERE number > one.number) AS is_sure
    FROM (TABLE top ORDER BY number LIMIT 1) one
    WHERE NOT :'list_is_verbatim' AND NOT :'list_has_hosts' AND :'list_field' ~ '^[0-9]*$'
), dropped AS (
    DELETE FROM pg_temp.list_keys WHERE number = (SELECT number FROM first WHERE is_sure)
    AND :'list_has_fields' RETURNING number
)
SELECT count(pg_temp.list_refuse(
    format('line %s looks like a header: %s', number, pg_temp.list_show(key)),
    'Set field to the name of the column that holds the keys. If this line is a key, set strip=none.'))
FROM first WHERE (is_likely OR is_sure) AND NOT EXISTS (TABLE dropped) \gset list_

SELECT count(*) AS keys, count(DISTINCT number) AS used, :list_lines - count(DISTINCT number) AS skipped,
       (SELECT string_agg(pg_temp.list_show(key), ', ')
        FROM (SELECT key FROM pg_temp.list_keys ORDER BY number, key LIMIT 3) top) AS first_keys,
       CASE count(*) WHEN 0 THEN pg_temp.list_refuse('the list has no keys',
           'Download the list again, or check strip and field.') END AS faults
FROM pg_temp.list_keys \gset list_
ALTER TABLE pg_temp.list_keys DROP COLUMN number;
DROP TABLE pg_temp.list_lines, pg_temp.list_head;

-- Step 5: one statement makes or refills the filter, so it happens wholly or not at all.

SELECT to_regclass(:'filter') IS NOT NULL AS is_taken,
       nullif(:'list_replace', '')::bool IS TRUE AS may_replace \gset list_
\if :list_is_taken
    SELECT count(pg_temp.list_refuse(format('%s already exists', :'filter'),
        'Set replace=on to replace the keys of a filter, or choose another name.'))
    WHERE NOT :'list_may_replace' \gset list_

    -- The filter keeps its capacity unless another is given, or the list has outgrown it.
    SELECT bf.reload(:'filter', 'TABLE pg_temp.list_keys', greatest(:list_keys, capacity),
                     nullif(:'list_error_rate', '')::float8) AS loaded
    FROM coalesce(nullif(:'list_capacity', '')::bigint,
                  (SELECT reserved FROM bf.filters WHERE name = to_regclass(:'filter')::text)) AS capacity
    \gset list_
\else
    SELECT bf.load(:'filter', 'TABLE pg_temp.list_keys') AS loaded
    FROM bf.create(:'filter', greatest(:list_keys, nullif(:'list_capacity', '')::bigint),
                   coalesce(nullif(:'list_error_rate', '')::float8, 0.0001), key_type => 'text') \gset list_
\endif
\if :AUTOCOMMIT \else
    COMMIT;
\endif

\echo Loaded :list_loaded keys into :filter
\echo Lines: :list_used loaded, :list_skipped skipped
\echo First keys: :list_first_keys
\set ON_ERROR_STOP :list_on_error_stop
