#include "postgres.h"

#include "named/functions/open_cache.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "compat.h"
#include "keys_index/open.h"
#include "keys_index/type_mark.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

struct BfOpenCache
{
	MemoryContext context; /* holds what follows, and is reset when that is replaced */
	BfParts *parts;        /* NULL if nothing is remembered */

	/* The start of the last statement in which we read other sessions' catalog changes. */
	TimestampTz statement;

	/* Everything that the checks of an open depend on. */
	text *name;
	BfPurpose purpose;
	SearchPathMatcher *search_path;
	uint64 catalog_changes;
	Oid user;
	bool read_only;

	/* When the relations' locks were taken. If either has changed, we must lock again. */
	LocalTransactionId transaction;
	uint64 aborts;
};

static uint64 aborts;
static bool is_counting_aborts;

/* The cache of the last statement is kept for the next, which is often the same one again. */
static BfOpenCache *spare;

/*
 * Within a transaction, a lock is released only when its resource owner is aborted. That owner need
 * not be the subtransaction that took the lock: a cursor that fails inside a later savepoint gives
 * up the locks of its earlier fetches too.
 */
static void
count_abort(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *argument)
{
	aborts += !is_commit;
}

static void
give_up(void *cache)
{
	if (spare != NULL)
		MemoryContextDelete(GetMemoryChunkContext(spare));
	spare = cache;
}

static BfOpenCache *
new_cache(void)
{
	MemoryContext own =
		AllocSetContextCreate(TopMemoryContext, "open filter cache", ALLOCSET_SMALL_SIZES);
	BfOpenCache *cache = MemoryContextAllocZero(own, sizeof(BfOpenCache));

	if (!is_counting_aborts)
		RegisterResourceReleaseCallback(count_abort, NULL);
	is_counting_aborts = true;
	cache->context = AllocSetContextCreate(own, "named filter", ALLOCSET_DEFAULT_SIZES);
	return cache;
}

BfOpenCache *
bf_open_cache_create(MemoryContext context)
{
	MemoryContextCallback *callback = MemoryContextAlloc(context, sizeof(MemoryContextCallback));
	BfOpenCache *cache = spare != NULL ? spare : new_cache();

	spare = NULL;
	cache->statement = DT_NOBEGIN;
	*callback = (MemoryContextCallback){.func = give_up, .arg = cache};
	MemoryContextRegisterResetCallback(context, callback);
	return cache;
}

static bool
is_valid(const BfOpenCache *cache, const text *name, BfPurpose purpose)
{
	size_t size = VARSIZE_ANY_EXHDR(name);

	if (cache->parts == NULL)
		return false;
	for (int i = 0; i < cache->parts->count; i++)
		if (cache->parts->each[i].named->header.status != BF_STATUS_READY)
			return false;
	return size == VARSIZE_ANY_EXHDR(cache->name) &&
		   memcmp(VARDATA_ANY(name), VARDATA_ANY(cache->name), size) == 0 &&
		   cache->purpose == purpose && cache->user == GetUserId() &&
		   cache->read_only == XactReadOnly &&
		   SearchPathMatchesCurrentEnvironment(cache->search_path) &&
		   cache->catalog_changes == bf_catalog_changes;
}

static void
note_lock(BfOpenCache *cache)
{
	cache->transaction = BF_LOCAL_XID;
	cache->aborts = aborts;
}

/* Takes the remembered locks again, unless the catalogs change while we wait for them. */
static bool
lock_again(BfOpenCache *cache)
{
	const List *relations = cache->parts->locked;
	LOCKMODE mode = bf_lock_mode(cache->purpose);
	int locked = 0;

	/* This transaction may have imported a snapshot that is older than any we have checked. */
	if (cache->parts->is_index && TransactionStartedDuringRecovery() && IsolationUsesXactSnapshot())
		return false;
	while (locked < list_length(relations) && cache->catalog_changes == bf_catalog_changes)
		LockRelationOid(list_nth_oid(relations, locked++), mode);
	if (cache->catalog_changes == bf_catalog_changes)
	{
		note_lock(cache);
		return true;
	}
	while (locked > 0)
		UnlockRelationOid(list_nth_oid(relations, --locked), mode);
	return false;
}

/* Opens the remembered relations. Returns false if they must be looked up again. */
static bool
reopen(BfOpenCache *cache, bool is_new_statement)
{
	bool is_locked = cache->transaction == BF_LOCAL_XID && cache->aborts == aborts;

	if (unlikely(!is_locked) && !lock_again(cache))
		return false;
	for (int i = 0; i < cache->parts->count; i++)
	{
		const BfPart *part = &cache->parts->each[i];

		/* The first open in a transaction does some bookkeeping, which the rest can skip. */
		part->named->relation = likely(is_locked) ? RelationIdGetRelation(part->relation)
												  : relation_open(part->relation, NoLock);
	}
	/* Since the last probe, VACUUM may have moved pages, or a reload changed the key family. */
	if (unlikely(!is_locked || is_new_statement) && cache->purpose == BF_TO_READ &&
		cache->parts->model == NULL)
		bf_header_reread_if_changed(cache->parts->each[0].named);
	return true;
}

static BfParts *
open_anew(const text *name, BfPurpose purpose)
{
	if (purpose == BF_TO_READ)
		return bf_open_parts(name);

	BfNamed *named = bf_open_named(name, purpose, NULL);

	return named != NULL ? bf_single_part(named) : NULL;
}

static BfParts *
open_cached(BfOpenCache *cache, const text *name, BfPurpose purpose)
{
	TimestampTz statement = GetCurrentStatementStartTimestamp();
	bool is_new_statement = cache->statement != statement;

	/*
	 * A REVOKE must take effect at the next statement, as it does for a table. Most statements get
	 * their cache anew, but PL/pgSQL keeps a simple expression's for the whole transaction.
	 *
	 * For an index we look every time. Our locks do not hold up a new partition, nor, on a standby,
	 * a concurrent rebuild.
	 */
	if (unlikely(is_new_statement) || (cache->parts != NULL && cache->parts->is_index))
	{
		AcceptInvalidationMessages();
		cache->statement = statement;
	}
	if (likely(is_valid(cache, name, purpose) && reopen(cache, is_new_statement)))
		return cache->parts;

	cache->parts = NULL;
	MemoryContextReset(cache->context);

	MemoryContext caller = MemoryContextSwitchTo(cache->context);

	cache->name = memcpy(palloc(VARSIZE_ANY(name)), name, VARSIZE_ANY(name));
	cache->purpose = purpose;
	cache->catalog_changes = bf_catalog_changes;
	cache->search_path = GetSearchPathMatcher(cache->context);
	cache->user = GetUserId();
	cache->read_only = XactReadOnly;
	note_lock(cache);

	BfParts *parts = open_anew(name, purpose);

	if (parts != NULL && parts->model != NULL)
		bf_check_rates_of_partitions(parts);
	cache->parts = parts;
	MemoryContextSwitchTo(caller);
	return parts;
}

BfNamed *
bf_open_cached_to_add(BfOpenCache *cache, const text *name)
{
	BfParts *parts = open_cached(cache, name, BF_TO_ADD);

	return parts != NULL ? parts->each[0].named : NULL;
}

BfParts *
bf_open_cached_parts(BfOpenCache *cache, const text *name)
{
	return open_cached(cache, name, BF_TO_READ);
}
