# A scan that probes ahead still sees another session's add: after a fetch, and after a wait.

setup
{
	CREATE TABLE visits AS SELECT generate_series(1, 5000) AS id;
	CREATE TABLE queue (id int PRIMARY KEY);
	SELECT bf.reserve('f', 1e-9, 2), bf.madd('f', ARRAY[2000, 4000]);
}
teardown { DROP TABLE visits, queue, f; }

session reader
step declare { BEGIN; DECLARE found CURSOR FOR SELECT id FROM visits WHERE bf.exists('f', id); }
step fetch { FETCH found; }
step commit { COMMIT; }
step wait_in_output { SELECT id, pg_advisory_xact_lock(1) FROM visits WHERE bf.exists('f', id); }
step wait_in_clause
{
	SELECT id FROM visits
	WHERE bf.exists('f', id) AND (SELECT id = 2001 FROM pg_advisory_xact_lock(1 + 0 * id));
}
step wait_in_insert
{
	INSERT INTO queue SELECT id FROM visits WHERE bf.exists('f', id) ON CONFLICT DO NOTHING RETURNING id;
}
step probe_no_row { SELECT id FROM visits WHERE id + 0 < 0 AND bf.exists('f', id); }

session writer
step insert { BEGIN; INSERT INTO queue VALUES (2000); }
step clear { BEGIN; SELECT bf.clear('f'); }
step finish { COMMIT; }
step lock { SELECT pg_advisory_lock(1); }
step add { SELECT bf.add('f', 2001); }
step unlock { SELECT pg_advisory_unlock(1); }

permutation declare fetch add fetch commit
permutation lock wait_in_output add unlock
permutation lock wait_in_clause add unlock
permutation insert wait_in_insert add finish

# Planning does not wait for the filter's lock.
permutation clear probe_no_row finish
