#include "postgres.h"

#include "named/filter.h"

#include "named/generation.h"
#include "named/layers/block.h"
#include "named/layers/growth.h"
#include "named/layers/membership.h"
#include "named/pending/adds.h"
#include "named/pending/store.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"
#include "value/adder.h"

/* While other sessions keep folding keys, a count is tried this often, and may then be a little
 * high. */
#define COUNT_ATTEMPTS 3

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
	bf_lock_writers(named, ShareLock);
	bf_record_family(named, family);
	if (named->header.traits.transactional || named->is_loading)
		bf_pending_add(named, hashes, count, is_new);
	else if (named->header.tally.pending > 0)
		bf_add_beside_pending(named, hashes, count, is_new);
	else
		bf_layers_add(named, hashes, count, is_new);
}

/*
 * A probe takes no lock that would keep the pages as they are, so it must be repeated if a header
 * was written meanwhile. The keys were hashed for the family of the header before.
 */
static inline bool
must_repeat_probe(BfNamed *named)
{
	BfFamily family = bf_header_family(&named->header);

	if (likely(!bf_header_reread_if_changed(named)))
		return false;
	if (family != BF_FAMILY_NONE)
		bf_check_family(named, family);
	return true;
}

static void
test_window(BfNamed *named, const BfHash *hashes, int count, bool *found)
{
	const BfHeader *header = &named->header;

	memset(found, false, count);
	if (!bf_may_hold_keys(header))
		return;
	if (header->tally.pending == 0 && !header->placement.pending_in_fork)
	{
		bf_layers_test(named, hashes, count, found, false);
		return;
	}

	BfEntry *keys = bf_sorted_entries(named, hashes, found, &count);
	bool *in_bits = palloc(count);

	bf_pending_find(named, keys, count, found);
	bf_layers_test(named, hashes, count, in_bits, false);
	for (int i = 0; i < count; i++)
		found[i] |= in_bits[i];
	pfree(in_bits);
	pfree(keys);
}

void
bf_named_test(BfNamed *named, const BfHash *hashes, int count, bool *found)
{
	for (int done = 0; done < count;)
	{
		int size = Min(count - done, bf_probe_window(named));

		test_window(named, hashes + done, size, found + done);
		if (!must_repeat_probe(named))
			done += size;
	}
}

bool
bf_named_try_test(BfNamed *named, BfHash hash, bool *found)
{
	*found = false;
	if (bf_may_have_pending(&named->header))
	{
		bf_named_prefetch(named, hash);
		bf_pending_find(named, &(BfEntry){hash, bf_route_of(named, hash)}, 1, found);
	}
	*found = *found || (bf_may_hold_keys(&named->header) && bf_layers_test_one(named, hash));
	return !bf_header_reread_if_changed(named);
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

/* Counts the pending keys that a probe would find, and brings the header up to date. */
static uint64
count_pending(BfNamed *named)
{
	uint64 count = 0;

	for (int i = 0; i < COUNT_ATTEMPTS && bf_may_have_pending(&named->header); i++)
	{
		BfPendingScan scan = {named};
		uint64 reads = named->reads;
		uint64 keys = named->header.tally.keys;

		for (count = 0; bf_pending_scan_next(&scan);)
			count += scan.count;
		bf_header_refresh(named);
		if (named->reads == reads && named->header.tally.keys == keys)
			break;
	}
	return bf_may_have_pending(&named->header) ? count : 0;
}

uint64
bf_named_count(BfNamed *named)
{
	uint64 pending = count_pending(named);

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

/* Returns a copy of the handle, whose header is as it will be once that many keys are folded. */
static BfNamed *
as_if_folded(const BfNamed *named, uint64 pending)
{
	BfNamed *folded = bf_named_handle(named->relation);
	BfHeader *header = &folded->header;
	int64 now = bf_expiry_clock(named);
	BfError error;

	bf_header_adopt(folded, &named->header);
	header->tally.pending = 0;
	while (!bf_is_non_scaling(header))
	{
		uint64 room = bf_current_period(header) == header->newest_period ? bf_room_left(header) : 0;

		if (pending <= room)
			break;
		header->tally.keys += room;
		pending -= room;
		bf_named_reserve_layers(folded, header->filter.layer_count + 1);
		if (!bf_open_layer(header, header->newest_period, now, true, &error))
			break;
	}
	header->tally.keys += pending;
	return folded;
}

/* The description does not depend on when keys are folded, nor on when VACUUM runs. */
static BfDescription
describe(BfNamed *stored, uint64 pending)
{
	const BfNamed *named = pending > 0 ? as_if_folded(stored, pending) : stored;
	const BfHeader *header = &named->header;
	int sources[BF_MAX_LAYERS];
	BfDescription description = {.keys = pending + count_in_bits(stored)};
	bool has_layers = bf_may_hold_keys(header) || named->relation->rd_index == NULL;

	description.filter = live_layers(named, sources);
	if (description.filter.form != BF_FORM_EMPTY)
		bf_newest_layer(&description.filter)->count = bf_current_load(header);
	description.stats = bf_expected_stats(&description.filter);
	description.stats.cardinality = (double) description.keys;
	if (header->ttl > 0)
		description.stats.capacity = header->filter.capacity;
	description.size_bytes =
		(uint64) BLCKSZ * (1 + (has_layers ? bf_page_count(header) - header->first_row[0] : 0));
	return description;
}

BfDescription
bf_named_describe(BfNamed *named)
{
	return describe(named, count_pending(named));
}

BfStats
bf_named_estimate(BfNamed *named)
{
	return describe(named, named->header.tally.pending).stats;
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
		/* Adds went on meanwhile, and the count must cover whatever bits we have copied. */
		bf_header_refresh(named);
		if (!bf_is_non_scaling(&named->header))
			bf_newest_layer(&filter)->count = bf_current_load(&named->header);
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

static Datum
copy_keys(BfNamed *named)
{
	/* The pending keys are read first, so that one which is folded meanwhile is not missed. */
	BfPendingScan scan = {named};
	BfHash *hashes = palloc(sizeof(scan.entries));
	int count = 0;

	while (bf_pending_scan_next(&scan))
	{
		hashes = repalloc_huge(hashes, pg_nextpower2_64(count + scan.count) * sizeof(BfHash));
		for (int i = 0; i < scan.count; i++)
			hashes[count++] = scan.entries[i].hash;
	}

	BfFamily family = named->header.filter.family;
	Datum bits = copy_bits(named);

	if (count == 0)
		return bits;

	/* Their order decides which layer gets each, so it must not depend on the table or its salt. */
	const BfEntry *keys = bf_sorted_entries(bf_named_handle(NULL), hashes, palloc0(count), &count);
	BfValue *value = bf_value_for_update(bits, CurrentMemoryContext);

	for (int i = 0; i < count; i++)
		bf_value_add_hash(value, family, keys[i].hash);
	return bf_value_datum(value);
}

Datum
bf_named_copy(BfNamed *named)
{
	for (;;)
	{
		MemoryContext attempt =
			AllocSetContextCreate(CurrentMemoryContext, "bf.get", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(attempt);
		uint64 reads = named->reads;
		Datum copy = copy_keys(named);

		MemoryContextSwitchTo(caller);
		bf_header_reread_if_changed(named);
		if (named->reads == reads)
			return copy;
		MemoryContextDelete(attempt);
	}
}
