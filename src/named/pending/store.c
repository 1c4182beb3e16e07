#include "postgres.h"

#include "named/pending/store.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#define ROOT_BITS 4
#define CHILD_BITS 2
/* A root stays locked, and a cancellation waits, while this many keys go through its tree. */
#define MAX_KEYS_PER_VISIT 1024

StaticAssertDecl(BF_PENDING_ROOTS == 1 << ROOT_BITS && BF_NODE_CHILDREN == 1 << CHILD_BITS &&
					 ROOT_BITS + BF_NODE_MAX_DEPTH * CHILD_BITS == 64,
				 "a route's bits must cover all roots and children");

typedef enum Errand
{
	TO_PROBE,
	TO_ADD,
	TO_RESTORE,
} Errand;

/* One visit to one tree. */
typedef struct Visit
{
	BfNamed *named;
	Errand errand;
	int root;
	int64 now;
	BfXidMemo memo;
	TransactionId xid;     /* for the entries that it stores */
	TransactionId blocker; /* a running transaction that has added one of the keys */
	bool met_aborted_key;  /* in the node that it is searching */
	List *untidy;
} Visit;

BfOutcomeOfXid
bf_outcome_of_xid(BfXidMemo *memo, TransactionId xid)
{
	if (xid == memo->xid)
		return memo->outcome;

	/* The order matters, because a transaction is marked as committed before it stops running. */
	if (TransactionIdIsCurrentTransactionId(xid))
		memo->outcome = BF_XID_OURS;
	else if (TransactionIdIsNormal(xid) && TransactionIdIsInProgress(xid))
		memo->outcome = BF_XID_RUNNING;
	else
		memo->outcome = TransactionIdDidCommit(xid) ? BF_XID_COMMITTED : BF_XID_ABORTED;
	memo->xid = xid;
	return memo->outcome;
}

static __attribute__((noreturn)) void
refuse_node(Relation relation, BlockNumber node)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("filter \"%s\" is damaged: page %u of its pending keys is not valid",
				   RelationGetRelationName(relation), node));
}

Buffer
bf_node_lock(Relation relation, BlockNumber node, int mode)
{
	Buffer buffer = ReadBufferExtended(relation, BF_PENDING_FORK, node, RBM_NORMAL, NULL);

	LockBuffer(buffer, mode);
	/* ANALYZE takes this fork for a visibility map, and so replaces a damaged page by zeros. */
	if (PageIsNew(BufferGetPage(buffer)) || bf_node_of(buffer)->count > BF_NODE_ENTRIES)
		refuse_node(relation, node);
	return buffer;
}

/*
 * The route must say nothing about where a key's bits lie. Otherwise folding one node would put all
 * its keys into one part of a layer, and that part would exceed the error rate.
 */
static inline uint64
route_of(BfHash hash)
{
	return bf_avalanche(hash.first ^ hash.second);
}

static inline int
compare_keys(const BfPendingKey *a, const BfPendingKey *b)
{
	if (a->route != b->route)
		return a->route < b->route ? -1 : 1;
	if (a->hash.first != b->hash.first)
		return a->hash.first < b->hash.first ? -1 : 1;
	return a->place - b->place;
}

#define ST_SORT sort_keys
#define ST_ELEMENT_TYPE BfPendingKey
#define ST_COMPARE(a, b) compare_keys(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

void
bf_pending_sort(BfPendingKey *keys, int count)
{
	for (int i = 0; i < count; i++)
		keys[i].route = route_of(keys[i].hash);
	sort_keys(keys, count);
}

/* The branch that a key takes to reach this depth: its root for depth 0, and a child below. */
static inline int
branch_of(const BfPendingKey *key, int depth)
{
	int bits = depth == 0 ? ROOT_BITS : CHILD_BITS;

	return (int) (key->route >> (64 - ROOT_BITS - depth * CHILD_BITS)) & ((1 << bits) - 1);
}

