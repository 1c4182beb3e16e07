#include "postgres.h"

#include "named/load/backlog.h"

#include "access/genam.h"
#include "access/xact.h"
#include "named/calls/calls.h"
#include "named/load/bulk.h"
#include "named/storage/epoch.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* Waiting would gain a small statement nothing, so its keys are added as they come. */
#define ADDED_AT_ONCE 16
#define FIRST_LIST_ROOM 64
/* All lists together have room for at most this many hashes, which is 4 MB. */
#define MAX_TOTAL_ROOM (1 << 18)
/* Below this many keys, setting up a bulk add costs more than it saves. */
#define MIN_BULK_KEYS 8192

/* The keys that one statement has for one index. */
typedef struct BfBacklogList
{
	struct BfBacklogList *older;
	Oid index;
	SubTransactionId subtransaction;
	int count;
	int room;
	BfHash *hashes;
} BfBacklogList;

static BfBacklogList *newest;
static int total_room;
static uint64 epoch = 1;

/* Another library's callback may insert rows after ours has run. Their keys must not wait. */
static bool is_committing;

static ProcessUtility_hook_type next_utility_hook;

static void
forget_newest(void)
{
	BfBacklogList *list = newest;

	newest = list->older;
	total_room -= list->room;
	epoch++;
	pfree(list->hashes);
	pfree(list);
}

static void
add_list(const BfBacklogList *list)
{
	BfNamed *named = bf_named_handle(index_open(list->index, NoLock));

	bf_header_refresh(named);
	if (list->count < MIN_BULK_KEYS)
		bf_named_add(named, named->layout.filter.family, list->hashes, list->count,
					 palloc(list->count * sizeof(bool)));
	else
	{
		BfBulk bulk;

		bf_bulk_begin(&bulk, named, named->layout.filter.family);
		bf_bulk_add(&bulk, list->hashes, list->count);
		bf_bulk_finish(&bulk);
	}
	index_close(named->relation, NoLock);
}

void
bf_work_off_backlog(void)
{
	/* A list is forgotten only once it is added, because an error may be caught by a savepoint. */
	while (newest != NULL)
	{
		MemoryContext context =
			AllocSetContextCreate(CurrentMemoryContext, "bf_keys backlog", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);

		add_list(newest);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
		forget_newest();
	}
}

static void
start_list(BfBacklogPlace *place, Relation index)
{
	/* The statement will release its lock. We keep one, so that the commit need not wait for it. */
	LockRelationOid(RelationGetRelid(index), RowExclusiveLock);

	BfBacklogList *list = MemoryContextAlloc(TopTransactionContext, sizeof(BfBacklogList));

	*list = (BfBacklogList){
		.older = newest,
		.index = RelationGetRelid(index),
		.subtransaction = GetCurrentSubTransactionId(),
		.room = FIRST_LIST_ROOM,
		.hashes = MemoryContextAlloc(TopTransactionContext, FIRST_LIST_ROOM * sizeof(BfHash))};
	newest = list;
	total_room += list->room;
	place->list = list;
	place->epoch = epoch;
}

void
bf_add_to_index(BfNamed *index, BfBacklogPlace *place, BfHash hash)
{
	if (place->added_at_once < ADDED_AT_ONCE || unlikely(is_committing))
	{
		bool is_new;

		place->added_at_once++;
		bf_named_add(index, index->layout.filter.family, &hash, 1, &is_new);
		return;
	}
	if (unlikely(place->epoch != epoch))
		start_list(place, index->relation);

	BfBacklogList *list = place->list;

	if (unlikely(list->count == list->room))
	{
		list->hashes = repalloc(list->hashes, 2 * sizeof(BfHash) * list->room);
		total_room += list->room;
		list->room *= 2;
	}
	list->hashes[list->count++] = hash;
	bf_epoch++;
	if (unlikely(total_room + (list->count == list->room ? list->room : 0) > MAX_TOTAL_ROOM))
		bf_work_off_backlog();
}

static void
follow_transaction(XactEvent event, void *argument)
{
	is_committing = event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
	if (is_committing)
		bf_work_off_backlog();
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
		bf_work_off_backlog();
	next_utility_hook(statement, text, is_read_only, context, parameters, environment, receiver,
					  completion);
}

void
bf_install_backlog_hooks(void)
{
	RegisterXactCallback(follow_transaction, NULL);
	RegisterSubXactCallback(follow_subtransaction, NULL);
	next_utility_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = before_utility;
}
