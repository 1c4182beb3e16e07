/*
 * A merge has three steps. It reserves free pages in the directory, writes the new segment there,
 * and then lists it in place of the old ones. Only the last step changes what a scan sees, and it
 * is one WAL record, so an error or a crash at any point leaves the index whole.
 *
 * Closed logs are sliced first. After that, neighbouring segments are merged when the result is
 * several times as large as any of them, so each row is rewritten only a few times in its life.
 */
#include "postgres.h"

#include "slices/merge.h"

#include "miscadmin.h"
#include "named/layers/files.h"
#include "slices/slicer.h"
#include "utils/memutils.h"

#include <math.h>

#define GROWTH_FACTOR 6
#define MAX_INPUTS 16
/* Rewriting this much takes so little time that any such neighbours are merged. */
#define TINY_SIZE (128.0 * 1024)
#define MIN_SIZE_LIMIT (4.0 * 1024 * 1024)
/* With this many segments we merge whatever is cheapest, to leave entries for new logs. */
#define CROWDED (BF_MAX_SEGMENTS * 2 / 3)
/* VACUUM rewrites a segment once one row in this many is dead. */
#define DEAD_ROW_RATIO 5
/* Larger buffers are slower, because they do not fit the CPU's cache. */
#define MAX_MEMORY ((Size) 4 * 1024 * 1024)

/* Neighbouring segments, by their positions in the directory. */
typedef struct Range
{
	int first;
	int count;
} Range;

Size
bf_merge_memory(void)
{
	return Min((Size) maintenance_work_mem * 1024 / 4, MAX_MEMORY);
}

static double
live_size(const BfSegment *segment)
{
	return (double) segment->size * (segment->rows - segment->dead_rows) / segment->rows;
}

/* We hold the merge lock, so a reservation can only be that of a merge that did not finish. */
static BlockNumber
failed_pages(const BfDirectory *directory)
{
	return directory->reserved_pages > 0 ? directory->reserved_pages : directory->failed_pages;
}

/*
 * The old and the new segments both exist during a merge, and the file never shrinks. So a limit of
 * a quarter of the index also limits the unused space in it. In a huge index the limit has to rise
 * again, because the directory has only so many entries.
 *
 * A merge that failed may have run into statement_timeout, and would then fail every insert that
 * tries it again. So inserts stay well below its size, and leave larger merges to VACUUM.
 */
static double
size_limit(const BfDirectory *directory, BfMerger merger)
{
	double total = bf_directory_totals(directory).pages * BF_SEGMENT_PAGE_SIZE;
	double limit = Min(total / 4, BF_LARGE_SEGMENT_SIZE);
	double failed = (double) failed_pages(directory) * BF_SEGMENT_PAGE_SIZE;

	limit = Max(Max(limit, total / 24), MIN_SIZE_LIMIT);
	if (merger == BF_MERGE_FOR_INSERT && failed > 0)
		limit = Min(limit, Max(failed / 2, MIN_SIZE_LIMIT / 4));
	return limit;
}

static Range
choose_logs(const BfSegment *segments, int count)
{
	Range range = {0};
	uint64 size = 0;

	while (range.first < count && segments[range.first].state != BF_CLOSED_LOG)
		range.first++;
	for (int i = range.first; i < count && segments[i].state == BF_CLOSED_LOG; i++)
	{
		size += segments[i].size + (uint64) segments[i].rows * BF_SLICER_GROUP_MEMORY;
		if (range.count > 0 && size > BF_MAX_LOG_SIZE)
			break;
		range.count++;
	}
	return range;
}

/* Returns the longest range from `first` on that is worth merging. All segments are sliced. */
static Range
choose_from(const BfSegment *segments, int count, int first, double limit)
{
	Range range = {first, 0};
	double total = live_size(&segments[first]);
	double largest = total;
	double rows = segments[first].rows;

	for (int i = first + 1; i < Min(count, first + MAX_INPUTS); i++)
	{
		total += live_size(&segments[i]);
		largest = Max(largest, live_size(&segments[i]));
		rows += segments[i].rows;
		if (total > limit || rows > PG_INT32_MAX)
			break;

		/* Close to the limit there is no room to grow sixfold, so we settle for less. */
		double factor = total >= limit / 2 ? 1.5 : GROWTH_FACTOR;

		if (total <= TINY_SIZE || total >= largest * factor)
			range.count = i - first + 1;
	}
	return range;
}

static Range
choose_smallest_pair(const BfSegment *segments, int count)
{
	Range range = {0};
	double smallest = INFINITY;

	for (int i = 0; i + 1 < count; i++)
	{
		double size = live_size(&segments[i]) + live_size(&segments[i + 1]);

		if (size < smallest && (double) segments[i].rows + segments[i + 1].rows <= PG_INT32_MAX)
		{
			smallest = size;
			range = (Range){i, 2};
		}
	}
	return range;
}

