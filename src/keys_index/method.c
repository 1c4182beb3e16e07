#include "postgres.h"

#include "keys_index/method.h"

#include "access/amapi.h"
#include "catalog/objectaccess.h"
#include "commands/vacuum.h"
#include "compat.h"
#include "keys_index/insert.h"
#include "keys_index/options.h"
#include "keys_index/type_mark.h"
#include "optimizer/cost.h"
#include "utils/guc.h"
#include "utils/rel.h"

static object_access_hook_type next_access_hook;

/*
 * Refuses a key that no filter can hold, as soon as the index is in the catalog. The build would be
 * too late: a concurrent one leaves an invalid index behind, and a partitioned table without
 * partitions has none.
 *
 * A dump may hold an index whose row type was altered until it could be no key. A restore, which
 * turns check_function_bodies off, must get past that.
 */
static void
check_new_index(Oid object)
{
	Relation relation = RelationIdGetRelation(object);
	BfKeyReader reader;

	if (relation == NULL)
		return;
	if (bf_is_keys_method(relation->rd_rel->relam) &&
		(check_function_bodies || !bf_key_type_can_change(relation)))
		bf_index_key_reader(relation, &reader);
	RelationClose(relation);
}

static void
follow_object(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument)
{
	if (next_access_hook != NULL)
		next_access_hook(access, catalog, object, column, argument);
	if (catalog == RelationRelationId && access == OAT_DROP)
		bf_flush_deferred_keys();
	else if (catalog == RelationRelationId && access == OAT_POST_CREATE && column == 0)
		check_new_index(object);
}

void
bf_keys_init(void)
{
	bf_define_index_options();
	bf_count_catalog_changes();
	bf_install_deferred_hooks();
	next_access_hook = object_access_hook;
	object_access_hook = follow_object;
}

/* The planner requires this of every method, though it makes no path without an operator. */
static void
estimate_cost(struct PlannerInfo *root, struct IndexPath *path, double loops, Cost *startup,
			  Cost *total, Selectivity *selectivity, double *correlation, double *pages)
{
	*startup = *total = disable_cost;
	*selectivity = 1;
	*correlation = *pages = 0;
}

/* The method uses no operator or support function, so an operator class cannot lack any. */
static bool
validate_class(Oid operator_class)
{
	return true;
}

PG_FUNCTION_INFO_V1(bf_keys_handler);

Datum
bf_keys_handler(PG_FUNCTION_ARGS)
{
	/* What is left out here, such as several columns, UNIQUE and INCLUDE, PostgreSQL refuses. */
	static const IndexAmRoutine routine = {
		.type = T_IndexAmRoutine,
		.amparallelvacuumoptions = VACUUM_OPTION_NO_PARALLEL,
		.ambuild = bf_keys_build,
		.ambuildempty = bf_keys_build_init_fork,
		.aminsert = bf_keys_insert,
		.ambulkdelete = bf_keys_count_removed,
		.amvacuumcleanup = bf_keys_end_vacuum,
		.amcostestimate = estimate_cost,
		.amoptions = bf_parse_index_options,
		.amvalidate = validate_class,
	};

	return bf_index_routine(&routine);
}
