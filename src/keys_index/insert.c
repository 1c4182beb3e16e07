#include "postgres.h"

#include "keys_index/insert.h"

#include "access/genam.h"
#include "access/xact.h"
#include "core/kinds/native.h"
#include "keys_index/options.h"
#include "keys_index/type_mark.h"
#include "miscadmin.h"
#include "named/bulk.h"
#include "named/generation.h"
#include "named/layers/membership.h"
#include "pages/page.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* Waiting would gain a small statement nothing, so its keys are added as they come. */
#define ADDED_AT_ONCE 16
#define FIRST_LIST_CAPACITY 44
#define LIST_GROWTH 4
/* A list costs as much memory as this many hashes, besides its own. */
#define LIST_OVERHEAD 20
/*
 * One list may grow six times, to 2.75 MB. The places that it has outgrown take a third as much
 * again, and the rest of 4 MB is for adding its keys.
 */
#define MAX_TOTAL_CAPACITY ((FIRST_LIST_CAPACITY << 12) + LIST_OVERHEAD)

/* The keys that one statement has for one index. */
typedef struct DeferredList
{
	struct DeferredList *older;
	Oid index;
	SubTransactionId subtransaction;
	int count;
	int capacity;
	BfHash *hashes;
} DeferredList;

/* Where one statement puts its keys. It starts as all zeros. */
typedef struct DeferredPlace
{
	DeferredList *list;
	uint64 lists_freed; /* the list may be gone once the session's count differs from this */
	int added_at_once;
	bool never_defers;
} DeferredPlace;

static MemoryContext memory; /* of the lists */
static DeferredList *newest;
static int total_capacity;
static uint64 lists_freed = 1;

/* Another library's callback may insert rows after ours has run. Their keys must not wait. */
static bool is_committing;

static ProcessUtility_hook_type next_utility_hook;

static void
forget_newest(void)
{
	DeferredList *list = newest;

	newest = list->older;
	total_capacity -= list->capacity + LIST_OVERHEAD;
	lists_freed++;
	pfree(list->hashes);
	pfree(list);
	if (newest == NULL)
		MemoryContextReset(memory);
}

