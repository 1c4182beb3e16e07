#include "postgres.h"

#include "named/storage/batch.h"

#include "miscadmin.h"
#include "named/storage/block.h"

/* How many pages, and how many keys within a page, are fetched into the CPU's cache early. */
#define PAGES_AHEAD 4
#define KEYS_AHEAD 4
/* This many keys touch most of a page, so fetching their parts of it early would gain nothing. */
#define MANY_KEYS 64

/* Consecutive keys that share a page. */
typedef struct Group
{
	int start;
	int end;
	Buffer buffer;
} Group;

/* Visits the pages of a batch in order, and pins each a few pages before it is needed. */
typedef struct Walk
{
	const BfBatch *batch;
	Relation relation;
	const BfLayer *layer;
	BlockNumber first_page;
	bool to_set;
	int next_key; /* the first that is in no group yet */
	unsigned pinned;
	unsigned visited;
	Group groups[PAGES_AHEAD];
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

/* This is a counting sort. Where pages far outnumber keys, neighbouring pages share a bin. */
void
bf_batch_sort(BfBatch *batch, const BfNamed *named, const BfHash *hashes, int count)
{
	const BfLayer *layer = bf_current_layer(&named->layout);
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

/* Asks the kernel for all the pages at once, which keeps a fast disk busy. */
static void
prefetch_pages(const Walk *walk)
{
	uint64 previous = UINT64_MAX;

	for (int i = 0; i < walk->batch->count; i++)
	{
		uint64 block = bf_block_of_key(walk->layer, walk->batch->hashes[i]);

		if (block != previous)
			bf_page_prefetch(walk->relation, walk->first_page + block);
		previous = block;
	}
}

static Walk
begin_walk(const BfBatch *batch, const BfNamed *named, int layer, bool to_set)
{
	Walk walk = {.batch = batch,
				 .relation = named->relation,
				 .layer = &named->layout.filter.layers[layer],
				 .first_page = named->layout.first_page[layer],
				 .to_set = to_set};

	if (batch->count > 1 && !batch->sequential && bf_block_count(walk.layer) > 1)
		prefetch_pages(&walk);
	return walk;
}

static void
pin_group(Walk *walk)
{
	const BfBatch *batch = walk->batch;
	int start = walk->next_key;
	int end = bf_block_count(walk->layer) == 1 ? batch->count : start + 1;
	uint64 block = bf_block_of_key(walk->layer, batch->hashes[start]);

	while (end < batch->count && bf_block_of_key(walk->layer, batch->hashes[end]) == block)
		end++;

	Buffer buffer = bf_page_pin(walk->relation, walk->first_page + block, batch->strategy);

	bf_prefetch(BufferGetPage(buffer));
	for (int i = start; i < Min(end, start + KEYS_AHEAD); i++)
		bf_block_prefetch_key(walk->layer, bf_page_block(BufferGetPage(buffer)), batch->hashes[i],
							  walk->to_set);
	walk->groups[walk->pinned++ % PAGES_AHEAD] = (Group){start, end, buffer};
	walk->next_key = end;
}

/* Gives the next group with its page locked. The caller ends with leave_group(). */
static bool
enter_group(Walk *walk, Group *group)
{
	while (walk->pinned - walk->visited < PAGES_AHEAD && walk->next_key < walk->batch->count)
		pin_group(walk);
	if (walk->visited == walk->pinned)
		return false;
	*group = walk->groups[walk->visited++ % PAGES_AHEAD];
	LockBuffer(group->buffer, walk->to_set ? BUFFER_LOCK_EXCLUSIVE : BUFFER_LOCK_SHARE);
	return true;
}

static void
leave_group(BfNamed *named, const Group *group)
{
	XLogRecPtr lsn = PageGetLSN(BufferGetPage(group->buffer));

	named->relied_on = Max(named->relied_on, lsn);
	UnlockReleaseBuffer(group->buffer);
}

static void
test_layer(BfBatch *batch, BfNamed *named, int layer)
{
	Walk walk = begin_walk(batch, named, layer, false);
	Group group;

	while (enter_group(&walk, &group))
	{
		const uint8 *block = bf_block_of_page(&named->layout, layer, group.buffer);

		if (group.end - group.start >= MANY_KEYS)
			bf_block_test_many(walk.layer, block, batch->hashes + group.start,
							   group.end - group.start, batch->found + group.start);
		else
			for (int i = group.start; i < group.end; i++)
			{
				if (i + KEYS_AHEAD < group.end)
					bf_block_prefetch_key(walk.layer, block, batch->hashes[i + KEYS_AHEAD], false);
				batch->found[i] = bf_block_test(walk.layer, block, batch->hashes[i]);
			}
		leave_group(named, &group);
	}
}

static void
drop_found(BfBatch *batch, BfNamed *named, int layer, int64 now)
{
	if (batch->count == 0 || bf_layer_has_expired(&named->layout, layer, now))
		return;
	CHECK_FOR_INTERRUPTS();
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

void
bf_batch_drop_current(BfBatch *batch, BfNamed *named)
{
	drop_found(batch, named, named->layout.current, bf_clock(named));
}

void
bf_batch_drop_sealed(BfBatch *batch, BfNamed *named, int first)
{
	int64 now = bf_clock(named);

	/* Later layers are larger, and so hold more of the members. */
	for (int layer = named->layout.filter.layer_count - 1; layer >= first; layer--)
		if (layer != named->layout.current)
			drop_found(batch, named, layer, now);
}

static int
set_group(BfBatch *batch, const BfLayout *layout, const Walk *walk, const Group *group)
{
	const BfLayer *layer = walk->layer;
	const uint8 *block = bf_block_of_page(layout, layout->current, group->buffer);
	int added = 0;
	BfRecord record;
	BfEdit *edit = NULL;

	bf_record_begin(&record, walk->relation, !batch->log_later);
	for (int i = group->start; i < group->end; i++)
	{
		BfHash hash = batch->hashes[i];

		if (i + KEYS_AHEAD < group->end)
			bf_block_prefetch_key(layer, block, batch->hashes[i + KEYS_AHEAD], true);
		batch->found[i] = bf_block_test(layer, block, hash);
		if (batch->found[i])
			continue;
		if (added++ == 0)
		{
			edit = bf_block_edit(&record, group->buffer, layout, group->end - i);
			block = edit->block;
		}
		bf_block_edit_set_key(edit, layer, hash);
	}
	bf_record_finish(&record);
	return added;
}

int
bf_batch_set(BfBatch *batch, BfNamed *named)
{
	Walk walk = begin_walk(batch, named, named->layout.current, true);
	Group group;
	int added = 0;

	while (enter_group(&walk, &group))
	{
		added += set_group(batch, &named->layout, &walk, &group);
		leave_group(named, &group);
	}
	return added;
}
