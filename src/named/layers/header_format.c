#include "named/layers/header_format.h"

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
bf_layer_of_page(const BfHeader *header, uint32_t page)
{
	for (int i = header->filter.layer_count - 1; i >= 0; i--)
		if (page >= header->first_page[i])
			return page < header->first_page[i + 1] ? &header->filter.layers[i] : NULL;
	return NULL;
}

uint64_t
bf_fingerprint(const BfHeader *header)
{
	BfFilter first_layer = header->filter;
	uint8_t bytes[BF_PREFIX_SIZE + BF_LAYER_RECORD_SIZE + BF_TRAITS_SIZE + BF_MARK_SIZE];
	BfTraits traits = header->traits;

	traits.holds_intersection = false;

	BfBytes parameters = {bytes, bf_header_size(1) + traits_size(&traits)};

	first_layer.layer_count = 1;
	first_layer.form = BF_FORM_EMPTY;
	first_layer.family = BF_FAMILY_NONE;
	bf_encode_header(&first_layer, bytes);
	encode_traits(&traits, 0, bytes + bf_header_size(1));
	return bf_checksum(parameters) << 8 | bf_family_number(bf_plain_family(header->filter.family));
}

/* With an expansion of 1, a filter can have more layers than one page can describe. */
static uint32_t
header_pages(const BfHeader *header)
{
	bool needs_more = header->filter.expansion == 1 && header->ttl == 0;

	return needs_more ? (BF_MAX_HEADER_SIZE - 1) / BF_MAX_BLOCK_SIZE + 1 : 1;
}

bool
bf_header_place(BfHeader *header, BfError *error)
{
	const BfFilter *filter = &header->filter;

	header->ttl = bf_ttl_of(&header->traits);
	if (header->ttl == 0)
		header->current = filter->layer_count - 1;

	uint64_t page = header_pages(header);

	if (bf_header_length(header) > page * BF_MAX_BLOCK_SIZE)
		return bf_fail(error, BF_PAST_LIMIT,
					   "a filter of expansion %" PRIu32 " cannot have %d layers", filter->expansion,
					   filter->layer_count);
	for (int i = 0; i < filter->layer_count; i++)
	{
		header->first_page[i] = (uint32_t) page;
		page += bf_block_count(&filter->layers[i]);
	}
	header->first_page[filter->layer_count] = (uint32_t) page;
	return bf_check_size((double) page * BF_MAX_BLOCK_SIZE, BF_MAX_NAMED_SIZE, error);
}

void
bf_header_forget_keys(BfHeader *header)
{
	header->tally = (BfTally){0};
	header->traits.holds_intersection = false;
	if (header->filter.layer_count == 0)
		return;
	header->filter.layer_count = 1;
	header->current = 0;
	header->ages[0] = (BfAge){.period = BF_NEVER};
	header->filter.family = BF_FAMILY_NONE;
	header->fingerprint = bf_fingerprint(header);
}