static void
add_list(const DeferredList *list)
{
	BfNamed *named = bf_named_handle(index_open(list->index, NoLock));

	bf_header_refresh(named);

	BfNamed *rebuilt = bf_generation_beside(named);
	size_t size = list->count * sizeof(BfHash);

	/* An add may overwrite the hashes that it finds, and the other generation may lack those. */
	if (rebuilt != NULL)
		bf_add_in_page_order(rebuilt, memcpy(palloc(size), list->hashes, size), list->count);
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
start_list(DeferredPlace *place, Relation index)
{
	/* The statement will release its lock. We keep one, so that the commit need not wait for it. */
	LockRelationOid(RelationGetRelid(index), RowExclusiveLock);

	DeferredList *list = MemoryContextAlloc(memory, sizeof(DeferredList));

	*list =
		(DeferredList){.older = newest,
					   .index = RelationGetRelid(index),
					   .subtransaction = GetCurrentSubTransactionId(),
					   .capacity = FIRST_LIST_CAPACITY,
					   .hashes = MemoryContextAlloc(memory, FIRST_LIST_CAPACITY * sizeof(BfHash))};
	newest = list;
	total_capacity += list->capacity + LIST_OVERHEAD;
	place->list = list;
	place->lists_freed = lists_freed;
}

static void
add_or_defer(BfNamed *index, DeferredPlace *place, BfHash hash)
{
	if (place->added_at_once < ADDED_AT_ONCE || unlikely(is_committing || place->never_defers))
	{
		bool is_new;

		place->added_at_once = Min(place->added_at_once + 1, ADDED_AT_ONCE);
		bf_epoch++;
		bf_header_reread_if_changed(index);

		BfNamed *rebuilt = bf_generation_beside(index);

		if (unlikely(rebuilt != NULL))
			bf_layers_add(rebuilt, &hash, 1, &is_new);
		bf_layers_add(index, &hash, 1, &is_new);
		return;
	}
	if (unlikely(place->lists_freed != lists_freed))
		start_list(place, index->relation);

	DeferredList *list = place->list;

	if (unlikely(list->count == list->capacity))
	{
		list->hashes = repalloc(list->hashes, LIST_GROWTH * sizeof(BfHash) * list->capacity);
		total_capacity += (LIST_GROWTH - 1) * list->capacity;
		list->capacity *= LIST_GROWTH;
	}
	list->hashes[list->count++] = hash;
	/* A running scan may have found this key absent, so it must discard its answers. */
	bf_epoch++;

	int next_growth = list->count == list->capacity ? (LIST_GROWTH - 1) * list->capacity : 0;

	if (unlikely(total_capacity + next_growth > MAX_TOTAL_CAPACITY))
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
	memory = AllocSetContextCreate(TopMemoryContext, "bf_keys deferred keys", ALLOCSET_SMALL_SIZES);
	RegisterXactCallback(follow_transaction, NULL);
	RegisterSubXactCallback(follow_subtransaction, NULL);
	next_utility_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = before_utility;
}

/* What a statement keeps from one row to the next. */
typedef struct Inserter
{
	BfNamed *named;
	BfKeyReader reader;
	DeferredPlace place;
	MemoryContext context;
	MemoryContext row_context;
	bool can_read_keys; /* false if ALTER TYPE has given them another family, or none */
	bool type_can_change;
	uint64 catalog_changes; /* as they stood when the type was last looked at */
} Inserter;

/*
 * Makes the header's mark cover the labels that the next keys may have. If the type has changed in
 * another way, the mark is broken for good, because changing it back would hide those keys.
 */
static void
renew_type_mark(BfNamed *named)
{
	BfHeader *header = &named->header;

	if (bf_same_mark(header->traits.key_type, BF_BROKEN_MARK) ||
		bf_same_mark(header->traits.key_type, bf_renewed_header_mark(named->relation, header)))
		return;
	bf_lock_structure(named, ExclusiveLock);
	header->traits.key_type = bf_renewed_header_mark(named->relation, header);
	header->fingerprint = bf_fingerprint(header);
	bf_header_write(named);
	bf_unlock_structure(named, ExclusiveLock);
}

/*
 * Keys are added even under a broken mark, if they can be read. The change may have been rolled
 * back, and then the sessions that have the index open were told nothing, and still probe it.
 */
static void
look_at_type(Inserter *inserter)
{
	MemoryContext caller = MemoryContextSwitchTo(inserter->row_context);
	BfNamed *named = inserter->named;

	inserter->catalog_changes = bf_catalog_changes;
	bf_header_refresh(named);
	if (inserter->type_can_change)
	{
		BfFamily family = bf_index_family(named->relation);

		renew_type_mark(named);
		inserter->can_read_keys = family != BF_FAMILY_NONE &&
								  (bf_families_match(bf_header_family(&named->header), family) ||
								   bf_header_family(&named->header) == BF_FAMILY_NONE);
	}
	if (inserter->can_read_keys && inserter->reader.read == NULL)
	{
		MemoryContextSwitchTo(inserter->context);
		bf_index_key_reader(named->relation, &inserter->reader);
		bf_keys_allocate(named, inserter->reader.family);
		bf_key_reader_set_filter(&inserter->reader, &named->header.filter);
	}
	MemoryContextSwitchTo(caller);
}

static inline void
follow_type(Inserter *inserter)
{
	if (unlikely(inserter->type_can_change && inserter->catalog_changes != bf_catalog_changes))
		look_at_type(inserter);
}

static Inserter *
begin_inserts(Relation table, Relation index, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Inserter *inserter = palloc(sizeof(Inserter));

	*inserter = (Inserter){
		.named = bf_named_handle(index),
		.context = context,
		.row_context = AllocSetContextCreate(context, "bf_keys row", ALLOCSET_START_SMALL_SIZES),
		.can_read_keys = true,
		.type_can_change = bf_key_type_can_change(index)};
	/*
	 * REPACK (CONCURRENTLY) inserts into a copy of the table, and then gives the files of the
	 * copy's indexes to the real ones. It calls no hook before that, so no key may still wait.
	 */
	inserter->place.never_defers = OidIsValid(table->rd_rel->relrewrite);
	look_at_type(inserter);
	MemoryContextSwitchTo(caller);
	return inserter;
}

/* Even an unchanged key is added: the row's old version may have been outside a partial index. */
bool
bf_keys_insert(Relation index, Datum *values, bool *nulls, ItemPointer row, Relation table,
			   IndexUniqueCheck uniqueness, bool is_unchanged, IndexInfo *info)
{
	if (nulls[0])
		return false;
	if (unlikely(info->ii_AmCache == NULL))
		info->ii_AmCache = begin_inserts(table, index, info->ii_Context);

	Inserter *inserter = info->ii_AmCache;

	inserter->named->relation = index;
	follow_type(inserter);
	if (unlikely(!inserter->can_read_keys))
		return false;

	MemoryContext caller = MemoryContextSwitchTo(inserter->row_context);
	BfHash hash = bf_native_hash(bf_read_key_to_add(&inserter->reader, values[0]));

	/* Looking up a label may itself have brought the news that it is new, or was renamed. */
	follow_type(inserter);
	add_or_defer(inserter->named, &inserter->place, hash);
	MemoryContextSwitchTo(caller);
	if (!inserter->row_context->isReset)
		MemoryContextReset(inserter->row_context);
	return false;
}