static Range
choose_range(const BfDirectory *directory, BfMerger merger, uint64 end_id)
{
	const BfSegment *segments = directory->segments;
	double limit = size_limit(directory, merger);
	int count = 0;

	while (count < directory->count && segments[count].first_id < end_id &&
		   segments[count].state != BF_OPEN_LOG)
		count++;

	Range range = choose_logs(segments, count);

	for (int i = 0; i < count && range.count == 0; i++)
		range = choose_from(segments, count, i, limit);
	for (int i = 0; i < count && range.count == 0 && merger == BF_MERGE_FOR_VACUUM; i++)
		if ((uint64) segments[i].dead_rows * DEAD_ROW_RATIO >= segments[i].rows)
			range = (Range){i, 1};
	return range.count == 0 && count >= CROWDED ? choose_smallest_pair(segments, count) : range;
}

/*
 * Gives the new segment its id and its pages. The file is extended before the pages are reserved.
 * Otherwise a new log could land beyond them, and all inserts would wait while the file grows.
 */
static void
reserve(Relation index, Range range, BfSegment *merged, bool logged)
{
	BfDirectory directory;

	for (;;)
	{
		bf_directory_lock(index, &directory);
		directory.failed_pages = failed_pages(&directory);
		directory.reserved_start = directory.reserved_pages = 0;
		merged->start = bf_directory_find_pages(index, &directory, merged->pages);
		if (merged->start + merged->pages <= RelationGetNumberOfBlocks(index))
			break;
		bf_directory_unlock(index);
		bf_extend_index(index, merged->start + merged->pages);
	}

	merged->id = directory.next_id++;
	merged->first_id = range.count > 0 ? directory.segments[range.first].first_id : merged->id;
	directory.reserved_start = merged->start;
	directory.reserved_pages = merged->pages;
	bf_directory_write(index, &directory, logged);
	bf_directory_unlock(index);
}

/* Writes the slicer's segment, and lists it in place of a range, which may be empty. */
static void
replace_range(Relation index, Range range, BfSlicer *slicer, BfSegment merged, bool logged)
{
	int kept = merged.rows > 0 ? 1 : 0;
	BfDirectory directory;
	BfSegmentWriter writer;

	if (kept > 0)
	{
		reserve(index, range, &merged, logged);
		bf_segment_begin(&writer, index, &merged, 0, logged);
		bf_slicer_write(slicer, &writer);
		bf_segment_end(&writer);
	}

	bf_directory_lock(index, &directory);

	BfSegment *first = &directory.segments[range.first];

	memmove(first + kept, first + range.count,
			(directory.count - range.first - range.count) * sizeof(BfSegment));
	memcpy(first, &merged, kept * sizeof(BfSegment));
	directory.count += kept - range.count;
	directory.reserved_start = directory.reserved_pages = 0;
	bf_directory_write(index, &directory, logged);
	bf_directory_unlock(index);
}

static BfSegmentReader *
open_input(Relation index, const BfSegment *segment)
{
	BfSegmentReader *reader = bf_segment_reader(index, segment);

	if (segment->state == BF_SLICED)
		return reader;

	const uint8 *bytes = bf_segment_read(reader, 0, segment->size);

	bf_segment_refuse_stale(reader);
	return bf_memory_reader(index, segment, bytes);
}

static MemoryContext
enter_merge_context(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "bf_slices merge", ALLOCSET_DEFAULT_SIZES));
}

static bool
has_disk_for(Relation index, const BfDirectory *directory, BlockNumber pages)
{
	BlockNumber end = bf_directory_find_pages(index, directory, pages) + pages;
	BlockNumber length = RelationGetNumberOfBlocks(index);

	return end <= length || end - length <= bf_spare_pages(index->rd_rel->reltablespace);
}

bool
bf_merge_once(Relation index, BfMerger merger, uint64 end_id)
{
	BfDirectory directory;

	bf_directory_read(index, &directory);

	Range range = choose_range(&directory, merger, end_id);

	if (range.count == 0)
		return false;

	MemoryContext caller = enter_merge_context();
	BfSlicer *slicer = bf_slicer_create(bf_merge_memory());

	for (int i = range.first; i < range.first + range.count; i++)
		bf_slicer_add(slicer, open_input(index, &directory.segments[i]));

	/* A merge only saves time and space, so a full disk is no reason for it to fail a VACUUM. */
	BfSegment merged = bf_slicer_measure(slicer);
	bool is_possible =
		merger != BF_MERGE_FOR_VACUUM || has_disk_for(index, &directory, merged.pages);

	if (is_possible)
		replace_range(index, range, slicer, merged, merger != BF_MERGE_FOR_BUILD);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	return is_possible;
}

void
bf_merge_forget_failure(Relation index)
{
	BfDirectory directory;

	bf_directory_lock(index, &directory);
	if (failed_pages(&directory) > 0)
	{
		directory.failed_pages = directory.reserved_start = directory.reserved_pages = 0;
		bf_directory_write(index, &directory, true);
	}
	bf_directory_unlock(index);
}

void
bf_merge_from_memory(Relation index, const BfSegment *log, const uint8 *bytes)
{
	MemoryContext caller = enter_merge_context();
	BfSlicer *slicer = bf_slicer_create(bf_merge_memory());
	BfDirectory directory;

	bf_directory_read(index, &directory);
	if (directory.count == BF_MAX_SEGMENTS)
		bf_directory_overflow(index);
	bf_slicer_add(slicer, bf_memory_reader(index, log, bytes));
	replace_range(index, (Range){directory.count, 0}, slicer, bf_slicer_measure(slicer), false);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}
