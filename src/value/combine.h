/*
 * Union and intersection of values. An empty filter combines with a filter of any parameters,
 * because an aggregate over no rows cannot know which parameters were meant.
 */
#ifndef BF_VALUE_COMBINE_H
#define BF_VALUE_COMBINE_H

#include "core/merge.h"
#include "value/value.h"

/*
 * Combines another filter, in any form, into the value. If the two cannot be combined, this raises
 * an error and changes nothing. It does not check whether a union is overfull.
 */
void bf_value_combine(BfValue *value, const BfFilter *other, BfMerge merge);

#endif
