/* The compact form: its pinned bytes, its agreement with arrays, and what the validator refuses. */
#include <inttypes.h>

#include "core/encoding.h"
#include "core/stats.h"
#include "filters.h"
#include "formats/format.h"

#define ROW_OF_NUMBER_AND_TEXT bf_make_family(BF_FAMILY_ROW, 131)

static BfError error;

/* A filter together with the bytes that it was decoded from. */
typedef struct Decoded
{
	BfBytes bytes;
	BfLayer layer;
	BfFilter filter;
} Decoded;

static bool
decode(Decoded *into, BfBytes bytes)
{
	*into = (Decoded){.bytes = bytes, .filter.layers = &into->layer};
	return bf_decode(bytes, bf_kind_by_id, &into->filter, &error);
}

static BfFilter
filled_filter(Init init, int64_t capacity, double rate, uint64_t first, uint64_t keys)
{
	BfFilter filter = new_filter(init, capacity, rate);

	add_numbers(&filter, first, keys);
	return filter;
}

static uint64_t
compact_digest(const BfFilter *filter)
{
	BfBytes bytes = serialize_as(filter, true);
	uint64_t checksum = bf_load64(bytes.data + bytes.size - BF_CHECKSUM_SIZE);

	free((void *) bytes.data);
	return checksum;
}

/* If one of these changes, stored filters and filters from other machines no longer match. */
static void
test_pinned(Init init, int64_t capacity, uint64_t keys, BfFamily family, uint64_t expected)
{
	BfFilter filter = filled_filter(init, capacity, 0.001, 0, keys);

	filter.family = family;
	CHECK(compact_digest(&filter) == expected, "%s with %" PRIu64 " keys has checksum %016" PRIx64,
		  filter.kind->name, keys, compact_digest(&filter));
	free_filter(&filter);
}

typedef struct ListReader
{
	BfSource source;
	const uint8_t *list;
	uint8_t *slice;
	int reads;
} ListReader;

/* Hands out exact copies, so that a sanitizer sees any read past a slice. */
static const uint8_t *
read_list(BfSource *source, const BfLayer *layer, uint64_t offset, size_t size)
{
	ListReader *reader = (ListReader *) source;

	free(reader->slice);
	reader->reads++;
	return reader->slice = memcpy(zeroed(size), reader->list + offset, size);
}

static int
count_wrong_probes(const BfFilter *listed, const BfFilter *array, uint64_t keys)
{
	BfFilter unloaded = *listed;
	int faults = 0;

	unloaded.form = BF_FORM_UNLOADED;
	for (uint64_t i = 0; i < keys + 200; i++)
	{
		BfKey key = number_key(array, i);
		ListReader reader = {{.read = read_list}, listed->list.bytes, NULL, 0};
		bool expected = bf_filter_test(array, &key);

		faults += bf_list_test(listed, &key, NULL) != expected;
		faults += bf_list_test(&unloaded, &key, &reader.source) != expected || reader.reads > 2;
		free(reader.slice);
	}
	return faults;
}

static int
sign(int number)
{
	return (number > 0) - (number < 0);
}

/* Whether `list` is a canonical list of exactly the bits of `array`. */
static bool
lists_array(const BfFilter *array, const uint8_t *list, uint32_t gap_size)
{
	BfFilter listed = *array;
	uint8_t *bits = zeroed(bf_filter_data_size(array));

	listed.form = BF_FORM_LIST;
	listed.list = (BfBitList){list, gap_size};
	bf_list_or_into(&listed, bits);

	bool same = memcmp(bits, array->layers->data, bf_filter_data_size(array)) == 0;

	free(bits);
	return same && (gap_size == 0 || bf_list_is_canonical(&listed));
}

/* `a` and `b` are arrays, which this overwrites. `list` is `a` as a list, and `other` is `b`. */
static int
count_wrong_merges(BfFilter *a, BfFilter *b, const BfFilter *list, const BfFilter *other)
{
	size_t size = bf_filter_data_size(a);
	size_t count = 2 * bf_bits_count(b->layers->data, size);
	uint32_t *bits = zeroed((2 * count + 1) * sizeof(uint32_t));
	uint8_t *output =
		zeroed(bf_list_size(2 * (uint64_t) list->list.gap_size + count * BF_MAX_GAP_SIZE));
	size_t at = 0;

	/* Each bit is given twice, and out of order. */
	for (BfSetBits walk = bf_walk_set_bits(other); bf_next_set_bit(&walk); at++)
		bits[at] = bits[count - 1 - at] = (uint32_t) walk.bit;
	bf_bits_or(b->layers->data, a->layers->data, size);

	int faults = !lists_array(
		b, output,
		bf_list_write_union(list, bf_sort_bits(bits, bits + count, count), count, output));

	memset(b->layers->data, 0, size);
	for (BfSetBits walk = bf_walk_set_bits(other); bf_next_set_bit(&walk);)
		b->layers->data[walk.bit / 8] |= 1U << (walk.bit % 8);
	bf_bits_and(a->layers->data, b->layers->data, size);
	faults += !lists_array(a, output, bf_list_write_intersection(list, other, output));
	faults += !lists_array(a, output, bf_list_write_intersection(list, b, output));
	free(bits);
	free(output);
	return faults;
}

