/*
 * Lets parallel workers use a value that is stored in a temporary table.
 *
 * The result of a subquery, or a parameter of the statement, is sent to the workers as it is. For a
 * large stored value that is a TOAST pointer, and a worker cannot read a temporary table. So the
 * leader fetches such values just before it starts the workers. It does so whatever their type,
 * because a filter may also arrive as bytea, and its keys as an array. Constants need no help, as
 * the planner fetches them.
 */
#ifndef BF_VALUE_TEMPORARY_H
#define BF_VALUE_TEMPORARY_H

#include "executor/execdesc.h"

/* The leader calls this before a parallel plan first runs, in the query's memory context. */
void bf_fetch_temporary_values(QueryDesc *query);

#endif
