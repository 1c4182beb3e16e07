/*
 * An insert appends its row to the open log. Slices cannot take one more row without being
 * rewritten, so rows are sliced a log at a time, by the insert that finds the log full.
 *
 * The log holds each row's cells and not just its TID. So a merge never has to visit the table,
 * where the row's value might already be gone, and a scan can probe the log without a recheck.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "slices/callbacks.h"
#include "slices/group.h"
#include "slices/merge.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#define MIN_LOG_PAGES 4
#define USUAL_LOG_PAGES 64
/* Rows are turned on their side 64 at a time, so slicing fewer is a waste. */
#define MIN_LOG_ROWS 64
#define INDEX_PAGES_PER_LOG_PAGE 16

/*
 * Every scan reads the whole log, so it should be short, and small beside the rest of the index.
 * But the shorter it is, the more often each row is merged.
 */
static BlockNumber
log_pages(const BfDirectory *directory, size_t row_size)
{
	uint64 wanted =
		Max(bf_pages_for(Min(row_size * MIN_LOG_ROWS, BF_MAX_LOG_SIZE)), USUAL_LOG_PAGES);
	uint64 small_enough =
		MIN_LOG_PAGES + (uint64) bf_directory_totals(directory).pages / INDEX_PAGES_PER_LOG_PAGE;

	return Max(Min(wanted, small_enough), bf_pages_for(row_size));
}

static BfSegment *
start_log(Relation index, BfDirectory *directory, size_t row_size)
{
	BfSegment log = {.id = directory->next_id,
					 .first_id = directory->next_id,
					 .state = BF_OPEN_LOG,
					 .pages = log_pages(directory, row_size)};

	log.start = bf_directory_find_pages(index, directory, log.pages);
	directory->next_id++;
	directory->segments[directory->count++] = log;
	return bf_directory_open_log(directory);
}

/* Takes the directory lock, and returns a log with room for the row, which may be a new one. */
static BfSegment *
lock_log(Relation index, BfDirectory *directory, size_t row_size)
{
	for (;;)
	{
		bf_directory_lock(index, directory);

		BfSegment *log = bf_directory_open_log(directory);

		if (log != NULL && bf_pages_for(log->size + row_size) <= log->pages)
			return log;
		if (directory->count < BF_MAX_SEGMENTS)
		{
			bf_directory_close_log(directory);
			return start_log(index, directory, row_size);
		}

		/* Inserts have got far ahead of a long merge, and have to wait for it. */
		bf_directory_unlock(index);
		CHECK_FOR_INTERRUPTS();
		bf_merge_lock(index, true);
		bf_directory_read(index, directory);
		if (directory->count == BF_MAX_SEGMENTS &&
			!bf_merge_once(index, BF_MERGE_FOR_INSERT, directory->next_id))
			bf_directory_overflow(index);
		bf_merge_unlock(index);
	}
}

static void
append(Relation index, const BfNewRow *row, ItemPointer tid)
{
	BfDirectory directory;
	BfSegment *log = lock_log(index, &directory, row->size);
	bool is_new_log = log->rows == 0;
	BfSegmentWriter writer;

	/* The row counts once the directory says so. If we fail before, the next row overwrites it. */
	bf_segment_begin(&writer, index, log, log->size, true);
	bf_write_row(&writer, row, tid);
	bf_segment_end(&writer);
	bf_count_group(log, &row->header);
	bf_directory_write(index, &directory, true);
	bf_directory_unlock(index);

	/*
	 * PostgreSQL looked for serializable readers before it called us. One that has started since
	 * may have missed this row, and then only this second look finds the conflict.
	 */
	CheckForSerializableConflictIn(index, NULL, InvalidBlockNumber);

	/* If another process is merging, the next insert that starts a log does what is left. */
	if (is_new_log && bf_merge_lock(index, false))
	{
		while (bf_merge_once(index, BF_MERGE_FOR_INSERT, directory.next_id))
			CHECK_FOR_INTERRUPTS();
		bf_merge_unlock(index);
	}
}

bool
bf_slices_insert(Relation index, Datum *values, bool *nulls, ItemPointer tid, Relation table,
				 IndexUniqueCheck unique_check, bool is_unchanged, IndexInfo *info)
{
	MemoryContext caller = MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "bf_slices insert", ALLOCSET_DEFAULT_SIZES));
	BfNewRow row = bf_new_row(values[0], nulls[0]);

	append(index, &row, tid);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	return false;
}
