/* The executor's side of the look-ahead scan. */
#ifndef BF_SCAN_NODE_H
#define BF_SCAN_NODE_H

#include "nodes/extensible.h"

#define BF_SCAN_NAME "BloomFilterScan"

/* The places in a plan's custom_private, which is a list of integers. */
enum
{
	BF_PLAN_READS_TO_END,
	BF_PLAN_MAY_WAIT, /* see waits.h */
};

extern const CustomScanMethods bf_scan_methods;

#endif
