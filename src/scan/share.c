#include "postgres.h"

#include "scan/share.h"

#include "storage/bufmgr.h"

/*
 * A process takes a range of blocks at a time, which is an eighth of its fair share of those that
 * are left. So the ranges get shorter toward the end, and the processes finish together.
 */
#define RANGES_PER_SHARE 8
#define MAX_RANGE_BLOCKS 16384

void
bf_shared_scan_init(BfSharedScan *shared, Relation table, int workers)
{
	shared->blocks = RelationGetNumberOfBlocks(table);
	shared->processes = workers + 1;
	pg_atomic_init_u32(&shared->next_block, 0);
}

TableScanDesc
bf_shared_scan_join(Relation table, Snapshot snapshot)
{
	TableScanDesc scan = table_beginscan_strat(table, snapshot, 0, NULL, true, false);

	/* The statistics have counted the scan now, and would count each range as another one. */
	scan->rs_flags &= ~SO_TYPE_SEQSCAN;
	heap_setscanlimits(scan, 0, 0);
	return scan;
}

void
bf_shared_scan_forget_blocks(TableScanDesc scan)
{
	table_rescan(scan, NULL);
	heap_setscanlimits(scan, 0, 0);
}

bool
bf_shared_scan_take_blocks(BfSharedScan *shared, TableScanDesc scan, BlockNumber *end)
{
	BlockNumber start = pg_atomic_read_u32(&shared->next_block);

	do
	{
		if (start == shared->blocks)
		{
			bf_shared_scan_forget_blocks(scan);
			return false;
		}

		BlockNumber size = (shared->blocks - start) / (RANGES_PER_SHARE * shared->processes);

		*end = start + Min(Max(size, 1), MAX_RANGE_BLOCKS);
	} while (!pg_atomic_compare_exchange_u32(&shared->next_block, &start, *end));

	table_rescan(scan, NULL);
	heap_setscanlimits(scan, start, *end - start);
	return true;
}
