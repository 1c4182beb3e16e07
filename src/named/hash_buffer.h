/*
 * Holds a load's hashes within a memory limit, in buckets by the top bits of hash.first. So the
 * buckets are in the order of pages, and each is small enough to be sorted in the CPU's cache.
 */
#ifndef BF_NAMED_HASH_BUFFER_H
#define BF_NAMED_HASH_BUFFER_H

#include "core/murmur3.h"

#define BF_CHUNK_HASHES 255

typedef struct BfChunk
{
	struct BfChunk *next;
	uint64 padding; /* keeps every hash within one cache line */
	BfHash hashes[BF_CHUNK_HASHES];
} BfChunk;

/* A list of chunks, of which only the first may have room. */
typedef struct BfBucket
{
	BfChunk *chunk;
	int room;
} BfBucket;

typedef struct BfHashBuffer
{
	MemoryContext context;
	uint64 count;
	uint64 capacity; /* how many hashes fit in the limit */
	int bucket_count;
	int shift;
	BfBucket *buckets;
	BfChunk *spare;     /* chunks that were used and given back */
	BfChunk *fresh;     /* the rest of the newest slab */
	size_t fresh_count; /* in chunks, like the next two */
	size_t allocated;
	size_t limit;
} BfHashBuffer;

/* Memory is taken as it is needed, from the current context. */
void bf_hash_buffer_init(BfHashBuffer *buffer, size_t memory_limit);

void bf_hash_buffer_put(BfHashBuffer *buffer, const BfHash *hashes, int count);

/* Takes a bucket's list out of the buffer, which may be given new hashes meanwhile. */
BfBucket bf_hash_buffer_detach(BfHashBuffer *buffer, int index);

/*
 * Moves up to `limit` hashes out of such a list, and returns how many, which is 0 at its end. The
 * limit must be at least BF_CHUNK_HASHES.
 */
int bf_hash_buffer_take(BfHashBuffer *buffer, BfBucket *list, BfHash *hashes, int limit);

#endif
