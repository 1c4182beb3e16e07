#include "exercise.h"

#include <math.h>
#include <stdio.h>

#include "../unit/foreign_filters.h"
#include "../unit/stand_in_digest.h"
#include "core/cpu.h"
#include "core/pipeline.h"
#include "core/merge.h"
#include "core/encoding.h"
#include "core/stats.h"

#define KEY_COUNT 6
#define MAX_KEY_SIZE 80
/* A header alone can describe 500 MiB. */
#define MAX_EXERCISED_SIZE 20000

void
broken(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: %s is false\n", file, line, condition);
	abort();
}

static BfBytes
cut_key(const BfFilter *filter, BfBytes material, size_t index)
{
	size_t size = filter->family == BF_FAMILY_INT4   ? 4
				  : filter->family == BF_FAMILY_INT8 ? 8
													 : material.data[material.size - 1 - index];

	/* No filter is shorter than 14 bytes, so an integer key is always whole. */
	size %= MAX_KEY_SIZE < material.size - index ? MAX_KEY_SIZE : material.size - index;
	return (BfBytes){material.data + material.size - index - size, size};
}

static void
check_stats(const BfFilter *filter)
{
	BfStats stats = bf_filter_stats(filter);

	REQUIRE(stats.fill >= 0 && stats.fill <= 1);
	REQUIRE(stats.current_error_rate >= 0 && stats.current_error_rate <= 1 + 1e-9);
	REQUIRE(isfinite(stats.cardinality) && stats.cardinality >= 0);
	bf_filter_headroom(filter);
}

static void
check_export(const BfFilter *filter, BfBytes value)
{
	BfBytes exported = export_filter(filter);
	BfFilter imported;
	BfError error;

	REQUIRE(import_filter(bf_format_of(filter->kind), exported, filter->family, &imported, &error));

	/* No other format can record this. */
	imported.is_intersection = filter->is_intersection;

	BfBytes again = serialize(&imported);

	REQUIRE(same_bytes(value, again));
	free((void *) again.data);
	free((void *) exported.data);
	free_filter(&imported);
}

/* A list must answer as its array does. */
static void
check_list(const BfFilter *listed, const BfFilter *array, BfBytes material)
{
	uint8_t *list = malloc(bf_list_size(listed->list.gap_size));

	REQUIRE(bf_compare_cells(listed, array) == 0);
	REQUIRE(bf_layer_set_cells(listed, listed->layers) == bf_layer_set_cells(array, array->layers));
	REQUIRE(bf_list_write_intersection(listed, listed, list) == listed->list.gap_size);
	REQUIRE(bf_list_write_union(listed, NULL, 0, list) == listed->list.gap_size);
	REQUIRE(memcmp(list, listed->list.bytes, bf_list_size(listed->list.gap_size)) == 0);
	for (size_t i = 0; i < KEY_COUNT; i++)
	{
		BfKey key = bf_make_key(listed, cut_key(listed, material, i));

		REQUIRE(bf_list_test(listed, &key, NULL) == bf_filter_test(array, &key));
	}
	free(list);
}

/* Whatever can be held can be stored and read back. */
static void
check_state(const BfFilter *filter)
{
	BfBytes value = serialize_as(filter, true);
	BfFilter decoded = new_filter(BF_FAMILY_NONE);
	BfError error;

	check_stats(filter);
	REQUIRE(bf_decode(value, bf_kind_by_id, &decoded, &error));
	if (decoded.form == BF_FORM_LIST)
		check_list(&decoded, filter, value);
	if (filter->kind->foreign)
		check_export(&decoded, value);
	free(decoded.layers);
	free((void *) value.data);
}

static void
check_merge(const BfFilter *before, const BfFilter *after, BfMerge merge, BfBytes material)
{
	BfError error;

	if (bf_filter_is_empty(before) || !bf_check_mergeable(before, after, merge, &error))
		return;

	BfFilter merged = copy_filter(before);

	bf_filter_merge(&merged, after, merge);
	for (size_t i = 0; i < KEY_COUNT; i++)
	{
		BfBytes key = cut_key(before, material, i);

		REQUIRE(contains_key(&merged, key) ==
				contains_key(merge == BF_UNION ? after : before, key));
	}
	check_state(&merged);
	free_filter(&merged);
}

