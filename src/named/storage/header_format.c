#include "named/storage/header_format.h"

#include "core/kinds/native.h"

#include <inttypes.h>

#define PLAIN_LAYOUT 1
#define LAYOUT_WITH_TRAITS 2
#define FLAG_TRANSACTIONAL 1U
#define FLAG_TYPE_MARK 2U
#define FLAG_INTERSECTION 4U
/* This is far more keys than any relation can hold, and the counts can still be summed. */
#define MAX_COUNT (UINT64_C(1) << 60)

static const uint8_t magic[4] = {'B', 'F', 'N', 'F'};

enum StateOffset
{
	AT_VERSION = 4,
	AT_STATUS = 6,
	AT_DESCRIPTION_SIZE = 12,
	AT_FINGERPRINT = 16,
	AT_CHECKSUM = 24,
};

enum TraitsOffset
{
	AT_FLAGS = 0,
	AT_CURRENT_LAYER = 4,
	AT_DECLARED_FAMILY = 8,
	AT_TTL_MONTHS = 16,
	AT_TTL_DAYS = 20,
	AT_TTL_TIME = 24,
	AT_MARK_LABELS = 32, /* these two are there only with FLAG_TYPE_MARK */
	AT_MARK_DIGEST = 36,
};

int64_t
bf_ttl_of(const BfTraits *traits)
{
	__int128 days = (__int128) traits->ttl_months * 30 + traits->ttl_days;
	__int128 ttl = days * 86400 * BF_MIN_TTL + traits->ttl_time;

	if ((traits->ttl_months | traits->ttl_days | traits->ttl_time) == 0)
		return 0;
	return ttl >= BF_MIN_TTL && ttl <= BF_MAX_TTL ? (int64_t) ttl : -1;
}

static size_t
traits_size(const BfTraits *traits)
{
	bool has_traits = traits->transactional || traits->holds_intersection ||
					  traits->declared_family != BF_FAMILY_NONE || bf_ttl_of(traits) != 0;

	if (traits->key_type.is_set)
		return BF_TRAITS_SIZE + BF_MARK_SIZE;
	return has_traits ? BF_TRAITS_SIZE : 0;
}

static void
encode_traits(const BfTraits *traits, int current, uint8_t *bytes)
{
	bf_store32(bytes + AT_FLAGS, (traits->transactional ? FLAG_TRANSACTIONAL : 0) |
									 (traits->key_type.is_set ? FLAG_TYPE_MARK : 0) |
									 (traits->holds_intersection ? FLAG_INTERSECTION : 0));
	bf_store32(bytes + AT_CURRENT_LAYER, (uint32_t) current);
	bf_store64(bytes + AT_DECLARED_FAMILY, traits->declared_family);
	bf_store32(bytes + AT_TTL_MONTHS, (uint32_t) traits->ttl_months);
	bf_store32(bytes + AT_TTL_DAYS, (uint32_t) traits->ttl_days);
	bf_store64(bytes + AT_TTL_TIME, (uint64_t) traits->ttl_time);
	if (traits->key_type.is_set)
	{
		bf_store32(bytes + AT_MARK_LABELS, traits->key_type.labels);
		bf_store64(bytes + AT_MARK_DIGEST, traits->key_type.digest);
	}
}

const BfLayer *
bf_layer_of_page(const BfLayout *layout, uint32_t page)
{
	for (int i = layout->filter.layer_count - 1; i >= 0; i--)
		if (page >= layout->first_page[i])
			return page < layout->first_page[i + 1] ? &layout->filter.layers[i] : NULL;
	return NULL;
}

uint64_t
bf_fingerprint(const BfLayout *layout)
{
	BfFilter first_layer = layout->filter;
	uint8_t bytes[BF_PREFIX_SIZE + BF_LAYER_RECORD_SIZE + BF_TRAITS_SIZE + BF_MARK_SIZE];
	BfTraits traits = layout->traits;

	traits.holds_intersection = false;

	BfBytes parameters = {bytes, bf_header_size(1) + traits_size(&traits)};

	first_layer.layer_count = 1;
	first_layer.form = BF_FORM_EMPTY;
	first_layer.family = BF_FAMILY_NONE;
	bf_encode_header(&first_layer, bytes);
	encode_traits(&traits, 0, bytes + bf_header_size(1));
	return bf_checksum(parameters) << 8 | bf_family_number(bf_plain_family(layout->filter.family));
}

