#include "named/layers/header_format.h"

#include "core/kinds/native.h"

#include <inttypes.h>

#define PLAIN_VERSION 1
#define VERSION_WITH_TRAITS 2
#define VERSION_WITH_PLACEMENT 3
/* A dump numbers the first layer's pages from here on if the expansion is 1, and else from 1. */
#define LONG_HEADER_PAGES 7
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

enum TraitFlag
{
	FLAG_TRANSACTIONAL = 1,
	FLAG_TYPE_MARK = 2,
	FLAG_INTERSECTION = 4,
	FLAG_KNOWS_SHARD = 8,
	SHARD_NUMBER_SHIFT = 8, /* these two fields have 12 bits each */
	SHARD_COUNT_SHIFT = 20,
	SHARD_MASK = 0xfff,
	UNUSED_FLAGS = 0xf0,
};

enum PlacementFlag
{
	FLAG_UNFINISHED = 1,
	FLAG_SOILED = 2,
	FLAG_PENDING_IN_FORK = 4,
	FLAG_HIDDEN = 8,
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

static uint32_t
flags_of(const BfTraits *traits)
{
	return (traits->transactional ? FLAG_TRANSACTIONAL : 0) |
		   (traits->key_type.is_set ? FLAG_TYPE_MARK : 0) |
		   (traits->holds_intersection ? FLAG_INTERSECTION : 0) |
		   (traits->may_be_unmarked_shard ? 0 : FLAG_KNOWS_SHARD) |
		   (uint32_t) traits->shard_number << SHARD_NUMBER_SHIFT |
		   (uint32_t) traits->shard_count << SHARD_COUNT_SHIFT;
}

static size_t
traits_size(const BfTraits *traits, bool is_placed)
{
	if (!is_placed && flags_of(traits) == 0 && traits->declared_family == BF_FAMILY_NONE &&
		bf_ttl_of(traits) == 0)
		return 0;
	return BF_TRAITS_SIZE + (traits->key_type.is_set ? BF_MARK_SIZE : 0);
}

static size_t
placement_size(const BfHeader *header)
{
	return header->placement.is_stored
			   ? BF_PLACEMENT_SIZE + header->filter.layer_count * sizeof(uint32_t)
			   : 0;
}

static void
encode_traits(const BfTraits *traits, int current, uint8_t *bytes)
{
	bf_store32(bytes + AT_FLAGS, flags_of(traits));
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

int
bf_layer_of_row(const BfHeader *header, uint32_t page)
{
	for (int i = header->filter.layer_count - 1; i >= 0; i--)
		if (page >= header->first_row[i])
			return page < header->first_row[i + 1] ? i : -1;
	return -1;
}

uint64_t
bf_fingerprint_of(const BfFilter *filter, BfTraits traits)
{
	BfFilter first_layer = *filter;
	uint8_t bytes[BF_PREFIX_SIZE + BF_LAYER_RECORD_SIZE + BF_TRAITS_SIZE + BF_MARK_SIZE];

	/* Dumps of every release must agree on it, so it leaves out the traits that 2.0 added. */
	traits.holds_intersection = false;
	traits.shard_number = traits.shard_count = 0;
	traits.may_be_unmarked_shard = true;

	BfBytes parameters = {bytes, bf_header_size(1) + traits_size(&traits, false)};

	first_layer.layer_count = 1;
	first_layer.form = BF_FORM_EMPTY;
	first_layer.family = BF_FAMILY_NONE;
	bf_encode_header(&first_layer, bytes);
	encode_traits(&traits, 0, bytes + bf_header_size(1));
	return bf_checksum(parameters) << 8 | bf_family_number(bf_plain_family(filter->family));
}

bool
bf_header_derive(BfHeader *header, BfError *error)
{
	const BfFilter *filter = &header->filter;

	header->ttl = bf_ttl_of(&header->traits);
	header->newest_period = header->ttl > 0 ? BF_NEVER : 0;
	if (header->ttl == 0)
		header->current = filter->layer_count - 1;

	uint64_t page = filter->expansion == 1 && header->ttl == 0 ? LONG_HEADER_PAGES : 1;

	for (int i = 0; i < filter->layer_count; i++)
	{
		header->first_row[i] = (uint32_t) page;
		page += bf_block_count(&filter->layers[i]);
		if (header->ttl > 0 && header->ages[i].period > header->newest_period)
			header->newest_period = header->ages[i].period;
	}
	header->first_row[filter->layer_count] = (uint32_t) page;
	return bf_check_size((double) page * BF_MAX_BLOCK_SIZE, BF_MAX_NAMED_SIZE, error);
}

void
bf_header_forget_keys(BfHeader *header)
{
	header->tally = (BfTally){0};
	header->placement = (BfPlacement){0};
	header->traits.holds_intersection = false;
	if (header->filter.layer_count == 0)
		return;
	header->filter.layer_count = 1;
	header->current = 0;
	header->first_page[0] = 0;
	header->ages[0] = (BfAge){.period = BF_NEVER};
	header->filter.family = BF_FAMILY_NONE;
	header->fingerprint = bf_fingerprint(header);
}

size_t
bf_header_length(const BfHeader *header)
{
	int layer_count = header->filter.layer_count;
	size_t length = BF_STATE_SIZE + placement_size(header);

	if (layer_count == 0)
		return length;
	return length + traits_size(&header->traits, header->placement.is_stored) +
		   bf_header_size(layer_count) + (header->ttl > 0 ? (size_t) layer_count * BF_AGE_SIZE : 0);
}

void
bf_tally_encode(const BfTally *tally, uint8_t *bytes)
{
	bf_store64(bytes, tally->sealed_keys);
	bf_store64(bytes + 8, tally->keys);
	bf_store64(bytes + 16, tally->claimed);
	bf_store64(bytes + 24, tally->newest_folded);
	bf_store64(bytes + 32, tally->pending);
}

void
bf_tally_decode(const uint8_t *bytes, BfHeader *header)
{
	BfTally *tally = &header->tally;

	*tally = (BfTally){bf_load64(bytes), bf_load64(bytes + 8), bf_load64(bytes + 16),
					   bf_load64(bytes + 24), bf_load64(bytes + 32)};
	if (header->placement.is_stored)
		return;

	/*
	 * Earlier releases had other counts in the last two places. Release 1.0 kept a load's claim in
	 * the first. Release 1.1 kept a limit in the second, to use in place of the layer's capacity.
	 */
	uint64_t limit = tally->newest_folded == 0 ? tally->pending : 0;

	tally->claimed += tally->newest_folded;
	tally->newest_folded = tally->pending = 0;
	if (limit > 0 && header->filter.layer_count > 0)
	{
		uint64_t capacity = bf_current_layer(header)->capacity;

		if (limit < capacity)
			tally->claimed += capacity - limit;
		/* A layer that has bits must keep a count, or the next load would take it for empty. */
		else if (header->ttl == 0 && limit - capacity < tally->keys)
		{
			tally->keys -= limit - capacity;
			tally->sealed_keys += limit - capacity;
		}
	}
}

static void
encode_placement(const BfHeader *header, uint8_t *bytes)
{
	const BfPlacement *placement = &header->placement;
	uint32_t fields[] = {(placement->is_unfinished ? FLAG_UNFINISHED : 0) |
							 (placement->is_hidden ? FLAG_HIDDEN : 0) |
							 (placement->is_soiled ? FLAG_SOILED : 0) |
							 (placement->pending_in_fork ? FLAG_PENDING_IN_FORK : 0),
						 placement->next_page,
						 placement->next_xid,
						 placement->pending.first,
						 placement->pending.count,
						 placement->rows.first,
						 placement->rows.count,
						 placement->route_salt,
						 (uint32_t) placement->removed_rows,
						 (uint32_t) (placement->removed_rows >> 32)};

	for (size_t at = 0; at < BF_PLACEMENT_SIZE; at += 4)
		bf_store32(bytes + at, fields[at / 4]);
	for (int i = 0; i < header->filter.layer_count; i++)
		bf_store32(bytes + BF_PLACEMENT_SIZE + i * sizeof(uint32_t), header->first_page[i]);
}

void
bf_header_encode(const BfHeader *header, uint8_t *stored)
{
	BfBytes description = {stored + BF_STATE_SIZE, bf_header_length(header) - BF_STATE_SIZE};
	uint8_t *next = stored + BF_STATE_SIZE;
	bool is_placed = header->placement.is_stored;
	int layer_count = header->filter.layer_count;
	size_t of_traits = layer_count > 0 ? traits_size(&header->traits, is_placed) : 0;

	if (of_traits > 0)
		encode_traits(&header->traits, header->ttl > 0 ? header->current : 0, next);
	if (layer_count > 0)
	{
		bf_encode_header(&header->filter, next + of_traits);
		next += of_traits + bf_header_size(layer_count);
	}
	for (int i = 0; header->ttl > 0 && i < layer_count; i++, next += BF_AGE_SIZE)
	{
		bf_store64(next, (uint64_t) header->ages[i].period);
		bf_store64(next + 8, header->ages[i].keys);
		bf_store64(next + 16, header->ages[i].stamp);
	}
	if (is_placed)
		encode_placement(header, next);
	memcpy(stored, magic, sizeof(magic));
	bf_store16(stored + AT_VERSION, is_placed       ? VERSION_WITH_PLACEMENT
									: of_traits > 0 ? VERSION_WITH_TRAITS
													: PLAIN_VERSION);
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
	if (bf_load16(state + AT_VERSION) < PLAIN_VERSION ||
		bf_load16(state + AT_VERSION) > VERSION_WITH_PLACEMENT)
	{
		bf_fail(error, BF_BAD_DATA, "unknown layout version %d", bf_load16(state + AT_VERSION));
		return bf_hint(error, "If a later release of the extension wrote it, upgrade this one.");
	}

	int status = bf_load16(state + AT_STATUS);
	bool is_placed = bf_load16(state + AT_VERSION) == VERSION_WITH_PLACEMENT;

	if ((status == BF_STATUS_MISSING && !is_placed) || status > BF_STATUS_RESTORING)
		return bf_fail(error, BF_BAD_DATA, "unknown status %d", status);
	if (bf_load32(state + AT_DESCRIPTION_SIZE) != stored.size - BF_STATE_SIZE)
		return bf_fail(error, BF_BAD_DATA, "the header has the wrong length");
	/* Release 1.0 kept a hash in the last place. */
	for (int at = BF_TALLY_OFFSET; at < BF_TALLY_OFFSET + BF_TALLY_SIZE - (is_placed ? 0 : 8);
		 at += 8)
		if (bf_load64(state + at) >= MAX_COUNT)
			return bf_fail(error, BF_BAD_DATA, "a count of keys is out of range");

	header->status = (BfStatus) status;
	header->revision = bf_load32(state + BF_REVISION_OFFSET);
	header->fingerprint = bf_load64(state + AT_FINGERPRINT);
	header->placement = (BfPlacement){.is_stored = is_placed};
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
	return filter->layer_count == 1 && (tally->sealed_keys | tally->keys | tally->claimed) == 0;
}

static bool
decode_traits(BfBytes bytes, BfHeader *header)
{
	if (bytes.size < BF_TRAITS_SIZE)
		return false;

	uint32_t flags = bf_load32(bytes.data + AT_FLAGS);
	bool has_mark = (flags & FLAG_TYPE_MARK) != 0;

	if ((flags & UNUSED_FLAGS) != 0 || (has_mark && bytes.size < BF_TRAITS_SIZE + BF_MARK_SIZE))
		return false;
	header->traits = (BfTraits){.transactional = (flags & FLAG_TRANSACTIONAL) != 0,
								.holds_intersection = (flags & FLAG_INTERSECTION) != 0,
								.shard_number = flags >> SHARD_NUMBER_SHIFT & SHARD_MASK,
								.shard_count = flags >> SHARD_COUNT_SHIFT,
								.may_be_unmarked_shard = (flags & FLAG_KNOWS_SHARD) == 0,
								.declared_family = bf_load64(bytes.data + AT_DECLARED_FAMILY),
								.ttl_months = (int32_t) bf_load32(bytes.data + AT_TTL_MONTHS),
								.ttl_days = (int32_t) bf_load32(bytes.data + AT_TTL_DAYS),
								.ttl_time = (int64_t) bf_load64(bytes.data + AT_TTL_TIME)};
	if (has_mark)
		header->traits.key_type = (BfTypeMark){true, bf_load32(bytes.data + AT_MARK_LABELS),
											   bf_load64(bytes.data + AT_MARK_DIGEST)};
	header->ttl = bf_ttl_of(&header->traits);
	header->current = (int32_t) bf_load32(bytes.data + AT_CURRENT_LAYER);
	return traits_size(&header->traits, header->placement.is_stored) > 0 && header->ttl >= 0 &&
		   header->traits.shard_number <= header->traits.shard_count &&
		   (header->traits.shard_number > 0) == (header->traits.shard_count > 0) &&
		   (header->ttl > 0 || header->current == 0) &&
		   bf_family_suits(header->traits.declared_family, false);
}

/* The length of the header has been checked, so the ages can be found from its end. */
static bool
decode_ages(BfBytes stored, BfHeader *header)
{
	int count = header->filter.layer_count;
	const uint8_t *next =
		stored.data + stored.size - placement_size(header) - (size_t) count * BF_AGE_SIZE;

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

static void
decode_placement(const uint8_t *bytes, BfHeader *header)
{
	uint32_t flags = bf_load32(bytes);

	header->placement = (BfPlacement){.is_stored = true,
									  .is_unfinished = (flags & FLAG_UNFINISHED) != 0,
									  .is_hidden = (flags & FLAG_HIDDEN) != 0,
									  .is_soiled = (flags & FLAG_SOILED) != 0,
									  .pending_in_fork = (flags & FLAG_PENDING_IN_FORK) != 0,
									  .next_page = bf_load32(bytes + 4),
									  .next_xid = bf_load32(bytes + 8),
									  .pending = {bf_load32(bytes + 12), bf_load32(bytes + 16)},
									  .rows = {bf_load32(bytes + 20), bf_load32(bytes + 24)},
									  .route_salt = bf_load32(bytes + 28),
									  .removed_rows = bf_load64(bytes + 32)};
	for (int i = 0; i < header->filter.layer_count; i++)
		header->first_page[i] = bf_load32(bytes + BF_PLACEMENT_SIZE + i * sizeof(uint32_t));
}

/* Releases before 2.0 put each page where a dump numbers it. */
static void
imply_placement(BfHeader *header)
{
	for (int i = 0; i < header->filter.layer_count; i++)
		header->first_page[i] = header->status == BF_STATUS_READY ? header->first_row[i] : 0;
	header->placement.pending_in_fork = header->traits.transactional && bf_may_hold_keys(header);
	if (header->status == BF_STATUS_RESTORING)
		header->placement.rows = (BfExtent){1, BF_TO_THE_END};
}

static bool
decode_parameters(BfBytes stored, BfBytes rest, BfHeader *header, BfError *error)
{
	if (bf_load16(stored.data + AT_VERSION) != PLAIN_VERSION && !decode_traits(rest, header))
		return bf_fail(error, BF_BAD_DATA, "the header's options are not valid");

	size_t of_traits = traits_size(&header->traits, header->placement.is_stored);

	if (!bf_decode_header((BfBytes){rest.data + of_traits, rest.size - of_traits}, named_kind,
						  &header->filter, error))
		return false;
	if (header->filter.form == BF_FORM_EMPTY || header->filter.is_intersection ||
		stored.size != bf_header_length(header) ||
		(header->ttl > 0 && !decode_ages(stored, header)))
		return bf_fail(error, BF_BAD_DATA, "the header contradicts itself");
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
	header->traits = (BfTraits){.may_be_unmarked_shard = true};
	header->ttl = 0;
	header->filter = (BfFilter){.layers = header->filter.layers};

	/* A restore into a new table learns the parameters only from its last row. */
	bool has_parameters = header->status == BF_STATUS_READY || header->status == BF_STATUS_LOST ||
						  rest.size != placement_size(header);

	if ((has_parameters && !decode_parameters(stored, rest, header, error)) ||
		!bf_header_derive(header, error))
		return false;
	bf_tally_decode(stored.data + BF_TALLY_OFFSET, header);
	if (has_parameters && !is_consistent(header))
		return bf_fail(error, BF_BAD_DATA, "the header contradicts itself");
	if (header->placement.is_stored)
		decode_placement(stored.data + stored.size - placement_size(header), header);
	else
		imply_placement(header);
	return true;
}
