/*
 * The static kind: a ribbon filter (core/layout/ribbon_geometry.h), which is built once from all of
 * its keys. It takes a third less space than a fixed filter, and can never be changed.
 */
#ifndef BF_CORE_KINDS_STATIC_H
#define BF_CORE_KINDS_STATIC_H

#include "core/filter.h"

extern const BfKind bf_static_kind;

/*
 * Fills in all of a static filter's parameters that follow from its number of keys and its rate.
 * Point filter->layers at room for one layer first. The rate must be one that a fixed filter
 * accepts.
 */
void bf_static_init(BfFilter *filter, uint64_t keys, double error_rate);

/* No static filter of this many keys has fewer bytes, and neither has a filter of another kind. */
double bf_static_least_size(double keys, double error_rate);

#endif
