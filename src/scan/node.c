/*
 * Runs the look-ahead scan. It behaves like a sequential scan, but takes the answers of filter
 * conditions from lookahead.c. Where an answer is not known, it evaluates the condition as usual.
 */
#include "postgres.h"

#include "scan/scan.h"

#include "access/tableam.h"
#include "commands/explain.h"
#include "compat.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pages/page.h"
#include "pgstat.h"
#include "scan/lookahead.h"

/*
 * Either one filter condition, or the other clauses between two of them. A row goes through the
 * steps in the order of the plan.
 */
typedef struct Step
{
	ExprState *clauses;
	BfLookahead *ahead; /* NULL for other clauses */
} Step;

/*
 * PostgreSQL's own parallel scan hands out a few blocks at a time, and does not say which come
 * next. To look far ahead, a process must own a long range and know where it ends. So we divide the
 * table ourselves, through this struct in shared memory.
 */
typedef struct SharedScan
{
	BlockNumber blocks;
	int processes;
	pg_atomic_uint32 next_block;
} SharedScan;

/*
 * A process takes an eighth of its fair share of the blocks that are left. So the ranges get
 * shorter toward the end, and the processes finish together.
 */
#define RANGES_PER_PROCESS 8
#define MAX_RANGE_BLOCKS 16384

typedef struct ScanNode
{
	CustomScanState custom;
	int step_count;
	Step *steps;
	SharedScan *shared; /* NULL unless the scan is parallel */

	/* For conditions on named filters, whose answers can change during the scan. */
	bool has_named;
	bool may_wait;
	bool has_begun;
	uint64 epoch;

	/* For a join's test, which comes after the steps. */
	BfJoinFilter *join;
	BfLookahead *join_ahead;
	ParamExecData *answer; /* NULL if rows that fail are dropped */
} ScanNode;

static int
plan_number(const CustomScan *plan, int which)
{
	return list_nth_int(linitial(plan->custom_private), which);
}

static void
add_step(ScanNode *node, List *clauses, BfLookahead *ahead)
{
	if (clauses != NIL)
		node->steps[node->step_count++] = (Step){ExecInitQual(clauses, &node->custom.ss.ps), ahead};
}

static void
build_steps(ScanNode *node, const CustomScan *plan)
{
	PlanState *state = &node->custom.ss.ps;
	List *others = NIL;
	const BfLookahead *last_of_value = NULL;
	ListCell *cell;

	node->steps = palloc(list_length(plan->scan.plan.qual) * sizeof(Step));
	foreach (cell, plan->scan.plan.qual)
	{
		BfCondition condition;
		BfLookahead *ahead;

		if (!bf_match_condition(lfirst(cell), plan->scan.scanrelid, &condition))
		{
			others = lappend(others, lfirst(cell));
			continue;
		}
		add_step(node, others, NULL);
		others = NIL;
		if (condition.is_named)
			ahead = bf_named_lookahead_create(state, &condition);
		else
		{
			ahead = bf_value_lookahead_create(state, &condition);
			ahead->earlier = last_of_value;
			last_of_value = ahead;
		}
		ahead->reads_to_end = plan_number(plan, BF_PLAN_READS_TO_END);
		node->has_named |= condition.is_named;
		add_step(node, list_make1(lfirst(cell)), ahead);
	}
	add_step(node, others, NULL);
	node->may_wait = plan_number(plan, BF_PLAN_MAY_WAIT);
}

static void
begin_join_test(ScanNode *node, const CustomScan *plan, int flags)
{
	PlanState *state = &node->custom.ss.ps;
	Expr *key = linitial(plan->custom_exprs);
	int answer = plan_number(plan, BF_PLAN_ANSWER);

	node->join = bf_join_filter_begin(state, lsecond(plan->custom_private), key, flags);
	node->join_ahead = bf_join_lookahead_create(state, key, node->join);
	node->join_ahead->reads_to_end = plan_number(plan, BF_PLAN_READS_TO_END);
	if (answer != BF_NO_ANSWER)
		node->answer = &state->state->es_param_exec_vals[answer];
}

