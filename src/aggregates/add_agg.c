/*
 * bf_add_agg(f, key) adds to the filter of a group's first row. The keys of a different filter on a
 * later row would be lost, so every row's filter is compared with the first. For a stored filter,
 * comparing the TOAST pointers is enough. Comparing a large one in memory would be slow, so we look
 * in the running plan for proof that it cannot differ.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "aggregates/aggregate.h"
#include "catalog/pg_aggregate.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "parameter.h"
#include "parser/parsetree.h"
#include "utils/datum.h"
#include "utils/syscache.h"

/*
 * Besides constants and parameters, we can prove that a column of a one-row subquery in a join has
 * one value for all rows, as in
 *
 *     SELECT bf_add_agg(f, url) FROM (SELECT bf_union_agg(f) AS f FROM days) week, visits
 *
 * To do so we follow each column down the plan, looking for a node that gives one row.
 */
static bool is_invariant(Node *expression, PlanState *node);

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
			return is_invariant(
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

/*
 * Whether the expression, which `node` evaluates, keeps its value during one scan of that node.
 * False if in doubt. It may be a list of expressions.
 */
static bool
is_invariant(Node *expression, PlanState *node)
{
	check_stack_depth();

	/* Even a stable function can change its result, if the query changes a setting. */
	return !has_varying_input(expression, node) && !contain_mutable_functions(expression);
}

static bool
is_served_by(const WindowFunc *call, Oid function)
{
	HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->winfnoid));

	if (!HeapTupleIsValid(row))
		return false;

	Form_pg_aggregate aggregate = (Form_pg_aggregate) GETSTRUCT(row);
	bool served = aggregate->aggtransfn == function || aggregate->aggfinalfn == function;

	ReleaseSysCache(row);
	return served;
}

/*
 * A window does not tell a support function which of its calls it is serving. So this returns the
 * first argument of each call that we may be serving, or NIL if that is unknown.
 */
static List *
candidate_arguments(FunctionCallInfo fcinfo)
{
	List *arguments = NIL;
	ListCell *cell;

	if (AggCheckCallContext(fcinfo, NULL) != AGG_CONTEXT_WINDOW)
	{
		Aggref *call = AggGetAggref(fcinfo);

		if (call == NULL || call->args == NIL)
			return NIL;
		return list_make1(linitial_node(TargetEntry, call->args)->expr);
	}
	foreach (cell, ((WindowAggState *) fcinfo->context)->funcs)
	{
		const WindowFunc *call = ((WindowFuncExprState *) lfirst(cell))->wfunc;

		if (call->args != NIL && is_served_by(call, fcinfo->flinfo->fn_oid))
			arguments = list_append_unique(arguments, linitial(call->args));
	}
	return arguments;
}

/* Returns false only if the filter is certain to be the same on all rows of a group. */
static bool
filter_can_vary(FunctionCallInfo fcinfo)
{
	List *arguments = candidate_arguments(fcinfo);

	return arguments == NIL || !is_invariant((Node *) arguments, (PlanState *) fcinfo->context);
}

/*
 * Returns the datum of a constant or a parameter, or 0. Nothing is evaluated, so the result is also
 * 0 for a subquery that has not run yet.
 */
static Datum
address_of_constant(Node *argument, const EState *executor)
{
	if (IsA(argument, RelabelType))
		argument = (Node *) ((RelabelType *) argument)->arg;
	if (IsA(argument, Const))
		return ((Const *) argument)->constvalue;
	if (!IsA(argument, Param))
		return 0;

	const Param *parameter = (Param *) argument;

	if (parameter->paramkind == PARAM_EXTERN)
		return bf_statement_parameter(executor->es_param_list_info, parameter->paramid).value;

	const ParamExecData *result = &executor->es_param_exec_vals[parameter->paramid];

	return result->execPlan == NULL && !result->isnull ? result->value : 0;
}

/*
 * Whether the datum points at a constant or parameter that is the first argument of such a call. No
 * other value can appear at that address during the group, so the address identifies the value.
 */
static bool
is_address_of_constant(FunctionCallInfo fcinfo, Datum datum)
{
	List *arguments = candidate_arguments(fcinfo);
	ListCell *cell;

	foreach (cell, arguments)
		if (address_of_constant(lfirst(cell), ((PlanState *) fcinfo->context)->state) == datum)
			return true;
	return false;
}

