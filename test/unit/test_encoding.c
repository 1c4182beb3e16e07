/* The byte format: pinned bytes, and what the validator refuses. */
#include <inttypes.h>

#include "core/cpu.h"
#include "filters.h"
#include "formats/format.h"

static BfError error;

static bool
is_valid(BfBytes bytes)
{
	static BfLayer layers[BF_MAX_LAYERS];
	BfFilter filter = {.layers = layers};
	/* An exact copy, so that a sanitizer sees any read past the end. */
	uint8_t *copy = memcpy(zeroed(bytes.size + 1), bytes.data, bytes.size);
	bool valid = bf_decode((BfBytes){copy, bytes.size}, bf_kind_by_id, &filter, &error);

	free(copy);
	return valid;
}

/* If one of these changes, stored filters and filters from other machines no longer match. */
static void
test_pinned(Init init, int64_t capacity, double rate, uint64_t keys, uint64_t expected)
{
	BfFilter filter = new_filter(init, capacity, rate);

	add_numbers(&filter, 0, keys);
	add_key(&filter, bf_make_key(&filter, (BfBytes){(const uint8_t *) "", 0}));
	add_key(&filter, bf_make_key(&filter, (BfBytes){(const uint8_t *) "a", 1}));
	add_key(&filter, bf_make_key(&filter, (BfBytes){(const uint8_t *) "\xc3\xa9", 2}));
	CHECK(digest(&filter) == expected, "%s n=%" PRId64 " p=%g has checksum %016" PRIx64,
		  filter.kind->name, capacity, rate, digest(&filter));
	free_filter(&filter);
}

static void
test_all_pinned(void)
{
	test_pinned(bf_fixed_init, 3, 0.01, 0, UINT64_C(0x148ed4d1d1df752c));
	test_pinned(bf_fixed_init, 20000, 1e-4, 19000, UINT64_C(0xf65fcd494dc404a1));
	test_pinned(bf_fixed_init, 2000, 1e-18, 1900, UINT64_C(0x94e700d621bf1183));
	test_pinned(bf_scalable_init, 10, 0.001, 5000, UINT64_C(0x67f4277a548c020f));
	test_pinned(bf_counting_init, 9000, 0.01, 8000, UINT64_C(0xd276c0c745819e8f));
}

static void
test_pinned_sizes(void)
{
	uint64_t sum = 0;
	double rate = 0.9;

	for (int step = 0; step < 70; step++)
	{
		for (int64_t keys = 1; keys <= INT64_C(1000000000000); keys *= 10)
		{
			BfSize size = bf_lanes_size((double) keys, rate);

			sum = bf_avalanche(sum + (uint64_t) size.bits) + size.hashes;
		}
		rate *= 0.55;
	}
	CHECK(sum == UINT64_C(0x6fe11ecf3297dae4), "910 sizes have checksum %016" PRIx64, sum);
}

static void
test_damage(Init init, uint64_t keys)
{
	BfFilter filter = new_filter(init, 10, 0.01);

	add_numbers(&filter, 0, keys);

	BfBytes bytes = serialize(&filter);
	uint8_t *data = (uint8_t *) bytes.data;
	int faults = !is_valid(bytes);

	for (size_t size = 0; size < bytes.size; size++)
		faults += is_valid((BfBytes){data, size}) || strstr(error.message, "truncated") == NULL;
	for (size_t bit = 0; bit < 8 * bytes.size; bit++)
	{
		data[bit / 8] ^= 1U << (bit % 8);
		faults += is_valid(bytes);
		data[bit / 8] ^= 1U << (bit % 8);
	}
	CHECK(faults == 0, "%s with %" PRIu64 " keys: every truncation and flipped bit is refused",
		  filter.kind->name, keys);
	free(data);
	free_filter(&filter);
}

/* Damage with a correct checksum, as another program could write. */
static void
test_forged(uint64_t keys, size_t at, size_t size, uint8_t byte, const char *cause)
{
	BfFilter filter = new_filter(bf_fixed_init, 10, 0.01);

	add_numbers(&filter, 0, keys);

	BfBytes bytes = serialize(&filter);
	BfBytes body = {bytes.data, bytes.size - BF_CHECKSUM_SIZE};
	uint8_t *data = (uint8_t *) bytes.data;

	memset(data + at, byte, size != 0 ? size : body.size - at);
	bf_store64(data + body.size, bf_checksum(body));
	CHECK(!is_valid(bytes) && strstr(error.message, cause) != NULL, "refused: %s", error.message);
	free(data);
	free_filter(&filter);
}

int
main(void)
{
	test_all_pinned();
	bf_choose_kernels(true);
	test_all_pinned();
	test_pinned_sizes();

	test_damage(bf_fixed_init, 0);
	test_damage(bf_fixed_init, 5);
	test_damage(bf_scalable_init, 40);
	test_damage(bf_counting_init, 5);

	test_forged(1, 2, 1, 3, "format version 3");
	test_forged(1, 3, 1, 9, "kind 9");
	test_forged(1, 4, 1, 2, "flags 2");
	test_forged(1, 4, 1, 1, "follow the end");
	test_forged(1, 5, 1, 0, "no key family");
	test_forged(1, 5, 1, BF_FAMILY_INT4, "key family 12");
	test_forged(0, 5, 1, 1, "shows keys");
	test_forged(1, 6, 2, 0xff, "65535 layers");
	test_forged(1, 6, 2, 0, "needs a layer");
	test_forged(1, 8, 8, 0, "capacity 0");
	test_forged(1, 16, 8, 0xff, "error rate");
	test_forged(1, 24, 1, 2, "do not match");
	test_forged(1, 28, 1, 1, "reserved");
	test_forged(1, 40, 8, 0, "0 bits");
	test_forged(1, 40, 1, 1, "equal blocks");
	test_forged(1, 72, 1, 0, "hash count is 0");
	test_forged(1, 72, 1, 65, "hash count 65");
	test_forged(1, 72, 1, 64, "equal blocks");
	test_forged(1, 88, 0, 0, "header alone");
	return checks_done();
}
