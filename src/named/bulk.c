/*
 * A flush makes passes over the buffer. A pass claims room in the newest layer, and adds as many
 * keys as it got room for, picked evenly from all pages. Usually that is every key. If not, it puts
 * back the absent ones among the rest, for the next pass and perhaps the next layer.
 *
 * A pass that is cut short has filled the first pages ahead of the others. So the rest of its claim
 * stays in the header, which keeps the error rate a bound, and goes to a later load's keys only as
 * far as they even the pages out again. That is just what a second run of the same load does.
 */
#include "postgres.h"

#include "named/bulk.h"

#include "access/xact.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "named/compat.h"
#include "utils/timestamp.h"

#include <math.h>

#define SLICE_SIZE (1 << 18)
/* A crash loses the count of the keys set since the last settling: this share of the capacity. */
#define SETTLINGS_PER_LAYER 1000
#define MIN_FLUSH_SIZE 65536
#define REPORT_INTERVAL_MS 5000
/* Pages logged between chances to report. */
#define LOG_STEP 8192

typedef struct Pass
{
	uint64 from;      /* only keys whose hash.first is at least this are added */
	uint64 eligible;  /* how many of those there are, at most */
	uint64 quota;     /* how many of them to add */
	uint64 credit;    /* a key is added each time this reaches `eligible` */
	uint64 unspent;   /* what is left of this pass's own claim */
	uint64 frontier;  /* where the claims of earlier passes begin */
	int known_layers; /* no key in the buffer is in this many of the oldest layers */

	uint64 left_beyond_frontier; /* keys put back that an earlier pass has claimed room for */
} Pass;

/* Far more keys than the layers hold would be put back by pass after pass. */
static void
choose_flush_size(BfBulk *bulk)
{
	const BfFilter *filter = &bulk->named->layout.filter;
	uint64 useful = Max(2 * bf_newest_layer(filter)->capacity, MIN_FLUSH_SIZE);

	bulk->flush_at = Min(bulk->buffer.capacity, useful);
}

void
bf_bulk_begin(BfBulk *bulk, BfNamed *named, BfFamily family)
{
	*bulk = (BfBulk){.named = named,
					 .family = family,
					 .unsorted = palloc(SLICE_SIZE * sizeof(BfHash)),
					 .chosen = bf_batch_create(SLICE_SIZE, false),
					 .deferred = bf_batch_create(SLICE_SIZE, false),
					 .ring = GetAccessStrategy(BAS_BULKWRITE),
					 .started = GetCurrentTimestamp()};
	bulk->reported = bulk->started;
	bf_hash_buffer_init(&bulk->buffer, (size_t) maintenance_work_mem * 1024);
	choose_flush_size(bulk);
}

static void
send_notice(BfBulk *bulk, const char *activity)
{
	bulk->reported = GetCurrentTimestamp();

	double seconds = (double) (bulk->reported - bulk->started) / USECS_PER_SEC;

	ereport(NOTICE,
			errmsg("loading \"%s\": %llu rows in %.0f s, %.0f rows/s, %s",
				   RelationGetRelationName(bulk->named->relation), (unsigned long long) bulk->rows,
				   seconds, bulk->rows / seconds, activity),
			errhidecontext(true));
}

void
bf_bulk_report(BfBulk *bulk, const char *activity, double fraction_done)
{
	char text[64];

	if (!TimestampDifferenceExceeds(bulk->reported, GetCurrentTimestamp(), REPORT_INTERVAL_MS))
		return;
	snprintf(text, sizeof(text), fraction_done > 0 ? "%s (%.0f%%)" : "%s", activity,
			 100 * fraction_done);
	send_notice(bulk, text);
}

/* Moves the keys that this pass does not add to the other batch. Both stay sorted. */
static void
choose_keys(BfBulk *bulk, Pass *pass)
{
	BfBatch *chosen = &bulk->chosen;
	BfBatch *deferred = &bulk->deferred;
	int kept = 0;

	deferred->count = 0;
	if (pass->from == 0 && pass->quota == pass->eligible)
		return;
	for (int i = 0; i < chosen->count; i++)
	{
		BfHash hash = chosen->hashes[i];

		if (hash.first >= pass->from && (pass->credit += pass->quota) >= pass->eligible)
		{
			pass->credit -= pass->eligible;
			chosen->hashes[kept++] = hash;
		}
		else
			deferred->hashes[deferred->count++] = hash;
	}
	chosen->count = kept;
}

