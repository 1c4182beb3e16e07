/*
 * Keys in batches. Each key's memory is asked for as the key arrives, and touched only when the
 * batch is full, so that the stalls overlap with each other and with the caller's own work.
 */
#ifndef BF_HASH_BATCH_H
#define BF_HASH_BATCH_H

#include "core/filter.h"

typedef struct BfHashBatch
{
	int count;
	bool mostly_found; /* in the last test; a member's cells are all read, a stranger's are not */
	BfHash hashes[BF_BATCH_SIZE];
} BfHashBatch;

/* True once the batch is full. Not for a kind that sets needs_key_bytes. */
static inline bool
bf_hash_batch_push(BfHashBatch *batch, const BfFilter *filter, BfHash hash, bool to_set)
{
	batch->hashes[batch->count++] = hash;
	bf_filter_prefetch(filter, hash, to_set || batch->mostly_found);
	return batch->count == BF_BATCH_SIZE;
}

/* Both empty the batch. This one is for a kind without make_room(). */
void bf_hash_batch_set(BfHashBatch *batch, BfFilter *filter);

/* Bit i of the result is the answer for hash i. */
uint64_t bf_hash_batch_test(BfHashBatch *batch, const BfFilter *filter);

#endif
