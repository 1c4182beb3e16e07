/*
 * Helps the planner with bf.exists: it estimates how many rows pass, and lets workers run the call.
 *
 * bf.exists must be PARALLEL RESTRICTED, because a worker cannot read a temporary filter. But if
 * the name is a constant, we can see while planning that the filter is not temporary. We then
 * replace the call by bf.parallel_exists, which is the same C function but PARALLEL SAFE.
 */
#include "postgres.h"

#include "named/functions/planner.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "compat.h"
#include "named/functions/open.h"
#include "keys_index/open.h"
#include "named/functions/name.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"
#include "value/functions/planner_support.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/syscache.h"
#include "fmgr.h"

/*
 * The names of filters that parallel plans use. Each is kept as the hash by which PostgreSQL would
 * announce a new temporary relation of that name.
 */
static List *watched_names = NIL;

static void
replan_if_watched(Datum argument, int cache, uint32 hash)
{
	/* A hash of 0 means that anything may have changed. */
	if (hash == 0 || list_member_oid(watched_names, hash))
		ResetPlanCache();
}

/*
 * A temporary filter of the same name would hide this one. PostgreSQL keeps its plans in such a
 * case, but bf.exists looks its name up each time, and so would have the workers try to read it.
 * If there is no temporary schema yet, creating one discards the plans anyway.
 */
static void
watch_for_temporary(Oid filter)
{
	Oid schema;
	Oid toast_schema;
	NameData name;

	GetTempNamespaceState(&schema, &toast_schema);
	if (!OidIsValid(schema))
		return;
	if (watched_names == NIL)
		CacheRegisterSyscacheCallback(RELNAMENSP, replan_if_watched, 0);

	const char *relation = get_rel_name(filter);

	namestrcpy(&name, relation != NULL ? relation : "");

	uint32 hash = GetSysCacheHashValue2(RELNAMENSP, NameGetDatum(&name), ObjectIdGetDatum(schema));
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	watched_names = list_append_unique_oid(watched_names, hash);
	MemoryContextSwitchTo(caller);
}

/* Returns the relation that a constant names, or InvalidOid. */
static Oid
relation_named(const Node *name)
{
	if (!IsA(name, Const) || ((const Const *) name)->constisnull)
		return InvalidOid;
	return bf_peek_at_name(DatumGetTextPP(((const Const *) name)->constvalue));
}

static bool
may_execute(Oid function)
{
	return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
}

static Oid
parallel_twin_of(Oid function)
{
	Oid *types;
	int count;

	get_func_signature(function, &types, &count);
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("parallel_exists"),
						   PointerGetDatum(buildoidvector(types, count)),
						   ObjectIdGetDatum(get_func_namespace(function)));
}

/*
 * A plan's list of relations also has every table that the query reads or merely names. So a filter
 * is recorded a second time, as a dependency on its catalog row, which PostgreSQL itself never
 * does.
 */
static PlanInvalItem
dependency_on(Oid filter)
{
	return (PlanInvalItem){.type = T_PlanInvalItem,
						   .cacheId = RELOID,
						   .hashValue = GetSysCacheHashValue1(RELOID, ObjectIdGetDatum(filter))};
}

static void
record_filter(PlannerGlobal *plan, Oid filter)
{
	PlanInvalItem *item = palloc(sizeof(PlanInvalItem));

	*item = dependency_on(filter);
	plan->invalItems = lappend(plan->invalItems, item);
	plan->relationOids = lappend_oid(plan->relationOids, filter);
}

static void
lock_filter(Oid filter)
{
	Oid table = bf_table_of_keys_index(filter);
	Oid first = OidIsValid(table) ? table : filter;
	bool is_missing = false;

	if (pg_class_aclcheck_ext(first, GetUserId(), ACL_SELECT, &is_missing) != ACLCHECK_OK)
		return;
	LockRelationOid(first, AccessShareLock);
	LockRelationOid(filter, AccessShareLock);

	/* This locks the partitions too. */
	BfParts *parts = bf_try_open(filter, false);

	if (parts != NULL)
		bf_close_parts(parts);
}

void
bf_lock_filters_of_workers(const PlannedStmt *plan)
{
	for (int i = 0; i < list_length(plan->invalItems); i++)
	{
		const PlanInvalItem *item = list_nth(plan->invalItems, i);

		for (int j = 0; item->cacheId == RELOID && j < list_length(plan->relationOids); j++)
			if (dependency_on(list_nth_oid(plan->relationOids, j)).hashValue == item->hashValue)
				lock_filter(list_nth_oid(plan->relationOids, j));
	}
}

