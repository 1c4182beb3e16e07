/*
 * The room in a named filter's current layer. Only this module changes the header's counts.
 *
 * It keeps two promises, whatever is cancelled or crashes: a layer never takes more keys than its
 * rate allows, and it always takes as many as its capacity.
 *
 * For the first, a call claims room before it sets any bit, and settles the claim afterwards. A
 * call that is cut short leaves its claim behind, and that covers the bits that it has set.
 *
 * For the second, a call holds the structure lock for as long as it has a claim. So a claim that is
 * seen under the exclusive lock belongs to nobody. Before a layer is declared full, such claims
 * are checked against its bits (census.h), and the unused part is given back.
 */
#ifndef BF_NAMED_LAYERS_ROOM_H
#define BF_NAMED_LAYERS_ROOM_H

#include "named/layers/header.h"

/* These three need the structure lock, in either mode. */

/* Returns how many of the wanted places it got, which may be none. */
uint64 bf_room_claim(BfNamed *named, uint64 wanted);

/* Ends the claim on `claimed` places, of which `added` now hold new keys. */
void bf_room_settle(BfNamed *named, uint64 claimed, uint64 added);

/*
 * Counts one key in the record that will also set its bits, so that it needs no claim. Returns the
 * header's buffer, for the caller to unlock after the record; or InvalidBuffer if there is no room.
 */
Buffer bf_room_count_key(BfNamed *named, BfRecord *record);

/* The rest need the exclusive structure lock, or a filter that nobody else can see yet. */

/* Whether there is room for this many keys, if need be after giving back abandoned claims. */
bool bf_room_suffices(BfNamed *named, uint64 wanted);

__attribute__((noreturn)) void bf_refuse_full_filter(const BfNamed *named);

/* Seals the current layer and opens another. Raises if the filter cannot grow. */
void bf_room_grow(BfNamed *named);

/* ORs another filter's block into a page of a non-scaling filter. Adds wait until it is counted. */
void bf_room_unite_block(BfNamed *named, BlockNumber page, BfBytes block);

/* Counts the keys after the last such block, and raises if they are too many. */
void bf_room_finish_union(BfNamed *named);

/* ORs in all blocks of an equal layer, and counts the keys. If they are too many, it sets no bit.
 */
void bf_room_unite_layer(BfNamed *named, const BfLayer *other);

/* Gives a new scaling filter the counts of the value whose bits it has taken. */
void bf_room_set_counts(BfNamed *named, uint64 sealed_keys, uint64 keys);

/*
 * For a reader that has copied the pages of named->header while adds went on, and needs no lock.
 * Raises the counts in that copy of the header to cover whatever those pages held.
 */
void bf_room_catch_up(BfNamed *named);

#endif
