/* Chooses the capacity and the error rate of a bf_keys index, and gives it its pages. */
#ifndef BF_KEYS_INDEX_SIZING_H
#define BF_KEYS_INDEX_SIZING_H

#include "named/layers/header.h"

/* The index's option, or for a partition, its share of the lowest that applies to it. */
double bf_keys_error_rate(Relation table, Relation index);

/* Returns `capacity`, or with a warning 0 if the disk cannot spare a first layer of that size. */
int64 bf_keys_affordable_capacity(Relation index, int64 capacity, double error_rate);

/* The capacity of an index without that option, whose table has about this many keys. */
int64 bf_keys_default_capacity(double keys);

/*
 * An index is only a header without a key family until its first key comes, so that an empty table
 * costs one page, and a probe of it reads no other. This adds the first layer, unless it is there.
 */
void bf_keys_allocate(BfNamed *named, BfFamily family);

#endif
