/*
 * Estimates a filter's number of keys and its error rate from how many of its cells are set. A
 * fixed filter stores no count, so this is also how we find out that it is overfull.
 */
#ifndef BF_CORE_STATS_H
#define BF_CORE_STATS_H

#include "core/filter.h"

typedef struct BfStats
{
	uint64_t bits;     /* cells in all layers */
	uint64_t capacity; /* of all layers; 0 if unknown */
	double cardinality;
	double fill;
	double current_error_rate;
	bool saturated; /* a layer has every cell set, so the cardinality is only a lower bound */
} BfStats;

/* Measures a filter by counting the set cells of every layer. */
BfStats bf_filter_stats(const BfFilter *filter);

/* Predicts the same for a native filter from its layers' key counts, without reading any cell. */
BfStats bf_expected_stats(const BfFilter *filter);

uint64_t bf_layer_set_cells(const BfFilter *filter, const BfLayer *layer);

/* The error rate of a layer in which each hash picks its cell from the whole array. */
double bf_scattered_rate(const BfLayer *layer, uint64_t set_cells);

/* How many distinct keys set this many cells, on average. */
double bf_estimate_keys(const BfLayer *layer, double set_cells);

/*
 * Whether this many set cells show both that the layer holds more keys than its capacity, and that
 * its error rate is over twice the one asked for. It reads only the layer's stored fields.
 */
bool bf_layer_is_overfull(const BfLayer *layer, uint64_t set_cells);

/* The first layer, with the largest capacity and error rate that it can have been made for. */
BfLayer bf_requested_layer(const BfFilter *filter);

/*
 * How many more keys can certainly be added before the filter is overfull. The answer is negative
 * if it is overfull already. It is INT64_MAX if the filter has no known error rate, keeps its
 * rate by growing, or takes no keys.
 */
int64_t bf_filter_headroom(const BfFilter *filter);

#endif
