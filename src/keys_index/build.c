/* Builds a bf_keys index from its table's rows, with the bulk add that bf.load uses. */
#include "postgres.h"

#include "keys_index/method.h"

#include "access/tableam.h"
#include "access/xloginsert.h"
#include "catalog/index.h"
#include "commands/progress.h"
#include "compat.h"
#include "core/kinds/native.h"
#include "executor/executor.h"
#include "keys_index/options.h"
#include "keys_index/type_mark.h"
#include "miscadmin.h"
#include "named/bulk.h"
#include "named/generation.h"
#include "named/layers/files.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* The progress view is updated once for this many keys. */
#define KEYS_PER_REPORT 1024

typedef struct Builder
{
	Relation table;
	BfNamed *named;
	double error_rate;
	BfTraits traits;        /* for the header */
	uint64 catalog_changes; /* as they stood when the traits' mark was last checked */
	BfKeyReader reader;
	BfBulk bulk;
	MemoryContext row_context;
	uint64 keys;
} Builder;

static void
install_header(Builder *builder, int64 capacity)
{
	BfNamed *named = builder->named;

	bf_header_adopt(named, &(BfHeader){.status = BF_STATUS_READY,
									   .traits = builder->traits,
									   .filter = *bf_index_model(capacity, builder->error_rate)});
	bf_file_extend(named->relation, 1);
	bf_header_write(named);
}

static bool
has_header(const Builder *builder)
{
	return builder->named->header.status == BF_STATUS_READY;
}

/*
 * The table's statistics may be missing or stale, and know nothing of a partial index. So a filter
 * without a given capacity is sized as late as possible: when all keys have been counted, or when
 * they fill the memory, and the part of the table that they came from tells how many will follow.
 */
static void
prepare_flush(Builder *builder, double fraction_read)
{
	if (!has_header(builder))
		install_header(builder, bf_keys_default_capacity((double) builder->keys / fraction_read));
	if (builder->keys > 0)
		bf_keys_allocate(builder->named, builder->traits.declared_family);
}

/* Our lock on the table does not hold up ALTER TYPE, and a label might even be renamed back. */
static void
check_type_is_unchanged(Builder *builder)
{
	Relation index = builder->named->relation;

	builder->catalog_changes = bf_catalog_changes;
	if (bf_same_mark(bf_renewed_type_mark(index, builder->traits.key_type), BF_BROKEN_MARK))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the key type of index \"%s\" was changed while it was being built",
					   RelationGetRelationName(index)),
				errhint("Run the command again."));
}

static void
add_row(Relation index, ItemPointer row, Datum *values, bool *nulls, bool is_alive, void *state)
{
	Builder *builder = state;

	if (nulls[0])
		return;

	MemoryContext caller = MemoryContextSwitchTo(builder->row_context);

	if (unlikely(builder->bulk.count == builder->bulk.most))
		prepare_flush(builder, (ItemPointerGetBlockNumber(row) + 1.0) /
								   RelationGetNumberOfBlocks(builder->table));
	bf_bulk_add(&builder->bulk, bf_native_hash(bf_read_key_to_add(&builder->reader, values[0])));
	if (builder->traits.key_type.is_set && builder->catalog_changes != bf_catalog_changes)
		check_type_is_unchanged(builder);
	if (++builder->keys % KEYS_PER_REPORT == 0)
		pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, (int64) builder->keys);
	MemoryContextSwitchTo(caller);
	if (!builder->row_context->isReset)
		MemoryContextReset(builder->row_context);
}

/* Adds the key of each row version that the snapshot lets through, or only of the outdated ones. */
static void
add_versions(Builder *builder, IndexInfo *info, Snapshot snapshot, bool only_outdated)
{
	EState *executor = CreateExecutorState();
	ExprContext *expressions = GetPerTupleExprContext(executor);
	ExprState *predicate = ExecPrepareQual(info->ii_Predicate, executor);
	TupleTableSlot *row = table_slot_create(builder->table, NULL);
	TableScanDesc scan = table_beginscan(builder->table, snapshot, 0, NULL);

	expressions->ecxt_scantuple = row;
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		Datum key;
		bool is_null;

		vacuum_delay_point(false);
		ResetExprContext(expressions);
		if ((only_outdated && table_tuple_satisfies_snapshot(builder->table, row, SnapshotSelf)) ||
			!ExecQual(predicate, expressions))
			continue;
		FormIndexDatum(info, row, executor, &key, &is_null);
		add_row(builder->named->relation, &row->tts_tid, &key, &is_null, false, builder);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	FreeExecutorState(executor);
	/* This pointed into the executor's memory. */
	info->ii_ExpressionsState = NIL;
}

