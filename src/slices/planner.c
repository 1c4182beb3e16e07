/*
 * Lets the planner use the index: it turns a probe into a condition that the index understands, and
 * says what a scan will cost. The probing functions' support functions are here for that reason,
 * and pass their other requests on to value/functions/planner_support.c.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "slices/callbacks.h"
#include "slices/directory.h"
#include "slices/query.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "value/functions/planner_support.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/spccache.h"

/* A scan returns rows in the table's order, though from pages that may lie far apart. */
#define CORRELATION 0.9
/* In units of cpu_operator_cost. */
#define PAGE_COPY_COST 10

/*
 * Whether nothing else in the query could reject a row before this probe sees it.
 *
 * A table may hold filters of several families, and a query may pick those that suit its key, as in
 * "WHERE column_name = 'id' AND filter @> 42". A recheck runs before all other conditions, and
 * would raise an error for a row that the query does not want. So in such a query the index only
 * finds candidates, and the probe stays among the conditions, in its usual place.
 */
static bool
is_only_condition(const IndexOptInfo *index, const Node *probe)
{
	List *conditions = list_concat_copy(index->indrestrictinfo, index->rel->joininfo);

	return !index->rel->has_eclass_joins && list_length(conditions) == 1 &&
		   (Node *) linitial_node(RestrictInfo, conditions)->clause == probe;
}

/* Builds ARRAY[key], or returns NULL if the key's type has no array type. */
static Expr *
array_of(PlannerInfo *root, Expr *key, bool keeps_null)
{
	ArrayExpr *array = makeNode(ArrayExpr);

	array->element_typeid = exprType((Node *) key);
	array->array_typeid = get_array_type(array->element_typeid);
	array->array_collid = exprCollation((Node *) key);
	array->elements = list_make1(key);
	array->location = -1;
	if (!OidIsValid(array->array_typeid))
		return NULL;
	if (IsA(key, Const))
		return (Expr *) eval_const_expressions(root, (Node *) array);
	if (!keeps_null)
		return (Expr *) array;

	/* A NULL key is never an error, but an array that holds it may be. So its array is NULL too. */
	NullTest *test = makeNode(NullTest);
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);

	test->arg = key;
	test->nulltesttype = IS_NOT_NULL;
	when->expr = (Expr *) test;
	when->result = (Expr *) array;
	choice->casetype = array->array_typeid;
	choice->casecollid = array->array_collid;
	choice->args = list_make1(when);
	choice->defresult = (Expr *) makeNullConst(array->array_typeid, -1, array->array_collid);
	test->location = when->location = choice->location = -1;
	return (Expr *) choice;
}

static List *
index_condition(SupportRequestIndexCondition *request, BfProbeForm form)
{
	Node *probe = request->node;
	IndexOptInfo *index = request->index;

	if ((void *) index->amcostestimate != (void *) bf_slices_planner_cost ||
		request->indexarg != bf_filter_argument(form))
		return NIL;

	List *arguments = IsA(probe, FuncExpr) ? ((FuncExpr *) probe)->args : ((OpExpr *) probe)->args;
	Expr *keys = list_nth(arguments, 1 - request->indexarg);

	if (!is_pseudo_constant_for_index(request->root, (Node *) keys, index))
		return NIL;

	bool is_exact = is_only_condition(index, probe);
	BfStrategy any = is_exact ? BF_CONTAINS_ANY : BF_MAY_CONTAIN_ANY;
	BfStrategy all = is_exact ? BF_CONTAINS_ALL : BF_MAY_CONTAIN_ALL;
	Oid operator= get_opfamily_member(request->opfamily, index->opcintype[request->indexcol],
									  ANYCOMPATIBLEARRAYOID, form == BF_ALL_KEYS ? all : any);

	if (form == BF_FILTER_AND_KEY || form == BF_KEY_AND_FILTER)
		keys = array_of(request->root, keys, is_exact);
	if (keys == NULL || !OidIsValid(operator))
		return NIL;

	request->lossy = !is_exact;
	return list_make1(make_opclause(operator, BOOLOID, false,
									list_nth(arguments, request->indexarg), keys, InvalidOid,
									exprCollation((Node *) keys)));
}

