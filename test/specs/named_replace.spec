# Clearing, dropping and swapping are transactional, and callers that waited find the outcome.

setup
{
	SELECT bf.reserve('f', 1e-9, 10), bf.reserve('next', 1e-9, 1000);
	SELECT bf.add('f', 'old'), bf.add('next', 'next');
}
teardown { DROP TABLE IF EXISTS f, next; }

session a
setup { BEGIN; }
step a_clear { SELECT FROM bf.clear('f'); }
step a_drop { SELECT bf.drop('f'); }
step a_swap { DROP TABLE f; ALTER TABLE next RENAME TO f; }
step a_add { SELECT bf.add('f', 'a'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin { BEGIN; }
step b_add { SELECT bf.add('f', 'b'); }
step b_probe { SELECT bf.mexists('f', ARRAY['old', 'next', 'a', 'b']); }
step b_drop { SELECT bf.drop('f'); }
step b_commit { COMMIT; }

permutation b_probe a_clear a_add b_add a_commit b_probe
permutation b_probe a_clear a_add b_add a_rollback b_probe
permutation b_probe a_drop b_add a_commit b_probe
permutation b_probe a_drop b_add a_rollback b_probe
permutation a_drop b_drop a_commit
permutation b_probe a_swap b_probe a_commit
permutation b_probe a_swap b_add a_commit b_probe
permutation b_probe a_swap b_probe a_rollback

# A transaction that has used the filter keeps it until it ends.
permutation b_begin b_add a_clear b_probe b_commit a_commit b_probe
permutation b_begin b_probe a_swap b_probe b_commit a_commit b_probe
