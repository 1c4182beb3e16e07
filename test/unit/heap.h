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

static inline bool
append_layer(BfFilter *filter, const BfLayer *next, uint64_t max_size, BfError *error)
{
	if (!bf_check_size((double) bf_layer_size(filter, next), max_size, error))
		return false;
	filter->layers[filter->layer_count++] = *next;
	if (!bf_filter_prepare(filter, error))
	{
		filter->layer_count--;
		return false;
	}
	bf_newest_layer(filter)->data = calloc(1, bf_layer_size(filter, next));
	return true;
}

static inline bool
add_with_growth(BfFilter *filter, BfKey key, uint64_t max_layer_size, BfError *error)
{
	BfLayer next;
	BfFit fit;

	while ((fit = bf_filter_add(filter, false, &key, &next, error)) == BF_MUST_GROW)
		if (!append_layer(filter, &next, max_layer_size, error))
			return false;
	return fit == BF_FITS;
}

/* Writes the plain version, or the compact one if there is one. The caller frees the data. */
static inline BfBytes
serialize_as(const BfFilter *filter, bool compactly)
{
	BfEncoding encoding = bf_plan_encoding(filter, compactly ? BF_FOR_WRITING : BF_FOR_COMPARING);
	uint8_t *bytes = malloc(encoding.size + BF_CHECKSUM_SIZE);

	/* A plan for comparing leaves out two things that the plain version can hold. */
	if (encoding.filter.family != BF_FAMILY_NONE)
		encoding.filter.family = filter->family;
	encoding.filter.is_intersection =
		filter->is_intersection && encoding.filter.form != BF_FORM_EMPTY;
	bf_encode_body(&encoding, bytes);
	bf_store64(bytes + encoding.size, bf_checksum((BfBytes){bytes, encoding.size}));
	return (BfBytes){bytes, encoding.size + BF_CHECKSUM_SIZE};
}

static inline BfBytes
serialize(const BfFilter *filter)
{
	return serialize_as(filter, false);
}

#endif
