/*
 * Each build walks the set twice: once to count the hashes, which gives the filter's size, and once
 * to put them in. They come in the order of the filter's array, so it is written from start to end.
 */
#include "postgres.h"

#include "aggregates/sized_filter.h"

#include "core/kinds/static.h"
#include "core/pipeline.h"
#include "miscadmin.h"
#include "array_memory.h"
#include "report.h"
#include "value/value.h"

Datum
bf_fixed_filter_of(BfHashSet *set, BfFamily family)
{
	uint64 count = bf_hash_set_count(set);

	if (count == 0)
		return bf_flat_datum(bf_default_filter());

	BfFilter *filter = bf_new_filter(bf_fixed_init, (int64) count, set->error_rate, 0);

	filter->family = family;

	struct varlena *flat = bf_flat_begin(filter);
	BfPipeline pipeline = {.work = BF_SET_KEYS};
	BfOutcome ignored;

	memset(filter->layers->data, 0, bf_filter_data_size(filter));
	for (BfHashWalk walk = bf_rough_hash_walk(set); bf_next_hashes(&walk);)
	{
		for (size_t i = 0; i < walk.count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			bf_pipeline_push(&pipeline, filter, walk.hashes[i], &ignored);
		}
	}
	bf_pipeline_flush(&pipeline, filter);
	return bf_flat_finish(filter, flat);
}

static void *
resize(void *memory, size_t size)
{
	return memory != NULL ? repalloc_huge(memory, size)
						  : bf_allocate_array(CurrentMemoryContext, size);
}

static void
check_for_cancel(void)
{
	CHECK_FOR_INTERRUPTS();
}

Datum
bf_static_filter_of(BfHashSet *set, BfFamily family)
{
	uint64 count = bf_hash_set_count(set);

	if (count == 0)
		return bf_flat_datum(bf_default_filter());

	BfBuildHost host = {resize, check_for_cancel, VARHDRSZ + bf_header_size(1)};
	BfLayer layer;
	BfFilter filter = {.layers = &layer};
	BfStaticBuilder builder;
	BfError error;

	bf_static_init(&filter, count, set->error_rate);
	filter.family = family;
	if (!bf_static_begin(&builder, &filter, host, &error))
		bf_raise(&error);
	for (BfHashWalk walk = bf_hash_walk(set); bf_next_hashes(&walk);)
		if (!bf_static_add(&builder, walk.hashes, walk.count, &error))
			bf_raise(&error);
	if (!bf_static_finish(&builder, &error))
		bf_raise(&error);
	pfree(builder.hashes.memory);
	pfree(builder.rows.memory);

	SET_VARSIZE(builder.output.memory, host.lead + bf_filter_data_size(&filter));
	return bf_flat_finish(&filter, builder.output.memory);
}
