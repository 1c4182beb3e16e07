/*
 * What ANALYZE learns about a column of filters. PostgreSQL's own statistics describe values as
 * wholes, which says nothing about how many rows a probe will pass or what it will cost.
 */
#ifndef BF_VALUE_FUNCTIONS_COLUMN_STATS_H
#define BF_VALUE_FUNCTIONS_COLUMN_STATS_H

#include "access/htup.h"

/* Each is an average over the filters that are not NULL. They are stored, in this order. */
typedef struct BfColumnStats
{
	float4 error_rate;  /* the chance that a filter passes a key that it was not given */
	float4 shared_keys; /* the chance that a key of one filter was also given to another */
	float4 out_of_line; /* the share of filters that are stored in the TOAST table */
} BfColumnStats;

/* Takes a row of pg_statistic, or NULL. Returns false if that has no such statistics. */
bool bf_column_stats(HeapTuple statistics, BfColumnStats *stats);

#endif
