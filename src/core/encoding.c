/*
 * Writes the byte format, and chooses the version and form to write. Every field goes to a fixed
 * offset with explicit byte order, so that all machines write the same bytes. decoding.c reads it.
 */
#include "core/encoding.h"

#include "core/header_fields.h"

#include <inttypes.h>

bool
bf_check_size(double size, uint64_t limit, BfError *error)
{
	if (size <= (double) limit)
		return true;

	bf_fail(error, BF_PAST_LIMIT,
			"the filter needs %.0f bytes (%.1f MiB), and the limit is %" PRIu64 " bytes (%" PRIu64
			" MiB)",
			size, size / (1 << 20), limit, limit >> 20);
	if (limit == BF_MAX_VALUE_SIZE)
		return bf_hint(error, "A named filter can be far larger than a value: see bf.reserve.");
	return bf_hint(error, "Use a smaller capacity or a larger error_rate.");
}

static void
encode_layer(const BfLayer *layer, uint8_t *record)
{
	bf_store64(record + AT_LAYER_BITS, layer->bits);
	bf_store64(record + AT_LAYER_CAPACITY, layer->capacity);
	bf_store64(record + AT_LAYER_KEYS, layer->count);
	bf_store64(record + AT_LAYER_ERROR_RATE, bf_double_to_bits(layer->error_rate));
	bf_store32(record + AT_LAYER_HASHES, layer->hashes);
	bf_store32(record + AT_LAYER_VARIANT, layer->variant);
	bf_store64(record + AT_LAYER_EXTRA, layer->extra);
}

bool
bf_has_compact_form(const BfFilter *filter)
{
	return bf_kind_has(filter, BF_CAN_COMPACT) && filter->layer_count == 1 &&
		   filter->layers->capacity == filter->capacity &&
		   filter->layers->error_rate == first_layer_rate(filter);
}

size_t
bf_stored_header_size(const BfFilter *filter)
{
	return bf_header_size_as(filter, bf_has_compact_form(filter));
}

BfEncoding
bf_plan_encoding(const BfFilter *filter, BfEncodingUse use)
{
	BfEncoding encoding = {.filter = *filter};

	if (filter->form != BF_FORM_EMPTY && bf_filter_is_empty(filter))
	{
		encoding.filter.form = BF_FORM_EMPTY;
		if (!filter->kind->foreign)
			encoding.filter.family = BF_FAMILY_NONE;
	}
	if (use == BF_FOR_COMPARING || encoding.filter.form == BF_FORM_EMPTY)
		encoding.filter.is_intersection = false;
	if (use == BF_FOR_COMPARING)
		encoding.filter.family = bf_plain_family(encoding.filter.family);
	encoding.is_compact = use == BF_FOR_WRITING && bf_has_compact_form(filter);
	encoding.size = bf_header_size_as(&encoding.filter, encoding.is_compact);
	if (encoding.filter.form == BF_FORM_EMPTY)
		return encoding;

	encoding.gap_size = encoding.is_compact ? bf_list_gap_size_if_smaller(filter) : 0;
	encoding.size +=
		encoding.gap_size > 0 ? bf_list_size(encoding.gap_size) : bf_filter_data_size(filter);
	return encoding;
}

/* Writes the fields that both versions have. */
static void
encode_start(const BfFilter *filter, uint8_t version, uint8_t *header)
{
	memcpy(header, magic, sizeof(magic));
	header[AT_VERSION] = version;
	header[AT_KIND] = (uint8_t) filter->kind->id;
	header[AT_FLAGS] = filter->form == BF_FORM_EMPTY ? FLAG_EMPTY : 0;
	if (filter->form == BF_FORM_EMPTY && !filter->kind->foreign && filter->family != BF_FAMILY_NONE)
		header[AT_FLAGS] |= FLAG_DECLARED;
	header[AT_FAMILY] = (uint8_t) bf_family_number(filter->family);
	bf_store64(header + AT_CAPACITY, filter->capacity);
	bf_store64(header + AT_ERROR_RATE, bf_double_to_bits(filter->error_rate));
}

void
bf_encode_header(const BfFilter *filter, uint8_t *header)
{
	encode_start(filter, PLAIN_VERSION, header);
	bf_store16(header + AT_LAYER_COUNT, (uint16_t) filter->layer_count);
	bf_store32(header + AT_EXPANSION, filter->expansion);
	bf_store32(header + AT_VARIANT, filter->variant);
	bf_store64(header + AT_EXTRA, bf_kind_has(filter, BF_STORES_FAMILY_DETAIL)
									  ? bf_family_detail(filter->family)
									  : filter->extra);
	for (int i = 0; i < filter->layer_count; i++)
		encode_layer(&filter->layers[i], header + bf_header_size(i));
}

static void
encode_compact_header(const BfFilter *filter, uint32_t gap_size, uint8_t *header)
{
	uint8_t *next = header + BF_COMPACT_HEADER_SIZE;

	encode_start(filter, COMPACT_VERSION, header);
	bf_store16(header + AT_COMPACT_HASHES, (uint16_t) filter->layers->hashes);
	bf_store32(header + AT_COMPACT_BITS, (uint32_t) filter->layers->bits);
	bf_store32(header + AT_GAP_SIZE, gap_size);
	if (bf_family_detail(filter->family) != 0)
	{
		header[AT_FLAGS] |= FLAG_DETAIL;
		bf_store64(next, bf_family_detail(filter->family));
		next += BF_DETAIL_SIZE;
	}
	if (bf_kind_has(filter, BF_COUNTS_KEYS))
	{
		bf_store32(next, filter->expansion);
		bf_store64(next + 4, filter->layers->count);
	}
}

void
bf_encode_body(const BfEncoding *encoding, uint8_t *body)
{
	const BfFilter *filter = &encoding->filter;
	uint8_t *cells = body + bf_header_size_as(filter, encoding->is_compact);

	if (filter->form == BF_FORM_LIST && encoding->gap_size > 0)
		memcpy(cells, filter->list.bytes, bf_list_size(encoding->gap_size));
	else if (filter->form == BF_FORM_LIST)
		bf_list_set_bits(filter, memset(cells, 0, bf_filter_data_size(filter)));
	else if (encoding->gap_size > 0)
		bf_list_write(filter, cells);
	else if (filter->form == BF_FORM_ARRAYS)
	{
		for (int i = 0; i < filter->layer_count; i++)
		{
			size_t size = bf_layer_size(filter, &filter->layers[i]);

			if (cells != filter->layers[i].data)
				memmove(cells, filter->layers[i].data, size);
			cells += size;
		}
	}

	/* The header comes last, because it may overwrite the place where the arrays were. */
	if (encoding->is_compact)
		encode_compact_header(filter, encoding->gap_size, body);
	else
		bf_encode_header(filter, body);
	if (filter->is_intersection)
		body[AT_FLAGS] |= FLAG_INTERSECTION;
}

uint64_t
bf_checksum(BfBytes body)
{
	return bf_murmur3(body, 0).first;
}
