/* Probes, describes and copies the bf_keys index of a partitioned table, by way of its parts. */
#ifndef BF_KEYS_INDEX_PARTITIONED_H
#define BF_KEYS_INDEX_PARTITIONED_H

#include "named/filter.h"
#include "named/parts.h"

/* The keys were read for parts->model. These two bring the headers up to date themselves. */
bool bf_partitioned_test_one(const BfParts *parts, BfHash hash);
void bf_partitioned_test(const BfParts *parts, const BfHash *hashes, int count, bool *found);

/* These need fresh headers. */
BfDescription bf_partitioned_describe(const BfParts *parts);
Datum bf_partitioned_copy(const BfParts *parts);

#endif
