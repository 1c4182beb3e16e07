/* Sets and tests keys in the layers of an open filter, given the keys' hashes. */
#ifndef BF_NAMED_LAYERS_MEMBERSHIP_H
#define BF_NAMED_LAYERS_MEMBERSHIP_H

#include "named/layers/header.h"

/* Among all concurrent adds of one key, and its repeats in this call, only the first is new. */
void bf_layers_add(BfNamed *named, const BfHash *hashes, int count, bool *is_new);

/* Does the same only while that period is the current one, and returns whether it added all. */
bool bf_layers_add_in_period(BfNamed *named, int64 period, const BfHash *hashes, int count,
							 bool *is_new);

/* Takes the structure lock in share mode. If an expiring filter's period is over, begins one first.
 */
void bf_lock_structure_to_add(BfNamed *named);

/* After an add under the structure lock: how many layers its other keys need not be tested in
 * again.
 */
int bf_layers_known_after_add(const BfNamed *named);

/*
 * For a caller that has found no room for this key, and holds no structure lock. Afterwards there
 * is room, unless the key is present or others are quicker. Raises if the filter is full for good.
 */
void bf_named_make_room(BfNamed *named, BfHash hash);

/* These two look in the layers of named->header, so the caller must have brought it up to date. */
void bf_layers_test(BfNamed *named, const BfHash *hashes, int count, bool *found);
bool bf_layers_test_one(BfNamed *named, BfHash hash);

/* How many keys bf_layers_test() sorts and tests together. A caller gains nothing by giving more.
 */
int bf_probe_window(const BfNamed *named);

/* Starts fetching what bf_layers_test_one() will read first, if that is likely to be in memory. */
void bf_named_prefetch(const BfNamed *named, BfHash hash);

/* If the filter has gained a layer or its key family, reads its header again and returns true. */
bool bf_named_is_stale(BfNamed *named);

#endif
