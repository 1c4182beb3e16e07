/*
 * The layout of a static filter, which is a ribbon filter (Dillinger and Walzer).
 *
 * The array is a row of slots, each of which holds a few bits. A key's hash picks some of 64
 * adjacent slots, and also gives the key a fingerprint. The key is present if the exclusive or of
 * those slots equals its fingerprint. Building the filter means solving these equations for all of
 * its keys at once, which is why no key can be added later. An absent key's fingerprint has nothing
 * to do with its slots, so with c bits in a slot it matches with a chance of exactly 2^-c.
 *
 * A large system of such equations needs many spare slots, but one of a thousand needs only a few.
 * So the keys are divided into buckets of that size, and the array begins with a table that says
 * where each bucket's slots start. If a bucket's equations are not independent, it gets another
 * slot, and its new size gives all of its keys new equations.
 *
 * Bit j of every slot is called column j. Most error rates lie between two powers of 2, so the
 * first buckets are "wide" and the rest are "narrow", with one column less.
 *
 * The slots are stored in tiles of 16, with a 16-bit word for each column. A key's 64 slots then
 * lie within five adjacent tiles, which is 140 bytes at an error rate of 1e-4, and one vector
 * instruction handles 16 columns of a tile. docs/dev/format.md specifies all of this.
 */
#ifndef BF_CORE_LAYOUT_RIBBON_H
#define BF_CORE_LAYOUT_RIBBON_H

#include "core/cpu.h"
#include "core/filter.h"

#ifdef BF_HAVE_AVX2
#include <immintrin.h>
#endif

#define BF_RIBBON_WIDTH 64
#define BF_BUCKET_KEYS 1024
#define BF_TILE_SLOTS 16
#define BF_TILE_WORD_SIZE 2
#define BF_OFFSET_SIZE 4
#define BF_MAX_COLUMNS 60

/* 2^64 divided by the golden ratio. Multiplying by it spreads a number's bits upward. */
#define BF_RIBBON_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* What a static layer keeps in its general fields. Its `bits` cover the table and the tiles. */
#define bf_wide_columns(layer) ((layer)->hashes)
#define bf_wide_buckets(layer) ((layer)->variant)
#define bf_wide_tiles(layer) ((layer)->extra)
#define bf_bucket_count(layer) ((layer)->derived[0])
#define bf_slot_count(layer) ((layer)->derived[1])
/* From this offset in the array on, a kernel could read past its end. */
#define bf_first_offset_near_end(layer) ((layer)->derived[2])

/* The slots whose exclusive or must be a key's fingerprint. */
typedef struct BfEquation
{
	uint64_t start;        /* counted from the bucket's first slot */
	uint64_t coefficients; /* bit i is set if slot start + i takes part; bit 0 always is */
} BfEquation;

BF_INLINE uint64_t
bf_bucket_of(const BfLayer *layer, BfHash hash)
{
	return bf_multiply_high(hash.first, bf_bucket_count(layer));
}

BF_INLINE uint32_t
bf_bucket_columns(const BfLayer *layer, uint64_t bucket)
{
	return bf_wide_columns(layer) - (bucket >= bf_wide_buckets(layer));
}

BF_INLINE uint64_t
bf_column_mask(uint32_t columns)
{
	return (UINT64_C(1) << columns) - 1;
}

/* The key's equation in a bucket of this many slots, which must be at least BF_RIBBON_WIDTH. */
BF_INLINE BfEquation
bf_equation(BfHash hash, uint64_t slots)
{
	/*
	 * The seed must not enter in a linear way. Otherwise a few chosen keys could contradict each
	 * other at every size, and their bucket could never be solved.
	 */
	uint64_t seed = slots * BF_RIBBON_MULTIPLIER;
	unsigned __int128 product =
		(unsigned __int128) (hash.first ^ seed) * (hash.second ^ bf_rotate_left(seed, 32));
	uint64_t mixed = (uint64_t) product ^ (uint64_t) (product >> 64);

	/* An even choice of the start would starve the slots at both ends, so we choose the middle. */
	uint64_t middle = bf_multiply_high(mixed, slots);
	uint64_t start = middle < BF_RIBBON_WIDTH / 2 ? 0 : middle - BF_RIBBON_WIDTH / 2;
	uint64_t last_start = slots - BF_RIBBON_WIDTH;

	return (BfEquation){start < last_start ? start : last_start, mixed * BF_RIBBON_MULTIPLIER | 1};
}

BF_INLINE uint64_t
bf_table_size(const BfLayer *layer)
{
	return (bf_bucket_count(layer) + 1) * BF_OFFSET_SIZE;
}

/* Where a tile starts in the array, if it belongs to a bucket with this many columns. */
BF_INLINE uint64_t
bf_tile_offset(const BfLayer *layer, uint64_t tile, uint32_t columns)
{
	/* All wide tiles come before a narrow one, and each of them has one word more. */
	uint64_t extra_words = (bf_wide_columns(layer) - columns) * bf_wide_tiles(layer);

	return bf_table_size(layer) + (tile * columns + extra_words) * BF_TILE_WORD_SIZE;
}

/*
 * The kernels below take the exclusive or of a key's slots, straight from the tiles that hold them.
 *
 * Each of the five tiles is masked with its 16 of the key's coefficients, and the results are added
 * up. The parity of word j of that sum is bit j of the answer. The scalar kernel handles 4 columns
 * at a time, and the vector kernel 16, so both may read past the last tile.
 */

