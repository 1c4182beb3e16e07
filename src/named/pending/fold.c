#include "postgres.h"

#include "named/pending/fold.h"

#include "miscadmin.h"
#include "named/layers/batch.h"
#include "named/layers/room.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

/* The keys of this many buckets are set in one pass, in which they share the cost of each page. */
#define GROUP_BUCKETS 64
/* Adds start to fold when a table of the usual size would have this many entries in each bucket. */
#define ENTRIES_WORTH_FOLDING 128

typedef struct Fold
{
	BfNamed *named;
	TransactionId horizon; /* every older transaction has ended, and all snapshots know it */
	bool only_freezes;

	/* What one round over a group has found. It takes the keys of one period. */
	int64 now;
	int64 period;
	int64 other_period; /* of some key that it has left, or else the same */
	TransactionId newest;
	int count;
	BfHash *hashes;
} Fold;

typedef enum Fate
{
	STAYS,
	IS_OLD, /* it can be folded or frozen */
	IS_VOID,
} Fate;

static uint64
full_xid(TransactionId recent)
{
	FullTransactionId next = ReadNextFullTransactionId();

	return U64FromFullTransactionId(next) - (int32) (XidFromFullTransactionId(next) - recent);
}

void
bf_note_folded(BfHeader *header, TransactionId xid)
{
	if (TransactionIdIsNormal(xid))
		header->tally.newest_folded = Max(header->tally.newest_folded, full_xid(xid));
}

void
bf_check_not_folded_since_snapshot(BfNamed *named)
{
	if (named->snapshot != NULL && named->snapshot->takenDuringRecovery &&
		(named->header.placement.pending_in_fork
			 ? bf_fork_newest_folded(named)
			 : named->header.tally.newest_folded) >= full_xid(named->snapshot->xmin))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("cannot read filter \"%s\" as of this snapshot, due to conflict with recovery",
				   RelationGetRelationName(named->relation)),
			errdetail("The primary has already mixed later keys into its bits."),
			errhint("Turn on hot_standby_feedback, or dump from the primary."));
}

static inline Fate
fate_of(Fold *fold, const BfBucket *bucket, int i)
{
	TransactionId xid = bucket->xids[i];

	if (bf_period_has_expired(&fold->named->header, bucket->periods[i], fold->now) ||
		(xid != fold->named->last_committed && bf_xid_outcome(fold->named, xid) == BF_XID_ABORTED))
		return IS_VOID;
	if (!TransactionIdPrecedes(xid, fold->horizon))
		return STAYS;
	if (xid != fold->newest && TransactionIdFollows(xid, fold->newest))
		fold->newest = xid;
	return IS_OLD;
}

static void
collect(Fold *fold, uint32 number)
{
	Buffer buffer = bf_bucket_lock(fold->named, fold->named->header.placement.pending, number,
								   BUFFER_LOCK_SHARE);
	const BfBucket *bucket = bf_bucket_of(buffer);

	for (int i = 0; i < bucket->count; i++)
	{
		if (fate_of(fold, bucket, i) != IS_OLD)
			continue;
		if (bucket->periods[i] == fold->period)
			fold->hashes[fold->count++] = bucket->hashes[i];
		else
			fold->other_period = bucket->periods[i];
	}
	UnlockReleaseBuffer(buffer);
}

/*
 * Takes out of a bucket its void entries, and up to `folded` of those that collect() has found, and
 * returns how many of the latter. Adds can only have appended younger entries since.
 */
