/* Builds, probes and times filters of consecutive numbers, or of keys that are made from them. */
#ifndef BF_BENCH_NUMBERED_FILTERS_H
#define BF_BENCH_NUMBERED_FILTERS_H

#include <time.h>

#include "../../test/unit/static_filters.h"
#include "core/kinds/native.h"
#include "core/layout/ribbon.h"
#include "core/pipeline.h"

typedef BfHash (*HashNumber)(uint64_t number);

static inline BfHash
hash_integer(uint64_t number)
{
	uint8_t bytes[sizeof(number)];

	bf_store64(bytes, number);
	return bf_native_hash((BfBytes){bytes, sizeof(bytes)});
}

/* Sorting 100 million hashes would take a minute, and the builder needs them only by bucket. */
static inline BfHash *
hashes_by_bucket(HashNumber hash, uint64_t first, uint64_t count)
{
	BfLayer layer;
	BfHash *hashes = resize_or_abort(NULL, count * sizeof(BfHash));

	bf_static_init(&(BfFilter){.layers = &layer}, count, 0.5);

	size_t size = (bf_bucket_count(&layer) + 1) * sizeof(uint64_t);
	uint64_t *places = memset(resize_or_abort(NULL, size), 0, size);

	for (uint64_t i = 0; i < count; i++)
		places[bf_bucket_of(&layer, hash(first + i)) + 1]++;
	for (uint64_t bucket = 0; bucket < bf_bucket_count(&layer); bucket++)
		places[bucket + 1] += places[bucket];
	for (uint64_t i = 0; i < count; i++)
	{
		BfHash next = hash(first + i);

		hashes[places[bf_bucket_of(&layer, next)]++] = next;
	}
	free(places);
	return hashes;
}

static inline BfFilter
make_fixed(HashNumber hash, uint64_t first, uint64_t count, double rate)
{
	BfRequest request = {(int64_t) count, rate, 0, UINT64_MAX};
	BfFilter filter = {.layers = resize_or_abort(NULL, sizeof(BfLayer))};
	BfPipeline pipeline = {.work = BF_SET_KEYS};
	BfOutcome ignored;
	BfError error;

	if (!bf_fixed_init(&filter, &request, &error))
		abort();

	size_t size = bf_filter_data_size(&filter);

	bf_filter_attach(&filter, memset(resize_or_abort(NULL, size), 0, size));
	for (uint64_t i = 0; i < count; i++)
		bf_pipeline_push(&pipeline, &filter, hash(first + i), &ignored);
	bf_pipeline_flush(&pipeline, &filter);
	return filter;
}

static inline BfFilter
make_static(HashNumber hash, uint64_t first, uint64_t count, double rate)
{
	BfHash *hashes = hashes_by_bucket(hash, first, count);
	BfFilter filter = static_filter_of_sorted(hashes, count, rate, count);
	size_t size = bf_filter_data_size(&filter);
	uint8_t *built = filter.layers->data;

	/* The server probes a copy that it has loaded, as it does with a fixed filter. */
	bf_filter_attach(&filter, memcpy(resize_or_abort(NULL, size), built, size));
	free(built);
	free(hashes);
	return filter;
}

BF_INLINE uint64_t
count_numbers_found(const BfFilter *filter, HashNumber hash, uint64_t first, uint64_t count)
{
	BfPipeline pipeline = {.work = BF_TEST_ABSENT};
	BfOutcome outcome;
	uint64_t found = 0;

	for (uint64_t i = 0; i < count; i++)
		found += bf_pipeline_test(&pipeline, filter, hash(first + i), 0, &outcome) && outcome.found;
	while (bf_pipeline_drain(&pipeline, filter, &outcome))
		found += outcome.found;
	return found;
}

static inline double
nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec * 1e9 + (double) now.tv_nsec;
}

#endif
