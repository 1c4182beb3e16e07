#include "postgres.h"

#include "named/pending/fold.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "named/layers/growth.h"
#include "named/layers/membership.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

/*
 * An add that folds a node goes on to fold at most this many in all. So a backlog shrinks several
 * times faster than new keys arrive, and no single call has to pay for all of it.
 */
#define NODES_PER_FOLD 8

typedef struct Folding
{
	BfNamed *named;
	TransactionId horizon; /* every older transaction has ended, and all snapshots know it */
	bool only_freezes;
	int root;
	int64 nodes_left;
} Folding;

static uint64
full_xid(TransactionId recent)
{
	FullTransactionId next = ReadNextFullTransactionId();

	return U64FromFullTransactionId(next) - (int32) (XidFromFullTransactionId(next) - recent);
}

/* Tells standbys, before any bit is set, that keys of this transaction are about to be folded. */
static void
announce(Relation relation, uint64 full)
{
	if (!XLogStandbyInfoActive() || !RelationNeedsWAL(relation))
		return;

	Buffer buffer = bf_node_lock(relation, 0, BUFFER_LOCK_EXCLUSIVE);
	BfRecord record;

	bf_record_begin(&record, relation, true);
	if (full > bf_node_of(buffer)->newest_folded)
		bf_edit_write(bf_record_edit(&record, buffer, sizeof(BfNode)),
					  offsetof(BfNode, newest_folded), (const uint8 *) &full, sizeof(full));
	bf_record_finish(&record);
	UnlockReleaseBuffer(buffer);
}

static uint64
newest_folded(Relation relation)
{
	Buffer buffer = bf_node_lock(relation, 0, BUFFER_LOCK_SHARE);
	uint64 full = bf_node_of(buffer)->newest_folded;

	UnlockReleaseBuffer(buffer);
	return full;
}

void
bf_check_not_folded_since(BfNamed *named, Snapshot snapshot)
{
	if (IsMVCCSnapshot(snapshot) && snapshot->takenDuringRecovery &&
		newest_folded(named->relation) >= full_xid(snapshot->xmin))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("cannot read filter \"%s\" as of this snapshot, due to conflict with recovery",
				   RelationGetRelationName(named->relation)),
			errdetail("The primary has already mixed later keys into its bits."),
			errhint("Turn on hot_standby_feedback, or dump from the primary."));
}

/* Sets the bits of the keys. Returns false if they must stay pending instead. */
static bool
set_bits(BfNamed *named, const BfHash *hashes, int count, int64 period)
{
	bool is_new[BF_NODE_ENTRIES];

	/* Adds keep within a non-scaling filter's room, but its count may be an estimate. */
	if (bf_growth_of(&named->header)->has_one_layer &&
		bf_room_left(&named->header) < (uint64) count)
		return false;
	return bf_layers_add_in_period(named, period, hashes, count, is_new);
}

/* Replaces a node's first `old_count` entries. Any after those were added since it was read. */
static void
replace_entries(Relation relation, BlockNumber page, uint32 old_count, BfNode *kept)
{
	Buffer buffer = bf_node_lock(relation, page, BUFFER_LOCK_EXCLUSIVE);
	const BfNode *node = bf_node_of(buffer);
	BfRecord record;

	for (uint32 i = old_count; i < node->count; i++)
		kept->entries[kept->count++] = node->entries[i];
	bf_record_begin(&record, relation, true);

	BfEdit *edit = bf_record_edit(&record, buffer, sizeof(BfNode));

	bf_edit_write(edit, offsetof(BfNode, count), (const uint8 *) &kept->count, sizeof(kept->count));
	bf_edit_write(edit, offsetof(BfNode, entries), (const uint8 *) kept->entries,
				  kept->count * sizeof(BfEntry));
	bf_record_finish(&record);
	UnlockReleaseBuffer(buffer);
}

/*
 * Folds the entries of one node, of which `node` is a copy, and leaves in that what is left.
 *
 * An expiring filter's layers each belong to one period, and only the current period's take keys.
 * So a key that has missed its own period stays pending until it expires.
 */
static void
fold_node(Folding *folding, BlockNumber page, BfNode *node)
{
	BfNamed *named = folding->named;
	int64 now = bf_expiry_clock(named);
	int64 period = bf_current_period(&named->header);
	uint32 old_count = node->count;
	BfXidMemo memo = {0};
	TransactionId newest = InvalidTransactionId;
	BfHash hashes[BF_NODE_ENTRIES];
	int ripe = 0;

	node->count = 0;
	for (uint32 i = 0; i < old_count; i++)
	{
		BfEntry entry = node->entries[i];

		if (bf_period_has_expired(&named->header, entry.period, now) ||
			bf_outcome_of_xid(&memo, entry.xid) == BF_XID_ABORTED)
			continue;
		if (TransactionIdPrecedes(entry.xid, folding->horizon))
		{
			if (TransactionIdFollows(entry.xid, newest))
				newest = entry.xid;
			entry.xid = FrozenTransactionId;
			if (entry.period == period && !folding->only_freezes)
				hashes[ripe++] = entry.hash;
		}
		node->entries[node->count++] = entry;
	}

	if (TransactionIdIsNormal(newest))
		announce(named->relation, full_xid(newest));
	if (ripe > 0 && set_bits(named, hashes, ripe, period))
	{
		uint32 unfolded = 0;

		for (uint32 i = 0; i < node->count; i++)
			if (node->entries[i].xid != FrozenTransactionId || node->entries[i].period != period)
				node->entries[unfolded++] = node->entries[i];
		node->count = unfolded;
	}
	if (node->count < old_count || TransactionIdIsNormal(newest))
		replace_entries(named->relation, page, old_count, node);
}

