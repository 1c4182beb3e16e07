#include "postgres.h"

#include "named/lookup/index.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/stratnum.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/pg_inherits.h"
#include "core/kinds/native.h"
#include "miscadmin.h"
#include "named/lookup/citus.h"
#include "named/lookup/index_options.h"
#include "named/lookup/usable.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

/* One attempt to open an index. */
typedef struct Opening
{
	const char *name;
	int elevel;
	BfParts *parts;
	List *with_pages; /* the OIDs of the indexes that will be the parts */
} Opening;

Oid
bf_table_of_keys_index(Oid relation)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));

	if (!HeapTupleIsValid(row))
		return InvalidOid;

	char kind = ((Form_pg_class) GETSTRUCT(row))->relkind;
	Oid method = ((Form_pg_class) GETSTRUCT(row))->relam;

	ReleaseSysCache(row);
	if ((kind != RELKIND_INDEX && kind != RELKIND_PARTITIONED_INDEX) || !bf_is_keys_method(method))
		return InvalidOid;
	return IndexGetRelation(relation, true);
}

/*
 * Copies the latest committed row of a catalog whose first column is the OID. A commit becomes
 * visible a moment before it tells other sessions to refresh their caches. In that moment the
 * caches may show half of a concurrent rebuild's swap, so we do not refuse an index on their word.
 */
static HeapTuple
latest_row(Oid catalog_id, Oid catalog_index, Oid object)
{
	Relation catalog = relation_open(catalog_id, AccessShareLock);
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
	InvalidateCatalogSnapshot();

	SysScanDesc scan = systable_beginscan(catalog, catalog_index, true, NULL, 1, &key);
	HeapTuple row = heap_copytuple(systable_getnext(scan));

	systable_endscan(scan);
	relation_close(catalog, AccessShareLock);
	if (row == NULL)
		elog(ERROR, "could not find the catalog row of index %u", object);
	return row;
}

static bool
is_valid(Oid index)
{
	if (get_index_isvalid(index))
		return true;

	HeapTuple row = latest_row(IndexRelationId, IndexRelidIndexId, index);

	return ((Form_pg_index) GETSTRUCT(row))->indisvalid;
}

static bool
still_has_name(Oid index, const char *name)
{
	HeapTuple row = latest_row(RelationRelationId, ClassOidIndexId, index);

	return strcmp(NameStr(((Form_pg_class) GETSTRUCT(row))->relname), name) == 0;
}

static BfIndexOutcome
refuse_invalid(const Opening *opening, Oid index)
{
	ereport(
		opening->elevel, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("index \"%s\" is not valid, so it may lack keys", get_rel_name(index)),
		get_rel_relkind(index) == RELKIND_PARTITIONED_INDEX
			? errhint("Attach a valid index of each partition to it.")
			: errhint("Wait until its concurrent build has ended. If that failed, REINDEX it."));
	return BF_INDEX_REFUSED;
}

/* A partition that is being detached is included, because older snapshots still see its rows. */
static List *
children_of(Oid parent, LOCKMODE lock)
{
	return find_inheritance_children_extended(parent, false, lock, NULL, NULL);
}

static bool
is_too_new(HeapTuple row)
{
	return XidInMVCCSnapshot(HeapTupleHeaderGetXmin(row->t_data), GetActiveSnapshot());
}

/*
 * A build leaves out the deleted rows that no snapshot can see. But it may not know of a standby's
 * snapshots, so there a snapshot must be later than the build.
 */
static bool
may_lack_rows_on_standby(Oid index)
{
	return RecoveryInProgress() && ActiveSnapshotSet() &&
		   (is_too_new(latest_row(RelationRelationId, ClassOidIndexId, index)) ||
			is_too_new(latest_row(IndexRelationId, IndexRelidIndexId, index)));
}

static BfIndexOutcome
collect_plain(Opening *opening, Relation table, Oid index)
{
	if (may_lack_rows_on_standby(index))
	{
		ereport(opening->elevel, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("cannot use filter \"%s\" with this snapshot, due to conflict with recovery",
					   opening->name),
				errdetail("The primary has since changed the index, which may now lack keys of "
						  "deleted rows."),
				errhint("Retry the transaction."));
		return BF_INDEX_REFUSED;
	}
	if (!RelationIsPopulated(table))
	{
		ereport(opening->elevel, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("materialized view \"%s\" has not been populated",
					   RelationGetRelationName(table)),
				errhint("Use the REFRESH MATERIALIZED VIEW command."));
		return BF_INDEX_REFUSED;
	}
	if (!bf_storage_is_reachable(table))
	{
		bf_report_unreachable(opening->elevel, opening->name);
		return BF_INDEX_REFUSED;
	}
	if (table->rd_rel->relhassubclass && children_of(RelationGetRelid(table), NoLock) != NIL)
	{
		ereport(opening->elevel, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use filter \"%s\" while other tables inherit from \"%s\"",
					   opening->name, RelationGetRelationName(table)),
				errdetail("An index does not hold the keys of their rows."),
				errhint("Use a partitioned table instead."));
		return BF_INDEX_REFUSED;
	}
	opening->with_pages = lappend_oid(opening->with_pages, index);
	return BF_INDEX_OPENED;
}

