/*
 * An add looks for its keys in the bits, and makes entries for the others, bucket by bucket.
 *
 * Every call goes through its keys in the order of their routes, and waits at the first that
 * another transaction holds. So two transactions of one call each cannot deadlock.
 */
#include "postgres.h"

#include "named/pending/adds.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "named/layers/growth.h"
#include "named/layers/membership.h"
#include "named/layers/room.h"
#include "named/pending/fold.h"
#include "pgstat.h"
#include "utils/snapmgr.h"

/* What keeps the keys of a bucket from being added. It is dealt with once all locks are released.
 */
typedef enum Obstacle
{
	NO_OBSTACLE,
	UNFIT_TABLE,
	NO_XID_YET,
	OTHER_TRANSACTION,
	FULL_BUCKET,
	FULL_FILTER,
} Obstacle;

typedef struct Add
{
	BfNamed *named;
	bool *is_new;
	int added;
	TransactionId blocker; /* the other transaction */
	int refused;           /* how many keys the filter had no room for */

	/* While these two are as they were when the bits were tested, no key has been folded since. */
	uint64 reads;
	uint64 keys;
} Add;

/* Raises if the transaction's snapshot is older than that commit, which has changed the filter. */
static void
check_snapshot_sees(const BfNamed *named, TransactionId committed, const char *what)
{
	if (IsolationUsesXactSnapshot() && !named->reads_committed &&
		TransactionIdIsNormal(committed) && !TransactionIdIsCurrentTransactionId(committed) &&
		XidInMVCCSnapshot(committed, GetTransactionSnapshot()))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("Another transaction has %s filter \"%s\".", what,
						  RelationGetRelationName(named->relation)));
}

void
bf_check_no_keys_since_snapshot(Relation relation)
{
	if (!IsolationUsesXactSnapshot())
		return;

	BfNamed *named = bf_named_handle(relation);
	BfPendingScan scan = {named};

	/* A generation of ours has mixed the keys of the one before it into its bits. */
	named->skips_own = true;
	bf_header_read(named);
	check_snapshot_sees(named, named->creator, "loaded keys into");
	while (bf_pending_scan_next(&scan))
		for (int i = 0; i < scan.count; i++)
			check_snapshot_sees(named, scan.entries[i].xid, "added keys to");
	bf_named_free(named);
}

/* Copies the keys that have no entry to `fresh`, and returns how many. It may note a blocker. */
static int
keep_fresh(Add *add, const BfBucket *bucket, const BfEntry *keys, int count, BfEntry *fresh)
{
	BfNamed *named = add->named;
	int64 now = bf_expiry_clock(named);
	TransactionId xid = GetCurrentTransactionIdIfAny();
	int kept = 0;

	for (const BfEntry *key = keys; key < keys + count; key++)
	{
		bool is_present = false;

		for (int at = -1; (at = bf_bucket_find(bucket, key, at)) >= 0;)
		{
			BfXidOutcome outcome = bf_period_has_expired(&named->header, bucket->periods[at], now)
									   ? BF_XID_ABORTED
									   : bf_xid_outcome(named, bucket->xids[at]);

			if (outcome == BF_XID_RUNNING)
				add->blocker = bucket->xids[at];
			else if (outcome == BF_XID_COMMITTED)
				check_snapshot_sees(named, bucket->xids[at], "added the same key to");
			is_present |= outcome != BF_XID_ABORTED;
		}
		if (!is_present)
			fresh[kept++] =
				(BfEntry){key->hash, key->route, named->header.newest_period, xid, key->place};
	}
	return kept;
}

/* Tests the bits again, and keeps the keys that they still lack. */
static int
keep_unfolded(BfNamed *named, BfEntry *keys, int count)
{
	BfHash hashes[BF_BUCKET_ENTRIES];
	bool found[BF_BUCKET_ENTRIES];
	int kept = 0;

	for (int i = 0; i < count; i++)
		hashes[i] = keys[i].hash;
	bf_layers_test(named, hashes, count, found, true);
	for (int i = 0; i < count; i++)
		if (!found[i])
			keys[kept++] = keys[i];
	return kept;
}

