/*
 * Adds to a transactional filter, and probes it. Such a filter acts like a unique index under
 * ON CONFLICT DO NOTHING. It holds a key if the key is pending (pending.h) or in its bits.
 */
#ifndef BF_NAMED_PENDING_ADDS_H
#define BF_NAMED_PENDING_ADDS_H

#include "named/layers/header.h"

void bf_transactional_add(BfNamed *named, const BfHash *hashes, int count, bool *is_new);

/* Finds the keys of our own transaction and of all that have committed. */
void bf_transactional_test(BfNamed *named, const BfHash *hashes, int count, bool *found);

/* Counts the pending keys that a probe would find, but for those that the bits hold too. */
uint64 bf_count_pending(BfNamed *named);

/* Gives a rough count, which reads only a few pages. */
uint64 bf_estimate_pending(BfNamed *named);

#endif
