/*
 * VACUUM marks dead rows where they are, which is the only change that a sliced segment ever sees.
 * Their bits stay until the segment is next merged, or has enough dead rows to be rewritten.
 *
 * VACUUM holds the merge lock for one segment at a time, so that no merge copies a row from under
 * it and loses the mark. It pauses for its cost delay only in between.
 *
 * It does not wait for scans. A scan may therefore return a TID that VACUUM has since removed, and
 * that a new row has taken. But that row was inserted after the scan read the directory, and so
 * after the scan's snapshot was taken, which cannot see it.
 */
#include "postgres.h"

#include "commands/vacuum.h"
#include "compat.h"
#include "slices/callbacks.h"
#include "slices/group.h"
#include "slices/merge.h"
#include "utils/memutils.h"

#define MARKS_PER_WRITE 2048

/* Closes the open log, and returns an id that is above the first_id of every present segment. */
static uint64
close_log(Relation index)
{
	BfDirectory directory;

	bf_directory_lock(index, &directory);
	if (bf_directory_open_log(&directory) != NULL)
	{
		bf_directory_close_log(&directory);
		bf_directory_write(index, &directory, true);
	}
	bf_directory_unlock(index);
	return directory.next_id;
}

/* Returns how many of the segment's rows are now dead. */
static uint32
mark_dead_rows(BfSegmentReader *reader, IndexBulkDeleteResult *result,
			   IndexBulkDeleteCallback is_dead, void *state)
{
	uint64 *marks = palloc(MARKS_PER_WRITE * sizeof(uint64));
	int mark_count = 0;
	uint32 dead_rows = 0;
	ItemPointerData tid;

	for (BfGroupIterator groups = {.reader = reader}; bf_next_group(&groups);)
		for (uint32 row = 0; row < groups.group.rows; row++)
		{
			uint64 offset = bf_tid_offset(&groups.group, row);
			bool was_alive = bf_read_tid(reader, offset, &tid);

			bf_segment_refuse_stale(reader);
			if (was_alive && !is_dead(&tid, state))
				continue;
			dead_rows++;
			if (!was_alive)
				continue;

			result->tuples_removed++;
			marks[mark_count++] = offset + offsetof(ItemPointerData, ip_posid);
			if (mark_count == MARKS_PER_WRITE)
			{
				bf_segment_zero_fields(reader->index, &reader->segment, marks, mark_count);
				mark_count = 0;
			}
		}
	bf_segment_refuse_stale(reader);
	bf_segment_zero_fields(reader->index, &reader->segment, marks, mark_count);
	return dead_rows;
}

/* CREATE INDEX CONCURRENTLY calls this too, to learn which rows the index has. */
IndexBulkDeleteResult *
bf_slices_vacuum_rows(IndexVacuumInfo *info, IndexBulkDeleteResult *result,
					  IndexBulkDeleteCallback is_dead, void *state)
{
	Relation index = info->index;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "bf_slices vacuum", ALLOCSET_DEFAULT_SIZES);
	BfDirectory directory;

	if (result == NULL)
		result = palloc0(sizeof(IndexBulkDeleteResult));

	/* A row that is inserted from now on cannot be among those that VACUUM has found dead. */
	for (uint64 id = close_log(index);;)
	{
		vacuum_delay_point(false);
		bf_merge_lock(index, true);
		bf_directory_read(index, &directory);

		const BfSegment *segment = bf_directory_before(&directory, id);

		if (segment == NULL)
			break;

		MemoryContext caller = MemoryContextSwitchTo(scratch);
		uint32 dead_rows =
			mark_dead_rows(bf_segment_reader(index, segment), result, is_dead, state);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (dead_rows != segment->dead_rows)
		{
			bf_directory_lock(index, &directory);
			bf_directory_before(&directory, id)->dead_rows = dead_rows;
			bf_directory_write(index, &directory, true);
			bf_directory_unlock(index);
		}
		id = segment->first_id;
		bf_merge_unlock(index);
	}
	bf_merge_unlock(index);
	MemoryContextDelete(scratch);
	return result;
}

IndexBulkDeleteResult *
bf_slices_vacuum_finish(IndexVacuumInfo *info, IndexBulkDeleteResult *result)
{
	Relation index = info->index;
	BfDirectory directory;

	if (info->analyze_only)
		return result;
	if (result == NULL)
		result = palloc0(sizeof(IndexBulkDeleteResult));

	uint64 end_id = close_log(index);

	for (bool has_merged = true; has_merged;)
	{
		vacuum_delay_point(false);
		bf_merge_lock(index, true);
		has_merged = bf_merge_once(index, BF_MERGE_FOR_VACUUM, end_id);
		if (!has_merged)
			bf_merge_forget_failure(index);
		bf_merge_unlock(index);
	}

	bf_directory_read(index, &directory);

	BfTotals totals = bf_directory_totals(&directory);

	result->num_index_tuples = totals.live_rows;
	result->num_pages = RelationGetNumberOfBlocks(index);
	result->pages_free = result->pages_deleted = result->num_pages - 1 - (BlockNumber) totals.pages;
	return result;
}
