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
#include "miscadmin.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "slices/callbacks.h"
#include "slices/directory.h"
#include "slices/group.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"
#include "value/functions/planner_support.h"

#define POSITIONS_PER_READ 64

/* The conditions' keys, as filters of one kind and family read them. */
typedef struct Reading
{
	uint16 kind;
	uint64 family;
	BfHashedKeys *keys[FLEXIBLE_ARRAY_MEMBER]; /* for each condition, once it has been needed */
} Reading;

/*
 * A scan's conditions, which are matched with one group at a time. Sets of rows are bitmaps. A key
 * narrows a set by ANDing it with the slice of each of the key's cells, which leaves exactly the
 * rows whose filters would say yes.
 */
typedef struct Matcher
{
	MemoryContext context;
	ScanKeyData *conditions;
	int count;
	List *readings;

	/* Consecutive groups often have the same shape, above all in a log. */
	BfShape shape;
	BfLayer layer;
	Reading *reading;

	/* The group that is being matched. */
	BfBitCursor cursor;
	uint32 rows;
	size_t words;
	bool need_recheck;

	/* Sets of rows, with room for `capacity` words each. */
	size_t capacity;
	uint64 *matches;
	uint64 *with_any_key;
	uint64 *with_this_key;
	uint64 *slice;
} Matcher;

static bool
has_keys(const ScanKeyData *condition)
{
	return (condition->sk_flags & SK_ISNULL) == 0;
}

/* The matcher keeps using the current memory context. */
static Matcher *
create_matcher(const ScanKeyData *keys, int count)
{
	Matcher *matcher = palloc0(sizeof(Matcher));

	matcher->context = CurrentMemoryContext;
	matcher->count = count;
	matcher->conditions = palloc(count * sizeof(ScanKeyData));
	for (int i = 0; i < count; i++)
	{
		matcher->conditions[i] = keys[i];
		if (has_keys(&keys[i]))
			matcher->conditions[i].sk_argument =
				PointerGetDatum(DatumGetArrayTypeP(keys[i].sk_argument));
	}
	return matcher;
}

static void
turn_to_shape(Matcher *matcher, BfSegmentReader *reader, const BfShape *shape)
{
	ListCell *cell;

	matcher->shape = *shape;
	if (shape->cells > 0 && !bf_shape_layer(shape, &matcher->layer))
		bf_segment_damaged(reader);

	foreach (cell, matcher->readings)
	{
		matcher->reading = lfirst(cell);
		if (matcher->reading->kind == shape->kind && matcher->reading->family == shape->family)
			return;
	}
	matcher->reading = palloc0(sizeof(Reading) + matcher->count * sizeof(BfHashedKeys *));
	matcher->reading->kind = shape->kind;
	matcher->reading->family = shape->family;
	matcher->readings = lappend(matcher->readings, matcher->reading);
}

/* Starts with all of the group's rows as matches. */
static void
turn_to_group(Matcher *matcher, BfSegmentReader *reader, const BfGroup *group)
{
	if (memcmp(&matcher->shape, &group->shape, sizeof(BfShape)) != 0)
		turn_to_shape(matcher, reader, &group->shape);
	matcher->cursor.reader = reader;
	matcher->cursor.array = group->bits;
	matcher->rows = group->rows;
	matcher->need_recheck = false;
	matcher->words = ((size_t) group->rows + 63) / 64;

	if (matcher->words > matcher->capacity)
	{
		matcher->capacity = Max(matcher->words, 2 * matcher->capacity);
		matcher->matches =
			MemoryContextAllocHuge(matcher->context, 4 * matcher->capacity * sizeof(uint64));
		matcher->with_any_key = matcher->matches + matcher->capacity;
		matcher->with_this_key = matcher->with_any_key + matcher->capacity;
		matcher->slice = matcher->with_this_key + matcher->capacity;
	}
	for (size_t i = 0; i < matcher->words; i++)
		matcher->matches[i] = bf_low_bits(Min(group->rows - i * 64, 64));
}

