/*
 * Sets and tests keys in the native layout. Most runs are contiguous and go to the vector kernels.
 * The few that wrap around the end of their block take a slower path, one word at a time.
 */
#include "core/layout/lanes.h"

#include "core/layout/lane_kernels.h"

#include <inttypes.h>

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
