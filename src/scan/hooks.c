/* Installs the hooks of the look-ahead scan, and the setting that turns it off. */
#include "postgres.h"

#include "scan/scan.h"

#include "executor/executor.h"
#include "pages/page.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "scan/node.h"
#include "scan/path.h"
#include "scan/workers.h"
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
static ExecutorRun_hook_type next_run_hook;

static PlannedStmt *
plan_statement(Query *query, const char *text, int cursor_options, ParamListInfo parameters)
{
	planner_hook_type plan = next_planner != NULL ? next_planner : standard_planner;
	bool enclosing = planning_scroll_cursor;
	PlannedStmt *statement;

	planning_scroll_cursor = (cursor_options & CURSOR_OPT_SCROLL) != 0;
	statement = plan(query, text, cursor_options, parameters);
	planning_scroll_cursor = enclosing;
	return statement;
}

static void
finish_table_paths(PlannerInfo *root, RelOptInfo *table, Index index, RangeTblEntry *entry)
{
	if (next_table_hook != NULL)
		next_table_hook(root, table, index, entry);
	if (enabled && !planning_scroll_cursor)
		bf_replace_table_scans(root, table);
}

static void
finish_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
				  JoinType type, JoinPathExtraData *extra)
{
	if (next_join_hook != NULL)
		next_join_hook(root, join, outer, inner, type, extra);
	if (enabled && !planning_scroll_cursor)
		bf_replace_inner_scans(root, join);
}

static void
before_running(QueryDesc *query)
{
	bf_epoch++;
	bf_prepare_for_workers(query);
}

#if PG_VERSION_NUM >= 180000
static void
run_plan(QueryDesc *query, ScanDirection direction, uint64 count)
{
	before_running(query);
	next_run_hook(query, direction, count);
}
#else
static void
run_plan(QueryDesc *query, ScanDirection direction, uint64 count, bool execute_once)
{
	before_running(query);
	next_run_hook(query, direction, count, execute_once);
}
#endif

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
	next_run_hook = ExecutorRun_hook != NULL ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_plan;
}
