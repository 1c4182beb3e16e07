#include "postgres.h"

#include "keys_index/deferred.h"

#include "access/genam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "named/filter.h"
#include "named/layers/batch.h"
#include "pages/epoch.h"
#include "named/layers/membership.h"
#include "named/layers/room.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* Waiting would gain a small statement nothing, so its keys are added as they come. */
#define ADDED_AT_ONCE 16
#define FIRST_LIST_ROOM 44
#define LIST_GROWTH 4
/* A list costs as much memory as this many hashes, besides its own. */
#define LIST_OVERHEAD 20
/*
 * One list may grow six times, to 2.75 MB. The places that it has outgrown take a third as much
 * again, and the rest of 4 MB is for adding its keys.
 */
#define MAX_TOTAL_ROOM ((FIRST_LIST_ROOM << 12) + LIST_OVERHEAD)
/* Keys are sorted by page and set in batches of this many. */
#define BATCH_SIZE 4096
#define BIN_BITS 6
#define BINS (1 << BIN_BITS)

/* The keys that one statement has for one index. */
typedef struct BfDeferredList
{
	struct BfDeferredList *older;
	Oid index;
	SubTransactionId subtransaction;
	int count;
	int room;
	BfHash *hashes;
} BfDeferredList;

static MemoryContext memory; /* of the lists */
static BfDeferredList *newest;
static int total_room;
static uint64 epoch = 1;

/* Another library's callback may insert rows after ours has run. Their keys must not wait. */
static bool is_committing;

static ProcessUtility_hook_type next_utility_hook;

static void
forget_newest(void)
{
	BfDeferredList *list = newest;

	newest = list->older;
	total_room -= list->room + LIST_OVERHEAD;
	epoch++;
	pfree(list->hashes);
	pfree(list);
	if (newest == NULL)
		MemoryContextReset(memory);
}

static inline int
bin_of(BfHash hash)
{
	return (int) (hash.first >> (64 - BIN_BITS));
}

/* Orders the hashes by their leading bits, and so roughly by page, without any more memory. */
static void
sort_into_bins(BfHash *hashes, int count)
{
	int ends[BINS] = {0};
	int next[BINS] = {0}; /* each bin's first place that may hold another bin's hash */

	for (int i = 0; i < count; i++)
		ends[bin_of(hashes[i])]++;
	for (int bin = 1; bin < BINS; bin++)
	{
		next[bin] = ends[bin - 1];
		ends[bin] += next[bin];
	}
	for (int bin = 0; bin < BINS; bin++)
		while (next[bin] < ends[bin])
		{
			BfHash *from = &hashes[next[bin]];
			BfHash hash = *from;
			BfHash *to = &hashes[next[bin_of(hash)]++];

			*from = *to;
			*to = hash;
		}
}

/*
 * Adds as many of the first keys as the current layer has room for, and returns how many. They are
 * sorted only once that is known, because the first keys in page order would overfill their pages.
 */
static int
add_in_page_order(BfNamed *named, BfHash *hashes, int count)
{
	BfBatch batch = bf_batch_create(BATCH_SIZE, false);

	bf_lock_structure_to_add(named);
	count = (int) bf_room_claim(named, count);
	sort_into_bins(hashes, count);
	batch.sequential = (BlockNumber) count > bf_page_count(&named->header);
	if (bf_page_count(&named->header) > (BlockNumber) NBuffers / 2)
		batch.strategy = GetAccessStrategy(BAS_BULKWRITE);
	for (int start = 0, size; start < count; start += size)
	{
		/* A batch ends with its bin if it can, so that each page is changed and logged once. */
		size = 1;
		while (size < Min(count - start, BATCH_SIZE) &&
			   bin_of(hashes[start + size]) == bin_of(hashes[start]))
			size++;
		CHECK_FOR_INTERRUPTS();
		bf_batch_sort(&batch, named, hashes + start, size);
		bf_batch_drop_sealed(&batch, named, 0);
		bf_room_settle(named, size, bf_batch_set(&batch, named));
	}
	bf_unlock_structure(named, ShareLock);
	bf_commit_after(named->relation, named->relied_on);
	FreeAccessStrategy(batch.strategy);
	bf_batch_free(&batch);
	return count;
}

