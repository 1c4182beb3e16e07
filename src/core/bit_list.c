/*
 * Writes, checks and probes lists of set bits. A probe rebuilds the few bytes of the array that it
 * needs, and hands them to the kind's own test. So no kind needs a second test for lists.
 */
#include "core/bit_list.h"

/* The most that the test_source() of a kind with BF_CAN_COMPACT reads at once. */
#define MAX_WINDOW_SIZE 32768
/* We count this many bytes of an array at a time, so that a full one is given up on early. */
#define COUNTING_STEP 4096

/* bf_list_or_into() decodes this many bits before it sets them, so their cache misses overlap. */
#define DECODED_BITS 256

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

typedef struct GapWriter
{
	uint8_t *output; /* NULL to work out the size only */
	uint64_t size;
	uint64_t last_bit; /* -1 before the first */
} GapWriter;

BF_INLINE void
put_byte(GapWriter *writer, uint64_t byte)
{
	if (writer->output != NULL)
		writer->output[writer->size] = (uint8_t) byte;
	writer->size++;
}

/* A bit that repeats the last one is skipped. */
BF_INLINE void
put_bit(GapWriter *writer, uint64_t bit)
{
	uint64_t gap = bit - writer->last_bit;

	writer->last_bit = bit;
	if (__builtin_expect(gap - 1 < BF_LONG_GAP - 1, true))
		put_byte(writer, gap);
	else if (gap != 0)
	{
		put_byte(writer, 0);
		for (gap -= BF_LONG_GAP; gap >= 0x80; gap >>= 7)
			put_byte(writer, gap | 0x80);
		put_byte(writer, gap);
	}
}

BF_INLINE bool
has_zero_byte(uint64_t bytes)
{
	return ((bytes - EACH_BYTE(1)) & ~bytes & EACH_BYTE(0x80)) != 0;
}

/* Moves past every listed bit below `target`, and no further. */
BF_INLINE void
skip_to(BfSetBits *walk, uint64_t target)
{
	for (;;)
	{
		/* Take eight gaps at once if none of them is long, and they do not reach the target. */
		if (walk->end - walk->next >= 8)
		{
			uint64_t gaps = bf_load64(walk->next);
			uint64_t pairs =
				(gaps & UINT64_C(0x00ff00ff00ff00ff)) + (gaps >> 8 & UINT64_C(0x00ff00ff00ff00ff));
			uint64_t sum = pairs * UINT64_C(0x0001000100010001) >> 48;

			if (!has_zero_byte(gaps) && walk->bit + sum < target)
			{
				walk->next += 8;
				walk->bit += sum;
				continue;
			}
		}

		BfSetBits ahead = *walk;

		if (!bf_next_listed_bit(&ahead) || ahead.bit >= target)
			return;
		*walk = ahead;
	}
}

/* How many bits of the array each section of the directory covers. */
BF_INLINE uint32_t
section_width(const BfSetBits *walk, uint32_t entries)
{
	return (uint32_t) (walk->limit - 1) / (entries + 1) + 1;
}

/*
 * Works out the directory for the filter's gaps, and writes it to `output`. If that is NULL, it
 * returns whether the filter has that directory already.
 *
 * The first section needs no entry. The entry of each other section is the offset of the gap that
 * leads to its first bit, and the position just after the listed bit before that one.
 */
static bool
make_directory(const BfFilter *listed, uint8_t *output)
{
	const uint8_t *gaps = listed->list.bytes;
	uint32_t entries = listed->list.gap_size / BF_GAP_BYTES_PER_ENTRY;
	BfSetBits walk = bf_walk_set_bits(listed);
	uint64_t width = section_width(&walk, entries);

	for (uint64_t i = 0; i < entries; i++)
	{
		skip_to(&walk, (i + 1) * width);

		uint64_t entry = (uint64_t) (walk.next - gaps) | (walk.bit + 1) << 32;

		if (output != NULL)
			bf_store64(output + i * BF_LIST_ENTRY_SIZE, entry);
		else if (bf_load64(walk.end + i * BF_LIST_ENTRY_SIZE) != entry)
			return false;
	}
	return true;
}

static uint32_t
finish_list(const BfFilter *model, GapWriter writer)
{
	BfFilter listed = *model;

	listed.form = BF_FORM_LIST;
	listed.list = (BfBitList){writer.output, (uint32_t) writer.size};
	make_directory(&listed, writer.output + writer.size);
	return listed.list.gap_size;
}