static void
begin_scan(CustomScanState *custom, EState *estate, int flags)
{
	ScanState *state = &custom->ss;
	const CustomScan *plan = (CustomScan *) state->ps.plan;
	Relation table = state->ss_currentRelation;

	/* The executor set us up for a virtual slot. Do that again for the slot of a heap scan. */
	state->ps.qual = NULL;
	state->ps.subPlan = NIL;
	ExecInitScanTupleSlot(estate, state, RelationGetDescr(table), table_slot_callbacks(table));
	ExecAssignScanProjectionInfo(state);
	if (estate->es_epq_active != NULL)
	{
		state->ps.qual = ExecInitQual(plan->scan.plan.qual, &state->ps);
		return;
	}
	build_steps((ScanNode *) custom, plan);
	if (plan->custom_exprs != NIL)
		begin_join_test((ScanNode *) custom, plan, flags);
}

/*
 * Call this after any other part of the query has run. A probe of a named filter must see the adds
 * that came before it, so what was probed ahead is dropped if there may have been any.
 */
static inline void
drop_stale_verdicts(ScanNode *node, bool may_have_waited)
{
	if (!node->has_named || (node->epoch == bf_epoch && !may_have_waited))
		return;
	node->epoch = bf_epoch;
	for (int i = 0; i < node->step_count && node->has_begun; i++)
		if (node->steps[i].ahead != NULL && node->steps[i].ahead->condition.is_named)
			bf_lookahead_interrupt(node->steps[i].ahead);
}

static inline bool
passes_step(ScanNode *node, const Step *step, HeapScanDesc scan, ExprContext *context, bool forward)
{
	BfVerdict verdict;
	bool passes;

	if (step->ahead == NULL || !forward)
	{
		passes = ExecQual(step->clauses, context);
		drop_stale_verdicts(node, node->may_wait);
		return passes;
	}
	verdict = bf_lookahead_verdict(step->ahead, scan);
	if (likely(verdict != BF_VERDICT_UNKNOWN))
		return verdict == BF_VERDICT_PASS;
	passes = ExecQual(step->clauses, context);
	/* The filter may have come from a subquery, which ran just now and could have added keys. */
	drop_stale_verdicts(node, false);
	if (unlikely(step->ahead->phase == BF_PHASE_WAITING))
		bf_lookahead_start(step->ahead, scan);
	return passes;
}

static inline bool
passes_all_steps(ScanNode *node, HeapScanDesc scan, ExprContext *context, bool forward)
{
	for (int i = 0; i < node->step_count; i++)
		if (!passes_step(node, &node->steps[i], scan, context, forward))
			return false;
	return true;
}

/* Returns whether to keep the row. A scan below a join only ever moves forward. */
static inline bool
make_join_test(ScanNode *node, HeapScanDesc scan)
{
	BfVerdict verdict = bf_lookahead_verdict(node->join_ahead, scan);
	bool may_match = verdict == BF_VERDICT_PASS;

	if (unlikely(verdict == BF_VERDICT_UNKNOWN))
	{
		may_match = bf_join_filter_may_match(node->join);
		if (node->join_ahead->phase == BF_PHASE_WAITING)
			bf_lookahead_start(node->join_ahead, scan);
	}
	if (node->answer == NULL)
		return may_match;
	node->answer->value = BoolGetDatum(may_match);
	return true;
}

/*
 * Skips the rows that the first test is known to reject. Nothing else would be evaluated for them,
 * so they need not be fetched, but the statistics still count them.
 */
