/*
 * An array of bits in a segment, stored in the smaller of two ways.
 *
 * A dense array is the bits themselves. A sparse one is a sorted list of the positions that are
 * set. The positions are cut into buckets of 2^w, with w chosen so that a bucket has about 100 of
 * them. The list keeps only the low w bits of each, and is followed by the number of entries up to
 * the end of each bucket but the last. Entries of one width allow a binary search within a bucket.
 *
 * For example, with w = 8 the positions 3, 200 and 700 of 768 are the entries 3, 200 and 188,
 * followed by the counts 2 and 2.
 *
 * The way of storing follows from the array's length and its number of set bits, so it is not
 * recorded.
 */
#ifndef BF_SLICES_BIT_ARRAY_H
#define BF_SLICES_BIT_ARRAY_H

#include "slices/segment.h"

/* A word with the lowest `count` bits set. The count is from 1 to 64. */
BF_INLINE uint64
bf_low_bits(unsigned count)
{
	return UINT64_MAX >> (64 - count);
}

/* Returns the 64 bits that start at `position`. Bit i is bit i % 8 of byte i / 8. */
BF_INLINE uint64
bf_load_bits(const uint8 *array, uint64 position)
{
	const uint8 *from = array + position / 8;
	unsigned shift = position % 8;

	/* Two shifts, because one of 64 places is undefined. */
	return bf_load64(from) >> shift | (uint64) from[8] << 1 << (63 - shift);
}

typedef struct BfBitArray
{
	uint64 offset; /* in its segment */
	uint64 size;   /* in bytes; a multiple of 8 */
	uint64 length; /* in bits */
	uint64 set_bits;
	int width; /* of a sparse array's entries, or 0 for a dense array */
} BfBitArray;

BfBitArray bf_bit_array(uint64 offset, uint64 length, uint64 set_bits);

static inline bool
bf_is_dense(const BfBitArray *array)
{
	return array->width == 0;
}

/* Reads `count` bits of a dense array. The first is bit `position % 8` of the result. */
static inline const uint8 *
bf_dense_read(BfSegmentReader *reader, const BfBitArray *array, uint64 position, uint64 count)
{
	return bf_segment_read(reader, array->offset + position / 8, (position % 8 + count + 7) / 8);
}

/* Lists the set bits of an array, dense or sparse, in rising order. */
typedef struct BfBitCursor
{
	BfSegmentReader *reader;
	BfBitArray array;
	uint64 position; /* no earlier bit will be listed */

	/* For a sparse array. */
	uint64 bucket;
	uint64 entry;
	uint64 bucket_end; /* the first entry of the next bucket */
} BfBitCursor;

void bf_cursor_seek(BfBitCursor *cursor, uint64 position);

/* Asks the CPU for the entries that a sparse array's cursor will read next, if they are at hand. */
BF_INLINE void
bf_cursor_prefetch(const BfBitCursor *cursor)
{
	const BfSegmentReader *reader = cursor->reader;
	uint64 offset = cursor->array.offset + cursor->entry * cursor->array.width / 8;

	if (offset >= reader->window_start && offset < reader->window_end)
		bf_prefetch_bytes(reader->window + (offset - reader->window_start), BF_BIT_SLACK);
}

/* Lists up to `limit` more positions that are below `end`. Fewer means that none is left. */
int bf_cursor_next(BfBitCursor *cursor, uint64 end, uint64 *positions, int limit);

/* Writes a sparse array. A dense one needs no help. */
typedef struct BfSparseWriter
{
	BfSegmentWriter *output;
	int width;
	uint64 word; /* entries that have not been written yet */
	int word_bits;
	uint64 entries;
	uint64 *bucket_ends;
	uint64 bucket;
	uint64 last_bucket;
} BfSparseWriter;

void bf_sparse_begin(BfSparseWriter *writer, BfSegmentWriter *output, const BfBitArray *array);

/* The positions must rise, and there must be array->set_bits of them in the end. */
void bf_sparse_write(BfSparseWriter *writer, const uint64 *positions, size_t count);
void bf_sparse_end(BfSparseWriter *writer);

#endif
