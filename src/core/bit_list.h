/*
 * A filter's array, described by a list of its set bits. A filter that is far below its capacity is
 * much smaller that way.
 *
 * We list bits, and not the hashes of keys, so that the list says exactly what the array says.
 * Probes, union, intersection and equality then give the same answers in both forms.
 *
 * The list holds the gap from each set bit to the next. A gap of 1 to 255 is one byte. A longer one
 * is a zero byte, followed by the gap less 256 in groups of 7 bits. The bits of one key lie less
 * than 256 apart, so a key costs one long gap, and one byte for each further bit. For example, the
 * bits 4, 130 and 1000 have the gaps 5, 126 and 870, which are the bytes 05 7e 00 e6 04.
 *
 * A directory follows the gaps. It cuts the array into equal sections and says where in the gaps
 * each section starts, so that a probe need not read the whole list. docs/dev/format.md has the
 * details.
 *
 * A value's array has fewer than 2^32 bits, so positions are 32-bit numbers. No function here
 * leaves its buffers, even if a list is damaged.
 */
#ifndef BF_CORE_BIT_LIST_H
#define BF_CORE_BIT_LIST_H

#include "core/filter.h"

#define BF_LONG_GAP 256
/* The most bytes that one gap can take. */
#define BF_MAX_GAP_SIZE 6
/* The directory has one entry for each this many bytes of gaps. */
#define BF_GAP_BYTES_PER_ENTRY 128
#define BF_LIST_ENTRY_SIZE 8

/* The size of a list, with its directory. */
static inline uint64_t
bf_list_size(uint64_t gap_size)
{
	return gap_size + gap_size / BF_GAP_BYTES_PER_ENTRY * BF_LIST_ENTRY_SIZE;
}

/* The size of a filter's cells in its present form, or in its stored form if it is unloaded. */
static inline uint64_t
bf_cells_size(const BfFilter *filter)
{
	if (filter->form == BF_FORM_EMPTY)
		return 0;
	return filter->form == BF_FORM_LIST || filter->list.gap_size > 0
			   ? bf_list_size(filter->list.gap_size)
			   : bf_filter_data_size(filter);
}

/*
 * Visits the set bits of a filter's first layer in ascending order, in whichever form it is:
 *
 *     for (BfSetBits walk = bf_walk_set_bits(filter); bf_next_set_bit(&walk);)
 *         use(walk.bit);
 *
 * The filter must not be unloaded, and its array must be a whole number of 64-bit words.
 */
typedef struct BfSetBits
{
	uint64_t bit;   /* the bit that was found last; -1 before the first */
	uint64_t limit; /* the number of bits in the array */
	const uint8_t *next;
	const uint8_t *end;
	bool is_list;
	uint64_t word; /* of an array: the bits of the last word read that are still to be visited */
} BfSetBits;

BF_INLINE BfSetBits
bf_walk_set_bits(const BfFilter *filter)
{
	uint64_t size = bf_layer_size(filter, filter->layers);
	BfSetBits walk = {.bit = UINT64_MAX, .limit = size * 8, .is_list = true};

	if (filter->form == BF_FORM_ARRAYS)
	{
		walk.next = filter->layers->data;
		walk.end = walk.next + size;
		walk.is_list = false;
	}
	else if (filter->form == BF_FORM_LIST && filter->list.gap_size > 0)
	{
		walk.next = filter->list.bytes;
		walk.end = walk.next + filter->list.gap_size;
	}
	return walk;
}

/* bf_next_set_bit() for a caller that knows that the filter is a list. */
BF_INLINE bool
bf_next_listed_bit(BfSetBits *walk)
{
	if (walk->next == walk->end)
		return false;

	uint64_t gap = *walk->next++;

	if (__builtin_expect(gap == 0, false))
	{
		gap = BF_LONG_GAP;
		for (unsigned shift = 0, byte = 0x80; byte >= 0x80; shift += 7)
		{
			if (walk->next == walk->end || shift == 7 * (BF_MAX_GAP_SIZE - 1))
				return false;
			byte = *walk->next++;
			gap += (uint64_t) (byte & 0x7f) << shift;
		}
	}
	walk->bit += gap;
	return walk->bit < walk->limit;
}

BF_INLINE bool
bf_next_set_bit(BfSetBits *walk)
{
	if (walk->is_list)
		return bf_next_listed_bit(walk);
	for (; walk->word == 0; walk->next += sizeof(uint64_t))
	{
		if (walk->next == walk->end)
			return false;
		walk->word = bf_load64(walk->next);
	}
	walk->bit = walk->limit - 8 * (uint64_t) (walk->end - walk->next) - 64 +
				(uint64_t) __builtin_ctzll(walk->word);
	walk->word &= walk->word - 1;
	return true;
}

/* The size of the gaps if a list would be smaller than the filter's array, and otherwise 0. */
uint32_t bf_list_gap_size_if_smaller(const BfFilter *filter);

/*
 * Each of the next three writes a whole list, and returns the size of its gaps. `list` needs space
 * for bf_list_size() of that size. This one lists the bits of an array.
 */
uint32_t bf_list_write(const BfFilter *filter, uint8_t *list);

/*
 * Lists the bits of a list together with `count` more, which must be sorted but may repeat. Each of
 * them adds at most BF_MAX_GAP_SIZE bytes to the gaps.
 */
uint32_t bf_list_write_union(const BfFilter *listed, const uint32_t *bits, size_t count,
							 uint8_t *list);

/* Lists those bits of a list that are also set in `other`. That at most doubles the gaps. */
uint32_t bf_list_write_intersection(const BfFilter *listed, const BfFilter *other, uint8_t *list);

/* Whether the filter's list is exactly what we would write for its bits. */
bool bf_list_is_canonical(const BfFilter *listed);

/* Sets the listed bits in an array, and leaves its other bits as they are. */
void bf_list_or_into(const BfFilter *listed, uint8_t *array);

/*
 * Tests a key. If the filter is unloaded, `stored` must read the bytes of its list. That takes one
 * read of the directory and one of the gaps.
 */
bool bf_list_test(const BfFilter *listed, const BfKey *key, BfSource *stored);

/* Sorts positions. It uses both buffers, and returns the one that holds the result. */
uint32_t *bf_sort_bits(uint32_t *bits, uint32_t *scratch, size_t count);

#endif
