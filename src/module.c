/* Sets the library up when a session loads it: CPU kernels, settings and hooks. */
#include "postgres.h"

#include "aggregates/handover.h"
#include "aggregates/hash_set.h"
#include "compat.h"
#include "core/cpu.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "keys_index/insert.h"
#include "keys_index/method.h"
#include "keys_index/planner/planner.h"
#include "named/functions/open.h"
#include "named/functions/planner.h"
#include "pages/page.h"
#include "scan/scan.h"
#include "shard/request.h"
#include "utils/syscache.h"
#include "value/adder.h"
#include "value/cache.h"
#include "value/functions/exchange.h"
#include "value/temporary.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static ExecutorRun_hook_type next_run_hook;

/* A plan that calls only built-in functions cannot reach ours. The planner lists all others. */
static bool
may_call_us(const PlannedStmt *plan)
{
	for (int i = 0; i < list_length(plan->invalItems); i++)
		if (list_nth_node(PlanInvalItem, plan->invalItems, i)->cacheId == PROCOID)
			return true;
	return false;
}

/*
 * Does in the leader what parallel workers could not do for themselves. Planning would be too
 * early: it is not yet known where values are stored, and in a session's first statement the
 * library may not be loaded until the executor looks up the plan's functions.
 */
static void
prepare_for_workers(QueryDesc *query)
{
	MemoryContext caller = MemoryContextSwitchTo(query->estate->es_query_cxt);

	bf_handover_prepare(query->estate);
	bf_flush_deferred_keys();
	bf_lock_filters_of_workers(query->plannedstmt);
	bf_fetch_temporary_values(query);
	MemoryContextSwitchTo(caller);
}

static void
run_plan(QueryDesc *query, BF_EXECUTOR_RUN_PARAMETERS)
{
	/* Others may have added keys since a cursor's last fetch, so scans discard their answers. */
	bf_epoch++;
	if (query->plannedstmt->parallelModeNeeded && !query->already_executed &&
		may_call_us(query->plannedstmt))
		prepare_for_workers(query);
	next_run_hook(query, BF_EXECUTOR_RUN_ARGUMENTS);
}

void
_PG_init(void)
{
	bf_choose_kernels(true);
	bf_install_digester();
	bf_define_cache_setting();
	bf_define_hash_set_setting();
	bf_define_overfull_setting();
	bf_define_shard_timeout_setting();
	bf_define_strict_names_setting();
	bf_keys_init();
	bf_scan_init();
	bf_join_planner_init();
	next_run_hook = ExecutorRun_hook != NULL ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_plan;
	MarkGUCPrefixReserved("bloomfilter");
}
