-- Every object has a comment. Array types and the row types of relations take their parent's.
SELECT pg_describe_object(classid, objid, 0) AS lacks_a_comment
FROM pg_depend
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'bloomfilter') AND deptype = 'e'
  AND NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (classid, objid))
  AND NOT EXISTS (SELECT FROM pg_type WHERE oid = objid AND (typelem <> 0 OR typrelid <> 0));

-- Whatever works on values alone may go in an index, a generated column or a parallel plan.
SELECT proname, provolatile, proparallel FROM pg_proc
WHERE proname LIKE 'bf\_%' AND (provolatile <> 'i' OR proparallel <> 's') ORDER BY 1;
SELECT amvalidate(oid) FROM pg_opclass WHERE opcname = 'bloomfilter_ops';

-- Row estimates.
CREATE TABLE numbers AS SELECT generate_series(1, 10000) AS i;
ANALYZE numbers;
CREATE FUNCTION estimate(condition text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) SELECT FROM numbers WHERE ' || condition INTO plan;
    RETURN round((plan->0->'Plan'->>'Plan Rows')::numeric, -2);
END $$;
SELECT shape, estimate(format(shape, f))
FROM (SELECT bf_agg(i) FROM numbers WHERE i <= 3000) a (f),
     unnest(ARRAY['bf_contains(%L, i)', '%L::bloomfilter @> i', 'i <@ %L::bloomfilter', 'NOT bf_contains(%L, i)',
                  'bf_contains((SELECT %L::bloomfilter), i)', 'bf_contains(bf_create(10), i)']) shape;

-- One call that would take minutes can be cancelled: each key is probed in 1,000 layers.
SELECT bf_add_all(bf_create_scalable(1, 1e-9, 1), ARRAY(SELECT generate_series(1, 1000))) AS layered \gset
\set VERBOSITY terse
SET statement_timeout = '200ms';
SELECT bf_add_all(:'layered', array_fill(1, '{5000000}'));
SELECT bf_contains_each(:'layered', array_fill(0, '{5000000}'));
RESET statement_timeout;

DROP TABLE numbers;
DROP FUNCTION estimate;
