#include "postgres.h"

#include "scan/condition.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "named/functions/add_probe.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "value/probe.h"

/*
 * Strips NOT and IS [NOT] TRUE or FALSE from a clause. These differ only for NULL, and a NULL
 * answer is never computed ahead.
 */
static Expr *
strip_negations(Expr *clause, bool *negated)
{
	*negated = false;
	for (;;)
	{
		if (is_notclause(clause))
		{
			*negated = !*negated;
			clause = get_notclausearg(clause);
		}
		else if (IsA(clause, BooleanTest))
		{
			BoolTestType test = ((BooleanTest *) clause)->booltesttype;

			if (test == IS_UNKNOWN || test == IS_NOT_UNKNOWN)
				return clause;
			*negated ^= test == IS_FALSE || test == IS_NOT_TRUE;
			clause = ((BooleanTest *) clause)->arg;
		}
		else
			return clause;
	}
}

/* We recognize a probe by its C function, so that names, schemas and overloads do not matter. */
static PGFunction
address_of(Oid function)
{
	FmgrInfo info;
	char *library;
	char *symbol;

	/* A built-in function cannot be ours, so skip the catalog lookup. */
	if (function < FirstNormalObjectId)
		return NULL;

	/* Asking for another extension's address would load its library, which might fail. */
	fmgr_symbol(function, &library, &symbol);
	if (library == NULL || strncmp(symbol, "bf_", 3) != 0)
		return NULL;
	fmgr_info(function, &info);
	return info.fn_addr;
}

static bool
match_call(Oid function, List *arguments, BfCondition *condition)
{
	PGFunction address = list_length(arguments) == 2 ? address_of(function) : NULL;

	if (address != bf_contains && address != bf_contained && address != bf_named_exists)
		return false;
	condition->filter = list_nth(arguments, address == bf_contained ? 1 : 0);
	condition->key = list_nth(arguments, address == bf_contained ? 0 : 1);
	condition->is_named = address == bf_named_exists;
	return true;
}

static bool
match_probe(Expr *clause, BfCondition *condition)
{
	if (IsA(clause, FuncExpr))
		return match_call(((FuncExpr *) clause)->funcid, ((FuncExpr *) clause)->args, condition);
	if (IsA(clause, OpExpr))
		return match_call(((OpExpr *) clause)->opfuncid, ((OpExpr *) clause)->args, condition);
	return false;
}

/*
 * A key that is read early is computed for rows that other conditions might have removed, so it
 * must not fail. The catalog does not say which functions accept every input, so we list those that
 * are common in keys and are known to.
 */
static bool
may_fail(Oid function, void *unused)
{
	switch (function)
	{
		case F_LOWER_TEXT:
		case F_UPPER_TEXT:
		case F_BTRIM_TEXT:
		case F_TEXTCAT:
		case F_MD5_TEXT:
		case F_MD5_BYTEA:
		case F_SHA256:
		case F_TEXT_BPCHAR:
		case F_INT4_INT2:
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		/* A cast to text calls an output function, and then textin. */
		case F_INT2OUT:
		case F_INT4OUT:
		case F_INT8OUT:
		case F_UUID_OUT:
		case F_TEXTIN:
			return false;
		default:
			return true;
	}
}

/* A tree walker that finds anything but the scanned table's columns, constants and safe calls. */
static bool
is_unfit_for_key(Node *node, void *scanned)
{
	switch (nodeTag(node))
	{
		case T_Var:
			return (*(Index *) scanned != BF_ANY_RELATION &&
					(Index) ((Var *) node)->varno != *(Index *) scanned) ||
				   !AttrNumberIsForUserDefinedAttr(((Var *) node)->varattno);
		case T_Const:
		case T_List:
		case T_RelabelType:
		case T_RowExpr:
		case T_CoalesceExpr:
		case T_CoerceViaIO:
		case T_FuncExpr:
		case T_OpExpr:
			return check_functions_in_node(node, may_fail, NULL) ||
				   expression_tree_walker(node, is_unfit_for_key, scanned);
		default:
			return true;
	}
}

bool
bf_key_can_be_read_early(Expr *key, Index scanned)
{
	return !is_unfit_for_key((Node *) key, &scanned) && contain_var_clause((Node *) key);
}

/*
 * Whether the filter is the same for every row. A stable function is not enough, because a setting
 * may change between two fetches from a cursor.
 */
static bool
is_fixed_for_scan(Node *filter, Index scanned)
{
	Bitmapset *columns = NULL;

	if (contain_subplans(filter) || contain_mutable_functions(filter))
		return false;
	pull_varattnos(filter, scanned, &columns);
	return columns == NULL;
}

bool
bf_match_condition(Expr *clause, Index scanned, BfCondition *condition)
{
	Expr *probe = strip_negations(clause, &condition->negated);

	return match_probe(probe, condition) && bf_key_can_be_read_early(condition->key, scanned) &&
		   is_fixed_for_scan((Node *) condition->filter, scanned);
}

static bool
function_may_wait(Oid function, void *unused)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE &&
		   address_of(function) != bf_named_exists;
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