/* Returns the filter if it depends only on constants and parameters, or else NULL. */
static const Const *
constant_filter(FunctionCallInfo fcinfo)
{
	List *arguments = candidate_arguments(fcinfo);

	if (list_length(arguments) != 1 || contain_var_clause(linitial(arguments)))
		return NULL;

	/* Fold in the statement's parameters, so that a generic plan behaves like a custom one. */
	PlannerGlobal statement = {.type = T_PlannerGlobal,
							   .boundParams =
								   ((PlanState *) fcinfo->context)->state->es_param_list_info};
	PlannerInfo query = {.type = T_PlannerInfo, .glob = &statement};
	Node *argument = estimate_expression_value(&query, linitial(arguments));

	return IsA(argument, Const) ? (Const *) argument : NULL;
}

typedef struct AddState
{
	BfAdder adder;
	Datum original; /* a copy of the filter as it was last passed, or 0 if it cannot vary */
	Datum constant; /* an address that holds that filter throughout the group, or 0 */
} AddState;

static Datum
copy_for_group(FunctionCallInfo fcinfo, Datum filter)
{
	MemoryContext caller = MemoryContextSwitchTo(bf_aggregate_context(fcinfo));
	Datum copy = datumCopy(filter, false, -1);

	MemoryContextSwitchTo(caller);
	return copy;
}

static void
check_same_filter(FunctionCallInfo fcinfo, AddState *state, Datum filter)
{
	/* A pointer to an expanded value says nothing about what the value holds now. */
	if (bf_expanded_value(filter) != NULL)
		filter = PointerGetDatum(PG_DETOAST_DATUM(filter));
	if (likely(datumIsEqual(filter, state->original, false, -1)))
		return;

	/* It may be the same filter in another form. If so, expect that form on the next rows. */
	if (bf_compare_datums(filter, state->original) != 0)
		bf_refuse_aggregate_parameter("the filter", false);
	pfree(DatumGetPointer(state->original));
	state->original = copy_for_group(fcinfo, filter);
}

static AddState *
new_state(FunctionCallInfo fcinfo, Datum filter)
{
	MemoryContext context = bf_aggregate_context(fcinfo);
	AddState *state = MemoryContextAllocZero(context, sizeof(AddState));

	bf_adder_init(&state->adder, bf_value_copy_datum(filter, context));
	if (filter_can_vary(fcinfo))
	{
		state->original = copy_for_group(fcinfo, filter);
		if (is_address_of_constant(fcinfo, filter))
			state->constant = filter;
	}
	return state;
}

PG_FUNCTION_INFO_V1(bf_add_agg_transition);
Datum
bf_add_agg_transition(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 2, BF_ONE_KEY);

	if (PG_ARGISNULL(1))
		bf_refuse_null_filter();

	Datum filter = PG_GETARG_DATUM(1);
	AddState *state =
		PG_ARGISNULL(0) ? new_state(fcinfo, filter) : (AddState *) PG_GETARG_POINTER(0);

	if (state->original != 0 && filter != state->constant && !PG_ARGISNULL(0))
		check_same_filter(fcinfo, state, filter);
	if (!PG_ARGISNULL(2))
		bf_adder_add(&state->adder, reader, PG_GETARG_DATUM(2));
	PG_RETURN_POINTER(state);
}

/* With no rows, we were never passed the filter. If it is a constant, the plan has it. */
static Datum
filter_without_rows(FunctionCallInfo fcinfo)
{
	const Const *filter = constant_filter(fcinfo);

	if (filter == NULL)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("bf_add_agg got no rows, so it never saw its filter"),
				errhint("Use bf_add_all(f, ARRAY(SELECT ...)), which also works for no rows."));
	if (filter->constisnull)
		bf_refuse_null_filter();
	return bf_flat_datum(bf_detoast_filter(filter->constvalue));
}

PG_FUNCTION_INFO_V1(bf_add_agg_final);
Datum
bf_add_agg_final(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		return filter_without_rows(fcinfo);
	return bf_finish_adding(fcinfo, &((AddState *) PG_GETARG_POINTER(0))->adder);
}
