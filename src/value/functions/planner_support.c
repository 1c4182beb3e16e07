/*
 * Tells the planner how many rows a probe will pass, what it costs and how an index can answer it.
 * Also tells PL/pgSQL which functions may change a variable in place.
 */
#include "postgres.h"

#include "value/functions/planner_support.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "compat.h"
#include "core/stats.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "value/value.h"

#include <math.h>

/* What it takes to read a part of a filter from the TOAST table, in units of cpu_operator_cost. */
#define OUT_OF_LINE_COST 200
/* Counting the bits of a larger constant would slow planning, so it is taken to be full. */
#define MAX_COUNTED_SIZE ((uint64) 1 << 20)

typedef enum ProbeForm
{
	FILTER_AND_KEY, /* bf_contains() and @> */
	KEY_AND_FILTER, /* <@ */
	ANY_KEY,        /* bf_contains_any() */
	ALL_KEYS,       /* bf_contains_all() */
} ProbeForm;

/* Which of the probe's two arguments is the filter. */
static inline int
filter_argument(ProbeForm form)
{
	return form == KEY_AND_FILTER ? 1 : 0;
}

static BfStats
stats_for_planning(Datum constant)
{
	const BfFilter *filter = bf_detoast_filter(constant);

	if (bf_cells_size(filter) <= MAX_COUNTED_SIZE)
		return bf_filter_stats(filter);

	/*
	 * A well-sized filter at its capacity has half of its bits set, and a long list has about a
	 * byte for each.
	 */
	BfStats stats = {.current_error_rate = filter->error_rate};

	if (bf_kind_has(filter, BF_HAS_EXACT_COUNT))
	{
		stats.cardinality = (double) filter->layers->count;
		return stats;
	}
	for (int i = 0; i < filter->layer_count; i++)
		stats.cardinality += bf_estimate_keys(
			&filter->layers[i], filter->form == BF_FORM_LIST ? filter->list.gap_size
															 : (double) filter->layers[i].bits / 2);
	return stats;
}

Selectivity
bf_share_of_keys_found(PlannerInfo *root, const BfStats *stats, Node *key, int relation)
{
	VariableStatData column;
	bool is_guess;

	examine_variable(root, key, relation, &column);

	double distinct = get_variable_numdistinct(&column, &is_guess);

	ReleaseVariableStats(column);
	if (is_guess && stats->cardinality > 0)
		return BF_DEFAULT_SELECTIVITY;

	double members = Min(stats->cardinality / distinct, 1);

	return members + (1 - members) * stats->current_error_rate;
}

/*
 * For a column of filters, we assume that the key is in one of them. It then passes that row, the
 * others that share it, and some false positives. A table of a few filters is more likely a set of
 * blacklists than a catalog, so that one row never counts for more than the default.
 */
static Selectivity
column_selectivity(PlannerInfo *root, const VariableStatData *column, Node *keys, ProbeForm form)
{
	BfColumnStats stats = {.error_rate = BF_DEFAULT_ERROR_RATE};
	double one_row = Min(1 / Max(column->rel->tuples, 1), BF_DEFAULT_SELECTIVITY);
	double not_null = 1;

	if (HeapTupleIsValid(column->statsTuple))
		not_null -= ((Form_pg_statistic) GETSTRUCT(column->statsTuple))->stanullfrac;
	bf_column_stats(column->statsTuple, &stats);

	double members = Max(stats.shared_keys, one_row);
	double passed = members + (1 - members) * stats.error_rate;

	if (form == ANY_KEY)
		passed = 1 - pow(1 - passed, estimate_array_length(root, keys));
	else if (form == ALL_KEYS)
		passed = Max(pow(passed, estimate_array_length(root, keys)), one_row);
	return not_null * passed;
}

/* `relation` is the table that is being scanned, or 0 for a join. */
static Selectivity
probe_selectivity(PlannerInfo *root, List *arguments, ProbeForm form, int relation)
{
	Node *filter = estimate_expression_value(root, list_nth(arguments, filter_argument(form)));
	Node *keys = list_nth(arguments, 1 - filter_argument(form));
	Selectivity result = BF_DEFAULT_SELECTIVITY;
	VariableStatData column;

	if (IsA(filter, Const))
	{
		if (((Const *) filter)->constisnull)
			return 0;
		if (form == ANY_KEY || form == ALL_KEYS)
			return BF_DEFAULT_SELECTIVITY;

		BfStats stats = stats_for_planning(((Const *) filter)->constvalue);

		return bf_share_of_keys_found(root, &stats, keys, relation);
	}

	examine_variable(root, list_nth(arguments, filter_argument(form)), relation, &column);
	/* A key from the filter's own row is no random key, so the statistics say nothing of it. */
	if (column.rel != NULL && !bms_overlap(column.rel->relids, pull_varnos(root, keys)))
		result = column_selectivity(root, &column, estimate_expression_value(root, keys), form);
	ReleaseVariableStats(column);
	return result;
}

