/*
 * Moves runs of bits that need not start on a byte, and turns a square of bits on its side. The
 * index over filters is built from these. Bit i of an array is bit i % 8 of byte i / 8, as in a
 * filter.
 *
 * They work on whole words, so every array needs BF_BIT_SLACK spare bytes after its last bit.
 */
#ifndef BF_SLICES_BIT_MATRIX_H
#define BF_SLICES_BIT_MATRIX_H

#include "core/bytes.h"

#define BF_BIT_SLACK 16

/* A word with the lowest `count` bits set. The count is from 1 to 64. */
BF_INLINE uint64_t
bf_low_bits(unsigned count)
{
	return UINT64_MAX >> (64 - count);
}

/* Returns the 64 bits that start at `position`. */
BF_INLINE uint64_t
bf_load_bits(const uint8_t *array, uint64_t position)
{
	const uint8_t *from = array + position / 8;
	unsigned shift = position % 8;

	/* Two shifts, because one of 64 places is undefined. */
	return bf_load64(from) >> shift | (uint64_t) from[8] << 1 << (63 - shift);
}

/* ORs a word into the 64 bits that start at `position`. */
BF_INLINE void
bf_or_word(uint8_t *array, uint64_t position, uint64_t word)
{
	uint8_t *to = array + position / 64 * 8;
	unsigned shift = position % 64;

	bf_store64(to, bf_load64(to) | word << shift);
	bf_store64(to + 8, bf_load64(to + 8) | word >> 1 >> (63 - shift));
}

/* ORs `count` bits, which must be at least one, from one array into another. */
BF_INLINE void
bf_or_bits(uint8_t *into, uint64_t into_position, const uint8_t *from, uint64_t position,
		   uint64_t count)
{
	for (; count > 64; count -= 64, position += 64, into_position += 64)
		bf_or_word(into, into_position, bf_load_bits(from, position));
	bf_or_word(into, into_position, bf_load_bits(from, position) & bf_low_bits(count));
}

/* Swaps bit j of word i with bit i of word j, for all i and j. */
void bf_transpose(uint64_t square[64]);

#endif
