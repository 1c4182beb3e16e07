# A plain filter's adds are outside transactions: seen at once, kept after ROLLBACK, and never waited for.

setup { SELECT FROM bf.create('f', 4, 1e-9, transactional => false); }
teardown { DROP TABLE f; }

session a
setup { BEGIN; }
step a_add_1 { SELECT bf.add('f', 1); }
step a_add_2 { SELECT bf.add('f', 2); }
step a_grow { SELECT true = ALL (bf.madd('f', ARRAY(SELECT generate_series(1, 50)))) AS all_new; }
step a_load { SELECT bf.load('f', 'SELECT generate_series(1, 50)'); }
step a_small_load { SELECT bf.load('f', 'SELECT 2'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_add_1 { SELECT bf.add('f', 1); }
step b_add_2 { SELECT bf.add('f', 2); }
step b_grow { SELECT true = ALL (bf.madd('f', ARRAY(SELECT generate_series(51, 200)))) AS all_new; }
step b_probe { SELECT bf.mexists('f', ARRAY[1, 2, 50, 999]), bf.card('f'); }
step b_alter { SELECT FROM bf.alter('f', true); }
step b_reload { SELECT bf.reload('f', 'SELECT 999'); }
step b_commit { COMMIT; }

permutation b_probe a_add_1 b_probe b_add_1 a_rollback b_probe b_commit

# The order that would deadlock on a unique index.
permutation a_add_1 b_add_2 a_add_2 b_add_1 a_commit b_commit

# Growth holds no lock until commit, and is not undone.
permutation b_probe a_grow b_probe b_grow a_rollback b_probe b_commit

# A load is undone even here, and an add waits to learn that.
permutation b_probe a_load b_probe b_grow a_rollback b_probe b_commit

# A reload waits for the transaction of an add, whose rows its query may need.
permutation a_add_1 b_reload a_commit b_commit

# It does not drop keys that were committed after its snapshot, even if it has rebuilt the filter since.
permutation b_probe a_add_1 a_small_load a_commit b_alter b_reload b_commit
