#include "postgres.h"

#include "keys_index/deferred.h"

#include "access/genam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "named/filter.h"
#include "named/bulk.h"
#include "pages/page.h"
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

static void
add_list(const BfDeferredList *list)
{
	BfNamed *named = bf_named_handle(index_open(list->index, NoLock));

	bf_add_in_page_order(named, list->hashes, list->count);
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
