/* Keeps a transaction that is bound to fail from committing on some of its shards first. */
#ifndef BF_SHARD_COMMIT_H
#define BF_SHARD_COMMIT_H

/* Notes that this transaction has changed the shard of a foreign table, and so has connected. */
void bf_check_shard_at_commit(Oid table);

#endif
