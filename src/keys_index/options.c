#include "postgres.h"

#include "keys_index/options.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "core/kinds/native.h"
#include "miscadmin.h"
#include "named/layers/files.h"
#include "named/layers/header_format.h"
#include "report.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include <float.h>
#include <math.h>

/*
 * An integer option has only 32 bits, so the capacity is a real one. That is exact far beyond the
 * most keys that a relation can hold.
 */
typedef struct StoredOptions
{
	int32 varlena_header;
	double error_rate;
	double capacity;
} StoredOptions;

#define MAX_CAPACITY 1e18
/* A default is not checked against the option's range, so no user can write this one. */
#define NO_CAPACITY (-HUGE_VAL)

static relopt_kind options_kind;

bool
bf_is_keys_method(Oid method)
{
	/* The extension may be missing from this database, or may not have been updated yet. */
	return OidIsValid(method) && method == get_am_oid(BF_KEYS_METHOD, true);
}

void
bf_define_index_options(void)
{
	/* An index keeps its filter's parameters in its header, so a change disturbs nobody. */
	options_kind = add_reloption_kind();
	add_real_reloption(options_kind, "error_rate", "The bound on the rate of false positives",
					   BF_DEFAULT_ERROR_RATE, -DBL_MAX, DBL_MAX, ShareUpdateExclusiveLock);
	add_real_reloption(options_kind, "capacity", "How many keys the first layer holds", NO_CAPACITY,
					   -DBL_MAX, DBL_MAX, ShareUpdateExclusiveLock);
}

static void
init_filter(BfFilter *filter, int64 capacity, double error_rate)
{
	BfRequest request = {capacity, error_rate, BF_DEFAULT_EXPANSION, BF_MAX_NAMED_SIZE};
	BfError error;

	if (!bf_scalable_init(filter, &request, &error))
		bf_raise(&error);
}

/* This gives the errors of bf.reserve, and gives them at ALTER INDEX, not at the next rebuild. */
static void
check_options(const StoredOptions *options)
{
	double capacity = options->capacity == NO_CAPACITY ? 1 : options->capacity;
	BfLayer layer;
	BfFilter filter = {.layers = &layer};

	if (capacity != rint(capacity) || fabs(capacity) > MAX_CAPACITY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("capacity must be a whole number from 1 to %g, not %.15g", MAX_CAPACITY,
					   capacity));
	init_filter(&filter, (int64) capacity, options->error_rate);
}

bytea *
bf_parse_index_options(Datum options, bool validate)
{
	static const relopt_parse_elt fields[] = {
		{"error_rate", RELOPT_TYPE_REAL, offsetof(StoredOptions, error_rate)},
		{"capacity", RELOPT_TYPE_REAL, offsetof(StoredOptions, capacity)},
	};
	StoredOptions *parsed = build_reloptions(options, validate, options_kind, sizeof(StoredOptions),
											 fields, lengthof(fields));

	if (validate)
		check_options(parsed);
	return (bytea *) parsed;
}

double
bf_index_error_rate(Oid index)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
	double error_rate = 1;
	bool is_null;

	if (!HeapTupleIsValid(row))
		return error_rate;
	if (bf_is_keys_method(((Form_pg_class) GETSTRUCT(row))->relam))
	{
		Datum options = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null);

		error_rate = is_null
						 ? BF_DEFAULT_ERROR_RATE
						 : ((StoredOptions *) bf_parse_index_options(options, false))->error_rate;
	}
	ReleaseSysCache(row);
	return error_rate;
}

int64
bf_index_capacity(Relation index)
{
	const StoredOptions *options = (StoredOptions *) index->rd_options;

	return options != NULL && options->capacity > 0 ? (int64) options->capacity : 0;
}

void
bf_index_key_reader(Relation index, BfKeyReader *reader)
{
	Form_pg_attribute key = TupleDescAttr(RelationGetDescr(index), 0);

	bf_key_reader_init(reader, key->atttypid, key->attcollation);
}

BfFilter *
bf_index_model(int64 capacity, double error_rate)
{
	BfFilter *filter = palloc(sizeof(BfFilter));

	filter->layers = palloc(sizeof(BfLayer));
	init_filter(filter, capacity, error_rate);
	return filter;
}

#define GROWTH_ALLOWED 1.5
#define MIN_CAPACITY 10000
/* An empty table is usually about to be loaded, and every layer that it needs slows the probes. */
#define EMPTY_TABLE_CAPACITY 100000

int64
bf_keys_default_capacity(double keys)
{
	return keys == 0 ? EMPTY_TABLE_CAPACITY : (int64) Max(keys * GROWTH_ALLOWED, MIN_CAPACITY);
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
		header->first_page[0] = BF_HEADER_PAGE + 1;
		bf_file_allocate(index, bf_layer_extent(header, 0));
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
	/* REPACK (CONCURRENTLY) builds the index on a copy of the table, which is no partition. */
	Oid real_table =
		OidIsValid(table->rd_rel->relrewrite) ? table->rd_rel->relrewrite : RelationGetRelid(table);

	if (!get_rel_relispartition(real_table))
		return error_rate;

	List *ancestors = get_partition_ancestors(real_table);
	double count = ancestors != NIL ? Max(count_leaves(llast_oid(ancestors)), 1) : 1;
	ListCell *cell;

	foreach (cell, ancestors)
		error_rate = fmin(error_rate, lowest_rate_of_parents(lfirst_oid(cell), index));
	return Max(error_rate / (count * (count + 1)), BF_MIN_ERROR_RATE);
}
