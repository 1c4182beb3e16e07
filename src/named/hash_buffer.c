#include "postgres.h"

#include "named/hash_buffer.h"

#include "array_memory.h"

/* A bucket of a full buffer has about this many bytes, unless that would make too many buckets. */
#define BUCKET_SIZE ((size_t) 256 * 1024)
#define MAX_BUCKET_BITS 12
#define HASHES_AHEAD 24

/*
 * Chunks are cut from slabs, each as large as all before it. So a small load takes little memory,
 * and a large one gets huge pages.
 */
#define MIN_SLAB_CHUNKS 64
#define MAX_SLAB_CHUNKS ((size_t) 64 * 1024)

void
bf_hash_buffer_init(BfHashBuffer *buffer, size_t memory_limit)
{
	int bits = 1;

	while (bits < MAX_BUCKET_BITS && memory_limit >> (bits + 1) >= BUCKET_SIZE)
		bits++;
	*buffer = (BfHashBuffer){.context = CurrentMemoryContext,
							 .bucket_count = 1 << bits,
							 .shift = 64 - bits,
							 .buckets = palloc0(sizeof(BfBucket) << bits),
							 .limit = memory_limit / sizeof(BfChunk)};
	buffer->capacity = (uint64) (buffer->limit - buffer->bucket_count) * BF_CHUNK_HASHES;
}

static BfChunk *
get_chunk(BfHashBuffer *buffer)
{
	BfChunk *chunk = buffer->spare;

	if (chunk != NULL)
	{
		buffer->spare = chunk->next;
		return chunk;
	}
	if (buffer->fresh_count == 0)
	{
		size_t left = buffer->limit > buffer->allocated ? buffer->limit - buffer->allocated : 0;
		size_t count = Max(Min(Min(buffer->allocated, left), MAX_SLAB_CHUNKS), MIN_SLAB_CHUNKS);
		char *slab = bf_allocate_array(buffer->context, count * sizeof(BfChunk) + BF_CACHE_LINE);

		buffer->fresh = (BfChunk *) TYPEALIGN(BF_CACHE_LINE, slab);
		buffer->fresh_count = count;
		buffer->allocated += count;
	}
	buffer->fresh_count--;
	return buffer->fresh++;
}

static inline BfBucket *
bucket_of(const BfHashBuffer *buffer, BfHash hash)
{
	return &buffer->buckets[hash.first >> buffer->shift];
}

static inline BfHash *
next_place(const BfBucket *bucket)
{
	return &bucket->chunk->hashes[BF_CHUNK_HASHES - bucket->room];
}

void
bf_hash_buffer_put(BfHashBuffer *buffer, const BfHash *hashes, int count)
{
	for (int i = 0; i < count; i++)
	{
		/* Nearly every store misses the TLB; this lets the misses overlap. */
		const BfBucket *later = bucket_of(buffer, hashes[Min(i + HASHES_AHEAD, count - 1)]);
		BfBucket *bucket = bucket_of(buffer, hashes[i]);

		if (later->room > 0)
			__builtin_prefetch(next_place(later), 1);
		if (unlikely(bucket->room == 0))
		{
			BfChunk *chunk = get_chunk(buffer);

			chunk->next = bucket->chunk;
			*bucket = (BfBucket){chunk, BF_CHUNK_HASHES};
		}
		*next_place(bucket) = hashes[i];
		bucket->room--;
	}
	buffer->count += count;
}

BfBucket
bf_hash_buffer_detach(BfHashBuffer *buffer, int index)
{
	BfBucket list = buffer->buckets[index];

	buffer->buckets[index] = (BfBucket){NULL, 0};
	return list;
}

int
bf_hash_buffer_take(BfHashBuffer *buffer, BfBucket *list, BfHash *hashes, int limit)
{
	int taken = 0;

	while (list->chunk != NULL && taken + BF_CHUNK_HASHES <= limit)
	{
		BfChunk *chunk = list->chunk;
		int count = BF_CHUNK_HASHES - list->room;

		memcpy(hashes + taken, chunk->hashes, count * sizeof(BfHash));
		taken += count;
		*list = (BfBucket){chunk->next, 0};
		chunk->next = buffer->spare;
		buffer->spare = chunk;
	}
	buffer->count -= taken;
	return taken;
}
