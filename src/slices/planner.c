/* Says what a scan of the index will cost. */
#include "postgres.h"

#include "access/genam.h"
#include "compat.h"
#include "slices/callbacks.h"
#include "slices/directory.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"
#include "utils/spccache.h"

/* A scan returns rows in the table's order, though from pages that may lie far apart. */
#define CORRELATION 0.9
/* In units of cpu_operator_cost. */
#define PAGE_COPY_COST 10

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

		/* That is how planner_support.c passes a single key. */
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