/* Turns part of the claim into keys, and gives back the part for keys that were not new. */
static void
settle(BfNamed *named, Pass *pass, uint64 released, uint64 added, uint64 position)
{
	Buffer header = bf_tally_lock(named);
	BfTally *tally = &named->layout.tally;
	uint64 own = Min(Max(released, added), pass->unspent);

	pass->unspent -= own;
	tally->keys += added;
	tally->load_claimed -= Max(own, added);
	tally->load_frontier = tally->load_claimed > 0 ? Min(position, pass->frontier) : 0;
	bf_tally_store(named, header);
}

/* Sets the chosen keys in steps that end with a page, and settles after each. */
static void
set_chosen(BfBulk *bulk, Pass *pass, uint64 position)
{
	const BfBatch *chosen = &bulk->chosen;
	const BfLayer *layer = bf_newest_layer(&bulk->named->layout.filter);
	int step_size = (int) Min(layer->capacity / SETTLINGS_PER_LAYER + 1, SLICE_SIZE);
	BfBatch step = *chosen;

	for (int start = 0; start < chosen->count; start += step.count)
	{
		int end = Min(start + step_size, chosen->count);
		uint64 block = bf_locate_run(layer, chosen->hashes[end - 1]).block;

		while (end < chosen->count && bf_locate_run(layer, chosen->hashes[end]).block == block)
			end++;
		step.hashes = chosen->hashes + start;
		step.count = end - start;
		settle(bulk->named, pass, step.count, bf_batch_set(&step, bulk->named), position);
	}
}

static void
apply_slice(BfBulk *bulk, Pass *pass, int count, uint64 position)
{
	BfNamed *named = bulk->named;
	int newest = named->layout.filter.layer_count - 1;

	bf_batch_sort(&bulk->chosen, named, bulk->unsorted, count);
	bf_batch_keep_absent(&bulk->chosen, named, pass->known_layers, newest - 1);
	choose_keys(bulk, pass);
	set_chosen(bulk, pass, position);

	bf_batch_keep_absent(&bulk->deferred, named, newest, newest);
	for (int i = 0; i < bulk->deferred.count; i++)
		pass->left_beyond_frontier += bulk->deferred.hashes[i].first >= pass->frontier;
	bf_hash_buffer_put(&bulk->buffer, bulk->deferred.hashes, bulk->deferred.count);
}

static void
choose_access(BfBulk *bulk, BfBatch *batch, uint64 keys)
{
	BlockNumber pages = bf_page_count(&bulk->named->layout);

	batch->strategy = pages > (BlockNumber) NBuffers / 2 ? bulk->ring : NULL;
	batch->sequential = keys > pages;
	batch->log_later = bulk->log_later;
}

static void
run_pass(BfBulk *bulk, Pass *pass)
{
	BfHashBuffer *buffer = &bulk->buffer;

	choose_access(bulk, &bulk->chosen, pass->quota);
	choose_access(bulk, &bulk->deferred, buffer->count - pass->quota);
	for (int index = 0; index < buffer->bucket_count; index++)
	{
		BfBucket list = bf_hash_buffer_detach(buffer, index);
		uint64 start = (uint64) index << buffer->shift;
		int count;

		while ((count = bf_hash_buffer_take(buffer, &list, bulk->unsorted, SLICE_SIZE)) > 0)
		{
			CHECK_FOR_INTERRUPTS();
			apply_slice(bulk, pass, count, start);
			bf_bulk_report(bulk, "setting bits", (double) index / buffer->bucket_count);
		}
	}
	settle(bulk->named, pass, pass->unspent, 0, UINT64_MAX);
}

/* How many more of the keys lie beyond the frontier than an even spread would put there. */
static uint64
surplus_beyond(uint64 frontier, uint64 beyond, uint64 total)
{
	double before = (double) (total - beyond);
	double even = before > 0 ? before * (double) (UINT64_MAX - frontier) / (double) frontier : 0;

	return (uint64) fmax((double) beyond - even, 0);
}

