/* Builds static filters on the heap, for tests, fuzzers and benchmarks. */
#ifndef BF_TEST_STATIC_FILTERS_H
#define BF_TEST_STATIC_FILTERS_H

#include <stdlib.h>

#include "core/kinds/static.h"

static inline int
compare_hashes(const void *left, const void *right)
{
	const BfHash *a = left;
	const BfHash *b = right;

	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	return (a->second > b->second) - (a->second < b->second);
}

static inline void *
resize_or_abort(void *memory, size_t size)
{
	void *resized = realloc(memory, size);

	if (resized == NULL)
		abort();
	return resized;
}

/* A test can read this to see how much work a build took. */
static uint64_t cancel_checks;

static inline void
count_cancel_check(void)
{
	cancel_checks++;
}

/* The hashes must be distinct and in order. They reach the builder `at_once` at a time. */
static inline BfFilter
static_filter_of_sorted(const BfHash *hashes, size_t count, double error_rate, size_t at_once)
{
	BfFilter filter = {.layers = resize_or_abort(NULL, sizeof(BfLayer))};
	BfStaticBuilder builder;
	BfError error;

	bf_static_init(&filter, count, error_rate);
	filter.family = BF_FAMILY_NUMBER;

	bool is_built = bf_static_begin(&builder, &filter,
									(BfBuildHost){resize_or_abort, count_cancel_check, 0}, &error);

	for (size_t done = 0; done < count && is_built; done += at_once)
		is_built = bf_static_add(&builder, hashes + done,
								 at_once < count - done ? at_once : count - done, &error);
	if (!is_built || !bf_static_finish(&builder, &error))
		abort();
	free(builder.hashes.memory);
	free(builder.rows.memory);

	/* With nothing to spare, a sanitizer sees any read past the end. */
	bf_filter_attach(&filter, resize_or_abort(builder.output.memory, bf_filter_data_size(&filter)));
	return filter;
}

/* This sorts the hashes, which must be distinct. */
static inline BfFilter
static_filter_of(BfHash *hashes, size_t count, double error_rate)
{
	qsort(hashes, count, sizeof(BfHash), compare_hashes);
	return static_filter_of_sorted(hashes, count, error_rate, count);
}

#endif
