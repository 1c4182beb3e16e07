/*
 * Writes, reads and orders the byte format. Every field has a fixed offset and byte order, so that
 * all machines write the same bytes. Bytes from outside may be hostile, so no size is trusted
 * before it has been checked against the input's length.
 */
#include "core/encoding.h"

#include <inttypes.h>

static const uint8_t magic[2] = {'B', 'F'};

#define PLAIN_VERSION 1
#define COMPACT_VERSION 2

#define FLAG_EMPTY 1U
#define FLAG_DECLARED 2U /* an empty native filter has a key family */
#define FLAG_DETAIL 4U   /* the family's detail follows a compact header */
#define FLAG_INTERSECTION 8U
/* Release 1.1 set this in most compact headers that it stored, so we ignore it in a table. */
#define FLAG_OF_1_1 128U

enum PrefixOffset
{
	AT_VERSION = 2,
	AT_KIND = 3,
	AT_FLAGS = 4,
	AT_FAMILY = 5,
	AT_LAYER_COUNT = 6,
	AT_CAPACITY = 8,
	AT_ERROR_RATE = 16,
	AT_EXPANSION = 24,
	AT_VARIANT = 28,
	AT_EXTRA = 32,
};

/* A compact header has the same offsets up to AT_ERROR_RATE, except for the layer count. */
enum CompactOffset
{
	AT_COMPACT_HASHES = 6,
	AT_COMPACT_BITS = 24,
	AT_GAP_SIZE = 28,
};

/* The optional parts that follow a compact header, in this order. */
#define DETAIL_SIZE 8  /* the key family's detail */
#define GROWTH_SIZE 12 /* an expansion and a key count */

enum LayerOffset
{
	AT_LAYER_BITS = 0,
	AT_LAYER_CAPACITY = 8,
	AT_LAYER_KEYS = 16,
	AT_LAYER_ERROR_RATE = 24,
	AT_LAYER_HASHES = 32,
	AT_LAYER_VARIANT = 36,
	AT_LAYER_EXTRA = 40,
};

_Static_assert(AT_EXTRA + 8 == BF_PREFIX_SIZE, "the prefix ends with its last field");
_Static_assert(AT_GAP_SIZE + 4 == BF_COMPACT_HEADER_SIZE, "so does a compact header");
_Static_assert(AT_LAYER_EXTRA + 8 == BF_LAYER_RECORD_SIZE, "so does a layer's record");
_Static_assert(BF_MAX_VALUE_SIZE * 8 <= UINT32_MAX, "a compact header has 32 bits for the size");

static size_t
compact_header_size(const BfKind *kind, bool has_detail)
{
	return BF_COMPACT_HEADER_SIZE + (has_detail ? DETAIL_SIZE : 0) +
		   (kind->abilities & BF_COUNTS_KEYS ? GROWTH_SIZE : 0);
}

/* The size of the filter's header in either version. */
static size_t
header_size_as(const BfFilter *filter, bool is_compact)
{
	return is_compact ? compact_header_size(filter->kind, bf_family_detail(filter->family) != 0)
					  : bf_header_size(filter->layer_count);
}

/* A compact header has no layer record, so the layer's error rate must follow from the filter's. */
static double
first_layer_rate(const BfFilter *filter)
{
	return bf_kind_has(filter, BF_COUNTS_KEYS) ? filter->error_rate / 2 : filter->error_rate;
}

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
	return header_size_as(filter, bf_has_compact_form(filter));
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
	encoding.size = header_size_as(&encoding.filter, encoding.is_compact);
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
		next += DETAIL_SIZE;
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
	uint8_t *cells = body + header_size_as(filter, encoding->is_compact);

	if (filter->form == BF_FORM_LIST && encoding->gap_size > 0)
		memcpy(cells, filter->list.bytes, bf_list_size(encoding->gap_size));
	else if (filter->form == BF_FORM_LIST)
		bf_list_or_into(filter, memset(cells, 0, bf_filter_data_size(filter)));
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

static BfLayer
decode_layer(const uint8_t *record)
{
	return (BfLayer){
		.bits = bf_load64(record + AT_LAYER_BITS),
		.capacity = bf_load64(record + AT_LAYER_CAPACITY),
		.count = bf_load64(record + AT_LAYER_KEYS),
		.error_rate = bf_double_from_bits(bf_load64(record + AT_LAYER_ERROR_RATE)),
		.hashes = bf_load32(record + AT_LAYER_HASHES),
		.variant = bf_load32(record + AT_LAYER_VARIANT),
		.extra = bf_load64(record + AT_LAYER_EXTRA),
	};
}

static bool
is_compact(BfBytes start)
{
	return start.size >= BF_COMPACT_HEADER_SIZE && start.data[AT_VERSION] == COMPACT_VERSION;
}

