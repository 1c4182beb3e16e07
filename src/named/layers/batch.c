#include "postgres.h"

#include "named/layers/batch.h"

#include "core/bits.h"
#include "core/pipeline.h"
#include "miscadmin.h"
#include "named/layers/block.h"

/* A key's page is asked for from the disk this many keys before its turn. */
#define DISK_DISTANCE 1024
/* Its bits are fetched from memory at least this many keys before, and for so many keys at once. */
#define MEMORY_DISTANCE 4
#define MEMORY_BURST 16
/* This many keys touch most of a page, so fetching their parts of it early would gain nothing. */
#define MANY_KEYS 64

/* Consecutive keys that share a page. */
typedef struct Group
{
	int start;
	int end;
	Buffer buffer;
} Group;

/* Visits the pages of a batch in order, and prefetches what the next keys will need. */
typedef struct Walk
{
	const BfBatch *batch;
	Relation relation;
	const BfLayer *layer;
	BlockNumber first_page;
	bool locks_pages;
	bool expects_members; /* so all of a key's bits are fetched, and not only the first */
	int next_key;         /* the first that is in no group yet */
	int next_from_disk;
	int next_from_memory;
	BlockNumber last_from_disk;
} Walk;

BfBatch
bf_batch_create(int capacity, bool with_origins)
{
	return (BfBatch){.hashes = palloc(capacity * sizeof(BfHash)),
					 .origins = with_origins ? palloc(capacity * sizeof(int)) : NULL,
					 .found = palloc(capacity * sizeof(bool))};
}

void
bf_batch_free(BfBatch *batch)
{
	pfree(batch->hashes);
	pfree(batch->found);
	if (batch->origins != NULL)
		pfree(batch->origins);
}

/*
 * Fills the batch with the keys, in the order of the current layer's pages. This is a counting
 * sort, so equal keys keep their order. Where pages far outnumber keys, neighbouring pages share a
 * bin.
 */
static void
sort_by_page(BfBatch *batch, const BfNamed *named, const BfHash *hashes, int count)
{
	const BfLayer *layer = bf_current_layer(&named->header);
	uint64 lowest = UINT64_MAX;
	uint64 highest = 0;

	batch->count = count;
	if (count == 0)
		return;
	for (int i = 0; i < count; i++)
	{
		lowest = Min(lowest, hashes[i].first);
		highest = Max(highest, hashes[i].first);
	}

	uint64 first = bf_block_of_key(layer, (BfHash){lowest});
	uint64 span = bf_block_of_key(layer, (BfHash){highest}) - first;
	int shift = 0;

	while (span >> shift >= 2 * (uint64) count)
		shift++;

	int bins = (int) (span >> shift) + 1;
	int *next = palloc0((bins + 1) * sizeof(int));

	for (int i = 0; i < count; i++)
		next[((bf_block_of_key(layer, hashes[i]) - first) >> shift) + 1]++;
	for (int bin = 1; bin < bins; bin++)
		next[bin] += next[bin - 1];
	for (int i = 0; i < count; i++)
	{
		int place = next[(bf_block_of_key(layer, hashes[i]) - first) >> shift]++;

		batch->hashes[place] = hashes[i];
		if (batch->origins != NULL)
			batch->origins[place] = i;
	}
	pfree(next);
}

static Walk
begin_walk(const BfBatch *batch, const BfNamed *named, int layer)
{
	const BfLayer *walked = &named->header.filter.layers[layer];
	bool asks_disk = batch->count > 1 && !batch->sequential && bf_block_count(walked) > 1;

	return (Walk){.batch = batch,
				  .relation = named->relation,
				  .layer = walked,
				  .first_page = named->header.first_page[layer],
				  .locks_pages = bf_probes_need_lock(named),
				  .expects_members = true,
				  .next_from_disk = asks_disk ? 0 : batch->count,
				  .last_from_disk = InvalidBlockNumber};
}

static inline BlockNumber
page_at(const Walk *walk, int key)
{
	return walk->first_page + bf_block_of_key(walk->layer, walk->batch->hashes[key]);
}

/* Keeps many reads under way at once, which a fast disk needs to reach its speed. */
static void
prefetch_from_disk(Walk *walk)
{
	int end = Min(walk->next_key + DISK_DISTANCE, walk->batch->count);

	for (; walk->next_from_disk < end; walk->next_from_disk++)
	{
		BlockNumber page = page_at(walk, walk->next_from_disk);

		if (page != walk->last_from_disk)
			bf_page_prefetch(walk->relation, page);
		walk->last_from_disk = page;
	}
}

/*
 * Call this before the turn of each key. It works in bursts, because each page also costs a miss
 * in the CPU's address translation, and those overlap only if they come close together.
 */
static inline void
prefetch_from_memory(Walk *walk, int key)
{
	if (walk->next_from_memory >= key + MEMORY_DISTANCE)
		return;

	int end = Min(key + MEMORY_DISTANCE + MEMORY_BURST, walk->batch->count);

	for (; walk->next_from_memory < end; walk->next_from_memory++)
	{
		const uint8 *block =
			bf_page_guess_block(walk->relation, page_at(walk, walk->next_from_memory));

		if (block == NULL)
			continue;
		if (walk->locks_pages)
			bf_prefetch(block - BF_BLOCK_OFFSET);
		bf_block_prefetch_key(walk->layer, block, walk->batch->hashes[walk->next_from_memory],
							  walk->expects_members);
	}
}

/* Returns the next group, with its page pinned. */
static Group
next_group(Walk *walk)
{
	const BfBatch *batch = walk->batch;
	int start = walk->next_key;
	int end = bf_block_count(walk->layer) == 1 ? batch->count : start + 1;
	BlockNumber page = page_at(walk, start);

	while (end < batch->count && page_at(walk, end) == page)
		end++;
	prefetch_from_disk(walk);
	walk->next_key = end;
	return (Group){start, end, bf_page_pin(walk->relation, page, batch->strategy)};
}

