/*
 * The innermost loops of the native layout: they set or test the up to eight lanes of one draw.
 * There is a portable version and an AVX2 version, and both must write the same bytes. Only lanes.c
 * includes this file. When `count` is a constant, each loop unrolls into straight code.
 */
#ifndef BF_CORE_LAYOUT_LANE_KERNELS_H
#define BF_CORE_LAYOUT_LANE_KERNELS_H

#include "core/cpu.h"
#include "core/layout/geometry.h"

/* A lane is two words. This is the offset of the one that the low byte of `draw` points into. */
BF_INLINE size_t
word_offset(uint32_t lane, uint64_t draw)
{
	return (size_t) lane * BF_LANE_SIZE + ((draw >> 3) & BF_WORD_SIZE);
}

BF_INLINE void
set_lanes_scalar(uint8_t *lanes, uint32_t count, uint64_t draw)
{
#pragma GCC unroll 8
	for (uint32_t lane = 0; lane < count; lane++, draw >>= 8)
	{
		uint8_t *word = lanes + word_offset(lane, draw);

		bf_store64(word, bf_load64(word) | UINT64_C(1) << (draw & 63));
	}
}

BF_INLINE bool
test_lanes_scalar(const uint8_t *lanes, uint32_t count, uint64_t draw)
{
	uint64_t all = 1;

#pragma GCC unroll 8
	for (uint32_t lane = 0; lane < count; lane++, draw >>= 8)
		all &= bf_load64(lanes + word_offset(lane, draw)) >> (draw & 63);
	return all != 0;
}

#ifdef BF_HAVE_AVX2

#include <immintrin.h>

/*
 * The key's bits in the two lanes 2 * pair and 2 * pair + 1. Both words of a lane are shifted, one
 * by the bit's number and one by that number XOR 64. A shift by 64 or more gives 0, so only the
 * right word gets a bit.
 */
BF_AVX2 BF_INLINE __m256i
pair_mask(uint64_t draw, uint32_t pair)
{
	const int64_t low = -256 + 2 * (int64_t) pair; /* selects one byte, and zeroes the others */
	const int64_t flip = INT64_C(0x4040404040404040);
	/* This is the same for all pairs, so it is computed once for each draw. */
	__m256i bytes = _mm256_set1_epi64x((int64_t) (draw & UINT64_C(0x7f7f7f7f7f7f7f7f))) ^
					_mm256_setr_epi64x(0, flip, 0, flip);
	__m256i bits = _mm256_shuffle_epi8(bytes, _mm256_setr_epi64x(low, low + 8, low + 1, low + 9));

	return _mm256_sllv_epi64(_mm256_set1_epi64x(1), bits);
}

BF_AVX2 BF_INLINE void
set_lanes_avx2(uint8_t *lanes, uint32_t count, uint64_t draw)
{
#pragma GCC unroll 4
	for (uint32_t pair = 0; pair < BF_LANES_PER_DRAW / 2; pair++)
	{
		__m256i *two = (__m256i *) lanes + pair;
		__m128i *one = (__m128i *) two;

		if (count > 2 * pair + 1)
			_mm256_storeu_si256(two, _mm256_loadu_si256(two) | pair_mask(draw, pair));
		else if (count == 2 * pair + 1)
			_mm_storeu_si128(one,
							 _mm_loadu_si128(one) | _mm256_castsi256_si128(pair_mask(draw, pair)));
	}
}

BF_AVX2 BF_INLINE bool
test_lanes_avx2(const uint8_t *lanes, uint32_t count, uint64_t draw)
{
	__m256i missing = _mm256_setzero_si256();

#pragma GCC unroll 4
	for (uint32_t pair = 0; pair < BF_LANES_PER_DRAW / 2; pair++)
	{
		const __m256i *two = (const __m256i *) lanes + pair;

		if (count > 2 * pair + 1)
			missing |= pair_mask(draw, pair) & ~_mm256_loadu_si256(two);
		else if (count == 2 * pair + 1)
			missing |= _mm256_zextsi128_si256(_mm256_castsi256_si128(pair_mask(draw, pair)) &
											  ~_mm_loadu_si128((const __m128i *) two));
	}
	return _mm256_testz_si256(missing, missing);
}

#endif
#endif