/* These remove rows from a set, and return whether any is left. */

static bool
keep_rows_with_cell(Matcher *matcher, uint64 *set, uint32 cell)
{
	BfBitCursor *cursor = &matcher->cursor;
	uint64 start = (uint64) cell * matcher->rows;
	size_t words = matcher->words;
	uint64 left = 0;

	if (bf_is_dense(&cursor->array))
	{
		const uint8 *slice = bf_dense_read(cursor->reader, &cursor->array, start, matcher->rows);

		for (size_t i = 0; i < words; i++)
			left |= set[i] &= bf_load_bits(slice, start % 8 + i * 64);
		return left != 0;
	}

	uint64 positions[POSITIONS_PER_READ];
	int count;

	memset(matcher->slice, 0, words * sizeof(uint64));
	bf_cursor_seek(cursor, start);
	do
	{
		count = bf_cursor_next(cursor, start + matcher->rows, positions, POSITIONS_PER_READ);
		for (int i = 0; i < count; i++)
		{
			uint64 row = positions[i] - start;

			left |= matcher->slice[row / 64] |= set[row / 64] & UINT64CONST(1) << row % 64;
		}
	} while (count == POSITIONS_PER_READ);

	if (left != 0)
		memcpy(set, matcher->slice, words * sizeof(uint64));
	return left != 0;
}

static bool
keep_rows_with_key(Matcher *matcher, uint64 *set, BfHash hash)
{
	uint32 cells[BF_MAX_KEY_CELLS];

	CHECK_FOR_INTERRUPTS();
	if (matcher->shape.cells == 0)
		return false;

	int count = bf_key_cells(&matcher->shape, &matcher->layer, hash, cells);

	for (int i = 0; i < count; i++)
		if (!keep_rows_with_cell(matcher, set, cells[i]))
			return false;
	return true;
}

static bool
keep_matches_with_all(Matcher *matcher, const BfHashedKeys *keys)
{
	if (keys->lacks_some)
		return false;
	for (int i = 0; i < keys->count; i++)
		if (!keep_rows_with_key(matcher, matcher->matches, keys->hashes[i]))
			return false;
	return true;
}

static bool
keep_matches_with_any(Matcher *matcher, const BfHashedKeys *keys)
{
	size_t size = matcher->words * sizeof(uint64);
	bool has_found = false;

	if (keys->count == 1)
		return keep_rows_with_key(matcher, matcher->matches, keys->hashes[0]);

	memset(matcher->with_any_key, 0, size);
	for (int i = 0; i < keys->count; i++)
	{
		memcpy(matcher->with_this_key, matcher->matches, size);
		if (!keep_rows_with_key(matcher, matcher->with_this_key, keys->hashes[i]))
			continue;
		has_found = true;
		for (size_t word = 0; word < matcher->words; word++)
			matcher->with_any_key[word] |= matcher->with_this_key[word];
	}
	memcpy(matcher->matches, matcher->with_any_key, size);
	return has_found;
}

static bool
apply_condition(Matcher *matcher, int number)
{
	const ScanKeyData *condition = &matcher->conditions[number];
	BfStrategy strategy = condition->sk_strategy;
	BfHashedKeys **keys = &matcher->reading->keys[number];

	if (matcher->shape.kind == BF_SHAPE_NULL)
		return (condition->sk_flags & SK_SEARCHNULL) != 0;
	if (!has_keys(condition))
		return (condition->sk_flags & SK_SEARCHNOTNULL) != 0;

	if (*keys == NULL && matcher->shape.kind != BF_SHAPE_UNSLICED)
		*keys = bf_hash_keys(&matcher->shape, condition->sk_argument, condition->sk_collation);
	if (*keys == NULL || (*keys)->are_unsuitable)
	{
		matcher->need_recheck |= strategy == BF_CONTAINS_ANY || strategy == BF_CONTAINS_ALL;
		return true;
	}
	if (strategy == BF_CONTAINS_ALL || strategy == BF_MAY_CONTAIN_ALL)
		return keep_matches_with_all(matcher, *keys);
	return keep_matches_with_any(matcher, *keys);
}

