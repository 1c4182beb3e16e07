/*
 * Divides a table's blocks among the processes of a parallel scan.
 *
 * PostgreSQL's own parallel scan hands out a few blocks at a time, and does not say which come
 * next. To look far ahead, a process must own a long range and know where it ends.
 */
#ifndef BF_SCAN_SHARE_H
#define BF_SCAN_SHARE_H

#include "access/heapam.h"
#include "port/atomics.h"

/* This lives in shared memory. */
typedef struct BfSharedScan
{
	BlockNumber blocks;
	int processes;
	pg_atomic_uint32 next_block;
} BfSharedScan;

/* The leader calls this before the workers start, and again before each rescan. */
void bf_shared_scan_init(BfSharedScan *shared, Relation table, int workers);

/* Begins this process's scan, which has no blocks yet. */
TableScanDesc bf_shared_scan_join(Relation table, Snapshot snapshot);

/* Takes away the scan's blocks, so that it ends at once. */
void bf_shared_scan_forget_blocks(TableScanDesc scan);

/* Gives the scan more blocks, which lie before *end. Returns false if there are none left. */
bool bf_shared_scan_take_blocks(BfSharedScan *shared, TableScanDesc scan, BlockNumber *end);

#endif
