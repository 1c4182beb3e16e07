#include "postgres.h"

#include "keys_index/sizing.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "core/kinds/native.h"
#include "miscadmin.h"
#include "keys_index/options.h"
#include "named/layers/files.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include <math.h>

#define ROOM_TO_SPARE 1.5
#define MIN_CAPACITY 10000
/* An empty table is usually about to be loaded, and every layer that it needs slows the probes. */
#define EMPTY_TABLE_CAPACITY 100000

int64
bf_keys_default_capacity(double keys)
{
	return keys == 0 ? EMPTY_TABLE_CAPACITY : (int64) Max(keys * ROOM_TO_SPARE, MIN_CAPACITY);
}

/*
 * ALTER INDEX accepts a capacity without building anything, and a dump may be restored on a smaller
 * disk. An error here would then stop inserts, VACUUM FULL or the restore. The filter grows as it
 * must, so a smaller start costs only speed. We leave half of the free space for the table's rows.
 */
int64
bf_keys_affordable_capacity(Relation index, int64 capacity, double error_rate)
{
	BfRequest request = {capacity, error_rate, BF_DEFAULT_EXPANSION, BF_MAX_NAMED_SIZE};
	BfLayer layer;
	BfFilter filter = {.layers = &layer};
	BfError error;

	if (capacity <= EMPTY_TABLE_CAPACITY ||
		(bf_scalable_init(&filter, &request, &error) &&
		 bf_block_count(&layer) <= bf_spare_pages(index->rd_rel->reltablespace) / 2))
		return capacity;
	ereport(WARNING, errcode(ERRCODE_DISK_FULL),
			errmsg("index \"%s\" starts smaller than its capacity of %lld, for lack of disk space",
				   RelationGetRelationName(index), (long long) capacity),
			errdetail("It grows as keys come, and keeps its error rate."),
			errhint("Choose a smaller capacity with ALTER INDEX."));
	return 0;
}

void
bf_keys_allocate(BfNamed *named, BfFamily family)
{
	BfHeader *header = &named->header;
	Relation index = named->relation;

	if (header->filter.family != BF_FAMILY_NONE)
		return;
	bf_lock_structure(named, ExclusiveLock);
	if (header->filter.family == BF_FAMILY_NONE)
	{
		double error_rate = header->filter.error_rate;

		/* The disk may have filled since the build. */
		if (bf_keys_affordable_capacity(index, (int64) header->filter.capacity, error_rate) == 0)
		{
			BfHeader smaller = *header;

			smaller.filter = *bf_index_model(EMPTY_TABLE_CAPACITY, error_rate);
			bf_header_adopt(named, &smaller);
		}
		bf_file_allocate(index, header, header->first_page[0]);
		header->filter.family = family;
		header->fingerprint = bf_fingerprint(header);
		bf_header_write(named);
	}
	bf_unlock_structure(named, ExclusiveLock);
}

/* We lock nothing, so a table may be dropped meanwhile. find_all_inheritors() would then raise. */
static int
count_leaves(Oid table) /* NOLINT(misc-no-recursion): it checks the depth */
{
	ListCell *cell;
	int count = 0;

	check_stack_depth();
	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
		return 1;
	foreach (cell, find_inheritance_children(table, NoLock))
		count += count_leaves(lfirst_oid(cell));
	return count;
}

/* The name of the column that an index is on, or "" for an expression. */
static const char *
key_column(Form_pg_index index)
{
	AttrNumber column = index->indkey.values[0];
	const char *name = column != 0 ? get_attname(index->indrelid, column, true) : NULL;

	return name != NULL ? name : "";
}

/* Returns the lowest error_rate among the ancestor's indexes that this one may belong to, or 1. */
static double
lowest_rate_of_parents(Oid ancestor, Relation index)
{
	Relation catalog = table_open(IndexRelationId, AccessShareLock);
	double lowest = 1;
	ScanKeyData of_table;
	HeapTuple row;

	ScanKeyInit(&of_table, Anum_pg_index_indrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(ancestor));

	SysScanDesc scan = systable_beginscan(catalog, IndexIndrelidIndexId, true, NULL, 1, &of_table);

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_index parent = (Form_pg_index) GETSTRUCT(row);

		if (strcmp(key_column(parent), key_column(index->rd_index)) == 0)
			lowest = fmin(lowest, bf_index_error_rate(parent->indexrelid));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return lowest;
}

/*
 * A probe of a partitioned index asks every partition, so their false positives add up, and nobody
 * knows how many partitions there will be. An index that is built while there are n therefore gets
 * p / (n (n + 1)), as the nth layer of a scaling filter does.
 *
 * Take the partitions at any later time, in the order in which their indexes were built. When the
 * kth was built there were at least k, so the rates sum to at most p (1/2 + 1/6 + 1/12 + ...) = p.
 *
 * We go by the table, and not by whether the index is attached to a parent, because a restore and a
 * concurrent rebuild attach an index only after they have built it. An index that was adopted with
 * its table may have a laxer option than its parent, so p is the lowest of them.
 */
double
bf_keys_error_rate(Relation table, Relation index)
{
	double error_rate = bf_index_error_rate(RelationGetRelid(index));

	if (!table->rd_rel->relispartition)
		return error_rate;

	List *ancestors = get_partition_ancestors(RelationGetRelid(table));
	double count = ancestors != NIL ? Max(count_leaves(llast_oid(ancestors)), 1) : 1;

	for (int i = 0; i < list_length(ancestors); i++)
		error_rate = fmin(error_rate, lowest_rate_of_parents(list_nth_oid(ancestors, i), index));
	return Max(error_rate / (count * (count + 1)), BF_MIN_ERROR_RATE);
}
