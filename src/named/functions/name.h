/*
 * Reads a filter's name as PostgreSQL reads a table's. The difference is that a name is an error
 * where cutting it short, or folding it to lower case, could make two filters one unnoticed.
 */
#ifndef BF_NAMED_FUNCTIONS_NAME_H
#define BF_NAMED_FUNCTIONS_NAME_H

#include "fmgr.h"
#include "nodes/primnodes.h"
#include "compat.h"

RangeVar *bf_parse_name(const text *name);

/* For the planner: the relation with this name, or InvalidOid. It takes no lock, and never raises.
 */
Oid bf_peek_at_name(const text *name);

/* Raises if that argument of the function being called is NULL. */
void bf_require_argument(FunctionCallInfo fcinfo, int argument, const char *what);

/* Returns the first argument of the function being called. Raises if it is NULL. */
static inline const text *
bf_name_argument(FunctionCallInfo fcinfo)
{
	if (unlikely(PG_ARGISNULL(0)))
		bf_require_argument(fcinfo, 0, "name");
	return PG_GETARG_TEXT_PP(0);
}

#endif
