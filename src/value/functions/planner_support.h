/* The planner's estimates for a probe, whether or not an index serves it. */
#ifndef BF_VALUE_FUNCTIONS_PLANNER_SUPPORT_H
#define BF_VALUE_FUNCTIONS_PLANNER_SUPPORT_H

#include "core/stats.h"
#include "nodes/pathnodes.h"

/* Our guess if the filter is unknown until run time. People use filters to discard most rows. */
#define BF_DEFAULT_SELECTIVITY 0.1

typedef enum BfProbeForm
{
	BF_FILTER_AND_KEY, /* bf_contains() and @> */
	BF_KEY_AND_FILTER, /* <@ */
	BF_ANY_KEY,        /* bf_contains_any() */
	BF_ALL_KEYS,       /* bf_contains_all() */
} BfProbeForm;

/* Which of the probe's two arguments is the filter. */
static inline int
bf_filter_argument(BfProbeForm form)
{
	return form == BF_KEY_AND_FILTER ? 1 : 0;
}

/*
 * The share of rows whose key a known filter holds. We assume, as the planner does for joins, that
 * the filter's keys are among the column's. `relation` is the scanned table, or 0 for a join.
 */
Selectivity bf_share_of_keys_found(PlannerInfo *root, const BfStats *stats, Node *key,
								   int relation);

/* Answers a support request for selectivity or cost. Returns NULL for any other. */
Node *bf_estimate_probe(Node *request, BfProbeForm form);

#endif