size_t
bf_header_length(const BfHeader *header)
{
	int layer_count = header->filter.layer_count;

	if (layer_count == 0)
		return BF_STATE_SIZE;
	return BF_STATE_SIZE + traits_size(&header->traits) + bf_header_size(layer_count) +
		   (header->ttl > 0 ? (size_t) layer_count * BF_AGE_SIZE : 0);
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
bf_header_encode(const BfHeader *header, uint8_t *stored)
{
	BfBytes description = {stored + BF_STATE_SIZE, bf_header_length(header) - BF_STATE_SIZE};
	uint8_t *next = stored + BF_STATE_SIZE;
	bool has_traits = description.size > 0 && traits_size(&header->traits) > 0;

	if (has_traits)
		encode_traits(&header->traits, header->ttl > 0 ? header->current : 0, next);
	if (description.size > 0)
		bf_encode_header(&header->filter, next + traits_size(&header->traits));
	next += traits_size(&header->traits) + bf_header_size(header->filter.layer_count);
	for (int i = 0; header->ttl > 0 && i < header->filter.layer_count; i++, next += BF_AGE_SIZE)
	{
		bf_store64(next, (uint64_t) header->ages[i].period);
		bf_store64(next + 8, header->ages[i].keys);
		bf_store64(next + 16, header->ages[i].stamp);
	}
	memcpy(stored, magic, sizeof(magic));
	bf_store16(stored + AT_VERSION, has_traits ? LAYOUT_WITH_TRAITS : PLAIN_LAYOUT);
	bf_store16(stored + AT_STATUS, (uint16_t) header->status);
	bf_store32(stored + BF_REVISION_OFFSET, header->revision);
	bf_store32(stored + AT_DESCRIPTION_SIZE, (uint32_t) description.size);
	bf_store64(stored + AT_FINGERPRINT, header->fingerprint);
	bf_store64(stored + AT_CHECKSUM, bf_checksum(description));
	bf_tally_encode(&header->tally, stored + BF_TALLY_OFFSET);
}

size_t
bf_header_peek_length(const uint8_t *state)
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
decode_state(BfBytes stored, BfHeader *header, BfError *error)
{
	const uint8_t *state = stored.data;

	if (stored.size < BF_STATE_SIZE || memcmp(state, magic, sizeof(magic)) != 0)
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
	if (bf_load32(state + AT_DESCRIPTION_SIZE) != stored.size - BF_STATE_SIZE)
		return bf_fail(error, BF_BAD_DATA, "the header has the wrong length");
	if ((tally.sealed_keys | tally.keys | tally.claimed | tally.limit) >= MAX_COUNT)
		return bf_fail(error, BF_BAD_DATA, "a count of keys is out of range");

	header->status = (BfStatus) status;
	header->revision = bf_load32(state + BF_REVISION_OFFSET);
	header->fingerprint = bf_load64(state + AT_FINGERPRINT);
	header->tally = tally;
	return true;
}

static bool
is_consistent(const BfHeader *header)
{
	const BfFilter *filter = &header->filter;
	const BfTally *tally = &header->tally;

	for (int i = 0; i < filter->layer_count; i++)
		if (filter->layers[i].count != 0)
			return false;
	if (header->status != BF_STATUS_RESTORING && header->fingerprint != bf_fingerprint(header))
		return false;
	if (filter->family != BF_FAMILY_NONE)
		return header->status == BF_STATUS_READY &&
			   (header->traits.declared_family == BF_FAMILY_NONE ||
				bf_families_match(header->traits.declared_family, filter->family));
	return filter->layer_count == 1 &&
		   (tally->sealed_keys | tally->keys | tally->claimed | tally->limit) == 0;
}

static bool
decode_traits(BfBytes bytes, BfHeader *header)
{
	if (bytes.size < BF_TRAITS_SIZE)
		return false;

	uint32_t flags = bf_load32(bytes.data + AT_FLAGS);
	bool has_mark = (flags & FLAG_TYPE_MARK) != 0;

	if ((flags & ~(FLAG_TRANSACTIONAL | FLAG_TYPE_MARK | FLAG_INTERSECTION)) != 0 ||
		(has_mark && bytes.size < BF_TRAITS_SIZE + BF_MARK_SIZE))
		return false;
	header->traits = (BfTraits){.transactional = (flags & FLAG_TRANSACTIONAL) != 0,
								.holds_intersection = (flags & FLAG_INTERSECTION) != 0,
								.declared_family = bf_load64(bytes.data + AT_DECLARED_FAMILY),
								.ttl_months = (int32_t) bf_load32(bytes.data + AT_TTL_MONTHS),
								.ttl_days = (int32_t) bf_load32(bytes.data + AT_TTL_DAYS),
								.ttl_time = (int64_t) bf_load64(bytes.data + AT_TTL_TIME)};
	if (has_mark)
		header->traits.key_type = (BfTypeMark){true, bf_load32(bytes.data + AT_MARK_LABELS),
											   bf_load64(bytes.data + AT_MARK_DIGEST)};
	header->ttl = bf_ttl_of(&header->traits);
	header->current = (int32_t) bf_load32(bytes.data + AT_CURRENT_LAYER);
	return traits_size(&header->traits) > 0 && header->ttl >= 0 &&
		   (header->ttl > 0 || header->current == 0) &&
		   bf_family_suits(header->traits.declared_family, false);
}

/* The ages are the end of a header whose length has been checked. */
static bool
decode_ages(BfBytes stored, BfHeader *header)
{
	int count = header->filter.layer_count;
	const uint8_t *next = stored.data + stored.size - (size_t) count * BF_AGE_SIZE;

	if (count > BF_MAX_EXPIRING_LAYERS || header->current < 0 || header->current >= count ||
		header->filter.kind != &bf_scalable_kind)
		return false;
	for (int i = 0; i < count; i++, next += BF_AGE_SIZE)
	{
		BfAge age = {(int64_t) bf_load64(next), bf_load64(next + 8), bf_load32(next + 16)};

		if (age.period < BF_NEVER || age.period > -BF_NEVER || age.keys >= MAX_COUNT / count ||
			bf_load32(next + 20) != 0)
			return false;
		header->ages[i] = age;
	}
	return true;
}

bool
bf_header_decode(BfBytes stored, BfHeader *header, BfError *error)
{
	if (!decode_state(stored, header, error))
		return false;

	BfBytes rest = {stored.data + BF_STATE_SIZE, stored.size - BF_STATE_SIZE};

	if (bf_checksum(rest) != bf_load64(stored.data + AT_CHECKSUM))
		return bf_fail(error, BF_BAD_DATA, "the header's checksum does not match");
	header->traits = (BfTraits){0};
	header->ttl = 0;
	if (bf_load16(stored.data + AT_VERSION) == LAYOUT_WITH_TRAITS && !decode_traits(rest, header))
		return bf_fail(error, BF_BAD_DATA, "the header's options are not valid");
	if (rest.size == 0 && header->status == BF_STATUS_RESTORING)
	{
		header->filter = (BfFilter){.layers = header->filter.layers};
		return bf_header_place(header, error);
	}

	BfBytes description = {rest.data + traits_size(&header->traits),
						   rest.size - traits_size(&header->traits)};

	if (!bf_decode_header(description, named_kind, &header->filter, error))
		return false;
	if (header->filter.form == BF_FORM_EMPTY || stored.size != bf_header_length(header) ||
		!is_consistent(header) || (header->ttl > 0 && !decode_ages(stored, header)))
		return bf_fail(error, BF_BAD_DATA, "the header contradicts itself");
	return bf_header_place(header, error);
}
