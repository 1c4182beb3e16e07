# A join that uses a bf_keys index gives the rows, the waits and the conflicts of one that does not.

setup
{
	CREATE TABLE listed (key int PRIMARY KEY);
	INSERT INTO listed VALUES (1), (2);
	INSERT INTO listed SELECT generate_series(10001, 15000);
	CREATE INDEX f ON listed USING bf_keys (key) WITH (error_rate = 1e-9);
	CREATE TABLE visits AS SELECT i AS id, i AS key, 0 AS marks FROM generate_series(1, 2000) i;
	ANALYZE listed, visits;

	CREATE FUNCTION ruled_out(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
	DECLARE
		plan jsonb;
	BEGIN
		EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
		RETURN jsonb_path_query_array(plan, 'strict $.**."Rows Ruled Out"', silent => true);
	END $$;
}
teardown { DROP TABLE listed, visits; DROP FUNCTION ruled_out; }

session writer
step w_begin { BEGIN; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM visits; }
step w_list { INSERT INTO listed VALUES (3); }
step w_unlist { DELETE FROM listed WHERE key = 1; }
step w_touch { UPDATE visits SET marks = 10, key = CASE id WHEN 2 THEN 4 WHEN 3 THEN 1 ELSE key END WHERE id <= 4; }
step w_vacuum { VACUUM listed; }
step w_reindex { REINDEX INDEX f; }
step w_commit { COMMIT; }

session reader
setup
{
	SET enable_hashjoin = off;
	SET enable_mergejoin = off;
	PREPARE hits AS SELECT id FROM visits JOIN listed USING (key) ORDER BY id;
}
step r_plan { SELECT ruled_out('EXECUTE hits'); }
step r_hits { EXECUTE hits; }
step r_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step r_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step r_mark_hits { SELECT ruled_out('UPDATE visits v SET marks = marks + 1 FROM listed l WHERE l.key = v.key'); }
step r_mark_others { SELECT ruled_out('UPDATE visits v SET marks = marks + 1 WHERE NOT EXISTS (SELECT FROM listed l WHERE l.key = v.key)'); }
step r_visit { INSERT INTO visits VALUES (0, 0, 0); }
step r_marks { SELECT * FROM visits WHERE id <= 5 ORDER BY id; }
step r_commit { COMMIT; }
teardown { DEALLOCATE hits; }

# An old snapshot keeps a deleted row through a VACUUM and a rebuild, and does not see a new one.
permutation r_snapshot w_unlist w_list w_vacuum w_reindex r_plan r_hits r_commit r_hits

# A row that was updated meanwhile is joined again, as it is now.
permutation w_begin w_touch r_mark_hits w_commit r_marks
permutation w_begin w_touch r_mark_others w_commit r_marks

# The reader did not see key 3, nor the writer the new visit, so only one of them may commit.
permutation r_plan r_serializable w_serializable r_hits w_list r_visit w_commit r_commit

# A prepared plan does not wait for an index that is being rebuilt. A rebuild that finds the table's
# statistics out of date discards the plan, and planning does wait, so the VACUUM settles those first.
permutation w_vacuum r_plan w_begin w_reindex r_plan r_hits w_commit r_plan
