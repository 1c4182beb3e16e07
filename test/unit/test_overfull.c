/*
 * The overfull rule, on native filters and on other systems', most of which record no capacity. It
 * must never fire within the capacity that a filter was made for, and must fire far past it.
 */
#include "check.h"
#include "core/kinds/native.h"
#include "core/stats.h"
#include "foreign_filters.h"
#include "stand_in_digest.h"

/* About how many cells are set for each capacity and rate, over all its trials. */
#define CELLS_TO_SET 20000

static uint64_t seed = 1;

/* Whether a new filter is overfull after this many random keys. With no format, it is fixed. */
static bool
overfills(const BfFormat *format, int64_t capacity, double rate, int64_t keys, int64_t *cells)
{
	BfForeignRequest request = {.capacity = capacity, .error_rate = rate, .sets_expansion = true};
	BfFilter filter = new_filter(BF_FAMILY_INT8);
	BfError error;

	if (format != NULL
			? !bf_format_create(format, &request, &filter, &error)
			: !bf_fixed_init(&filter, &(BfRequest){capacity, rate, 0, BF_MAX_VALUE_SIZE}, &error))
		abort();
	own_arrays(&filter);
	for (int64_t i = 0; i < keys; i++)
	{
		uint8_t bytes[8];

		bf_store64(bytes, next_random(&seed));

		/* Like a union, this goes past any check that the filter is full. */
		BfKey key = bf_make_key(&filter, (BfBytes){bytes, sizeof(bytes)});

		filter.kind->set(&filter, filter.layers, &key);
	}
	*cells += keys * filter.layers->hashes;

	bool overfull = bf_filter_headroom(&filter) < 0;

	free(filter.layers->data);
	free(filter.layers);
	return overfull;
}

static void
test_format(const BfFormat *format)
{
	/* Several of these lie just inside a step of the rounded hash count. */
	static const double rates[] = {0.99,  0.7,   0.5,  0.353, 0.176, 0.1,
								   0.011, 0.001, 1e-9, 1e-20, 1e-70};
	bool is_parquet = format == &bf_parquet_format;

	for (size_t r = 0; r < sizeof(rates) / sizeof(rates[0]); r++)
	{
		double rate = rates[r];
		int false_alarms = 0;
		int misses = 0;

		if ((is_parquet && rate < 1e-9) || (format == NULL && rate < BF_MIN_ERROR_RATE))
			continue;
		for (int64_t capacity = 1; capacity < 3000; capacity += 1 + capacity / 3)
		{
			int64_t cells = 0;

			while (cells < CELLS_TO_SET)
				false_alarms += overfills(format, capacity, rate, capacity, &cells);
			if (rate < 0.2 && rate >= 0.001 && capacity >= 30)
				misses += !overfills(format, capacity, rate, 30 * capacity, &cells);
		}
		CHECK(false_alarms == 0 && misses == 0, "%s at %g: %d false alarms, %d misses",
			  format != NULL ? format->kind.name : "fixed", rate, false_alarms, misses);
	}
}

static void
test_layer_rule(void)
{
	/* 1,000 keys set about 4,990 cells, and 5,547 give twice the rate. */
	BfLayer layer = {.bits = 9700, .hashes = 7, .capacity = 1000, .error_rate = 0.01};

	CHECK(!bf_layer_is_overfull(&layer, 0), "an empty layer is not overfull");
	CHECK(!bf_layer_is_overfull(&layer, 5540), "nor is one just short of twice its rate");
	CHECK(bf_layer_is_overfull(&layer, 5555), "one just past it is");
}

int
main(void)
{
	bf_digester = &stand_in_digester;
	for (const BfFormat *const *format = bf_formats; *format != NULL; format++)
		test_format(*format);
	test_format(NULL);
	test_layer_rule();
	return checks_done();
}
