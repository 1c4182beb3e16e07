/*
 * The native kinds, which are our own. The fixed, scalable and counting kinds have one hash and one
 * layout, so a key has the same cells in each, and a counting filter can be flattened into a fixed
 * one. static.h describes the static kind.
 */
#ifndef BF_CORE_KINDS_NATIVE_H
#define BF_CORE_KINDS_NATIVE_H

#include "core/layout/lanes.h"
#include "core/layout/sizing.h"

/* Below this rate, the chance that two keys have the same 128-bit hash would begin to matter. */
#define BF_MIN_ERROR_RATE 1e-18

#define BF_DEFAULT_CAPACITY 100
#define BF_DEFAULT_ERROR_RATE 0.001
#define BF_DEFAULT_EXPANSION 2

extern const BfKind bf_fixed_kind;
extern const BfKind bf_scalable_kind;
extern const BfKind bf_counting_kind;
extern const BfKind bf_static_kind;

/* All of those, followed by NULL. A new kind must be listed before its filters can be read. */
extern const BfKind *const bf_native_kinds[];

typedef struct BfRequest
{
	int64_t capacity;
	double error_rate;
	int32_t expansion; /* scalable filters only */
	uint64_t max_size; /* the most bytes that the caller can hold */
} BfRequest;

/* Refuses a capacity below 1, and a rate that is not strictly between 0 and 1. */
bool bf_check_capacity_and_rate(int64_t capacity, double error_rate, BfError *error);
bool bf_check_rate_can_be_kept(double error_rate, BfError *error);

/*
 * Each of these makes an empty, prepared filter of one layer. The caller must first point
 * filter->layers at space for that layer. They fail with BF_PAST_LIMIT if the filter would be
 * larger than max_size.
 */
bool bf_fixed_init(BfFilter *filter, const BfRequest *request, BfError *error);
bool bf_scalable_init(BfFilter *filter, const BfRequest *request, BfError *error);
bool bf_counting_init(BfFilter *filter, const BfRequest *request, BfError *error);

/* Describes and prepares layer `index` (from 0) of a scalable filter, from its parameters alone. */
bool bf_scalable_layer(const BfFilter *filter, int index, BfLayer *layer, BfError *error);

/* Writes a counting layer's cells as the bits of a fixed one. */
void bf_counting_flatten(const BfLayer *layer, uint8_t *bits);

/* The rest is for kinds that are built on the same layout. */
bool bf_native_init(BfFilter *filter, const BfKind *kind, const BfRequest *request,
					double first_rate, double first_keys, BfError *error);
bool bf_native_layer(BfLayer *layer, double capacity, double error_rate, BfSize size,
					 BfError *error);
bool bf_native_prepare_single(BfFilter *filter, BfError *error);
double bf_native_current_rate(const BfLayer *layer, uint64_t set_cells);

#define BF_NATIVE_ABILITIES                                                                        \
	(BF_CAN_ADD | BF_CAN_COMBINE | BF_CAN_PIPELINE | BF_CAN_COMPACT | BF_STORES_FAMILY_DETAIL)

/* Part of a BfKind's initializer. */
#define BF_NATIVE_OPERATIONS                                                                       \
	.hash = bf_lanes_hash, .current_rate = bf_native_current_rate, .expected_rate = bf_lanes_rate

#endif