/* `previous` is the last pass over the same keys and layer, or NULL. */
static Pass
plan_pass(BfBulk *bulk, const Pass *previous, int known_layers)
{
	BfNamed *named = bulk->named;
	Buffer header = bf_tally_lock(named);
	BfTally *tally = &named->layout.tally;
	uint64 abandoned = tally->load_claimed;
	Pass pass = {.eligible = bulk->buffer.count,
				 .frontier = abandoned > 0 ? tally->load_frontier : UINT64_MAX,
				 .known_layers = known_layers};
	uint64 beyond = previous != NULL ? previous->left_beyond_frontier : 0;
	uint64 prepaid = Min(abandoned, surplus_beyond(pass.frontier, beyond, pass.eligible));

	if (prepaid > 0)
	{
		pass.from = pass.frontier;
		pass.eligible = beyond;
		pass.quota = prepaid;
	}
	else if (abandoned == 0 || previous != NULL)
	{
		pass.quota = pass.unspent = Min(pass.eligible, bf_layout_room(&named->layout));
		tally->load_claimed += pass.quota;
		if (pass.quota > 0)
			tally->load_frontier = 0;
	}
	/* Otherwise the pass adds nothing, and finds out which keys are missing. */
	bf_tally_store(named, header);
	return pass;
}

static void
grow_if_full(BfNamed *named, int layer_count)
{
	bf_lock_layout(named, ExclusiveLock);
	if (named->layout.filter.layer_count == layer_count && bf_layout_room(&named->layout) == 0)
		bf_append_layer(named);
	bf_unlock_layout(named, ExclusiveLock);
}

/* If the load fails, a rollback takes such storage with it, and nobody else has seen it. */
static bool
storage_is_private(Relation relation)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	return relation->rd_createSubid == current || relation->rd_newRelfilelocatorSubid == current;
}

static void
flush(BfBulk *bulk, bool is_last)
{
	BfNamed *named = bulk->named;
	int layer_count = 0; /* in the previous pass */
	Pass pass = {0};

	if (bulk->buffer.count == 0)
		return;
	bulk->log_later |=
		!is_last && RelationNeedsWAL(named->relation) && storage_is_private(named->relation);
	bf_header_set_family(named, bulk->family);
	bf_lock(named, BF_LOAD_LOCK, ExclusiveLock);
	while (bulk->buffer.count > 0)
	{
		bf_lock_layout(named, ShareLock);

		bool same_layer = layer_count == named->layout.filter.layer_count;
		bool all_are_new = same_layer && pass.quota == 0;

		pass = plan_pass(bulk, same_layer ? &pass : NULL, Max(layer_count - 1, 0));
		layer_count = named->layout.filter.layer_count;

		/* Only a pass that added nothing proves that the keys it put back are new. */
		bool is_stuck = all_are_new && pass.quota == 0;

		if (!is_stuck)
			run_pass(bulk, &pass);
		bf_unlock_layout(named, ShareLock);
		if (is_stuck)
			grow_if_full(named, layer_count);
	}
	bf_unlock(named, BF_LOAD_LOCK, ExclusiveLock);
	choose_flush_size(bulk);
}

void
bf_bulk_add(BfBulk *bulk, const BfHash *hashes, int count)
{
	if (bulk->buffer.count + count > bulk->flush_at)
		flush(bulk, false);
	bf_hash_buffer_put(&bulk->buffer, hashes, count);
}

void
bf_bulk_finish(BfBulk *bulk)
{
	BfNamed *named = bulk->named;

	flush(bulk, true);
	if (bulk->log_later)
	{
		uint64 end = bf_page_count(&named->layout);

		for (uint64 page = named->layout.first_page[0]; page < end; page += LOG_STEP)
		{
			log_newpage_range(named->relation, MAIN_FORKNUM, page, Min(page + LOG_STEP, end), true);
			bf_bulk_report(bulk, "writing WAL", (double) page / end);
		}
	}
	bf_commit_after(named->relation, named->relied_on);
	if (bulk->reported != bulk->started)
		send_notice(bulk, "done");
}
