/*
 * Lets the planner use a bf_keys index in a join that does not mention it.
 *
 * Take a join on visits.url = bad_urls.url, where bad_urls has the index. We call bad_urls the
 * listed side, and visits the probing side. A visit whose key the index lacks has no match. The
 * join itself stays PostgreSQL's, and is only spared the work for such rows, in one of three ways:
 *
 * - If the join would drop the row anyway, the look-ahead scan of the probing table drops it.
 * - In a nested loop, a gate over the lookup in the listed table returns nothing for that row. This
 *   suits left and anti joins too, and probing rows that come from anywhere.
 * - A gate that asks for itself probes one key at a time. So where it can, the look-ahead scan
 *   answers for it, and leaves the answer for each row in an executor parameter.
 *
 * match.c finds the index for a join, sample.c estimates how many rows pass, and paths.c offers the
 * plans. gate.c is the gate, and ../join_filter.h says why the answers are right.
 */
#ifndef BF_KEYS_INDEX_PLANNER_PLANNER_H
#define BF_KEYS_INDEX_PLANNER_PLANNER_H

#include "scan/scan.h"

/* Defines bloomfilter.join_filters and installs the planner hook. */
void bf_join_planner_init(void);

/* A table that holds some of a relation's rows, and an expression in terms of its own columns. */
typedef struct BfLeaf
{
	RelOptInfo *table;
	Expr *key;
} BfLeaf;

/*
 * Lists the BfLeaf of a table, or of each partition or UNION ALL branch that the query may read.
 * Returns NIL unless all are heap tables in which the user may read the key of every row.
 */
List *bf_leaves_of(PlannerInfo *root, RelOptInfo *relation, Expr *key);

/*
 * Finds the join's clause whose index rules out most rows of `probing`. Returns false if there is
 * none that is safe and worth using.
 */
bool bf_match_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *probing, RelOptInfo *listed,
				   JoinType type, List *clauses, BfJoinTest *test);

/* If a sample shows more rows passing, the gain is too small for the risk of a wrong cost. */
#define BF_MAX_PASSING 0.33

/*
 * A generous estimate of the share of `rows` that pass the test, or 1 if it is of no use.
 * `source` is the one relation that the key comes from, or NULL.
 */
Selectivity bf_estimate_passing(PlannerInfo *root, RelOptInfo *source, double rows,
								const BfJoinTest *test);

/* Puts a gate over a lookup that takes its parameters from the rows to be tested. */
Path *bf_gate_path(Path *lookup, const BfJoinTest *test);

extern const CustomScanMethods bf_gate_methods;

#endif
