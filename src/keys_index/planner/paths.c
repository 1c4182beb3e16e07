/* Offers the planner the plans that use a join filter, to compete by cost with its own. */
#include "postgres.h"

#include "keys_index/planner/planner.h"

#include "access/xact.h"
#include "compat.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paramassign.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "utils/plancache.h"

#include <math.h>

/* The costs for each row, in units of cpu_operator_cost. A probe's is for each index. */
#define HASH_COST 1
#define BATCHED_PROBE_COST 1
#define SINGLE_PROBE_COST 8
#define GATE_COST 4

static bool enabled = true;
static set_join_pathlist_hook_type next_join_hook;

/* One way to make a join, as the planner's hook is told of it. */
typedef struct Pairing
{
	PlannerInfo *root;
	RelOptInfo *result;
	RelOptInfo *outer;
	RelOptInfo *inner;
	JoinType type;
	JoinPathExtraData *extra;
} Pairing;

static Cost
cost_of_test(const BfJoinTest *test, double probe_cost)
{
	return (HASH_COST + probe_cost * list_length(test->indexes)) * cpu_operator_cost;
}

static Path *
charge_for_test(Path *scan, const BfJoinTest *test)
{
	scan->total_cost += scan->rows * cost_of_test(test, BATCHED_PROBE_COST);
	if (test->answer == BF_NO_ANSWER)
		scan->rows = clamp_row_est(scan->rows * test->passing);
	return scan;
}

/* Returns a copy of a scan, or of an Append of scans, that makes the test. NULL if it cannot. */
static Path *
with_test(PlannerInfo *root, Path *path, const BfJoinTest *test)
{
	ListCell *cell;

	/* An ordered Append may sort a child's rows, and an answer would then meet the wrong row. */
	if (path->param_info != NULL || path->pathkeys != NIL ||
		path->parent->reloptkind != RELOPT_BASEREL)
		return NULL;
	if (!IsA(path, AppendPath))
	{
		Path *scan = bf_scan_with_join_test(root, path, test);

		return scan != NULL ? charge_for_test(scan, test) : NULL;
	}

	AppendPath *append = makeNode(AppendPath);

	*append = *(AppendPath *) path;
	append->subpaths = list_copy(append->subpaths);
	foreach (cell, append->subpaths)
	{
		Path *child = lfirst(cell);
		BfJoinTest own = *test;

		own.key = (Expr *) adjust_appendrel_attrs_multilevel(root, (Node *) test->key,
															 child->parent, path->parent);

		/* A branch of a UNION ALL has its own collation, which may be one that no key can have. */
		if (exprCollation((Node *) own.key) != exprCollation((Node *) test->key))
			return NULL;
		child = bf_scan_with_join_test(root, child, &own);
		if (child == NULL)
			return NULL;
		lfirst(cell) = charge_for_test(child, test);
	}
	return charge_for_test(&append->path, test);
}

static List *
filter_paths(PlannerInfo *root, List *paths, RelOptInfo *filtered, const BfJoinTest *test)
{
	List *copies = NIL;
	ListCell *cell;

	foreach (cell, paths)
	{
		Path *copy = with_test(root, lfirst(cell), test);

		if (copy == NULL)
			continue;
		copy->parent = filtered;
		copies = lappend(copies, copy);
	}
	return copies;
}

/*
 * Has PostgreSQL try all its methods again, with a stand-in for one side whose scans drop the rows
 * that cannot match. No other join sees the stand-in, and this one keeps its estimate of rows.
 */
static void
add_filtered_scans(const Pairing *join, RelOptInfo *probing, const BfJoinTest *test)
{
	PlannerInfo *root = join->root;
	RelOptInfo *filtered = makeNode(RelOptInfo);

	*filtered = *probing;
	filtered->rows = clamp_row_est(probing->rows * test->passing);
	filtered->pathlist = filter_paths(root, probing->pathlist, filtered, test);

	/* Workers cannot read the index of a temporary table, and then cannot run the join either. */
	filtered->partial_pathlist = join->result->consider_parallel
									 ? filter_paths(root, probing->partial_pathlist, filtered, test)
									 : NIL;
	generate_gather_paths(root, filtered, false);
	if (filtered->pathlist == NIL)
		return;
	set_cheapest(filtered);
	add_paths_to_joinrel(root, join->result, probing == join->outer ? filtered : join->outer,
						 probing == join->inner ? filtered : join->inner, join->type,
						 join->extra->sjinfo, join->extra->restrictlist);
}

/*
 * PostgreSQL costs the loop as it would be without a gate, because it knows what a lookup in an
 * index costs only if it can see that index. We then take off the lookups that the gate saves.
 * Those that are left share fewer pages, so each counts up to one and a half times.
 */
static Path *
gated_loop(const Pairing *join, Path *outer, Path *lookup, BfJoinTest test)
{
	Path *answering = test.answer != BF_NO_ANSWER ? with_test(join->root, outer, &test) : NULL;
	List *order = build_join_pathkeys(join->root, join->result, join->type, outer->pathkeys);
	Cost per_row = GATE_COST * cpu_operator_cost;
	JoinCostWorkspace costs;

	if (answering != NULL)
		outer = answering;
	else
	{
		test.answer = BF_NO_ANSWER;
		per_row += cost_of_test(&test, SINGLE_PROBE_COST);
	}
	initial_cost_nestloop(join->root, &costs, join->type, outer, lookup, join->extra);

	JoinPath *loop =
		(JoinPath *) create_nestloop_path(join->root, join->result, join->type, &costs, join->extra,
										  outer, lookup, join->extra->restrictlist, order, NULL);
	Cost lookups =
		loop->path.total_cost - loop->path.startup_cost - (outer->total_cost - outer->startup_cost);

	loop->path.total_cost += outer->rows * per_row - lookups * pow(1 - test.passing, 1.5);
	loop->innerjoinpath = bf_gate_path(lookup, &test);
	return &loop->path;
}