static FuncExpr *
allow_workers(PlannerInfo *root, const FuncExpr *call)
{
	/* Only a key that comes from rows can keep workers busy. */
	if (root == NULL || !root->glob->parallelModeOK || !contain_var_clause(lsecond(call->args)))
		return NULL;

	Oid filter = relation_named(linitial(call->args));

	if (!OidIsValid(filter) || isAnyTempNamespace(get_rel_namespace(filter)))
		return NULL;

	FuncExpr *twin = copyObjectImpl(call);

	/* The swap must neither grant nor take away the right to make the call. */
	twin->funcid = parallel_twin_of(call->funcid);
	if (!OidIsValid(twin->funcid) || !may_execute(call->funcid) || !may_execute(twin->funcid))
		return NULL;
	root->glob->dependsOnRole = true;
	record_plan_function_dependency(root, call->funcid);
	record_filter(root->glob, filter);
	watch_for_temporary(filter);
	return twin;
}

static Selectivity
selectivity_of(const SupportRequestSelectivity *call)
{
	Node *key = lsecond(call->args);

	if (!contain_var_clause(key))
		return BF_DEFAULT_SELECTIVITY;

	Oid filter = relation_named(linitial(call->args));

	if (!OidIsValid(filter))
		return BF_DEFAULT_SELECTIVITY;
	return bf_share_of_rows_found(call->root, filter, key, call->varRelid);
}

PG_FUNCTION_INFO_V1(bf_named_exists_support);

Datum
bf_named_exists_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSimplify))
	{
		const SupportRequestSimplify *call = (SupportRequestSimplify *) request;

		if (func_parallel(call->fcall->funcid) == PROPARALLEL_RESTRICTED)
			PG_RETURN_POINTER(allow_workers(call->root, call->fcall));
	}
	else if (IsA(request, SupportRequestSelectivity))
	{
		SupportRequestSelectivity *call = (SupportRequestSelectivity *) request;

		call->selectivity = selectivity_of(call);
		PG_RETURN_POINTER(request);
	}
	PG_RETURN_POINTER(NULL);
}

/*
 * PostgreSQL tests a condition as soon as its columns are at hand. So in the WHERE clause of a
 * join, bf.add would take the keys of rows that the join then drops, and those keys would never be
 * new again. On the inner side of a loop it would also run more than once for a row.
 */
static bool
is_below_join(PlannerInfo *root, List *arguments)
{
	Relids used = pull_varnos(root, (Node *) arguments);
	Relids at_hand = NULL;

	/* A volatile condition that uses no column is tested where it was written. */
	if (bms_is_empty(used))
		return false;
	for (int index = -1; (index = bms_next_member(used, index)) >= 0;)
	{
		const RelOptInfo *relation = root->simple_rel_array[index];

		/* An outer join has a number too, but no relation. */
		if (relation == NULL)
			continue;
		at_hand = bms_add_members(at_hand, relation->top_parent_relids != NULL
											   ? relation->top_parent_relids
											   : relation->relids);
		at_hand = bms_add_members(at_hand, relation->lateral_relids);
	}
	for (int index = 1; index < root->simple_rel_array_size; index++)
		if (root->simple_rel_array[index] != NULL &&
			root->simple_rel_array[index]->reloptkind == RELOPT_BASEREL &&
			!bms_is_member(index, at_hand))
			return true;
	return false;
}

PG_FUNCTION_INFO_V1(bf_named_add_support);

/* The planner asks for a call's selectivity exactly when the call is a condition. */
Datum
bf_named_add_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSelectivity *call = (SupportRequestSelectivity *) PG_GETARG_POINTER(0);

	if (IsA(call, SupportRequestSelectivity) && is_below_join(call->root, call->args))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use bf.%s as a condition of a join", get_func_name(call->funcid)),
				errdetail("It would run before the join, and add the keys of rows that the join "
						  "drops."),
				errhint("Choose the rows first, as in WITH chosen AS MATERIALIZED (SELECT ...) "
						"SELECT * FROM chosen WHERE bf.%s(...).",
						get_func_name(call->funcid)));
	PG_RETURN_POINTER(NULL);
}
