#include "postgres.h"

#include "named/pending/adds.h"

#include "named/layers/growth.h"
#include "named/layers/membership.h"
#include "named/layers/room.h"
#include "named/pending/fold.h"
#include "utils/snapmgr.h"

/* The pending keys of a filter that has room for this many would fill a terabyte first. */
#define AMPLE_ROOM (UINT64_C(1) << 35)

static void *
allocate(size_t count, size_t size)
{
	return MemoryContextAllocHuge(CurrentMemoryContext, count * size);
}

static BfPendingKey *
keys_of(const BfHash *hashes, int count)
{
	BfPendingKey *keys = allocate(count, sizeof(BfPendingKey));

	for (int i = 0; i < count; i++)
		keys[i] = (BfPendingKey){hashes[i], .place = i};
	return keys;
}

void
bf_transactional_test(BfNamed *named, const BfHash *hashes, int count, bool *found)
{
	BfPendingKey *keys = keys_of(hashes, count);

	bf_pending_sort(keys, count);
	bf_pending_find(named, keys, count);

	/* A key that was folded before that search may be in a layer that we have not heard of. */
	bf_named_is_stale(named);
	if (count == 1)
		found[0] = bf_layers_test_one(named, hashes[0]);
	else
		bf_layers_test(named, hashes, count, found);
	for (int i = 0; i < count; i++)
		found[keys[i].place] |= keys[i].is_present;
	pfree(keys);
}

static uint64
count_pending(BfNamed *named, Snapshot snapshot, bool only_if_not_in_bits)
{
	BfPendingScan scan = {named, snapshot};
	uint64 count = 0;

	while (bf_pending_scan_next(&scan))
	{
		count += scan.count;
		for (int i = 0; i < scan.count && only_if_not_in_bits; i++)
			count -= bf_layers_test_one(named, scan.entries[i].hash);
	}
	return count;
}

uint64
bf_count_pending(BfNamed *named)
{
	return count_pending(named, SnapshotSelf, true);
}

static uint64
room_in_file(const BfNamed *named)
{
	return (uint64) RelationGetNumberOfBlocksInFork(named->relation, BF_PENDING_FORK) *
		   BF_NODE_ENTRIES;
}

uint64
bf_estimate_pending(BfNamed *named)
{
	const uint64 room_in_roots = (uint64) BF_PENDING_ROOTS * BF_NODE_ENTRIES;
	BfPendingScan scan = {named, SnapshotAny};
	uint64 count = 0;

	while (count <= room_in_roots && bf_pending_scan_next(&scan))
		count += scan.count;
	/* If there are more, we take the whole file to be half full. */
	return count <= room_in_roots ? count : Max(count, room_in_file(named) / 2);
}

static bool
has_room_for(BfNamed *named, uint64 keys)
{
	uint64 room = bf_room_left(&named->header);

	return keys <= room ||
		   keys <= room + bf_room_to_grow(&named->header, bf_expiry_clock(named), keys);
}

/*
 * A key that has committed cannot be refused when it is folded, so a filter that could never fold
 * its pending keys must refuse them now. We count after adding, so that of two sessions at least
 * one sees the keys of both. The error then rolls ours back.
 */
static void
check_room(BfNamed *named)
{
	/* Asking for the file's length costs a system call, which the usual filter can do without. */
	if (bf_room_to_grow(&named->header, bf_expiry_clock(named), AMPLE_ROOM) >= AMPLE_ROOM)
		return;

	uint64 most_pending = room_in_file(named);

	bf_header_refresh(named);
	if (has_room_for(named, most_pending))
		return;

	/* A key that is folded during this count is then in the header's, or in its claims. */
	most_pending = count_pending(named, SnapshotAny, false);
	bf_header_refresh(named);
	if (has_room_for(named, most_pending))
		return;

	/* The filter is nearly full, so stop all folding and count exactly. */
	bf_lock_structure(named, ExclusiveLock);

	uint64 pending = count_pending(named, SnapshotAny, true);

	if (!bf_room_suffices(named, pending) && !has_room_for(named, pending))
		bf_refuse_full_filter(named);
	bf_unlock_structure(named, ExclusiveLock);
}

/* Keeps, in order, only the keys that the bits lack. Returns how many they are. */
static int
keep_absent(BfNamed *named, BfPendingKey *keys, int count)
{
	if (count == 0)
		return 0;

	BfHash *hashes = allocate(count, sizeof(BfHash));
	bool *found = allocate(count, sizeof(bool));
	int kept = 0;

	for (int i = 0; i < count; i++)
		hashes[i] = keys[i].hash;
	bf_header_refresh(named);
	bf_layers_test(named, hashes, count, found);
	for (int i = 0; i < count; i++)
		if (!found[i])
			keys[kept++] = keys[i];
	pfree(found);
	pfree(hashes);
	return kept;
}

/* Sorts the keys, and keeps only the first of equal ones. */
static int
keep_distinct(BfPendingKey *keys, int count)
{
	int kept = 0;

	bf_pending_sort(keys, count);
	for (int i = 0; i < count; i++)
		if (kept == 0 || !bf_same_hash(keys[i].hash, keys[kept - 1].hash))
			keys[kept++] = keys[i];
	return kept;
}

/*
 * Makes pending entries for keys that the bits lacked in `tested_period`, and keeps only the keys
 * that had no entry yet.
 *
 * Every call inserts its keys in the same order, and waits at the first that another transaction
 * holds. So two transactions of one call each cannot deadlock.
 */
static int
keep_inserted(BfNamed *named, BfPendingKey *keys, int count, int64 tested_period)
{
	int kept = 0;

	for (int done = 0; done < count;)
	{
		List *untidy = NIL;

		if (bf_period_is_over(&named->header, bf_expiry_clock(named)))
		{
			/* This is the last chance for the old period's keys to reach its layers. */
			bf_fold_roots(named);
			bf_lock_structure_to_add(named);
			bf_unlock_structure(named, ShareLock);
		}
		if (bf_current_period(&named->header) != tested_period)
		{
			/* An entry in the new period would renew a key that has been folded since the test. */
			tested_period = bf_current_period(&named->header);
			count = done + keep_absent(named, keys + done, count - done);
			continue;
		}
		done += bf_pending_insert(named, keys + done, count - done, &untidy);
		bf_fold_nodes(named, untidy);
	}
	for (int i = 0; i < count; i++)
		if (!keys[i].is_present)
			keys[kept++] = keys[i];
	return kept;
}

void
bf_transactional_add(BfNamed *named, const BfHash *hashes, int count, bool *is_new)
{
	BfPendingKey *keys = keys_of(hashes, count);
	int64 period = bf_current_period(&named->header);

	memset(is_new, false, count);
	count = keep_distinct(keys, keep_absent(named, keys, count));
	count = keep_inserted(named, keys, count, period);

	/* Another transaction's entry may have been folded between our two looks, so look again. */
	int new_count = keep_absent(named, keys, count);

	for (int i = 0; i < new_count; i++)
		is_new[keys[i].place] = true;
	if (count > 0)
		check_room(named);
	pfree(keys);
}
