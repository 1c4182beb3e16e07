/* Reads the key of any visible row on the page that a heap scan is on, without moving the scan. */
#ifndef BF_SCAN_PEEK_H
#define BF_SCAN_PEEK_H

#include "access/heapam.h"
#include "core/bytes.h"
#include "nodes/execnodes.h"
#include "pg/compat.h"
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

static inline ItemId
bf_visible_item(HeapScanDesc scan, Page page, int row)
{
	return PageGetItemId(page, scan->rs_vistuples[row]);
}

/* Prefetches a row. The CPU would not do it, because rows lie backward from the page's end. */
static inline void
bf_peek_prefetch(HeapScanDesc scan, Page page, int row)
{
	const char *tuple = (const char *) PageGetItem(page, bf_visible_item(scan, page, row));

	bf_prefetch(tuple);
	bf_prefetch(tuple + BF_CACHE_LINE);
}

/*
 * Reads the key of the page's visible row number `row`. The scan's pin keeps the rows in place.
 * Returns false for a key that is NULL, or that is toasted and so costly to read. The value is
 * valid until the next call.
 */
BF_INLINE bool
bf_peek_key(BfPeek *peek, HeapScanDesc scan, Page page, int row, Datum *key)
{
	ItemId item = bf_visible_item(scan, page, row);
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
