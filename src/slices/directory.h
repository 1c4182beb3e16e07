/*
 * The directory is the index's first page. It lists the segments, oldest rows first, and nothing
 * else records which pages are in use. So one write of this page replaces some segments by another
 * and frees their pages, and pages that were written before a crash but never listed are free too.
 *
 * Readers only copy the page. Writers use two locks, which are released by an error like any other:
 *
 * - The directory lock is held from reading the directory to writing it back. An insert also holds
 *   it while it appends its row to the open log.
 * - The merge lock is held by the one process that is merging or vacuuming a segment. Only that
 *   process removes segments, and others only add a log at the end, so positions in the list do not
 *   change under it. It takes the directory lock briefly, so inserts go on during a merge.
 */
#ifndef BF_SLICES_DIRECTORY_H
#define BF_SLICES_DIRECTORY_H

#include "slices/segment.h"

#define BF_MAX_SEGMENTS 144

/* It is stored, without the unused entries. */
typedef struct BfDirectory
{
	uint32 magic;
	uint32 version;
	uint64 next_id;

	/* The pages that the last merge was writing to. If it failed, the next merge frees them. */
	BlockNumber reserved_start;
	BlockNumber reserved_pages;

	/* The size of the last merge that failed, or 0. VACUUM resets it. */
	BlockNumber failed_pages;

	uint32 count;
	BfSegment segments[BF_MAX_SEGMENTS];
} BfDirectory;

/* Makes the first page of a fork, which must be empty. */
void bf_directory_create(Relation index, ForkNumber fork);

void bf_directory_read(Relation index, BfDirectory *directory);

/* Takes the directory lock, and reads the directory. */
void bf_directory_lock(Relation index, BfDirectory *directory);
void bf_directory_write(Relation index, const BfDirectory *directory, bool logged);
void bf_directory_unlock(Relation index);

/* Takes the merge lock. Without `wait`, returns false if another process has it. */
bool bf_merge_lock(Relation index, bool wait);
void bf_merge_unlock(Relation index);

/* Returns the start of the first free range of this many pages. It may lie past the file's end. */
BlockNumber bf_directory_find_pages(Relation index, const BfDirectory *directory,
									BlockNumber pages);

/* Raises the error for an index that can take no more segments or pages. */
__attribute__((noreturn)) void bf_directory_overflow(Relation index);

/* The open log, or NULL if there is none. */
BfSegment *bf_directory_open_log(BfDirectory *directory);

/* Closes the open log, if there is one, and frees the pages that it did not fill. */
void bf_directory_close_log(BfDirectory *directory);

/*
 * Returns the newest segment whose first_id is below `id`, or NULL.
 *
 * This is how a scan or VACUUM visits every row while segments are being merged. It starts with
 * next_id, and continues from the first_id of each segment that it has finished. Only neighbours
 * are merged, so the rows that it has yet to see are always in segments with a lower first_id.
 */
BfSegment *bf_directory_before(BfDirectory *directory, uint64 id);

/* The sum of all segments' counts and sizes. */
typedef struct BfTotals
{
	double pages;
	double live_rows;
	double unsliced_rows;
	double probe_pages;
} BfTotals;

BfTotals bf_directory_totals(const BfDirectory *directory);

#endif
