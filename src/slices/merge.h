/*
 * Decides which segments to merge, and replaces them by the result. A probe reads a few pages of
 * every segment, so merging is what keeps it fast as rows are inserted.
 */
#ifndef BF_SLICES_MERGE_H
#define BF_SLICES_MERGE_H

#include "slices/directory.h"

/* No merge makes a larger segment unless the index is huge, so none keeps an insert for long. */
#define BF_LARGE_SEGMENT_SIZE ((uint64) 256 * 1024 * 1024)

/* A log is read into memory to be sliced, so it is no larger than this. */
#define BF_MAX_LOG_SIZE ((uint64) 8 * 1024 * 1024)

typedef enum BfMerger
{
	BF_MERGE_FOR_INSERT,
	BF_MERGE_FOR_VACUUM, /* also rewrites a segment that has many dead rows */
	BF_MERGE_FOR_BUILD,  /* writes no WAL */
} BfMerger;

/*
 * Does one merge and returns true, or returns false if none is due, or if VACUUM has no disk for
 * it. It leaves alone the logs from `end_id` on, so that a caller who loops is not kept busy for
 * ever by other sessions' inserts. The caller holds the merge lock, or is building the index.
 */
bool bf_merge_once(Relation index, BfMerger merger, uint64 end_id);

/* Frees a failed merge's pages, and lets inserts try such merges again. Needs the merge lock. */
void bf_merge_forget_failure(Relation index);

/* For a build: adds the rows of a log that is in memory, as a sliced segment. */
void bf_merge_from_memory(Relation index, const BfSegment *log, const uint8 *bytes);

/* The memory that a merge's buffers take. A build leaves this much of its allowance for them. */
Size bf_merge_memory(void);

#endif
