/*
 * Refuses a query in which bf.add is a condition below a join.
 *
 * PostgreSQL tests a condition as soon as its columns are at hand. So in the WHERE clause of a
 * join, bf.add would take the keys of rows that the join then drops, and those keys would never be
 * new again. On the inner side of a loop it would also run more than once for a row.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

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
