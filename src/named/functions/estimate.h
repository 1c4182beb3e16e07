/* Estimates how many rows of a table bf.exists will pass. */
#ifndef BF_NAMED_FUNCTIONS_ESTIMATE_H
#define BF_NAMED_FUNCTIONS_ESTIMATE_H

#include "nodes/pathnodes.h"

/* `relation` is the table that is being scanned, or 0 for a join. */
Selectivity bf_share_of_rows_found(PlannerInfo *root, Oid filter, Node *key, int relation);

#endif
