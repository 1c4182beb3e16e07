/*
 * A flush makes passes over the buffer. A pass claims room in the current layer, and adds as many
 * keys as it got room for. Usually that is every key. If not, it picks them evenly from all pages,
 * so that none overfills, and puts the absent ones among the rest back for the next pass.
 */
#include "postgres.h"

#include "named/bulk.h"

#include "access/xact.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "named/filter.h"
#include "compat.h"
#include "named/layers/block.h"
#include "named/layers/membership.h"
#include "named/layers/room.h"
#include "named/pending/store.h"
#include "utils/snapmgr.h"

/* A bucket of the buffer is sorted and applied in slices of at most this many keys. */
#define SLICE_SIZE (1 << 18)
/* How often a load updates the count while it fills a layer. A crash loses at most one update. */
#define SETTLINGS_PER_LAYER 1000
#define MIN_FLUSH_SIZE 4096
/* How many pages are logged between two chances to report progress. */
#define LOG_STEP 8192

typedef struct Pass
{
	uint64 offered;    /* the keys in the buffer at the start */
	uint64 quota;      /* how many of them there is room for */
	uint64 credit;     /* gains `quota` with each key, and pays `offered` for each that is chosen */
	uint64 unsettled;  /* what is left of the pass's claim */
	int tested_layers; /* this many of the oldest layers are known to lack every key */
	BfHash put_back;   /* one of the keys that were put back, if any was */
} Pass;

/*
 * Whether this subtransaction made the files. Nobody else can see them, and they are deleted if the
 * load fails. So the pages need not be logged until the end, once each.
 */
static bool
storage_is_private(Relation relation)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	return relation->rd_createSubid == current || relation->rd_newRelfilelocatorSubid == current;
}

/*
 * Bits cannot be rolled back, unless the filter's very files would be. Even then, a pass would
 * overlook pending keys, and so could take their room or renew them.
 */
static bool
goes_through_adds(const BfBulk *bulk)
{
	BfNamed *named = bulk->named;

	return named->header.traits.transactional &&
		   (!storage_is_private(named->relation) ||
			bf_pending_scan_next(&(BfPendingScan){named, SnapshotSelf}));
}

/* If the buffer held far more keys than the current layer, pass after pass would put them back. */
static void
choose_flush_size(BfBulk *bulk)
{
	uint64 useful = Max(2 * bf_current_layer(&bulk->named->header)->capacity, MIN_FLUSH_SIZE);

	bulk->flush_at = Min(bulk->buffer.capacity, goes_through_adds(bulk) ? SLICE_SIZE : useful);
}

void
bf_bulk_begin_within(BfBulk *bulk, BfNamed *named, BfFamily family, int memory_kb)
{
	*bulk = (BfBulk){.named = named,
					 .family = family,
					 .unsorted = palloc(SLICE_SIZE * sizeof(BfHash)),
					 .chosen = bf_batch_create(SLICE_SIZE, false),
					 .deferred = bf_batch_create(SLICE_SIZE, false),
					 .ring = GetAccessStrategy(BAS_BULKWRITE)};
	bf_hash_buffer_init(&bulk->buffer, (size_t) memory_kb * 1024);
	bulk->flush_at = bulk->buffer.capacity;
	if (named->header.status == BF_STATUS_READY)
		choose_flush_size(bulk);
}

void
bf_bulk_begin(BfBulk *bulk, BfNamed *named, BfFamily family)
{
	bf_bulk_begin_within(bulk, named, family, maintenance_work_mem);
}

/* Keeps the pass's share of the keys in `chosen`, and moves the rest to `deferred`, in order. */
static void
choose_keys(BfBulk *bulk, Pass *pass)
{
	BfBatch *chosen = &bulk->chosen;
	BfBatch *deferred = &bulk->deferred;
	int kept = 0;

	deferred->count = 0;
	if (pass->quota == pass->offered)
		return;
	for (int i = 0; i < chosen->count; i++)
	{
		BfHash hash = chosen->hashes[i];

		pass->credit += pass->quota;
		if (pass->credit >= pass->offered)
		{
			pass->credit -= pass->offered;
			chosen->hashes[kept++] = hash;
		}
		else
			deferred->hashes[deferred->count++] = hash;
	}
	chosen->count = kept;
}

