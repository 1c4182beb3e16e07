/*
 * Reads and writes numbers in byte arrays. Stored filters are little-endian and may lie at any
 * address, so all access goes through these functions, which compile to single moves.
 */
#ifndef BF_CORE_BYTES_H
#define BF_CORE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BF_INLINE static inline __attribute__((always_inline))
#define BF_CACHE_LINE 64

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define BF_LITTLE_ENDIAN(width, value) __builtin_bswap##width(value)
#else
#define BF_LITTLE_ENDIAN(width, value) (value)
#endif

typedef struct BfBytes
{
	const uint8_t *data;
	size_t size;
} BfBytes;

/* Defines bf_load16() and bf_store16(), and likewise for 32 and 64 bits. */
#define BF_DEFINE_ACCESS(width)                                                                    \
	BF_INLINE uint##width##_t bf_load##width(const uint8_t *from)                                  \
	{                                                                                              \
		uint##width##_t value;                                                                     \
		memcpy(&value, from, sizeof(value));                                                       \
		return BF_LITTLE_ENDIAN(width, value);                                                     \
	}                                                                                              \
	BF_INLINE void bf_store##width(uint8_t *to, uint##width##_t value)                             \
	{                                                                                              \
		value = BF_LITTLE_ENDIAN(width, value);                                                    \
		memcpy(to, &value, sizeof(value));                                                         \
	}

BF_DEFINE_ACCESS(16)
BF_DEFINE_ACCESS(32)
BF_DEFINE_ACCESS(64)

/* Reads 1 to 8 bytes as a number, with overlapping loads in place of a loop. */
BF_INLINE uint64_t
bf_load_partial(const uint8_t *from, size_t size)
{
	if (size >= 4)
		return bf_load32(from) | (uint64_t) bf_load32(from + size - 4) << (8 * (size - 4));
	return from[0] | (uint64_t) from[size / 2] << (8 * (size / 2)) |
		   (uint64_t) from[size - 1] << (8 * (size - 1));
}

BF_INLINE uint64_t
bf_double_to_bits(double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

BF_INLINE double
bf_double_from_bits(uint64_t bits)
{
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

/*
 * Starts fetching a cache line. GCC takes a function that only prefetches to have no effect, and
 * drops the calls to it. The empty assembly statement counts as an effect.
 */
BF_INLINE void
bf_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}

BF_INLINE void
bf_prefetch_bytes(const uint8_t *start, size_t size)
{
#pragma GCC unroll 4
	for (size_t at = 0; at < size - 1; at += BF_CACHE_LINE)
		bf_prefetch(start + at);
	bf_prefetch(start + size - 1);
}

/* Maps a hash evenly onto [0, range) without a division, by taking the top of their product. */
BF_INLINE uint64_t
bf_multiply_high(uint64_t hash, uint64_t range)
{
	return (uint64_t) (((unsigned __int128) hash * range) >> 64);
}

#endif
