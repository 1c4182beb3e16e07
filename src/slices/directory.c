/* Reads, writes and locks the directory, and finds free pages from it. */
#include "postgres.h"

#include "slices/directory.h"

#include "access/xloginsert.h"
#include "compat.h"
#include "miscadmin.h"
#include "storage/lmgr.h"

#define DIRECTORY_PAGE 0
#define MAGIC 0x6c736662 /* "bfsl" */
#define VERSION 1

StaticAssertDecl(offsetof(BfDirectory, next_id) == 8 && offsetof(BfDirectory, count) == 28 &&
					 offsetof(BfDirectory, segments) == 32,
				 "existing indexes store this layout");
StaticAssertDecl(sizeof(BfDirectory) <= BF_PAGE_CAPACITY, "the directory must fit a page");

/*
 * Our locks are tuple locks on rows that do not exist. Page locks would be the usual choice, but
 * some versions do not let a process hold two of those.
 */
static ItemPointerData directory_lock = {.ip_posid = 1};
static ItemPointerData merge_lock = {.ip_posid = 2};

static size_t
stored_size(const BfDirectory *directory)
{
	return offsetof(BfDirectory, segments) + (size_t) directory->count * sizeof(BfSegment);
}

void
bf_directory_create(Relation index, ForkNumber fork)
{
	BfDirectory empty = {.magic = MAGIC, .version = VERSION, .next_id = 1};
	Buffer buffer = ReadBufferExtended(index, fork, P_NEW, RBM_NORMAL, NULL);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	bf_page_init(BufferGetPage(buffer), stored_size(&empty));
	memcpy(bf_page_block(BufferGetPage(buffer)), &empty, stored_size(&empty));
	MarkBufferDirty(buffer);
	/* A build logs the whole main fork when it has finished. */
	if (fork == INIT_FORKNUM)
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
}

void
bf_directory_read(Relation index, BfDirectory *directory)
{
	Buffer buffer = bf_page_pin(index, DIRECTORY_PAGE, NULL);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	size_t size = Min(bf_page_block_size(BufferGetPage(buffer)), sizeof(BfDirectory));

	memcpy(directory, bf_page_block(BufferGetPage(buffer)), size);
	UnlockReleaseBuffer(buffer);

	if (size < offsetof(BfDirectory, segments) || directory->magic != MAGIC ||
		directory->version != VERSION || directory->count > BF_MAX_SEGMENTS ||
		size != stored_size(directory))
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("the first page of index \"%s\" is damaged, or is from a later release",
					   RelationGetRelationName(index)),
				errhint("Rebuild it with REINDEX."));
}

void
bf_directory_lock(Relation index, BfDirectory *directory)
{
	LockTuple(index, &directory_lock, ExclusiveLock);
	bf_directory_read(index, directory);
}

void
bf_directory_write(Relation index, const BfDirectory *directory, bool logged)
{
	Buffer buffer = bf_page_pin(index, DIRECTORY_PAGE, NULL);
	const uint8 *bytes = (const uint8 *) directory;
	size_t size = stored_size(directory);
	size_t unchanged = 0;
	BfRecord record;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	bf_record_begin(&record, index, logged);

	BfEdit *edit = bf_record_edit(&record, buffer, size);

	/* Most inserts change only the last entry. */
	while (unchanged + 8 < size && memcmp(edit->block + unchanged, bytes + unchanged, 8) == 0)
		unchanged += 8;
	bf_edit_write(edit, unchanged, bytes + unchanged, size - unchanged);
	bf_record_finish(&record);
	UnlockReleaseBuffer(buffer);
}

void
bf_directory_unlock(Relation index)
{
	UnlockTuple(index, &directory_lock, ExclusiveLock);
}

bool
bf_merge_lock(Relation index, bool wait)
{
	if (wait)
	{
		LockTuple(index, &merge_lock, ExclusiveLock);
		return true;
	}
	return ConditionalLockTuple(index, &merge_lock, ExclusiveLock, false);
}

void
bf_merge_unlock(Relation index)
{
	UnlockTuple(index, &merge_lock, ExclusiveLock);
}

void
bf_directory_overflow(Relation index)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("index \"%s\" cannot hold any more rows", RelationGetRelationName(index)),
			errhint("Partition the table."));
	pg_unreachable();
}

/* Moves `start` past a range that is in use if the two overlap, and says whether they did. */
static bool
skip_range(uint64 *start, BlockNumber pages, BlockNumber used_start, BlockNumber used_pages)
{
	uint64 used_end = (uint64) used_start + used_pages;

	if (*start >= used_end || *start + pages <= used_start)
		return false;
	*start = used_end;
	return true;
}

BlockNumber
bf_directory_find_pages(Relation index, const BfDirectory *directory, BlockNumber pages)
{
	uint64 start = DIRECTORY_PAGE + 1;

	for (bool moved = true; moved;)
	{
		moved = skip_range(&start, pages, directory->reserved_start, directory->reserved_pages);
		for (int i = 0; i < directory->count; i++)
			moved |= skip_range(&start, pages, directory->segments[i].start,
								directory->segments[i].pages);
	}
	if (start + pages > MaxBlockNumber)
		bf_directory_overflow(index);
	return start;
}

BfSegment *
bf_directory_open_log(BfDirectory *directory)
{
	if (directory->count == 0 || directory->segments[directory->count - 1].state != BF_OPEN_LOG)
		return NULL;
	return &directory->segments[directory->count - 1];
}

void
bf_directory_close_log(BfDirectory *directory)
{
	BfSegment *log = bf_directory_open_log(directory);

	if (log != NULL)
	{
		log->state = BF_CLOSED_LOG;
		log->pages = bf_pages_for(log->size);
	}
}

BfSegment *
bf_directory_before(BfDirectory *directory, uint64 id)
{
	for (int i = (int) directory->count - 1; i >= 0; i--)
		if (directory->segments[i].first_id < id)
			return &directory->segments[i];
	return NULL;
}

BfTotals
bf_directory_totals(const BfDirectory *directory)
{
	BfTotals totals = {0};

	for (int i = 0; i < directory->count; i++)
	{
		const BfSegment *segment = &directory->segments[i];

		totals.pages += bf_pages_for(segment->size);
		totals.live_rows += segment->rows - segment->dead_rows;
		totals.unsliced_rows += segment->unsliced_rows;
		totals.probe_pages += Min(segment->probe_pages, bf_pages_for(segment->size));
	}
	return totals;
}
