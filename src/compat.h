/*
 * Everything that differs between PostgreSQL 14 and 19. The other files are written as for 18, and
 * the macros here translate that for the other servers. A macro that has a function's own name
 * would garble its declaration, so the header that declares it is included first.
 */
#ifndef BF_COMPAT_H
#define BF_COMPAT_H

#include "access/amapi.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace_d.h"
#include "catalog/pg_proc_d.h"
#include "catalog/storage.h"
#include "commands/tablecmds.h"
#include "commands/vacuum.h"
#include "executor/executor.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/smgr.h"
#include "utils/guc.h"
#include "utils/jsonb.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

/* Code that leans on a private format takes a slower, public route on any newer server. */
#define BF_IS_TESTED_VERSION (PG_VERSION_NUM < 200000)

/* Whether PL/pgSQL asks a support function if a call may change a variable in place. */
#define BF_HAS_MODIFY_IN_PLACE (PG_VERSION_NUM >= 180000)

#if PG_VERSION_NUM < 150000
#define CUSTOMPATH_SUPPORT_PROJECTION 0
#define makeBoolean makeInteger
#define MarkGUCPrefixReserved(prefix) EmitWarningsOnPlaceholders(prefix)
#define RelationCreateStorage(locator, persistence, register_delete)                               \
	RelationCreateStorage(locator, persistence)
#define vac_update_relstats(table, pages, rows, visible, frozen, has_index, xid, multixact,        \
							xid_updated, multixact_updated, in_outer)                              \
	vac_update_relstats(table, pages, rows, visible, has_index, xid, multixact, in_outer)
#elif PG_VERSION_NUM < 180000
#define vac_update_relstats(table, pages, rows, visible, frozen, ...)                              \
	vac_update_relstats(table, pages, rows, visible, __VA_ARGS__)
#endif

#if PG_VERSION_NUM < 160000
#define RelFileLocator RelFileNode
#define RelFileLocatorEquals RelFileNodeEquals
#define PGIOAlignedBlock PGAlignedBlock
#define TU_UpdateIndexes bool
#define rd_locator rd_node
#define rd_newRelfilelocatorSubid rd_newRelfilenodeSubid
#define smgr_rlocator smgr_rnode
#define relation_set_new_filelocator relation_set_new_filenode
#define errsave(context, ...) ereport(ERROR, __VA_ARGS__)
#define object_aclcheck(catalog, object, role, mode)                                               \
	((catalog) == ProcedureRelationId ? pg_proc_aclcheck(object, role, mode)                       \
									  : pg_namespace_aclcheck(object, role, mode))
#define adjust_appendrel_attrs_multilevel(root, node, child, parent)                               \
	adjust_appendrel_attrs_multilevel(root, node, (child)->relids, (parent)->relids)
#define ExecuteTruncateGuts(tables, oids, logged, behavior, restart_sequences, as_owner)           \
	ExecuteTruncateGuts(tables, oids, logged, behavior, restart_sequences)
#define tuplesort_getdatum(sort, forward, copy, value, is_null, abbreviation)                      \
	tuplesort_getdatum(sort, forward, value, is_null, abbreviation)
#define ExecInitRangeTable(state, tables, permissions, unpruned) ExecInitRangeTable(state, tables)
#define BF_LOCATOR_OF(storage) ((storage)->smgr_rnode.node)
#define BF_CHECK_AS_USER(foreign_scan, table_entry) ((table_entry)->checkAsUser)
#else
#include "varatt.h"
#define BF_LOCATOR_OF(storage) ((storage)->smgr_rlocator.locator)
#define BF_CHECK_AS_USER(foreign_scan, table_entry) ((foreign_scan)->checkAsUser)
#endif

#if PG_VERSION_NUM >= 160000 && PG_VERSION_NUM < 180000
#define ExecInitRangeTable(state, tables, permissions, unpruned)                                   \
	ExecInitRangeTable(state, tables, permissions)
