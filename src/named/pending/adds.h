/* The adds that involve pending keys. For both, the caller holds the writers' lock. */
#ifndef BF_NAMED_PENDING_ADDS_H
#define BF_NAMED_PENDING_ADDS_H

#include "named/layers/header.h"

/* Adds keys as pending ones, and so acts like a unique index under ON CONFLICT DO NOTHING. */
void bf_pending_add(BfNamed *named, const BfHash *hashes, int count, bool *is_new);

/* Sets the bits at once, in a plain filter that has pending keys from a small load. */
void bf_add_beside_pending(BfNamed *named, const BfHash *hashes, int count, bool *is_new);

/* Raises if the transaction has one snapshot, and others have committed keys since that. */
void bf_check_no_keys_since_snapshot(Relation relation);

#endif
