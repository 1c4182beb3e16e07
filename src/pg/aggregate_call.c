#include "postgres.h"

#include "pg/aggregate_call.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"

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

/* A window does not say which of its calls it is working on. */
static Node *
argument_in_window(const WindowAggState *window, Oid function)
{
	Node *argument = NULL;
	ListCell *cell;

	foreach (cell, window->funcs)
	{
		const WindowFunc *call = ((WindowFuncExprState *) lfirst(cell))->wfunc;

		if (call->args == NIL || !is_served_by(call, function))
			continue;
		if (argument != NULL && !equal(argument, linitial(call->args)))
			return NULL;
		argument = linitial(call->args);
	}
	return argument;
}

Node *
bf_first_aggregate_argument(FunctionCallInfo fcinfo)
{
	if (AggCheckCallContext(fcinfo, NULL) == AGG_CONTEXT_WINDOW)
		return argument_in_window((WindowAggState *) fcinfo->context, fcinfo->flinfo->fn_oid);

	Aggref *call = AggGetAggref(fcinfo);

	return call != NULL && call->args != NIL ? (Node *) linitial_node(TargetEntry, call->args)->expr
											 : NULL;
}

const Const *
bf_constant_aggregate_argument(FunctionCallInfo fcinfo)
{
	Node *argument = bf_first_aggregate_argument(fcinfo);

	if (argument == NULL || contain_var_clause(argument))
		return NULL;

	/* A custom plan has the parameters folded in, and a generic one must give the same result. */
	PlannerGlobal statement = {.type = T_PlannerGlobal,
							   .boundParams =
								   ((PlanState *) fcinfo->context)->state->es_param_list_info};
	PlannerInfo query = {.type = T_PlannerInfo, .glob = &statement};

	argument = estimate_expression_value(&query, argument);
	return IsA(argument, Const) ? (Const *) argument : NULL;
}
