/* Looks ahead for bf_contains and its operators. */
#ifndef BF_SCAN_VALUE_LOOKAHEAD_H
#define BF_SCAN_VALUE_LOOKAHEAD_H

#include "scan/lookahead.h"

BfLookahead *bf_value_lookahead_create(PlanState *node, const BfCondition *condition);

#endif
