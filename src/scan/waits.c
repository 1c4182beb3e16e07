#include "postgres.h"

#include "scan/waits.h"

#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "scan/condition.h"
#include "utils/lsyscache.h"

static bool
function_may_wait(Oid function, void *unused)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE && !bf_is_named_probe(function);
}

static bool
tree_may_wait(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		Query *query = (Query *) node;

		return query->commandType != CMD_SELECT || query->rowMarks != NIL ||
			   query_tree_walker(query, tree_may_wait, NULL, 0);
	}
	return check_functions_in_node(node, function_may_wait, NULL) ||
		   expression_tree_walker(node, tree_may_wait, NULL);
}

bool
bf_statement_may_wait(const PlannerInfo *root)
{
	ListCell *cell;

	/* A subquery that has been planned is no longer in its parent's tree. */
	foreach (cell, root->glob->subroots)
		if (lfirst(cell) != NULL &&
			tree_may_wait((Node *) lfirst_node(PlannerInfo, cell)->parse, NULL))
			return true;
	for (; root != NULL; root = root->parent_root)
		if (tree_may_wait((Node *) root->parse, NULL))
			return true;
	return false;
}
