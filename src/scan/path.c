/*
 * Replaces sequential scans with look-ahead scans in the paths that the planner has built.
 *
 * The condition is either on the table alone, as in WHERE $1 @> url, or it is a join's, as in JOIN
 * filters ON f @> url. In the second case the table is the inner side of a nested loop, and the
 * join's clauses are moved down into its scan.
 */
#include "postgres.h"

#include "scan/scan.h"

#include "access/table.h"
#include "access/tableam.h"
#include "compat.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "scan/condition.h"
#include "utils/guc.h"
#include "utils/plancache.h"

static bool enabled = true;

/*
 * A SCROLL cursor keeps its sequential scan, because we only look ahead when moving forward. Our
 * node can scan backward too, so this flag affects only speed. It may be wrong after an error, or
 * in the statement that loads the library.
 */
static bool planning_scroll_cursor = false;

static planner_hook_type next_planner;
static set_rel_pathlist_hook_type next_table_hook;
static set_join_pathlist_hook_type next_join_hook;

/* Puts the table's own clauses before the join's, which is the order in which they would run. */
static List *
order_clauses(const RelOptInfo *table, List *clauses)
{
	List *own = NIL;
	List *joining = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		if (list_member_ptr(table->baserestrictinfo, lfirst(cell)))
			own = lappend(own, lfirst(cell));
		else
			joining = lappend(joining, lfirst(cell));
	}
	return extract_actual_clauses(list_concat(own, joining), false);
}

static bool
probes_named_filter(List *clauses, Index table)
{
	ListCell *cell;
	BfCondition condition;

	foreach (cell, clauses)
		if (bf_match_condition(lfirst(cell), table, &condition) && condition.is_named)
			return true;
	return false;
}

static Plan *
plan_scan(PlannerInfo *root, RelOptInfo *table, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	List *numbers = list_copy(linitial(path->custom_private));

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = order_clauses(table, clauses);
	plan->scan.scanrelid = table->relid;
	plan->flags = path->flags;
	plan->custom_private = list_make2(numbers, lsecond(path->custom_private));
	plan->custom_exprs = lthird(path->custom_private);
	lfirst_int(list_nth_cell(numbers, BF_PLAN_MAY_WAIT)) =
		probes_named_filter(plan->scan.plan.qual, table->relid) && bf_statement_may_wait(root);
	plan->methods = &bf_scan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = BF_SCAN_NAME,
	.PlanCustomPath = plan_scan,
};

/* The copy keeps the estimates, so that it wins and loses exactly where the original would. */
static Path *
copy_as_lookahead(const Path *scan, bool reads_to_end)
{
	CustomPath *path = makeNode(CustomPath);

	path->path = *scan;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	/* Without this, a plain cursor would refuse the FETCH BACKWARD that it allows otherwise. */
	path->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
	path->custom_private = list_make3(list_make3_int(reads_to_end, false, BF_NO_ANSWER), NIL, NIL);
	path->methods = &path_methods;
	return &path->path;
}

bool
bf_is_plain_scan(const Path *path)
{
	if (path->param_info != NULL)
		return false;
	return path->pathtype == T_SeqScan ||
		   (IsA(path, CustomPath) && ((const CustomPath *) path)->methods == &path_methods);
}

static bool
has_condition(List *clauses, const RelOptInfo *table)
{
	ListCell *cell;
	BfCondition condition;

	foreach (cell, clauses)
		if (bf_match_condition(lfirst_node(RestrictInfo, cell)->clause, table->relid, &condition))
			return true;
	return false;
}

/*
 * Whether the statement locks or changes rows. It may then wait at any row, and what was worked out
 * ahead would have to be dropped each time.
 */
static bool
locks_rows(const PlannerInfo *root)
{
	for (; root != NULL; root = root->parent_root)
	{
		CmdType command = root->parse->commandType;

		if (root->parse->rowMarks != NIL || (command != CMD_SELECT && command != CMD_INSERT))
			return true;
	}
	return false;
}

