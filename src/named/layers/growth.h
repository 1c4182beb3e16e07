/* What a named filter does when the layer that takes its keys is full. It needs no server. */
#ifndef BF_NAMED_LAYERS_GROWTH_H
#define BF_NAMED_LAYERS_GROWTH_H

#include "named/layers/header_format.h"

/*
 * Seals the current layer, and makes one current that has room for keys of this period. If it is a
 * new one, it has no pages yet. header->filter.layers has room for one more. An expiring filter
 * goes back to a sealed layer only if `may_resume`.
 */
bool bf_open_layer(BfHeader *header, int64_t period, int64_t now, bool may_resume, BfError *error);

/*
 * How many keys the layers that the filter can still open would take, as far as the limits on their
 * number and size go. It stops counting at `wanted`.
 */
uint64_t bf_room_to_grow(const BfHeader *header, int64_t now, uint64_t wanted);

/* Describes layer `index` of an expiring filter, from its parameters alone. */
bool bf_expiring_layer(const BfFilter *filter, int index, BfLayer *layer, BfError *error);

#endif