/* For EXISTS and NOT EXISTS the planner wants the share of outer rows that pass with any inner. */
static Selectivity
join_selectivity(PlannerInfo *root, List *arguments, ProbeForm form, const SpecialJoinInfo *join)
{
	Selectivity pairs = probe_selectivity(root, arguments, form, 0);
	int inner;

	if (join == NULL || (join->jointype != JOIN_SEMI && join->jointype != JOIN_ANTI))
		return pairs;
	if (!bms_get_singleton_member(join->min_righthand, &inner))
		return BF_DEFAULT_SELECTIVITY;
	return 1 - pow(1 - pairs, Max(find_base_rel(root, inner)->rows, 1));
}

/* The share of a table's column that is stored out of line, or 0 if that is not known. */
static double
share_out_of_line(PlannerInfo *root, Node *filter)
{
	while (IsA(filter, RelabelType))
		filter = (Node *) ((RelabelType *) filter)->arg;
	if (!IsA(filter, Var))
		return 0;

	const Var *column = (Var *) filter;
	int table = (int) column->varno;

	if (column->varlevelsup != 0 || table < 1 || table > list_length(root->parse->rtable))
		return 0;

	const RangeTblEntry *entry = rt_fetch(table, root->parse->rtable);
	HeapTuple statistics =
		SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(entry->relid),
						Int16GetDatum(column->varattno), BoolGetDatum(entry->inh));
	BfColumnStats stats = {0};

	if (!HeapTupleIsValid(statistics))
		return 0;
	bf_column_stats(statistics, &stats);
	ReleaseSysCache(statistics);
	return stats.out_of_line;
}

static double
declared_cost(Oid function)
{
	bool is_null;
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	double cost = DatumGetFloat4(SysCacheGetAttr(PROCOID, row, Anum_pg_proc_procost, &is_null));

	ReleaseSysCache(row);
	return cost;
}

/*
 * PostgreSQL never counts the cost of fetching a value from the TOAST table, which is nearly all of
 * the cost of probing each row of a table for one key. In a join we leave it out too, because there
 * the same filters come again and again, and are cached.
 */
static Node *
probe_cost(SupportRequestCost *request, ProbeForm form)
{
	Node *call = request->node;

	if (request->root == NULL || call == NULL || !(IsA(call, FuncExpr) || IsA(call, OpExpr)))
		return NULL;

	List *arguments = IsA(call, FuncExpr) ? ((FuncExpr *) call)->args : ((OpExpr *) call)->args;

	if (contain_var_clause(list_nth(arguments, 1 - filter_argument(form))))
		return NULL;

	double share = share_out_of_line(request->root, list_nth(arguments, filter_argument(form)));

	if (share == 0)
		return NULL;
	request->startup = 0;
	request->per_tuple =
		(declared_cost(request->funcid) + share * OUT_OF_LINE_COST) * cpu_operator_cost;
	return (Node *) request;
}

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

/* Rewrites a probe as an operator of bf_slices, as PostgreSQL rewrites LIKE for a btree. */
static List *
index_condition(SupportRequestIndexCondition *request, ProbeForm form)
{
	Node *probe = request->node;
	IndexOptInfo *index = request->index;

	if (request->indexarg != filter_argument(form) ||
		index->relam != get_index_am_oid("bf_slices", true))
		return NIL;

	List *arguments = IsA(probe, FuncExpr) ? ((FuncExpr *) probe)->args : ((OpExpr *) probe)->args;
	Expr *keys = list_nth(arguments, 1 - request->indexarg);

	if (!is_pseudo_constant_for_index(request->root, (Node *) keys, index))
		return NIL;

	bool is_exact = is_only_condition(index, probe);
	BfStrategy any = is_exact ? BF_CONTAINS_ANY : BF_MAY_CONTAIN_ANY;
	BfStrategy all = is_exact ? BF_CONTAINS_ALL : BF_MAY_CONTAIN_ALL;
	Oid operator= get_opfamily_member(request->opfamily, index->opcintype[request->indexcol],
									  ANYCOMPATIBLEARRAYOID, form == ALL_KEYS ? all : any);

	if (form == FILTER_AND_KEY || form == KEY_AND_FILTER)
		keys = array_of(request->root, keys, is_exact);
	if (keys == NULL || !OidIsValid(operator))
		return NIL;

	request->lossy = !is_exact;
	return list_make1(make_opclause(operator, BOOLOID, false,
									list_nth(arguments, request->indexarg), keys, InvalidOid,
									exprCollation((Node *) keys)));
}