static inline void
skip_rejected_rows(ScanNode *node, HeapScanDesc scan)
{
	Relation table = scan->rs_base.rs_rd;
	uint32 skipped = 0;

	if (node->step_count > 0 && node->steps[0].ahead != NULL)
	{
		skipped = bf_lookahead_skip(node->steps[0].ahead, scan);
		InstrCountFiltered1(node, skipped);
	}
	else if (node->step_count == 0 && node->join != NULL && node->answer == NULL)
	{
		skipped = bf_lookahead_skip(node->join_ahead, scan);
		InstrCountFiltered2(node, skipped);
	}
	for (; skipped > 0; skipped--)
		pgstat_count_heap_getnext(table);
}

static void
reset_steps(ScanNode *node)
{
	node->has_begun = false;
	for (int i = 0; i < node->step_count; i++)
		if (node->steps[i].ahead != NULL)
			bf_lookahead_reset(node->steps[i].ahead);
	if (node->join != NULL)
		bf_lookahead_reset(node->join_ahead);
}

static void
limit_to_blocks(TableScanDesc scan, BlockNumber start, BlockNumber end)
{
	table_rescan(scan, NULL);
	heap_setscanlimits(scan, start, end - start);
}

/* In a parallel scan, moves on to the next blocks that no other process has taken. */
static bool
take_blocks(ScanNode *node)
{
	SharedScan *shared = node->shared;
	TableScanDesc scan = node->custom.ss.ss_currentScanDesc;
	BlockNumber start = pg_atomic_read_u32(&shared->next_block);
	BlockNumber end;

	do
	{
		BlockNumber size = (shared->blocks - start) / (RANGES_PER_PROCESS * shared->processes);

		if (start == shared->blocks)
		{
			limit_to_blocks(scan, 0, 0);
			return false;
		}
		end = start + Min(Max(size, 1), MAX_RANGE_BLOCKS);
	} while (!pg_atomic_compare_exchange_u32(&shared->next_block, &start, end));

	limit_to_blocks(scan, start, end);
	for (int i = 0; i < node->step_count; i++)
		if (node->steps[i].ahead != NULL)
			node->steps[i].ahead->end_of_range = end;
	if (node->join != NULL)
		node->join_ahead->end_of_range = end;
	return true;
}

static inline TableScanDesc
heap_scan_of(ScanState *state)
{
	if (unlikely(state->ss_currentScanDesc == NULL))
		state->ss_currentScanDesc =
			table_beginscan(state->ss_currentRelation, state->ps.state->es_snapshot, 0, NULL);
	return state->ss_currentScanDesc;
}

static TupleTableSlot *
fetch_plainly(ScanState *state)
{
	table_scan_getnextslot(heap_scan_of(state), state->ps.state->es_direction,
						   state->ss_ScanTupleSlot);
	return state->ss_ScanTupleSlot;
}

static bool
accept_row(ScanState *state, TupleTableSlot *row)
{
	return true;
}

static TupleTableSlot *
next_row(CustomScanState *custom)
{
	ScanNode *node = (ScanNode *) custom;
	ScanState *state = &custom->ss;
	ExprContext *context = state->ps.ps_ExprContext;
	TupleTableSlot *row = state->ss_ScanTupleSlot;
	ScanDirection direction = state->ps.state->es_direction;
	bool forward = ScanDirectionIsForward(direction);

	/* A row that is tested again after a concurrent update gets a plain scan, without a join's
	 * test. */
	if (unlikely(state->ps.state->es_epq_active != NULL))
		return ExecScan(state, fetch_plainly, accept_row);

	HeapScanDesc scan = (HeapScanDesc) heap_scan_of(state);

	context->ecxt_scantuple = row;
	drop_stale_verdicts(node, node->may_wait);
	node->has_begun = true;
	for (;;)
	{
		ResetExprContext(context);
		if (forward)
			skip_rejected_rows(node, scan);
		if (!table_scan_getnextslot(&scan->rs_base, direction, row))
		{
			if (node->shared != NULL && take_blocks(node))
				continue;
			/* The scans of a thousand partitions must not each keep their memory to the end. */
			reset_steps(node);
			return state->ps.ps_ProjInfo != NULL ? ExecClearTuple(state->ps.ps_ResultTupleSlot)
												 : row;
		}
		if (!passes_all_steps(node, scan, context, forward))
			InstrCountFiltered1(node, 1);
		else if (node->join != NULL && !make_join_test(node, scan))
			InstrCountFiltered2(node, 1);
		else
			return state->ps.ps_ProjInfo != NULL ? ExecProject(state->ps.ps_ProjInfo) : row;
		CHECK_FOR_INTERRUPTS();
	}
}

