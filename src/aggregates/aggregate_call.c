/* Finds the aggregate's call in the running plan, and examines its first argument. */
#include "postgres.h"

#include "aggregates/aggregate_call.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "aggregates/invariant.h"
#include "keys/parameter.h"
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

/* Returns the first argument of each call that we may be serving, or NIL if that is unknown. */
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

bool
bf_aggregate_argument_can_vary(FunctionCallInfo fcinfo)
{
	List *arguments = candidate_arguments(fcinfo);

	return arguments == NIL || !bf_is_invariant((Node *) arguments, (PlanState *) fcinfo->context);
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

bool
bf_is_address_of_constant(FunctionCallInfo fcinfo, Datum datum)
{
	List *arguments = candidate_arguments(fcinfo);
	ListCell *cell;

	foreach (cell, arguments)
		if (address_of_constant(lfirst(cell), ((PlanState *) fcinfo->context)->state) == datum)
			return true;
	return false;
}

const Const *
bf_constant_aggregate_argument(FunctionCallInfo fcinfo)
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
