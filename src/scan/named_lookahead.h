/* Looks ahead for bf.exists. */
#ifndef BF_SCAN_NAMED_LOOKAHEAD_H
#define BF_SCAN_NAMED_LOOKAHEAD_H

#include "scan/lookahead.h"

BfLookahead *bf_named_lookahead_create(PlanState *node, const BfCondition *condition);

#endif
