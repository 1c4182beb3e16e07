/*
 * Helpers that the aggregates share, so that all of them refuse a bad parameter in the same words.
 */
#ifndef BF_AGGREGATES_AGGREGATE_H
#define BF_AGGREGATES_AGGREGATE_H

#include "keys/keys.h"
#include "value/adder.h"

/* The context that lasts as long as the group. Raises outside an aggregate. */
MemoryContext bf_aggregate_context(FunctionCallInfo fcinfo);

/* Raises for a parameter that is NULL, or that differs from its value on the group's first row. */
__attribute__((noreturn)) void bf_refuse_aggregate_parameter(const char *name, bool is_null);

/* Returns the aggregate's result. The adder stays usable, because a window goes on adding. */
Datum bf_finish_adding(FunctionCallInfo fcinfo, BfAdder *adder);

#endif
