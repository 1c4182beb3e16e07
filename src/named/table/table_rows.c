#include "postgres.h"

#include "executor/tuptable.h"
#include "compat.h"
#include "named/table/rows.h"
#include "named/table/table_am.h"
#include "access/relation.h"
#include "named/table/vacuum.h"
#include "storage/procarray.h"
#include "pgstat.h"
#include "replication/logicalworker.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

typedef struct RowScan
{
	TableScanDescData base;
	MemoryContext context;
	bool started;
	BfDump *dump; /* NULL if another process of a parallel scan has the rows */
} RowScan;

static __attribute__((noreturn)) void
refuse(Relation relation, const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("named filter \"%s\" does not support %s", RelationGetRelationName(relation), what),
		errhint("Use the functions in schema bf."));
}

static const TupleTableSlotOps *
slot_callbacks(Relation relation)
{
	return &TTSOpsVirtual;
}

static TableScanDesc
scan_begin(Relation relation, Snapshot snapshot, int key_count, struct ScanKeyData *keys,
		   ParallelTableScanDesc parallel, uint32 flags)
{
	RowScan *scan = palloc0(sizeof(RowScan));

	if (key_count > 0)
		refuse(relation, "scan keys");
	scan->base = (TableScanDescData){
		.rs_rd = relation, .rs_snapshot = snapshot, .rs_flags = flags, .rs_parallel = parallel};
	scan->context = CurrentMemoryContext;
	RelationIncrementReferenceCount(relation);
	return &scan->base;
}

static void
scan_rescan(TableScanDesc base, struct ScanKeyData *keys, bool set_params, bool allow_strategy,
			bool allow_sync, bool allow_pagemode)
{
	RowScan *scan = (RowScan *) base;

	if (scan->dump != NULL)
		bf_dump_end(scan->dump);
	scan->dump = NULL;
	scan->started = false;
}

static void
scan_end(TableScanDesc scan)
{
	scan_rescan(scan, NULL, false, false, false, false);
	if (scan->rs_flags & SO_TEMP_SNAPSHOT)
		UnregisterSnapshot(scan->rs_snapshot);
	RelationDecrementReferenceCount(scan->rs_rd);
	pfree(scan);
}

/* The header row sums up all the others, so one process of a parallel scan reads them all. */
static void
start_scan(RowScan *scan)
{
	ParallelBlockTableScanDesc parallel = (ParallelBlockTableScanDesc) scan->base.rs_parallel;

	/* A table of any shape can be switched to this method while it is empty, and it stays empty. */
	if (!bf_can_give_rows(scan->base.rs_rd) && RelationGetNumberOfBlocks(scan->base.rs_rd) > 0)
		bf_check_columns(scan->base.rs_rd);
	scan->started = true;
	if (parallel != NULL && pg_atomic_fetch_add_u64(&parallel->phs_nallocated, 1) > 0)
		return;

	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	scan->dump = bf_dump_begin(scan->base.rs_rd, scan->base.rs_snapshot);
	MemoryContextSwitchTo(caller);
	pgstat_count_heap_scan(scan->base.rs_rd);
}

static bool
scan_getnextslot(TableScanDesc base, ScanDirection direction, TupleTableSlot *slot)
{
	RowScan *scan = (RowScan *) base;
	BfRow row;

	if (ScanDirectionIsBackward(direction))
		refuse(base->rs_rd, "backward scans");
	if (!scan->started)
		start_scan(scan);
	ExecClearTuple(slot);
	if (scan->dump == NULL || !bf_dump_next(scan->dump, &row))
		return false;

	bytea *data = (bytea *) (row.data.data - VARHDRSZ);

	SET_VARSIZE(data, VARHDRSZ + row.data.size);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
		slot->tts_isnull[i] = i >= BF_COLUMN_COUNT;
	slot->tts_values[BF_COLUMN_PAGE] = Int64GetDatum(row.page);
	slot->tts_values[BF_COLUMN_FINGERPRINT] = Int64GetDatum((int64) row.fingerprint);
	slot->tts_values[BF_COLUMN_DATA] = PointerGetDatum(data);
	ItemPointerSet(&slot->tts_tid, row.page, FirstOffsetNumber);
	ExecStoreVirtualTuple(slot);
	return true;
}

