/*
 * The functions behind the view bf.filters and the planner's estimates. One filter that is broken,
 * or has just been dropped, must not fail those, so they return NULL where any other call would
 * raise an error.
 */
#include "postgres.h"

#include "named/functions/listing.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_authid_d.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "named/functions/partitioned.h"
#include "named/load/backlog.h"
#include "named/lookup/citus.h"
#include "named/lookup/index.h"
#include "named/lookup/open.h"
#include "named/table/table_am.h"
#include "pg/functions/info.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

static bool
may_read(Oid table)
{
	bool is_missing = false;

	return pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK &&
		   check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

void
bf_release(BfParts *parts)
{
	ListCell *cell;

	bf_close_parts(parts);
	foreach (cell, parts->locked)
		UnlockRelationOid(lfirst_oid(cell), AccessShareLock);
}

static BfParts *
try_open_table(Oid id)
{
	Relation relation = try_relation_open(id, AccessShareLock);

	if (relation == NULL)
		return NULL;
	if (bf_is_filter(relation) && bf_storage_is_reachable(relation) && !bf_is_citus_table(relation))
		return bf_single_part(bf_named_handle(relation));
	relation_close(relation, AccessShareLock);
	return NULL;
}

static BfParts *
try_open_index(Oid table, Oid index)
{
	BfParts *parts = palloc0(sizeof(BfParts));

	LockRelationOid(table, AccessShareLock);
	LockRelationOid(index, AccessShareLock);
	parts->locked = list_make2_oid(table, index);

	const char *name = get_rel_name(index);

	if (name != NULL && bf_open_index(index, name, DEBUG1, parts) == BF_INDEX_OPENED)
	{
		bf_work_off_backlog();
		return parts;
	}
	bf_release(parts);
	return NULL;
}

BfParts *
bf_try_open(Oid id, bool for_monitor)
{
	Oid indexed_table = bf_table_of_keys_index(id);
	bool is_index = OidIsValid(indexed_table);
	BfError error;

	if (!(for_monitor && has_privs_of_role(GetUserId(), ROLE_PG_MONITOR)) &&
		!may_read(is_index ? indexed_table : id))
		return NULL;

	BfParts *parts = is_index ? try_open_index(indexed_table, id) : try_open_table(id);

	for (int i = 0; parts != NULL && i < parts->count; i++)
	{
		BfNamed *named = parts->each[i].named;

		if (!bf_header_try_read(named, &error) || named->layout.status != BF_STATUS_READY)
		{
			bf_release(parts);
			return NULL;
		}
	}
	return parts;
}

PG_FUNCTION_INFO_V1(bf_named_try_info);

Datum
bf_named_try_info(PG_FUNCTION_ARGS)
{
	BfParts *parts = bf_try_open(PG_GETARG_OID(0), true);

	if (parts == NULL)
		PG_RETURN_NULL();

	BfDescription about = parts->model != NULL ? bf_partitioned_describe(parts)
											   : bf_named_describe(parts->each[0].named);

	bf_release(parts);
	return bf_info_row(fcinfo, &about.filter, &about.stats, about.size_bytes);
}

PG_FUNCTION_INFO_V1(bf_named_try_options);

Datum
bf_named_try_options(PG_FUNCTION_ARGS)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");

	BfParts *parts = bf_try_open(PG_GETARG_OID(0), true);

	if (parts == NULL)
		PG_RETURN_NULL();
	bf_release(parts);

	bool is_partitioned = parts->model != NULL;
	uint32 expansion =
		is_partitioned ? parts->model->expansion : parts->each[0].named->layout.filter.expansion;
	BfTraits traits = is_partitioned ? (BfTraits){0} : parts->each[0].named->layout.traits;
	Interval ttl = {.month = traits.ttl_months, .day = traits.ttl_days, .time = traits.ttl_time};
	Datum values[] = {Int32GetDatum((int32) expansion), BoolGetDatum(traits.transactional),
					  IntervalPGetDatum(&ttl)};
	bool nulls[] = {expansion == 0, false, bf_ttl_of(&traits) == 0};

	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}
