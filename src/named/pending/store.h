/*
 * The pending keys of a transactional filter.
 *
 * A bit cannot be unset, so a key must not reach the bits while its transaction might still roll
 * back, or while any snapshot must not see it. Until then it waits here, as its hash and the ID of
 * the transaction that added it. As for a table's rows, that ID tells whether the key counts, whom
 * to wait for, and which snapshots see it. Savepoints, two-phase commit and crashes need no code.
 *
 * The keys are kept in a second file of the filter's own relation, so they follow it through every
 * command. We use the fork in which a heap would keep its visibility map.
 *
 * Each page of that file is a node of a tree. A key belongs to one of 16 roots. If a node is full,
 * the key goes on to one of its four children, chosen by more bits of its hash. A key never moves,
 * so it is found on the way from its root. A writer holds the root's exclusive lock throughout,
 * which decides who wins when two sessions add one key. Locks are always taken from the root down.
 *
 * Normally the roots are folded into the bits (fold.h) before they fill up. The trees grow deeper
 * only for a large transaction, or while an old snapshot holds folding back.
 */
#ifndef BF_NAMED_PENDING_STORE_H
#define BF_NAMED_PENDING_STORE_H

#include "access/transam.h"
#include "named/layers/files.h"
#include "named/layers/header.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#define BF_NODE_CHILDREN 4
#define BF_NODE_ENTRIES 254
/* A route of 64 bits has four for the root, and two for each level below. */
#define BF_NODE_MAX_DEPTH 30

typedef struct BfEntry
{
	BfHash hash;
	int64 period;      /* in an expiring filter, the period in which it was added */
	TransactionId xid; /* FrozenTransactionId once every snapshot sees it */
	uint32 unused;
} BfEntry;

/* The block of one page. */
typedef struct BfNode
{
	uint32 count;
	uint32 children_in_use; /* a bit for each child that may have entries below it */
	BlockNumber children[BF_NODE_CHILDREN]; /* 0 until the child is first needed */
	uint64 newest_folded; /* in the first root only: the full ID of the newest folded transaction */
	BfEntry entries[BF_NODE_ENTRIES];
} BfNode;

StaticAssertDecl(sizeof(BfEntry) == 32 && offsetof(BfNode, entries) == 32 &&
					 sizeof(BfNode) == BF_PAGE_CAPACITY,
				 "nodes are stored");

typedef enum BfOutcomeOfXid
{
	BF_XID_OURS,
	BF_XID_RUNNING,
	BF_XID_COMMITTED,
	BF_XID_ABORTED,
} BfOutcomeOfXid;

/* Remembers the last answer, because neighbouring entries tend to share a transaction. */
typedef struct BfXidMemo
{
	TransactionId xid;
	BfOutcomeOfXid outcome;
} BfXidMemo;

BfOutcomeOfXid bf_outcome_of_xid(BfXidMemo *memo, TransactionId xid);

/* Pins and locks a node. Raises if its page is damaged. */
Buffer bf_node_lock(Relation relation, BlockNumber node, int mode);

static inline BfNode *
bf_node_of(Buffer buffer)
{
	return (BfNode *) bf_page_block(BufferGetPage(buffer));
}

static inline bool
bf_same_hash(BfHash a, BfHash b)
{
	return a.first == b.first && a.second == b.second;
}

/* A key on its way through the trees. */
typedef struct BfPendingKey
{
	BfHash hash;
	uint64 route; /* its bits choose the root, and then a child at each level */
	int64 period; /* for a key that is being restored */
	int place;    /* in the caller's array */
	bool is_present;
} BfPendingKey;

/* Fills in the routes, and sorts by them. Equal keys end up together, in the order of places. */
void bf_pending_sort(BfPendingKey *keys, int count);

/* Marks the sorted keys that our own transaction, or a committed one, has added. */
void bf_pending_find(BfNamed *named, BfPendingKey *keys, int count);

/* A node that an insert has left crowded, or in which it has met a key that was rolled back. */
typedef struct BfUntidyNode
{
	int root;
	BlockNumber node;
	bool has_aborted_key;
} BfUntidyNode;

/*
 * Adds some of the sorted keys, from the first on, and returns how many. The ones that were there
 * already are marked, and nodes worth folding are appended to the list. If a running transaction
 * has added one of the keys, it waits for that and returns 0.
 */
int bf_pending_insert(BfNamed *named, BfPendingKey *keys, int count, List **untidy);

/* Adds sorted keys from a dump or a copy, as that transaction's, and without waiting. */
void bf_pending_restore(BfNamed *named, BfPendingKey *keys, int count, TransactionId xid);

/* Reads all pending keys. Set the first three fields, and leave the rest zero. */
typedef struct BfPendingScan
{
	BfNamed *named;
	Snapshot snapshot; /* SnapshotSelf for a probe's view; SnapshotAny for running adds too */
	bool with_expired;
	BlockNumber next_root;
	int waiting; /* how many nodes of the current tree have been met but not read */
	BlockNumber waiting_nodes[BF_NODE_CHILDREN * BF_NODE_MAX_DEPTH];
	int count;
	BfEntry entries[BF_NODE_ENTRIES];
} BfPendingScan;

/* Puts the next few keys in scan->entries. Returns false at the end. */
bool bf_pending_scan_next(BfPendingScan *scan);

#endif
