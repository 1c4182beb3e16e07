/*
 * Opens the pending keys that release 1.1 stored.
 *
 * Each page of its fork is a node of a tree. The first 16 are the roots, of which the leading four
 * bits of a key's route choose one. If that was full, two more bits chose a child, and so on.
 */
#include "postgres.h"

#include "named/pending/store.h"

#include "compat.h"

#define ROOTS 16
#define CHILDREN 4
#define NODE_ENTRIES 254

typedef struct TreeNode
{
	uint32 count;
	uint32 children_in_use; /* a bit for each child that may have entries below it */
	BlockNumber children[CHILDREN];
	uint64 newest_folded; /* in the first root only */
	struct
	{
		BfHash hash;
		int64 period;
		TransactionId xid;
		uint32 unused;
	} entries[NODE_ENTRIES];
} TreeNode;

StaticAssertDecl(offsetof(TreeNode, entries) == 32 && sizeof(TreeNode) == 8160, "nodes are stored");

static __attribute__((noreturn)) void
refuse_node(Relation relation, BlockNumber page)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("filter \"%s\" is damaged: page %u of its pending keys is not valid",
				   RelationGetRelationName(relation), page),
			errhint("Restore it, or call bf.clear and fill it again."));
}

static const TreeNode *
lock_node(Relation relation, BlockNumber page, Buffer *buffer)
{
	*buffer = ReadBufferExtended(relation, VISIBILITYMAP_FORKNUM, page, RBM_NORMAL, NULL);
	LockBuffer(*buffer, BUFFER_LOCK_SHARE);

	const TreeNode *node = (const TreeNode *) bf_page_block(BufferGetPage(*buffer));

	/* ANALYZE takes this fork for a visibility map, and so replaces a damaged page by an empty one.
	 */
	if (bf_page_block_size(BufferGetPage(*buffer)) != sizeof(TreeNode) ||
		node->count > NODE_ENTRIES)
		refuse_node(relation, page);
	return node;
}

bool
bf_fork_holds(BfNamed *named, const BfEntry *key, int64 now)
{
	BlockNumber page = key->route >> 60;
	bool found = false;

	for (int shift = 60; shift >= 0 && page != InvalidBlockNumber && !found; shift -= 2)
	{
		Buffer buffer;
		const TreeNode *node = lock_node(named->relation, page, &buffer);
		int child = (int) (key->route << 2 >> shift & (CHILDREN - 1));

		for (uint32 i = 0; i < node->count; i++)
			found |= bf_same_hash(node->entries[i].hash, key->hash) &&
					 bf_entry_counts(named, node->entries[i].xid, node->entries[i].period, now);
		page =
			(node->children_in_use >> child & 1) != 0 ? node->children[child] : InvalidBlockNumber;
		UnlockReleaseBuffer(buffer);
	}
	return found;
}

void
bf_fork_read_next(BfPendingScan *scan)
{
	for (int root = 0; !scan->has_begun && root < ROOTS; root++)
		scan->waiting_nodes[scan->waiting++] = root;

	Buffer buffer;
	BlockNumber page = scan->waiting_nodes[--scan->waiting];
	const TreeNode *node = lock_node(scan->named->relation, page, &buffer);

	for (uint32 i = 0; i < node->count; i++)
		scan->entries[scan->count++] =
			(BfEntry){node->entries[i].hash, bf_route_of(scan->named, node->entries[i].hash),
					  node->entries[i].period, node->entries[i].xid};
	if (scan->waiting + CHILDREN > BF_MAX_WAITING_NODES)
		refuse_node(scan->named->relation, page);
	for (int child = 0; child < CHILDREN; child++)
		if ((node->children_in_use >> child & 1) != 0)
			scan->waiting_nodes[scan->waiting++] = node->children[child];
	UnlockReleaseBuffer(buffer);
	scan->has_ended = scan->waiting == 0;
}

uint64
bf_fork_newest_folded(BfNamed *named)
{
	Buffer buffer;
	uint64 newest = lock_node(named->relation, 0, &buffer)->newest_folded;

	UnlockReleaseBuffer(buffer);
	return newest;
}

/* The header names the new table only once that is complete, so an interruption changes nothing. */
void
bf_migrate_pending(BfNamed *named)
{
	if (likely(!named->header.placement.pending_in_fork))
		return;
	bf_lock_to_resize(named);
	if (named->header.placement.pending_in_fork)
	{
		BfPendingScan scan = {named, .takes_all = true};
		uint64 count = 0;

		while (bf_pending_scan_next(&scan))
			count += scan.count;
		named->header.tally.newest_folded = bf_fork_newest_folded(named);
		bf_pending_resize(named, bf_buckets_for(&named->header, count));
	}
	bf_unlock_after_resize(named);
}

bool
bf_fork_is_left(Relation relation)
{
	if (!smgrexists(RelationGetSmgr(relation), VISIBILITYMAP_FORKNUM) ||
		RelationGetNumberOfBlocksInFork(relation, VISIBILITYMAP_FORKNUM) == 0)
		return false;

	Buffer buffer = ReadBufferExtended(relation, VISIBILITYMAP_FORKNUM, 0, RBM_ZERO_ON_ERROR, NULL);
	bool is_left = bf_page_block_size(BufferGetPage(buffer)) > 0;

	ReleaseBuffer(buffer);
	return is_left;
}