static Datum
support(FunctionCallInfo fcinfo, BfProbeForm form)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestIndexCondition))
		PG_RETURN_POINTER(index_condition((SupportRequestIndexCondition *) request, form));
	PG_RETURN_POINTER(bf_estimate_probe(request, form));
}

PG_FUNCTION_INFO_V1(bf_contains_support);
Datum
bf_contains_support(PG_FUNCTION_ARGS)
{
	return support(fcinfo, BF_FILTER_AND_KEY);
}

PG_FUNCTION_INFO_V1(bf_contained_support);
Datum
bf_contained_support(PG_FUNCTION_ARGS)
{
	return support(fcinfo, BF_KEY_AND_FILTER);
}

PG_FUNCTION_INFO_V1(bf_contains_any_support);
Datum
bf_contains_any_support(PG_FUNCTION_ARGS)
{
	return support(fcinfo, BF_ANY_KEY);
}

PG_FUNCTION_INFO_V1(bf_contains_all_support);
Datum
bf_contains_all_support(PG_FUNCTION_ARGS)
{
	return support(fcinfo, BF_ALL_KEYS);
}

/* How many keys a scan looks up. */
static double
count_keys(PlannerInfo *root, List *conditions)
{
	double keys = 0;
	ListCell *cell;

	foreach (cell, conditions)
	{
		Expr *clause = lfirst_node(RestrictInfo, cell)->clause;

		if (!IsA(clause, OpExpr))
			continue;

		Node *array = get_rightop(clause);

		/* That is how array_of() passes a single key. */
		keys += IsA(array, CaseExpr) ? 1 : estimate_array_length(root, array);
	}
	return keys;
}

void
bf_slices_planner_cost(PlannerInfo *root, IndexPath *path, double loops, Cost *startup_cost,
					   Cost *total_cost, Selectivity *selectivity, double *correlation,
					   double *pages)
{
	IndexOptInfo *index = path->indexinfo;
	List *conditions = get_quals_from_indexclauses(path->indexclauses);
	List *probes = NIL;
	BfDirectory directory = {0};
	ListCell *cell;

	if (!index->hypothetical)
	{
		Relation relation = index_open(index->indexoid, NoLock);

		bf_directory_read(relation, &directory);
		index_close(relation, NoLock);
	}

	/* We estimate the clauses as the user wrote them, so that all plans agree on the rows. */
	foreach (cell, path->indexclauses)
		probes = lappend(probes, lfirst_node(IndexClause, cell)->rinfo);

	BfTotals totals = bf_directory_totals(&directory);
	double rows = Max(index->rel->tuples, 1);
	double keys = count_keys(root, conditions);
	Selectivity passed = clauselist_selectivity(root, add_predicate_to_index_quals(index, probes),
												(int) index->rel->relid, JOIN_INNER, NULL);
	double unsliced = keys > 0 ? Min(totals.unsliced_rows, rows) : 0;
	QualCost recheck;

	cost_qual_eval(&recheck, probes, root);
	*selectivity = Min(passed + unsliced / rows, 1);
	*correlation = CORRELATION;
	*pages = Min(keys * totals.probe_pages + (double) directory.count, totals.pages) + 1;

	/* Each segment needs a seek. The pages that a key needs within it are close together. */
	double random_cost;
	double sequential_cost;
	double reads = index_pages_fetched(*pages * loops, index->pages, index->pages, root) / loops;

	get_tablespace_page_costs(index->reltablespace, &random_cost, &sequential_cost);

	double seeks = Min((double) directory.count / *pages, 1);

	/* All rows are found before the first is returned. */
	*startup_cost = reads * (seeks * random_cost + (1 - seeks) * sequential_cost) +
					(*pages * PAGE_COPY_COST + keys * totals.live_rows / 64) * cpu_operator_cost +
					*selectivity * rows * cpu_index_tuple_cost +
					index_other_operands_eval_cost(root, conditions);
	*total_cost = *startup_cost + unsliced * recheck.per_tuple;
}