static void
restart_scan(CustomScanState *custom)
{
	ScanNode *node = (ScanNode *) custom;

	if (node->shared != NULL)
		limit_to_blocks(custom->ss.ss_currentScanDesc, 0, 0);
	else if (custom->ss.ss_currentScanDesc != NULL)
		table_rescan(custom->ss.ss_currentScanDesc, NULL);
	ExecScanReScan(&custom->ss);
	reset_steps(node);
}

static void
end_scan(CustomScanState *custom)
{
	if (custom->ss.ss_currentScanDesc != NULL)
		table_endscan(custom->ss.ss_currentScanDesc);
	if (((ScanNode *) custom)->join != NULL)
		bf_join_filter_end(((ScanNode *) custom)->join);
}

static Size
estimate_shared_scan(CustomScanState *custom, ParallelContext *workers)
{
	return sizeof(SharedScan);
}

static void
join_shared_scan(CustomScanState *custom, shm_toc *contents, void *shared)
{
	TableScanDesc scan = table_beginscan_strat(
		custom->ss.ss_currentRelation, custom->ss.ps.state->es_snapshot, 0, NULL, true, false);

	/* The statistics have counted the scan now, and would count each range as another one. */
	scan->rs_flags &= ~SO_TYPE_SEQSCAN;
	heap_setscanlimits(scan, 0, 0);
	custom->ss.ss_currentScanDesc = scan;
	((ScanNode *) custom)->shared = shared;
}

static void
restart_shared_scan(CustomScanState *custom, ParallelContext *workers, void *memory)
{
	SharedScan *shared = memory;

	shared->blocks = RelationGetNumberOfBlocks(custom->ss.ss_currentRelation);
	shared->processes = workers->nworkers + 1;
	pg_atomic_init_u32(&shared->next_block, 0);
}

static void
begin_shared_scan(CustomScanState *custom, ParallelContext *workers, void *shared)
{
	restart_shared_scan(custom, workers, shared);
	join_shared_scan(custom, workers->toc, shared);
}

static void
explain_scan(CustomScanState *custom, List *ancestors, ExplainState *explain)
{
	const ScanNode *node = (ScanNode *) custom;
	const NodeInstrumentation *counts = custom->ss.ps.instrument;

	/* If the answers are for a gate, it is the gate that reports them. */
	if (node->join != NULL && node->answer == NULL)
		bf_join_filter_explain(node->join, ancestors, explain);

	/* Show an average over the loops, as "Rows Removed by Filter" does. */
	if (explain->analyze && counts != NULL && counts->nloops > 0)
		ExplainPropertyFloat("Keys Tested Ahead", NULL, counts->ntuples2 / counts->nloops, 0,
							 explain);
}

static const CustomExecMethods exec_methods = {
	.CustomName = BF_SCAN_NAME,
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = next_row,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = restart_scan,
	.EstimateDSMCustomScan = estimate_shared_scan,
	.InitializeDSMCustomScan = begin_shared_scan,
	.ReInitializeDSMCustomScan = restart_shared_scan,
	.InitializeWorkerCustomScan = join_shared_scan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_node(CustomScan *plan)
{
	ScanNode *node = palloc0(sizeof(ScanNode));

	NodeSetTag(node, T_CustomScanState);
	node->custom.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods bf_scan_methods = {
	.CustomName = BF_SCAN_NAME,
	.CreateCustomScanState = create_node,
};
