/*
 * Index scans and bitmap scans. Both find all of their rows at the first call, and hold no lock or
 * pin afterwards.
 *
 * A scan visits the segments from the newest to the oldest. If one is replaced while it is being
 * read, the scan reads the directory again and goes on with the replacement. It may then find a row
 * twice, so an index scan sorts its rows and skips repeats. That also makes it read the table in
 * order.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "catalog/index.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "slices/callbacks.h"
#include "slices/directory.h"
#include "slices/query.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

typedef struct Search
{
	MemoryContext context; /* is reset when the scan restarts */
	BfSegmentReader *reader;

	/* Rows go into one of these. A sorted item is twice the encoded TID, plus 1 for a recheck. */
	TIDBitmap *bitmap;
	Tuplesortstate *sorted;

	int64 found;
	int64 last_tid;
} Search;

IndexScanDesc
bf_slices_scan_begin(Relation index, int key_count, int order_count)
{
	IndexScanDesc scan = RelationGetIndexScan(index, key_count, order_count);
	Search *state = palloc0(sizeof(Search));

	state->context =
		AllocSetContextCreate(CurrentMemoryContext, "bf_slices scan", ALLOCSET_DEFAULT_SIZES);

	/* The reader's buffers are kept for all rounds of a nested loop. */
	state->reader = bf_segment_reader(index, &(BfSegment){0});
	scan->opaque = state;
	return scan;
}

static void
forget_rows(Search *state)
{
	if (state->sorted != NULL)
		tuplesort_end(state->sorted);
	state->sorted = NULL;
	state->found = 0;
	MemoryContextReset(state->context);
}

void
bf_slices_scan_restart(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orders,
					   int order_count)
{
	forget_rows(scan->opaque);
	if (keys != NULL && scan->numberOfKeys > 0)
		memmove(scan->keyData, keys, scan->numberOfKeys * sizeof(ScanKeyData));
}

void
bf_slices_scan_end(IndexScanDesc scan)
{
	Search *state = scan->opaque;

	forget_rows(state);
	MemoryContextDelete(state->context);
}

static void
report_rows(Search *state, const BfGroup *group, BfMatches matches)
{
	BfSegmentReader *reader = state->reader;
	ItemPointerData tid;

	for (uint64 first = 0; first < group->rows; first += 64)
		for (uint64 word = matches.rows[first / 64]; word != 0; word &= word - 1)
		{
			uint32 row = first + pg_rightmost_one_pos64(word);

			if (!bf_read_tid(reader, bf_tid_offset(group, row), &tid) || reader->is_stale)
				continue;
			state->found++;
			if (state->sorted != NULL)
				tuplesort_putdatum(state->sorted,
								   Int64GetDatum(itemptr_encode(&tid) * 2 + matches.need_recheck),
								   false);
			else
				tbm_add_tuples(state->bitmap, &tid, 1, matches.need_recheck);
		}
}

/* Returns false if the segment's pages were reused before we had read them. */
static bool
search_segment(Search *state, BfQuery *query, const BfSegment *segment)
{
	bf_segment_reopen(state->reader, segment);
	for (BfGroupIterator groups = {.reader = state->reader}; bf_next_group(&groups);)
	{
		BfMatches matches = bf_query_match(query, state->reader, &groups.group);

		if (matches.rows != NULL)
			report_rows(state, &groups.group, matches);
	}
	return !state->reader->is_stale;
}

static void
search(IndexScanDesc scan)
{
	Search *state = scan->opaque;
	BfQuery *query = bf_query_create(scan->keyData, scan->numberOfKeys);
	BfDirectory directory;
	const BfSegment *segment;

	pgstat_count_index_scan(scan->indexRelation);
	bf_count_index_search(scan);

	bf_directory_read(scan->indexRelation, &directory);
	for (uint64 id = directory.next_id; (segment = bf_directory_before(&directory, id)) != NULL;)
	{
		if (search_segment(state, query, segment))
		{
			id = segment->first_id;
			continue;
		}

		/* A segment's pages are reused only after it has left the directory. */
		bf_directory_read(scan->indexRelation, &directory);
		segment = bf_directory_before(&directory, id);
		if (segment != NULL && segment->id == state->reader->segment.id)
			bf_segment_damaged(state->reader);
	}

	bf_refuse_old_snapshot(scan->xs_snapshot, scan->indexRelation);
}

int64
bf_slices_scan_bitmap(IndexScanDesc scan, TIDBitmap *bitmap)
{
	Search *state = scan->opaque;
	MemoryContext caller = MemoryContextSwitchTo(state->context);

	state->bitmap = bitmap;
	search(scan);
	MemoryContextSwitchTo(caller);
	return state->found;
}

bool
bf_slices_scan_next(IndexScanDesc scan, ScanDirection direction)
{
	Search *state = scan->opaque;
	Datum item;
	bool is_null;

	if (state->sorted == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(state->context);

		state->sorted =
			tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false, work_mem, NULL, 0);
		search(scan);
		tuplesort_performsort(state->sorted);
		state->last_tid = -1;
		MemoryContextSwitchTo(caller);
	}

	while (tuplesort_getdatum(state->sorted, true, false, &item, &is_null, NULL))
		if (DatumGetInt64(item) / 2 != state->last_tid)
		{
			state->last_tid = DatumGetInt64(item) / 2;
			itemptr_decode(&scan->xs_heaptid, state->last_tid);
			scan->xs_recheck = DatumGetInt64(item) % 2 != 0;
			return true;
		}
	return false;
}
