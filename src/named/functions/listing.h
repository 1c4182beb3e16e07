/* Looks at a filter without raising an error if it is missing, broken or forbidden. */
#ifndef BF_NAMED_FUNCTIONS_LISTING_H
#define BF_NAMED_FUNCTIONS_LISTING_H

#include "core/stats.h"

/* Quickly estimates the filter's keys and its current error rate. Returns false if it cannot. */
bool bf_try_estimate(Oid filter, BfStats *stats);

#endif
