/*
 * Folding moves a pending key into the filter's bits, once its transaction has committed and every
 * snapshot sees it. It also drops the keys that were rolled back or have expired. Adds fold the
 * nodes that they have filled, and VACUUM folds everything.
 *
 * A key's bits are set before its entry is removed. So whoever misses a key among the pending ones,
 * and only then tests the bits, cannot miss it in both.
 */
#ifndef BF_NAMED_PENDING_FOLD_H
#define BF_NAMED_PENDING_FOLD_H

#include "named/pending/store.h"

/* Folds a list of BfUntidyNode, and a few nodes below each. Frees the list. */
void bf_fold_nodes(BfNamed *named, List *untidy);

/* Folds every root, and a few nodes below each. */
void bf_fold_roots(BfNamed *named);

/* Folds all that can be folded. */
void bf_fold_all(BfNamed *named);

/* Leaves no transaction ID older than the horizon in any entry. This cannot run out of room. */
void bf_freeze_pending(BfNamed *named, TransactionId horizon);

/* Copies what is still pending, with its transactions' IDs. Both filters must be ours alone. */
void bf_copy_pending(BfNamed *from, BfNamed *to);

/*
 * On a standby, raises if keys that the snapshot must not see may have been folded. The primary
 * knows of a standby's snapshots only if hot_standby_feedback is on.
 */
void bf_check_not_folded_since(BfNamed *named, Snapshot snapshot);

#endif
