/*
 * Takes the exclusive or of a key's slots, straight from the tiles that hold them.
 *
 * Each of the five tiles is masked with its 16 of the key's coefficients, and the results are added
 * up. The parity of word j of that sum is bit j of the answer. The scalar kernel handles 4 columns
 * at a time, and the vector kernel 16, so both may read past the last tile.
 */
#ifndef BF_CORE_LAYOUT_RIBBON_KERNELS_H
#define BF_CORE_LAYOUT_RIBBON_KERNELS_H

#include "core/cpu.h"
#include "core/layout/ribbon_geometry.h"

#ifdef BF_HAVE_AVX2
#include <immintrin.h>
#endif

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

/* It stops at the first four columns that differ, which rejects 15 of 16 strangers. */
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