/* With an expansion of 1, a filter can have more layers than one page can describe. */
static uint32_t
header_pages(const BfLayout *layout)
{
	bool needs_more = layout->filter.expansion == 1 && layout->ttl == 0;

	return needs_more ? (BF_MAX_HEADER_SIZE - 1) / BF_MAX_BLOCK_SIZE + 1 : 1;
}

bool
bf_layout_place(BfLayout *layout, BfError *error)
{
	const BfFilter *filter = &layout->filter;

	layout->ttl = bf_ttl_of(&layout->traits);
	if (layout->ttl == 0)
		layout->current = filter->layer_count - 1;

	uint64_t page = header_pages(layout);

	if (bf_layout_size(layout) > page * BF_MAX_BLOCK_SIZE)
		return bf_fail(error, BF_PAST_LIMIT,
					   "a filter of expansion %" PRIu32 " cannot have %d layers", filter->expansion,
					   filter->layer_count);
	for (int i = 0; i < filter->layer_count; i++)
	{
		layout->first_page[i] = (uint32_t) page;
		page += bf_block_count(&filter->layers[i]);
	}
	layout->first_page[filter->layer_count] = (uint32_t) page;
	return bf_check_size((double) page * BF_MAX_BLOCK_SIZE, BF_MAX_NAMED_SIZE, error);
}

void
bf_layout_forget_keys(BfLayout *layout)
{
	layout->tally = (BfTally){0};
	layout->traits.holds_intersection = false;
	if (layout->filter.layer_count == 0)
		return;
	layout->filter.layer_count = 1;
	layout->current = 0;
	layout->ages[0] = (BfAge){.period = BF_NEVER};
	layout->filter.family = BF_FAMILY_NONE;
	layout->fingerprint = bf_fingerprint(layout);
}

size_t
bf_layout_size(const BfLayout *layout)
{
	int layer_count = layout->filter.layer_count;

	if (layer_count == 0)
		return BF_STATE_SIZE;
	return BF_STATE_SIZE + traits_size(&layout->traits) + bf_header_size(layer_count) +
		   (layout->ttl > 0 ? (size_t) layer_count * BF_AGE_SIZE : 0);
}

void
bf_tally_encode(const BfTally *tally, uint8_t *bytes)
{
	bf_store64(bytes, tally->sealed_keys);
	bf_store64(bytes + 8, tally->keys);
	bf_store64(bytes + 16, tally->claimed);
	bf_store64(bytes + 24, 0);
	bf_store64(bytes + 32, tally->limit);
}

BfTally
bf_tally_decode(const uint8_t *bytes)
{
	/* Release 1.0 kept a load's claim apart, and while there was one, its position after it. */
	uint64_t load_claim = bf_load64(bytes + 24);

	return (BfTally){.sealed_keys = bf_load64(bytes),
					 .keys = bf_load64(bytes + 8),
					 .claimed = bf_load64(bytes + 16) + load_claim,
					 .limit = load_claim == 0 ? bf_load64(bytes + 32) : 0};
}

