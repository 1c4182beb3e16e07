#include "postgres.h"

#include "named/generation.h"

#include "access/relation.h"
#include "access/subtrans.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "named/layers/files.h"
#include "named/pending/fold.h"
#include "postmaster/autovacuum.h"
#include "storage/procarray.h"
#include "utils/memutils.h"

/* How many pages are logged between two chances to report progress. */
#define LOG_STEP 8192

/*
 * The OIDs of the filters in which this transaction has begun a generation. A finished one stays
 * here, because a rollback to a savepoint can bring back an earlier one that is unfinished.
 */
static List *rebuilt;

static bool
is_followed_by(const BfNamed *named, BfXidOutcome outcome)
{
	const BfPlacement *placement = &named->header.placement;

	return placement->next_page != 0 && named->watched == placement->next_xid &&
		   named->watched_outcome == outcome;
}

/*
 * A load's query may add to the filter that is being loaded, but cannot begin another generation.
 * The rows of a restore come one by one, and each continues its generation.
 */
static bool
is_being_built(const BfNamed *named, LOCKMODE mode)
{
	return is_followed_by(named, BF_XID_OURS) ||
		   (mode == ExclusiveLock && named->header.placement.is_unfinished &&
			named->header.status != BF_STATUS_RESTORING);
}

void
bf_lock_writers(BfNamed *named, LOCKMODE mode)
{
	bf_lock(named, BF_WRITERS_LOCK, mode);
	for (;;)
	{
		(mode == ShareLock ? bf_header_refresh : bf_header_read)(named);
		if (likely(!is_followed_by(named, BF_XID_RUNNING)))
			break;
		/* A cursor that fails gives up the locks of its earlier fetches, but not their work. */
		XactLockTableWait(named->watched, NULL, NULL, XLTW_None);
	}
	if (unlikely(is_being_built(named, mode)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot change filter \"%s\" while this transaction is rebuilding it",
					   RelationGetRelationName(named->relation)),
				errhint("Make the change before or after that call."));
	bf_migrate_pending(named);
}

bool
bf_try_lock_writers(BfNamed *named)
{
	if (!bf_try_lock(named, BF_WRITERS_LOCK, ShareLock))
		return false;
	bf_header_read(named);
	if (named->header.status == BF_STATUS_READY && !is_followed_by(named, BF_XID_RUNNING) &&
		!is_being_built(named, ExclusiveLock))
		return true;
	bf_unlock(named, BF_WRITERS_LOCK, ShareLock);
	return false;
}

void
bf_generation_discard_next(BfNamed *named)
{
	bf_lock(named, BF_STRUCTURE_LOCK, ExclusiveLock);
	bf_header_read(named);
	named->header.placement.next_page = 0;
	named->header.placement.next_xid = InvalidTransactionId;
	/* A transaction saves its parameters when it is prepared, and may be rolled back after that. */
	if (!TransactionIdIsCurrentTransactionId(named->creator))
		bf_file_save_parameters(named->relation, &named->header);
	bf_header_write(named);
	bf_unlock_structure(named, ExclusiveLock);
}

static bool
next_has_ended(BfNamed *named, BfXidOutcome outcome)
{
	const BfPlacement *placement = &named->header.placement;

	return placement->next_page != 0 && bf_xid_outcome(named, placement->next_xid) == outcome;
}

