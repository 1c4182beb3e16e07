/*
 * Builds the row that bf_info returns for a value and bf.info for a named filter, so that the two
 * always have the same columns.
 */
#ifndef BF_VALUE_FUNCTIONS_INFO_H
#define BF_VALUE_FUNCTIONS_INFO_H

#include "core/stats.h"
#include "fmgr.h"

/* The function being called must return the columns of the type bf_filter_info. */
Datum bf_info_row(FunctionCallInfo fcinfo, const BfFilter *filter, const BfStats *stats,
				  uint64 size_bytes);

/* Raises if the filter's cells do not show its number of keys. The error calls it a `noun`. */
void bf_require_countable(const BfFilter *filter, bool is_saturated, const char *noun);

#endif
