/* Reads the key of a row that a heap scan has yet to reach, without moving the scan. */
#ifndef BF_SCAN_PEEK_H
#define BF_SCAN_PEEK_H

#include "access/heapam.h"
#include "core/bytes.h"
#include "nodes/execnodes.h"
#include "compat.h"
#include "storage/bufmgr.h"

typedef struct BfPeek
{
	TupleDesc columns;

	/* For a key that is a column. */
	AttrNumber column;
	bool is_varlena;

	/* For a key that is computed. */
	ExprState *expression;
	ExprContext *context;
} BfPeek;

void bf_peek_init(BfPeek *peek, ScanState *node, Expr *key);

bool bf_peek_computed_key(BfPeek *peek, HeapTuple tuple, Datum *key);

/* Lists the rows of a pinned page that the scan will see, from `first` on, and returns how many. */
int bf_peek_visible_rows(HeapScanDesc scan, Buffer buffer, OffsetNumber first, OffsetNumber *rows);

/*
 * Call this before reading rows[next], and it prefetches a later row. The CPU would not do that,
 * because rows lie backward from the page's end.
 */
BF_INLINE void
bf_peek_prefetch(Page page, const OffsetNumber *rows, int count, int next)
{
	const int distance = 6;

	if (next + distance >= count)
		return;

	const char *tuple =
		(const char *) PageGetItem(page, PageGetItemId(page, rows[next + distance]));

	bf_prefetch(tuple);
	bf_prefetch(tuple + BF_CACHE_LINE);
}

/*
 * Reads the key of a visible row. The caller's pin on the page keeps the rows in place. Returns
 * false for a key that is NULL, or that is toasted and so costly to read. The value is valid until
 * the next call.
 */
BF_INLINE bool
bf_peek_key(BfPeek *peek, Page page, OffsetNumber row, Datum *key)
{
	ItemId item = PageGetItemId(page, row);
	HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
						   .t_data = (HeapTupleHeader) PageGetItem(page, item)};
	bool is_null;

	if (peek->expression != NULL)
		return bf_peek_computed_key(peek, &tuple, key);
	*key = heap_getattr(&tuple, peek->column, peek->columns, &is_null);
	return !is_null && !(peek->is_varlena && (VARATT_IS_EXTERNAL(DatumGetPointer(*key)) ||
											  VARATT_IS_COMPRESSED(DatumGetPointer(*key))));
}

#endif