static void
leave_locked_page(BfNamed *named, Buffer buffer)
{
	XLogRecPtr lsn = PageGetLSN(BufferGetPage(buffer));

	named->relied_on = Max(named->relied_on, lsn);
	UnlockReleaseBuffer(buffer);
}

static void
test_group(BfBatch *batch, Walk *walk, const Group *group, const uint8 *block)
{
	int count = group->end - group->start;

	if (count >= MANY_KEYS)
	{
		bf_block_test_many(walk->layer, block, batch->hashes + group->start, count,
						   batch->found + group->start);
		walk->next_from_memory = group->end;
		return;
	}
	for (int i = group->start; i < group->end; i++)
	{
		if (i % BF_PIPELINE_SAMPLE == 0 && i > 0)
			walk->expects_members = bf_are_members_common(bf_bits_count(
				(const uint8 *) batch->found + i - BF_PIPELINE_SAMPLE, BF_PIPELINE_SAMPLE));
		prefetch_from_memory(walk, i);
		batch->found[i] = bf_block_test(walk->layer, block, batch->hashes[i]);
	}
}

static void
test_layer(BfBatch *batch, BfNamed *named, int layer)
{
	Walk walk = begin_walk(batch, named, layer);

	while (walk.next_key < batch->count)
	{
		CHECK_FOR_INTERRUPTS();

		Group group = next_group(&walk);

		if (walk.locks_pages)
			LockBuffer(group.buffer, BUFFER_LOCK_SHARE);
		test_group(batch, &walk, &group, bf_block_of_page(&named->header, layer, group.buffer));

		/* An add that finds a key relies on the page's last record, whose position needs the lock.
		 */
		bool is_relied_on = !batch->only_probes && memchr(batch->found + group.start, true,
														  group.end - group.start) != NULL;

		if (is_relied_on && !walk.locks_pages)
			LockBuffer(group.buffer, BUFFER_LOCK_SHARE);
		if (is_relied_on || walk.locks_pages)
			leave_locked_page(named, group.buffer);
		else
			ReleaseBuffer(group.buffer);
	}
}

static void
drop_found(BfBatch *batch, BfNamed *named, int layer, int64 now)
{
	if (batch->count == 0 || !bf_layer_is_live(&named->header, layer, now))
		return;
	test_layer(batch, named, layer);

	const bool *first_found = memchr(batch->found, true, batch->count);
	int kept = first_found != NULL ? (int) (first_found - batch->found) : batch->count;

	for (int i = kept; i < batch->count; i++)
	{
		batch->hashes[kept] = batch->hashes[i];
		if (batch->origins != NULL)
			batch->origins[kept] = batch->origins[i];
		kept += !batch->found[i];
	}
	batch->count = kept;
}

static void
drop_sealed(BfBatch *batch, BfNamed *named)
{
	int64 now = bf_expiry_clock(named);

	/* Later layers are larger, and so hold more of the members. */
	for (int layer = named->header.filter.layer_count - 1; layer >= batch->tested_layers; layer--)
		if (layer != named->header.current)
			drop_found(batch, named, layer, now);
}

void
bf_batch_keep_absent(BfBatch *batch, BfNamed *named, const BfHash *hashes, int count)
{
	sort_by_page(batch, named, hashes, count);
	drop_found(batch, named, named->header.current, bf_expiry_clock(named));
	drop_sealed(batch, named);
}

static int
set_group(BfBatch *batch, const BfHeader *header, Walk *walk, const Group *group, BfRecord *record)
{
	const BfLayer *layer = walk->layer;
	const uint8 *block = bf_block_of_page(header, header->current, group->buffer);
	int added = 0;
	BfEdit *edit = NULL;

	for (int i = group->start; i < group->end; i++)
	{
		BfHash hash = batch->hashes[i];

		prefetch_from_memory(walk, i);
		batch->found[i] = bf_block_test(layer, block, hash);
		if (batch->found[i])
			continue;
		if (added++ == 0)
		{
			edit = bf_block_edit(record, group->buffer, header, group->end - i);
			block = edit->block;
		}
		bf_block_edit_set_key(edit, layer, hash);
	}
	return added;
}

/*
 * Pins the pages for one WAL record, and returns how many. They are in ascending order, so that
 * two sessions which each lock several cannot deadlock.
 */
static int
next_groups(Walk *walk, Group *groups)
{
	int count = 0;

	do
		groups[count++] = next_group(walk);
	while (count < BF_PAGES_PER_RECORD && walk->next_key < walk->batch->count &&
		   page_at(walk, walk->next_key) > page_at(walk, walk->next_key - 1));
	return count;
}

int
bf_batch_add(BfBatch *batch, BfNamed *named, const BfHash *hashes, int count)
{
	sort_by_page(batch, named, hashes, count);
	drop_sealed(batch, named);

	Walk walk = begin_walk(batch, named, named->header.current);
	int added = 0;

	walk.locks_pages = true;
	while (walk.next_key < batch->count)
	{
		Group groups[BF_PAGES_PER_RECORD];
		int pages = next_groups(&walk, groups);
		BfRecord record;

		for (int i = 0; i < pages; i++)
			LockBuffer(groups[i].buffer, BUFFER_LOCK_EXCLUSIVE);
		bf_record_begin(&record, named->relation, !named->log_later);
		for (int i = 0; i < pages; i++)
			added += set_group(batch, &named->header, &walk, &groups[i], &record);
		bf_record_finish(&record);
		for (int i = 0; i < pages; i++)
			leave_locked_page(named, groups[i].buffer);
	}
	return added;
}
