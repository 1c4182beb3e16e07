/*
 * CREATE INDEX collects rows in a log in memory. Each time that reaches maintenance_work_mem, it is
 * written as a sliced segment, and segments are merged by the same rules as after inserts. Nothing
 * is logged on the way. The finished index goes into the WAL once, at the end.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xloginsert.h"
#include "catalog/storage.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "slices/callbacks.h"
#include "slices/merge.h"
#include "slices/slicer.h"
#include "utils/memutils.h"

enum
{
	PHASE_SLICING = PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE + 1,
	PHASE_LOGGING,
};

typedef struct Build
{
	Size limit; /* for the log, and what the slicer needs for each of its rows */
	BfSegment log;
	uint8 *bytes;
	int64 rows;
	MemoryContext row_context;
} Build;

char *
bf_slices_build_phase(int64 phase)
{
	switch (phase)
	{
		case PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE:
			return "initializing";
		case PHASE_SLICING:
			return "slicing filters";
		case PHASE_LOGGING:
			return "writing WAL";
		default:
			return NULL;
	}
}

static void
slice_log(Relation index, Build *build)
{
	if (build->log.rows == 0)
		return;
	bf_merge_from_memory(index, &build->log, build->bytes);
	build->log = (BfSegment){.state = BF_CLOSED_LOG};
	while (bf_merge_once(index, BF_MERGE_FOR_BUILD, PG_UINT64_MAX))
		CHECK_FOR_INTERRUPTS();
}

static void
add_row(Relation index, ItemPointer tid, Datum *values, bool *nulls, bool is_alive, void *state)
{
	Build *build = state;
	MemoryContext caller = MemoryContextSwitchTo(build->row_context);
	BfNewRow row = bf_new_row(values[0], nulls[0]);

	if (build->log.size + row.size + (Size) build->log.rows * BF_SLICER_GROUP_MEMORY > build->limit)
		slice_log(index, build);

	BfSegmentWriter writer = bf_memory_writer(build->bytes + build->log.size, row.size);

	bf_write_row(&writer, &row, tid);
	build->log.size += row.size;
	build->log.groups++;
	build->log.rows++;
	pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, ++build->rows);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(build->row_context);
}

/* Copies a segment to earlier pages, which may overlap its own. */
static void
move_segment(Relation index, BfSegment *segment, BlockNumber start)
{
	BfSegmentReader *reader = bf_segment_reader(index, segment);
	BfSegmentWriter writer;

	segment->start = start;
	bf_segment_begin(&writer, index, segment, 0, false);
	bf_segment_copy(&writer, reader, 0, segment->size);
	bf_segment_end(&writer);
	bf_segment_refuse_stale(reader);
}

static BfSegment *
first_segment_from(BfDirectory *directory, BlockNumber page)
{
	BfSegment *first = NULL;

	for (int i = 0; i < directory->count; i++)
	{
		BfSegment *segment = &directory->segments[i];

		if (segment->start >= page && (first == NULL || segment->start < first->start))
			first = segment;
	}
	return first;
}

/*
 * Merges leave free pages between segments. Nobody else can use the index yet, so we close those
 * gaps. Returns the number of pages that are then in use.
 */
static BlockNumber
close_gaps(Relation index, MemoryContext scratch)
{
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	BfDirectory directory;
	BlockNumber end = 1;

	bf_directory_read(index, &directory);
	for (BfSegment *next; (next = first_segment_from(&directory, end)) != NULL;)
	{
		if (next->start > end)
			move_segment(index, next, end);
		end += next->pages;
		MemoryContextReset(scratch);
	}
	bf_directory_write(index, &directory, false);
	MemoryContextSwitchTo(caller);
	return end;
}

IndexBuildResult *
bf_slices_build(Relation table, Relation index, IndexInfo *info)
{
	IndexBuildResult *result = palloc(sizeof(IndexBuildResult));
	Size allowed = (Size) maintenance_work_mem * 1024 - 2 * bf_merge_memory();
	Build build = {.limit = Min(allowed, BF_LARGE_SEGMENT_SIZE), .log.state = BF_CLOSED_LOG};

	/* One row must always fit. The system provides only the part that we touch. */
	build.bytes = palloc(Max(build.limit, BF_MAX_LOG_SIZE) + BF_BIT_SLACK);
	build.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "bf_slices build", ALLOCSET_DEFAULT_SIZES);

	bf_directory_create(index, MAIN_FORKNUM);
	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, PHASE_SLICING);
	result->heap_tuples =
		table_index_build_scan(table, index, info, true, true, add_row, &build, NULL);
	result->index_tuples = (double) build.rows;
	slice_log(index, &build);
	pfree(build.bytes);

	BlockNumber pages = close_gaps(index, build.row_context);

	MemoryContextDelete(build.row_context);
	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, PHASE_LOGGING);
	if (RelationNeedsWAL(index))
		log_newpage_range(index, MAIN_FORKNUM, 0, pages, true);

	/* This comes last, because older servers mishandle replaying it on a file that is shorter. */
	if (pages < RelationGetNumberOfBlocks(index))
		RelationTruncate(index, pages);
	return result;
}

void
bf_slices_build_empty(Relation index)
{
	bf_directory_create(index, INIT_FORKNUM);
}
