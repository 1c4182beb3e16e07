/*
 * Tests or adds many keys in one pass over a filter's pages. The keys are sorted by page first, so
 * that each page costs only one pin and one lock. Up to four pages share a WAL record.
 */
#ifndef BF_NAMED_LAYERS_BATCH_H
#define BF_NAMED_LAYERS_BATCH_H

#include "named/layers/header.h"

/* The work space of a pass, and its result. */
typedef struct BfBatch
{
	int count;
	BfHash *hashes;
	int *origins; /* each key's place before the sort; may be NULL */
	bool *found;  /* whether the last layer visited held the key */

	/* These start as zero. */
	int tested_layers;             /* this many of the oldest layers are known to lack every key */
	BufferAccessStrategy strategy; /* for more pages than should stay in shared buffers */
	bool sequential;               /* the kernel reads ahead by itself */
	bool only_probes;              /* no commit will rely on the answers */
} BfBatch;

/* Allocates room for `capacity` keys, in the current memory context. */
BfBatch bf_batch_create(int capacity, bool with_origins);
void bf_batch_free(BfBatch *batch);

/* Leaves in the batch those of the keys that the filter lacks. */
void bf_batch_keep_absent(BfBatch *batch, BfNamed *named, const BfHash *hashes, int count);

/*
 * Adds the keys to the current layer, in which the caller has claimed room, and returns how many
 * were new. Those are the ones that it leaves in the batch without `found`.
 */
int bf_batch_add(BfBatch *batch, BfNamed *named, const BfHash *hashes, int count);

#endif