/* An ordinary add takes the keys of a short list, and those for which the filter may have to grow.
 */
static void
add_list(const BfDeferredList *list)
{
	BfNamed *named = bf_named_handle(index_open(list->index, NoLock));
	bool is_new[BATCH_SIZE];

	bf_header_refresh(named);
	for (int done = 0, count; done < list->count; done += count)
	{
		count = list->count - done;
		if (Min((uint64) count, bf_room_left(&named->header)) > BATCH_SIZE)
			count = add_in_page_order(named, list->hashes + done, count);
		else
		{
			count = Min(count, BATCH_SIZE);
			bf_named_add(named, named->header.filter.family, list->hashes + done, count, is_new);
		}
	}
	index_close(named->relation, NoLock);
}

void
bf_flush_deferred_keys(void)
{
	/* A list is forgotten only once it is added, because an error may be caught by a savepoint. */
	while (newest != NULL)
	{
		MemoryContext context =
			AllocSetContextCreate(CurrentMemoryContext, "bf_keys adds", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);

		add_list(newest);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
		forget_newest();
	}
}

static void
start_list(BfDeferredPlace *place, Relation index)
{
	/* The statement will release its lock. We keep one, so that the commit need not wait for it. */
	LockRelationOid(RelationGetRelid(index), RowExclusiveLock);

	BfDeferredList *list = MemoryContextAlloc(memory, sizeof(BfDeferredList));

	*list =
		(BfDeferredList){.older = newest,
						 .index = RelationGetRelid(index),
						 .subtransaction = GetCurrentSubTransactionId(),
						 .room = FIRST_LIST_ROOM,
						 .hashes = MemoryContextAlloc(memory, FIRST_LIST_ROOM * sizeof(BfHash))};
	newest = list;
	total_room += list->room + LIST_OVERHEAD;
	place->list = list;
	place->epoch = epoch;
}

void
bf_add_to_index(BfNamed *index, BfDeferredPlace *place, BfHash hash)
{
	if (place->added_at_once < ADDED_AT_ONCE || unlikely(is_committing))
	{
		bool is_new;

		place->added_at_once++;
		bf_named_add(index, index->header.filter.family, &hash, 1, &is_new);
		return;
	}
	if (unlikely(place->epoch != epoch))
		start_list(place, index->relation);

	BfDeferredList *list = place->list;

	if (unlikely(list->count == list->room))
	{
		list->hashes = repalloc(list->hashes, LIST_GROWTH * sizeof(BfHash) * list->room);
		total_room += (LIST_GROWTH - 1) * list->room;
		list->room *= LIST_GROWTH;
	}
	list->hashes[list->count++] = hash;
	bf_epoch++;

	int next_growth = list->count == list->room ? (LIST_GROWTH - 1) * list->room : 0;

	if (unlikely(total_room + next_growth > MAX_TOTAL_ROOM))
		bf_flush_deferred_keys();
}

static void
follow_transaction(XactEvent event, void *argument)
{
	is_committing = event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
	if (is_committing)
		bf_flush_deferred_keys();
	while (newest != NULL)
		forget_newest();
}

/* Subtransactions are numbered as they begin, so higher numbers are those nested in this one. */
static void
follow_subtransaction(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent,
					  void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		while (newest != NULL && newest->subtransaction >= subtransaction)
			forget_newest();
}

static void
before_utility(PlannedStmt *statement, const char *text, bool is_read_only,
			   ProcessUtilityContext context, ParamListInfo parameters,
			   QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion)
{
	/* These touch no index, and they alone may run in a transaction that has failed. */
	if (!IsA(statement->utilityStmt, TransactionStmt))
		bf_flush_deferred_keys();
	next_utility_hook(statement, text, is_read_only, context, parameters, environment, receiver,
					  completion);
}

void
bf_install_deferred_hooks(void)
{
	memory = AllocSetContextCreate(TopMemoryContext, "bf_keys backlog", ALLOCSET_SMALL_SIZES);
	RegisterXactCallback(follow_transaction, NULL);
	RegisterSubXactCallback(follow_subtransaction, NULL);
	next_utility_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = before_utility;
}
