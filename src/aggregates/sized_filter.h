/* Builds a filter that is sized to a set of hashes, as a flat datum. */
#ifndef BF_AGGREGATES_SIZED_FILTER_H
#define BF_AGGREGATES_SIZED_FILTER_H

#include "core/family.h"
#include "aggregates/hash_set.h"

/* Both use the set's error rate, and return the default filter if the set is empty. */
Datum bf_fixed_filter_of(BfHashSet *set, BfFamily family);
Datum bf_static_filter_of(BfHashSet *set, BfFamily family);

#endif
