/*
 * Builds a static filter from any hashes, and then probes it with any table of offsets, as if that
 * had been damaged on disk. The input is the error rate in 2 bytes, and then the hashes.
 */
#include <math.h>

#include "../unit/foreign_filters.h"
#include "../unit/static_filters.h"
#include "core/cpu.h"
#include "core/layout/ribbon.h"
#include "exercise.h"

#define RATE_SIZE 2
/* More would slow each run down. fuzz_value.c starts from filters of several buckets. */
#define MAX_HASHES 100

static size_t
read_distinct_hashes(const uint8_t *data, size_t count, BfHash *hashes)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++, data += sizeof(BfHash))
		hashes[i] = (BfHash){bf_load64(data), bf_load64(data + sizeof(uint64_t))};
	qsort(hashes, count, sizeof(BfHash), compare_hashes);
	for (size_t i = 0; i < count; i++)
		if (kept == 0 || compare_hashes(&hashes[kept - 1], &hashes[i]) != 0)
			hashes[kept++] = hashes[i];
	return kept;
}

static bool
holds(const BfFilter *filter, BfHash hash, bool is_sound)
{
	SliceSource slices = {{.read = read_slice}, NULL};
	bool found = bf_filter_test(filter, &(BfKey){.hash = hash});
	bool by_slices = bf_filter_test_source(filter, &(BfKey){.hash = hash}, &slices.source);

	REQUIRE(slices.source.is_damaged ? !is_sound : found == by_slices);
	free(slices.slice);
	return found;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < RATE_SIZE + sizeof(BfHash) || size > RATE_SIZE + MAX_HASHES * sizeof(BfHash))
		return 0;

	double error_rate = ldexp(1 + data[0] / 256.0, -1 - data[1] % (BF_MAX_COLUMNS - 1));
	BfHash *hashes = malloc(size);
	size_t count =
		read_distinct_hashes(data + RATE_SIZE, (size - RATE_SIZE) / sizeof(BfHash), hashes);
	BfFilter filters[2];
	BfError error;

	for (int vectors = 0; vectors <= 1; vectors++)
	{
		bf_choose_kernels(vectors);
		filters[vectors] = static_filter_of_sorted(hashes, count, error_rate, count);
		REQUIRE(bf_check_cells(&filters[vectors], &error));
		for (size_t i = 0; i < count; i++)
			REQUIRE(holds(&filters[vectors], hashes[i], true));
	}

	BfLayer *layer = filters[0].layers;

	REQUIRE(layer->bits == filters[1].layers->bits &&
			memcmp(layer->data, filters[1].layers->data, layer->bits / 8) == 0);
	memcpy(layer->data, data + RATE_SIZE, bf_table_size(layer));

	bool is_sound = bf_check_cells(&filters[0], &error);

	for (size_t i = 0; i < count; i++)
		(void) holds(&filters[0], hashes[i], is_sound);
	free_filter(&filters[0]);
	free_filter(&filters[1]);
	free(hashes);
	return 0;
}
