/* What the planner support of a probe shares with ANALYZE, named filters and bf_slices. */
#ifndef BF_VALUE_FUNCTIONS_PLANNER_SUPPORT_H
#define BF_VALUE_FUNCTIONS_PLANNER_SUPPORT_H

#include "access/htup.h"
#include "core/stats.h"
#include "nodes/pathnodes.h"

/* Our guess if the filter is unknown until run time. People use filters to discard most rows. */
#define BF_DEFAULT_SELECTIVITY 0.1

/*
 * The strategy numbers of bf_slices' operator class. A scan key does not say which type a
 * polymorphic argument has, but an array knows the type of its elements. So these operators all
 * take an array of keys, and the probes that users write are rewritten into them.
 *
 * The first two are bf_contains_any() and bf_contains_all(). Rows that the index cannot answer for
 * are rechecked with those functions, which also raise the error for a key that does not suit.
 *
 * The other two are true for such rows, and never raise that error. They are for a query that still
 * runs the original probe, after its other conditions.
 */
typedef enum BfStrategy
{
	BF_CONTAINS_ANY = 1,
	BF_CONTAINS_ALL = 2,
	BF_MAY_CONTAIN_ANY = 3,
	BF_MAY_CONTAIN_ALL = 4,
} BfStrategy;

#define BF_STRATEGY_COUNT 4

/*
 * The share of rows whose key a known filter holds. We assume, as the planner does for joins, that
 * the filter's keys are among the column's. `relation` is the scanned table, or 0 for a join.
 */
Selectivity bf_share_of_keys_found(PlannerInfo *root, const BfStats *stats, Node *key,
								   int relation);

/*
 * What ANALYZE learns about a column of filters, in column_stats.c. PostgreSQL's own statistics
 * describe values as wholes, which says nothing about how many rows a probe will pass or what it
 * will cost. Each of ours is an average over the filters that are not NULL.
 */
typedef struct BfColumnStats
{
	float4 error_rate;  /* the chance that a filter passes a key that it was not given */
	float4 shared_keys; /* the chance that a key of one filter was also given to another */
	float4 out_of_line; /* the share of filters that are stored in the TOAST table */
} BfColumnStats;

StaticAssertDecl(sizeof(BfColumnStats) == 12 && offsetof(BfColumnStats, shared_keys) == 4 &&
					 offsetof(BfColumnStats, out_of_line) == 8,
				 "pg_statistic stores these numbers in this order");

/* Takes a row of pg_statistic, or NULL. Returns false if that has no such statistics. */
bool bf_column_stats(HeapTuple statistics, BfColumnStats *stats);

#endif