static BfIndexOutcome collect(Opening *opening, Oid table_id, Oid index);

/* `index` is the partition's, or InvalidOid if it has none. */
static BfIndexOutcome
collect_partition(Opening *opening, Oid parent, Oid partition, Oid index)
{
	if (OidIsValid(index))
	{
		LockRelationOid(index, AccessShareLock);
		opening->parts->locked = lappend_oid(opening->parts->locked, index);
		if (is_valid(index))
			return collect(opening, partition, index);
		return has_superclass(index) ? refuse_invalid(opening, index) : BF_INDEX_REPLACED;
	}

	/* It may have been detached while we waited for its lock. */
	if (!list_member_oid(children_of(parent, NoLock), partition))
		return BF_INDEX_OPENED;
	ereport(opening->elevel, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("filter \"%s\" does not hold the keys of partition \"%s\"", opening->name,
				   get_rel_name(partition)),
			get_rel_relkind(partition) == RELKIND_FOREIGN_TABLE
				? errdetail("A foreign table cannot have an index.")
				: errdetail("No index of that partition is attached to it."));
	return BF_INDEX_REFUSED;
}

static BfIndexOutcome
collect_partitions(Opening *opening, Oid table, Oid index)
{
	/* Once the partitions are locked, the indexes that we find cannot go away. */
	List *partitions = children_of(table, AccessShareLock);
	List *indexes = children_of(index, NoLock);
	Oid *indexed_tables = palloc(list_length(indexes) * sizeof(Oid));
	BfIndexOutcome outcome = BF_INDEX_OPENED;

	opening->parts->locked = list_concat(opening->parts->locked, partitions);
	for (int i = 0; i < list_length(indexes); i++)
		indexed_tables[i] = IndexGetRelation(list_nth_oid(indexes, i), true);
	for (int i = 0; i < list_length(partitions) && outcome == BF_INDEX_OPENED; i++)
	{
		Oid partition = list_nth_oid(partitions, i);
		Oid its_index = InvalidOid;

		for (int j = 0; j < list_length(indexes) && !OidIsValid(its_index); j++)
			if (indexed_tables[j] == partition)
				its_index = list_nth_oid(indexes, j);
		outcome = collect_partition(opening, table, partition, its_index);
	}
	return outcome;
}

/* Finds the indexes with pages that stand behind a valid index. Both relations are locked. */
static BfIndexOutcome
collect(Opening *opening, Oid table_id, Oid index)
{
	check_stack_depth();

	Relation table = relation_open(table_id, NoLock);
	BfIndexOutcome outcome = BF_INDEX_REFUSED;

	if (bf_is_citus_table(table))
		ereport(opening->elevel, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use filter \"%s\" of Citus table \"%s\"", opening->name,
					   RelationGetRelationName(table)),
				errdetail("Citus keeps the table's rows in shards, which have their own indexes."));
	else if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		outcome = collect_partitions(opening, table_id, index);
	else
		outcome = collect_plain(opening, table, index);
	relation_close(table, NoLock);
	return outcome;
}

BfIndexOutcome
bf_open_index(Oid index, const char *name, int elevel, BfParts *parts)
{
	Oid table = IndexGetRelation(index, false);
	Opening opening = {.name = name, .elevel = elevel, .parts = parts};

	*parts = (BfParts){.is_index = true, .locked = list_make2_oid(table, index)};
	if (!is_valid(index))
		return still_has_name(index, name) ? refuse_invalid(&opening, index) : BF_INDEX_REPLACED;

	BfIndexOutcome outcome = collect(&opening, table, index);

	if (outcome != BF_INDEX_OPENED)
		return outcome;
	if (get_rel_relkind(index) == RELKIND_PARTITIONED_INDEX)
	{
		Relation parent = relation_open(index, NoLock);

		parts->model = bf_index_model(parent, BF_DEFAULT_CAPACITY, bf_index_error_rate(parent));
		relation_close(parent, NoLock);
	}
	parts->count = list_length(opening.with_pages);
	parts->each = palloc(parts->count * sizeof(BfPart));
	for (int i = 0; i < parts->count; i++)
	{
		Oid id = list_nth_oid(opening.with_pages, i);

		parts->each[i] = (BfPart){id, bf_named_handle(relation_open(id, NoLock))};
	}
	return BF_INDEX_OPENED;
}