/* Spares searches the way to a child, if that is still empty now that adds are locked out. */
static void
unlink_if_empty(const Folding *folding, BlockNumber page, int branch)
{
	Relation relation = folding->named->relation;
	Buffer root = bf_node_lock(relation, folding->root, BUFFER_LOCK_EXCLUSIVE);
	bool is_root = page == (BlockNumber) folding->root;
	Buffer parent = is_root ? root : bf_node_lock(relation, page, BUFFER_LOCK_EXCLUSIVE);
	Buffer child = bf_node_lock(relation, bf_node_of(parent)->children[branch], BUFFER_LOCK_SHARE);
	uint32 in_use = bf_node_of(parent)->children_in_use & ~(1U << branch);
	BfRecord record;

	bf_record_begin(&record, relation, true);
	if (bf_node_of(child)->count == 0 && bf_node_of(child)->children_in_use == 0)
		bf_edit_write(bf_record_edit(&record, parent, sizeof(BfNode)),
					  offsetof(BfNode, children_in_use), (const uint8 *) &in_use, sizeof(in_use));
	bf_record_finish(&record);
	UnlockReleaseBuffer(child);
	if (!is_root)
		UnlockReleaseBuffer(parent);
	UnlockReleaseBuffer(root);
}

/* Returns whether the node and all below it seem to be empty now. */
static bool
fold_subtree(Folding *folding, BlockNumber page) /* NOLINT(misc-no-recursion): trees are shallow */
{
	CHECK_FOR_INTERRUPTS();

	Buffer buffer = bf_node_lock(folding->named->relation, page, BUFFER_LOCK_SHARE);
	BfNode node = *bf_node_of(buffer);

	UnlockReleaseBuffer(buffer);
	folding->nodes_left--;
	fold_node(folding, page, &node);

	bool is_empty = node.count == 0;

	for (int branch = 0; branch < BF_NODE_CHILDREN; branch++)
	{
		if ((node.children_in_use >> branch & 1) == 0)
			continue;
		if (folding->nodes_left > 0 && fold_subtree(folding, node.children[branch]))
			unlink_if_empty(folding, page, branch);
		else
			is_empty = false;
	}
	return is_empty;
}

/*
 * Folding works on a copy of a node, and meanwhile others may only append to it. So the sessions
 * that fold one tree take turns, by a lock on an imaginary row of the header page.
 */
static void
fold_from(Folding folding, int root, BlockNumber page, int64 most_nodes)
{
	ItemPointerData row;

	folding.root = root;
	folding.nodes_left = most_nodes;
	ItemPointerSet(&row, BF_HEADER_PAGE, BF_STRUCTURE_LOCK_ROW + 1 + root);

	/* An add leaves the work to whoever is at it already. VACUUM must not skip any entry. */
	if (most_nodes > NODES_PER_FOLD)
		LockTuple(folding.named->relation, &row, ExclusiveLock);
	else if (!ConditionalLockTuple(folding.named->relation, &row, ExclusiveLock, false))
		return;
	bf_header_refresh(folding.named);
	fold_subtree(&folding, page);
	UnlockTuple(folding.named->relation, &row, ExclusiveLock);
}

static Folding
begin_folding(BfNamed *named)
{
	return (Folding){named, GetOldestNonRemovableTransactionId(named->relation)};
}

/* A quick look, which spares an add the attempt while an old snapshot holds everything back. */
static bool
is_worth_folding(const Folding *folding, BlockNumber page)
{
	const BfHeader *header = &folding->named->header;
	int64 now = bf_expiry_clock(folding->named);
	Buffer buffer = bf_node_lock(folding->named->relation, page, BUFFER_LOCK_SHARE);
	const BfNode *node = bf_node_of(buffer);
	int ripe = 0;

	for (const BfEntry *entry = node->entries; entry < node->entries + node->count; entry++)
		ripe += entry->period == bf_current_period(header)
					? TransactionIdPrecedes(entry->xid, folding->horizon)
					: bf_period_has_expired(header, entry->period, now);
	UnlockReleaseBuffer(buffer);
	return ripe >= BF_NODE_ENTRIES / 8;
}

void
bf_fold_nodes(BfNamed *named, List *untidy)
{
	if (untidy == NIL)
		return;

	Folding folding = begin_folding(named);
	ListCell *cell;

	foreach (cell, untidy)
	{
		const BfUntidyNode *node = lfirst(cell);

		if (node->has_aborted_key || is_worth_folding(&folding, node->node))
			fold_from(folding, node->root, node->node, NODES_PER_FOLD);
	}
	list_free_deep(untidy);
}

static void
fold_each_tree(Folding folding, int64 most_nodes)
{
	for (int root = 0; root < BF_PENDING_ROOTS; root++)
		fold_from(folding, root, root, most_nodes);
}

void
bf_fold_roots(BfNamed *named)
{
	fold_each_tree(begin_folding(named), NODES_PER_FOLD);
}

void
bf_fold_all(BfNamed *named)
{
	fold_each_tree(begin_folding(named), PG_INT64_MAX);
}

void
bf_freeze_pending(BfNamed *named, TransactionId horizon)
{
	fold_each_tree((Folding){named, horizon, .only_freezes = true}, PG_INT64_MAX);
}

void
bf_copy_pending(BfNamed *from, BfNamed *to)
{
	BfPendingScan scan = {from, SnapshotSelf};

	announce(to->relation, newest_folded(from->relation));
	while (bf_pending_scan_next(&scan))
		for (const BfEntry *entry = scan.entries; entry < scan.entries + scan.count; entry++)
		{
			BfPendingKey key = {entry->hash, .period = entry->period};

			bf_pending_sort(&key, 1);
			bf_pending_restore(to, &key, 1, entry->xid);
		}
}
