# Every call that changes a named filter, on every sort of filter. Each pair has a filter of its own.
package Bloom::Changes;

use strict;
use warnings FATAL => 'all';

use Bloom::Test;
use Exporter 'import';

our @EXPORT = qw(define_cases $change_all differing_from all_are);

our $change_all = 'SELECT FROM cases, change(name);';

# The table "cases" gets each filter's name, its change, and its state if that is undone or done. At
# this error rate a filter finds exactly its keys. The condition chooses among the cases.
sub define_cases
{
	my ($node, $condition) = @_;

	return sql($node, <<'END' . 'DELETE FROM cases WHERE NOT (' . ($condition // 'true') . ')');
CREATE TABLE cases AS
WITH shapes (shape, capacity, options, old_keys) AS (VALUES
    ('growing',        250, '',                     '{[1,301)}'::int4multirange),
    ('growing_empty',  250, '',                     '{}'),
    ('fixed',         3000, ', nonscaling => true', '{[1,301)}'),
    ('fixed_empty',   3000, ', nonscaling => true', '{}'),
    ('expiring',       250, ', ttl => ''10 years''', '{[1,301)}')),
changes (call, shapes, statements, keeps, new_keys) AS (VALUES
    ('add',        '',          $$SELECT bf.madd(@, ARRAY(SELECT generate_series(401, 900)))$$, true, '{[401,901)}'::int4multirange),
    ('small_load', '',          $$SELECT bf.load(@, 'SELECT generate_series(401, 900)')$$, true, '{[401,901)}'),
    ('load',       '',          $$SELECT bf.load(@, 'SELECT generate_series(401, 1500)')$$, true, '{[401,1501)}'),
    ('flushes',    'growing$|expiring|fixed_',
                                $$SELECT bf.load(@, 'SELECT 401 + generate_series(0, 69999) / 70')$$, true, '{[401,1401)}'),
    ('loads',      '',          $$SELECT bf.load(@, 'SELECT generate_series(401, 450)');
                                  SELECT bf.load(@, 'SELECT 441 + generate_series(0, 1999) / 4');
                                  SELECT bf.add(@, 941);
                                  SELECT bf.load(@, 'SELECT 942 + generate_series(0, 1999) / 4')$$, true, '{[401,1442)}'),
    ('merge',      'fixed',     $$SELECT bf.merge(@, bf_agg(i, 3000, 1e-9)) FROM generate_series(401, 900) AS i$$, true, '{[401,901)}'),
    ('rows',       'fixed',     $$INSERT INTO # TABLE source$$, true, '{[401,901)}'),
    ('reload',     '',          $$SELECT bf.reload(@, 'SELECT generate_series(251, 900)')$$, false, '{[251,901)}'),
    ('resize',     '',          $$SELECT bf.reload(@, 'SELECT generate_series(251, 900)', 2000)$$, false, '{[251,901)}'),
    ('clear',      '(?<!empty)$', $$SELECT bf.clear(@); SELECT bf.add(@, 401)$$, false, '{[401,402)}'),
    ('alter',      '',          $$SELECT bf.alter(@, NOT (bf.try_options(@)).transactional)$$, true, '{}'))
SELECT name, call, shape, transactional,
       format('SELECT bf.create(%L, %s, 1e-9, %L%s)', name, capacity, transactional, options) AS creation,
       NOT isempty(old_keys) AS has_keys,
       replace(replace(replace(statements, 'source', 'source_' || transactional), '@', quote_literal(name)), '#', name) AS statements,
       concat_ws(' ', CASE WHEN call = 'add' AND NOT transactional THEN old_keys + new_keys ELSE old_keys END,
                 transactional, capacity) AS undone,
       concat_ws(' ', CASE WHEN keeps THEN old_keys + new_keys ELSE new_keys END,
                 transactional <> (call = 'alter'), CASE call WHEN 'resize' THEN 2000 ELSE capacity END) AS done
FROM shapes JOIN changes ON shape ~ shapes, unnest('{t,f}'::bool[]) AS transactional,
     concat_ws('_', call, shape, CASE WHEN NOT transactional THEN 'plain' END) AS name;

SELECT bf.create('source_' || transactional, 3000, 1e-9, transactional, nonscaling => true),
       bf.load('source_' || transactional, 'SELECT generate_series(401, 800)'),
       bf.madd('source_' || transactional, ARRAY(SELECT generate_series(801, 900)))
FROM unnest('{t,f}'::bool[]) AS transactional;

-- A transactional filter gets some keys in its bits, and some that are pending. A schema may be given.
CREATE FUNCTION make_filters(schema text DEFAULT 'public') RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    it cases;
BEGIN
    FOR it IN TABLE cases LOOP
        PERFORM bf.drop(it.name);
        EXECUTE replace(it.creation, it.name, schema || '.' || it.name);
        PERFORM bf.load(it.name, 'SELECT generate_series(1, 200)'), bf.madd(it.name, ARRAY(SELECT generate_series(201, 300)))
        WHERE it.has_keys;
    END LOOP;
END $$;

CREATE FUNCTION change(filter text) RETURNS void LANGUAGE plpgsql
SET maintenance_work_mem = '1MB' SET client_min_messages = warning AS $$
BEGIN
    EXECUTE (SELECT statements FROM cases WHERE name = filter);
END $$;

-- The count is shown only if it is wrong. After a union it is an estimate.
CREATE FUNCTION state(filter text) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' ', coalesce(range_agg(int4range(key, key + 1)), '{}'),
                     (bf.try_options(filter)).transactional, bf.try_reserved(filter),
                     CASE WHEN abs(bf.card(filter) - count(*)) > 10 * (filter ~ 'merge|rows')::int
                          THEN 'counted as ' || bf.card(filter) END)
    FROM unnest(array_positions(bf.mexists(filter, ARRAY(SELECT generate_series(1, 1550))), true)) AS key
$$;
END
}

# SQL that lists the filters whose state is not that of this column: "undone" or "done".
sub differing_from
{
	my ($column, $condition) = @_;

	return "SELECT name, state, $column FROM (SELECT * FROM cases WHERE " . ($condition // 'true')
	  . " OFFSET 0) AS chosen, state(name) WHERE state <> $column;";
}

sub all_are
{
	my ($column, $node, $test_name, $condition) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return finds_nothing($node, differing_from($column, $condition), $test_name);
}

1;