#endif

#if PG_VERSION_NUM < 170000
#define RestrictSearchPath() ((void) 0)
#define SearchPathMatcher OverrideSearchPath
#define GetSearchPathMatcher GetOverrideSearchPath
#define SearchPathMatchesCurrentEnvironment OverrideSearchPathMatchesCurrent
#define estimate_array_length(root, array) estimate_array_length(array)
#define BF_HAS_OLD_SNAPSHOT_THRESHOLD (old_snapshot_threshold >= 0)
#define BF_LOCAL_XID (MyProc->lxid)
#define BF_ANALYZE_BLOCK_PARAMETERS BlockNumber page, BufferAccessStrategy strategy
#else
#define BF_HAS_OLD_SNAPSHOT_THRESHOLD false
#define BF_LOCAL_XID (MyProc->vxid.lxid)
#define BF_ANALYZE_BLOCK_PARAMETERS ReadStream *stream
#endif

#if PG_VERSION_NUM < 180000
#define ConditionalLockTuple(relation, row, mode, log_failure)                                     \
	ConditionalLockTuple(relation, row, mode)
#define vacuum_delay_point(is_analyze) vacuum_delay_point()
#define BF_RELATION_PATH(storage) relpath((storage)->smgr_rlocator, MAIN_FORKNUM)
#define BF_EXECUTOR_RUN_PARAMETERS ScanDirection direction, uint64 count, bool execute_once
#define BF_EXECUTOR_RUN_ARGUMENTS direction, count, execute_once
#else
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#define BF_RELATION_PATH(storage) pstrdup(relpath((storage)->smgr_rlocator, MAIN_FORKNUM).str)
#define BF_EXECUTOR_RUN_PARAMETERS ScanDirection direction, uint64 count
#define BF_EXECUTOR_RUN_ARGUMENTS direction, count
#endif

#if PG_VERSION_NUM < 190000
#define NodeInstrumentation Instrumentation
#define TupleDescFinalize(columns) ((void) 0)
#define BF_PLANNER_PARAMETERS int cursor_options, ParamListInfo parameters
#define BF_PLANNER_ARGUMENTS cursor_options, parameters
#else
#include "executor/instrument.h"
#define ExecInitScanTupleSlot(executor, scan, columns, callbacks)                                  \
	ExecInitScanTupleSlot(executor, scan, columns, callbacks, 0)
#define table_beginscan(table, snapshot, key_count, keys)                                          \
	table_beginscan(table, snapshot, key_count, keys, SO_NONE)
#define initial_cost_nestloop(root, costs, type, outer, inner, extra)                              \
	initial_cost_nestloop(root, costs, type,                                                       \
						  PGS_NESTLOOP_PLAIN |                                                     \
							  ((outer)->parallel_workers == 0 ? PGS_CONSIDER_NONPARTIAL : 0),      \
						  outer, inner, extra)
#define BF_PLANNER_PARAMETERS int cursor_options, ParamListInfo parameters, ExplainState *explain
#define BF_PLANNER_ARGUMENTS cursor_options, parameters, explain
#endif

#if PG_VERSION_NUM < 190000
#define BF_INSERT_OPTIONS int
#define BF_VACUUM_PARAMETERS VacuumParams
#define BF_CLUSTER_HORIZON_PARAMETERS TransactionId oldest_xmin
#define BF_ANALYZE_ROW_PARAMETERS TransactionId oldest_xmin, double *live_rows, double *dead_rows
#define BF_INDEX_FETCH_PARAMETERS Relation table
#define BF_CHANGE_ROW_PARAMETERS                                                                   \
	CommandId command, Snapshot snapshot, Snapshot crosscheck, bool wait, TM_FailureData *failure
