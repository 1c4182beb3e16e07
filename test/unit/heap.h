/* For tests' filters of any kind, whose layer list and arrays come from malloc(). */
#ifndef BF_TEST_HEAP_H
#define BF_TEST_HEAP_H

#include <stdlib.h>

#include "core/encoding.h"

static inline void
free_filter(BfFilter *filter)
{
	for (int i = 0; i < filter->layer_count; i++)
		free(filter->layers[i].data);
	free(filter->layers);
}

/* The caller frees the data. */
static inline BfBytes
serialize(const BfFilter *filter)
{
	bool empty = bf_filter_is_empty(filter);
	size_t size = bf_body_size(filter, empty);
	uint8_t *bytes = malloc(size + BF_CHECKSUM_SIZE);

	bf_encode_body(filter, empty, bytes);
	bf_store64(bytes + size, bf_checksum((BfBytes){bytes, size}));
	return (BfBytes){bytes, size + BF_CHECKSUM_SIZE};
}

#endif
