#include "postgres.h"

#include "keys_index/open.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/stratnum.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_inherits.h"
#include "core/kinds/native.h"
#include "miscadmin.h"
#include "keys_index/options.h"
#include "keys_index/type_mark.h"
#include "named/table/usable.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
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

static bool
lock_relation(Opening *opening, Oid relation)
{
	if (opening->elevel >= ERROR)
		LockRelationOid(relation, AccessShareLock);
	else if (!ConditionalLockRelationOid(relation, AccessShareLock))
		return false;
	opening->parts->locked = lappend_oid(opening->parts->locked, relation);
	return true;
}

/* A partition that is being detached is included, because older snapshots still see its rows. */
static List *
children_of(Oid parent)
{
	return find_inheritance_children_extended(parent, false, NoLock, NULL, NULL);
}

/* Searches a heap of registered snapshots, from this node down and along its later siblings. */
static bool
is_hidden_from_any(TransactionId xid, pairingheap_node *node) /* NOLINT(misc-no-recursion) */
{
	check_stack_depth();
	for (; node != NULL; node = node->next_sibling)
		if (XidInMVCCSnapshot(xid, pairingheap_container(SnapshotData, ph_node, node)) ||
			is_hidden_from_any(xid, node->first_child))
			return true;
	return false;
}

/*
 * Whether any snapshot of this session was taken before the catalog row was committed. The active
 * one is not enough, because the key may come from a cursor, or from the query that called a
 * function. TransactionXmin is too strict: while one old transaction runs on the primary, no retry
 * would get past it. Every open query has registered its snapshot, but PostgreSQL has no call that
 * lists those. So we register one more, and follow its links to the others.
 */
static bool
is_too_new(HeapTuple row)
{
	TransactionId xid = HeapTupleHeaderGetXmin(row->t_data);

	if (TransactionIdPrecedes(xid, TransactionXmin))
		return false;

	Snapshot own = RegisterSnapshot(GetActiveSnapshot());
	pairingheap_node *root = &own->ph_node;

	while (root->prev_or_parent != NULL)
		root = root->prev_or_parent;

	bool is_hidden = is_hidden_from_any(xid, root);

	UnregisterSnapshot(own);
	return is_hidden;
}

/*
 * A build leaves out the deleted rows that no snapshot can see. But it may not know of a standby's
 * snapshots, so those must be later than the build. They outlast a promotion.
 */
static bool
may_lack_rows_on_standby(Oid index)
{
	return TransactionStartedDuringRecovery() && ActiveSnapshotSet() &&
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
	if (table->rd_rel->relhassubclass && children_of(RelationGetRelid(table)) != NIL)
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
		if (!lock_relation(opening, index))
			return BF_INDEX_REFUSED;
		if (is_valid(index))
			return collect(opening, partition, index);
		return has_superclass(index) ? refuse_invalid(opening, index) : BF_INDEX_REPLACED;
	}

	/* It may have been detached or dropped while we waited for its lock. */
	if (!list_member_oid(children_of(parent), partition))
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
	List *partitions = children_of(table);

	for (int i = 0; i < list_length(partitions); i++)
		if (!lock_relation(opening, list_nth_oid(partitions, i)))
			return BF_INDEX_REFUSED;

	/* Now that the partitions are locked, the indexes that we find cannot go away. */
	List *indexes = children_of(index);
	Oid *indexed_tables = palloc(list_length(indexes) * sizeof(Oid));
	BfIndexOutcome outcome = BF_INDEX_OPENED;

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

/* The name as a command needs it, with quotes and a schema where necessary. */
static char *
sql_name_of(Oid relation)
{
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relation)));
}

/* A header that cannot be read is left for the caller to report. */
static bool
has_changed_keys(Relation index)
{
	BfNamed *named = bf_named_handle(index);
	BfError error;
	bool has_changed = bf_header_try_read(named, &error) &&
					   named->header.status == BF_STATUS_READY &&
					   bf_same_mark(bf_renewed_header_mark(index, &named->header), BF_BROKEN_MARK);

	bf_named_free(named);
	return has_changed;
}

