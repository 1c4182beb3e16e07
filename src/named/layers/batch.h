/*
 * Tests or sets many keys in one layer. The keys are sorted by page first, so that each page costs
 * only one pin and one lock. Up to four pages share a WAL record.
 */
#ifndef BF_NAMED_LAYERS_BATCH_H
#define BF_NAMED_LAYERS_BATCH_H

#include "named/layers/header.h"

/* Keys in the order of their pages. Any other order gives the same answers, but more slowly. */
typedef struct BfBatch
{
	int count;
	BfHash *hashes;
	int *origins; /* each key's place before the sort; may be NULL */
	bool *found;  /* whether the last layer visited held the key */

	/* These start as NULL and false. */
	BufferAccessStrategy strategy; /* for more pages than should stay in shared buffers */
	bool sequential;               /* the kernel reads ahead by itself */
	bool log_later;                /* the caller will log every page */
	bool only_probes;              /* no commit will rely on the answers */
} BfBatch;

/* Allocates room for `capacity` keys, in the current memory context. */
BfBatch bf_batch_create(int capacity, bool with_origins);
void bf_batch_free(BfBatch *batch);

/* Fills the batch with the keys, sorted by the current layer's pages. Equal keys keep their order.
 */
void bf_batch_sort(BfBatch *batch, const BfNamed *named, const BfHash *hashes, int count);

/* Both remove the keys that are found: in the current layer, or in a sealed one from `first` on. */
void bf_batch_drop_current(BfBatch *batch, BfNamed *named);
void bf_batch_drop_sealed(BfBatch *batch, BfNamed *named, int first);

/* Adds to the current layer, in which the caller has claimed room. Returns how many were new. */
int bf_batch_set(BfBatch *batch, BfNamed *named);

#endif
