#include "core/lanes.h"

#include "core/lane_kernels.h"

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
	layer->derived[0] = blocks;
	layer->derived[1] = words / blocks;
	return true;
}

static inline bool
wraps(const BfLayer *layer, uint32_t offset)
{
	return __builtin_expect(offset + bf_run_size(layer) > bf_block_size(layer), false);
}

/* The rare run that wraps is joined in a buffer, out of the way of the usual path. */
static bool test_wrapped(const BfLayer *layer, const uint8_t *block, uint32_t offset, BfHash hash);
static void set_wrapped(const BfLayer *layer, uint8_t *block, uint32_t offset, BfHash hash);

/* From the layer's start. Because the blocks are equal, one product gives block and offset. */
BF_INLINE uint64_t
run_start(const BfLayer *layer, BfHash hash)
{
	return bf_multiply_high(hash.first, layer->bits / 64) * BF_WORD_SIZE;
}

/* Gives the usual numbers of lanes code of their own, with every loop unrolled. */
#define WITH_CONSTANT_LANES(lanes, CALL)                                                           \
	switch (lanes)                                                                                 \
	{                                                                                              \
		case 7:                                                                                    \
			CALL(7);                                                                               \
		case 10:                                                                                   \
			CALL(10);                                                                              \
		case 13:                                                                                   \
			CALL(13);                                                                              \
		case 15:                                                                                   \
			CALL(15);                                                                              \
		default:                                                                                   \
			CALL(lanes);                                                                           \
	}

#define TARGET
#define NAMED(name) name##_scalar
#include "core/lane_runs.h"

#ifdef BF_HAVE_AVX2
#define TARGET BF_AVX2
#define NAMED(name) name##_avx2
#include "core/lane_runs.h"
#endif

static void
join_run(const BfLayer *layer, const uint8_t *block, uint32_t offset, uint8_t *run)
{
	uint32_t head = bf_block_size(layer) - offset;

	memcpy(run, block + offset, head);
	memcpy(run + head, block, bf_run_size(layer) - head);
}

static __attribute__((noinline)) bool
test_wrapped(const BfLayer *layer, const uint8_t *block, uint32_t offset, BfHash hash)
{
	uint8_t run[BF_MAX_LANES * BF_LANE_SIZE];

	join_run(layer, block, offset, run);
	return BF_KERNEL(test_one, run, layer->hashes, hash);
}

static __attribute__((noinline)) void
set_wrapped(const BfLayer *layer, uint8_t *block, uint32_t offset, BfHash hash)
{
	uint8_t run[BF_MAX_LANES * BF_LANE_SIZE];
	uint32_t head = bf_block_size(layer) - offset;

	join_run(layer, block, offset, run);
	BF_KERNEL(set_one, run, layer->hashes, hash);
	memcpy(block + offset, run, head);
	memcpy(block, run + head, bf_run_size(layer) - head);
}

BF_INLINE bool
test_block(const BfLayer *layer, const uint8_t *block, uint32_t offset, BfHash hash)
{
	if (wraps(layer, offset))
		return test_wrapped(layer, block, offset, hash);
	return BF_KERNEL(test_one, block + offset, layer->hashes, hash);
}

BF_INLINE void
set_block(const BfLayer *layer, uint8_t *block, uint32_t offset, BfHash hash)
{
	if (wraps(layer, offset))
		set_wrapped(layer, block, offset, hash);
	else
		BF_KERNEL(set_one, block + offset, layer->hashes, hash);
}

bool
bf_block_test(const BfLayer *layer, const uint8_t *block, uint32_t offset, BfHash hash)
{
	return test_block(layer, block, offset, hash);
}

void
bf_block_set(const BfLayer *layer, uint8_t *block, uint32_t offset, BfHash hash)
{
	set_block(layer, block, offset, hash);
}

BfHash
bf_lanes_hash(const BfFilter *filter, BfBytes key)
{
	return bf_native_hash(key);
}

bool
bf_lanes_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	uint32_t offset = bf_locate_run(layer, key->hash).offset;

	return test_block(layer, layer->data + run_start(layer, key->hash) - offset, offset, key->hash);
}

bool
bf_lanes_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
					 BfSource *source)
{
	BfRun run = bf_locate_run(layer, key->hash);
	uint64_t start = run.block * bf_block_size(layer);

	/* One read of the whole block costs less than two of its ends. */
	if (wraps(layer, run.offset))
		return test_wrapped(layer, source->read(source, layer, start, bf_block_size(layer)),
							run.offset, key->hash);

	const uint8_t *lanes = source->read(source, layer, start + run.offset, bf_run_size(layer));

	return BF_KERNEL(test_one, lanes, layer->hashes, key->hash);
}

void
bf_lanes_set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	uint32_t offset = bf_locate_run(layer, key->hash).offset;

	set_block(layer, layer->data + run_start(layer, key->hash) - offset, offset, key->hash);
}

void
bf_lanes_set_many(BfLayer *layer, const BfHash *hashes, int count)
{
	BF_KERNEL(set_many, layer, hashes, count);
}

uint64_t
bf_lanes_test_many(const BfLayer *layer, const BfHash *hashes, int count)
{
	return BF_KERNEL(test_many, layer, hashes, count);
}

void
bf_lanes_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool to_set)
{
	bf_block_prefetch(layer, layer->data + run_start(layer, hash), 0, to_set);
}
