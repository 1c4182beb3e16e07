/*
 * The look-ahead scan, a sequential scan that tests many keys against a filter at once.
 *
 * A probe of a large filter spends most of its time waiting for memory or for the disk. When many
 * keys are known in advance, those waits can overlap.
 *
 * The scan replaces a sequential scan and keeps its estimated cost, so the planner chooses the same
 * plan with or without it. Rows and conditions keep their order. Only the filter's answers are
 * computed early, and only where that cannot raise an error or be observed in any other way.
 *
 * path.c puts the scan into plans, for the conditions that condition.c accepts. node.c runs it, and
 * asks lookahead.c for the answers. A join can give the scan one more test, which it makes last.
 */
#ifndef BF_SCAN_SCAN_H
#define BF_SCAN_SCAN_H

#include "nodes/extensible.h"

#define BF_SCAN_NAME "BloomFilterScan"

/*
 * A plan's custom_private has two lists: these integers, and the indexes of a join's test, if it
 * has one. That test's key is in custom_exprs.
 */
enum
{
	BF_PLAN_READS_TO_END,
	BF_PLAN_MAY_WAIT, /* see bf_statement_may_wait() */
	BF_PLAN_ANSWER,
};

#define BF_NO_ANSWER (-1)

/* A row can match in a join only if one of these bf_keys indexes holds its key. */
typedef struct BfJoinTest
{
	Expr *key;
	List *indexes;
	Selectivity passing;

	/*
	 * With BF_NO_ANSWER, a scan drops the rows that fail. Otherwise it returns them too, and sets
	 * the executor parameter of this number to whether the row passes.
	 */
	int answer;
} BfJoinTest;

/* Returns a copy of a path that also makes the test, with the same estimates. NULL if it cannot. */
Path *bf_scan_with_join_test(PlannerInfo *root, const Path *scan, const BfJoinTest *test);

/* Whether the path is a sequential scan or ours, and needs no row of another table. */
bool bf_is_plain_scan(const Path *path);

bool bf_is_heap_table(PlannerInfo *root, const RelOptInfo *table);

extern const CustomScanMethods bf_scan_methods;

/* Defines bloomfilter.lookahead and installs the planner hooks. */
void bf_scan_init(void);

#endif