/* Returns how many of the sorted keys take the same branch as the first. */
static int
count_on_branch(const BfPendingKey *keys, int count, int depth)
{
	int end = 1;

	while (end < count && branch_of(&keys[end], depth) == branch_of(keys, depth))
		end++;
	return end;
}

static void
note_untidy(Visit *visit, Buffer buffer, bool has_aborted_key)
{
	BfUntidyNode *untidy = palloc(sizeof(BfUntidyNode));

	*untidy = (BfUntidyNode){visit->root, BufferGetBlockNumber(buffer), has_aborted_key};
	visit->untidy = lappend(visit->untidy, untidy);
}

/* Decides what it means for a key that this entry has its hash. */
static void
meet_entry(Visit *visit, const BfEntry *entry, BfPendingKey *key)
{
	if (visit->errand == TO_RESTORE)
	{
		key->is_present |= entry->period == key->period;
		return;
	}
	if (bf_period_has_expired(&visit->named->header, entry->period, visit->now))
		return;

	BfOutcomeOfXid outcome = bf_outcome_of_xid(&visit->memo, entry->xid);

	key->is_present |= outcome == BF_XID_OURS || outcome == BF_XID_COMMITTED;
	if (visit->errand == TO_PROBE)
		return;
	if (outcome == BF_XID_RUNNING)
		visit->blocker = entry->xid;
	else if (outcome == BF_XID_ABORTED)
		visit->met_aborted_key = true;
	else if (outcome == BF_XID_COMMITTED && IsolationUsesXactSnapshot() &&
			 TransactionIdIsNormal(entry->xid) &&
			 XidInMVCCSnapshot(entry->xid, GetTransactionSnapshot()))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("Another transaction has added the same key to filter \"%s\".",
						  RelationGetRelationName(visit->named->relation)));
}

/* Returns the place of the first of the sorted keys that can have this hash. */
static inline int
first_candidate(const BfPendingKey *keys, int count, BfHash hash)
{
	if (count == 1)
		return 0;

	BfPendingKey wanted = {hash, route_of(hash), .place = -1};
	int low = 0;

	for (int size = count; size > 1; size -= size / 2)
		low += keys[low + size / 2 - 1].route < wanted.route ? size / 2 : 0;
	/* Different hashes share a route only if somebody has chosen them for it. */
	while (low < count && keys[low].route == wanted.route && compare_keys(&keys[low], &wanted) < 0)
		low++;
	return low;
}

/* NOLINTBEGIN(misc-no-recursion): BF_NODE_MAX_DEPTH bounds it */

/* Looks for the keys in a locked node and below it. */
static void
search(Visit *visit, Buffer buffer, int depth, BfPendingKey *keys, int count)
{
	const BfNode *node = bf_node_of(buffer);

	for (const BfEntry *entry = node->entries; entry < node->entries + node->count; entry++)
		for (int i = first_candidate(keys, count, entry->hash);
			 i < count && bf_same_hash(keys[i].hash, entry->hash); i++)
			meet_entry(visit, entry, &keys[i]);

	/* Otherwise a key that is retried again and again would pile up, if old snapshots are about. */
	if (visit->met_aborted_key)
		note_untidy(visit, buffer, true);
	visit->met_aborted_key = false;

	for (int start = 0, size;
		 node->children_in_use != 0 && depth < BF_NODE_MAX_DEPTH && start < count; start += size)
	{
		int branch = branch_of(&keys[start], depth + 1);

		size = count_on_branch(keys + start, count - start, depth + 1);
		if ((node->children_in_use >> branch & 1) == 0)
			continue;

		Buffer child =
			bf_node_lock(visit->named->relation, node->children[branch], BUFFER_LOCK_SHARE);

		search(visit, child, depth + 1, keys + start, size);
		UnlockReleaseBuffer(child);
	}
}

