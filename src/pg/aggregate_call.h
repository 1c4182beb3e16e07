/* Finds, in the running plan, the argument of the aggregate that a support function serves. */
#ifndef BF_AGGREGATE_CALL_H
#define BF_AGGREGATE_CALL_H

#include "fmgr.h"
#include "nodes/primnodes.h"

/* NULL if a window has several calls of the aggregate, and their first arguments differ. */
Node *bf_first_aggregate_argument(FunctionCallInfo fcinfo);

/* Its value if that follows from constants and the statement's parameters, or else NULL. */
const Const *bf_constant_aggregate_argument(FunctionCallInfo fcinfo);

#endif