/*
 * ALTER TABLE rewrites a table by its rows, which do not say when their keys were added. So if it
 * is rewriting a filter, we ignore them, and copy the pages when the last one comes.
 */
static bool
rewrites_filter(Relation new, const BfRow *row)
{
	if (!OidIsValid(new->rd_rel->relrewrite))
		return false;

	Relation old = relation_open(new->rd_rel->relrewrite, NoLock);
	bool is_filter = bf_is_filter(old);

	if (is_filter && row->page == BF_HEADER_PAGE)
		bf_rewrite_filter(old, new, GetOldestNonRemovableTransactionId(old));
	relation_close(old, NoLock);
	return is_filter;
}

static void
tuple_insert(Relation relation, TupleTableSlot *slot, CommandId command, BF_INSERT_OPTIONS options,
			 struct BulkInsertStateData *state)
{
	/* A subscriber would copy the rows once, and then miss every key that is added later. */
	if (IsLogicalWorker())
		refuse(relation, "logical replication");
	bf_check_columns(relation);
	slot_getallattrs(slot);
	for (int i = 0; i < BF_COLUMN_COUNT; i++)
		if (slot->tts_isnull[i])
			refuse(relation, "rows with nulls");

	Datum stored = slot->tts_values[BF_COLUMN_DATA];
	bytea *data = DatumGetByteaPP(stored);
	BfRow row = {DatumGetInt64(slot->tts_values[BF_COLUMN_PAGE]),
				 (uint64) DatumGetInt64(slot->tts_values[BF_COLUMN_FINGERPRINT]),
				 {(const uint8 *) VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data)}};

	if (!rewrites_filter(relation, &row))
		bf_restore_row(relation, &row);
	slot->tts_tableOid = RelationGetRelid(relation);
	ItemPointerSet(&slot->tts_tid, row.page, FirstOffsetNumber);
	if (PointerGetDatum(data) != stored)
		pfree(data);
}

static void
multi_insert(Relation relation, TupleTableSlot **slots, int count, CommandId command,
			 BF_INSERT_OPTIONS options, struct BulkInsertStateData *state)
{
	for (int i = 0; i < count; i++)
		tuple_insert(relation, slots[i], command, options, state);
}

/* ANALYZE finds no rows to sample. */
static bool
analyze_next_block(TableScanDesc scan, BF_ANALYZE_BLOCK_PARAMETERS)
{
	return false;
}

static bool
analyze_next_tuple(TableScanDesc scan, BF_ANALYZE_ROW_PARAMETERS, TupleTableSlot *slot)
{
	return false;
}

/* Defines a callback that raises; `relation` is an expression of its parameters. */
#define REFUSE(result, name, relation, what, ...)                                                  \
	static result name(__VA_ARGS__)                                                                \
	{                                                                                              \
		refuse(relation, what);                                                                    \
	}

#define BY_ROW "UPDATE, DELETE, row locks or access to single rows"

REFUSE(IndexFetchTableData *, index_fetch_begin, table, "indexes", BF_INDEX_FETCH_PARAMETERS)
REFUSE(void, index_fetch_end, fetch->rel, "indexes", IndexFetchTableData *fetch)
REFUSE(bool, index_fetch_tuple, fetch->rel, "indexes", IndexFetchTableData *fetch, ItemPointer tid,
	   Snapshot snapshot, TupleTableSlot *slot, bool *call_again, bool *all_dead)
REFUSE(TransactionId, index_delete_tuples, table, "indexes", Relation table,
	   TM_IndexDeleteOp *state)
REFUSE(double, index_build_range_scan, table, "indexes", Relation table, Relation index,
	   struct IndexInfo *info, bool allow_sync, bool any_visible, bool progress, BlockNumber start,
	   BlockNumber count, IndexBuildCallback callback, void *state, TableScanDesc scan)
