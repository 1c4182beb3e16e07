#include "postgres.h"

#include "scan/lookahead.h"

#include "executor/executor.h"
#include "utils/memutils.h"

/* If interruptions come more often than this, most answers would be thrown away unused. */
#define CALM_ROWS 64

/* A key that is an expression is computed in a slot of its own, so as not to disturb the scan. */
static void
init_peek(BfPeek *peek, ScanState *node, Expr *key)
{
	*peek = (BfPeek){.columns = RelationGetDescr(node->ss_currentRelation)};
	while (IsA(key, RelabelType))
		key = ((RelabelType *) key)->arg;
	if (IsA(key, Var))
	{
		peek->column = ((Var *) key)->varattno;
		peek->is_varlena = TupleDescAttr(peek->columns, peek->column - 1)->attlen == -1;
		return;
	}
	peek->expression = ExecInitExpr(key, NULL);
	peek->context = CreateExprContext(node->ps.state);
	peek->context->ecxt_scantuple =
		ExecInitExtraTupleSlot(node->ps.state, peek->columns, &TTSOpsHeapTuple);
}

bool
bf_peek_computed_key(BfPeek *peek, HeapTuple tuple, Datum *key)
{
	bool is_null;

	if (HeapTupleHasExternal(tuple))
		return false;
	ResetExprContext(peek->context);
	ExecStoreHeapTuple(tuple, peek->context->ecxt_scantuple, false);
	*key = ExecEvalExprSwitchContext(peek->expression, peek->context, &is_null);
	ExecClearTuple(peek->context->ecxt_scantuple);
	return !is_null;
}

void *
bf_lookahead_create(size_t size, const BfLookaheadMethods *methods, PlanState *node,
					const BfCondition *condition)
{
	BfLookahead *ahead = palloc0(size);

	ahead->methods = methods;
	ahead->node = node;
	ahead->condition = *condition;
	ahead->end_of_range = InvalidBlockNumber;
	ahead->scan_memory =
		AllocSetContextCreate(CurrentMemoryContext, "bloomfilter scan", ALLOCSET_SMALL_SIZES);
	ahead->filter_expression = ExecInitExpr(condition->filter, NULL);
	init_peek(&ahead->peek, (ScanState *) node, condition->key);
	bf_lookahead_reset(ahead);
	return ahead;
}

void
bf_lookahead_reset(BfLookahead *ahead)
{
	MemoryContextReset(ahead->scan_memory);
	ahead->phase = BF_PHASE_WAITING;
	ahead->rows_to_wait = 0;
	ahead->block = InvalidBlockNumber;
	ahead->recent_offered = ahead->recent_reached = ahead->reached_on_page = 0;
}

void
bf_lookahead_interrupt(BfLookahead *ahead)
{
	if (ahead->phase != BF_PHASE_WAITING)
		bf_lookahead_reset(ahead);
	ahead->rows_to_wait = CALM_ROWS;
	ahead->reads_to_end = false;
}

void
bf_lookahead_start(BfLookahead *ahead, HeapScanDesc scan)
{
	Datum key;
	bool is_null = false;

	if (ahead->rows_to_wait > 0)
	{
		ahead->rows_to_wait--;
		return;
	}
	if (!(scan->rs_base.rs_flags & SO_ALLOW_PAGEMODE))
		return;
	/*
	 * The function is not called for a NULL key, so it has not yet had a chance to raise its
	 * errors.
	 */
	if (!bf_peek_key(&ahead->peek, BufferGetPage(scan->rs_cbuf),
					 scan->rs_vistuples[scan->rs_cindex], &key))
		return;

	MemoryContext caller = MemoryContextSwitchTo(ahead->scan_memory);
	Datum filter =
		ahead->filter_expression == NULL
			? 0
			: ExecEvalExpr(ahead->filter_expression, ahead->node->ps_ExprContext, &is_null);

	ahead->phase = BF_PHASE_DECLINED;
	if (!is_null)
	{
		bf_key_reader_init_expression(&ahead->reader, ahead->condition.key);
		if (ahead->methods->start(ahead, filter))
			ahead->phase = BF_PHASE_ACTIVE;
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Starts a page's verdicts by copying the rejections of the condition before this one. Returns how
 * many rows are left to judge.
 */
static uint32
clear_verdicts(BfLookahead *ahead, HeapScanDesc scan)
{
	const BfLookahead *earlier = ahead->earlier;
	uint32 left = scan->rs_ntuples - scan->rs_cindex;

	ahead->block = scan->rs_cblock;
	memset(ahead->verdicts, BF_VERDICT_UNKNOWN, scan->rs_ntuples);
	if (earlier == NULL || earlier->block != ahead->block)
		return left;
	for (int row = scan->rs_cindex; row < (int) scan->rs_ntuples; row++)
	{
		if (earlier->verdicts[row] == BF_VERDICT_REJECT)
		{
			ahead->verdicts[row] = BF_VERDICT_REJECT;
			left--;
		}
	}
	return left;
}

/*
 * Whether most recent rows reached this condition. If other clauses remove most rows first, hashing
 * their keys in advance is wasted work.
 */
static bool
do_most_rows_arrive(BfLookahead *ahead, uint32 offered)
{
	uint32 reached = ahead->recent_reached + ahead->reached_on_page;
	bool most = reached * 2 >= ahead->recent_offered;

	/* Each page counts for a little less than the next, so the answer follows the data. */
	ahead->recent_reached = reached - reached / 8;
	ahead->recent_offered += offered - ahead->recent_offered / 8;
	ahead->reached_on_page = 0;
	return most;
}

void
bf_lookahead_enter_page(BfLookahead *ahead, HeapScanDesc scan)
{
	MemoryContext caller =
		MemoryContextSwitchTo(ahead->node->ps_ExprContext->ecxt_per_tuple_memory);
	uint32 reached = ahead->reached_on_page;
	bool is_worthwhile = do_most_rows_arrive(ahead, clear_verdicts(ahead, scan));

	ahead->methods->judge_page(ahead, scan, reached, is_worthwhile);
	MemoryContextSwitchTo(caller);
}