void
bf_prune_generations(BfNamed *named, TransactionId horizon)
{
	BfHeader *header = &named->header;
	TransactionId newest = InvalidTransactionId;

	bf_header_read(named);
	if (named->header_page == BF_HEADER_PAGE && !next_has_ended(named, BF_XID_ABORTED))
		return;
	bf_lock(named, BF_STRUCTURE_LOCK, ExclusiveLock);
	bf_header_read_page(named, BF_HEADER_PAGE);
	while (next_has_ended(named, BF_XID_COMMITTED) &&
		   TransactionIdPrecedes(header->placement.next_xid, horizon))
	{
		if (TransactionIdFollows(header->placement.next_xid, newest))
			newest = header->placement.next_xid;
		bf_header_read_page(named, header->placement.next_page);
	}
	if (named->header_page != BF_HEADER_PAGE)
	{
		/* From now on, an add that finds a loaded key cannot learn which commit it relies on. */
		XLogFlush(named->relied_on);
		bf_note_folded(header, newest);
		named->header_page = BF_HEADER_PAGE;
		bf_header_write(named);
	}
	bf_header_read(named);
	if (next_has_ended(named, BF_XID_ABORTED))
		bf_generation_discard_next(named);
	bf_unlock_structure(named, ExclusiveLock);
}

static void
prepare_to_commit(Oid filter)
{
	Relation relation = try_relation_open(filter, AccessShareLock);
	BfError error;

	if (relation == NULL)
		return;

	BfNamed *named = bf_named_handle(relation);

	named->builds = true;
	if (bf_header_try_read(named, &error) && named->header.placement.is_unfinished)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
			errmsg("cannot commit, because only a part of the keys for filter \"%s\" has come",
				   RelationGetRelationName(relation)),
			errhint("Insert all the rows of the other filter in one transaction, page 0 last."));
	if (TransactionIdIsCurrentTransactionId(named->creator))
		bf_file_save_parameters(relation, &named->header);
	relation_close(relation, AccessShareLock);
}

static void
follow_transaction(XactEvent event, void *argument)
{
	List *filters = rebuilt;

	rebuilt = NIL;
	for (int i = 0; i < list_length(filters); i++)
		if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
			prepare_to_commit(list_nth_oid(filters, i));
}

static void
note_rebuilt(Relation relation)
{
	static bool watches_commits = false;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (!watches_commits)
		RegisterXactCallback(follow_transaction, NULL);
	watches_commits = true;
	rebuilt = list_append_unique_oid(rebuilt, RelationGetRelid(relation));
	MemoryContextSwitchTo(caller);
}

/*
 * Afterwards each pending key is ours or committed. VACUUM looks only at the newest generation, so
 * no older one may keep the ID of an aborted transaction.
 */
static void
settle_pending(BfNamed *old, TransactionId horizon)
{
	BfPendingScan scan = {old, .takes_all = true};

	/* A transaction that release 1.1 has prepared holds no writers' lock. */
	while (bf_pending_scan_next(&scan))
		for (int i = 0; i < scan.count; i++)
			if (bf_xid_outcome(old, scan.entries[i].xid) == BF_XID_RUNNING)
				XactLockTableWait(scan.entries[i].xid, NULL, NULL, XLTW_None);
	/* Here, unlike in the new generation, keys of an earlier period can go to that period's layer.
	 */
	if (old->header.ttl > 0)
		bf_fold_all(old);
	bf_freeze_pending(old, horizon);
}

/* Whether a layer of the new generation can have the pages that it has in the old one. */
static bool
can_take_pages(const BfNamed *old, const BfHeader *new, int layer)
{
	const BfHeader *header = &old->header;

	if (header->status != BF_STATUS_READY || layer >= header->filter.layer_count ||
		bf_layer_extent(header, layer).count != bf_layer_extent(new, layer).count)
		return false;
	return header->ttl > 0 ? bf_layer_has_expired(header, layer, bf_expiry_clock(old))
						   : layer == header->current && bf_current_load(header) == 0;
}

/*
 * Under the exclusive structure lock: stores a hidden generation after the old one. Pages are free
 * until a stored header names them, so its own header comes first, as one that names no other page.
 */