#define BF_DELETE_ROW_PARAMETERS BF_CHANGE_ROW_PARAMETERS, bool is_moving
#else
#define PageSetChecksumInplace PageSetChecksum
#define BF_INSERT_OPTIONS uint32
#define BF_VACUUM_PARAMETERS const VacuumParams
#define BF_CLUSTER_HORIZON_PARAMETERS TransactionId oldest_xmin, Snapshot concurrent_snapshot
#define BF_ANALYZE_ROW_PARAMETERS double *live_rows, double *dead_rows
#define BF_INDEX_FETCH_PARAMETERS Relation table, uint32 flags
#define BF_CHANGE_ROW_PARAMETERS                                                                   \
	CommandId command, uint32 options, Snapshot snapshot, Snapshot crosscheck, bool wait,          \
		TM_FailureData *failure
#define BF_DELETE_ROW_PARAMETERS BF_CHANGE_ROW_PARAMETERS
#endif

static inline void
bf_report_vacuum(Relation table, PgStat_Counter live, PgStat_Counter dead, TimestampTz start)
{
#if PG_VERSION_NUM < 180000
	pgstat_report_vacuum(RelationGetRelid(table), false, live, dead);
#elif PG_VERSION_NUM < 190000
	pgstat_report_vacuum(RelationGetRelid(table), false, live, dead, start);
#else
	pgstat_report_vacuum(table, live, dead, start);
#endif
}

/* An index method's handler returns this. Before 19, PostgreSQL frees what it gets. */
static inline Datum
bf_index_routine(const IndexAmRoutine *routine)
{
#if PG_VERSION_NUM < 190000
	return PointerGetDatum(memcpy(palloc(sizeof(*routine)), routine, sizeof(*routine)));
#else
	return PointerGetDatum(routine);
#endif
}

#if PG_VERSION_NUM < 190000
/* This is how 19 builds a jsonb. It starts as all zeros, and ends with a `result`. */
typedef struct JsonbInState
{
	JsonbParseState *open;
	JsonbValue *result;
} JsonbInState;
#define pushJsonbValue(state, token, value)                                                        \
	((state)->result = pushJsonbValue(&(state)->open, token, value))
#endif

static inline bool
bf_publishes_inserts(Relation relation)
{
#if PG_VERSION_NUM < 150000
	return GetRelationPublicationActions(relation)->pubinsert;
#else
	PublicationDesc description;

	RelationBuildPublicationDesc(relation, &description);
	return description.pubactions.pubinsert;
#endif
}

/* Whether the table's option vacuum_truncate, or else the server's setting, lets VACUUM do that. */
static inline bool
bf_vacuum_may_truncate(Relation table)
{
	const StdRdOptions *options = (const StdRdOptions *) table->rd_options;

#if PG_VERSION_NUM < 180000
	return options == NULL || options->vacuum_truncate;
#elif PG_VERSION_NUM < 190000
	return options != NULL && options->vacuum_truncate_set ? options->vacuum_truncate
														   : vacuum_truncate;
#else
	return options != NULL && options->vacuum_truncate != PG_TERNARY_UNSET
			   ? options->vacuum_truncate == PG_TERNARY_TRUE
			   : vacuum_truncate;
#endif
}

/* Counts toward "Index Searches" in EXPLAIN ANALYZE. */
static inline void
bf_count_index_search(IndexScanDescData *scan)
{
#if PG_VERSION_NUM >= 180000
	if (scan->instrument != NULL)
		scan->instrument->nsearches++;
#endif
}

/* With old_snapshot_threshold, VACUUM may have removed rows that this snapshot could see. */
static inline void
bf_refuse_old_snapshot(Snapshot snapshot, Relation relation)
{
#if PG_VERSION_NUM < 170000
	if (old_snapshot_threshold >= 0 && snapshot->snapshot_type == SNAPSHOT_MVCC &&
		!XLogRecPtrIsInvalid(snapshot->lsn))
		TestForOldSnapshot_impl(snapshot, relation);
#endif
}

#endif
