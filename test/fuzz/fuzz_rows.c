/* The rows of a named filter, which anyone who may insert can forge, and its header page. */
#include "../unit/foreign_filters.h"
#include "core/bits.h"
#include "core/stats.h"
#include "exercise.h"
#include "named/layers/growth.h"
#include "named/table/row_format.h"

#define AT_DESCRIPTION_SIZE 12
#define AT_FINGERPRINT 16
#define AT_CHECKSUM 24
#define AT_OLD_COUNTS 56

/* Every key must land on a page of its layer, and stay within that page's block. */
static void
place_keys(const BfHeader *header, BfBytes material)
{
	for (int i = 0; i < header->filter.layer_count; i++)
	{
		const BfLayer *layer = &header->filter.layers[i];
		BfHash hash = bf_murmur3(material, (uint32_t) i);
		BfRun run = bf_locate_run(layer, hash);
		uint64_t page = header->first_row[i] + run.block;
		uint8_t *block = calloc(1, bf_block_size(layer));
		BfRow row = {(int64_t) page, header->fingerprint, {block, bf_block_size(layer)}};
		BfError error;

		REQUIRE(row.data.size <= BF_MAX_BLOCK_SIZE && page < bf_page_count(header));
		REQUIRE(bf_layer_of_row(header, (uint32_t) page) == i);
		bf_block_set(layer, block, hash);
		REQUIRE(bf_block_test(layer, block, hash));
		if (header->filter.family != BF_FAMILY_NONE)
			REQUIRE(bf_row_check(&row, &error) && bf_row_check_target(&row, header, &error));
		free(block);
	}
}

/* A row that a filter with keys accepts must be a whole block of one of its layers. */
static void
offer_row(const BfHeader *header, BfBytes material)
{
	/* Few values of these bytes get a header refused, so the fuzzer is free to vary them. */
	const uint8_t *limit = material.data + BF_STATE_SIZE - 8;
	BfRow row = {bf_load32(limit), header->fingerprint, {NULL, bf_load16(limit + 4)}};
	BfError error;

	if (row.page != BF_HEADER_PAGE && row.page != BF_PENDING_PAGE && bf_row_check(&row, &error) &&
		bf_row_check_target(&row, header, &error) && header->status == BF_STATUS_READY)
		REQUIRE(row.page >= header->first_row[0] && row.page < bf_page_count(header) &&
				row.data.size <= BF_MAX_BLOCK_SIZE);
}

/* What bf.info, growth and bf.clear do with a header. */
static void
use_header(BfHeader *header)
{
	BfFilter *filter = &header->filter;
	BfError error;

	REQUIRE(bf_room_left(header) <= bf_current_layer(header)->capacity);
	bf_current_layer(header)->count = bf_current_load(header);

	double rate = bf_expected_stats(filter).current_error_rate;

	REQUIRE(rate >= 0 && rate <= 1);
	bf_current_layer(header)->count = 0;
	if (!bf_is_non_scaling(header) && bf_open_layer(header, 0, 0, true, &error))
		REQUIRE(header->current < filter->layer_count &&
				!bf_layer_has_expired(header, header->current, 0));

	uint8_t stored[BF_MAX_HEADER_SIZE];

	bf_header_forget_keys(header);
	header->placement.is_stored = true;
	bf_header_encode(header, stored);
	REQUIRE(bf_header_decode((BfBytes){stored, bf_header_length(header)}, header, &error));
}

static void
decode_and_use(BfBytes data)
{
	BfHeader header = {.filter.layers =
						   malloc((data.size / BF_LAYER_RECORD_SIZE + 1) * sizeof(BfLayer))};
	BfRow row = {BF_HEADER_PAGE, 0, data};
	uint64_t digest;
	BfError error;

	if (data.size >= BF_STATE_SIZE)
	{
		row.fingerprint = bf_load64(data.data + AT_FINGERPRINT);
		REQUIRE(bf_header_peek_length(data.data) <= BF_MAX_HEADER_SIZE);
	}
	bf_header_decode(data, &header, &error);
	if (bf_row_check(&row, &error) && bf_header_row_decode(&row, &header, &digest, &error))
	{
		uint8_t *again = malloc(data.size);

		REQUIRE(bf_header_length(&header) + BF_ROW_TRAILER_SIZE == data.size);
		bf_header_row_encode(&header, digest, again);
		/* Two counts of earlier releases are read, but never written. */
		REQUIRE(header.revision != 0 || !bf_all_zero(data.data + AT_OLD_COUNTS, 16) ||
				same_bytes(data, (BfBytes){again, data.size}));
		free(again);
		place_keys(&header, data);
		offer_row(&header, data);
		use_header(&header);
	}
	free(header.filter.layers);
}

/* Anyone can compute the lengths, fingerprint and checksums, but a fuzzer would not guess them. */
static void
sign(uint8_t *row, size_t header_size)
{
	BfBytes description = {row + BF_STATE_SIZE, header_size - BF_STATE_SIZE};
	BfHeader header = {.filter.layers =
						   malloc(header_size / BF_LAYER_RECORD_SIZE * sizeof(BfLayer))};
	BfError error;

	bf_store32(row + AT_DESCRIPTION_SIZE, (uint32_t) description.size);
	bf_store64(row + AT_CHECKSUM, bf_checksum(description));
	/* The fingerprint is checked last, so the rest has been decoded even if it is wrong. */
	bf_header_decode((BfBytes){row, header_size}, &header, &error);
	if (header.filter.layer_count > 0)
		bf_store64(row + AT_FINGERPRINT, bf_fingerprint(&header));
	free(header.filter.layers);
	bf_store64(row + header_size + 8, bf_checksum((BfBytes){row, header_size + 8}));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	decode_and_use((BfBytes){data, size});
	if (size >= BF_STATE_SIZE)
	{
		uint8_t *row = calloc(1, size + BF_ROW_TRAILER_SIZE);

		memcpy(row, data, size);
		sign(row, size);
		decode_and_use((BfBytes){row, size + BF_ROW_TRAILER_SIZE});
		free(row);
	}
	return 0;
}