static void
add_table(Builder *builder, IndexInfo *info, IndexBuildResult *result)
{
	Relation index = builder->named->relation;
	int64 capacity =
		bf_keys_affordable_capacity(index, bf_index_capacity(index), builder->error_rate);

	bf_index_key_reader(index, &builder->reader);
	if (capacity > 0)
		install_header(builder, capacity);
	builder->bulk = bf_bulk_begin(builder->named, builder->reader.family, maintenance_work_mem);

	/* We size the filter by the position of a row, so the scan must start at the first page. */
	result->heap_tuples =
		table_index_build_scan(builder->table, index, info, false, true, add_row, builder, NULL);
	result->index_tuples = (double) builder->keys;
	prepare_flush(builder, 1);

	/*
	 * If a row was changed by a HOT update before the index existed, the build is shown only its
	 * newest version. PostgreSQL then keeps older snapshots from using the index. A probe has no
	 * other plan to fall back on, so we add the keys of the versions that such snapshots may still
	 * see.
	 */
	if (info->ii_BrokenHotChain)
	{
		SnapshotData not_dead;

		InitNonVacuumableSnapshot(not_dead, GlobalVisTestFor(builder->table));
		add_versions(builder, info, &not_dead, true);
	}
	prepare_flush(builder, 1);
	bf_bulk_finish(&builder->bulk);
}

/*
 * ALTER TYPE can leave a row type unfit to be a key. TRUNCATE, VACUUM FULL and a restore must work
 * all the same, so they get an index that refuses every probe.
 */
static void
leave_unusable(Builder *builder, IndexBuildResult *result)
{
	/* This keeps the table's statistics as they are. */
	result->heap_tuples = -1;
	install_header(builder, 1);
	ereport(WARNING, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("index \"%s\" cannot be used, because its type can no longer be a key",
				   RelationGetRelationName(builder->named->relation)),
			errhint("Give the type %d to %d attributes that can be keys, and then REINDEX the "
					"index. Or drop it.",
					BF_MIN_ROW_FIELDS, BF_MAX_ROW_FIELDS));
}

IndexBuildResult *
bf_keys_build(Relation table, Relation index, IndexInfo *info)
{
	IndexBuildResult *result = palloc0(sizeof(IndexBuildResult));
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "bf_keys build", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Builder builder = {
		.table = table,
		.named = bf_named_handle(index),
		.error_rate = bf_keys_error_rate(table, index),
		.catalog_changes = bf_catalog_changes,
		.row_context = AllocSetContextCreate(context, "bf_keys row", ALLOCSET_DEFAULT_SIZES),
	};

	builder.traits.key_type = bf_present_type_mark(index);
	builder.traits.declared_family = bf_index_family(index);
	if (builder.traits.declared_family != BF_FAMILY_NONE)
		add_table(&builder, info, result);
	else
		leave_unusable(&builder, result);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return result;
}

/*
 * A row is in the table before its key is added. So an insert either finds the new generation and
 * adds to it, or has stored its row before this scan begins.
 *
 * We take every version that has storage, dead or not. A HOT update can move a row to a place that
 * the scan has passed, but cannot prune the old version while the scan pins its page. And a standby
 * may still see a row that is dead here, until pruning has cancelled its queries.
 */
void
bf_keys_rebuild(Relation table, Relation index, const BfHeader *empty, int memory_kb)
{
	Builder builder = {
		.table = table,
		.named = bf_named_handle(index),
		.catalog_changes = bf_catalog_changes,
		.row_context =
			AllocSetContextCreate(CurrentMemoryContext, "bf_keys row", ALLOCSET_DEFAULT_SIZES),
	};

	builder.traits.key_type = bf_renewed_header_mark(index, empty);
	if (bf_same_mark(builder.traits.key_type, BF_BROKEN_MARK))
		return;
	bf_index_key_reader(index, &builder.reader);
	bf_generation_begin_beside(builder.named, empty);
	builder.bulk = bf_bulk_begin(builder.named, empty->filter.family, memory_kb);
	add_versions(&builder, BuildIndexInfo(index), SnapshotAny, false);
	bf_bulk_finish(&builder.bulk);
	bf_generation_switch(builder.named);
}

/*
 * A crash empties the table, so the right filter is an empty one. Its pages may be many gigabytes,
 * which recovery would have to copy. So this is only a header, as for an empty table.
 */
void
bf_keys_build_init_fork(Relation index)
{
	BfNamed *named = bf_named_handle(index);

	bf_header_refresh(named);
	bf_header_forget_keys(&named->header);

	Buffer buffer = ReadBufferExtended(index, INIT_FORKNUM, P_NEW, RBM_NORMAL, NULL);
	Page page = BufferGetPage(buffer);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	bf_page_init(page, bf_header_length(&named->header));
	bf_header_encode(&named->header, bf_page_block(page));
	MarkBufferDirty(buffer);
	log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
	bf_named_free(named);
}
