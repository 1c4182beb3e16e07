/* The planner's help for bf.exists. */
#ifndef BF_NAMED_FUNCTIONS_PLANNER_H
#define BF_NAMED_FUNCTIONS_PLANNER_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/*
 * A probe locks its filter until the transaction ends, but a worker's locks end with the worker. So
 * the leader calls this, to lock the filters that the planner has let workers probe, and no others.
 */
void bf_lock_filters_of_workers(const PlannedStmt *plan);

/* Estimates how many rows bf.exists will pass. `relation` is the scanned table, or 0 for a join. */
Selectivity bf_share_of_rows_found(PlannerInfo *root, Oid filter, Node *key, int relation);

#endif