/* Sets the chosen keys in steps, and counts them after each. A step never splits a page. */
static void
set_chosen(BfBulk *bulk, Pass *pass)
{
	const BfBatch *chosen = &bulk->chosen;
	const BfLayer *layer = bf_current_layer(&bulk->named->header);
	int step_size = (int) Min(layer->capacity / SETTLINGS_PER_LAYER + 1, SLICE_SIZE);
	BfBatch step = *chosen;

	for (int start = 0; start < chosen->count; start += step.count)
	{
		int end = Min(start + step_size, chosen->count);
		uint64 block = bf_block_of_key(layer, chosen->hashes[end - 1]);

		while (end < chosen->count && bf_block_of_key(layer, chosen->hashes[end]) == block)
			end++;
		step.hashes = chosen->hashes + start;
		step.count = end - start;
		bf_room_settle(bulk->named, step.count, bf_batch_set(&step, bulk->named));
		pass->unsettled -= step.count;
	}
}

static void
apply_slice(BfBulk *bulk, Pass *pass, int count)
{
	BfNamed *named = bulk->named;

	bf_batch_sort(&bulk->chosen, named, bulk->unsorted, count);
	bf_batch_drop_sealed(&bulk->chosen, named, pass->tested_layers);
	choose_keys(bulk, pass);
	set_chosen(bulk, pass);

	bf_batch_drop_current(&bulk->deferred, named);
	if (bulk->deferred.count > 0)
		pass->put_back = bulk->deferred.hashes[0];
	bf_hash_buffer_put(&bulk->buffer, bulk->deferred.hashes, bulk->deferred.count);
}

static void
choose_access(BfBulk *bulk, BfBatch *batch, uint64 keys)
{
	BlockNumber pages = bf_page_count(&bulk->named->header);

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
		int count;

		while ((count = bf_hash_buffer_take(buffer, &list, bulk->unsorted, SLICE_SIZE)) > 0)
		{
			CHECK_FOR_INTERRUPTS();
			apply_slice(bulk, pass, count);
			bf_progress_notify(bulk->progress, "setting bits",
							   (double) index / buffer->bucket_count);
		}
	}
	bf_room_settle(bulk->named, pass->unsettled, 0);
}

static void
flush_as_adds(BfBulk *bulk)
{
	BfHashBuffer *buffer = &bulk->buffer;
	int count = 0;

	for (int index = 0; index < buffer->bucket_count; index++)
	{
		BfBucket list = bf_hash_buffer_detach(buffer, index);

		while (list.chunk != NULL)
		{
			count += bf_hash_buffer_take(buffer, &list, bulk->unsorted + count, SLICE_SIZE - count);
			if (count >= SLICE_SIZE / 2)
			{
				bf_named_add(bulk->named, bulk->family, bulk->unsorted, count, bulk->chosen.found);
				count = 0;
			}
		}
	}
	if (count > 0)
		bf_named_add(bulk->named, bulk->family, bulk->unsorted, count, bulk->chosen.found);
}

static void
flush(BfBulk *bulk, bool is_last)
{
	BfNamed *named = bulk->named;
	int tested_layers = 0;

	if (bulk->buffer.count == 0)
		return;
	if (goes_through_adds(bulk))
	{
		flush_as_adds(bulk);
		return;
	}
	bulk->log_later |=
		!is_last && RelationNeedsWAL(named->relation) && storage_is_private(named->relation);
	bf_record_family(named, bulk->family);
	while (bulk->buffer.count > 0)
	{
		Pass pass = {.offered = bulk->buffer.count, .tested_layers = tested_layers};

		bf_lock_structure_to_add(named);
		pass.quota = pass.unsettled = bf_room_claim(named, pass.offered);
		run_pass(bulk, &pass);
		tested_layers = bf_layers_known_after_add(named);
		bf_unlock_structure(named, ShareLock);
		if (bulk->buffer.count > 0)
			bf_named_make_room(named, pass.put_back);
	}
	choose_flush_size(bulk);
}

void
bf_bulk_add(BfBulk *bulk, const BfHash *hashes, int count)
{
	if (bf_bulk_would_flush(bulk, count))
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
		uint64 end = bf_page_count(&named->header);

		for (uint64 page = named->header.first_page[0]; page < end; page += LOG_STEP)
		{
			log_newpage_range(named->relation, MAIN_FORKNUM, page, Min(page + LOG_STEP, end), true);
			bf_progress_notify(bulk->progress, "writing WAL", (double) page / end);
		}
	}
	bf_commit_after(named->relation, named->relied_on);
}
