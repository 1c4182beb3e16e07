/* Scalar and vector kernels against plain loops. */
#include <math.h>

#include "core/pipeline.h"
#include "core/bits.h"
#include "core/cpu.h"
#include "core/layout/lanes.h"
#include "filters.h"

#define ARRAY_SIZE 1101

static BfLayer
layer_of(uint64_t words, uint32_t hashes)
{
	BfLayer layer = {.bits = words * 64, .hashes = hashes};
	BfError error;

	if (!bf_lanes_prepare(&layer, &error))
		abort();
	return layer;
}

/* A key must set exactly its cells, and be lost when any one of them is cleared. */
static int
count_run_faults(const BfLayer *layer, BfHash hash)
{
	uint8_t *block = zeroed(bf_block_size(layer));
	uint32_t cells[BF_MAX_LANES];

	bf_run_cells(layer, hash, cells);
	bf_block_set(layer, block, hash);

	int faults = bf_bits_count(block, bf_block_size(layer)) != layer->hashes;

	bool found;

	bf_block_test_many(layer, block, &hash, 1, &found);
	faults += !found + !bf_block_test(layer, block, hash);
	memset(block, 0xff, bf_block_size(layer));
	for (uint32_t lane = 0; lane < layer->hashes; lane++)
	{
		block[cells[lane] / 8] ^= 1U << (cells[lane] % 8);
		bf_block_test_many(layer, block, &hash, 1, &found);
		faults += found + bf_block_test(layer, block, hash);
		block[cells[lane] / 8] = 0xff;
	}
	free(block);
	return faults;
}

static void
test_runs(const char *kernels)
{
	uint64_t seed = 2;
	int faults = 0;

	for (uint32_t hashes = 1; hashes <= BF_MAX_LANES; hashes++)
	{
		BfLayer layer = layer_of(4 * hashes + 1, hashes);
		uint64_t words = layer.bits / 64;

		/* The first hash that starts a run at each word, and the last before it. */
		for (uint64_t word = 0; word < words; word++)
		{
			uint64_t first = (uint64_t) ((((unsigned __int128) word << 64) + words - 1) / words);

			faults += count_run_faults(&layer, (BfHash){first, next_random(&seed)});
			faults += count_run_faults(&layer, (BfHash){first - 1, next_random(&seed)});
		}
	}
	CHECK(faults == 0, "%s: runs of 1 to 64 lanes at every offset, wrapped too", kernels);
}

/* The keys go from members to absent keys, so the pipeline changes its step on the way. */
static int
count_test_faults(const BfFilter *filter, uint64_t first, uint64_t count)
{
	BfPipeline pipeline = {.work = BF_TEST_ABSENT};
	BfOutcome outcome;
	uint64_t due = first;
	int faults = 0;

	for (uint64_t key = first; key < first + count; key++)
		if (bf_pipeline_test(&pipeline, filter, number_key(filter, key).hash, 0, &outcome))
			faults += outcome.found != count_found(filter, due++, 1);
	while (bf_pipeline_drain(&pipeline, filter, &outcome))
		faults += outcome.found != count_found(filter, due++, 1);
	return faults + (due != first + count);
}

static int
count_set_faults(const BfFilter *expected, BfFilter empty, uint64_t count)
{
	BfPipeline pipeline = {.work = BF_SET_KEYS};
	BfOutcome ignored;

	for (uint64_t key = 0; key < count; key++)
	{
		bf_pipeline_push(&pipeline, &empty, number_key(&empty, key).hash, &ignored);
		if (key % 1000 == 5)
			bf_pipeline_flush(&pipeline, &empty);
	}
	bf_pipeline_flush(&pipeline, &empty);

	int faults = digest(expected) != digest(&empty);

	free_filter(&empty);
	return faults;
}

static void
test_pipelines(const char *kernels, Init init)
{
	int faults = 0;

	for (int halvings = 1; halvings <= 20; halvings++)
	{
		BfFilter singly = new_filter(init, 2000, ldexp(1, -halvings));

		add_numbers(&singly, 0, 6000);
		if (!bf_kind_has(&singly, BF_COUNTS_KEYS))
			faults += count_set_faults(&singly, new_filter(init, 2000, ldexp(1, -halvings)), 6000);
		faults += count_test_faults(&singly, 1000, 7000) + count_test_faults(&singly, 5997, 5);
		free_filter(&singly);
	}
	CHECK(faults == 0, "%s: pipelines agree with single keys", kernels);
}

