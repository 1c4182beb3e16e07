/*
 * Plays the part of src/value for tests of the formats: it owns the arrays, grows a filter and
 * collects an export. Each array is allocated at its exact size, so sanitizers see any overrun.
 */
#ifndef BF_TEST_FOREIGN_FILTERS_H
#define BF_TEST_FOREIGN_FILTERS_H

#include "formats/format.h"
#include "formats/redis.h"
#include "heap.h"

/* Adds that would need a larger layer are refused, to keep tests quick. */
#define MAX_TEST_LAYER_SIZE 16384

static inline BfFilter
new_filter(BfFamily family)
{
	return (BfFilter){.family = family, .layers = malloc((BF_MAX_LAYERS + 1) * sizeof(BfLayer))};
}

/* Replaces borrowed or missing arrays by the filter's own. */
static inline void
own_arrays(BfFilter *filter)
{
	for (int i = 0; i < filter->layer_count; i++)
	{
		BfLayer *layer = &filter->layers[i];
		uint8_t *copy = calloc(1, bf_layer_size(filter, layer));

		if (layer->data != NULL)
			memcpy(copy, layer->data, bf_layer_size(filter, layer));
		else if (filter->form == BF_FORM_LIST)
			bf_list_or_into(filter, copy);
		layer->data = copy;
	}
	filter->list = (BfBitList){0};
	filter->form = BF_FORM_ARRAYS;
}

static inline BfFilter
copy_filter(const BfFilter *filter)
{
	BfFilter copy = *filter;

	copy.layers = new_filter(filter->family).layers;
	memcpy(copy.layers, filter->layers, filter->layer_count * sizeof(BfLayer));
	own_arrays(&copy);
	return copy;
}

static inline bool
contains_key(const BfFilter *filter, BfBytes bytes)
{
	BfKey key = bf_make_key(filter, bytes);

	return bf_filter_test(filter, &key);
}

/* A BfSource that hands out copies of exactly the size asked for. */
typedef struct SliceSource
{
	BfSource source;
	uint8_t *slice;
} SliceSource;

static inline const uint8_t *
read_slice(BfSource *source, const BfLayer *layer, uint64_t offset, size_t size)
{
	SliceSource *slices = (SliceSource *) source;

	free(slices->slice);
	slices->slice = malloc(size);
	return memcpy(slices->slice, layer->data + offset, size);
}

static inline bool
contains_by_slices(const BfFilter *filter, BfBytes bytes)
{
	SliceSource slices = {{.read = read_slice}, NULL};
	BfKey key = bf_make_key(filter, bytes);
	bool found = bf_filter_test_source(filter, &key, &slices.source);

	free(slices.slice);
	return found;
}

static inline bool
add_key(BfFilter *filter, BfBytes bytes, BfError *error)
{
	return add_with_growth(filter, bf_make_key(filter, bytes), MAX_TEST_LAYER_SIZE, error);
}

static inline bool
same_bytes(BfBytes a, BfBytes b)
{
	return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* The caller frees the data. A Redis dump comes as each chunk's iterator, size and bytes. */
static inline BfBytes
export_filter(const BfFilter *filter)
{
	const BfFormat *format = bf_format_of(filter->kind);
	size_t size = bf_format_write(format, filter, NULL);

	if (format != &bf_redis_format)
	{
		uint8_t *bytes = malloc(size);

		return (BfBytes){bytes, bf_format_write(format, filter, bytes)};
	}

	size_t framing = 12 * (filter->layer_count + 1 + (bf_filter_data_size(filter) >> 24));
	BfWriter writer = {.output = malloc(size + framing + bf_filter_data_size(filter))};

	for (int64_t iterator = 0;;)
	{
		BfWriter chunk = {0};
		int64_t next = bf_redis_write_chunk(filter, iterator, &chunk);

		if (next == 0)
			return (BfBytes){writer.output, writer.size};
		bf_write_little(&writer, next, 8);
		bf_write_little(&writer, chunk.size, 4);
		iterator = bf_redis_write_chunk(filter, iterator, &writer);
	}
}

static inline bool
import_dump(BfBytes input, BfFilter *filter, BfError *error)
{
	BfReader reader = {.input = input, .kind = &bf_redis_format.kind, .error = error};
	BfRedisChunk *chunks = malloc((input.size / 12 + 1) * sizeof(BfRedisChunk));
	size_t count = 0;

	for (; reader.offset < input.size && !reader.failed; count++)
	{
		chunks[count].iterator = (int64_t) bf_read_little(&reader, 8);
		chunks[count].bytes.size = bf_read_little(&reader, 4);
		chunks[count].bytes.data = bf_read_bytes(&reader, chunks[count].bytes.size);
	}

	bool passed = !reader.failed && bf_redis_read_dump(chunks, count, filter, error);

	if (passed)
	{
		uint8_t *arrays = malloc(bf_filter_data_size(filter));

		bf_filter_attach(filter, arrays);
		bf_redis_fill_arrays(chunks, count, filter);
		own_arrays(filter);
		free(arrays);
	}
	free(chunks);
	return passed;
}

/* Undoes export_filter(). After a failure there is nothing to free. */
static inline bool
import_filter(const BfFormat *format, BfBytes input, BfFamily family, BfFilter *filter,
			  BfError *error)
{
	*filter = new_filter(family);

	bool is_dump = format == &bf_redis_format;
	bool passed = is_dump ? import_dump(input, filter, error)
						  : bf_format_import(format, input, filter, error);

	if (!passed)
		free(filter->layers);
	else if (!is_dump)
		own_arrays(filter);
	return passed;
}

#endif
