/*
 * A flush claims room in the current layer, and adds as many keys as it got room for. Usually that
 * is every key. If not, it drops those of the rest that are present, and goes on in the next layer.
 */
#include "postgres.h"

#include "named/bulk.h"

#include "miscadmin.h"
#include "named/filter.h"
#include "named/generation.h"
#include "named/layers/membership.h"
#include "named/layers/room.h"
#include "port/pg_bitutils.h"

/* Hashes are divided by their leading bits until a batch of this many can be sorted in the cache.
 */
#define BATCH_SIZE 65536
/* Smaller batches take less memory, but more pages then fall into two, and are logged twice. */
#define SMALL_BATCH_SIZE 8192
#define MAX_SPLIT_BITS 8
#define FIRST_ALLOCATION 1024
/* Up to this many keys, or so many for each page, cost less as pending keys than a copy of the
 * layer. */
#define SMALL_LOAD 1000
#define SMALL_LOAD_PER_PAGE 4
/* With this many new keys a page, logging their bits takes more than logging the page. */
#define KEYS_PER_PAGE_IMAGE 100

/* One walk over a filter's pages. */
typedef struct Pass
{
	BfNamed *named;
	BfProgress *progress;
	size_t batch_size;
	BfBatch batch;
	BfHash *absent; /* where the next absent key goes if the pass only tests; otherwise NULL */
} Pass;

/* Orders the hashes by `bits` bits after the equal ones, in place. Says where each bin ends. */
static void
split(BfHash *hashes, size_t count, int equal_bits, int bits, size_t *ends)
{
	/* This is each bin's first place that may hold another's hash. */
	size_t next[1 << MAX_SPLIT_BITS] = {0};

	memset(ends, 0, sizeof(size_t) << bits);
	for (size_t i = 0; i < count; i++)
		ends[hashes[i].first << equal_bits >> (64 - bits)]++;
	for (int bin = 1; bin < 1 << bits; bin++)
	{
		next[bin] = ends[bin - 1];
		ends[bin] += next[bin];
	}

	/*
	 * Each swap puts one hash into its bin. We leave the one that comes back for the next round, so
	 * that no swap has to wait for the one before it.
	 */
	for (size_t placed = 0; placed < count;)
		for (int bin = 0; bin < 1 << bits; bin++)
		{
			CHECK_FOR_INTERRUPTS();
			for (size_t i = next[bin]; i < ends[bin]; i++, placed++)
			{
				BfHash hash = hashes[i];
				BfHash *to = &hashes[next[hash.first << equal_bits >> (64 - bits)]++];

				__builtin_prefetch(to + 8, 1);
				hashes[i] = *to;
				*to = hash;
			}
		}
}

static void
run_batch(Pass *pass, const BfHash *hashes, int count)
{
	CHECK_FOR_INTERRUPTS();
	bf_progress_notify(pass->progress, "setting bits", (double) hashes[0].first / 0x1p64);
	if (pass->absent == NULL)
		bf_room_settle(pass->named, count, bf_batch_add(&pass->batch, pass->named, hashes, count));
	else
	{
		bf_batch_keep_absent(&pass->batch, pass->named, hashes, count);
		memcpy(pass->absent, pass->batch.hashes, pass->batch.count * sizeof(BfHash));
		pass->absent += pass->batch.count;
	}
}

/* NOLINTBEGIN(misc-no-recursion): each level uses up some of the hash's bits */
static void
run_pass(Pass *pass, BfHash *hashes, size_t count, int equal_bits)
{
	size_t ends[1 << MAX_SPLIT_BITS];

	/* Only repeats of one key share so many bits, and they need no order. */
	if (count <= pass->batch_size || equal_bits + MAX_SPLIT_BITS > 64)
	{
		for (size_t start = 0; start < count; start += pass->batch_size)
			run_batch(pass, hashes + start, (int) Min(count - start, pass->batch_size));
		return;
	}

	int bits = Min(pg_ceil_log2_64(count * 5 / 4 / pass->batch_size + 1), MAX_SPLIT_BITS);

	split(hashes, count, equal_bits, bits, ends);
	for (size_t bin = 0, start = 0; start < count; start = ends[bin++])
		run_pass(pass, hashes + start, ends[bin] - start, equal_bits + bits);
}
/* NOLINTEND(misc-no-recursion) */

/* The hashes may be in page order, and the first of those would overfill their pages. */
static void
move_even_share_to_front(BfHash *hashes, size_t count, size_t share)
{
	for (size_t i = 0; i < share && share < count; i++)
	{
		BfHash *chosen = &hashes[(size_t) ((unsigned __int128) i * count / share)];
		BfHash hash = *chosen;

		*chosen = hashes[i];
		hashes[i] = hash;
	}
}

/* Adds the keys that the current layer has room for. Moves the absent ones of the rest to the end.
 */
