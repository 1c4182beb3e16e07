# A scan that probes ahead still sees another session's add: after a fetch, and after a wait.

setup
{
	CREATE TABLE visits AS SELECT generate_series(1, 5000) AS id;
	SELECT bf.reserve('f', 1e-9, 2), bf.madd('f', ARRAY[2000, 4000]);
}
teardown { DROP TABLE visits, f; }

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

session writer
step lock { SELECT pg_advisory_lock(1); }
step add { SELECT bf.add('f', 2001); }
step unlock { SELECT pg_advisory_unlock(1); }

permutation declare fetch add fetch commit
permutation lock wait_in_output add unlock
permutation lock wait_in_clause add unlock
