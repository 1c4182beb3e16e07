/*
 * Sets of rows are bitmaps. A key narrows a set by ANDing it with the slice of each of the key's
 * cells, which gives exactly the rows whose filters would say yes.
 */
#include "postgres.h"

#include "slices/query.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/array.h"
#include "utils/memutils.h"

#define POSITIONS_PER_READ 64

/* The conditions' keys, as filters of one kind and family read them. */
typedef struct Reading
{
	uint16 kind;
	uint64 family;
	BfHashedKeys *keys[FLEXIBLE_ARRAY_MEMBER]; /* for each condition, once it has been needed */
} Reading;

struct BfQuery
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

	/* Sets of rows, with room for `capacity` words each. */
	size_t capacity;
	uint64 *matches;
	uint64 *with_any_key;
	uint64 *with_this_key;
	uint64 *slice;
};

static bool
has_keys(const ScanKeyData *condition)
{
	return (condition->sk_flags & SK_ISNULL) == 0;
}

BfQuery *
bf_query_create(const ScanKeyData *keys, int count)
{
	BfQuery *query = palloc0(sizeof(BfQuery));

	query->context = CurrentMemoryContext;
	query->count = count;
	query->conditions = palloc(count * sizeof(ScanKeyData));
	for (int i = 0; i < count; i++)
	{
		query->conditions[i] = keys[i];
		if (has_keys(&keys[i]))
			query->conditions[i].sk_argument =
				PointerGetDatum(DatumGetArrayTypeP(keys[i].sk_argument));
	}
	return query;
}

static void
turn_to_shape(BfQuery *query, BfSegmentReader *reader, const BfShape *shape)
{
	ListCell *cell;

	query->shape = *shape;
	if (shape->cells > 0 && !bf_shape_layer(shape, &query->layer))
		bf_segment_damaged(reader);

	foreach (cell, query->readings)
	{
		query->reading = lfirst(cell);
		if (query->reading->kind == shape->kind && query->reading->family == shape->family)
			return;
	}
	query->reading = palloc0(sizeof(Reading) + query->count * sizeof(BfHashedKeys *));
	query->reading->kind = shape->kind;
	query->reading->family = shape->family;
	query->readings = lappend(query->readings, query->reading);
}

/* Starts with all of the group's rows as matches. */
static void
turn_to_group(BfQuery *query, BfSegmentReader *reader, const BfGroup *group)
{
	if (memcmp(&query->shape, &group->shape, sizeof(BfShape)) != 0)
		turn_to_shape(query, reader, &group->shape);
	query->cursor.reader = reader;
	query->cursor.array = group->bits;
	query->rows = group->rows;
	query->words = ((size_t) group->rows + 63) / 64;

	if (query->words > query->capacity)
	{
		query->capacity = Max(query->words, 2 * query->capacity);
		query->matches =
			MemoryContextAllocHuge(query->context, 4 * query->capacity * sizeof(uint64));
		query->with_any_key = query->matches + query->capacity;
		query->with_this_key = query->with_any_key + query->capacity;
		query->slice = query->with_this_key + query->capacity;
	}
	for (size_t i = 0; i < query->words; i++)
		query->matches[i] = bf_low_bits(Min(group->rows - i * 64, 64));
}

/* These remove rows from a set, and return whether any is left. */

static bool
keep_rows_with_cell(BfQuery *query, uint64 *set, uint32 cell)
{
	BfBitCursor *cursor = &query->cursor;
	uint64 start = (uint64) cell * query->rows;
	size_t words = query->words;
	uint64 left = 0;

	if (bf_is_dense(&cursor->array))
	{
		const uint8 *slice = bf_dense_read(cursor->reader, &cursor->array, start, query->rows);

		for (size_t i = 0; i < words; i++)
			left |= set[i] &= bf_load_bits(slice, start % 8 + i * 64);
		return left != 0;
	}

	uint64 positions[POSITIONS_PER_READ];
	int count;

	memset(query->slice, 0, words * sizeof(uint64));
	bf_cursor_seek(cursor, start);
	do
	{
		count = bf_cursor_next(cursor, start + query->rows, positions, POSITIONS_PER_READ);
		for (int i = 0; i < count; i++)
		{
			uint64 row = positions[i] - start;

			left |= query->slice[row / 64] |= set[row / 64] & UINT64CONST(1) << row % 64;
		}
	} while (count == POSITIONS_PER_READ);

	if (left != 0)
		memcpy(set, query->slice, words * sizeof(uint64));
	return left != 0;
}

