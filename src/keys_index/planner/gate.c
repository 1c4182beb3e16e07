/*
 * The gate is the inner side of a nested loop. It runs the lookup below it only if the outer row
 * may have a match, and otherwise returns no row, as that lookup would have.
 */
#include "postgres.h"

#include "keys_index/planner/planner.h"

#include "executor/executor.h"
#include "keys_index/join_filter.h"
#include "parser/parsetree.h"

#define GATE_NAME "BloomFilterGate"

typedef enum GateState
{
	GATE_UNDECIDED, /* the loop has moved to a new outer row */
	GATE_OPEN,
	GATE_SHUT,
} GateState;

typedef struct Gate
{
	CustomScanState custom;
	PlanState *lookup;
	BfJoinFilter *filter;
	const ParamExecData *answer; /* where the outer scan leaves it, or NULL if we probe ourselves */
	GateState state;
} Gate;

/*
 * pg_plan_advice fails on a plan in which an input of a join names no table. A UNION ALL is not
 * one, so its first branch stands for it. A parent's links come before those of its children.
 */
static Index
table_to_name(PlannerInfo *root, Index relation)
{
	ListCell *cell;

	foreach (cell, root->append_rel_list)
	{
		const AppendRelInfo *link = lfirst(cell);

		if (link->parent_relid == relation &&
			planner_rt_fetch(relation, root)->rtekind != RTE_RELATION &&
			!IS_DUMMY_REL(root->simple_rel_array[link->child_relid]))
			relation = link->child_relid;
	}
	return relation;
}

/* The lookup tests the clauses. PostgreSQL turns the outer columns in the key into parameters. */
static Plan *
plan_gate(PlannerInfo *root, RelOptInfo *table, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.scanrelid = table_to_name(root, table->relid);
	plan->scan.plan.targetlist = targets;
	plan->custom_scan_tlist = copyObjectImpl(targets);
	plan->custom_plans = children;
	plan->custom_exprs = list_make1(linitial(path->custom_private));
	plan->custom_private = list_copy_tail(path->custom_private, 1);
	plan->methods = &bf_gate_methods;
	return &plan->scan.plan;
}

Path *
bf_gate_path(Path *lookup, const BfJoinTest *test)
{
	static const CustomPathMethods methods = {.CustomName = GATE_NAME, .PlanCustomPath = plan_gate};
	CustomPath *path = makeNode(CustomPath);

	path->path = *lookup;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.startup_cost *= test->passing;
	path->path.total_cost *= test->passing;
	path->custom_paths = list_make1(lookup);
	path->custom_private = list_make3(test->key, test->indexes, list_make1_int(test->answer));
	path->methods = &methods;
	return &path->path;
}

static void
begin_gate(CustomScanState *custom, EState *executor, int flags)
{
	Gate *gate = (Gate *) custom;
	PlanState *node = &custom->ss.ps;
	const CustomScan *plan = (CustomScan *) node->plan;
	int answer = linitial_int(lsecond(plan->custom_private));

	gate->lookup = ExecInitNode(linitial(plan->custom_plans), executor, flags);
	custom->custom_ps = list_make1(gate->lookup);
	gate->filter = bf_join_filter_begin(node, linitial(plan->custom_private),
										linitial(plan->custom_exprs), flags);

	/* While a row is tested again after a concurrent update, the scan leaves no answers. */
	if (answer != BF_NO_ANSWER && executor->es_epq_active == NULL)
		gate->answer = &executor->es_param_exec_vals[answer];

	/* The lookup has the same columns as we have, so we pass its slot on, of whatever sort it is.
	 */
	node->resultops = ExecGetResultSlotOps(gate->lookup, &node->resultopsfixed);
	node->resultopsset = true;
}

static TupleTableSlot *
next_row(CustomScanState *custom)
{
	Gate *gate = (Gate *) custom;

	if (gate->state == GATE_UNDECIDED)
	{
		bool may_match = gate->answer != NULL ? DatumGetBool(gate->answer->value)
											  : bf_join_filter_may_match(gate->filter);

		gate->state = may_match ? GATE_OPEN : GATE_SHUT;
		InstrCountFiltered2(gate, !may_match);
	}
	return gate->state == GATE_OPEN ? ExecProcNode(gate->lookup) : NULL;
}

/* A node with changed parameters restarts when it is next run, which for most rows is never. */
static void
restart_gate(CustomScanState *custom)
{
	Gate *gate = (Gate *) custom;

	gate->state = GATE_UNDECIDED;
	if (!bms_is_subset(custom->ss.ps.chgParam, gate->lookup->chgParam))
		UpdateChangedParamSet(gate->lookup, custom->ss.ps.chgParam);
	if (gate->lookup->chgParam == NULL)
		ExecReScan(gate->lookup);
}

static void
end_gate(CustomScanState *custom)
{
	ExecEndNode(((Gate *) custom)->lookup);
	bf_join_filter_end(((Gate *) custom)->filter);
}

static void
explain_gate(CustomScanState *custom, List *ancestors, ExplainState *explain)
{
	bf_join_filter_explain(((Gate *) custom)->filter, ancestors, explain);
}

static Node *
create_gate(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = GATE_NAME,
		.BeginCustomScan = begin_gate,
		.ExecCustomScan = next_row,
		.EndCustomScan = end_gate,
		.ReScanCustomScan = restart_gate,
		.ExplainCustomScan = explain_gate,
	};
	Gate *gate = palloc0(sizeof(Gate));

	NodeSetTag(gate, T_CustomScanState);
	gate->custom.methods = &methods;
	return (Node *) gate;
}

const CustomScanMethods bf_gate_methods = {
	.CustomName = GATE_NAME,
	.CreateCustomScanState = create_gate,
};
