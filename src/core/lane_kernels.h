/* Setting and testing one key's bits in a run that lies in one piece. For lanes.c alone. */
#ifndef BF_LANE_KERNELS_H
#define BF_LANE_KERNELS_H

#include "core/cpu.h"
#include "core/lanes.h"

/* How many lanes a test reads between chances to stop. Fewer would mispredict too often. */
#define LANES_PER_STEP 4

/* The word of the lane that holds the bit named by the low byte of `draw`. */
BF_INLINE size_t
word_offset(uint32_t lane, uint64_t draw)
{
	return (size_t) lane * BF_LANE_SIZE + ((draw >> 3) & BF_WORD_SIZE);
}

BF_INLINE void
set_lanes(uint8_t *lanes, uint32_t count, uint64_t draw)
{
#pragma GCC unroll 8
	for (uint32_t lane = 0; lane < count; lane++, draw >>= 8)
	{
		uint8_t *word = lanes + word_offset(lane, draw);

		bf_store64(word, bf_load64(word) | UINT64_C(1) << (draw & 63));
	}
}

BF_INLINE bool
test_lanes(const uint8_t *lanes, uint32_t count, uint64_t draw)
{
	uint64_t all = 1;

#pragma GCC unroll 8
	for (uint32_t lane = 0; lane < count; lane++, draw >>= 8)
		all &= bf_load64(lanes + word_offset(lane, draw)) >> (draw & 63);
	return all != 0;
}

static void
set_run_scalar(uint8_t *run, uint32_t lanes, BfHash hash)
{
	uint32_t draw = 0;

	for (; lanes >= BF_LANES_PER_DRAW; lanes -= BF_LANES_PER_DRAW, run += BF_DRAW_SIZE)
		set_lanes(run, BF_LANES_PER_DRAW, bf_lane_draw(hash, draw++));
	if (lanes > 0)
		set_lanes(run, lanes, bf_lane_draw(hash, draw));
}

static bool
test_run_scalar(const uint8_t *run, uint32_t lanes, BfHash hash)
{
	uint32_t draw = 0;

	if (lanes >= LANES_PER_STEP && !test_lanes(run, LANES_PER_STEP, hash.second))
		return false;
	for (; lanes >= BF_LANES_PER_DRAW; lanes -= BF_LANES_PER_DRAW, run += BF_DRAW_SIZE)
		if (!test_lanes(run, BF_LANES_PER_DRAW, bf_lane_draw(hash, draw++)))
			return false;
	return lanes == 0 || test_lanes(run, lanes, bf_lane_draw(hash, draw));
}

#ifdef BF_HAVE_AVX2

#include <immintrin.h>

/* A draw, cut to 7 bits a byte, in all four words. */
BF_AVX2 BF_INLINE __m256i
spread(uint64_t draw)
{
	return _mm256_set1_epi64x((int64_t) (draw & UINT64_C(0x7f7f7f7f7f7f7f7f)));
}

/* The bits of lanes 2 pair and 2 pair + 1. A shift by 64 or more gives zero, which picks the word.
 */
BF_AVX2 BF_INLINE __m256i
pair_mask(__m256i draw, uint32_t pair)
{
	const int64_t low = -256 + 2 * (int64_t) pair; /* selects one byte, and zeroes the others */
	__m256i bits = _mm256_shuffle_epi8(draw, _mm256_setr_epi64x(low, low, low + 1, low + 1));

	return _mm256_sllv_epi64(_mm256_set1_epi64x(1),
							 _mm256_xor_si256(bits, _mm256_setr_epi64x(0, 64, 0, 64)));
}

/* `count` is from 1 to 8. */
BF_AVX2 BF_INLINE void
set_lanes_avx2(uint8_t *lanes, uint32_t count, __m256i draw)
{
#pragma GCC unroll 4
	for (uint32_t pair = 0; pair < BF_LANES_PER_DRAW / 2; pair++)
	{
		__m256i *two = (__m256i *) lanes + pair;
		__m128i *one = (__m128i *) two;
		__m256i mask = pair_mask(draw, pair);

		if (count == 2 * pair + 1)
		{
			_mm_storeu_si128(one, _mm_loadu_si128(one) | _mm256_castsi256_si128(mask));
			return;
		}
		_mm256_storeu_si256(two, _mm256_loadu_si256(two) | mask);
		if (count == 2 * pair + 2)
			return;
	}
}

/* Tests the lanes from pair `first` up to, but not including, lane `count`. */
BF_AVX2 BF_INLINE bool
test_lanes_avx2(const uint8_t *lanes, uint32_t first, uint32_t count, __m256i draw)
{
	__m256i missing = _mm256_setzero_si256();

#pragma GCC unroll 4
	for (uint32_t pair = first; pair < BF_LANES_PER_DRAW / 2; pair++)
	{
		if (count == 2 * pair)
			break;

		const __m256i *two = (const __m256i *) lanes + pair;
		__m256i mask = pair_mask(draw, pair);

		if (count == 2 * pair + 1)
			return _mm256_testz_si256(missing, missing) &
				   _mm_testc_si128(_mm_loadu_si128((const __m128i *) two),
								   _mm256_castsi256_si128(mask));
		missing |= _mm256_andnot_si256(_mm256_loadu_si256(two), mask);
	}
	return _mm256_testz_si256(missing, missing);
}

BF_AVX2 static void
set_run_avx2(uint8_t *run, uint32_t lanes, BfHash hash)
{
	uint32_t draw = 0;

	for (; lanes > BF_LANES_PER_DRAW; lanes -= BF_LANES_PER_DRAW, run += BF_DRAW_SIZE)
		set_lanes_avx2(run, BF_LANES_PER_DRAW, spread(bf_lane_draw(hash, draw++)));
	set_lanes_avx2(run, lanes, spread(bf_lane_draw(hash, draw)));
}

BF_AVX2 static bool
test_run_avx2(const uint8_t *run, uint32_t lanes, BfHash hash)
{
	__m256i first = spread(hash.second);

	if (lanes <= LANES_PER_STEP)
		return test_lanes_avx2(run, 0, lanes, first);
	if (!test_lanes_avx2(run, 0, LANES_PER_STEP, first))
		return false;

	bool found = test_lanes_avx2(run, LANES_PER_STEP / 2, lanes, first);

	for (uint32_t draw = 1; found && lanes > BF_LANES_PER_DRAW; draw++)
	{
		lanes -= BF_LANES_PER_DRAW;
		run += BF_DRAW_SIZE;
		found = test_lanes_avx2(run, 0, lanes, spread(bf_lane_draw(hash, draw)));
	}
	return found;
}

#endif
#endif
