#include "postgres.h"

#include "named/filter.h"

#include "named/layers/block.h"
#include "pages/page.h"
#include "named/layers/growth.h"
#include "named/layers/membership.h"
#include "named/layers/room.h"
#include "named/pending/adds.h"
#include "named/pending/store.h"
#include "value/adder.h"
#include "utils/snapmgr.h"

void
bf_named_add(BfNamed *named, BfFamily family, const BfHash *hashes, int count, bool *is_new)
{
	if (count == 0)
		return;
	/*
	 * Make running scans discard their answers. Do so even if we set no bit: another session may
	 * have added the key since a scan found it absent.
	 */
	bf_epoch++;
	bf_record_family(named, family);
	if (named->header.traits.transactional)
		bf_transactional_add(named, hashes, count, is_new);
	else
		bf_layers_add(named, hashes, count, is_new);
}

void
bf_named_test(BfNamed *named, const BfHash *hashes, int count, bool *found)
{
	if (named->header.traits.transactional)
		bf_transactional_test(named, hashes, count, found);
	else
		bf_layers_test(named, hashes, count, found);
}

bool
bf_named_test_one(BfNamed *named, BfHash hash)
{
	bool found;

	if (likely(!named->header.traits.transactional))
		return bf_layers_test_one(named, hash);
	bf_transactional_test(named, &hash, 1, &found);
	return found;
}

static uint64
count_in_bits(const BfNamed *named)
{
	const BfHeader *header = &named->header;
	uint64 keys = 0;

	if (header->ttl == 0)
		return header->tally.sealed_keys + header->tally.keys;

	int64 now = bf_expiry_clock(named);

	for (int i = 0; i < header->filter.layer_count; i++)
		if (!bf_layer_has_expired(header, i, now))
			keys += i == header->current ? header->tally.keys : header->ages[i].keys;
	return keys;
}

uint64
bf_named_count(BfNamed *named)
{
	uint64 pending = 0;

	if (named->header.traits.transactional)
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
	const BfHeader *header = &named->header;
	BfFilter filter = header->filter;
	int64 now = bf_expiry_clock(named);
	int count = 0;

	for (int i = 0; i < filter.layer_count; i++)
		if (i != header->current && !bf_layer_has_expired(header, i, now))
			sources[count++] = i;
	sources[count++] = header->current;
	if (!bf_may_hold_keys(header) || bf_layer_has_expired(header, header->current, now))
	{
		filter.form = BF_FORM_EMPTY;
		sources[0] = 0;
		count = 1;
	}

	filter.family = bf_header_family(header);
	filter.is_intersection = header->traits.holds_intersection;
	filter.layers = palloc(count * sizeof(BfLayer));
	filter.layer_count = count;
	for (int i = 0; i < count; i++)
	{
		filter.layers[i] = header->filter.layers[sources[i]];
		if (i < count - 1)
			filter.layers[i].count =
				header->ttl > 0 ? header->ages[sources[i]].keys : filter.layers[i].capacity;
	}
	return filter;
}

static BfDescription
describe(BfNamed *named, uint64 keys)
{
	const BfHeader *header = &named->header;
	int sources[BF_MAX_LAYERS];
	BfDescription description = {.keys = keys};
	uint64 pages = bf_may_hold_keys(header) ? bf_page_count(header)
											: RelationGetNumberOfBlocks(named->relation);

	description.filter = live_layers(named, sources);
	if (description.filter.form != BF_FORM_EMPTY)
		bf_newest_layer(&description.filter)->count = bf_current_load(header);
	description.stats = bf_expected_stats(&description.filter);
	description.stats.cardinality = (double) description.keys;
	if (header->ttl > 0)
		description.stats.capacity = header->filter.capacity;
	if (header->traits.transactional)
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
	uint64 pending = named->header.traits.transactional ? bf_estimate_pending(named) : 0;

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
		if (!bf_growth_of(&named->header)->has_one_layer)
		{
			bf_room_catch_up(named);
			bf_newest_layer(&filter)->count = bf_current_load(&named->header);
		}
		if (!bf_filter_is_empty(&filter))
			return bf_flat_finish(&filter, flat);
	}

	/* A value without bits has one layer, no count and no family, whatever the header says. */
	filter = named->header.filter;
	filter.layer_count = 1;
	filter.family = BF_FAMILY_NONE;
	filter.form = BF_FORM_EMPTY;
	return bf_flat_datum(&filter);
}

Datum
bf_named_copy(BfNamed *named)
{
	if (!named->header.traits.transactional)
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
			bf_value_add_hash(value, named->header.filter.family, batch->entries[i].hash);
	}
	return bf_value_datum(value);
}