static bool
keep_rows_with_key(BfQuery *query, uint64 *set, BfHash hash)
{
	uint32 cells[BF_MAX_KEY_CELLS];

	CHECK_FOR_INTERRUPTS();
	if (query->shape.cells == 0)
		return false;

	int count = bf_key_cells(&query->shape, &query->layer, hash, cells);

	for (int i = 0; i < count; i++)
		if (!keep_rows_with_cell(query, set, cells[i]))
			return false;
	return true;
}

static bool
keep_matches_with_all(BfQuery *query, const BfHashedKeys *keys)
{
	if (keys->lacks_some)
		return false;
	for (int i = 0; i < keys->count; i++)
		if (!keep_rows_with_key(query, query->matches, keys->hashes[i]))
			return false;
	return true;
}

static bool
keep_matches_with_any(BfQuery *query, const BfHashedKeys *keys)
{
	size_t size = query->words * sizeof(uint64);
	bool has_found = false;

	if (keys->count == 1)
		return keep_rows_with_key(query, query->matches, keys->hashes[0]);

	memset(query->with_any_key, 0, size);
	for (int i = 0; i < keys->count; i++)
	{
		memcpy(query->with_this_key, query->matches, size);
		if (!keep_rows_with_key(query, query->with_this_key, keys->hashes[i]))
			continue;
		has_found = true;
		for (size_t word = 0; word < query->words; word++)
			query->with_any_key[word] |= query->with_this_key[word];
	}
	memcpy(query->matches, query->with_any_key, size);
	return has_found;
}

static bool
apply_condition(BfQuery *query, int number, bool *need_recheck)
{
	const ScanKeyData *condition = &query->conditions[number];
	BfStrategy strategy = condition->sk_strategy;
	BfHashedKeys **keys = &query->reading->keys[number];

	if (query->shape.kind == BF_SHAPE_NULL)
		return (condition->sk_flags & SK_SEARCHNULL) != 0;
	if (!has_keys(condition))
		return (condition->sk_flags & SK_SEARCHNOTNULL) != 0;

	if (*keys == NULL && query->shape.kind != BF_SHAPE_UNSLICED)
		*keys = bf_hash_keys(&query->shape, condition->sk_argument, condition->sk_collation);
	if (*keys == NULL || (*keys)->are_unsuitable)
	{
		*need_recheck |= strategy == BF_CONTAINS_ANY || strategy == BF_CONTAINS_ALL;
		return true;
	}
	if (strategy == BF_CONTAINS_ALL || strategy == BF_MAY_CONTAIN_ALL)
		return keep_matches_with_all(query, *keys);
	return keep_matches_with_any(query, *keys);
}

BfMatches
bf_query_match(BfQuery *query, BfSegmentReader *reader, const BfGroup *group)
{
	MemoryContext caller = MemoryContextSwitchTo(query->context);
	bool need_recheck = false;
	bool has_rows = true;

	turn_to_group(query, reader, group);
	for (int i = 0; i < query->count && has_rows; i++)
		has_rows = apply_condition(query, i, &need_recheck);
	MemoryContextSwitchTo(caller);
	return (BfMatches){has_rows ? query->matches : NULL, need_recheck};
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
	return bf_query_match(bf_query_create(&condition, 1), bf_memory_reader(NULL, &log, bytes),
						  &group)
			   .rows != NULL;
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
