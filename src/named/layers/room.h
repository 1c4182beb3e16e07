/*
 * The room in a named filter's current layer, and the counts in its header.
 *
 * A layer never takes more keys than its rate allows, whatever is cancelled or crashes. For that, a
 * call claims room before it sets any bit, and settles the claim afterwards. A call that is cut
 * short leaves its claim behind, and that covers the bits that it has set.
 */
#ifndef BF_NAMED_LAYERS_ROOM_H
#define BF_NAMED_LAYERS_ROOM_H

#include "named/layers/header.h"

/* These five need the structure lock, in either mode. */

/*
 * Locks the header's page, and reads its counts into named->header.tally. Nobody waits for another
 * page while holding this one, so the caller may hold others already.
 */
Buffer bf_tally_lock(BfNamed *named);

/* Adds the changed counts to a record that has begun, finishes that, and unlocks the page. */
void bf_tally_store(BfNamed *named, Buffer header_page, BfRecord *record);
void bf_tally_store_alone(BfNamed *named, Buffer header_page);

/* Returns how many of the wanted places it got, which may be none. */
uint64 bf_room_claim(BfNamed *named, uint64 wanted);

/* Ends the claim on `claimed` places, of which `added` now hold new keys. */
void bf_room_settle(BfNamed *named, uint64 claimed, uint64 added);

/*
 * Makes the current layer one that has room for keys of this period, unless the filter cannot grow.
 * This needs the exclusive structure lock.
 */
bool bf_room_open(BfNamed *named, int64 period);

/* Gives back what no key has used of the claims that were left behind. It needs that lock too. */
void bf_shrink_old_claims(BfNamed *named);

__attribute__((noreturn)) void bf_refuse_full_filter(const BfNamed *named);

/* Counts the keys of a non-scaling filter after a union, and raises if they are too many. */
void bf_count_union(BfNamed *named, uint64 keys_before);

/*
 * For a reader that has copied the pages of `copied` while adds went on, and has since refreshed
 * `named`. Raises the counts in `copied` to cover whatever those pages held.
 */
void bf_room_catch_up(BfHeader *copied, const BfNamed *named);

#endif