/* A key that has committed cannot be refused when it is folded, so that must be possible. */
static bool
has_room_for(const BfNamed *named, uint64 count)
{
	const BfHeader *header = &named->header;
	uint64 keys = count + (bf_is_non_scaling(header) ? 0 : header->tally.pending);
	uint64 room = bf_room_left(header);

	return keys <= room || keys <= room + bf_room_to_grow(header, bf_expiry_clock(named), keys);
}

/* Appends keys that have no entry to their locked bucket. */
static Obstacle
append_fresh(Add *add, Buffer buffer, BfEntry *fresh, int count)
{
	BfNamed *named = add->named;

	if (!TransactionIdIsValid(fresh[0].xid))
		return NO_XID_YET;
	if (bf_bucket_of(buffer)->count + count > BF_BUCKET_ENTRIES)
		return FULL_BUCKET;

	Buffer header_page = bf_tally_lock(named);

	/* A key may have been folded after we tested the bits, and before we searched the bucket. */
	if (named->reads != add->reads || named->header.tally.keys != add->keys)
	{
		UnlockReleaseBuffer(header_page);
		count = keep_unfolded(named, fresh, count);
		header_page = bf_tally_lock(named);
	}
	if (count == 0 || !has_room_for(named, count))
	{
		UnlockReleaseBuffer(header_page);
		add->refused = count;
		return count == 0 ? NO_OBSTACLE : FULL_FILTER;
	}
	bf_bucket_append(named, buffer, header_page, fresh, count);
	for (int i = 0; i < count; i++)
		add->is_new[fresh[i].place] = true;
	add->added += count;
	return NO_OBSTACLE;
}

/* Adds keys that share a bucket: all of them, or none. */
static Obstacle
add_to_bucket(Add *add, const BfEntry *keys, int count)
{
	BfNamed *named = add->named;
	BfExtent table = named->header.placement.pending;
	BfEntry fresh[BF_BUCKET_ENTRIES];

	if (count > BF_BUCKET_ENTRIES)
		return FULL_BUCKET;

	Buffer buffer =
		bf_bucket_lock(named, table, bf_bucket_number(table, keys[0].route), BUFFER_LOCK_EXCLUSIVE);

	add->blocker = InvalidTransactionId;
	count = keep_fresh(add, bf_bucket_of(buffer), keys, count, fresh);

	Obstacle obstacle = TransactionIdIsValid(add->blocker) ? OTHER_TRANSACTION
						: count > 0                        ? append_fresh(add, buffer, fresh, count)
														   : NO_OBSTACLE;

	named->relied_on = Max(named->relied_on, PageGetLSN(BufferGetPage(buffer)));
	UnlockReleaseBuffer(buffer);
	return obstacle;
}

static bool
table_fits(const BfHeader *header, int coming)
{
	uint32 needed = bf_buckets_for(header, header->tally.pending + coming);

	return header->placement.pending.count >= needed &&
		   header->placement.pending.count / BF_MOST_OVERSIZE <= needed;
}

/* Folding drops aborted entries too, so it is tried first. `is_again` says that it has not helped.
 */
static void
remove_obstacle(Add *add, Obstacle obstacle, bool is_again, uint64 route, int coming)
{
	BfNamed *named = add->named;
	uint32 buckets = named->header.placement.pending.count;

	if (obstacle == OTHER_TRANSACTION)
		XactLockTableWait(add->blocker, NULL, NULL, XLTW_None);
	else if (obstacle == FULL_BUCKET && !is_again)
		bf_fold_near(named, route);
	else
	{
		if (obstacle == FULL_FILTER)
			bf_fold_all(named);
		bf_lock_to_resize(named);
		if (obstacle == FULL_FILTER)
		{
			/* A fold counts its keys twice for a moment, so only now is the room known. */
			bf_shrink_old_claims(named);
			if (is_again && !has_room_for(named, add->refused))
				bf_refuse_full_filter(named);
		}
		/* Many adds may have found one bucket full, and only the first must double the table. */
		else if (obstacle == FULL_BUCKET && named->header.placement.pending.count == buckets)
			bf_pending_enlarge(named, coming);
		else if (!table_fits(&named->header, coming))
			bf_pending_resize(named,
							  bf_buckets_for(&named->header, named->header.tally.pending + coming));
		bf_unlock_after_resize(named);
	}
}