static void
add_gated_loops(const Pairing *join, BfJoinTest test)
{
	RelOptInfo *outer = join->outer;
	ListCell *of_inner;
	ListCell *of_outer;

	if (join->inner->reloptkind != RELOPT_BASEREL || !bms_is_empty(join->inner->lateral_relids) ||
		!bms_is_empty(join->result->lateral_relids))
		return;

	/* A partitioned table that is written to has row identities which only its Append may name. */
	if ((int) join->inner->relid == join->root->parse->resultRelation &&
		planner_rt_fetch(join->inner->relid, join->root)->inh)
		return;

	/* For other joins, a scan that could answer for the gate does better to drop the rows. */
	if (IS_OUTER_JOIN(join->type) && outer->reloptkind == RELOPT_BASEREL)
	{
		/* The list of parameters must outlive the genetic optimizer's memory contexts. */
		MemoryContext caller = MemoryContextSwitchTo(join->root->planner_cxt);

		test.answer = assign_special_exec_param(join->root);
		MemoryContextSwitchTo(caller);
	}
	foreach (of_inner, join->inner->cheapest_parameterized_paths)
	{
		Path *lookup = lfirst(of_inner);

		if (lookup->param_info == NULL || !bms_is_subset(PATH_REQ_OUTER(lookup), outer->relids))
			continue;
		foreach (of_outer, outer->pathlist)
			if (((Path *) lfirst(of_outer))->param_info == NULL)
				add_path(join->result, gated_loop(join, lfirst(of_outer), lookup, test));
		if (join->result->consider_parallel && lookup->parallel_safe)
			foreach (of_outer, outer->partial_pathlist)
				add_partial_path(join->result, gated_loop(join, lfirst(of_outer), lookup, test));
	}
}

static void
set_rows(List *paths, double rows)
{
	ListCell *cell;

	foreach (cell, paths)
	{
		Path *path = lfirst(cell);
		int workers = path->parallel_workers;

		/* The planner assumes that each worker costs the leader 30% of its own time. */
		if (path->param_info == NULL)
			path->rows = clamp_row_est(rows / (workers + Max(1 - 0.3 * workers, 0)));
	}
}

/*
 * PostgreSQL often expects an anti join to return one row, and then sends millions from the workers
 * to the leader, or into a nested loop. But every row that is ruled out will be returned.
 */
static void
raise_estimate_of_anti_join(const Pairing *join, const BfJoinTest *test)
{
	double ruled_out = clamp_row_est(join->outer->rows * (1 - test->passing));
	ListCell *cell;

	if (test->passing > BF_MAX_PASSING || join->outer->reloptkind != RELOPT_BASEREL ||
		join->result->rows >= ruled_out)
		return;
	foreach (cell, join->extra->restrictlist)
		if (RINFO_IS_PUSHED_DOWN(lfirst_node(RestrictInfo, cell), join->result->relids))
			return;
	join->result->rows = ruled_out;
	set_rows(join->result->pathlist, ruled_out);
	set_rows(join->result->partial_pathlist, ruled_out);
}

/* Besides ours, PostgreSQL 19 has stand-ins of its own, whose rows are grouped or made unique. */
static bool
is_stand_in(PlannerInfo *root, const RelOptInfo *side)
{
	return side != (IS_SIMPLE_REL(side) ? root->simple_rel_array[side->relid]
										: find_join_rel(root, side->relids));
}

static void
add_join_paths(PlannerInfo *root, RelOptInfo *result, RelOptInfo *outer, RelOptInfo *inner,
			   JoinType type, JoinPathExtraData *extra)
{
	Pairing join = {root, result, outer, inner, type, extra};
	bool keeps_outer = type == JOIN_LEFT || type == JOIN_ANTI;
	bool keeps_inner = IS_OUTER_JOIN(type) && !keeps_outer;
	BfJoinTest test;

	if (next_join_hook != NULL)
		next_join_hook(root, result, outer, inner, type, extra);

	/* A serializable transaction would have to let every row pass. */
	if (!enabled || type == JOIN_FULL || result->reloptkind != RELOPT_JOINREL ||
		is_stand_in(root, outer) || is_stand_in(root, inner) || IsolationIsSerializable())
		return;
	if (bf_match_join(root, result, outer, inner, type, extra->restrictlist, &test))
	{
		if (!keeps_outer && outer->reloptkind == RELOPT_BASEREL)
			add_filtered_scans(&join, outer, &test);
		if (type == JOIN_ANTI)
			raise_estimate_of_anti_join(&join, &test);
		if (keeps_outer || type == JOIN_INNER || type == JOIN_SEMI)
			add_gated_loops(&join, test);
	}
	if (!keeps_inner && inner->reloptkind == RELOPT_BASEREL &&
		bf_match_join(root, result, inner, outer, type, extra->restrictlist, &test))
		add_filtered_scans(&join, inner, &test);
}

/* Discards cached plans, so that the setting also applies to prepared statements. */
static void
assign_enabled(bool value, void *extra)
{
	if (value != enabled)
		ResetPlanCache();
}

void
bf_join_planner_init(void)
{
	DefineCustomBoolVariable("bloomfilter.join_filters",
							 "Lets a join skip the rows that a bf_keys index rules out.", NULL,
							 &enabled, true, PGC_USERSET, GUC_EXPLAIN, NULL, assign_enabled, NULL);
	RegisterCustomScanMethods(&bf_gate_methods);
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = add_join_paths;
}
