/* Union and intersection of values, with the rules for empty filters. */
#ifndef BF_COMBINE_H
#define BF_COMBINE_H

#include "core/merge.h"
#include "pg/value.h"

/* Gives `into`, changed in place, or a copy of `from` under `parent`. An error changes nothing. */
BfValue *bf_value_combine(BfValue *into, const BfFilter *from, BfMerge merge, MemoryContext parent);

#endif