/* Takes the structure lock, and makes sure that the newest period is that of new keys. */
static void
lock_structure(BfNamed *named)
{
	bf_lock_structure(named, ShareLock);
	if (bf_period_of_new_keys(&named->header, bf_expiry_clock(named)) !=
		named->header.newest_period)
	{
		bf_unlock_structure(named, ShareLock);
		bf_lock_structure_to_add(named);
	}
}

/* Adds sorted, distinct keys that the bits lacked. It may release the structure lock for a while.
 */
static void
add_entries(Add *add, const BfEntry *keys, int count)
{
	BfNamed *named = add->named;
	Obstacle last = NO_OBSTACLE;

	for (int done = 0; done < count;)
	{
		BfExtent table = named->header.placement.pending;
		int size = bf_count_in_bucket(table, keys + done, count - done);
		/* Keys that turn out to be there already leave a table too large, but that can wait. */
		bool may_go_on = table.count > 0 &&
						 (done > 0 || last != NO_OBSTACLE || table_fits(&named->header, count));
		Obstacle obstacle = may_go_on ? add_to_bucket(add, keys + done, size) : UNFIT_TABLE;

		CHECK_FOR_INTERRUPTS();
		if (obstacle == NO_OBSTACLE)
			done += size;
		else if (obstacle == NO_XID_YET)
			GetCurrentTransactionId();
		else
		{
			bf_unlock_structure(named, ShareLock);
			remove_obstacle(add, obstacle, obstacle == last, keys[done].route, count - done);
			lock_structure(named);
		}
		last = obstacle;
	}
}

static int
keep_first_of_equal(BfEntry *keys, int count)
{
	int kept = Min(count, 1);

	for (int i = 1; i < count; i++)
		if (!bf_same_hash(keys[i].hash, keys[kept - 1].hash))
			keys[kept++] = keys[i];
	return kept;
}

void
bf_pending_add(BfNamed *named, const BfHash *hashes, int count, bool *is_new)
{
	int absent = count;

	bf_fold_for_add(named, bf_route_of(named, hashes[0]), count);
	lock_structure(named);

	Add add = {named, is_new, .reads = named->reads, .keys = named->header.tally.keys};

	/* For now, is_new says which keys the bits hold. */
	bf_layers_test(named, hashes, count, is_new, true);

	BfEntry *keys = bf_sorted_entries(named, hashes, is_new, &absent);

	/* Bits do not show which keys a load has brought, so any that we find may be one of them. */
	if (absent < count && !named->reads_committed &&
		TransactionIdIsCurrentTransactionId(named->creator))
		bf_check_no_keys_since_snapshot(named->relation);
	else if (absent < count)
		check_snapshot_sees(named, named->creator, "loaded keys into");
	memset(is_new, false, count);
	add_entries(&add, keys, keep_first_of_equal(keys, absent));
	bf_unlock_structure(named, ShareLock);
	bf_commit_after(named->relation, named->relied_on);
	/* Counting them as inserted rows makes autovacuum come and fold what later adds do not. */
	if (add.added > 0)
		pgstat_count_heap_insert(named->relation, add.added);
	pfree(keys);
}

void
bf_add_beside_pending(BfNamed *named, const BfHash *hashes, int count, bool *is_new)
{
	BfHash *others = MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(BfHash));
	bool *is_pending = palloc0(count);
	BfEntry *keys = bf_sorted_entries(named, hashes, is_pending, &count);
	int kept = 0;

	/* The keys of an aborted load must not keep their room. */
	if (bf_is_non_scaling(&named->header) && bf_room_left(&named->header) < (uint64) count)
		bf_fold_all(named);
	bf_lock_structure(named, ShareLock);
	bf_pending_find(named, keys, count, is_pending);
	bf_unlock_structure(named, ShareLock);
	for (int i = 0; i < count; i++)
		if (!is_pending[i])
			others[kept++] = hashes[i];
	bf_layers_add(named, others, kept, is_new);
	for (int i = count - 1; i >= 0; i--)
		is_new[i] = !is_pending[i] && is_new[--kept];
	pfree(keys);
	pfree(is_pending);
	pfree(others);
}
