/* What the planner's help for bf.exists needs from the executor. */
#ifndef BF_NAMED_FUNCTIONS_PLANNER_H
#define BF_NAMED_FUNCTIONS_PLANNER_H

#include "nodes/plannodes.h"

/*
 * A probe locks its filter until the transaction ends, but a worker's locks end with the worker. So
 * the leader calls this, to lock the filters that the planner has let workers probe, and no others.
 */
void bf_lock_filters_of_workers(const PlannedStmt *plan);

#endif
