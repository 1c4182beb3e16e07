/* Finds, takes and gathers the free pages of a filter's file. */
#include "postgres.h"

#include "miscadmin.h"
#include "named/layers/files.h"
#include "named/layers/header.h"

/* Half a megabyte is too little to refuse, or to give back at the cost of a lock. */
#define SPARE_PAGES 64
/* Adds wait while pages are moved, so a move is given up if any are waiting after this many. */
#define MOVE_STEP 2048

typedef struct Extents
{
	BfExtent *each;
	int count;
} Extents;

static void
append_extents(Extents *used, const BfNamed *named)
{
	const BfHeader *header = &named->header;
	BfExtent rows = header->placement.rows;

	if (rows.count == BF_TO_THE_END)
		rows.count = BF_MAX_PAGES - rows.first;

	BfExtent next = {header->placement.next_page, 1};
	BfExtent fixed[] = {
		{named->header_page, 1}, named->header_rest, header->placement.pending, rows, next};

	used->each =
		repalloc(used->each, (used->count + lengthof(fixed) + header->filter.layer_count + 1) *
								 sizeof(BfExtent));
	for (size_t i = 0; i < lengthof(fixed); i++)
		if (fixed[i].count > 0)
			used->each[used->count++] = fixed[i];
	for (int i = 0; i < header->filter.layer_count; i++)
		if (header->first_page[i] != 0)
			used->each[used->count++] = bf_layer_extent(header, i);
}

static int
compare_extents(const void *a, const void *b)
{
	uint32 first_a = ((const BfExtent *) a)->first;
	uint32 first_b = ((const BfExtent *) b)->first;

	return (first_a > first_b) - (first_a < first_b);
}

BfExtent *
bf_used_pages(BfNamed *named)
{
	Extents used = {palloc(sizeof(BfExtent)), 0};
	BfNamed *stored = bf_named_handle(named->relation);
	const BfPlacement *placement = &stored->header.placement;
	int last = 0;

	append_extents(&used, named);
	do
	{
		bf_header_read_page(stored, placement->next_page);
		append_extents(&used, stored);
	} while (placement->next_page != 0 &&
			 bf_xid_outcome(stored, placement->next_xid) != BF_XID_ABORTED);
	bf_named_free(stored);

	/* Generations share their sealed layers, so extents may repeat. */
	qsort(used.each, used.count, sizeof(BfExtent), compare_extents);
	for (int i = 1; i < used.count; i++)
	{
		BfExtent *joined = &used.each[last];
		BfExtent next = used.each[i];

		if (next.first > joined->first + joined->count)
			used.each[++last] = next;
		else
			joined->count = Max(joined->count, next.first + next.count - joined->first);
	}
	used.each[last + 1] = (BfExtent){0};
	return used.each;
}

BlockNumber
bf_find_free_pages(BfNamed *named, BlockNumber count)
{
	BfExtent *used = bf_used_pages(named);
	uint64 first = 0;

	for (const BfExtent *next = used; next->count > 0 && next->first < first + count; next++)
		first = next->first + next->count;
	pfree(used);
	if (first + count > BF_MAX_PAGES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the file of filter \"%s\" would be larger than PostgreSQL allows",
					   RelationGetRelationName(named->relation)),
				errhint("VACUUM it, or spread its keys over shards."));
	return (BlockNumber) first;
}

static BfExtent
allocate(BfNamed *named, BlockNumber count, bool may_take_reserve)
{
	Relation relation = named->relation;
	BfExtent pages = {bf_find_free_pages(named, count), count};
	bool is_checked =
		!may_take_reserve && pages.first + count > RelationGetNumberOfBlocks(relation);

	if (is_checked)
		bf_check_room_for_pages(relation, pages.first + count);
	bf_file_allocate(relation, pages);
	/* Another session may have counted on the same free space. */
	if (is_checked)
		bf_check_free_space(relation->rd_rel->reltablespace, RelationGetRelationName(relation), 0);
	return pages;
}

/* When the disk is nearly full, VACUUM must still be able to write headers and small tables. */
BfExtent
bf_allocate_pages(BfNamed *named, BlockNumber count)
{
	return allocate(named, count, count <= SPARE_PAGES);
}

