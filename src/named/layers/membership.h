/* Sets and tests keys in the layers of an open filter, given the keys' hashes. */
#ifndef BF_NAMED_LAYERS_MEMBERSHIP_H
#define BF_NAMED_LAYERS_MEMBERSHIP_H

#include "named/layers/header.h"

/* Among all concurrent adds of one key, and its repeats in this call, only the first is new. */
void bf_layers_add(BfNamed *named, const BfHash *hashes, int count, bool *is_new);

/* Takes the structure lock in share mode, with a current layer whose period new keys belong to. */
void bf_lock_structure_to_add(BfNamed *named);

/* How many of the oldest layers will never take another key, and so need only be tested once. */
static inline int
bf_layers_sealed_for_good(const BfNamed *named)
{
	return named->header.ttl > 0 ? 0 : named->header.current;
}

/*
 * For a caller that has found no room for this key, and holds no structure lock. Afterwards there
 * is room, unless the key is present or others are quicker. Raises if the filter is full for good.
 */
void bf_named_make_room(BfNamed *named, BfHash hash);

/*
 * These two trust named->header, so the caller must hold the structure lock, or else check
 * afterwards that the header is still current. `for_add` notes the WAL that the answers rely on.
 */
void bf_layers_test(BfNamed *named, const BfHash *hashes, int count, bool *found, bool for_add);
bool bf_layers_test_one(BfNamed *named, BfHash hash);

/* How many keys bf_layers_test() sorts and tests together. More than that gain nothing. */
int bf_probe_window(const BfNamed *named);

/* Starts fetching what bf_layers_test_one() will read first, if that is likely to be in memory. */
void bf_named_prefetch(const BfNamed *named, BfHash hash);

#endif