static int
sweep(Fold *fold, uint32 number, int folded)
{
	BfNamed *named = fold->named;
	Buffer buffer =
		bf_bucket_lock(named, named->header.placement.pending, number, BUFFER_LOCK_EXCLUSIVE);
	const BfBucket *bucket = bf_bucket_of(buffer);
	BfEntry kept[BF_BUCKET_ENTRIES];
	int count = 0;
	int taken = 0;
	bool has_frozen = false;

	for (int i = 0; i < bucket->count; i++)
	{
		Fate fate = fate_of(fold, bucket, i);
		bool freezes =
			fate == IS_OLD && fold->only_freezes && TransactionIdIsNormal(bucket->xids[i]);

		if (fate == IS_OLD && bucket->periods[i] == fold->period && taken < folded)
			taken++;
		else if (fate != IS_VOID)
			kept[count++] = bf_bucket_entry(named, bucket, i);
		if (freezes)
			kept[count - 1].xid = FrozenTransactionId;
		has_frozen |= freezes;
	}
	if (count < bucket->count || has_frozen)
	{
		Buffer header_page = bf_tally_lock(named);
		BfTally *tally = &named->header.tally;
		BfRecord record;

		tally->pending -= bucket->count - count;
		tally->claimed -= taken;
		tally->keys += taken;
		if (has_frozen)
			bf_note_folded(&named->header, fold->newest);
		bf_record_begin(&record, named->relation, true);
		bf_bucket_write(&record, buffer, 0, kept, count);
		bf_tally_store(named, header_page, &record);
	}
	UnlockReleaseBuffer(buffer);
	return taken;
}

/*
 * Under the structure lock: claims room for as many of the keys as the current layer takes, sets
 * their bits, and returns how many they are. Standbys hear of the newest transaction before any bit
 * is set.
 */
static int
set_bits(BfNamed *named, const BfHash *hashes, int count, int64 period, TransactionId newest)
{
	BfHeader *header = &named->header;

	if (count == 0 || period != bf_current_period(header) || header->placement.is_soiled)
		return 0;

	Buffer header_page = bf_tally_lock(named);

	/* A non-scaling filter has kept room for these keys since they were added. */
	if (!bf_is_non_scaling(header))
		count = (int) Min((uint64) count, bf_room_left(header));
	header->tally.claimed += count;
	bf_note_folded(header, count > 0 ? newest : InvalidTransactionId);
	bf_tally_store_alone(named, header_page);

	BfBatch batch = bf_batch_create(count, false);

	batch.tested_layers = header->filter.layer_count;
	bf_batch_add(&batch, named, hashes, count);
	bf_batch_free(&batch);
	return count;
}

/* Makes set_bits() take at least one key of the period. Returns false if the filter cannot grow. */
static bool
open_room(BfNamed *named, int64 period)
{
	bf_lock_structure(named, ExclusiveLock);

	bool has_room = bf_room_open(named, period) || bf_is_non_scaling(&named->header);

	bf_unlock_structure(named, ExclusiveLock);
	return has_room;
}

/*
 * Returns how many keys it has folded. The caller's fold lock keeps the table at its size. But
 * freezing takes no writers' lock, so there a load may commit, and show us another generation's
 * table.
 */
static uint64
fold_group(Fold *fold, uint32 bucket)
{
	BfNamed *named = fold->named;
	const BfExtent *table = &named->header.placement.pending;
	uint32 first = bucket / GROUP_BUCKETS * GROUP_BUCKETS;
	uint64 total = 0;

	fold->hashes = palloc(sizeof(BfHash) * Min(table->count, GROUP_BUCKETS) * BF_BUCKET_ENTRIES);
	fold->other_period = bf_current_period(&named->header);
	for (bool goes_on = true; goes_on;)
	{
		CHECK_FOR_INTERRUPTS();
		bf_lock_structure(named, ShareLock);

		uint32 end = Min(first + GROUP_BUCKETS, table->count);

		fold->now = bf_expiry_clock(named);
		fold->period = fold->other_period;
		fold->count = 0;
		for (uint32 i = first; i < end && !fold->only_freezes; i++)
			collect(fold, i);

		int folded = set_bits(named, fold->hashes, fold->count, fold->period, fold->newest);

		for (uint32 i = first, left = folded; i < end; i++)
			left -= sweep(fold, i, (int) left);
		bf_unlock_structure(named, ShareLock);
		total += folded;
		goes_on = fold->other_period != fold->period;
		if (folded < fold->count)
		{
			fold->other_period = fold->period;
			goes_on = open_room(named, fold->period);
		}
	}
	pfree(fold->hashes);
	return total;
}

static Fold
begin_fold(BfNamed *named)
{
	return (Fold){named, GetOldestNonRemovableTransactionId(named->relation)};
}