BF_INLINE GapWriter
put_all_bits(const BfFilter *filter, uint8_t *output)
{
	GapWriter writer = {.output = output, .last_bit = UINT64_MAX};

	for (BfSetBits walk = bf_walk_set_bits(filter); bf_next_set_bit(&walk);)
		put_bit(&writer, walk.bit);
	return writer;
}

uint32_t
bf_list_gap_size_if_smaller(const BfFilter *filter)
{
	uint64_t array_size = bf_layer_size(filter, filter->layers);
	uint64_t gap_size = filter->list.gap_size;

	if (filter->form == BF_FORM_ARRAYS)
	{
		/* Each set bit costs at least a byte, and counting is much faster than walking. */
		uint64_t count = 0;

		for (uint64_t at = 0; at < array_size; at += COUNTING_STEP)
		{
			count +=
				bf_bits_count(filter->layers->data + at,
							  array_size - at < COUNTING_STEP ? array_size - at : COUNTING_STEP);
			if (bf_list_size(count) >= array_size)
				return 0;
		}
		gap_size = put_all_bits(filter, NULL).size;
	}
	return bf_list_size(gap_size) < array_size ? (uint32_t) gap_size : 0;
}

uint32_t
bf_list_write(const BfFilter *filter, uint8_t *list)
{
	return finish_list(filter, put_all_bits(filter, list));
}

uint32_t
bf_list_write_union(const BfFilter *listed, const uint32_t *bits, size_t count, uint8_t *list)
{
	GapWriter writer = {.output = list, .last_bit = UINT64_MAX};
	BfSetBits walk = bf_walk_set_bits(listed);

	for (size_t i = 0; i <= count; i++)
	{
		uint64_t target = i < count ? bits[i] : walk.limit;
		BfSetBits first = walk;

		/* Of the old bits before the new one, only the first can have a different gap now. */
		if (bf_next_listed_bit(&first) && first.bit < target)
		{
			put_bit(&writer, first.bit);
			walk = first;
			skip_to(&walk, target);
			memcpy(list + writer.size, first.next, (size_t) (walk.next - first.next));
			writer.size += (uint64_t) (walk.next - first.next);
			writer.last_bit = walk.bit;
		}
		if (i < count)
			put_bit(&writer, target);
	}
	return finish_list(listed, writer);
}

uint32_t
bf_list_write_intersection(const BfFilter *listed, const BfFilter *other, uint8_t *list)
{
	GapWriter writer = {.output = list, .last_bit = UINT64_MAX};
	BfSetBits others = bf_walk_set_bits(other);

	for (BfSetBits walk = bf_walk_set_bits(listed); bf_next_listed_bit(&walk);)
	{
		bool is_shared;

		if (other->form == BF_FORM_ARRAYS)
			is_shared = other->layers->data[walk.bit / 8] >> (walk.bit % 8) & 1;
		else
		{
			skip_to(&others, walk.bit);

			BfSetBits ahead = others;

			is_shared = bf_next_listed_bit(&ahead) && ahead.bit == walk.bit;
		}
		if (is_shared)
			put_bit(&writer, walk.bit);
	}
	return finish_list(listed, writer);
}

bool
bf_list_is_canonical(const BfFilter *listed)
{
	/* A walk ends at a bad gap, and a padded gap is longer than ours, so both change the size. */
	return put_all_bits(listed, NULL).size == listed->list.gap_size && make_directory(listed, NULL);
}

void
bf_list_or_into(const BfFilter *listed, uint8_t *array)
{
	BfSetBits walk = bf_walk_set_bits(listed);

	for (bool has_more = true; has_more;)
	{
		uint32_t bits[DECODED_BITS + 8];
		size_t count = 0;

		while (count < DECODED_BITS && (has_more = bf_next_listed_bit(&walk)))
		{
			bits[count++] = (uint32_t) walk.bit;
			__builtin_prefetch(array + walk.bit / 8);

			/* A key's first bit is usually followed by eight short gaps, which need no branches. */
			if (walk.end - walk.next < 8 || has_zero_byte(bf_load64(walk.next)) ||
				walk.limit - walk.bit < UINT64_C(8) * BF_LONG_GAP)
				continue;
#pragma GCC unroll 8
			for (size_t i = 0; i < 8; i++)
			{
				walk.bit += walk.next[i];
				bits[count + i] = (uint32_t) walk.bit;
			}
			walk.next += 8;
			count += 8;
			__builtin_prefetch(array + bits[count - 4] / 8);
			__builtin_prefetch(array + walk.bit / 8);
		}
#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++)
		{
			static const uint8_t masks[8] = {1, 2, 4, 8, 16, 32, 64, 128};

			array[bits[i] / 8] |= masks[bits[i] % 8];
		}
	}
}

