/*
 * The index access method bf_slices, which finds the rows whose filter may hold a key.
 *
 * It turns the filters on their side, as COBS and BitFunnel do. For rows whose filters place keys
 * alike it stores, for each cell, which rows have that cell set. A probe then reads only the few
 * such slices that belong to its key, and not a part of every filter.
 *
 * From the bottom up: segment (bytes on pages), directory (the list of segments, and the locks),
 * bit_array, shape and group (what the bytes mean), band, slicer and merge (making segments),
 * query, and then the callbacks in build, insert, vacuum, scan and planner.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_type.h"
#include "commands/vacuum.h"
#include "slices/callbacks.h"
#include "slices/query.h"
#include "utils/lsyscache.h"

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
	IndexAmRoutine *routine = makeNode(IndexAmRoutine);

	routine->amstrategies = BF_STRATEGY_COUNT;
	routine->amsearchnulls = true;
	routine->amparallelvacuumoptions = VACUUM_OPTION_NO_PARALLEL;

	routine->ambuild = bf_slices_build;
	routine->ambuildempty = bf_slices_build_empty;
	routine->ambuildphasename = bf_slices_build_phase;
	routine->aminsert = bf_slices_insert;
	routine->ambulkdelete = bf_slices_vacuum_rows;
	routine->amvacuumcleanup = bf_slices_vacuum_finish;
	routine->amcostestimate = bf_slices_planner_cost;
	routine->amoptions = parse_options;
	routine->amvalidate = validate_class;
	routine->ambeginscan = bf_slices_scan_begin;
	routine->amrescan = bf_slices_scan_restart;
	routine->amgettuple = bf_slices_scan_next;
	routine->amgetbitmap = bf_slices_scan_bitmap;
	routine->amendscan = bf_slices_scan_end;
	PG_RETURN_POINTER(routine);
}
