/*
 * Sets and tests keys in the native layout. Most runs are contiguous and go to the vector kernels.
 * The few that wrap around the end of their block take a slower path, one word at a time.
 */
#include "core/layout/lanes.h"

#include <inttypes.h>

#include "core/cpu.h"

/*
 * The kernels are the innermost loops: they set or test the up to eight lanes of one draw. There is
 * a portable version and an AVX2 version, and both must write the same bytes. When `count` is a
 * constant, each loop unrolls into straight code.
 */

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

bool
bf_lanes_prepare(BfLayer *layer, BfError *error)
{
	if (layer->hashes < 1 || layer->hashes > BF_MAX_LANES)
		return bf_fail(error, BF_BAD_DATA, "hash count %" PRIu32 " is not between 1 and %d",
					   layer->hashes, BF_MAX_LANES);

	uint64_t words = layer->bits / 64;
	uint64_t blocks = (words + BF_MAX_BLOCK_WORDS - 1) / BF_MAX_BLOCK_WORDS;

	if (layer->bits % 64 != 0 || words * BF_WORD_SIZE < 2 * (uint64_t) bf_run_size(layer) ||
		words % blocks != 0)
		return bf_fail(error, BF_BAD_DATA,
					   "%" PRIu64 " bits do not make equal blocks for %" PRIu32 " hashes",
					   layer->bits, layer->hashes);
	layer->derived[BF_DERIVED_BLOCKS] = blocks;
	layer->derived[BF_DERIVED_BLOCK_WORDS] = words / blocks;
	layer->derived[BF_DERIVED_FIRST_WRAP] =
		UINT64_MAX / (words / blocks) * (words / blocks - bf_run_size(layer) / BF_WORD_SIZE + 1);
	return true;
}

/*
 * Returns true for every run that wraps. It may also do so for a run that ends exactly at the end
 * of its block, which is harmless.
 */
BF_INLINE bool
may_wrap(const BfLayer *layer, BfHash hash)
{
	return __builtin_expect(
		hash.first * bf_block_count(layer) >= layer->derived[BF_DERIVED_FIRST_WRAP], false);
}

/* The state of a walk over the words of a run that may wrap. It is cheaper than bf_run_cells(). */
typedef struct Walk
{
	uint32_t lane_start;
	uint32_t block_size;
	uint64_t draw;
} Walk;

BF_INLINE Walk
begin_walk(const BfLayer *layer, BfHash hash)
{
	return (Walk){bf_locate_run(layer, hash).offset, bf_block_size(layer), 0};
}

/*
 * Returns the offset, in the block, of the word that holds the key's bit in this lane. The low bits
 * of walk->draw then say which bit it is. Visit the lanes in order.
 */
BF_INLINE uint32_t
walk_to(Walk *walk, BfHash hash, uint32_t lane)
{
	walk->draw = lane % BF_LANES_PER_DRAW == 0 ? bf_lane_draw(hash, lane / BF_LANES_PER_DRAW)
											   : walk->draw >> 8;

	uint32_t offset = walk->lane_start + (uint32_t) word_offset(lane, walk->draw);

	return offset >= walk->block_size ? offset - walk->block_size : offset;
}

static __attribute__((noinline)) bool
test_wrapped(const BfLayer *layer, const uint8_t *block, BfHash hash)
{
	Walk walk = begin_walk(layer, hash);
	uint64_t all = 1;

	for (uint32_t lane = 0; lane < layer->hashes && (lane != BF_FIRST_LANES || all); lane++)
	{
		uint64_t word = bf_load64(block + walk_to(&walk, hash, lane));

		all &= word >> (walk.draw & 63);
	}
	return all != 0;
}

static __attribute__((noinline)) void
set_wrapped(const BfLayer *layer, uint8_t *block, BfHash hash)
{
	Walk walk = begin_walk(layer, hash);

	for (uint32_t lane = 0, lanes = layer->hashes; lane < lanes; lane++)
	{
		uint8_t *word = block + walk_to(&walk, hash, lane);

		bf_store64(word, bf_load64(word) | UINT64_C(1) << (walk.draw & 63));
	}
}