/* TRUNCATE makes an index anew, and must work then too. */
void
bf_allocate_layer(BfNamed *named, int layer)
{
	BlockNumber count = bf_layer_extent(&named->header, layer).count;

	named->header.first_page[layer] =
		allocate(named, count, layer == 0 && count <= BF_SMALL_EXTENSION).first;
}

void
bf_close_rows(BfNamed *named)
{
	BfExtent *rows = &named->header.placement.rows;

	if (rows->count != BF_TO_THE_END)
		return;
	rows->count = Max(RelationGetNumberOfBlocks(named->relation), rows->first) - rows->first;
	bf_header_write(named);
}

void
bf_wipe_if_soiled(BfNamed *named)
{
	if (!named->header.placement.is_soiled)
		return;

	BfExtent pages = bf_layer_extent(&named->header, named->header.current);

	bf_pages_wipe(named->relation, MAIN_FORKNUM, pages.first, pages.count);
	named->header.placement.is_soiled = false;
	bf_header_write(named);
}

static bool
keeps_others_waiting(const BfNamed *named)
{
	const LockRelId *id = &named->relation->rd_lockInfo.lockRelId;
	LOCKTAG tag;

	SET_LOCKTAG_TUPLE(tag, id->dbId, id->relId, BF_HEADER_PAGE, BF_STRUCTURE_LOCK);
	return LockHasWaiters(&tag, ExclusiveLock, false);
}

/* Moves the layer or the pending table that begins on this page, if that helps to close the gap. */
static bool
move_after_gap(BfNamed *named, BlockNumber first, BlockNumber gap)
{
	BfHeader *header = &named->header;
	uint32 *place = &header->placement.pending.first;
	BlockNumber count = header->placement.pending.count;

	for (int i = 0; i < header->filter.layer_count; i++)
		if (header->first_page[i] == first)
		{
			place = &header->first_page[i];
			count = bf_layer_extent(header, i).count;
		}
	if (*place != first || count == 0)
		return false;

	BfExtent target = {bf_find_free_pages(named, count), count};

	/*
	 * Pages that fit in no gap must first go to the end, and a small gap is not worth that. The
	 * rest of a long header moves whenever that is written, so closing the gap it leaves would
	 * never end.
	 */
	if (target.first > first && (gap <= Max(count / 8, named->header_rest.count) ||
								 count > bf_spare_pages(named->relation->rd_rel->reltablespace)))
		return false;
	for (uint64 done = 0; done < count; done += MOVE_STEP)
	{
		BfExtent part = {target.first + done, Min(count - done, MOVE_STEP)};

		if (done > 0 && keeps_others_waiting(named))
			return false;
		bf_file_allocate(named->relation, part);
		bf_pages_copy(named->relation, first + done, named->relation, part.first, part.count, true);
	}
	*place = target.first;
	bf_header_write(named);
	return true;
}

void
bf_close_gaps(BfNamed *named)
{
	/* A move joins or fills gaps, but leaves those alone that were too small to be worth it. */
	for (bool has_moved = true; has_moved;)
	{
		BfExtent *used = bf_used_pages(named);

		has_moved = false;
		for (int i = 1; used[i].count > 0 && !has_moved; i++)
			has_moved = move_after_gap(named, used[i].first,
									   used[i].first - used[i - 1].first - used[i - 1].count);
		pfree(used);
	}
}

BlockNumber
bf_end_of_used_pages(BfNamed *named)
{
	BfExtent *last = bf_used_pages(named);

	while (last[1].count > 0)
		last++;
	return Min(last->first + last->count, RelationGetNumberOfBlocks(named->relation));
}

bool
bf_is_worth_truncating(BfNamed *named)
{
	bf_lock(named, BF_STRUCTURE_LOCK, ShareLock);
	bf_header_read(named);

	BlockNumber length = RelationGetNumberOfBlocks(named->relation);
	BlockNumber free = length - bf_end_of_used_pages(named);

	bf_unlock_structure(named, ShareLock);
	/* Autovacuum often comes to a filter that is in use, which will soon want its last pages again.
	 */
	return free > (MyBackendType == B_AUTOVAC_WORKER ? Max(length / 16, SPARE_PAGES) : 0);
}
