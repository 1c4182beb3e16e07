/* Holds hashes back while the memory that they will touch is on its way. */
#ifndef BF_QUEUE_H
#define BF_QUEUE_H

#include "core/murmur3.h"

/* Enough keys to span a memory stall. A power of two. */
#define BF_QUEUE_LENGTH 16U

/* Starts zeroed. */
typedef struct BfQueue
{
	uint32_t pushed;
	uint32_t popped;
	BfHash hashes[BF_QUEUE_LENGTH];
} BfQueue;

/* Takes the oldest hash, if there is one. */
BF_INLINE bool
bf_queue_pop(BfQueue *queue, BfHash *oldest)
{
	if (queue->popped == queue->pushed)
		return false;
	*oldest = queue->hashes[queue->popped++ % BF_QUEUE_LENGTH];
	return true;
}

/* True if the queue was full, and gave up its oldest hash to make room. */
BF_INLINE bool
bf_queue_push(BfQueue *queue, BfHash hash, BfHash *oldest)
{
	bool was_full = queue->pushed - queue->popped == BF_QUEUE_LENGTH && bf_queue_pop(queue, oldest);

	queue->hashes[queue->pushed++ % BF_QUEUE_LENGTH] = hash;
	return was_full;
}

#endif
