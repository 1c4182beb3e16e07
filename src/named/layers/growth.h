/* What a named filter does when the layer that takes its keys is full. It needs no server. */
#ifndef BF_NAMED_LAYERS_GROWTH_H
#define BF_NAMED_LAYERS_GROWTH_H

#include "named/layers/header_format.h"

typedef struct BfGrowth
{
	/*
	 * The filter keeps its one layer for good. So a probe need not check the header for new ones,
	 * and the bits of another filter with equal parameters can be ORed into it.
	 */
	bool has_one_layer;

	/*
	 * Seals the current layer, and makes an empty one current. header->filter.layers has room for
	 * one more. Only a policy without has_one_layer has this.
	 */
	bool (*open_layer)(BfHeader *header, int64_t now, BfError *error);

	/* A layer that is sealed never takes keys again, so an add need not look in it twice. */
	bool seals_for_good;
} BfGrowth;

const BfGrowth *bf_growth_of(const BfHeader *header);

/*
 * How many keys the layers that the filter can still open would take, as far as the limits on their
 * number and size go. It stops counting at `wanted`.
 */
uint64_t bf_room_to_grow(const BfHeader *header, int64_t now, uint64_t wanted);

/* Describes layer `index` of an expiring filter, from its parameters alone. */
bool bf_expiring_layer(const BfFilter *filter, int index, BfLayer *layer, BfError *error);

#endif
