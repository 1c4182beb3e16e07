#include "named/table/row_format.h"

#include <inttypes.h>

/*
 * No relation holds this many keys. A stored header allows far more, so no adds can take a forged
 * count out of range, which would make the filter fail every pg_dump as damaged.
 */
#define MAX_DUMPED_COUNT (UINT64_C(1) << 51)

uint64_t
bf_page_digest(uint32_t page, BfBytes block)
{
	return bf_murmur3(block, page).first;
}

uint64_t
bf_pending_key_encode(BfHash hash, int64_t period, uint8_t *data)
{
	bf_store64(data, hash.first);
	bf_store64(data + 8, hash.second);
	bf_store64(data + 16, (uint64_t) period);
	return bf_page_digest(BF_PENDING_PAGE, (BfBytes){data, BF_PENDING_KEY_SIZE});
}

void
bf_header_row_encode(const BfHeader *header, uint64_t digest, uint8_t *data)
{
	size_t size = bf_header_length(header);
	BfHeader plain = *header;

	/* Equal filters give equal rows, whatever their history. Restored pages have no stamps. */
	plain.revision = 0;
	plain.tally.newest_folded = plain.tally.pending = 0;
	for (int i = 0; i < BF_MAX_EXPIRING_LAYERS; i++)
		plain.ages[i].stamp = 0;
	bf_header_encode(&plain, data);
	bf_store64(data + size, digest);
	bf_store64(data + size + 8, bf_checksum((BfBytes){data, size + 8}));
}

bool
bf_header_row_decode(const BfRow *row, BfHeader *header, uint64_t *digest, BfError *error)
{
	const uint8_t *data = row->data.data;
	size_t size = row->data.size - BF_ROW_TRAILER_SIZE;

	if (bf_checksum((BfBytes){data, size + 8}) != bf_load64(data + size + 8))
		return bf_fail(error, BF_BAD_DATA, "the checksum of the header row does not match");
	if (!bf_header_decode((BfBytes){data, size}, header, error))
		return false;

	bool has_stamps = false;
	uint64_t keys = header->tally.sealed_keys + bf_current_load(header);

	for (int i = 0; header->ttl > 0 && i < header->filter.layer_count; i++)
	{
		has_stamps |= header->ages[i].stamp != 0;
		keys += header->ages[i].keys;
	}
	if (keys >= MAX_DUMPED_COUNT)
		return bf_fail(error, BF_BAD_DATA,
					   "the header row counts more keys than a filter can hold");
	if (header->status == BF_STATUS_RESTORING || header->placement.is_stored ||
		header->fingerprint != row->fingerprint || has_stamps)
		return bf_fail(error, BF_BAD_DATA, "the header row contradicts itself");
	*digest = bf_load64(data + size);
	return true;
}

static bool
has_valid_size(const BfRow *row)
{
	size_t size = row->data.size;

	if (row->page == BF_HEADER_PAGE)
		return size >= BF_STATE_SIZE + BF_ROW_TRAILER_SIZE &&
			   size <= BF_MAX_HEADER_SIZE + BF_ROW_TRAILER_SIZE;
	if (row->page == BF_PENDING_PAGE)
		return size > 0 && size <= BF_MAX_BLOCK_SIZE && size % BF_PENDING_KEY_SIZE == 0;
	return size >= (size_t) 2 * BF_LANE_SIZE && size <= BF_MAX_BLOCK_SIZE &&
		   size % BF_WORD_SIZE == 0;
}

bool
bf_row_check(const BfRow *row, BfError *error)
{
	BfFamily family = bf_fingerprint_family(row->fingerprint);

	if (row->page < 0 || row->page > BF_PENDING_PAGE)
		return bf_fail(error, BF_BAD_DATA, "page %" PRId64 " is out of range", row->page);
	if (!has_valid_size(row))
		return bf_fail(error, BF_BAD_DATA, "page %" PRId64 " cannot have %zu bytes", row->page,
					   row->data.size);
	if (family >= BF_FAMILY_COUNT || (family == BF_FAMILY_NONE && row->page != BF_HEADER_PAGE))
		return bf_fail(error, BF_BAD_DATA, "fingerprint %" PRId64 " is not valid",
					   (int64_t) row->fingerprint);
	for (size_t at = 0; row->page == BF_PENDING_PAGE && at < row->data.size;
		 at += BF_PENDING_KEY_SIZE)
	{
		int64_t period = (int64_t) bf_load64(row->data.data + at + 16);

		if (period < BF_NEVER || period > -BF_NEVER)
			return bf_fail(error, BF_BAD_DATA, "the time of a pending key is out of range");
	}
	return true;
}

static bool
fingerprint_fits(uint64_t fingerprint, const BfHeader *target)
{
	if (target->status == BF_STATUS_MISSING || target->status == BF_STATUS_LOST)
		return true;
	if (target->status == BF_STATUS_RESTORING)
		return fingerprint == target->fingerprint;

	/* Whether adds can be undone has no bearing on the bits. */
	BfTraits switched = target->traits;
	BfFamily family = bf_fingerprint_family(fingerprint);

	switched.transactional = !switched.transactional;
	return (bf_same_parameters(fingerprint, target->fingerprint) ||
			bf_same_parameters(fingerprint, bf_fingerprint_of(&target->filter, switched))) &&
		   (target->filter.family == BF_FAMILY_NONE || family == BF_FAMILY_NONE ||
			family == bf_fingerprint_family(target->fingerprint));
}

bool
bf_row_check_target(const BfRow *row, const BfHeader *target, BfError *error)
{
	if (!fingerprint_fits(row->fingerprint, target))
	{
		bf_fail(error, BF_BAD_ARGUMENT,
				"the row is from a filter with other parameters or another key type");
		return bf_hint(error, BF_REPLACING_HINT);
	}
	return row->page == BF_HEADER_PAGE || row->page == BF_PENDING_PAGE ||
		   target->status != BF_STATUS_READY || target->filter.family == BF_FAMILY_NONE ||
		   bf_check_block(target, (uint32_t) row->page, row->data.size, error);
}

bool
bf_check_block(const BfHeader *header, uint32_t page, size_t size, BfError *error)
{
	int layer = bf_layer_of_row(header, page);

	if (layer >= 0 && size == bf_block_size(&header->filter.layers[layer]))
		return true;
	bf_fail(error, BF_BAD_DATA, "the filter has no block of %zu bytes on page %" PRIu32, size,
			page);
	return bf_hint(error, BF_REPLACING_HINT);
}
