/*
 * Compares two filters in any form as if both had been written with plain headers and whole arrays.
 */
#include "core/order.h"

#include "core/encoding.h"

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

	/* If the numbers of layers differ, so does the part that both headers have. */
	for (int i = 0; i < 2; i++)
	{
		BfFilter compared = i == 0 ? *a : *b;

		compared.family = bf_plain_family(compared.family);
		bf_encode_header(&compared, headers[i]);
	}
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

	/* Decoded arrays lie end to end. */
	if (a->form == BF_FORM_ARRAYS && b->form == BF_FORM_ARRAYS)
		return memcmp(a->layers->data, b->layers->data, bf_filter_data_size(a));
	if (a->list.gap_size == b->list.gap_size &&
		memcmp(a->list.bytes, b->list.bytes, a->list.gap_size) == 0)
		return 0;

	BfSetBits left = bf_set_bits(a);
	BfSetBits right = bf_set_bits(b);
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