int
bf_peek_layer_count(BfBytes start)
{
	if (is_compact(start))
		return 1;

	int count = start.size >= BF_PREFIX_SIZE ? bf_load16(start.data + AT_LAYER_COUNT) : 0;

	return count <= BF_MAX_LAYERS ? count : 0;
}

static bool
fail_truncated(BfError *error)
{
	return bf_fail(error, BF_BAD_DATA, "the data is truncated");
}

static bool
fail_too_new(BfError *error, const char *what, int value)
{
	bf_fail(error, BF_BAD_DATA, "unknown %s %d", what, value);
	return bf_hint(error, "If a later release of the extension wrote it, upgrade this one.");
}

/* Checks and decodes the fields that both versions have. */
static bool
decode_start(BfBytes start, int version, BfKindLookup lookup, BfFilter *filter, BfError *error)
{
	if (start.size >= sizeof(magic) && memcmp(start.data, magic, sizeof(magic)) != 0)
	{
		bf_fail(error, BF_BAD_DATA, "the data starts with \\x%02x%02x, not \\x4246", start.data[0],
				start.data[1]);
		return bf_hint(error, "Use bf_import for a filter that another system wrote.");
	}
	if (start.size < (version == PLAIN_VERSION ? BF_PREFIX_SIZE : BF_COMPACT_HEADER_SIZE))
		return fail_truncated(error);

	const BfKind *kind = lookup(start.data[AT_KIND]);
	unsigned flags = start.data[AT_FLAGS];
	unsigned known_flags = (flags & FLAG_EMPTY ? FLAG_EMPTY | FLAG_DECLARED : FLAG_INTERSECTION) |
						   (version == COMPACT_VERSION ? FLAG_DETAIL | FLAG_OF_1_1 : 0);

	if (start.data[AT_VERSION] != version)
		return fail_too_new(error, "format version", start.data[AT_VERSION]);
	if (kind == NULL)
		return fail_too_new(error, "kind", start.data[AT_KIND]);
	if ((flags & ~known_flags) != 0)
		return fail_too_new(error, "flags", (int) flags);
	if (start.data[AT_FAMILY] >= BF_FAMILY_COUNT)
		return fail_too_new(error, "key family", start.data[AT_FAMILY]);

	BfLayer *layers = filter->layers;

	*filter = (BfFilter){
		.kind = kind,
		.family = start.data[AT_FAMILY],
		.capacity = bf_load64(start.data + AT_CAPACITY),
		.error_rate = bf_double_from_bits(bf_load64(start.data + AT_ERROR_RATE)),
		.is_intersection = (flags & FLAG_INTERSECTION) != 0,
		.form = flags & FLAG_EMPTY ? BF_FORM_EMPTY : BF_FORM_UNLOADED,
		.layers = layers,
	};
	return true;
}

/* If `extra` is not a valid detail of the family, it stays, and the kind's prepare() refuses it. */
static void
take_detail_from_extra(BfFilter *filter)
{
	BfFamily family = bf_make_family(bf_family_number(filter->family), filter->extra);

	if (filter->extra != 0 && bf_kind_has(filter, BF_STORES_FAMILY_DETAIL) &&
		bf_family_detail(family) == filter->extra && bf_family_suits(family, filter->kind->foreign))
	{
		filter->family = family;
		filter->extra = 0;
	}
}

bool
bf_decode_header(BfBytes start, BfKindLookup lookup, BfFilter *filter, BfError *error)
{
	if (!decode_start(start, PLAIN_VERSION, lookup, filter, error))
		return false;

	int layer_count = bf_load16(start.data + AT_LAYER_COUNT);

	if (layer_count > BF_MAX_LAYERS)
		return bf_fail(error, BF_BAD_DATA, "%d layers are more than the limit of %d", layer_count,
					   BF_MAX_LAYERS);
	if (start.size < bf_header_size(layer_count))
		return fail_truncated(error);

	filter->expansion = bf_load32(start.data + AT_EXPANSION);
	filter->variant = bf_load32(start.data + AT_VARIANT);
	filter->extra = bf_load64(start.data + AT_EXTRA);
	filter->layer_count = layer_count;
	for (int i = 0; i < layer_count; i++)
		filter->layers[i] = decode_layer(start.data + bf_header_size(i));
	take_detail_from_extra(filter);
	return bf_filter_prepare(filter, error);
}