static BfIndexOutcome
check_key_type(Opening *opening, Relation index)
{
	Oid type = TupleDescAttr(RelationGetDescr(index), 0)->atttypid;
	Oid attributes = get_typ_typrelid(getBaseType(type));

	/* Reading a row type would wait for an ALTER TYPE that is under way. */
	if (OidIsValid(attributes) && opening->elevel < ERROR && !lock_relation(opening, attributes))
		return BF_INDEX_REFUSED;

	bool is_fit = bf_index_family(index) != BF_FAMILY_NONE;
	bool has_changed = !is_fit;

	for (int i = 0; i < opening->parts->count && !has_changed; i++)
		has_changed = has_changed_keys(opening->parts->each[i].named->relation);
	if (!has_changed)
		return BF_INDEX_OPENED;

	const char *name = sql_name_of(RelationGetRelid(index));

	ereport(opening->elevel, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("index \"%s\" must be rebuilt, because its key type %s has changed",
				   opening->name, format_type_be(type)),
			errdetail("Renaming an enum label, or adding or dropping an attribute, changes the "
					  "keys of existing rows."),
			is_fit ? errhint("Run REINDEX INDEX %s.", name)
				   : errhint("Give the type %d to %d attributes that can be keys, and then run "
							 "REINDEX INDEX %s. Or drop the index.",
							 BF_MIN_ROW_FIELDS, BF_MAX_ROW_FIELDS, name));
	return BF_INDEX_REFUSED;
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
	parts->count = list_length(opening.with_pages);
	parts->each = palloc(parts->count * sizeof(BfPart));
	for (int i = 0; i < parts->count; i++)
	{
		Oid id = list_nth_oid(opening.with_pages, i);

		parts->each[i] = (BfPart){id, bf_named_handle(relation_open(id, NoLock))};
	}

	Relation whole = relation_open(index, NoLock);

	if (bf_key_type_can_change(whole))
		outcome = check_key_type(&opening, whole);

	BfFamily family = outcome == BF_INDEX_OPENED ? bf_index_family(whole) : BF_FAMILY_NONE;

	for (int i = 0; i < parts->count; i++)
		parts->each[i].named->column_family = family;
	if (outcome == BF_INDEX_OPENED && whole->rd_rel->relkind == RELKIND_PARTITIONED_INDEX)
	{
		BfFilter *model = bf_index_model(BF_DEFAULT_CAPACITY, bf_index_error_rate(index));

		model->family = family;
		parts->model = model;
		parts->parent = index;
	}
	relation_close(whole, NoLock);
	return outcome;
}

void
bf_count_index_use(const BfParts *parts)
{
	for (int i = 0; i < parts->count; i++)
		pgstat_count_index_scan(parts->each[i].named->relation);
}

/* A probe asks every partition, so their rates add up. See bf_keys_error_rate(). */
void
bf_check_rates_of_partitions(const BfParts *parts)
{
	double sum = 0;
	double highest = 0;
	Oid worst = InvalidOid;

	for (int i = 0; i < parts->count; i++)
	{
		double rate = parts->each[i].named->header.filter.error_rate;

		/* No rebuild could lower a rate that is already the lowest possible. */
		sum += rate > BF_MIN_ERROR_RATE ? rate : 0;
		worst = rate > highest ? parts->each[i].relation : worst;
		highest = Max(highest, rate);
	}
	if (sum <= parts->model->error_rate)
		return;
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("index \"%s\" must be rebuilt, because its partitions exceed its error_rate of %g",
			   get_rel_name(parts->parent), parts->model->error_rate),
		errdetail("An index that is built before its table is attached takes more than its "
				  "share. The rates add up to %.3g, of which \"%s\" has %.3g.",
				  sum, get_rel_name(worst), highest),
		errhint("Run REINDEX INDEX %s.", sql_name_of(parts->parent)));
}