static void
add_keys(BfFilter *filter, BfBytes material)
{
	BfError error;

	for (size_t i = 0; i < KEY_COUNT; i++)
	{
		BfBytes key = cut_key(filter, material, i);

		REQUIRE(contains_key(filter, key) == contains_by_slices(filter, key));
		if (add_key(filter, key, &error))
			REQUIRE(contains_key(filter, key) && contains_by_slices(filter, key));
	}
}

static void
run_pipeline(const BfFilter *filter, BfWork work, BfBytes material)
{
	BfPipeline pipeline = {.work = work};
	BfOutcome outcome;

	for (size_t i = 0; i < KEY_COUNT; i++)
	{
		BfHash hash = bf_make_key(filter, cut_key(filter, material, i)).hash;

		/* The keys are too few to fill it, so all come out below. */
		REQUIRE(!bf_pipeline_push(&pipeline, filter, hash, &outcome));
	}
	for (size_t i = 0; i < KEY_COUNT; i++)
	{
		REQUIRE(bf_pipeline_drain(&pipeline, filter, &outcome));
		REQUIRE(work == BF_SET_KEYS ||
				outcome.found == contains_key(filter, cut_key(filter, material, i)));
	}
}

/* Pipelines have kernels of their own, which must agree with those for one key. */
static void
check_pipelines(const BfFilter *before, const BfFilter *after, BfBytes material)
{
	run_pipeline(before, BF_TEST_MEMBERS, material);
	run_pipeline(before, BF_TEST_ABSENT, material);
	if (bf_kind_has(before, BF_COUNTS_KEYS))
		return;

	BfFilter filter = copy_filter(before);

	run_pipeline(&filter, BF_SET_KEYS, material);
	REQUIRE(memcmp(filter.layers->data, after->layers->data, bf_filter_data_size(after)) == 0);
	free_filter(&filter);
}

/* A filter that takes no keys can only be probed. */
static void
check_probes(const BfFilter *filter, BfBytes material)
{
	for (size_t i = 0; i < KEY_COUNT; i++)
	{
		BfBytes key = cut_key(filter, material, i);

		REQUIRE(contains_key(filter, key) == contains_by_slices(filter, key));
	}
	run_pipeline(filter, BF_TEST_ABSENT, material);
}

static void
remove_keys(BfFilter *filter, BfBytes material)
{
	for (size_t i = 0; i < KEY_COUNT; i++)
	{
		BfKey key = bf_make_key(filter, cut_key(filter, material, i));

		REQUIRE(bf_filter_test(filter, &key));
		filter->kind->unset(filter, filter->layers, &key);
	}
	check_state(filter);
}

void
exercise(const BfFilter *filter, BfBytes material)
{
	bf_digester = &stand_in_digester;
	bf_choose_kernels(material.data[material.size - 1] % 2 == 0);
	check_stats(filter);
	if (bf_filter_data_size(filter) > MAX_EXERCISED_SIZE)
		return;

	BfFilter before = copy_filter(filter);

	if (!bf_kind_has(filter, BF_CAN_ADD))
	{
		check_state(&before);
		check_probes(&before, material);
		free_filter(&before);
		return;
	}
	if (before.family == BF_FAMILY_NONE)
		before.family = BF_FAMILY_TEXT;

	BfFilter after = copy_filter(&before);

	if (filter->form == BF_FORM_LIST)
		check_list(filter, &before, material);
	check_state(&before);
	add_keys(&after, material);
	check_state(&after);
	if (bf_kind_has(&before, BF_CAN_PIPELINE))
		check_pipelines(&before, &after, material);
	check_merge(&before, &after, BF_UNION, material);
	check_merge(&before, &after, BF_INTERSECTION, material);
	if (bf_kind_has(&after, BF_CAN_REMOVE))
		remove_keys(&after, material);
	free_filter(&before);
	free_filter(&after);
}
