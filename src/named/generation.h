/*
 * Changes that are too large for pending keys, and yet must be all or nothing: loads, merges,
 * reloads, restores and bf.alter.
 *
 * Each builds a new generation of the filter, in the same file. That has a header of its own, and a
 * copy of the current layer. It shares the sealed layers, which never change. The header before it
 * names it and the transaction that made it, so it counts for whoever sees that transaction. If
 * that aborts, its pages are simply free. Older generations go once no snapshot can need them.
 *
 * An empty layer is not copied. The new generation writes to its pages, and the old one marks it as
 * soiled, which means that it is empty whatever the pages hold.
 *
 * Only the newest generation takes keys, so its builder keeps all other writers out until its
 * transaction ends. Probes never wait.
 */
#ifndef BF_NAMED_GENERATION_H
#define BF_NAMED_GENERATION_H

#include "named/layers/header.h"
#include "named/progress.h"

/*
 * Takes the writers' lock, and then reads the newest generation. In share mode, the filter must be
 * ready. Raises if that would disturb one which this transaction is building.
 */
void bf_lock_writers(BfNamed *named, LOCKMODE mode);

/* Takes it in share mode, unless that would wait or raise. */
bool bf_try_lock_writers(BfNamed *named);

/*
 * Makes the handle build a generation that has all of the filter's keys. Given a replacement, it
 * has that header instead, with empty layers, and is hidden until it is finished. The filter then
 * need not be ready.
 */
void bf_generation_begin(BfNamed *named, const BfHeader *replacement);

/* The transaction cannot commit before this. The progress may be NULL. */
void bf_generation_finish(BfNamed *named, BfProgress *progress);

/*
 * An index is rebuilt by VACUUM, which has no transaction and must not keep writers out. So its new
 * generation is built beside the old one, and meanwhile adds go to both.
 */
void bf_generation_begin_beside(BfNamed *named, const BfHeader *replacement);

/*
 * If this handle's header shows such a rebuild, returns a handle that must get its keys too, or
 * else NULL. Add to that one first: by then it may lead to a later rebuild, which may yet fail.
 */
BfNamed *bf_generation_beside(BfNamed *named);

/* Makes that generation the only one. It takes over the traits, which may have changed. */
void bf_generation_switch(BfNamed *named);

/* Forgets the hidden generation that follows this handle's. */
void bf_generation_discard_next(BfNamed *named);

/* An expiring filter reads the stamps of pages that it uses again, so a crash must not tear those.
 */
static inline bool
bf_may_log_later(const BfNamed *named)
{
	return named->header.ttl == 0 && RelationNeedsWAL(named->relation);
}

/* Logs the layers that the handle has changed with log_later. The progress may be NULL. */
void bf_log_own_layers(BfNamed *named, BfProgress *progress);

/* Forgets aborted generations, and those that were replaced before the horizon. Reads the header.
 */
void bf_prune_generations(BfNamed *named, TransactionId horizon);

#endif
