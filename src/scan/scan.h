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
 * asks lookahead.c for the answers.
 */
#ifndef BF_SCAN_SCAN_H
#define BF_SCAN_SCAN_H

#include "nodes/extensible.h"

#define BF_SCAN_NAME "BloomFilterScan"

/* The places in a plan's custom_private, which is a list of integers. */
enum
{
	BF_PLAN_READS_TO_END,
	BF_PLAN_MAY_WAIT, /* see bf_statement_may_wait() */
};

extern const CustomScanMethods bf_scan_methods;

/* Defines bloomfilter.lookahead and installs the planner hooks. */
void bf_scan_init(void);

#endif
