# Creating a filter is transactional, and whoever comes second waits to learn its fate.

teardown { DROP TABLE IF EXISTS f; }

session a
setup { BEGIN; }
step a_add { SELECT bf.add('f', 'a'); }
step a_reserve { SELECT FROM bf.reserve('f', 1e-9, 777); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_add { SELECT bf.madd('f', ARRAY['b', 'c']); }
step b_reserve { SELECT FROM bf.reserve('f', 1e-9, 888); }
step b_probe { SELECT bf.exists('f', 'a'); }
step b_save { SAVEPOINT s; }
step b_undo { ROLLBACK TO s; }
step b_info { SELECT capacity, bf.card('f') FROM bf.info('f'); }
step b_end { COMMIT; }

permutation a_add b_add a_commit b_info b_end
permutation a_add b_add a_rollback b_info b_end
permutation a_reserve b_add a_commit b_info b_end
permutation a_reserve b_reserve a_commit b_end
permutation a_reserve b_reserve a_rollback b_info b_end

# That a filter was missing is not remembered.
permutation a_add b_save b_probe b_undo a_commit b_probe b_end
