/*
 * The index access method bf_slices, which finds the rows whose filter may hold a key.
 *
 * It turns the filters on their side, as COBS and BitFunnel do. For rows whose filters place keys
 * alike it stores, for each cell, which rows have that cell set. A probe then reads only the few
 * such slices that belong to its key, and not a part of every filter.
 *
 * From the bottom up: segment (bytes on pages), directory (the list of segments, and the locks),
 * bit_array, shape and group (what the bytes mean), slicer and merge (making segments), and then
 * the callbacks in build, insert, vacuum and scan. This file describes the method to the planner.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/reloptions.h"
#include "catalog/pg_type.h"
#include "commands/vacuum.h"
#include "compat.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "slices/callbacks.h"
#include "slices/directory.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/spccache.h"
#include "value/functions/planner_support.h"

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

static void
estimate_cost(PlannerInfo *root, IndexPath *path, double loops, Cost *startup_cost,
			  Cost *total_cost, Selectivity *selectivity, double *correlation, double *pages)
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

/* There are none, so this only refuses those that a user gives. */
static bytea *
parse_options(Datum options, bool validate)
{
	List *given = validate ? untransformRelOptions(options) : NIL;

	if (given != NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized parameter \"%s\"", linitial_node(DefElem, given)->defname),
				errdetail("A bf_slices index has no parameters."));
	return NULL;
}

/* The index reads its column as a filter, so an operator class for another type cannot work. */
static bool
validate_class(Oid operator_class)
{
	Oid family = get_opclass_family(operator_class);
	Oid type = get_opclass_input_type(operator_class);

	for (int strategy = 1; strategy <= BF_STRATEGY_COUNT; strategy++)
		if (!OidIsValid(get_opfamily_member(family, type, ANYCOMPATIBLEARRAYOID, strategy)))
			return false;
	return true;
}

PG_FUNCTION_INFO_V1(bf_slices_handler);
Datum
bf_slices_handler(PG_FUNCTION_ARGS)
{
	static const IndexAmRoutine routine = {
		.type = T_IndexAmRoutine,
		.amstrategies = BF_STRATEGY_COUNT,
		.amsearchnulls = true,
		.amparallelvacuumoptions = VACUUM_OPTION_NO_PARALLEL,
		.ambuild = bf_slices_build,
		.ambuildempty = bf_slices_build_empty,
		.ambuildphasename = bf_slices_build_phase,
		.aminsert = bf_slices_insert,
		.ambulkdelete = bf_slices_vacuum_rows,
		.amvacuumcleanup = bf_slices_vacuum_finish,
		.amcostestimate = estimate_cost,
		.amoptions = parse_options,
		.amvalidate = validate_class,
		.ambeginscan = bf_slices_scan_begin,
		.amrescan = bf_slices_scan_restart,
		.amgettuple = bf_slices_scan_next,
		.amgetbitmap = bf_slices_scan_bitmap,
		.amendscan = bf_slices_scan_end,
	};

	return bf_index_routine(&routine);
}