static void
append_generation(BfNamed *old, BfNamed *new, const BfHeader *replacement, TransactionId xid)
{
	BfHeader *header = &new->header;
	BfPlacement *link = &old->header.placement;

	if (old->header.status == BF_STATUS_MISSING)
		bf_header_install(old);
	bf_close_rows(old);

	new->header_page = bf_allocate_pages(old, 1).first;
	new->header_rest = (BfExtent){0};
	*header = (BfHeader){.filter.layers = header->filter.layers,
						 .placement = {.is_unfinished = true, .is_hidden = true}};
	bf_header_write(new);

	bf_header_adopt(new, replacement != NULL ? replacement : &old->header);
	header->tally.pending = 0;
	new->first_own_layer = replacement != NULL ? 0 : header->current;
	for (int i = 0; header->status == BF_STATUS_READY && i < header->filter.layer_count; i++)
	{
		bool is_own = replacement != NULL || i == header->current;

		if (!is_own || (xid != FrozenTransactionId && can_take_pages(old, header, i)))
			header->first_page[i] = old->header.first_page[i];
		/* An expired layer gets a new stamp before it is used, which makes it empty as well. */
		link->is_soiled |= is_own && header->first_page[i] != 0 && header->ttl == 0;
	}
	link->next_page = new->header_page;
	link->next_xid = new->creator = xid;
	bf_header_write(old);
	bf_header_install(new);
	/*
	 * A page that is changed without WAL may reach the disk at once. So the headers that have freed
	 * or soiled it must be there first.
	 */
	XLogFlush(new->relied_on);
}

/* Gives the new generation all keys of the old one, which may be itself, and then stops hiding it.
 */
static void
take_over_keys(BfNamed *old, BfNamed *new)
{
	BfExtent from = bf_layer_extent(&old->header, old->header.current);
	BlockNumber to = new->header.first_page[new->header.current];

	if (from.first != to)
	{
		new->log_later = bf_may_log_later(new);
		bf_pages_copy(new->relation, from.first, new->relation, to, from.count, !new->log_later);
	}
	bf_fold_into(old, new);
	bf_lock_to_resize(new);
	new->header.placement.is_hidden = false;
	bf_pending_resize(new, 0);
	bf_unlock_after_resize(new);
}

/*
 * Returns the innermost open (sub)transaction whose abort would undo this one's work, or
 * InvalidTransactionId if that is not ours. A child's ID is always later than its parent's.
 */
static TransactionId
open_level_of(TransactionId xid)
{
	TransactionId level = GetCurrentTransactionId();

	if (!TransactionIdIsCurrentTransactionId(xid))
		return InvalidTransactionId;
	while (TransactionIdFollows(level, xid))
		level = SubTransGetParent(level);
	return level;
}

/*
 * If our last two generations can now only commit or abort together, nobody will see the first
 * again. Otherwise a loop that loads under savepoints would keep a copy for each turn.
 */
static void
skip_superseded(BfNamed *newest)
{
	TransactionId level = open_level_of(newest->creator);
	BfNamed *before = bf_named_handle(newest->relation);
	BfPlacement *link = &before->header.placement;

	for (BlockNumber page = BF_HEADER_PAGE; TransactionIdIsValid(level); page = link->next_page)
	{
		bf_header_read_page(before, page);
		if (open_level_of(link->next_xid) != level)
			continue;
		if (link->next_page != newest->header_page)
		{
			link->next_page = newest->header_page;
			bf_header_write(before);
		}
		break;
	}
	bf_named_free(before);
}

