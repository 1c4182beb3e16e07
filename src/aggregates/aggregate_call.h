/*
 * Tells an aggregate's support function about the expression behind its first argument.
 *
 * bf_add_agg(f, key) receives f on every row, and comparing a large filter each time would be slow.
 * The plan often proves that f cannot change.
 *
 * A window does not tell a support function which of its calls it is serving. If a window calls the
 * aggregate several times, each answer here holds for all of those calls.
 */
#ifndef BF_AGGREGATES_AGGREGATE_CALL_H
#define BF_AGGREGATES_AGGREGATE_CALL_H

#include "fmgr.h"
#include "nodes/primnodes.h"

/* Returns false only if the argument is certain to be the same on all rows of a group. */
bool bf_aggregate_argument_can_vary(FunctionCallInfo fcinfo);

/*
 * Whether the datum points at a constant or parameter that is the first argument of such a call. No
 * other value can appear at that address during the group, so the address identifies the value.
 */
bool bf_is_address_of_constant(FunctionCallInfo fcinfo, Datum datum);

/* Returns the argument's value if it depends only on constants and parameters, or else NULL. */
const Const *bf_constant_aggregate_argument(FunctionCallInfo fcinfo);

#endif
