/*
 * Adds a long stream of keys to a named filter. Their hashes are collected in memory and then
 * applied in page order, which we call a flush. So the I/O is sequential, and a flush logs each
 * page only once.
 *
 * A load into a table is all or nothing: its keys become pending ones if they are few, and
 * otherwise go into a new generation, unless the handle is building one already. An index must be
 * one that is being built.
 */
#ifndef BF_NAMED_BULK_H
#define BF_NAMED_BULK_H

#include "named/layers/batch.h"
#include "named/progress.h"

#define BF_MIN_BULK_MEMORY_KB 1024

typedef struct BfBulk
{
	BfNamed *named;
	BfFamily family;      /* of the keys; it may be set as late as the first flush */
	BfProgress *progress; /* set this to get notices */
	BfHash *hashes;
	size_t count;
	size_t allocated;
	size_t most; /* how many hashes fit in the memory that was allowed */
} BfBulk;

/*
 * Allocates in the current memory context, as the keys come, up to the limit. The filter need not
 * have a header until the first flush.
 */
BfBulk bf_bulk_begin(BfNamed *named, BfFamily family, int memory_kb);

/* The slow path of bf_bulk_add(), which takes more memory or else flushes. */
void bf_bulk_make_room(BfBulk *bulk);

static inline void
bf_bulk_add(BfBulk *bulk, BfHash hash)
{
	if (unlikely(bulk->count == bulk->allocated))
		bf_bulk_make_room(bulk);
	bulk->hashes[bulk->count++] = hash;
}

void bf_bulk_finish(BfBulk *bulk);

/*
 * Flushes an array of the caller's, and reorders it. After an error, the array still has every key
 * that the filter lacks.
 */
void bf_add_in_page_order(BfNamed *named, BfHash *hashes, size_t count);

#endif