void
bf_layout_encode(const BfLayout *layout, uint8_t *header)
{
	BfBytes description = {header + BF_STATE_SIZE, bf_layout_size(layout) - BF_STATE_SIZE};
	uint8_t *next = header + BF_STATE_SIZE;
	bool has_traits = description.size > 0 && traits_size(&layout->traits) > 0;

	if (has_traits)
		encode_traits(&layout->traits, layout->ttl > 0 ? layout->current : 0, next);
	if (description.size > 0)
		bf_encode_header(&layout->filter, next + traits_size(&layout->traits));
	next += traits_size(&layout->traits) + bf_header_size(layout->filter.layer_count);
	for (int i = 0; layout->ttl > 0 && i < layout->filter.layer_count; i++, next += BF_AGE_SIZE)
	{
		bf_store64(next, (uint64_t) layout->ages[i].period);
		bf_store64(next + 8, layout->ages[i].keys);
		bf_store64(next + 16, layout->ages[i].stamp);
	}
	memcpy(header, magic, sizeof(magic));
	bf_store16(header + AT_VERSION, has_traits ? LAYOUT_WITH_TRAITS : PLAIN_LAYOUT);
	bf_store16(header + AT_STATUS, (uint16_t) layout->status);
	bf_store32(header + BF_GENERATION_OFFSET, layout->generation);
	bf_store32(header + AT_DESCRIPTION_SIZE, (uint32_t) description.size);
	bf_store64(header + AT_FINGERPRINT, layout->fingerprint);
	bf_store64(header + AT_CHECKSUM, bf_checksum(description));
	bf_tally_encode(&layout->tally, header + BF_TALLY_OFFSET);
}

size_t
bf_layout_peek_size(const uint8_t *state)
{
	uint32_t size = bf_load32(state + AT_DESCRIPTION_SIZE);

	return BF_STATE_SIZE + (size <= BF_MAX_HEADER_SIZE - BF_STATE_SIZE ? size : 0);
}

static const BfKind *
named_kind(int id)
{
	if (id == BF_KIND_FIXED)
		return &bf_fixed_kind;
	return id == BF_KIND_SCALABLE ? &bf_scalable_kind : NULL;
}

static bool
decode_state(BfBytes header, BfLayout *layout, BfError *error)
{
	const uint8_t *state = header.data;

	if (header.size < BF_STATE_SIZE || memcmp(state, magic, sizeof(magic)) != 0)
		return bf_fail(error, BF_BAD_DATA, "the header is not that of a named filter");
	if (bf_load16(state + AT_VERSION) != PLAIN_LAYOUT &&
		bf_load16(state + AT_VERSION) != LAYOUT_WITH_TRAITS)
	{
		bf_fail(error, BF_BAD_DATA, "unknown layout version %d", bf_load16(state + AT_VERSION));
		return bf_hint(error, "If a later release of the extension wrote it, upgrade this one.");
	}

	int status = bf_load16(state + AT_STATUS);
	BfTally tally = bf_tally_decode(state + BF_TALLY_OFFSET);

	if (status < BF_STATUS_READY || status > BF_STATUS_RESTORING)
		return bf_fail(error, BF_BAD_DATA, "unknown status %d", status);
	if (bf_load32(state + AT_DESCRIPTION_SIZE) != header.size - BF_STATE_SIZE)
		return bf_fail(error, BF_BAD_DATA, "the header has the wrong length");
	if ((tally.sealed_keys | tally.keys | tally.claimed | tally.limit) >= MAX_COUNT)
		return bf_fail(error, BF_BAD_DATA, "a count of keys is out of range");

	layout->status = (BfStatus) status;
	layout->generation = bf_load32(state + BF_GENERATION_OFFSET);
	layout->fingerprint = bf_load64(state + AT_FINGERPRINT);
	layout->tally = tally;
	return true;
}

static bool
is_consistent(const BfLayout *layout)
{
	const BfFilter *filter = &layout->filter;
	const BfTally *tally = &layout->tally;

	for (int i = 0; i < filter->layer_count; i++)
		if (filter->layers[i].count != 0)
			return false;
	if (layout->status != BF_STATUS_RESTORING && layout->fingerprint != bf_fingerprint(layout))
		return false;
	if (filter->family != BF_FAMILY_NONE)
		return layout->status == BF_STATUS_READY &&
			   (layout->traits.declared_family == BF_FAMILY_NONE ||
				bf_families_match(layout->traits.declared_family, filter->family));
	return filter->layer_count == 1 &&
		   (tally->sealed_keys | tally->keys | tally->claimed | tally->limit) == 0;
}

