/*
 * Reads and writes the replies of Redis's BF.SCANDUMP, which BF.LOADCHUNK takes back.
 *
 * Each reply is a chunk of bytes with a number, its iterator. The header has iterator 1. The other
 * chunks cover the layers' arrays as if they were one array, and the iterator of each is the offset
 * of its end plus one.
 */
#ifndef BF_FORMATS_REDIS_H
#define BF_FORMATS_REDIS_H

#include "formats/fields.h"

/* This allows the largest value in chunks of 512 bytes, and is still quick to sort. */
#define BF_MAX_CHUNKS (1024 * 1024)

typedef struct BfRedisChunk
{
	int64_t iterator;
	BfBytes bytes;
} BfRedisChunk;

/*
 * Sorts the chunks, reads the header as bf_format_import() does, and checks that the rest cover
 * every byte once. The layers get no arrays. The closing reply, with iterator 0, may be included.
 */
bool bf_redis_read_dump(BfRedisChunk *chunks, size_t count, BfFilter *filter, BfError *error);

/* Copies chunks that have been checked into the filter's arrays, which must be consecutive. */
void bf_redis_fill_arrays(const BfRedisChunk *chunks, size_t count, const BfFilter *filter);

/*
 * Writes the chunk that BF.SCANDUMP would give for an iterator, and returns the next iterator.
 * Start with 0, and stop when 0 is returned.
 */
int64_t bf_redis_write_chunk(const BfFilter *filter, int64_t iterator, BfWriter *writer);

#endif
