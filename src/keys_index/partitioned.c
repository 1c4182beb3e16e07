#include "postgres.h"

#include "keys_index/partitioned.h"

#include "keys_index/open.h"
#include "value/value.h"

static bool
may_hold_keys(BfNamed *part)
{
	bf_header_reread_if_changed(part);
	return bf_may_hold_keys(&part->header);
}

bool
bf_partitioned_test_one(const BfParts *parts, BfHash hash)
{
	for (int i = 0; i < parts->count; i++)
		if (may_hold_keys(parts->each[i].named) && bf_named_test_one(parts->each[i].named, hash))
			return true;
	return false;
}

void
bf_partitioned_test(const BfParts *parts, const BfHash *hashes, int count, bool *found)
{
	bool *found_in_part = palloc(count * sizeof(bool));

	memset(found, false, count);
	for (int i = 0; i < parts->count; i++)
	{
		if (!may_hold_keys(parts->each[i].named))
			continue;
		bf_named_test(parts->each[i].named, hashes, count, found_in_part);
		for (int key = 0; key < count; key++)
			found[key] |= found_in_part[key];
	}
	pfree(found_in_part);
}

/*
 * Returns an empty filter with room for the layers of all partitions. The caller appends them. Its
 * rate is the option, or the sum of the partitions' rates if that is more.
 */
static BfFilter
begin_whole(const BfParts *parts)
{
	BfFilter whole = *parts->model;
	double sum_of_rates = 0;
	int layers = 0;

	for (int i = 0; i < parts->count; i++)
	{
		sum_of_rates += parts->each[i].named->header.filter.error_rate;
		layers += parts->each[i].named->header.filter.layer_count;
	}
	whole.error_rate = Min(Max(whole.error_rate, sum_of_rates), 1);
	whole.layers = palloc(layers * sizeof(BfLayer));
	whole.layer_count = 0;
	return whole;
}

static void
append_layers(BfFilter *whole, const BfFilter *part)
{
	for (int i = 0; i < part->layer_count; i++)
		whole->layers[whole->layer_count++] = part->layers[i];
}

BfDescription
bf_partitioned_describe(const BfParts *parts)
{
	BfDescription whole = {.filter = begin_whole(parts)};

	for (int i = 0; i < parts->count; i++)
	{
		BfDescription part = bf_named_describe(parts->each[i].named);

		append_layers(&whole.filter, &part.filter);
		whole.keys += part.keys;
		whole.size_bytes += part.size_bytes;
	}
	if (parts->count > 0)
		whole.stats = bf_expected_stats(&whole.filter);
	else
		whole.filter.capacity = 0;
	whole.stats.cardinality = (double) whole.keys;
	return whole;
}

static void
check_fits_in_value(const BfFilter *whole)
{
	if (whole->layer_count > BF_MAX_LAYERS || bf_full_size(whole) > BF_MAX_VALUE_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the partitions' filters are too large for one value"),
				errdetail("They have %d layers and %llu bytes, and a value can have %d and %llu.",
						  whole->layer_count, (unsigned long long) bf_full_size(whole),
						  BF_MAX_LAYERS, (unsigned long long) BF_MAX_VALUE_SIZE),
				errhint("Probe the index with bf.exists, or copy each partition's by its name."));
}

/* A scalable filter holds a key if any of its layers does, wherever the layer came from. */
Datum
bf_partitioned_copy(const BfParts *parts)
{
	bf_check_rates_of_partitions(parts);

	BfFilter whole = begin_whole(parts);

	for (int i = 0; i < parts->count; i++)
		if (bf_may_hold_keys(&parts->each[i].named->header))
			append_layers(&whole, &parts->each[i].named->header.filter);
	check_fits_in_value(&whole);

	whole.layer_count = 0;
	for (int i = 0; i < parts->count; i++)
	{
		const BfFilter *copy = bf_detoast_arrays(bf_named_copy(parts->each[i].named));

		if (!bf_filter_is_empty(copy))
			append_layers(&whole, copy);
	}
	if (whole.layer_count == 0)
	{
		whole = *parts->model;
		whole.family = BF_FAMILY_NONE;
		return bf_flat_datum(&whole);
	}

	/* If the value grows, its next layer is as large as its last, and not doubled for each one. */
	whole.capacity = bf_newest_layer(&whole)->capacity;
	whole.expansion = 1;
	whole.form = BF_FORM_ARRAYS;
	return bf_flat_datum(&whole);
}