/* A key's slots lie in this many tiles, or in one less if they start at the edge of a tile. */
#define BF_WINDOW_TILES 5
#define BF_VECTOR_COLUMNS 16
#define BF_MAX_OVERREAD ((size_t) (BF_VECTOR_COLUMNS - 1) * BF_TILE_WORD_SIZE)

/* The tiles that hold a key's slots. */
typedef struct BfWindow
{
	uint64_t offset; /* of the first tile, in the array */
	uint64_t coefficients;
	uint32_t shift; /* how many slots of the first tile come before the key's */
	uint32_t columns;
} BfWindow;

BF_INLINE size_t
bf_tile_size(BfWindow window)
{
	return (size_t) window.columns * BF_TILE_WORD_SIZE;
}

/* The coefficients for the fifth tile. Those for the other four are coefficients << shift. */
BF_INLINE uint64_t
bf_last_coefficients(uint64_t coefficients, uint32_t shift)
{
	return coefficients >> 1 >> (63 - shift);
}

#define BF_EVERY_WORD UINT64_C(0x0001000100010001)
/* Multiplying by this moves bits 0, 16, 32 and 48 to bits 48 to 51. */
#define BF_GATHER_WORDS UINT64_C(0x0001000200040008)

/* Four columns reject 15 of 16 absent keys, so this stops at the first four that differ. */
BF_INLINE bool
bf_window_matches_scalar(const uint8_t *tiles, BfWindow window, uint64_t fingerprint)
{
	uint64_t masks[BF_WINDOW_TILES];
	uint64_t unchecked = bf_column_mask(window.columns);

#pragma GCC unroll 4
	for (int i = 0; i < BF_WINDOW_TILES - 1; i++)
		masks[i] =
			(uint16_t) (window.coefficients << window.shift >> (BF_TILE_SLOTS * i)) * BF_EVERY_WORD;
	masks[BF_WINDOW_TILES - 1] =
		bf_last_coefficients(window.coefficients, window.shift) * BF_EVERY_WORD;

	for (; unchecked != 0; unchecked >>= 4, fingerprint >>= 4, tiles += sizeof(uint64_t))
	{
		uint64_t sum = 0;

#pragma GCC unroll 5
		for (size_t i = 0; i < BF_WINDOW_TILES; i++)
			sum ^= masks[i] & bf_load64(tiles + i * bf_tile_size(window));
		sum ^= sum >> 8;
		sum ^= sum >> 4;
		sum ^= sum >> 2;
		sum ^= sum >> 1;
		if ((((sum & BF_EVERY_WORD) * BF_GATHER_WORDS >> 48) ^ fingerprint) & unchecked & 15)
			return false;
	}
	return true;
}

#ifdef BF_HAVE_AVX2
/* Takes 16 columns of each tile. The sign of word j of the result is that column of the answer. */
BF_AVX2 BF_INLINE __m256i
bf_window_signs_avx2(const __m256i tiles[BF_WINDOW_TILES], uint64_t coefficients, uint32_t shift)
{
	uint64_t shifted = coefficients << shift;
	__m256i first = _mm256_set1_epi64x((long long) shifted);
	__m256i sum =
		_mm256_and_si256(_mm256_set1_epi16((short) bf_last_coefficients(coefficients, shift)),
						 tiles[BF_WINDOW_TILES - 1]);

	/* The solver has only just worked out the first tile, so that comes last. */
#pragma GCC unroll 4
	for (int i = BF_WINDOW_TILES - 2; i >= 0; i--)
	{
		/* This copies bytes 2i and 2i + 1 to every word. */
		__m256i mask = _mm256_shuffle_epi8(first, _mm256_set1_epi16((short) (0x0100 + 0x0202 * i)));

		sum = _mm256_xor_si256(sum, _mm256_and_si256(mask, tiles[i]));
	}
	sum = _mm256_xor_si256(sum, _mm256_slli_epi16(sum, 8));
	sum = _mm256_xor_si256(sum, _mm256_slli_epi16(sum, 4));
	sum = _mm256_xor_si256(sum, _mm256_slli_epi16(sum, 2));
	return _mm256_xor_si256(sum, _mm256_slli_epi16(sum, 1));
}

BF_AVX2 BF_INLINE uint64_t
bf_sum_columns_avx2(const uint8_t *words, BfWindow window)
{
	__m256i tiles[BF_WINDOW_TILES];

#pragma GCC unroll 5
	for (size_t i = 0; i < BF_WINDOW_TILES; i++)
		tiles[i] = _mm256_loadu_si256((const __m256i *) (words + i * bf_tile_size(window)));

	__m256i signs = bf_window_signs_avx2(tiles, window.coefficients, window.shift);

	return (uint32_t) _mm_movemask_epi8(
		_mm_packs_epi16(_mm256_castsi256_si128(signs), _mm256_extracti128_si256(signs, 1)));
}

BF_AVX2 BF_INLINE bool
bf_window_matches_avx2(const uint8_t *tiles, BfWindow window, uint64_t fingerprint)
{
	uint64_t sum = bf_sum_columns_avx2(tiles, window);

	for (size_t column = BF_VECTOR_COLUMNS; __builtin_expect(column < window.columns, false);
		 column += BF_VECTOR_COLUMNS)
		sum |= bf_sum_columns_avx2(tiles + column * BF_TILE_WORD_SIZE, window) << column;
	return _bzhi_u64(sum ^ fingerprint, window.columns) == 0;
}
#endif

#endif
