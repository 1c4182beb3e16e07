# Loads and reloads, beside transactions that have one snapshot and beside each other.

setup
{
	CREATE TABLE source AS SELECT 1 AS key;
	SELECT bf.create('f', 100, 1e-9), bf.add('f', 0);
}
teardown { DROP TABLE f, source; }

session a
setup { BEGIN; }
step a_add { INSERT INTO source SELECT 2 WHERE bf.add('f', 2); }
step a_load { SELECT bf.load('f', 'SELECT generate_series(2, 2000)'); }
step a_reload { SELECT bf.reload('f', 'SELECT ''text'''); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step b_add { SELECT bf.add('f', 2); }
step b_load { SELECT bf.load('f', 'SELECT generate_series(3, 3000)'); }
step b_reload { SELECT bf.reload('f', 'TABLE source'); }
step b_probe { SELECT bf.mexists('f', ARRAY[0, 1, 2, 3000]), bf.card('f'); }
step b_rollback { ROLLBACK; }

# A reload reads its source only after the adds that it has waited for, and so keeps their keys.
permutation a_add b_reload a_commit b_probe

# With an older snapshot it cannot see their rows, nor those of a load.
permutation b_repeatable_read a_add b_reload a_commit b_rollback b_probe
permutation b_repeatable_read a_load a_commit b_reload b_rollback b_probe

# A probe sees every committed load, but an add cannot be told "not new" because of a later one.
permutation b_repeatable_read a_load b_probe a_commit b_probe b_add b_rollback

# Nor can it if a load of its own has taken such keys over.
permutation b_repeatable_read a_add a_commit b_load b_add b_rollback
permutation b_repeatable_read a_load a_commit b_load b_add b_rollback

# Loads take turns, and the second has the keys of the first only if that commits.
permutation a_load b_load a_commit b_probe
permutation a_load b_load a_rollback b_probe

# An add that has waited for a reload must suit the new key type.
permutation a_reload b_probe b_add a_commit
permutation a_reload b_add a_rollback b_probe
