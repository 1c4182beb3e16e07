/*
 * Does in the leader what parallel workers could not do for themselves.
 *
 * It adds the keys that the transaction still owes to its bf_keys indexes (backlog.h), and takes
 * charge of the files in which workers hand over an aggregate's state (handover.h). It also lets
 * workers use a filter that is stored in a temporary table, as follows.
 *
 * The result of a subquery, or a parameter of the statement, is sent to the workers as it is. For a
 * large stored value that is a TOAST pointer, and a worker cannot read a temporary table. So the
 * leader fetches such values just before it starts the workers. It does so whatever their type,
 * because a filter may also arrive as bytea, and its keys as an array. Constants need no help, as
 * the planner fetches them.
 *
 * This is done when the plan runs, and not when it is made, for two reasons. Only then is it known
 * where a value is stored. And by then the library is loaded, even in a session's first statement,
 * because the executor has looked up every function that the plan calls.
 */
#ifndef BF_SCAN_WORKERS_H
#define BF_SCAN_WORKERS_H

#include "executor/execdesc.h"

/* Call this whenever the executor is about to run a plan. */
void bf_prepare_for_workers(QueryDesc *query);

#endif
