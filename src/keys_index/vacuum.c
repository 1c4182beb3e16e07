/*
 * Decides when VACUUM rebuilds a bf_keys index. VACUUM tells an index which rows it removes, but
 * not their keys, and bits cannot be unset anyway. So forgetting keys means reading the table
 * again.
 *
 * A rebuild evaluates expressions on dead rows and needs disk, so it can fail, and that must not
 * fail the VACUUM. Catching an error needs a subtransaction, which a parallel VACUUM cannot start.
 * So we rebuild just before the VACUUM of the table commits, when it still holds its locks.
 */
#include "postgres.h"

#include "keys_index/method.h"

#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/table.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "keys_index/options.h"
#include "keys_index/type_mark.h"
#include "miscadmin.h"
#include "named/layers/files.h"
#include "postmaster/autovacuum.h"
#include "report.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

/* A table of this many pages is read so quickly that any removed row is reason enough. */
#define SMALL_TABLE (64 * 1024 * 1024 / BLCKSZ)
/* For a larger one the manual promises a tenth, and our count of removed rows is an estimate. */
#define REMOVED_SHARE 0.08
#define SAMPLED_PAGES 2048

typedef struct Vacuumed
{
	Oid index;
	double rows;
	double removed_rows;
} Vacuumed;

/* The indexes of the table that this transaction has vacuumed. */
static List *vacuumed;

static bool
is_in_vacuum(const IndexVacuumInfo *vacuum)
{
	return (MyProc->statusFlags & PROC_IN_VACUUM) != 0 && vacuum->index->rd_index->indisvalid;
}

/*
 * A concurrent build also calls this, to learn which rows the index has. There we must name none,
 * so that it inserts every row again.
 */
IndexBulkDeleteResult *
bf_keys_count_removed(IndexVacuumInfo *vacuum, IndexBulkDeleteResult *result,
					  IndexBulkDeleteCallback is_dead, void *argument)
{
	if (!is_in_vacuum(vacuum))
		return result;

	Relation table = table_open(vacuum->index->rd_index->indrelid, NoLock);
	uint64 pages = RelationGetNumberOfBlocks(table);
	uint64 samples = Min(pages, SAMPLED_PAGES);
	uint64 dead = 0;

	table_close(table, NoLock);
	for (uint64 i = 0; i < samples; i++)
		for (int offset = FirstOffsetNumber; offset <= MaxHeapTuplesPerPage; offset++)
		{
			ItemPointerData row;

			ItemPointerSet(&row, i * pages / samples, offset);
			dead += is_dead(&row, argument);
		}
	if (result == NULL)
		result = palloc0(sizeof(IndexBulkDeleteResult));
	/* We are called only if some row is removed, even if the sample has missed it. */
	result->tuples_removed += (double) Max(dead * pages / Max(samples, 1), 1);
	return result;
}

static bool
needs_rebuild(Relation table, const BfHeader *header, double keys)
{
	BlockNumber pages = RelationGetNumberOfBlocks(table);
	BlockNumber all_visible;

	if (header->filter.layer_count > 1)
		return true;
	if (pages > SMALL_TABLE)
		return (double) header->placement.removed_rows > REMOVED_SHARE * keys;

	/* If VACUUM has pruned only a few rows, it does not tell the indexes, and their pages stay so.
	 */
	visibilitymap_count(table, &all_visible, NULL);
	return header->placement.removed_rows > 0 || all_visible < pages;
}

/* Adds wait while pages are moved, and a truncation can cancel a standby's queries, so both are
 * rare. */
static void
give_back_space(Relation table, BfNamed *named)
{
	Relation index = named->relation;

	bf_header_refresh(named);
	if (RelationGetNumberOfBlocks(index) <= 5 * (uint64) bf_page_count(&named->header) / 2)
		return;
	bf_lock_structure(named, ExclusiveLock);
	bf_close_gaps(named);
	bf_unlock_structure(named, ExclusiveLock);
	if (bf_vacuum_may_truncate(table) && bf_is_worth_truncating(named) &&
		bf_try_lock_to_truncate(index))
	{
		bf_header_read(named);
		RelationTruncate(index, bf_end_of_used_pages(named));
		UnlockRelation(index, AccessExclusiveLock);
	}
}

