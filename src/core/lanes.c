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

void
bf_run_cells(const BfLayer *layer, uint32_t offset, BfHash hash, uint32_t *cells)
{
	uint32_t block_cells = bf_block_size(layer) * 8;
	uint32_t lanes = layer->hashes;
	uint64_t draw = 0;

	for (uint32_t lane = 0; lane < lanes; lane++, draw >>= 8)
	{
		if (lane % BF_LANES_PER_DRAW == 0)
			draw = bf_lane_draw(hash, lane / BF_LANES_PER_DRAW);

		uint32_t cell = offset * 8 + lane * BF_LANE_BITS + (uint32_t) (draw % BF_LANE_BITS);

		cells[lane] = cell < block_cells ? cell : cell - block_cells;
	}
}

static inline bool
wraps(const BfLayer *layer, uint32_t offset)
{
	return __builtin_expect(offset + bf_run_size(layer) > bf_block_size(layer), false);
}

/* The rare run that wraps goes bit by bit, out of the way of the usual path. */
static __attribute__((noinline)) bool
test_wrapped(const BfLayer *layer, const uint8_t *block, uint32_t offset, BfHash hash)
{
	uint32_t cells[BF_MAX_LANES];

	bf_run_cells(layer, offset, hash, cells);
	for (uint32_t lane = 0; lane < layer->hashes; lane++)
		if ((block[cells[lane] / 8] >> (cells[lane] % 8) & 1) == 0)
			return false;
	return true;
}

static __attribute__((noinline)) void
set_wrapped(const BfLayer *layer, uint8_t *block, uint32_t offset, BfHash hash)
{
	uint32_t cells[BF_MAX_LANES];
	uint32_t lanes = layer->hashes;

	bf_run_cells(layer, offset, hash, cells);
	for (uint32_t lane = 0; lane < lanes; lane++)
		block[cells[lane] / 8] |= (uint8_t) (1U << (cells[lane] % 8));
}

BF_INLINE bool
test_block(const BfLayer *layer, const uint8_t *block, uint32_t offset, BfHash hash)
{
	if (wraps(layer, offset))
		return test_wrapped(layer, block, offset, hash);
	return BF_KERNEL(test_run, block + offset, layer->hashes, hash);
}

BF_INLINE void
set_block(const BfLayer *layer, uint8_t *block, uint32_t offset, BfHash hash)
{
	if (wraps(layer, offset))
		set_wrapped(layer, block, offset, hash);
	else
		BF_KERNEL(set_run, block + offset, layer->hashes, hash);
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

static inline uint64_t
block_start(const BfLayer *layer, BfRun run)
{
	return run.block * bf_block_size(layer);
}

BfHash
bf_lanes_hash(const BfFilter *filter, BfBytes key)
{
	return bf_native_hash(key);
}

bool
bf_lanes_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	BfRun run = bf_locate_run(layer, key->hash);

	return test_block(layer, layer->data + block_start(layer, run), run.offset, key->hash);
}

bool
bf_lanes_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
					 BfSource *source)
{
	BfRun run = bf_locate_run(layer, key->hash);
	uint64_t start = block_start(layer, run);

	/* One read of the whole block costs less than two of its ends. */
	if (wraps(layer, run.offset))
		return test_wrapped(layer, source->read(source, layer, start, bf_block_size(layer)),
							run.offset, key->hash);

	const uint8_t *lanes = source->read(source, layer, start + run.offset, bf_run_size(layer));

	return BF_KERNEL(test_run, lanes, layer->hashes, key->hash);
}

void
bf_lanes_set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	BfRun run = bf_locate_run(layer, key->hash);

	set_block(layer, layer->data + block_start(layer, run), run.offset, key->hash);
}

void
bf_lanes_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool to_set)
{
	BfRun run = bf_locate_run(layer, hash);

	bf_block_prefetch(layer, layer->data + block_start(layer, run), run.offset, to_set);
}
