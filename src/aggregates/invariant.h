/*
 * Proves from a running plan that an expression has one value for all rows. That spares bf_add_agg
 * from comparing a large filter on every row. Besides constants and parameters, it recognizes a
 * column of a one-row subquery in a join, as in
 *
 *     SELECT bf_add_agg(f, url) FROM (SELECT bf_union_agg(f) AS f FROM days) week, visits
 */
#ifndef BF_AGGREGATES_INVARIANT_H
#define BF_AGGREGATES_INVARIANT_H

#include "nodes/execnodes.h"

/*
 * Whether the expression, which `node` evaluates, keeps its value during one scan of that node.
 * False if in doubt. It may be a list of expressions.
 */
bool bf_is_invariant(Node *expression, PlanState *node);

#endif