static void
test_agreement(Init init, const char *name)
{
	static const double rates[] = {0.3, 0.001, 1e-9};
	uint64_t seed = 13;
	int faults = 0;
	int lists = 0;

	for (int round = 0; round < 150; round++)
	{
		int64_t capacity = 4 + (int64_t) (next_random(&seed) % (UINT64_C(4) << round % 13));
		uint64_t keys = 1 + next_random(&seed) % ((uint64_t) capacity / 4);
		BfFilter a = filled_filter(init, capacity, rates[round % 3], 0, keys);
		BfFilter b = filled_filter(init, capacity, rates[round % 3], keys / 2, keys);
		Decoded x;
		Decoded y;

		if (!decode(&x, serialize_as(&a, true)) || !decode(&y, serialize_as(&b, true)))
			abort();
		faults += compact_digest(&x.filter) != compact_digest(&a);
		faults += digest(&x.filter) != digest(&a);
		faults += bf_compare_headers(&x.filter, &a) != 0 || bf_compare_cells(&x.filter, &a) != 0;
		faults += sign(bf_compare_cells(&x.filter, &y.filter)) != sign(bf_compare_cells(&a, &b));
		faults += bf_layer_set_cells(&x.filter, &x.layer) != bf_layer_set_cells(&a, a.layers);
		if (x.filter.form == BF_FORM_LIST)
		{
			lists++;
			faults += count_wrong_probes(&x.filter, &a, keys);
			faults += count_wrong_merges(&a, &b, &x.filter, &y.filter);
		}
		free((void *) x.bytes.data);
		free((void *) y.bytes.data);
		free_filter(&a);
		free_filter(&b);
	}
	CHECK(faults == 0 && lists > 50, "%s: %d lists agree with their arrays", name, lists);
}

/* The largest array that a value can have is never built, so this is quick. */
static void
test_size_bound(void)
{
	BfLayer layer;
	BfFilter filter = {.layers = &layer};
	int faults =
		!bf_fixed_init(&filter, &(BfRequest){285000000, 0.001, 0, BF_MAX_VALUE_SIZE}, &error);

	for (size_t keys = 1; keys < 100000; keys += 1 + keys / 4)
	{
		size_t count = keys * layer.hashes;
		uint32_t *bits = zeroed(2 * count * sizeof(uint32_t));
		uint8_t *list = zeroed(bf_list_size(count * BF_MAX_GAP_SIZE));
		BfFilter listed = filter;

		for (size_t i = 0; i < keys; i++)
			filter.kind->key_bits(&layer, number_key(&filter, keys + i).hash,
								  bits + i * layer.hashes);
		listed.form = BF_FORM_LIST;
		listed.list =
			(BfBitList){list, bf_list_write_union(&filter, bf_sort_bits(bits, bits + count, count),
												  count, list)};

		BfKey key = number_key(&filter, keys);

		faults += 4 + bf_plan_encoding(&listed, BF_FOR_WRITING).size > 48 + 16 * keys;
		faults += !bf_list_is_canonical(&listed) || !bf_list_test(&listed, &key, NULL);
		free(bits);
		free(list);
	}
	CHECK(faults == 0, "the largest filter is stored in 48 bytes and 16 for each key");
}

static bool
is_refused_as(const BfFilter *filter, bool compactly, size_t at, uint8_t byte, const char *cause)
{
	BfBytes bytes = serialize_as(filter, compactly);
	BfBytes body = {bytes.data, bytes.size - BF_CHECKSUM_SIZE};
	uint8_t *data = (uint8_t *) bytes.data;
	Decoded decoded;

	data[at] = byte;
	bf_store64(data + body.size, bf_checksum(body));

	bool refused = !decode(&decoded, bytes) && strstr(error.message, cause) != NULL;

	free(data);
	return refused;
}