static Datum
support(FunctionCallInfo fcinfo, ProbeForm form)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestIndexCondition))
		PG_RETURN_POINTER(index_condition((SupportRequestIndexCondition *) request, form));
	if (IsA(request, SupportRequestCost))
		PG_RETURN_POINTER(probe_cost((SupportRequestCost *) request, form));
	if (!IsA(request, SupportRequestSelectivity))
		PG_RETURN_POINTER(NULL);

	SupportRequestSelectivity *call = (SupportRequestSelectivity *) request;

	call->selectivity = call->is_join
							? join_selectivity(call->root, call->args, form, call->sjinfo)
							: probe_selectivity(call->root, call->args, form, call->varRelid);
	PG_RETURN_POINTER(request);
}

PG_FUNCTION_INFO_V1(bf_contains_support);
Datum
bf_contains_support(PG_FUNCTION_ARGS)
{
	return support(fcinfo, FILTER_AND_KEY);
}

PG_FUNCTION_INFO_V1(bf_contained_support);
Datum
bf_contained_support(PG_FUNCTION_ARGS)
{
	return support(fcinfo, KEY_AND_FILTER);
}

PG_FUNCTION_INFO_V1(bf_contains_any_support);
Datum
bf_contains_any_support(PG_FUNCTION_ARGS)
{
	return support(fcinfo, ANY_KEY);
}

PG_FUNCTION_INFO_V1(bf_contains_all_support);
Datum
bf_contains_all_support(PG_FUNCTION_ARGS)
{
	return support(fcinfo, ALL_KEYS);
}

/* Any role can name an estimator in an operator of its own, so the operands may be anything. */
static bool
is_probe(FunctionCallInfo fcinfo, ProbeForm form)
{
	List *operands = (List *) PG_GETARG_POINTER(2);
	Oid filter_type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("bloomfilter"),
									  ObjectIdGetDatum(get_func_namespace(fcinfo->flinfo->fn_oid)));

	if (list_length(operands) != 2 ||
		getBaseType(exprType(list_nth(operands, filter_argument(form)))) != filter_type)
		return false;
	return (form != ANY_KEY && form != ALL_KEYS) ||
		   OidIsValid(get_base_element_type(exprType(lsecond(operands))));
}

static Datum
operator_selectivity(FunctionCallInfo fcinfo, ProbeForm form)
{
	if (!is_probe(fcinfo, form))
		PG_RETURN_FLOAT8(BF_DEFAULT_SELECTIVITY);
	PG_RETURN_FLOAT8(probe_selectivity((PlannerInfo *) PG_GETARG_POINTER(0),
									   (List *) PG_GETARG_POINTER(2), form, PG_GETARG_INT32(3)));
}

PG_FUNCTION_INFO_V1(bf_contains_selectivity);
Datum
bf_contains_selectivity(PG_FUNCTION_ARGS)
{
	return operator_selectivity(fcinfo, FILTER_AND_KEY);
}

PG_FUNCTION_INFO_V1(bf_contained_selectivity);
Datum
bf_contained_selectivity(PG_FUNCTION_ARGS)
{
	return operator_selectivity(fcinfo, KEY_AND_FILTER);
}

PG_FUNCTION_INFO_V1(bf_contains_any_selectivity);
Datum
bf_contains_any_selectivity(PG_FUNCTION_ARGS)
{
	return operator_selectivity(fcinfo, ANY_KEY);
}

PG_FUNCTION_INFO_V1(bf_contains_all_selectivity);
Datum
bf_contains_all_selectivity(PG_FUNCTION_ARGS)
{
	return operator_selectivity(fcinfo, ALL_KEYS);
}

/* All of the probing operators share it. An array counts as one key. */
PG_FUNCTION_INFO_V1(bf_join_selectivity);
Datum
bf_join_selectivity(PG_FUNCTION_ARGS)
{
	ProbeForm form = is_probe(fcinfo, FILTER_AND_KEY) ? FILTER_AND_KEY : KEY_AND_FILTER;

	if (!is_probe(fcinfo, form))
		PG_RETURN_FLOAT8(BF_DEFAULT_SELECTIVITY);
	PG_RETURN_FLOAT8(join_selectivity((PlannerInfo *) PG_GETARG_POINTER(0),
									  (List *) PG_GETARG_POINTER(2), form,
									  (SpecialJoinInfo *) PG_GETARG_POINTER(4)));
}

/*
 * From PostgreSQL 18 on, this lets PL/pgSQL run f := bf_add(f, key) in place, even inside an
 * EXCEPTION block. Use it only for functions that raise every error before their first change.
 */
PG_FUNCTION_INFO_V1(bf_in_place_support);
Datum
bf_in_place_support(PG_FUNCTION_ARGS)
{
#if BF_HAS_MODIFY_IN_PLACE
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestModifyInPlace))
	{
		SupportRequestModifyInPlace *call = (SupportRequestModifyInPlace *) request;
		Param *filter = linitial(call->args);

		if (IsA(filter, Param) && filter->paramkind == PARAM_EXTERN &&
			filter->paramid == call->paramid)
			PG_RETURN_POINTER(filter);
	}
#endif
	PG_RETURN_POINTER(NULL);
}
