/*
 * Folding moves a pending key into the filter's bits, once its transaction has committed and every
 * snapshot sees it. It also drops the keys that were rolled back or have expired. Adds fold a
 * little as they go, and VACUUM folds everything.
 *
 * A key's bits are set before its entry is removed. So whoever misses a key among the pending ones,
 * and only then tests the bits, cannot miss it in both. The record that removes the entry also
 * counts the key, so it is counted exactly once.
 *
 * Each call here takes the locks that it needs, except the writers' lock, without which no bit may
 * be set.
 */
#ifndef BF_NAMED_PENDING_FOLD_H
#define BF_NAMED_PENDING_FOLD_H

#include "named/pending/store.h"

/* Does an add's share of the work, if that is worthwhile and nobody else is at it. */
void bf_fold_for_add(BfNamed *named, uint64 route, int keys_to_add);

/* Folds the bucket of this route, and some beside it. */
void bf_fold_near(BfNamed *named, uint64 route);

void bf_fold_all(BfNamed *named);

/* Leaves no aborted entry, and no transaction ID older than the horizon. It sets no bit. */
void bf_freeze_pending(BfNamed *named, TransactionId horizon);

/*
 * Sets and counts all pending keys of `from` in the generation that `to` is building. Whoever sees
 * that will see those keys too, so they need not be old. Their entries stay.
 */
void bf_fold_into(BfNamed *from, BfNamed *to);

/* Notes, in our copy of the tally, that this transaction's keys can no longer be told from others.
 */
void bf_note_folded(BfHeader *header, TransactionId xid);

/*
 * On a standby, raises if keys that the handle's snapshot must not see may have been folded. The
 * primary knows of a standby's snapshots only if hot_standby_feedback is on.
 */
void bf_check_not_folded_since_snapshot(BfNamed *named);

#endif
