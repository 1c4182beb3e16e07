#include "postgres.h"

#include "named/table/vacuum.h"

#include "access/multixact.h"
#include "miscadmin.h"
#include "named/generation.h"
#include "named/layers/files.h"
#include "named/pending/fold.h"
#include "postmaster/autovacuum.h"
#include "report.h"
#include "storage/procarray.h"

typedef struct Vacuum
{
	BfNamed *named;
	TransactionId horizon;
} Vacuum;

/* Returns whether the filter answers. One whose header is damaged has nothing that could be kept.
 */
static bool
prune(const Vacuum *vacuum)
{
	BfError error;

	if (!bf_header_try_read(vacuum->named, &error))
		return false;
	bf_prune_generations(vacuum->named, vacuum->horizon);
	bf_migrate_pending(vacuum->named);
	return vacuum->named->header.status == BF_STATUS_READY;
}

/* Does all that needs the writers' lock. A load has that for long, and we do not wait for it. */
static void
tidy(void *argument)
{
	BfNamed *named = ((const Vacuum *) argument)->named;
	const BfHeader *header = &named->header;

	if (!prune(argument) || !bf_try_lock_writers(named))
		return;
	bf_fold_all(named);
	bf_lock_to_resize(named);
	bf_wipe_if_soiled(named);

	uint32 buckets = header->tally.pending > 0 ? bf_buckets_for(header, header->tally.pending) : 0;

	if (header->placement.pending.count > 2 * buckets)
		bf_pending_resize(named, buckets);
	if (named->header_page == BF_HEADER_PAGE && header->placement.next_page == 0)
		bf_close_gaps(named);
	bf_unlock_after_resize(named);
	bf_unlock(named, BF_WRITERS_LOCK, ShareLock);
}

static void
freeze(void *argument)
{
	const Vacuum *vacuum = argument;

	if (prune(vacuum))
		bf_freeze_pending(vacuum->named, vacuum->horizon);
}

static void
shorten(void *argument)
{
	BfNamed *named = ((const Vacuum *) argument)->named;
	Relation relation = named->relation;
	BfError error;

	if (!bf_header_try_read(named, &error) || named->header.status == BF_STATUS_MISSING ||
		named->header.placement.pending_in_fork)
		return;

	bool fork_is_left = bf_fork_is_left(relation);

	if ((!fork_is_left && !bf_is_worth_truncating(named)) || !bf_try_lock_to_truncate(relation))
		return;
	/* The truncation keeps as much of the fork as a heap of that size would have. */
	if (fork_is_left)
		bf_pages_wipe(relation, VISIBILITYMAP_FORKNUM, 0,
					  RelationGetNumberOfBlocksInFork(relation, VISIBILITYMAP_FORKNUM));
	bf_header_read(named);
	RelationTruncate(relation, bf_end_of_used_pages(named));
	UnlockRelation(relation, AccessExclusiveLock);
}

/*
 * An error would end a VACUUM of the whole database, so a filter that is damaged or cannot grow is
 * only reported. Its keys stay pending, and lose nothing by that.
 */
static bool
attempt_step(void (*step)(void *), Vacuum *vacuum)
{
	const ErrorData *error = bf_attempt(step, vacuum);

	if (error != NULL)
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("could not finish vacuuming filter \"%s\": %s",
					   RelationGetRelationName(vacuum->named->relation), error->message),
				error->hint != NULL ? errhint("%s", error->hint) : 0);
	return error == NULL;
}

void
bf_vacuum_filter(Relation relation, BF_VACUUM_PARAMETERS *parameters, BufferAccessStrategy strategy)
{
	TimestampTz start = GetCurrentTimestamp();
	Vacuum vacuum = {bf_named_handle(relation), GetOldestNonRemovableTransactionId(relation)};

	/* Folding needs room and freezing does not, so freezing is a step of its own. */
	attempt_step(tidy, &vacuum);
	if (!attempt_step(freeze, &vacuum))
		return;
	if (parameters->truncate != VACOPTVALUE_DISABLED)
		attempt_step(shorten, &vacuum);

	BlockNumber pages = RelationGetNumberOfBlocks(relation);
	bool has_old_generation = vacuum.named->header_page != BF_HEADER_PAGE;

	vac_update_relstats(relation, pages, pages, 0, 0, false, vacuum.horizon, GetOldestMultiXactId(),
						NULL, NULL, false);
	/* Dead rows make autovacuum come again, until no snapshot needs the old generation. */
	bf_report_vacuum(relation, pages,
					 has_old_generation ? (int64) pages + autovacuum_vac_thresh + 1 : 0, start);
}

void
bf_rewrite_filter(Relation old, Relation new, TransactionId horizon)
{
	Vacuum vacuum = {bf_named_handle(old), horizon};

	attempt_step(tidy, &vacuum);
	freeze(&vacuum);
	bf_header_read(vacuum.named);

	BlockNumber end = bf_end_of_used_pages(vacuum.named);

	if (end == 0)
		return;
	if (end > BF_SMALL_EXTENSION)
		bf_check_room_for_pages(new, end);
	bf_file_allocate(new, (BfExtent){0, end});
	for (const BfExtent *used = bf_used_pages(vacuum.named); used->count > 0; used++)
		bf_pages_copy(old, used->first, new, used->first,
					  Min(used->count, end - Min(used->first, end)), true);
	bf_file_save_parameters(new, &vacuum.named->header);
}