static bool
decode_compact_header(BfBytes start, BfKindLookup lookup, BfFilter *filter, BfError *error)
{
	if (!decode_start(start, COMPACT_VERSION, lookup, filter, error))
		return false;

	const uint8_t *next = start.data + BF_COMPACT_HEADER_SIZE;
	bool has_detail = (start.data[AT_FLAGS] & FLAG_DETAIL) != 0;

	if (!bf_kind_has(filter, BF_CAN_COMPACT))
		return bf_fail(error, BF_BAD_DATA, "a %s filter has no compact form", filter->kind->name);
	if (start.size < compact_header_size(filter->kind, has_detail))
		return fail_truncated(error);

	filter->list.gap_size = bf_load32(start.data + AT_GAP_SIZE);
	filter->layer_count = 1;
	filter->layers[0] = (BfLayer){.bits = bf_load32(start.data + AT_COMPACT_BITS),
								  .capacity = filter->capacity,
								  .error_rate = first_layer_rate(filter),
								  .hashes = bf_load16(start.data + AT_COMPACT_HASHES)};
	if (has_detail)
	{
		filter->extra = bf_load64(next);
		next += DETAIL_SIZE;
		if (filter->extra == 0)
			return bf_fail(error, BF_BAD_DATA, "a key family's detail of 0 must be left out");
		take_detail_from_extra(filter);
	}
	if (bf_kind_has(filter, BF_COUNTS_KEYS))
	{
		filter->expansion = bf_load32(next);
		filter->layers->count = bf_load64(next + 4);
	}
	return bf_filter_prepare(filter, error);
}

bool
bf_decode_body_header(BfBytes start, uint64_t body_size, BfKindLookup lookup, BfFilter *filter,
					  BfError *error)
{
	bool is_decoded = is_compact(start) ? decode_compact_header(start, lookup, filter, error)
										: bf_decode_header(start, lookup, filter, error);

	if (!is_decoded || !bf_check_size((double) bf_full_size(filter), BF_MAX_VALUE_SIZE, error))
		return false;

	uint64_t expected = header_size_as(filter, is_compact(start)) + bf_cells_size(filter);

	if (body_size < expected)
		return fail_truncated(error);
	if (body_size > expected)
		return bf_fail(error, BF_BAD_DATA, "extra bytes (%" PRIu64 ") follow the end of the filter",
					   body_size - expected);
	return true;
}

void
bf_attach_body(BfFilter *filter, BfBytes body)
{
	const uint8_t *cells = body.data + header_size_as(filter, is_compact(body));

	if (filter->form == BF_FORM_EMPTY)
		return;
	if (filter->list.gap_size == 0)
		bf_filter_attach(filter, (uint8_t *) cells);
	else
	{
		filter->form = BF_FORM_LIST;
		filter->list.bytes = cells;
		filter->layers->data = NULL;
	}
}

bool
bf_reattach_body(BfFilter *filter, BfBytes header, BfBytes body)
{
	if (body.size < header.size)
		return false;
	if (!is_compact(header))
	{
		if (memcmp(header.data, body.data, header.size) != 0)
			return false;
		bf_attach_body(filter, body);
		return true;
	}

	/* The size of the gaps differs from row to row, so we leave it out of the comparison. */
	uint32_t gap_size = bf_load32(body.data + AT_GAP_SIZE);

	if (memcmp(header.data, body.data, AT_GAP_SIZE) != 0 ||
		(header.size > BF_COMPACT_HEADER_SIZE &&
		 memcmp(header.data + BF_COMPACT_HEADER_SIZE, body.data + BF_COMPACT_HEADER_SIZE,
				header.size - BF_COMPACT_HEADER_SIZE) != 0) ||
		bf_list_size(gap_size) > body.size - header.size)
		return false;
	filter->list.gap_size = gap_size;
	bf_attach_body(filter, body);
	return true;
}

/* The order counts char(n) keys as text, so a body that records them does not sort as stored. */
static bool
may_record_char_keys(BfBytes body)
{
	return body.data[AT_FAMILY] == BF_FAMILY_ROW || body.data[AT_FAMILY] >= BF_FAMILY_CHAR;
}

bool
bf_bodies_sort_as_stored(BfBytes a, BfBytes b)
{
	/* The order ignores some flags, so we leave bodies whose flags differ to the decoder. */
	if (a.size != b.size || a.size < BF_COMPACT_HEADER_SIZE || a.data[AT_FLAGS] != b.data[AT_FLAGS])
		return false;
	if (!is_compact(a))
		return !is_compact(b) && !may_record_char_keys(a) && !may_record_char_keys(b);

	/* What follows two equal compact headers must be in the plain version's order too. */
	return memcmp(a.data, b.data, BF_COMPACT_HEADER_SIZE) == 0 &&
		   bf_load32(a.data + AT_GAP_SIZE) == 0 && (a.data[AT_FLAGS] & FLAG_DETAIL) == 0;
}