BF_INLINE uint8_t *
block_of(const BfLayer *layer, BfHash hash)
{
	return layer->data + bf_locate_run(layer, hash).block * bf_block_size(layer);
}

/* The blocks are equal and lie end to end, so one multiplication finds the start of the run. */
BF_INLINE uint8_t *
run_of(const BfLayer *layer, BfHash hash)
{
	return layer->data + bf_multiply_high(hash.first, layer->bits / 64) * BF_WORD_SIZE;
}

/* The common error rates use 7, 10 and 13 lanes, so those counts get fully unrolled loops. */
#define FOR_USUAL_LANES(EACH) EACH(7) EACH(10) EACH(13)

#define TARGET
#define NAMED(name) name##_scalar
/* A second copy of the unrolled scalar test would slow the runs that do not wrap. */
#define JOINS_WRAPPED_RUNS false
#include "core/layout/lane_runs.h"

#ifdef BF_HAVE_AVX2
#define TARGET BF_AVX2
#define NAMED(name) name##_avx2
#define JOINS_WRAPPED_RUNS true
#include "core/layout/lane_runs.h"
#endif

bool
bf_block_test(const BfLayer *layer, const uint8_t *block, BfHash hash)
{
	if (may_wrap(layer, hash))
		return test_wrapped(layer, block, hash);
	return BF_KERNEL(test_one, block + bf_locate_run(layer, hash).offset, layer->hashes, hash);
}

/*
 * In a small block up to half of all runs wrap, so the CPU would often mispredict a branch on that.
 * We avoid the branch by testing a copy of the block that is followed by its own start.
 */
void
bf_block_test_many(const BfLayer *layer, const uint8_t *block, const BfHash *hashes, int count,
				   bool *found)
{
	uint8_t unwrapped[BF_MAX_BLOCK_SIZE + (size_t) BF_MAX_LANES * BF_LANE_SIZE];

	memcpy(unwrapped, block, bf_block_size(layer));
	memcpy(unwrapped + bf_block_size(layer), block, bf_run_size(layer));
	BF_KERNEL(test_unwrapped, *layer, unwrapped, hashes, count, found);
}

void
bf_block_set(const BfLayer *layer, uint8_t *block, BfHash hash)
{
	if (may_wrap(layer, hash))
		set_wrapped(layer, block, hash);
	else
		BF_KERNEL(set_one, block + bf_locate_run(layer, hash).offset, layer->hashes, hash);
}

BfHash
bf_lanes_hash(const BfFilter *filter, BfBytes key)
{
	return bf_native_hash(key);
}

bool
bf_lanes_contains(const BfFilter *filter, BfBytes key)
{
	return BF_KERNEL(test_key, filter->layers, bf_native_hash(key));
}

bool
bf_lanes_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return BF_KERNEL(test_key, layer, key->hash);
}

bool
bf_lanes_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
					 BfSource *source)
{
	BfRun run = bf_locate_run(layer, key->hash);
	uint64_t start = run.block * bf_block_size(layer);

	/* One read of the whole block costs less than two of its ends. */
	if (may_wrap(layer, key->hash))
		return test_wrapped(layer, source->read(source, layer, start, bf_block_size(layer)),
							key->hash);

	const uint8_t *lanes = source->read(source, layer, start + run.offset, bf_run_size(layer));

	return BF_KERNEL(test_one, lanes, layer->hashes, key->hash);
}

void
bf_lanes_set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	bf_block_set(layer, block_of(layer, key->hash), key->hash);
}

void
bf_lanes_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells)
{
	bf_block_prefetch(layer, run_of(layer, hash), 0, all_cells);
}

BfStep
bf_lanes_choose_step(const BfFilter *filter, BfWork work)
{
	return BF_KERNEL(choose_step, filter, work);
}
