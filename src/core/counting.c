/*
 * A fixed filter with a 4-bit counter in place of each bit, after Fan, Cao, Almeida and Broder.
 * A counter that reaches 15 stays there: its true count is unknown, so lowering it could lose a
 * key.
 */
#include "core/bits.h"
#include "core/lanes.h"
#include "core/native.h"

#define COUNTER_BITS 4
#define COUNTER_MAX 15U

/* A key's counters, and where their block starts in the layer. */
typedef struct Counters
{
	uint64_t block_start;
	uint32_t count;
	uint32_t cells[BF_MAX_LANES];
} Counters;

BF_INLINE void
locate(const BfLayer *layer, BfHash hash, Counters *counters)
{
	BfRun run = bf_locate_run(layer, hash);

	counters->block_start = run.block * bf_block_size(layer) * COUNTER_BITS;
	counters->count = layer->hashes;
	bf_run_cells(layer, run.offset, hash, counters->cells);
}

/* What adds one to the cell's half of its byte. */
static inline unsigned
unit_of(uint32_t cell)
{
	return 1 + (cell % 2) * COUNTER_MAX;
}

/* Raises (step 1) or lowers (step -1) each counter that is not stuck. */
BF_INLINE void
step_counters(uint8_t *block, const Counters *counters, int step)
{
	for (uint32_t i = 0; i < counters->count; i++)
	{
		uint8_t *pair = &block[counters->cells[i] / 2];
		unsigned unit = unit_of(counters->cells[i]);

		if ((~*pair & unit * COUNTER_MAX) != 0)
			*pair += step * unit;
	}
}

/* `part` holds the block's bytes from cell `first` on, which is even. */
static inline bool
all_counted(const uint8_t *part, uint32_t first, const Counters *counters)
{
	bool all = true;

	for (uint32_t i = 0; i < counters->count; i++)
	{
		all &= (part[(counters->cells[i] - first) / 2] &
				unit_of(counters->cells[i]) * COUNTER_MAX) != 0;
		if (i == BF_FIRST_LANES - 1 && !all)
			break;
	}
	return all;
}

static bool
test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	Counters counters;

	locate(layer, key->hash, &counters);
	return all_counted(layer->data + counters.block_start, 0, &counters);
}

static bool
test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key, BfSource *source)
{
	Counters counters;
	uint32_t first = UINT32_MAX;
	uint32_t last = 0;

	locate(layer, key->hash, &counters);
	for (uint32_t i = 0; i < counters.count; i++)
	{
		first = counters.cells[i] < first ? counters.cells[i] : first;
		last = counters.cells[i] > last ? counters.cells[i] : last;
	}
	first -= first % 2;
	return all_counted(
		source->read(source, layer, counters.block_start + first / 2, (last - first) / 2 + 1),
		first, &counters);
}

static void
set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	Counters counters;

	locate(layer, key->hash, &counters);
	step_counters(layer->data + counters.block_start, &counters, 1);
}

static void
unset(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	Counters counters;

	locate(layer, key->hash, &counters);
	if (all_counted(layer->data + counters.block_start, 0, &counters))
		step_counters(layer->data + counters.block_start, &counters, -1);
}

static void
prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells)
{
	/* A lane of counters is as long as a cache line. */
	BfRun run = bf_locate_run(layer, hash);
	const uint8_t *lanes =
		layer->data + (run.block * bf_block_size(layer) + run.offset) * COUNTER_BITS;
	size_t lines = all_cells ? layer->hashes : BF_FIRST_LANES;

	/* Only as far as the second-level cache: the first cannot wait for this many lines at once. */
	for (size_t line = 0; line <= lines; line++)
		__builtin_prefetch(lanes + line * BF_CACHE_LINE, 0, 2);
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
	.cell_bits = COUNTER_BITS,
	.prepare = bf_native_prepare_single,
	.hash = bf_lanes_hash,
	.test = test,
	.test_source = test_source,
	.set = set,
	.prefetch = prefetch,
	.unset = unset,
	.unite = bf_counters_add,
	.intersect = bf_counters_min,
	.count_set = bf_counters_count,
	.current_rate = bf_native_current_rate,
};