typedef struct ListSource
{
	BfSource source; /* first, so that read_window() can find the rest */
	const BfFilter *listed;
	BfSource *stored;
} ListSource;

BF_INLINE const uint8_t *
read_list(const ListSource *from, uint64_t offset, size_t size)
{
	if (from->listed->form == BF_FORM_LIST)
		return from->listed->list.bytes + offset;
	return from->stored->read(from->stored, from->listed->layers, offset, size);
}

/* Reads the gaps of the sections that hold the bits `first` to `last`, and walks up to `first`. */
BF_INLINE BfSetBits
seek(const ListSource *from, uint32_t first, uint32_t last)
{
	uint32_t gap_size = from->listed->list.gap_size;
	uint32_t entries = gap_size / BF_GAP_BYTES_PER_ENTRY;
	BfSetBits walk = {.bit = UINT64_MAX,
					  .limit = bf_layer_size(from->listed, from->listed->layers) * 8};
	uint32_t start = 0;
	uint32_t end = gap_size;

	if (entries > 0)
	{
		/* Entry i marks the end of section i, and the start of section i + 1. */
		uint32_t width = section_width(&walk, entries);
		uint32_t first_section = first / width;
		uint32_t last_section = last / width;
		uint32_t low = first_section - (first_section > 0);
		uint32_t high = last_section - (last_section == entries);
		size_t span = (size_t) (high - low) * BF_LIST_ENTRY_SIZE;
		const uint8_t *directory = read_list(from, gap_size + (uint64_t) low * BF_LIST_ENTRY_SIZE,
											 span + BF_LIST_ENTRY_SIZE);

		if (first_section > 0)
		{
			start = bf_load32(directory);
			walk.bit += bf_load32(directory + 4);
		}
		if (last_section < entries)
			end = bf_load32(directory + span);
	}
	if (start < end && end <= gap_size)
	{
		walk.next = read_list(from, start, end - start);
		walk.end = walk.next + (end - start);
		skip_to(&walk, first);
	}
	return walk;
}

static const uint8_t *
read_window(BfSource *source, const BfLayer *layer, uint64_t offset, size_t size)
{
	static uint8_t window[MAX_WINDOW_SIZE];
	uint64_t first = offset * 8;
	BfSetBits walk =
		seek((ListSource *) source, (uint32_t) first, (uint32_t) (first + size * 8 - 1));

	memset(window, 0, size);
	while (bf_next_listed_bit(&walk) && walk.bit - first < size * 8)
		window[(walk.bit - first) / 8] |= 1U << (walk.bit % 8);
	return window;
}

bool
bf_list_test(const BfFilter *listed, const BfKey *key, BfSource *stored)
{
	ListSource from = {{.read = read_window}, listed, stored};

	/* At most one bit in eight of a list is set, so the first bit rejects most absent keys. */
	if (listed->form == BF_FORM_LIST && bf_kind_has(listed, BF_GIVES_KEY_BITS))
	{
		uint32_t bits[BF_MAX_KEY_BITS];

		listed->kind->key_bits(listed->layers, key->hash, bits);

		BfSetBits walk = seek(&from, bits[0], bits[0]);

		if (!bf_next_listed_bit(&walk) || walk.bit != bits[0])
			return false;
	}
	return listed->kind->test_source(listed, listed->layers, key, &from.source);
}

/* A radix sort, a byte at a time. Its time does not depend on the order of the input. */
uint32_t *
bf_sort_bits(uint32_t *bits, uint32_t *scratch, size_t count)
{
	uint32_t places[sizeof(uint32_t)][256] = {{0}};

	for (size_t i = 0; i < count; i++)
#pragma GCC unroll 4
		for (size_t byte = 0; byte < sizeof(uint32_t); byte++)
			places[byte][(uint8_t) (bits[i] >> 8 * byte)]++;

	for (size_t byte = 0; byte < sizeof(uint32_t); byte++)
	{
		uint32_t *place = places[byte];
		uint32_t *sorted = scratch;

		/* In a small filter, the high bytes of all positions are zero. */
		if (place[0] == count)
			continue;
		for (uint32_t value = 0, total = 0; value < 256; value++)
		{
			uint32_t how_many = place[value];

			place[value] = total;
			total += how_many;
		}
		for (size_t i = 0; i < count; i++)
			sorted[place[(uint8_t) (bits[i] >> 8 * byte)]++] = bits[i];
		scratch = bits;
		bits = sorted;
	}
	return bits;
}
