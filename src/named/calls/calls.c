#include "postgres.h"

#include "named/calls/calls.h"

#include "named/storage/block.h"
#include "named/storage/epoch.h"
#include "named/storage/growth.h"
#include "named/storage/membership.h"
#include "named/storage/room.h"
#include "named/transactional/adds.h"
#include "named/transactional/pending.h"
#include "pg/value/adder.h"
#include "utils/snapmgr.h"

void
bf_named_add(BfNamed *named, BfFamily family, const BfHash *hashes, int count, bool *is_new)
{
	if (count == 0)
		return;
	/* Even an add that changes nothing proves wrong an earlier answer that the key is absent. */
	bf_epoch++;
	bf_header_set_family(named, family);
	if (named->layout.traits.transactional)
		bf_transactional_add(named, hashes, count, is_new);
	else
		bf_layers_add(named, hashes, count, is_new);
}

void
bf_named_test(BfNamed *named, const BfHash *hashes, int count, bool *found)
{
	if (named->layout.traits.transactional)
		bf_transactional_test(named, hashes, count, found);
	else
		bf_layers_test(named, hashes, count, found);
}

bool
bf_named_test_one(BfNamed *named, BfHash hash)
{
	bool found;

	if (likely(!named->layout.traits.transactional))
		return bf_layers_test_one(named, hash);
	bf_transactional_test(named, &hash, 1, &found);
	return found;
}

static uint64
count_in_bits(const BfNamed *named)
{
	const BfLayout *layout = &named->layout;
	uint64 keys = 0;

	if (layout->ttl == 0)
		return layout->tally.sealed_keys + layout->tally.keys;

	int64 now = bf_clock(named);

	for (int i = 0; i < layout->filter.layer_count; i++)
		if (!bf_layer_has_expired(layout, i, now))
			keys += i == layout->current ? layout->tally.keys : layout->ages[i].keys;
	return keys;
}

uint64
bf_named_count(BfNamed *named)
{
	uint64 pending = 0;

	if (named->layout.traits.transactional)
	{
		pending = bf_count_pending(named);
		bf_header_refresh(named);
	}
	return pending + count_in_bits(named);
}

/*
 * Describes the layers that have not expired as a filter of their own, with the current one last.
 * sources[i] is then the header's number for its layer i. If all have expired, it has the first
 * layer and is empty.
 */
static BfFilter
live_layers(const BfNamed *named, int *sources)
{
	const BfLayout *layout = &named->layout;
	BfFilter filter = layout->filter;
	int64 now = bf_clock(named);
	int count = 0;

	for (int i = 0; i < filter.layer_count; i++)
		if (i != layout->current && !bf_layer_has_expired(layout, i, now))
			sources[count++] = i;
	sources[count++] = layout->current;
	if (!bf_layout_may_hold_keys(layout) || bf_layer_has_expired(layout, layout->current, now))
	{
		filter.form = BF_FORM_EMPTY;
		sources[0] = 0;
		count = 1;
	}

	filter.family = bf_layout_family(layout);
	filter.is_intersection = layout->traits.holds_intersection;
	filter.layers = palloc(count * sizeof(BfLayer));
	filter.layer_count = count;
	for (int i = 0; i < count; i++)
	{
		filter.layers[i] = layout->filter.layers[sources[i]];
		if (i < count - 1)
			filter.layers[i].count =
				layout->ttl > 0 ? layout->ages[sources[i]].keys : filter.layers[i].capacity;
	}
	return filter;
}

static BfDescription
describe(BfNamed *named, uint64 keys)
{
	const BfLayout *layout = &named->layout;
	int sources[BF_MAX_LAYERS];
	BfDescription description = {.keys = keys};
	uint64 pages = bf_layout_may_hold_keys(layout) ? bf_page_count(layout)
												   : RelationGetNumberOfBlocks(named->relation);

	description.filter = live_layers(named, sources);
	if (description.filter.form != BF_FORM_EMPTY)
		bf_newest_layer(&description.filter)->count = bf_layout_load(layout);
	description.stats = bf_expected_stats(&description.filter);
	description.stats.cardinality = (double) description.keys;
	if (layout->ttl > 0)
		description.stats.capacity = layout->filter.capacity;
	if (layout->traits.transactional)
		pages += RelationGetNumberOfBlocksInFork(named->relation, BF_PENDING_FORK);
	description.size_bytes = pages * BLCKSZ;
	return description;
}

BfDescription
bf_named_describe(BfNamed *named)
{
	return describe(named, bf_named_count(named));
}

BfStats
bf_named_estimate(BfNamed *named)
{
	uint64 pending = named->layout.traits.transactional ? bf_estimate_pending(named) : 0;

	return describe(named, pending + count_in_bits(named)).stats;
}

static void
copy_layer(BfNamed *named, int source, const BfLayer *layer)
{
	size_t size = bf_block_size(layer);
	uint8 block[BF_PAGE_CAPACITY];

	for (uint64 i = 0; i < bf_block_count(layer); i++)
	{
		size_t used = bf_block_copy(named, source, i, NULL, block);

		if (used < size)
			memset(block + used, 0, size - used);
		memcpy(layer->data + i * size, block, size);
	}
}

static Datum
copy_bits(BfNamed *named)
{
	int sources[BF_MAX_LAYERS];
	BfFilter filter = live_layers(named, sources);

	if (bf_full_size(&filter) > BF_MAX_VALUE_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("filter \"%s\" has %llu bytes, and a value can have %llu",
					   RelationGetRelationName(named->relation),
					   (unsigned long long) bf_full_size(&filter),
					   (unsigned long long) BF_MAX_VALUE_SIZE),
				errhint("Probe it with bf.exists, or copy it with pg_dump."));
	if (filter.form != BF_FORM_EMPTY)
	{
		struct varlena *flat = bf_flat_begin(&filter);

		for (int i = 0; i < filter.layer_count; i++)
			copy_layer(named, sources[i], &filter.layers[i]);
		if (!bf_growth_of(&named->layout)->has_one_layer)
		{
			bf_room_catch_up(named);
			bf_newest_layer(&filter)->count = bf_layout_load(&named->layout);
		}
		if (!bf_filter_is_empty(&filter))
			return bf_flat_finish(&filter, flat);
	}

	/* A value without bits has one layer, no count and no family, whatever the header says. */
	filter = named->layout.filter;
	filter.layer_count = 1;
	filter.family = BF_FAMILY_NONE;
	filter.form = BF_FORM_EMPTY;
	return bf_flat_datum(&filter);
}

Datum
bf_named_copy(BfNamed *named)
{
	if (!named->layout.traits.transactional)
		return copy_bits(named);

	/* The pending keys are read first, so that one which is folded meanwhile is not missed. */
	BfPendingScan scan = {named, SnapshotSelf};
	List *batches = NIL;
	ListCell *cell;

	while (bf_pending_scan_next(&scan))
		batches = lappend(batches, memcpy(palloc(sizeof(scan)), &scan, sizeof(scan)));
	bf_header_refresh(named);

	Datum bits = copy_bits(named);

	if (batches == NIL)
		return bits;

	BfValue *value = bf_value_for_update(bits, CurrentMemoryContext);

	foreach (cell, batches)
	{
		const BfPendingScan *batch = lfirst(cell);

		for (int i = 0; i < batch->count; i++)
			bf_value_add_hash(value, named->layout.filter.family, batch->entries[i].hash);
	}
	return bf_value_datum(value);
}