/* A quick look at one bucket, which spares an add the attempt while few keys are old enough. */
static bool
is_worth_folding(Fold *fold, uint32 number)
{
	Buffer buffer = bf_bucket_lock(fold->named, fold->named->header.placement.pending, number,
								   BUFFER_LOCK_SHARE);

	if (!BufferIsValid(buffer))
		return false;

	const BfBucket *bucket = bf_bucket_of(buffer);
	int old = 0;

	/* A few entries tell enough, and a large transaction must not pay for all at each add. */
	for (int i = 0; i < bucket->count; i += bucket->count / 8 + 1)
		old += TransactionIdPrecedes(bucket->xids[i], fold->horizon);
	UnlockReleaseBuffer(buffer);
	return old >= 2;
}

void
bf_fold_for_add(BfNamed *named, uint64 route, int keys_to_add)
{
	const BfHeader *header = &named->header;
	const BfExtent *table = &header->placement.pending;
	uint64 pending = header->tally.pending;

	if (pending == 0 || (pending < (uint64) ENTRIES_WORTH_FOLDING * bf_usual_buckets(header) &&
						 table->count >= bf_buckets_for(header, pending + keys_to_add)))
		return;

	Fold fold = begin_fold(named);

	if (!is_worth_folding(&fold, bf_bucket_number(*table, route)) ||
		!bf_try_lock(named, BF_FOLD_LOCK, ExclusiveLock))
		return;
	bf_header_refresh(named);

	/* So a backlog shrinks faster than new keys come, and no single add has to pay for all of it.
	 */
	uint64 folded = 0;

	for (uint32 i = 0; i < table->count && folded < 2 * (uint64) keys_to_add; i += GROUP_BUCKETS)
	{
		uint64 in_group = fold_group(&fold, (bf_bucket_number(*table, route) + i) % table->count);

		if (in_group == 0)
			break;
		folded += in_group;
	}
	bf_unlock(named, BF_FOLD_LOCK, ExclusiveLock);
}

/* Folds the groups that have any of the routes from `first` to `last`. */
static void
fold_routes(Fold fold, uint64 first, uint64 last)
{
	const BfExtent *table = &fold.named->header.placement.pending;

	bf_lock(fold.named, BF_FOLD_LOCK, ExclusiveLock);
	bf_header_refresh(fold.named);
	for (uint32 i = bf_bucket_number(*table, first);
		 table->count > 0 && i <= bf_bucket_number(*table, last); i += GROUP_BUCKETS)
		fold_group(&fold, i);
	bf_unlock(fold.named, BF_FOLD_LOCK, ExclusiveLock);
}

void
bf_fold_near(BfNamed *named, uint64 route)
{
	fold_routes(begin_fold(named), route, route);
}

void
bf_fold_all(BfNamed *named)
{
	fold_routes(begin_fold(named), 0, UINT64_MAX);
}

void
bf_freeze_pending(BfNamed *named, TransactionId horizon)
{
	fold_routes((Fold){named, horizon, .only_freezes = true}, 0, UINT64_MAX);
}

static void
set_and_count(BfNamed *named, const BfHash *hashes, int count, int64 period)
{
	for (int done = 0; done < count;)
	{
		bf_lock_structure(named, ShareLock);

		int set = set_bits(named, hashes + done, count - done, period, InvalidTransactionId);

		bf_room_settle(named, set, set);
		bf_unlock_structure(named, ShareLock);
		done += set;
		if (bf_period_has_expired(&named->header, period, bf_expiry_clock(named)))
			return;
		if (done < count && !open_room(named, period))
			bf_refuse_full_filter(named);
	}
}

void
bf_fold_into(BfNamed *from, BfNamed *to)
{
	/* Each period needs a layer, so we take one after the other, and note the next on the way. */
	for (int64 period = from->header.ttl > 0 ? BF_NEVER : 0, next; period < PG_INT64_MAX;
		 period = next)
	{
		BfPendingScan scan = {from};
		BfHash hashes[BF_BUCKET_ENTRIES];

		next = PG_INT64_MAX;
		while (bf_pending_scan_next(&scan))
		{
			int count = 0;

			for (const BfEntry *entry = scan.entries; entry < scan.entries + scan.count; entry++)
				if (entry->period == period)
					hashes[count++] = entry->hash;
				else if (entry->period > period)
					next = Min(next, entry->period);
			set_and_count(to, hashes, count, period);
		}
	}
}