static void
rebuild_if_due(Relation table, Relation index, const Vacuumed *counts)
{
	BfNamed *named = bf_named_handle(index);
	BfHeader *header = &named->header;

	bf_header_refresh(named);
	if (!bf_may_hold_keys(header))
		return;
	if (counts->removed_rows > 0)
	{
		bf_lock_structure(named, ExclusiveLock);
		header->placement.removed_rows += (uint64) counts->removed_rows;
		bf_header_write(named);
		bf_unlock_structure(named, ExclusiveLock);
		/* The commit of a VACUUM waits for no WAL, and no later one could count these rows again.
		 */
		XLogFlush(named->relied_on);
	}

	/* Rows may share a key or have none, and the filter's count includes the removed keys. */
	double keys = Min(counts->rows, (double) (header->tally.sealed_keys + bf_current_load(header)));

	/* A VACUUM against wraparound is urgent, and does not give way to others as autovacuum does. */
	if (!needs_rebuild(table, header, keys) ||
		(MyProc->statusFlags & PROC_VACUUM_FOR_WRAPAROUND) != 0)
		return;

	double error_rate = header->filter.error_rate;
	int64 capacity = bf_index_capacity(index);
	BfHeader empty = {.status = BF_STATUS_READY, .traits = header->traits};

	if ((double) capacity < keys || bf_keys_affordable_capacity(index, capacity, error_rate) == 0)
		capacity = bf_keys_default_capacity(Max(keys, 1));
	empty.filter = *bf_index_model(capacity, error_rate);
	empty.filter.family = bf_index_family(index);
	if (!bf_families_match(empty.filter.family, header->filter.family))
		return;
	bf_keys_rebuild(table, index, &empty,
					MyBackendType == B_AUTOVAC_WORKER && autovacuum_work_mem > 0
						? autovacuum_work_mem
						: maintenance_work_mem);
	give_back_space(table, named);
}

/* As in VACUUM itself, the index's expressions run as the table's owner, and change no setting. */
static void
rebuild_as_owner(void *argument)
{
	const Vacuumed *counts = argument;
	Relation index = index_open(counts->index, NoLock);
	Relation table = table_open(index->rd_index->indrelid, NoLock);
	int settings = NewGUCNestLevel();
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(table->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
	RestrictSearchPath();
	PushActiveSnapshot(GetTransactionSnapshot());
	rebuild_if_due(table, index, counts);
	PopActiveSnapshot();
	AtEOXact_GUC(false, settings);
	SetUserIdAndSecContext(user, security);
	table_close(table, NoLock);
	index_close(index, NoLock);
}

static void
record_size(const Vacuumed *counts)
{
	Relation index = index_open(counts->index, NoLock);

	vac_update_relstats(index, RelationGetNumberOfBlocks(index), counts->rows, 0, 0, false,
						InvalidTransactionId, InvalidMultiXactId, NULL, NULL, false);
	index_close(index, NoLock);
}

static void
rebuild_before_commit(XactEvent event, void *argument)
{
	List *indexes = vacuumed;

	vacuumed = NIL;
	for (int i = 0; event == XACT_EVENT_PRE_COMMIT && i < list_length(indexes); i++)
	{
		Vacuumed *counts = list_nth(indexes, i);
		MemoryContext context =
			AllocSetContextCreate(CurrentMemoryContext, "bf_keys rebuild", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);
		const ErrorData *error = bf_attempt(rebuild_as_owner, counts);

		if (error != NULL)
			ereport(WARNING, errcode(error->sqlerrcode),
					errmsg("could not rebuild index \"%s\": %s", get_rel_name(counts->index),
						   error->message),
					errdetail("It keeps the keys of removed rows until a later VACUUM succeeds."));
		record_size(counts);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
	}
}

IndexBulkDeleteResult *
bf_keys_end_vacuum(IndexVacuumInfo *vacuum, IndexBulkDeleteResult *result)
{
	static bool watches_commits = false;

	if (vacuum->analyze_only)
		return result;
	if (result == NULL)
		result = palloc0(sizeof(IndexBulkDeleteResult));
	result->num_pages = RelationGetNumberOfBlocks(vacuum->index);
	result->num_index_tuples = vacuum->num_heap_tuples;
	result->estimated_count = vacuum->estimated_count;
	if (!is_in_vacuum(vacuum))
		return result;

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Vacuumed *counts = palloc(sizeof(Vacuumed));

	if (!watches_commits)
		RegisterXactCallback(rebuild_before_commit, NULL);
	watches_commits = true;
	*counts = (Vacuumed){RelationGetRelid(vacuum->index), vacuum->num_heap_tuples,
						 result->tuples_removed};
	vacuumed = lappend(vacuumed, counts);
	MemoryContextSwitchTo(caller);
	return result;
}
