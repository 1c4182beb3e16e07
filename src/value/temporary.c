#include "postgres.h"

#include "value/temporary.h"

#include "access/detoast.h"
#include "catalog/namespace.h"
#include "compat.h"
#include "executor/executor.h"
#include "executor/nodeSubplan.h"
#include "nodes/nodeFuncs.h"
#include "parameter.h"
#include "utils/lsyscache.h"

/* A Gather or Gather Merge node that sends the results of subqueries to its workers. */
typedef struct WatchedGather
{
	dlist_node link;
	PlanState *node;
	ExecProcNodeMtd next_row; /* the node's own method */
	const bool *has_started;
	Bitmapset *sent;          /* the numbers of the parameters with those results */
	struct varlena **fetched; /* for each parameter, our latest copy of its value */
	MemoryContextCallback on_query_end;
} WatchedGather;

static dlist_head watched_gathers = DLIST_STATIC_INIT(watched_gathers);

static bool
is_in_temporary_table(Datum value, Oid type)
{
	struct varatt_external pointer;

	if (get_typlen(type) != -1 || !VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
		return false;
	VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(value));
	return isTempToastNamespace(get_rel_namespace(pointer.va_toastrelid));
}

/* A compressed value stays compressed, so there is less to send. */
static struct varlena *
fetch_for_query(Datum value, const EState *executor)
{
	MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
	struct varlena *copy = detoast_external_attr((struct varlena *) DatumGetPointer(value));

	MemoryContextSwitchTo(caller);
	return copy;
}

/* Fetches the values of $1 and the like. The list belongs to the caller, so we change a copy. */
static void
fetch_statement_parameters(EState *executor)
{
	ParamListInfo given = executor->es_param_list_info;

	if (given == NULL)
		return;

	ParamListInfo copy = makeParamList(given->numParams);

	for (int i = 0; i < given->numParams; i++)
	{
		ParamExternData *parameter = &copy->params[i];

		*parameter = bf_statement_parameter(given, i + 1);
		if (!parameter->isnull && is_in_temporary_table(parameter->value, parameter->ptype))
		{
			parameter->value = PointerGetDatum(fetch_for_query(parameter->value, executor));
			executor->es_param_list_info = copy;
		}
	}
}

static void
fetch_subquery_results(WatchedGather *gather)
{
	EState *executor = gather->node->state;
	int number = -1;

	/* The node is about to run these subqueries anyway. */
	ExecSetParamPlanMulti(gather->sent, GetPerTupleExprContext(executor));
	while ((number = bms_next_member(gather->sent, number)) >= 0)
	{
		ParamExecData *result = &executor->es_param_exec_vals[number];
		Oid type = list_nth_oid(executor->es_plannedstmt->paramExecTypes, number);

		if (result->isnull || !is_in_temporary_table(result->value, type))
			continue;

		/* An earlier copy is no longer in use, because the subquery has run again since then. */
		if (gather->fetched[number] != NULL)
			pfree(gather->fetched[number]);
		gather->fetched[number] = fetch_for_query(result->value, executor);
		result->value = PointerGetDatum(gather->fetched[number]);
	}
}

static WatchedGather *
find_watched(const PlanState *node)
{
	dlist_iter at;

	dlist_foreach (at, &watched_gathers)
	{
		WatchedGather *gather = dlist_container(WatchedGather, link, at.cur);

		if (gather->node == node)
			return gather;
	}
	return NULL;
}

/*
 * Wraps a Gather node's method. The node starts its workers when it is asked for its first row, and
 * again after each rescan, so those are the moments to fetch.
 */
static TupleTableSlot *
next_gathered_row(PlanState *node)
{
	WatchedGather *gather = find_watched(node);

	if (!*gather->has_started && node->state->es_use_parallel_mode)
		fetch_subquery_results(gather);
	return gather->next_row(node);
}

static void
stop_watching(void *gather)
{
	dlist_delete(&((WatchedGather *) gather)->link);
}

static void
watch(PlanState *node, Bitmapset *sent, const bool *has_started)
{
	if (bms_is_empty(sent) || find_watched(node) != NULL)
		return;

	int parameter_count = list_length(node->state->es_plannedstmt->paramExecTypes);
	WatchedGather *gather = palloc(sizeof(WatchedGather));

	*gather = (WatchedGather){.node = node,
							  .next_row = node->ExecProcNodeReal,
							  .has_started = has_started,
							  .sent = sent,
							  .fetched = palloc0(parameter_count * sizeof(struct varlena *)),
							  .on_query_end = {.func = stop_watching, .arg = gather}};
	dlist_push_head(&watched_gathers, &gather->link);
	MemoryContextRegisterResetCallback(node->state->es_query_cxt, &gather->on_query_end);
	ExecSetExecProcNode(node, next_gathered_row);
}

static bool
watch_gathers(PlanState *node, void *unused)
{
	if (IsA(node, GatherState))
		watch(node, ((Gather *) node->plan)->initParam, &((GatherState *) node)->initialized);
	else if (IsA(node, GatherMergeState))
		watch(node, ((GatherMerge *) node->plan)->initParam,
			  &((GatherMergeState *) node)->initialized);
	return planstate_tree_walker(node, watch_gathers, NULL);
}

void
bf_fetch_temporary_values(QueryDesc *query)
{
	Oid schema;
	Oid toast_schema;

	GetTempNamespaceState(&schema, &toast_schema);
	if (!OidIsValid(toast_schema))
		return;
	fetch_statement_parameters(query->estate);
	watch_gathers(query->planstate, NULL);
}