static bool
is_refused(const BfFilter *filter, size_t at, uint8_t byte, const char *cause)
{
	return is_refused_as(filter, true, at, byte, cause);
}

static void
test_forgeries(void)
{
	BfFilter filter = filled_filter(bf_fixed_init, 1000, 0.001, 0, 20);
	size_t gaps_end = 32 + bf_plan_encoding(&filter, BF_FOR_WRITING).gap_size;

	CHECK(is_refused(&filter, 3, BF_KIND_GUAVA, "no compact form"), "%s", error.message);
	CHECK(is_refused(&filter, 4, 128, "flags 128"), "%s", error.message);
	CHECK(is_refused(&filter, 4, 2, "flags 2"), "%s", error.message);
	CHECK(is_refused(&filter, 5, 0, "no key family"), "%s", error.message);
	CHECK(is_refused(&filter, 29, 1, "truncated"), "%s", error.message);
	CHECK(is_refused(&filter, gaps_end - 1, 0, "malformed"), "a cut gap: %s", error.message);
	CHECK(is_refused(&filter, gaps_end, 1, "malformed"), "a wrong directory: %s", error.message);

	/* The bit 383 alone is the gap 00 80 01. */
	memset(filter.layers->data, 0, bf_filter_data_size(&filter));
	filter.layers->data[383 / 8] = 0x80;
	CHECK(is_refused(&filter, 34, 0, "malformed"), "a padded gap: %s", error.message);
	CHECK(is_refused(&filter, 34, 0x7f, "malformed"), "a bit past the end: %s", error.message);

	/* A full array, from which all bits but one are then cleared. */
	memset(filter.layers->data, 0xff, bf_filter_data_size(&filter));

	BfBytes bytes = serialize_as(&filter, true);
	size_t size = bytes.size - BF_CHECKSUM_SIZE;
	uint8_t *data = (uint8_t *) bytes.data;
	Decoded decoded;

	memset(data + 33, 0, size - 33);
	bf_store64(data + size, bf_checksum((BfBytes){data, size}));
	CHECK(!decode(&decoded, bytes) && strstr(error.message, "smaller") != NULL, "%s",
		  error.message);
	free(data);
	free_filter(&filter);
}

static void
test_declared_family(bool compactly)
{
	BfFilter filter = new_filter(bf_fixed_init, 1000, 0.001);
	Decoded emptied;
	Decoded declared;

	filter.family = ROW_OF_NUMBER_AND_TEXT;
	CHECK(decode(&emptied, serialize_as(&filter, compactly)) &&
			  emptied.filter.family == BF_FAMILY_NONE,
		  "a filter that was emptied has no family");
	filter.form = BF_FORM_EMPTY;
	CHECK(decode(&declared, serialize_as(&filter, compactly)) &&
			  declared.filter.family == filter.family,
		  "a declared family is kept with its detail");
	CHECK(is_refused_as(&filter, compactly, 4, compactly ? 5 : 1, "shows keys"), "%s",
		  error.message);
	CHECK(is_refused_as(&filter, compactly, 4, 9, "flags 9"), "never an intersection: %s",
		  error.message);
	CHECK(is_refused_as(&filter, compactly, 39, 1, ""), "a detail of over 56 bits: %s",
		  error.message);
	free((void *) emptied.bytes.data);
	free((void *) declared.bytes.data);
	free_filter(&filter);
}

int
main(void)
{
	test_pinned(bf_fixed_init, 1000000, 0, BF_FAMILY_NUMBER, UINT64_C(0xee43f6c618f3c037));
	test_pinned(bf_fixed_init, 1000000, 3000, BF_FAMILY_NUMBER, UINT64_C(0x68dbecce3a84ebcd));
	test_pinned(bf_fixed_init, 1000, 1000, ROW_OF_NUMBER_AND_TEXT, UINT64_C(0xf43fb1658b079476));
	test_pinned(bf_scalable_init, 10000, 100, ROW_OF_NUMBER_AND_TEXT, UINT64_C(0x4ae28b94f825a3d9));
	test_pinned(bf_counting_init, 10000, 200, BF_FAMILY_NUMBER, UINT64_C(0xc1e3d5a81cd91ce9));
	test_agreement(bf_fixed_init, "fixed");
	test_agreement(bf_scalable_init, "scalable");
	test_agreement(bf_counting_init, "counting");
	test_size_bound();
	test_forgeries();
	test_declared_family(false);
	test_declared_family(true);
	return checks_done();
}