static bool
check_compact_cells(const BfFilter *filter, BfError *error)
{
	if (filter->form == BF_FORM_LIST && !bf_list_is_canonical(filter))
		return bf_fail(error, BF_BAD_DATA, "the list of set bits is malformed");
	if (bf_list_gap_size_if_smaller(filter) != filter->list.gap_size)
		return bf_fail(error, BF_BAD_DATA,
					   "a compact filter must have the smaller of its array and its list");
	return true;
}

bool
bf_decode(BfBytes input, BfKindLookup lookup, BfFilter *filter, BfError *error)
{
	BfBytes body = {input.data, input.size > BF_CHECKSUM_SIZE ? input.size - BF_CHECKSUM_SIZE : 0};

	if (!bf_decode_body_header(input, body.size, lookup, filter, error))
		return false;
	if (bf_checksum(body) != bf_load64(body.data + body.size))
		return bf_fail(error, BF_BAD_DATA, "the checksum does not match, so the data is damaged");
	bf_attach_body(filter, body);

	/* The rest makes sure that a filter has only one spelling, and that its keys have a family. */
	unsigned flags = body.data[AT_FLAGS];
	bool is_native = !filter->kind->foreign;
	bool has_family = filter->family != BF_FAMILY_NONE;

	if (flags & FLAG_OF_1_1)
		return fail_too_new(error, "flags", (int) flags);
	if (filter->form != BF_FORM_EMPTY)
	{
		if (bf_filter_is_empty(filter))
			return bf_fail(error, BF_BAD_DATA, "an empty filter must be its header alone");
		if (!has_family)
			return bf_fail(error, BF_BAD_DATA, "the filter holds keys but has no key family");
		return is_compact(body) ? check_compact_cells(filter, error)
								: bf_check_cells(filter, error);
	}
	if ((flags & FLAG_DECLARED) && !(is_native && has_family))
		return bf_fail(error, BF_BAD_DATA, "the filter cannot have a declared key family");
	if (is_native && ((has_family && !(flags & FLAG_DECLARED)) || filter->layer_count > 1 ||
					  filter->layers->count > 0 || filter->list.gap_size > 0))
		return bf_fail(error, BF_BAD_DATA, "the header of an empty filter shows keys");
	return true;
}

static uint64_t
plain_size(const BfFilter *filter)
{
	return bf_header_size(filter->layer_count) +
		   (filter->form == BF_FORM_EMPTY ? 0 : bf_filter_data_size(filter));
}

int
bf_compare_headers(const BfFilter *a, const BfFilter *b)
{
	static uint8_t headers[2][BF_PREFIX_SIZE + BF_MAX_LAYERS * BF_LAYER_RECORD_SIZE];
	uint64_t a_size = plain_size(a);
	uint64_t b_size = plain_size(b);

	if (a_size != b_size)
		return a_size < b_size ? -1 : 1;

	for (int i = 0; i < 2; i++)
	{
		BfFilter compared = i == 0 ? *a : *b;

		compared.family = bf_plain_family(compared.family);
		bf_encode_header(&compared, headers[i]);
	}

	/* The prefix has the number of layers, so headers of two lengths differ within the shorter. */
	return memcmp(
		headers[0], headers[1],
		bf_header_size(a->layer_count < b->layer_count ? a->layer_count : b->layer_count));
}

/* Puts together the array's next byte that is not zero. `walk` must be at its first set bit. */
static unsigned
take_byte(BfSetBits *walk, bool *has_more)
{
	uint64_t index = walk->bit / 8;
	unsigned byte = 0;

	for (; *has_more && walk->bit / 8 == index; *has_more = bf_next_set_bit(walk))
		byte |= 1U << (walk->bit % 8);
	return byte;
}

int
bf_compare_cells(const BfFilter *a, const BfFilter *b)
{
	if (a->form == BF_FORM_EMPTY)
		return 0;

	/* Decoded arrays lie end to end, so one comparison covers all layers. */
	if (a->form == BF_FORM_ARRAYS && b->form == BF_FORM_ARRAYS)
		return memcmp(a->layers->data, b->layers->data, bf_filter_data_size(a));
	if (a->list.gap_size == b->list.gap_size &&
		memcmp(a->list.bytes, b->list.bytes, a->list.gap_size) == 0)
		return 0;

	BfSetBits left = bf_walk_set_bits(a);
	BfSetBits right = bf_walk_set_bits(b);
	bool has_left = bf_next_set_bit(&left);
	bool has_right = bf_next_set_bit(&right);

	while (has_left && has_right)
	{
		/* The filter whose next set bit comes later has a zero byte where the other has not. */
		if (left.bit / 8 != right.bit / 8)
			return left.bit < right.bit ? 1 : -1;

		int order = (int) take_byte(&left, &has_left) - (int) take_byte(&right, &has_right);

		if (order != 0)
			return order;
	}
	return has_left - has_right;
}
