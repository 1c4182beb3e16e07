#include "postgres.h"

#include "named/table/usable.h"

#include "access/xlog.h"
#include "catalog/pg_publication.h"
#include "compat.h"
#include "named/table/table_am.h"
#include "utils/catcache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/syscache.h"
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

bool
bf_storage_is_reachable(Relation relation)
{
	return !RELATION_IS_OTHER_TEMP(relation) &&
		   (RelationIsPermanent(relation) || !RecoveryInProgress());
}

void
bf_report_unreachable(int elevel, const char *name)
{
	ereport(elevel, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			RecoveryInProgress()
				? errmsg("cannot use unlogged or temporary filter \"%s\" on a standby", name)
				: errmsg("cannot use another session's temporary filter \"%s\"", name));
}

void
bf_check_row_security(Oid table, const char *name)
{
	if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot use filter \"%s\" under row-level security", name),
				errdetail("Policies cannot be applied to its keys."));
}

static bool
is_subscribed(Relation relation)
{
	CatCList *subscriptions =
		SearchSysCacheList1(SUBSCRIPTIONRELMAP, ObjectIdGetDatum(RelationGetRelid(relation)));
	bool found = subscriptions->n_members > 0;

	ReleaseSysCacheList(subscriptions);
	return found;
}

void
bf_check_usable(Relation relation)
{
	const char *name = RelationGetRelationName(relation);

	bf_check_columns(relation);
	if (!bf_storage_is_reachable(relation))
		bf_report_unreachable(ERROR, name);
	bf_check_not_citus_table(relation);
	if (is_subscribed(relation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use filter \"%s\" while it is in a subscription", name),
				errdetail("Logical replication does not carry adds, so it would miss keys."),
				errhint("Take it out of the publication, and refresh the subscription."));
}

void
bf_warn_if_published(Relation relation)
{
	static List *warned = NIL;

	if (!XLogLogicalInfoActive() || !bf_publishes_inserts(relation) ||
		list_member_oid(warned, RelationGetRelid(relation)))
		return;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	warned = lappend_oid(warned, RelationGetRelid(relation));
	MemoryContextSwitchTo(caller);
	ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("filter \"%s\" is in a publication, but logical replication does not carry adds",
				   RelationGetRelationName(relation)),
			errhint("Leave it out of the publication, or use a physical standby."));
}