/* Locks a child of an exclusively locked node for writing, and makes it first if need be. */
static Buffer
open_child(Relation relation, Buffer parent, int branch)
{
	BfNode links;
	Buffer child;

	memcpy(&links, bf_node_of(parent), offsetof(BfNode, entries));
	if (links.children[branch] != 0)
		child = bf_node_lock(relation, links.children[branch], BUFFER_LOCK_EXCLUSIVE);
	else
	{
		LockRelationForExtension(relation, ExclusiveLock);
		child = ReadBufferExtended(relation, BF_PENDING_FORK, P_NEW, RBM_NORMAL, NULL);
		UnlockRelationForExtension(relation, ExclusiveLock);
		LockBuffer(child, BUFFER_LOCK_EXCLUSIVE);
	}
	if ((links.children_in_use >> branch & 1) != 0)
		return child;

	BfRecord record;

	links.children_in_use |= 1U << branch;
	bf_record_begin(&record, relation, true);
	/* A new child is logged with the link, so that a standby has every page that a link names. */
	if (links.children[branch] == 0)
		bf_record_edit(&record, child, sizeof(BfNode));
	links.children[branch] = BufferGetBlockNumber(child);
	bf_edit_write(bf_record_edit(&record, parent, sizeof(BfNode)), 0, (const uint8 *) &links,
				  offsetof(BfNode, entries));
	bf_record_finish(&record);
	return child;
}

/* Stores the keys that are not present in an exclusively locked node, or else below it. */
static void
store(Visit *visit, Buffer buffer, int depth, const BfPendingKey *keys, int count)
{
	Relation relation = visit->named->relation;
	uint32 old_count = bf_node_of(buffer)->count;
	uint32 new_count = old_count;
	int start = 0;

	if (old_count < BF_NODE_ENTRIES)
	{
		BfEntry entries[BF_NODE_ENTRIES];
		BfRecord record;

		for (; start < count && new_count < BF_NODE_ENTRIES; start++)
			if (!keys[start].is_present)
				entries[new_count++] = (BfEntry){keys[start].hash, keys[start].period, visit->xid};
		bf_record_begin(&record, relation, true);

		BfEdit *edit = bf_record_edit(&record, buffer, sizeof(BfNode));

		bf_edit_write(edit, offsetof(BfNode, entries) + old_count * sizeof(BfEntry),
					  (const uint8 *) &entries[old_count],
					  (new_count - old_count) * sizeof(BfEntry));
		bf_edit_write(edit, offsetof(BfNode, count), (const uint8 *) &new_count, sizeof(new_count));
		bf_record_finish(&record);
	}
	if (new_count > BF_NODE_ENTRIES / 2)
		note_untidy(visit, buffer, false);

	while (start < count)
	{
		if (keys[start].is_present)
		{
			start++;
			continue;
		}
		if (depth == BF_NODE_MAX_DEPTH)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("filter \"%s\" has too many pending keys with similar hashes",
						   RelationGetRelationName(relation)));

		int size = count_on_branch(keys + start, count - start, depth + 1);
		Buffer child = open_child(relation, buffer, branch_of(&keys[start], depth + 1));

		store(visit, child, depth + 1, keys + start, size);
		UnlockReleaseBuffer(child);
		start += size;
	}
}

/* NOLINTEND(misc-no-recursion) */

/* Takes the first keys, which share a root, through their tree. Returns how many they are. */
static int
visit_tree(Visit *visit, BfPendingKey *keys, int count)
{
	CHECK_FOR_INTERRUPTS();
	count = count_on_branch(keys, Min(count, MAX_KEYS_PER_VISIT), 0);
	visit->root = branch_of(keys, 0);
	visit->now = bf_expiry_clock(visit->named);

	Buffer root =
		bf_node_lock(visit->named->relation, visit->root,
					 visit->errand == TO_PROBE ? BUFFER_LOCK_SHARE : BUFFER_LOCK_EXCLUSIVE);
	int absent = 0;

	search(visit, root, 0, keys, count);
	for (int i = 0; i < count; i++)
		absent += !keys[i].is_present;
	if (visit->errand != TO_PROBE && absent > 0 && !TransactionIdIsValid(visit->blocker))
		store(visit, root, 0, keys, count);
	else
		absent = 0;
	UnlockReleaseBuffer(root);

	/* Counting them as inserted rows makes autovacuum come and fold what later adds do not. */
	if (absent > 0)
		pgstat_count_heap_insert(visit->named->relation, absent);
	return count;
}