/*
 * Leaves the group's rows that meet all conditions in matcher->matches, or returns false if there
 * are none. The result means nothing if the reader has become stale.
 */
static bool
match_group(Matcher *matcher, BfSegmentReader *reader, const BfGroup *group)
{
	MemoryContext caller = MemoryContextSwitchTo(matcher->context);
	bool has_rows = true;

	turn_to_group(matcher, reader, group);
	for (int i = 0; i < matcher->count && has_rows; i++)
		has_rows = apply_condition(matcher, i);
	MemoryContextSwitchTo(caller);
	return has_rows;
}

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
report_rows(Search *state, const BfGroup *group, const Matcher *matcher)
{
	BfSegmentReader *reader = state->reader;
	ItemPointerData tid;

	for (uint64 first = 0; first < group->rows; first += 64)
		for (uint64 word = matcher->matches[first / 64]; word != 0; word &= word - 1)
		{
			uint32 row = first + pg_rightmost_one_pos64(word);

			if (!bf_read_tid(reader, bf_tid_offset(group, row), &tid) || reader->is_stale)
				continue;
			state->found++;
			if (state->sorted != NULL)
				tuplesort_putdatum(state->sorted,
								   Int64GetDatum(itemptr_encode(&tid) * 2 + matcher->need_recheck),
								   false);
			else
				tbm_add_tuples(state->bitmap, &tid, 1, matcher->need_recheck);
		}
}

/* Returns false if the segment's pages were reused before we had read them. */
static bool
search_segment(Search *state, Matcher *matcher, const BfSegment *segment)
{
	bf_segment_reopen(state->reader, segment);
	for (BfGroupIterator groups = {.reader = state->reader}; bf_next_group(&groups);)
		if (match_group(matcher, state->reader, &groups.group))
			report_rows(state, &groups.group, matcher);
	return !state->reader->is_stale;
}

static void
search(IndexScanDesc scan)
{
	Search *state = scan->opaque;
	Matcher *matcher = create_matcher(scan->keyData, scan->numberOfKeys);
	BfDirectory directory;
	const BfSegment *segment;

	pgstat_count_index_scan(scan->indexRelation);
	bf_count_index_search(scan);

	bf_directory_read(scan->indexRelation, &directory);
	for (uint64 id = directory.next_id; (segment = bf_directory_before(&directory, id)) != NULL;)
	{
		if (search_segment(state, matcher, segment))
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

/*
 * The functions of the two "may contain" operators. PostgreSQL calls them for a row that has
 * changed under an UPDATE or a row lock. They ask an index of one row, so they cannot disagree with
 * a scan.
 */
static bool
may_contain(FunctionCallInfo fcinfo, BfStrategy strategy)
{
	ScanKeyData condition = {.sk_strategy = strategy,
							 .sk_collation = PG_GET_COLLATION(),
							 .sk_argument = PG_GETARG_DATUM(1)};
	BfNewRow row = bf_new_row(PG_GETARG_DATUM(0), false);
	BfSegment log = {.size = row.size};
	uint8 *bytes = palloc0(row.size + BF_BIT_SLACK);
	BfSegmentWriter writer = bf_memory_writer(bytes, row.size);
	BfGroup group = bf_group_at(&row.header, sizeof(BfGroupHeader));
	ItemPointerData no_tid = {0};

	bf_write_row(&writer, &row, &no_tid);
	return match_group(create_matcher(&condition, 1), bf_memory_reader(NULL, &log, bytes), &group);
}

PG_FUNCTION_INFO_V1(bf_slices_may_contain_any);
Datum
bf_slices_may_contain_any(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(may_contain(fcinfo, BF_MAY_CONTAIN_ANY));
}

PG_FUNCTION_INFO_V1(bf_slices_may_contain_all);
Datum
bf_slices_may_contain_all(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(may_contain(fcinfo, BF_MAY_CONTAIN_ALL));
}