REFUSE(void, index_validate_scan, table, "indexes", Relation table, Relation index,
	   struct IndexInfo *info, Snapshot snapshot, struct ValidateIndexState *state)
REFUSE(bool, fetch_row_version, table, BY_ROW, Relation table, ItemPointer tid, Snapshot snapshot,
	   TupleTableSlot *slot)
REFUSE(bool, tid_valid, scan->rs_rd, BY_ROW, TableScanDesc scan, ItemPointer tid)
REFUSE(void, get_latest_tid, scan->rs_rd, BY_ROW, TableScanDesc scan, ItemPointer tid)
REFUSE(bool, satisfies_snapshot, table, BY_ROW, Relation table, TupleTableSlot *slot,
	   Snapshot snapshot)
REFUSE(void, insert_speculative, table, "ON CONFLICT", Relation table, TupleTableSlot *slot,
	   CommandId command, BF_INSERT_OPTIONS options, struct BulkInsertStateData *state,
	   uint32 token)
REFUSE(void, complete_speculative, table, "ON CONFLICT", Relation table, TupleTableSlot *slot,
	   uint32 token, bool succeeded)
REFUSE(TM_Result, tuple_delete, table, BY_ROW, Relation table, ItemPointer tid,
	   BF_DELETE_ROW_PARAMETERS)
REFUSE(TM_Result, tuple_update, table, BY_ROW, Relation table, ItemPointer tid,
	   TupleTableSlot *slot, BF_CHANGE_ROW_PARAMETERS, LockTupleMode *mode,
	   TU_UpdateIndexes *update_indexes)
REFUSE(TM_Result, tuple_lock, table, BY_ROW, Relation table, ItemPointer tid, Snapshot snapshot,
	   TupleTableSlot *slot, CommandId command, LockTupleMode mode, LockWaitPolicy policy,
	   uint8 flags, TM_FailureData *failure)
REFUSE(bool, sample_next_block, scan->rs_rd, "TABLESAMPLE", TableScanDesc scan,
	   struct SampleScanState *state)
REFUSE(bool, sample_next_tuple, scan->rs_rd, "TABLESAMPLE", TableScanDesc scan,
	   struct SampleScanState *state, TupleTableSlot *slot)

void
bf_set_row_callbacks(TableAmRoutine *routine)
{
	routine->slot_callbacks = slot_callbacks;
	routine->scan_begin = scan_begin;
	routine->scan_end = scan_end;
	routine->scan_rescan = scan_rescan;
	routine->scan_getnextslot = scan_getnextslot;
	routine->parallelscan_estimate = table_block_parallelscan_estimate;
	routine->parallelscan_initialize = table_block_parallelscan_initialize;
	routine->parallelscan_reinitialize = table_block_parallelscan_reinitialize;
	routine->tuple_insert = tuple_insert;
	routine->multi_insert = multi_insert;
	routine->scan_analyze_next_block = analyze_next_block;
	routine->scan_analyze_next_tuple = analyze_next_tuple;

	routine->index_fetch_begin = index_fetch_begin;
	routine->index_fetch_reset = index_fetch_end;
	routine->index_fetch_end = index_fetch_end;
	routine->index_fetch_tuple = index_fetch_tuple;
	routine->index_delete_tuples = index_delete_tuples;
	routine->index_build_range_scan = index_build_range_scan;
	routine->index_validate_scan = index_validate_scan;
	routine->tuple_fetch_row_version = fetch_row_version;
	routine->tuple_tid_valid = tid_valid;
	routine->tuple_get_latest_tid = get_latest_tid;
	routine->tuple_satisfies_snapshot = satisfies_snapshot;
	routine->tuple_insert_speculative = insert_speculative;
	routine->tuple_complete_speculative = complete_speculative;
	routine->tuple_delete = tuple_delete;
	routine->tuple_update = tuple_update;
	routine->tuple_lock = tuple_lock;
	routine->scan_sample_next_block = sample_next_block;
	routine->scan_sample_next_tuple = sample_next_tuple;
}