static unsigned
either(unsigned a, unsigned b)
{
	return a | b;
}

static unsigned
both(unsigned a, unsigned b)
{
	return a & b;
}

static unsigned
sticky_sum(unsigned a, unsigned b)
{
	return a + b < 15 ? a + b : 15;
}

static unsigned
lesser(unsigned a, unsigned b)
{
	return a < b ? a : b;
}

/* Covers every pair of nibbles in both halves of a byte, and every length of tail. */
static bool
combines_like(BfCombine combine, unsigned (*on_nibbles)(unsigned, unsigned))
{
	for (size_t size = 0; size <= ARRAY_SIZE; size++)
	{
		uint8_t into[ARRAY_SIZE];
		uint8_t from[ARRAY_SIZE];
		uint8_t expected[ARRAY_SIZE];

		for (size_t i = 0; i < ARRAY_SIZE; i++)
		{
			into[i] = expected[i] = (uint8_t) i;
			from[i] = (uint8_t) size;
			if (i < size)
				expected[i] = (uint8_t) (on_nibbles(into[i] >> 4, from[i] >> 4) << 4 |
										 on_nibbles(into[i] & 15, from[i] & 15));
		}
		combine(into, from, size);
		if (memcmp(into, expected, sizeof(into)) != 0)
			return false;
	}
	return true;
}

static void
test_arrays(const char *kernels)
{
	uint8_t bytes[ARRAY_SIZE];
	uint64_t bits = 0;
	uint64_t counters = 0;
	int wrong = 0;

	for (size_t size = 0; size < ARRAY_SIZE; size++)
	{
		wrong += bf_bits_count(bytes, size) != bits || bf_counters_count(bytes, size) != counters;
		bytes[size] = (uint8_t) (size * 37);
		bits += (uint64_t) __builtin_popcount(bytes[size]);
		counters += (bytes[size] > 15) + ((bytes[size] & 15) != 0);
	}
	CHECK(wrong == 0, "%s: counting bits and counters", kernels);
	CHECK(combines_like(bf_bits_or, either) && combines_like(bf_bits_and, both), "%s: or, and",
		  kernels);
	CHECK(combines_like(bf_counters_add, sticky_sum) && combines_like(bf_counters_min, lesser),
		  "%s: sums and minima of counters", kernels);
}

static void
test_positions_are_even(double bits)
{
	BfSize size = bf_lanes_size(bits / 19.78, 1e-4);
	BfLayer layer = layer_of((uint64_t) size.bits / 64, size.hashes);
	int in_range[16] = {0};
	int worst = 0;

	for (uint64_t i = 0; i < 100000; i++)
	{
		uint8_t key[sizeof(i)];

		bf_store64(key, i);

		BfRun run = bf_locate_run(&layer, bf_native_hash((BfBytes){key, sizeof(key)}));

		in_range[(run.block * bf_block_size(&layer) + run.offset) * 8 * 16 / layer.bits]++;
	}
	for (int range = 0; range < 16; range++)
		worst = (int) fmax(worst, abs(in_range[range] - 6250));
	CHECK(worst < 4 * 77, "%.0f bits: each sixteenth gets its share of the keys, within %d",
		  size.bits, worst);
}

int
main(void)
{
	test_runs("scalar");
	test_pipelines("scalar", bf_fixed_init);
	test_pipelines("scalar", bf_counting_init);
	test_pipelines("scalar", bf_scalable_init);
	test_arrays("scalar");
	bf_choose_kernels(true);
	test_runs("best");
	test_pipelines("best", bf_fixed_init);
	test_pipelines("best", bf_counting_init);
	test_pipelines("best", bf_scalable_init);
	test_arrays("best");

	for (int power = 31; power <= 32; power++)
	{
		test_positions_are_even(ldexp(0.99, power));
		test_positions_are_even(ldexp(1.01, power));
	}
	test_positions_are_even(ldexp(1, 38));
	return checks_done();
}
