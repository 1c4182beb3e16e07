/*
 * The counting kind, from which keys can be removed. It is a fixed filter with a 4-bit counter in
 * place of each bit, after Fan, Cao, Almeida and Broder. A counter that reaches 15 stays there: its
 * true count is unknown, so lowering it could lose a key.
 */
#include "core/kinds/native.h"

#define COUNTER_BITS 4
#define COUNTER_MAX 15U

/* A lane of 128 counters takes 64 bytes, which is one cache line. */
#define LANE_SIZE ((size_t) BF_LANE_SIZE * COUNTER_BITS)

typedef enum Action
{
	RAISE,
	LOWER,
	TEST_ALL,   /* reads every counter without a branch, which is best for a member */
	TEST_EARLY, /* gives up after the first few, which is best for an absent key */
} Action;

/* Where a key's counters are, in bytes. */
typedef struct Run
{
	uint64_t block_start; /* from the start of the layer */
	uint32_t block_size;
	uint32_t offset; /* of the first lane, from the start of the block */
} Run;

BF_INLINE Run
locate(const BfLayer *layer, BfHash hash)
{
	BfRun run = bf_locate_run(layer, hash);
	uint32_t size = bf_block_size(layer) * COUNTER_BITS;

	return (Run){run.block * size, size, run.offset * COUNTER_BITS};
}

/* The first-level cache cannot wait for this many lines at once, so this fills the second. */
BF_INLINE void
prefetch_lane(const uint8_t *lanes, size_t lane)
{
	__builtin_prefetch(lanes + lane * LANE_SIZE, 0, 2);
}

/*
 * Applies the action to each of the key's counters. A test returns whether all are above zero.
 * Unless `later` is NULL, this also prefetches the lanes of another key, one for each counter, so
 * that the wait for memory overlaps with the work.
 */
BF_INLINE bool
visit(Action action, uint8_t *block, Run run, uint32_t lanes, BfHash hash, const uint8_t *later)
{
	bool all = true;

	for (uint32_t lane = 0; lane < lanes;)
	{
		uint64_t draw = bf_lane_draw(hash, lane / BF_LANES_PER_DRAW);

#pragma GCC unroll 8
		for (int i = 0; i < BF_LANES_PER_DRAW && lane < lanes; i++, lane++, draw >>= 8)
		{
			uint32_t at = run.offset + lane * LANE_SIZE + (uint32_t) (draw % BF_LANE_BITS) / 2;
			uint8_t *pair = block + (at >= run.block_size ? at - run.block_size : at);
			/* A byte holds two counters. Adding `unit` to it adds one to ours. */
			unsigned unit = 1 + (unsigned) (draw % 2) * COUNTER_MAX;

			if (later != NULL)
				prefetch_lane(later, lane);
			if (action == TEST_ALL || action == TEST_EARLY)
				all &= (*pair & unit * COUNTER_MAX) != 0;
			else if ((~*pair & unit * COUNTER_MAX) != 0)
				*pair += action == RAISE ? unit : -unit;
			if (action == TEST_EARLY && i == BF_FIRST_LANES - 1 && !all)
				return false;
		}
	}
	return all;
}

BF_INLINE bool
visit_layer(Action action, const BfLayer *layer, BfHash hash, const uint8_t *later)
{
	Run run = locate(layer, hash);

	return visit(action, layer->data + run.block_start, run, layer->hashes, hash, later);
}

static bool
test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return visit_layer(TEST_EARLY, layer, key->hash, NULL);
}

static bool
test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key, BfSource *source)
{
	Run run = locate(layer, key->hash);
	uint32_t run_size = layer->hashes * LANE_SIZE;

	/* Unless the run wraps, we read it alone, and treat it as a block of its own. */
	if (run.offset + run_size <= run.block_size)
		run = (Run){run.block_start + run.offset, run_size, 0};
	return visit(TEST_EARLY,
				 (uint8_t *) source->read(source, layer, run.block_start, run.block_size), run,
				 layer->hashes, key->hash, NULL);
}

static void
set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	visit_layer(RAISE, layer, key->hash, NULL);
}

static void
unset(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	if (test(filter, layer, key))
		visit_layer(LOWER, layer, key->hash, NULL);
}

BF_INLINE const uint8_t *
first_lane(const BfLayer *layer, BfHash hash)
{
	Run run = locate(layer, hash);

	return layer->data + run.block_start + run.offset;
}

/* Lanes do not start on cache lines, so n lanes touch n + 1 lines. */
static void
prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells)
{
	const uint8_t *lanes = first_lane(layer, hash);
	size_t count = all_cells ? layer->hashes : BF_FIRST_LANES;

	for (size_t lane = 0; lane <= count; lane++)
		prefetch_lane(lanes, lane);
}

BF_INLINE bool
step(Action action, const BfLayer *layer, BfHash due, BfHash coming)
{
	const uint8_t *later = first_lane(layer, coming);

	prefetch_lane(later, layer->hashes);
	return visit_layer(action, layer, due, later) && action != RAISE;
}

static bool
set_step(const BfFilter *filter, BfHash due, BfHash coming)
{
	return step(RAISE, filter->layers, due, coming);
}

static bool
member_step(const BfFilter *filter, BfHash due, BfHash coming)
{
	return step(TEST_ALL, filter->layers, due, coming);
}

static BfStep
choose_step(const BfFilter *filter, BfWork work)
{
	return work == BF_SET_KEYS ? set_step : work == BF_TEST_MEMBERS ? member_step : NULL;
}

bool
bf_counting_init(BfFilter *filter, const BfRequest *request, BfError *error)
{
	return bf_native_init(filter, &bf_counting_kind, request, request->error_rate,
						  (double) request->capacity, error);
}

void
bf_counting_flatten(const BfLayer *layer, uint8_t *bits)
{
	for (uint64_t at = 0; at < layer->bits / 8; at++)
	{
		/* Reduce eight counters to a bit each, then draw the bits together. */
		uint32_t cells = bf_load32(layer->data + at * COUNTER_BITS);

		cells = (cells | cells >> 1 | cells >> 2 | cells >> 3) & 0x11111111U;
		cells = (cells | cells >> 3) & 0x03030303U;
		cells = (cells | cells >> 6) & 0x000f000fU;
		bits[at] = (uint8_t) (cells | cells >> 12);
	}
}

const BfKind bf_counting_kind = {
	.id = BF_KIND_COUNTING,
	.name = "counting",
	.abilities = BF_NATIVE_ABILITIES | BF_CAN_REMOVE,
	.cell_bits = COUNTER_BITS,
	.prepare = bf_native_prepare_single,
	.test = test,
	.test_source = test_source,
	.set = set,
	.prefetch = prefetch,
	.choose_step = choose_step,
	.unset = unset,
	.unite = bf_counters_add,
	.intersect = bf_counters_min,
	.count_set = bf_counters_count,
	BF_NATIVE_OPERATIONS,
};
