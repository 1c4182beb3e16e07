/* Sizes, searches and writes the bit arrays that bit_array.h describes. */
#include "postgres.h"

#include "slices/bit_array.h"

#include "port/pg_bitutils.h"
#include "utils/memutils.h"

/* A bucket is up to 2^7 average gaps wide, so it has 64 to 128 entries on average. */
#define BUCKET_GAPS_LOG2 7
/* With its shift within a byte, an entry still fits one load of 64 bits. */
#define MAX_WIDTH 56

static inline uint64
bytes_in_words(uint64 bits)
{
	return (bits + 63) / 64 * sizeof(uint64);
}

static inline uint64
last_bucket(const BfBitArray *array)
{
	return (array->length - 1) >> array->width;
}

BfBitArray
bf_bit_array(uint64 offset, uint64 length, uint64 set_bits)
{
	BfBitArray dense = {offset, bytes_in_words(length), length, set_bits, 0};

	/* An entry takes more than 8 bits, so this saves the division for a well-filled array. */
	if (set_bits >= length / 8)
		return dense;

	BfBitArray sparse = dense;
	int gap_log2 = pg_leftmost_one_pos64(length / Max(set_bits, 1));

	sparse.width = Min(gap_log2 + BUCKET_GAPS_LOG2, MAX_WIDTH);
	sparse.size = bytes_in_words(set_bits * sparse.width) + last_bucket(&sparse) * sizeof(uint64);

	/* A dense array is much faster to read and write, so a small saving is not worth having. */
	return sparse.size + sparse.size / 2 < dense.size ? sparse : dense;
}

static inline uint64
end_of_bucket(BfBitCursor *cursor, uint64 bucket)
{
	const BfBitArray *array = &cursor->array;
	uint64 buckets_after = last_bucket(array) - bucket;

	if (buckets_after == 0)
		return array->set_bits;

	uint64 end = bf_load64(bf_segment_read(
		cursor->reader, array->offset + array->size - buckets_after * sizeof(uint64),
		sizeof(uint64)));

	if (unlikely(end > array->set_bits) && !cursor->reader->is_stale)
		bf_segment_damaged(cursor->reader);
	return Min(end, array->set_bits);
}

void
bf_cursor_seek(BfBitCursor *cursor, uint64 position)
{
	int width = cursor->array.width;

	cursor->position = position;
	if (bf_is_dense(&cursor->array))
		return;

	cursor->bucket = position >> width;
	cursor->entry = cursor->bucket > 0 ? end_of_bucket(cursor, cursor->bucket - 1) : 0;
	cursor->bucket_end = end_of_bucket(cursor, cursor->bucket);

	uint64 wanted = position & bf_low_bits(width);

	for (uint64 above = cursor->bucket_end; cursor->entry < above && wanted > 0;)
	{
		uint64 middle = (cursor->entry + above) / 2;
		const uint8 *bytes = bf_dense_read(cursor->reader, &cursor->array, middle * width, width);

		if ((bf_load64(bytes) >> middle * width % 8 & bf_low_bits(width)) < wanted)
			cursor->entry = middle + 1;
		else
			above = middle;
	}
}

static int
next_dense(BfBitCursor *cursor, uint64 end, uint64 *positions, int limit)
{
	int count = 0;

	while (cursor->position < end)
	{
		uint64 start = cursor->position;
		unsigned bits = Min(end - start, 64);
		uint64 word =
			bf_load_bits(bf_dense_read(cursor->reader, &cursor->array, start, bits), start % 8);

		for (word &= bf_low_bits(bits); word != 0; word &= word - 1)
		{
			positions[count++] = start + pg_rightmost_one_pos64(word);
			if (count == limit)
			{
				cursor->position = positions[count - 1] + 1;
				return count;
			}
		}
		cursor->position = start + bits;
	}
	return count;
}

static int
next_sparse(BfBitCursor *cursor, uint64 end, uint64 *positions, int limit)
{
	int width = cursor->array.width;
	uint64 mask = bf_low_bits(width);
	int count = 0;

	while (count < limit)
	{
		if (cursor->entry >= cursor->bucket_end)
		{
			if ((cursor->bucket + 1) << width >= end)
				break;
			cursor->bucket_end = end_of_bucket(cursor, ++cursor->bucket);
			continue;
		}

		uint64 entries = Min(cursor->bucket_end - cursor->entry, (uint64) (limit - count));
		uint64 bit = cursor->entry * width;
		const uint8 *bytes = bf_dense_read(cursor->reader, &cursor->array, bit, entries * width);
		uint64 base = cursor->bucket << width;
		uint64 lowest = cursor->position;
		uint64 taken = 0;

		if (cursor->reader->is_stale)
			return 0;
		for (bit %= 8; taken < entries; taken++, bit += width)
		{
			uint64 position = base + (bf_load64(bytes + bit / 8) >> bit % 8 & mask);

			if (position >= end)
				break;
			/* Callers use positions as indexes, so one that is out of order must not get out. */
			if (unlikely(position < lowest))
				bf_segment_damaged(cursor->reader);
			positions[count++] = position;
			lowest = position + 1;
		}
		cursor->position = lowest;
		cursor->entry += taken;
		if (taken < entries)
			break;
	}
	cursor->position = count < limit ? end : cursor->position;
	return count;
}

int
bf_cursor_next(BfBitCursor *cursor, uint64 end, uint64 *positions, int limit)
{
	return bf_is_dense(&cursor->array) ? next_dense(cursor, end, positions, limit)
									   : next_sparse(cursor, end, positions, limit);
}

void
bf_sparse_begin(BfSparseWriter *writer, BfSegmentWriter *output, const BfBitArray *array)
{
	*writer = (BfSparseWriter){
		.output = output, .width = array->width, .last_bucket = last_bucket(array)};
	writer->bucket_ends =
		MemoryContextAllocHuge(CurrentMemoryContext, writer->last_bucket * sizeof(uint64));
}

static inline void
put_word(BfSegmentWriter *output, uint64 word)
{
	uint8 bytes[sizeof(uint64)];

	bf_store64(bytes, word);
	bf_segment_put(output, bytes, sizeof(bytes));
}

void
bf_sparse_write(BfSparseWriter *writer, const uint64 *positions, size_t count)
{
	/* A local copy stays in registers, though the output's bytes could alias the original. */
	BfSparseWriter state = *writer;
	uint64 mask = bf_low_bits(state.width);

	for (size_t i = 0; i < count; i++, state.entries++)
	{
		uint64 entry = positions[i] & mask;

		while (state.bucket < positions[i] >> state.width)
			state.bucket_ends[state.bucket++] = state.entries;

		state.word |= entry << state.word_bits;
		state.word_bits += state.width;
		if (state.word_bits >= 64)
		{
			put_word(state.output, state.word);
			state.word_bits -= 64;
			state.word = entry >> (state.width - state.word_bits);
		}
	}
	*writer = state;
}

void
bf_sparse_end(BfSparseWriter *writer)
{
	if (writer->word_bits > 0)
		put_word(writer->output, writer->word);
	for (uint64 i = 0; i < writer->last_bucket; i++)
		put_word(writer->output, i < writer->bucket ? writer->bucket_ends[i] : writer->entries);
	pfree(writer->bucket_ends);
}