void
bf_generation_begin(BfNamed *named, const BfHeader *replacement)
{
	TransactionId xid = GetCurrentTransactionId();
	BfNamed *old = bf_named_handle(named->relation);

	bf_lock_writers(old, ExclusiveLock);

	TransactionId horizon = GetOldestNonRemovableTransactionId(named->relation);

	bf_prune_generations(old, horizon);
	if (old->header.status == BF_STATUS_READY && old->header.tally.pending > 0)
		settle_pending(old, horizon);
	note_rebuilt(named->relation);

	bf_lock(named, BF_STRUCTURE_LOCK, ExclusiveLock);
	skip_superseded(old);
	(replacement != NULL ? bf_header_read : bf_header_refresh)(old);
	bf_wipe_if_soiled(old);
	named->builds = true;

	/* An error would abort a generation that this subtransaction holds, so that needs no copy. */
	bool is_in_place = replacement == NULL && open_level_of(old->creator) == xid;

	if (is_in_place)
	{
		bf_header_read(named);
		named->first_own_layer = named->header.current;
		named->header.placement.is_unfinished = true;
		bf_header_write(named);
	}
	else
		append_generation(old, named, replacement, xid);
	bf_header_read(named);
	bf_unlock_structure(named, ExclusiveLock);

	/* One of the two generations will be left over, and this many rows bring autovacuum. */
	if (!is_in_place)
		pgstat_count_heap_insert(named->relation, (int64) bf_page_count(&named->header) +
													  Max(autovacuum_vac_ins_thresh, 0) + 1);
	if (replacement == NULL)
		take_over_keys(old, named);
	bf_named_free(old);
}

void
bf_log_own_layers(BfNamed *named, BfProgress *progress)
{
	const BfHeader *header = &named->header;

	for (int i = named->first_own_layer; named->log_later && i < header->filter.layer_count; i++)
	{
		BfExtent pages = bf_layer_extent(header, i);

		for (uint64 done = 0; done < pages.count; done += LOG_STEP)
		{
			log_newpage_range(named->relation, MAIN_FORKNUM, pages.first + done,
							  pages.first + Min(done + LOG_STEP, pages.count), true);
			bf_progress_notify(progress, "writing WAL",
							   (double) (header->first_row[i] + done) / bf_page_count(header));
		}
	}
	named->log_later = false;
}

void
bf_generation_finish(BfNamed *named, BfProgress *progress)
{
	bf_log_own_layers(named, progress);
	bf_lock(named, BF_STRUCTURE_LOCK, ExclusiveLock);
	bf_header_read(named);
	named->header.placement.is_unfinished = named->header.placement.is_hidden = false;
	bf_header_install(named);
	bf_unlock_structure(named, ExclusiveLock);
	named->builds = false;
}

/* The link names no transaction, so the generation counts as soon as it is not hidden. */
void
bf_generation_begin_beside(BfNamed *named, const BfHeader *replacement)
{
	BfNamed *old = bf_named_handle(named->relation);

	bf_lock(old, BF_WRITERS_LOCK, ExclusiveLock);
	bf_lock_structure(old, ExclusiveLock);
	if (old->header.placement.next_page != 0)
		bf_generation_discard_next(old);
	named->builds = true;
	append_generation(old, named, replacement, FrozenTransactionId);
	bf_unlock_structure(old, ExclusiveLock);
	bf_named_free(old);
}

BfNamed *
bf_generation_beside(BfNamed *named)
{
	if (likely(named->header.placement.next_page == 0))
		return NULL;

	BfNamed *newest = bf_named_handle(named->relation);

	/* If the builder is gone, it has switched or failed. After a crash, its pages may even be torn.
	 */
	if (bf_try_lock(named, BF_WRITERS_LOCK, ShareLock))
	{
		bf_header_refresh(newest);
		if (newest->header.placement.next_page != 0)
			bf_generation_discard_next(newest);
		bf_unlock(named, BF_WRITERS_LOCK, ShareLock);
	}
	else
		newest->builds = true;
	return newest;
}

void
bf_generation_switch(BfNamed *named)
{
	BfNamed *old = bf_named_handle(named->relation);
	BfHeader *header = &named->header;

	bf_lock_structure(named, ExclusiveLock);
	bf_header_refresh(old);
	header->traits = old->header.traits;
	header->fingerprint = bf_fingerprint(header);
	header->placement.is_unfinished = header->placement.is_hidden = false;
	named->header_page = BF_HEADER_PAGE;
	bf_header_write(named);
	bf_unlock_structure(named, ExclusiveLock);
	bf_unlock(named, BF_WRITERS_LOCK, ExclusiveLock);
	bf_named_free(old);
}
