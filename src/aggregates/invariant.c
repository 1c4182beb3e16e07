/* Follows each column of an expression down the plan, looking for a node that gives one row. */
#include "postgres.h"

#include "aggregates/invariant.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

static bool
gives_at_most_one_row(const Plan *plan)
{
	if (IsA(plan, Agg))
		return ((const Agg *) plan)->aggstrategy == AGG_PLAIN &&
			   ((const Agg *) plan)->groupingSets == NIL;
	if (IsA(plan, Limit))
	{
		const Limit *limit = (const Limit *) plan;
		const Const *count = (const Const *) limit->limitCount;

		return limit->limitOption == LIMIT_OPTION_COUNT && count != NULL && IsA(count, Const) &&
			   !count->constisnull && DatumGetInt64(count->constvalue) == 1;
	}
	return IsA(plan, Result) && outerPlan(plan) == NULL;
}

/* Whether a join may put NULL in place of its outer side's columns. */
static bool
pads_outer_side(const Plan *plan)
{
	if (!IsA(plan, HashJoin) && !IsA(plan, MergeJoin))
		return false;

	JoinType type = ((const Join *) plan)->jointype;

	return type != JOIN_INNER && type != JOIN_LEFT && type != JOIN_SEMI && type != JOIN_ANTI;
}

/*
 * Whether a nested loop sees the same inner rows for every outer row. It normally runs its inner
 * side again each time, but Material and CTE scans replay the rows that they have stored.
 */
static bool
replays_inner_side(const PlanState *node)
{
	if (!IsA(node, NestLoopState))
		return false;

	const NestLoop *loop = (const NestLoop *) node->plan;
	bool pads_some_rows = loop->join.jointype != JOIN_INNER && loop->join.joinqual != NIL;

	return loop->nestParams == NIL && !pads_some_rows &&
		   (IsA(innerPlanState(node), MaterialState) || IsA(innerPlanState(node), CteScanState));
}

/*
 * Returns the child node that a column comes from. Returns NULL if the child may run more than once
 * during a scan of `node`, or if an outer join may replace the column with NULL on some rows.
 */
static PlanState *
source_of(const Var *column, PlanState *node)
{
	if (IsA(node, SubqueryScanState))
		return ((SubqueryScanState *) node)->subplan;
	if (IsA(node, CteScanState))
		return ((CteScanState *) node)->cteplanstate;
	if (column->varno == OUTER_VAR && !pads_outer_side(node->plan))
		return outerPlanState(node);
	if (column->varno == INNER_VAR && replays_inner_side(node))
		return innerPlanState(node);
	return NULL;
}

static bool
is_invariant_column(const Var *column, PlanState *node)
{
	PlanState *source = source_of(column, node);

	if (source == NULL || column->varattno <= 0)
		return false;
	if (gives_at_most_one_row(source->plan))
		return true;

	switch (nodeTag(source->plan))
	{
		case T_NestLoop:
		case T_HashJoin:
		case T_MergeJoin:
		case T_Material:
		case T_Result:
		case T_SubqueryScan:
		case T_CteScan:
			return bf_is_invariant(
				(Node *) get_tle_by_resno(source->plan->targetlist, column->varattno)->expr,
				source);
		default:
			return false;
	}
}

static bool
has_varying_input(Node *expression, void *node)
{
	if (expression == NULL)
		return false;
	if (IsA(expression, Var))
		return !is_invariant_column((Var *) expression, node);

	/* A subquery that runs only once appears as a parameter, and not as a SubPlan. */
	return IsA(expression, SubPlan) || expression_tree_walker(expression, has_varying_input, node);
}

bool
bf_is_invariant(Node *expression, PlanState *node)
{
	check_stack_depth();

	/* Even a stable function can change its result, if the query changes a setting. */
	return !has_varying_input(expression, node) && !contain_mutable_functions(expression);
}