bool
bf_is_heap_table(PlannerInfo *root, const RelOptInfo *table)
{
	if (table->rtekind != RTE_RELATION)
		return false;

	Relation relation = table_open(planner_rt_fetch(table->relid, root)->relid, NoLock);
	bool is_heap = relation->rd_tableam == GetHeapamTableAmRoutine();

	table_close(relation, NoLock);
	return is_heap;
}

/* The scan reads heap pages directly. */
static bool
can_look_ahead(PlannerInfo *root, const Path *scan, List *clauses)
{
	return bf_is_plain_scan(scan) && has_condition(clauses, scan->parent) && !locks_rows(root) &&
		   bf_is_heap_table(root, scan->parent);
}

Path *
bf_scan_with_join_test(PlannerInfo *root, const Path *scan, const BfJoinTest *test)
{
	if (!enabled || !bf_is_plain_scan(scan) ||
		!bf_key_can_be_read_early(test->key, scan->parent->relid) ||
		!bf_is_heap_table(root, scan->parent))
		return NULL;

	CustomPath *path = (CustomPath *) copy_as_lookahead(scan, root->tuple_fraction <= 0);

	path->custom_private =
		list_make3(list_make3_int(root->tuple_fraction <= 0, false, test->answer), test->indexes,
				   list_make1(test->key));
	return &path->path;
}

static List *
replace_scan(PlannerInfo *root, List *paths, bool keep_original)
{
	ListCell *cell;

	foreach (cell, paths)
	{
		Path *scan = lfirst(cell);

		if (!can_look_ahead(root, scan, scan->parent->baserestrictinfo))
			continue;
		lfirst(cell) = copy_as_lookahead(scan, root->tuple_fraction <= 0);
		/* Of two paths with one cost, the planner takes the first. */
		return keep_original ? list_insert_nth(paths, foreach_current_index(cell) + 1, scan)
							 : paths;
	}
	return paths;
}

static void
finish_table_paths(PlannerInfo *root, RelOptInfo *table, Index index, RangeTblEntry *entry)
{
	if (next_table_hook != NULL)
		next_table_hook(root, table, index, entry);
	if (!enabled || planning_scroll_cursor)
		return;

	/*
	 * A partition also keeps its sequential scan. When partitions are joined through an index, the
	 * planner needs to parameterize the scans of those without one, and cannot do that to ours.
	 */
	table->pathlist = replace_scan(root, table->pathlist, IS_OTHER_REL(table));
	table->partial_pathlist = replace_scan(root, table->partial_pathlist, false);
}

static bool
are_all_columns(List *expressions)
{
	ListCell *cell;

	foreach (cell, expressions)
		if (!IsA(lfirst(cell), Var))
			return false;
	return true;
}

static Path *
move_clauses_into_scan(PlannerInfo *root, Path *scan, List *clauses, Relids outer)
{
	Path *path;

	/* A computed output column could raise an error for a row that the join would have removed. */
	if (!can_look_ahead(root, scan, clauses) || !are_all_columns(scan->pathtarget->exprs))
		return NULL;
	path = copy_as_lookahead(scan, false);
	path->param_info = makeNode(ParamPathInfo);
	path->param_info->ppi_req_outer = outer;
	path->param_info->ppi_rows = scan->rows;
	path->param_info->ppi_clauses = clauses;
	return path;
}

static Path *
move_clauses_into_partitions(PlannerInfo *root, AppendPath *append, List *clauses, Relids outer)
{
	AppendPath *copy = makeNode(AppendPath);
	ListCell *cell;

	*copy = *append;
	copy->subpaths = list_copy(append->subpaths);
	foreach (cell, copy->subpaths)
	{
		Path *child = lfirst(cell);
		List *translated = (List *) adjust_appendrel_attrs_multilevel(
			root, (Node *) clauses, child->parent, append->path.parent);

		lfirst(cell) = move_clauses_into_scan(root, child, translated, outer);
		if (lfirst(cell) == NULL)
			return NULL;
	}
	return &copy->path;
}

/*
 * Returns a copy of `inner` that applies the clauses itself, or NULL. Other paths may share
 * `inner`, so it is not changed.
 */
