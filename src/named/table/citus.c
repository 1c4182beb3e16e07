#include "postgres.h"

#include "named/table/citus.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_namespace_d.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

bool
bf_is_citus_worker(void)
{
	static const char *const prefixes[] = {"citus_internal", "citus_run_command",
										   "citus_rebalancer"};

	for (size_t i = 0; i < lengthof(prefixes); i++)
		if (strncmp(application_name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

/* Whether the first column of one of Citus's catalogs holds the OID. False without Citus. */
static bool
catalog_lists(const char *catalog_name, const char *index_name, Oid object)
{
	Oid catalog_id = get_relname_relid(catalog_name, PG_CATALOG_NAMESPACE);

	if (!OidIsValid(catalog_id))
		return false;

	Relation catalog = table_open(catalog_id, AccessShareLock);
	Oid index = get_relname_relid(index_name, PG_CATALOG_NAMESPACE);
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));

	/* Given no snapshot, the scan sees the latest commits at every isolation level. */
	SysScanDesc scan = systable_beginscan(catalog, index, OidIsValid(index), NULL, 1, &key);
	bool is_listed = HeapTupleIsValid(systable_getnext(scan));

	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_listed;
}

bool
bf_is_citus_table(Relation relation)
{
	return catalog_lists("pg_dist_partition", "pg_dist_partition_logical_relid_index",
						 RelationGetRelid(relation));
}

void
bf_check_not_citus_table(Relation relation)
{
	if (bf_is_citus_table(relation))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot use filter \"%s\" as a Citus table", RelationGetRelationName(relation)),
			errdetail("Citus keeps a table's rows in its shards, which adds do not reach."),
			errhint("Undo that with undistribute_table or citus_schema_undistribute."));
}

void
bf_check_not_citus_schema(Oid schema)
{
	if (catalog_lists("pg_dist_schema", "pg_dist_schema_pkey", schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot create a filter in distributed schema \"%s\"",
					   get_namespace_name(schema)),
				errdetail("Every table there must be a Citus table, and a filter cannot be one."),
				errhint("Create it in a schema that is not distributed."));
}