void
bf_pending_find(BfNamed *named, BfPendingKey *keys, int count)
{
	for (int done = 0; done < count;)
		done += visit_tree(&(Visit){named, TO_PROBE}, keys + done, count - done);
}

int
bf_pending_insert(BfNamed *named, BfPendingKey *keys, int count, List **untidy)
{
	Visit visit = {named, TO_ADD, .xid = GetCurrentTransactionId(), .untidy = *untidy};

	count = count_on_branch(keys, Min(count, MAX_KEYS_PER_VISIT), 0);
	for (int i = 0; i < count; i++)
	{
		keys[i].period = bf_current_period(&named->header);
		keys[i].is_present = false;
	}
	visit_tree(&visit, keys, count);
	*untidy = visit.untidy;
	if (!TransactionIdIsValid(visit.blocker))
		return count;
	XactLockTableWait(visit.blocker, NULL, NULL, XLTW_None);
	return 0;
}

void
bf_pending_restore(BfNamed *named, BfPendingKey *keys, int count, TransactionId xid)
{
	for (int done = 0; done < count;)
	{
		Visit visit = {named, TO_RESTORE, .xid = xid};

		done += visit_tree(&visit, keys + done, count - done);
		list_free_deep(visit.untidy);
	}
}

static bool
is_visible(BfXidMemo *memo, TransactionId xid, Snapshot snapshot)
{
	BfOutcomeOfXid outcome = bf_outcome_of_xid(memo, xid);

	if (outcome == BF_XID_RUNNING)
		return snapshot == SnapshotAny;
	if (outcome == BF_XID_COMMITTED && IsMVCCSnapshot(snapshot) && TransactionIdIsNormal(xid))
		return !XidInMVCCSnapshot(xid, snapshot);
	return outcome != BF_XID_ABORTED;
}

bool
bf_pending_scan_next(BfPendingScan *scan)
{
	Relation relation = scan->named->relation;
	int64 now = bf_expiry_clock(scan->named);

	/* A child that is not in use now can only get keys that are added after the scan began. */
	for (scan->count = 0;
		 scan->count == 0 && (scan->waiting > 0 || scan->next_root < BF_PENDING_ROOTS);)
	{
		CHECK_FOR_INTERRUPTS();

		BlockNumber page =
			scan->waiting > 0 ? scan->waiting_nodes[--scan->waiting] : scan->next_root++;
		Buffer buffer = bf_node_lock(relation, page, BUFFER_LOCK_SHARE);
		const BfNode *node = bf_node_of(buffer);
		BfXidMemo memo = {0};

		for (const BfEntry *entry = node->entries; entry < node->entries + node->count; entry++)
			if ((scan->with_expired ||
				 !bf_period_has_expired(&scan->named->header, entry->period, now)) &&
				is_visible(&memo, entry->xid, scan->snapshot))
				scan->entries[scan->count++] = *entry;
		if (scan->waiting + BF_NODE_CHILDREN > (int) lengthof(scan->waiting_nodes))
			refuse_node(relation, page);
		for (int branch = 0; branch < BF_NODE_CHILDREN; branch++)
			if ((node->children_in_use >> branch & 1) != 0)
				scan->waiting_nodes[scan->waiting++] = node->children[branch];
		UnlockReleaseBuffer(buffer);
	}
	return scan->count > 0;
}