static Path *
move_clauses_into(PlannerInfo *root, Path *inner, List *clauses, Relids outer)
{
	if (IsA(inner, MaterialPath))
	{
		/* Drop the Material node if it only stores all rows of a table that fits in the cache. */
		if (inner->parent->baserestrictinfo != NIL ||
			root->total_table_pages > effective_cache_size)
			return NULL;
		inner = ((MaterialPath *) inner)->subpath;
	}
	if (IsA(inner, AppendPath))
		return move_clauses_into_partitions(root, (AppendPath *) inner, clauses, outer);
	return move_clauses_into_scan(root, inner, clauses, outer);
}

/* Returns the clauses that decide whether two rows match, or NIL if a scan cannot run them all. */
static List *
movable_clauses(const JoinPath *loop)
{
	List *movable = NIL;
	ListCell *cell;

	foreach (cell, loop->joinrestrictinfo)
	{
		RestrictInfo *clause = lfirst_node(RestrictInfo, cell);

		if (clause->pseudoconstant || (IS_OUTER_JOIN(loop->jointype) &&
									   RINFO_IS_PUSHED_DOWN(clause, loop->path.parent->relids)))
			continue;
		if (!are_all_columns(pull_var_clause((Node *) clause->clause, PVC_INCLUDE_PLACEHOLDERS)))
			return NIL;
		movable = lappend(movable, clause);
	}
	return movable;
}

static void
replace_inner_scan(PlannerInfo *root, JoinPath *loop)
{
	Path *inner = loop->innerjoinpath;
	List *clauses;

	if (loop->path.param_info != NULL || inner->param_info != NULL ||
		inner->parent->reloptkind != RELOPT_BASEREL ||
		!has_condition(loop->joinrestrictinfo, inner->parent))
		return;

	/* A join filter plans with a copy of the table, whose scans already have a test of their own.
	 */
	if (inner->parent != root->simple_rel_array[inner->parent->relid])
		return;
	clauses = movable_clauses(loop);
	inner = move_clauses_into(root, inner, clauses, loop->outerjoinpath->parent->relids);
	if (inner == NULL)
		return;
	loop->innerjoinpath = inner;
	loop->joinrestrictinfo = list_difference_ptr(loop->joinrestrictinfo, clauses);
}

static void
replace_in_nested_loops(PlannerInfo *root, List *paths)
{
	ListCell *cell;

	foreach (cell, paths)
		if (IsA(lfirst(cell), NestPath))
			replace_inner_scan(root, lfirst(cell));
}

static void
finish_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
				  JoinType type, JoinPathExtraData *extra)
{
	if (next_join_hook != NULL)
		next_join_hook(root, join, outer, inner, type, extra);
	if (!enabled || planning_scroll_cursor || join->reloptkind != RELOPT_JOINREL)
		return;
	replace_in_nested_loops(root, join->pathlist);
	replace_in_nested_loops(root, join->partial_pathlist);
}

static PlannedStmt *
plan_statement(Query *query, const char *text, BF_PLANNER_PARAMETERS)
{
	planner_hook_type plan = next_planner != NULL ? next_planner : standard_planner;
	bool enclosing = planning_scroll_cursor;
	PlannedStmt *statement;

	planning_scroll_cursor = (cursor_options & CURSOR_OPT_SCROLL) != 0;
	statement = plan(query, text, BF_PLANNER_ARGUMENTS);
	planning_scroll_cursor = enclosing;
	return statement;
}

/* Discards cached plans, so that the setting also applies to prepared statements. */
static void
assign_enabled(bool value, void *extra)
{
	if (value != enabled)
		ResetPlanCache();
}

void
bf_scan_init(void)
{
	DefineCustomBoolVariable("bloomfilter.lookahead",
							 "Lets a table scan test many keys against a filter at once.", NULL,
							 &enabled, true, PGC_USERSET, GUC_EXPLAIN, NULL, assign_enabled, NULL);
	RegisterCustomScanMethods(&bf_scan_methods);

	next_planner = planner_hook;
	planner_hook = plan_statement;
	next_table_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = finish_table_paths;
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = finish_join_paths;
}
