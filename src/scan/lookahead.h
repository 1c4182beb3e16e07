/*
 * Works out one filter condition in advance, and keeps a verdict for each remaining row of the heap
 * page that a scan is on. value_lookahead.c and named_lookahead.c do the probing.
 *
 * This must never change a query's result or its errors. So nothing is read ahead until the
 * condition itself has given one answer: any error that does not depend on the row is then raised
 * by the SQL function, at the usual moment. A key is also left to that function if reading it could
 * fail or go to disk.
 */
#ifndef BF_SCAN_LOOKAHEAD_H
#define BF_SCAN_LOOKAHEAD_H

#include "access/heapam.h"
#include "compat.h"
#include "keys/keys.h"
#include "keys_index/join_filter.h"
#include "nodes/execnodes.h"
#include "scan/condition.h"
#include "storage/bufmgr.h"
#include "value/probe.h"

/* Reads the key of a row that the scan has yet to reach, without moving the scan. */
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

bool bf_peek_computed_key(BfPeek *peek, HeapTuple tuple, Datum *key);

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

typedef enum BfVerdict
{
	BF_VERDICT_UNKNOWN = 0,
	BF_VERDICT_PASS,
	BF_VERDICT_REJECT,
} BfVerdict;

typedef enum BfLookaheadPhase
{
	BF_PHASE_WAITING, /* for the condition itself to answer */
	BF_PHASE_ACTIVE,
	BF_PHASE_DECLINED, /* these keys cannot be read ahead for this filter */
} BfLookaheadPhase;

typedef struct BfLookahead BfLookahead;

/* What differs between a value and a named filter. */
typedef struct BfLookaheadMethods
{
	/* Takes the filter or its name, in scan_memory. Returns false to decline. */
	bool (*start)(BfLookahead *ahead, Datum filter);

	/*
	 * Fills in the verdicts that it can, from the scan's row on. `reached` rows of the last page
	 * came as far as this condition. Unless `is_worthwhile`, it should probe nothing new.
	 */
	void (*judge_page)(BfLookahead *ahead, HeapScanDesc scan, uint32 reached, bool is_worthwhile);
} BfLookaheadMethods;

struct BfLookahead
{
	const BfLookaheadMethods *methods;
	PlanState *node;
	BfCondition condition;
	const BfLookahead *earlier; /* one that rows meet before this, and whose rejections are final */
	bool reads_to_end;          /* nothing has suggested that the scan may stop or pause early */
	BlockNumber end_of_range;   /* in a parallel scan, other processes have the blocks from here */

	BfLookaheadPhase phase;
	int rows_to_wait;          /* how many more rows the condition answers before we start */
	MemoryContext scan_memory; /* is reset when the look-ahead starts over */
	ExprState *filter_expression;
	BfPeek peek;
	BfKeyReader reader;

	/* How many rows of recent pages could have reached this condition, and how many did. */
	uint32 recent_offered;
	uint32 recent_reached;
	uint32 reached_on_page;

	BlockNumber block;
	uint8 verdicts[MaxHeapTuplesPerPage]; /* for `block`, by position among its visible rows */
};

/* For bf_contains and its operators, and for bf.exists. */
BfLookahead *bf_value_lookahead_create(PlanState *node, const BfCondition *condition);
BfLookahead *bf_named_lookahead_create(PlanState *node, const BfCondition *condition);

/* For the test of a join. */
BfLookahead *bf_join_lookahead_create(PlanState *node, Expr *key, BfJoinFilter *filter);

/* Allocates `size` zeroed bytes, which begin with the BfLookahead. */
void *bf_lookahead_create(size_t size, const BfLookaheadMethods *methods, PlanState *node,
						  const BfCondition *condition);

/* Forgets the filter and all verdicts, because a rescan may bring a different filter. */
void bf_lookahead_reset(BfLookahead *ahead);

/* Does the same because the filter may have changed, and waits a while before it starts again. */
void bf_lookahead_interrupt(BfLookahead *ahead);

/* Call this after the condition itself has been evaluated for the scan's current row. */
void bf_lookahead_start(BfLookahead *ahead, HeapScanDesc scan);

void bf_lookahead_enter_page(BfLookahead *ahead, HeapScanDesc scan);

/* Gives the verdicts for the rest of the page from a filter in memory. Returns the keys tested. */
int bf_lookahead_probe_page(BfLookahead *ahead, HeapScanDesc scan, BfBatchProbe *batch);

static inline void
bf_lookahead_give_verdict(BfLookahead *ahead, uint32 row, bool found)
{
	ahead->verdicts[row] = found != ahead->condition.negated ? BF_VERDICT_PASS : BF_VERDICT_REJECT;
}

/* The answer for the scan's current row, which has passed every earlier clause. */
static inline BfVerdict
bf_lookahead_verdict(BfLookahead *ahead, HeapScanDesc scan)
{
	if (unlikely(ahead->block != scan->rs_cblock))
	{
		if (ahead->phase != BF_PHASE_ACTIVE)
			return BF_VERDICT_UNKNOWN;
		bf_lookahead_enter_page(ahead, scan);
	}
	ahead->reached_on_page++;
	return ahead->verdicts[scan->rs_cindex];
}

/* Moves a forward scan past the rows that are known to be rejected next, and counts them. */
static inline uint32
bf_lookahead_skip(BfLookahead *ahead, HeapScanDesc scan)
{
	uint32 first = scan->rs_cindex + 1;
	uint32 next = first;

	if (!scan->rs_inited || ahead->block != scan->rs_cblock)
		return 0;
	while (next < (uint32) scan->rs_ntuples && ahead->verdicts[next] == BF_VERDICT_REJECT)
		next++;
	scan->rs_cindex = next - 1;
	ahead->reached_on_page += next - first;
	return next - first;
}

#endif
