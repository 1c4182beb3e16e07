/*
 * The fields come from users, so none can be trusted. Every read is checked against the end of the
 * input here, so the formats need not do it.
 */
#include "formats/fields.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

bool
bf_invalid(const BfKind *kind, BfError *error, const char *cause, ...)
{
	char text[BF_ERROR_TEXT_SIZE];
	va_list arguments;

	va_start(arguments, cause);
	(void) vsnprintf(text, sizeof(text), cause, arguments);
	va_end(arguments);
	return bf_fail(error, BF_BAD_DATA, "invalid %s filter: %s", kind->name, text);
}

const uint8_t *
bf_read_bytes(BfReader *reader, uint64_t size)
{
	size_t offset = reader->offset;

	if (size > reader->input.size - offset)
		bf_reject(reader, "data is truncated (%zu bytes, but %" PRIu64 " are needed at offset %zu)",
				  reader->input.size, size, offset);
	if (reader->failed)
		return NULL;
	reader->offset += size;
	return reader->input.data + offset;
}

uint64_t
bf_read_little(BfReader *reader, int size)
{
	const uint8_t *bytes = bf_read_bytes(reader, size);
	uint64_t value = 0;

	for (int i = 0; bytes != NULL && i < size; i++)
		value |= (uint64_t) bytes[i] << (8 * i);
	return value;
}

uint64_t
bf_read_big(BfReader *reader, int size)
{
	return __builtin_bswap64(bf_read_little(reader, size)) >> (64 - 8 * size);
}

double
bf_read_double(BfReader *reader)
{
	return bf_double_from_bits(bf_read_little(reader, 8));
}

bool
bf_read_array(BfReader *reader, const BfFilter *filter, BfLayer *layer)
{
	layer->data = (uint8_t *) bf_read_bytes(reader, bf_layer_size(filter, layer));
	return !reader->failed;
}

bool
bf_read_end(BfReader *reader)
{
	if (reader->offset < reader->input.size)
		return bf_reject(reader, "data has trailing bytes (%zu bytes, but the filter ends at %zu)",
						 reader->input.size, reader->offset);
	return !reader->failed;
}

bool
bf_check_range(const BfFilter *filter, const char *what, uint64_t value, uint64_t least,
			   uint64_t most, BfError *error)
{
	if (value >= least && value <= most)
		return true;
	return bf_invalid(filter->kind, error,
					  "%s must be between %" PRIu64 " and %" PRIu64 ", not %" PRIu64, what, least,
					  most, value);
}

bool
bf_check_rate(const BfFilter *filter, double error_rate, BfError *error)
{
	if (error_rate > 0 && error_rate < 1)
		return true;
	return bf_invalid(filter->kind, error, "error rate must be between 0 and 1, not %g",
					  error_rate);
}

bool
bf_check_consistent(const BfFilter *filter, bool holds, BfError *error)
{
	return holds || bf_invalid(filter->kind, error, "its parameters do not fit the format");
}

bool
bf_check_has_family(const BfFilter *filter, BfError *error)
{
	return filter->family != BF_FAMILY_NONE ||
		   bf_invalid(filter->kind, error, "it has no key type");
}

static bool
is_bare(const BfFilter *filter, const BfLayer *layer)
{
	return (filter->capacity | bf_double_to_bits(filter->error_rate) | filter->expansion |
			layer->capacity | bf_double_to_bits(layer->error_rate) | layer->count | layer->variant |
			layer->extra) == 0;
}

bool
bf_check_bare_array(const BfFilter *filter, uint64_t unit_bits, uint64_t max_units,
					uint32_t max_hashes, BfError *error)
{
	const BfLayer *layer = filter->layers;

	return bf_check_range(filter, "layer count", filter->layer_count, 1, 1, error) &&
		   bf_check_consistent(filter, is_bare(filter, layer) && layer->bits % unit_bits == 0,
							   error) &&
		   bf_check_range(filter, "hash count", layer->hashes, 1, max_hashes, error) &&
		   bf_check_range(filter, "bit count", layer->bits, unit_bits, unit_bits * max_units,
						  error);
}

bool
bf_check_counted_layer(const BfFilter *filter, const BfLayer *layer, BfError *error)
{
	return bf_check_range(filter, "hash count", layer->hashes, 1, BF_MAX_FOREIGN_HASHES, error) &&
		   bf_check_range(filter, "bit count", layer->bits, 1, BF_MAX_LAYER_BITS, error) &&
		   bf_check_rate(filter, layer->error_rate, error) &&
		   bf_check_range(filter, "capacity", layer->capacity, 1, BF_MAX_FOREIGN_COUNT - 1,
						  error) &&
		   bf_check_range(filter, "item count", layer->count, 0, BF_MAX_FOREIGN_COUNT, error);
}