static size_t
fill_layer(Pass *pass, BfHash *hashes, size_t count)
{
	size_t granted = bf_room_claim(pass->named, count);
	BfHash *rest = hashes + granted;

	move_even_share_to_front(hashes, count, granted);
	pass->absent = NULL;
	run_pass(pass, hashes, granted, 0);
	pass->absent = rest;
	run_pass(pass, rest, count - granted, 0);

	size_t absent = pass->absent - rest;

	memmove(hashes + count - absent, rest, absent * sizeof(BfHash));
	return absent;
}

static void
add_in_page_order(Pass pass, BfHash *hashes, size_t count)
{
	BfNamed *named = pass.named;
	BufferAccessStrategy ring = GetAccessStrategy(BAS_BULKWRITE);

	pass.batch = bf_batch_create((int) Min(count, pass.batch_size), false);
	for (size_t done = 0, end = 0; done < count;)
	{
		bf_lock_structure_to_add(named);

		BlockNumber pages = bf_page_count(&named->header);

		/* Far more keys than the layer can take would be tested again for each new layer. */
		if (done == end)
		{
			end = Min(count,
					  done + Max(2 * bf_current_layer(&named->header)->capacity, SMALL_BATCH_SIZE));
			pass.batch.tested_layers = 0;
		}
		pass.batch.strategy = pages > (BlockNumber) NBuffers / 2 ? ring : NULL;
		pass.batch.sequential = end - done > pages;
		done = end - fill_layer(&pass, hashes + done, end - done);
		pass.batch.tested_layers = bf_layers_sealed_for_good(named);
		bf_unlock_structure(named, ShareLock);
		if (done < end)
			bf_named_make_room(named, hashes[done]);
	}
	bf_commit_after(named->relation, named->relied_on);
	FreeAccessStrategy(ring);
	bf_batch_free(&pass.batch);
}

void
bf_add_in_page_order(BfNamed *named, BfHash *hashes, size_t count)
{
	add_in_page_order((Pass){named, .batch_size = SMALL_BATCH_SIZE}, hashes, count);
}

/* The family of the first key is recorded for good, unless that happens in a new generation. */
static bool
is_small_load(const BfBulk *bulk)
{
	const BfHeader *header = &bulk->named->header;
	uint64 pages = bf_layer_extent(header, header->current).count;

	return header->filter.family == bulk->family &&
		   bulk->count <= Max(SMALL_LOAD, SMALL_LOAD_PER_PAGE * pages);
}

static void
flush(BfBulk *bulk, bool is_last)
{
	BfNamed *named = bulk->named;
	bool is_new[BATCH_SIZE];

	/* Two loads that began with pending keys and then needed a generation would deadlock. */
	if (named->is_loading && !named->builds && is_last && is_small_load(bulk))
		for (size_t start = 0; start < bulk->count; start += BATCH_SIZE)
			bf_named_add(named, bulk->family, bulk->hashes + start,
						 (int) Min(bulk->count - start, BATCH_SIZE), is_new);
	else
	{
		if (named->is_loading && !named->builds)
			bf_generation_begin(named, NULL);

		bool is_dense = bulk->count / KEYS_PER_PAGE_IMAGE > bf_page_count(&named->header);

		/* Nobody else reads these pages yet, so they need not be logged until the end, once each.
		 */
		named->log_later |= (!is_last || is_dense) && bf_may_log_later(named);
		bf_record_family(named, bulk->family);
		add_in_page_order((Pass){named, bulk->progress, BATCH_SIZE}, bulk->hashes, bulk->count);
	}
	bulk->count = 0;
}

BfBulk
bf_bulk_begin(BfNamed *named, BfFamily family, int memory_kb)
{
	/* A load tells nobody which keys were new, so it has no answer that could be out of date. */
	named->is_loading = named->reads_committed = named->relation->rd_index == NULL;
	return (BfBulk){.named = named,
					.family = family,
					.hashes = palloc(FIRST_ALLOCATION * sizeof(BfHash)),
					.allocated = FIRST_ALLOCATION,
					.most = (size_t) Max(memory_kb, BF_MIN_BULK_MEMORY_KB) * 1024 / sizeof(BfHash)};
}

void
bf_bulk_make_room(BfBulk *bulk)
{
	if (bulk->allocated == bulk->most)
		flush(bulk, false);
	else
	{
		bulk->allocated = Min(2 * bulk->allocated, bulk->most);
		bulk->hashes = repalloc_huge(bulk->hashes, bulk->allocated * sizeof(BfHash));
	}
}

void
bf_bulk_finish(BfBulk *bulk)
{
	BfNamed *named = bulk->named;

	if (bulk->count > 0)
		flush(bulk, true);
	if (named->is_loading && named->builds)
		bf_generation_finish(named, bulk->progress);
	else
		bf_log_own_layers(named, bulk->progress);
}
