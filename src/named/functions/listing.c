/*
 * The functions behind the view bf.filters and the planner's estimates. One filter that is broken,
 * locked or just dropped must not fail those or hold them up, so they return NULL where any other
 * call would raise an error or wait.
 */
#include "postgres.h"

#include "named/functions/listing.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_authid_d.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "keys_index/partitioned.h"
#include "keys_index/deferred.h"
#include "named/table/citus.h"
#include "keys_index/open.h"
#include "named/functions/open.h"
#include "named/table/table_am.h"
#include "value/functions/info.h"
#include "report.h"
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
bf_release_parts(BfParts *parts)
{
	ListCell *cell;

	bf_close_parts(parts);
	foreach (cell, parts->locked)
		UnlockRelationOid(lfirst_oid(cell), AccessShareLock);
}

static BfParts *
try_open_table(Oid id)
{
	if (!ConditionalLockRelationOid(id, AccessShareLock))
		return NULL;

	Relation relation = try_relation_open(id, NoLock);

	if (relation != NULL && bf_is_filter(relation) && bf_storage_is_reachable(relation) &&
		!bf_is_citus_table(relation))
		return bf_single_part(bf_named_handle(relation));
	if (relation != NULL)
		relation_close(relation, NoLock);
	UnlockRelationOid(id, AccessShareLock);
	return NULL;
}

static BfParts *
try_open_index(Oid table, Oid index)
{
	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return NULL;

	BfParts *parts = palloc0(sizeof(BfParts));
	const char *name = NULL;

	parts->locked = list_make1_oid(table);
	if (ConditionalLockRelationOid(index, AccessShareLock))
	{
		parts->locked = lappend_oid(parts->locked, index);
		name = get_rel_name(index);
	}
	if (name != NULL && bf_open_index(index, name, DEBUG1, parts) == BF_INDEX_OPENED)
	{
		bf_flush_deferred_keys();
		return parts;
	}
	bf_release_parts(parts);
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

		if (!bf_header_try_read(named, &error) || named->header.status != BF_STATUS_READY)
		{
			bf_release_parts(parts);
			return NULL;
		}
	}
	return parts;
}

/* One call of a function behind the view. */
typedef struct Listing
{
	FunctionCallInfo call;
	Datum (*make_row)(FunctionCallInfo call, BfParts *parts);
	Datum row;
} Listing;

static void
list_filter(void *argument)
{
	Listing *listing = argument;
	BfParts *parts = bf_try_open(DatumGetObjectId(listing->call->args[0].value), true);

	if (parts == NULL)
		return;
	listing->row = listing->make_row(listing->call, parts);
	bf_release_parts(parts);
}

/* PostgreSQL raises an error for a page that it cannot read, so only an attempt gets past that. */
static Datum
row_or_null(FunctionCallInfo fcinfo, Datum (*make_row)(FunctionCallInfo call, BfParts *parts))
{
	Listing listing = {fcinfo, make_row};

	if (bf_attempt(list_filter, &listing) != NULL || listing.row == 0)
		PG_RETURN_NULL();
	return listing.row;
}

static Datum
info_row(FunctionCallInfo fcinfo, BfParts *parts)
{
	BfDescription about = parts->model != NULL ? bf_partitioned_describe(parts)
											   : bf_named_describe(parts->each[0].named);

	return bf_info_row(fcinfo, &about.filter, &about.stats, about.size_bytes);
}

PG_FUNCTION_INFO_V1(bf_named_try_info);

Datum
bf_named_try_info(PG_FUNCTION_ARGS)
{
	return row_or_null(fcinfo, info_row);
}

static Datum
options_row(FunctionCallInfo fcinfo, BfParts *parts)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");

	bool is_partitioned = parts->model != NULL;
	uint32 expansion =
		is_partitioned ? parts->model->expansion : parts->each[0].named->header.filter.expansion;
	BfTraits traits = is_partitioned ? (BfTraits){0} : parts->each[0].named->header.traits;
	Interval ttl = {.month = traits.ttl_months, .day = traits.ttl_days, .time = traits.ttl_time};
	Datum values[] = {Int32GetDatum((int32) expansion), BoolGetDatum(traits.transactional),
					  IntervalPGetDatum(&ttl)};
	bool nulls[] = {expansion == 0, false, bf_ttl_of(&traits) == 0};

	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

PG_FUNCTION_INFO_V1(bf_named_try_options);

Datum
bf_named_try_options(PG_FUNCTION_ARGS)
{
	return row_or_null(fcinfo, options_row);
}