static bool
decode_traits(BfBytes bytes, BfLayout *layout)
{
	if (bytes.size < BF_TRAITS_SIZE)
		return false;

	uint32_t flags = bf_load32(bytes.data + AT_FLAGS);
	bool has_mark = (flags & FLAG_TYPE_MARK) != 0;

	if ((flags & ~(FLAG_TRANSACTIONAL | FLAG_TYPE_MARK | FLAG_INTERSECTION)) != 0 ||
		(has_mark && bytes.size < BF_TRAITS_SIZE + BF_MARK_SIZE))
		return false;
	layout->traits = (BfTraits){.transactional = (flags & FLAG_TRANSACTIONAL) != 0,
								.holds_intersection = (flags & FLAG_INTERSECTION) != 0,
								.declared_family = bf_load64(bytes.data + AT_DECLARED_FAMILY),
								.ttl_months = (int32_t) bf_load32(bytes.data + AT_TTL_MONTHS),
								.ttl_days = (int32_t) bf_load32(bytes.data + AT_TTL_DAYS),
								.ttl_time = (int64_t) bf_load64(bytes.data + AT_TTL_TIME)};
	if (has_mark)
		layout->traits.key_type = (BfTypeMark){true, bf_load32(bytes.data + AT_MARK_LABELS),
											   bf_load64(bytes.data + AT_MARK_DIGEST)};
	layout->ttl = bf_ttl_of(&layout->traits);
	layout->current = (int32_t) bf_load32(bytes.data + AT_CURRENT_LAYER);
	return traits_size(&layout->traits) > 0 && layout->ttl >= 0 &&
		   (layout->ttl > 0 || layout->current == 0) &&
		   bf_family_suits(layout->traits.declared_family, false);
}

/* The ages are the end of a header whose length has been checked. */
static bool
decode_ages(BfBytes header, BfLayout *layout)
{
	int count = layout->filter.layer_count;
	const uint8_t *next = header.data + header.size - (size_t) count * BF_AGE_SIZE;

	if (count > BF_MAX_EXPIRING_LAYERS || layout->current < 0 || layout->current >= count ||
		layout->filter.kind != &bf_scalable_kind)
		return false;
	for (int i = 0; i < count; i++, next += BF_AGE_SIZE)
	{
		BfAge age = {(int64_t) bf_load64(next), bf_load64(next + 8), bf_load32(next + 16)};

		if (age.period < BF_NEVER || age.period > -BF_NEVER || age.keys >= MAX_COUNT / count ||
			bf_load32(next + 20) != 0)
			return false;
		layout->ages[i] = age;
	}
	return true;
}

bool
bf_layout_decode(BfBytes header, BfLayout *layout, BfError *error)
{
	if (!decode_state(header, layout, error))
		return false;

	BfBytes rest = {header.data + BF_STATE_SIZE, header.size - BF_STATE_SIZE};

	if (bf_checksum(rest) != bf_load64(header.data + AT_CHECKSUM))
		return bf_fail(error, BF_BAD_DATA, "the header's checksum does not match");
	layout->traits = (BfTraits){0};
	layout->ttl = 0;
	if (bf_load16(header.data + AT_VERSION) == LAYOUT_WITH_TRAITS && !decode_traits(rest, layout))
		return bf_fail(error, BF_BAD_DATA, "the header's options are not valid");
	if (rest.size == 0 && layout->status == BF_STATUS_RESTORING)
	{
		layout->filter = (BfFilter){.layers = layout->filter.layers};
		return bf_layout_place(layout, error);
	}

	BfBytes description = {rest.data + traits_size(&layout->traits),
						   rest.size - traits_size(&layout->traits)};

	if (!bf_decode_header(description, named_kind, &layout->filter, error))
		return false;
	if (layout->filter.form == BF_FORM_EMPTY || header.size != bf_layout_size(layout) ||
		!is_consistent(layout) || (layout->ttl > 0 && !decode_ages(header, layout)))
		return bf_fail(error, BF_BAD_DATA, "the header contradicts itself");
	return bf_layout_place(layout, error);
}
