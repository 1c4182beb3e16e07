/*
 * Pins the bytes of other systems' kinds, as values and as exports, so that they are the same in
 * every release and on every CPU. It links no library, so it runs cross-compiled too.
 */
#include <inttypes.h>

#include "check.h"
#include "formats/hashing.h"
#include "foreign_filters.h"
#include "stand_in_digest.h"

#define KEY_COUNT 200
#define MAX_KEY_SIZE 300

typedef struct Pin
{
	const BfFormat *format;
	BfFamily family;
	int64_t capacity;
	double error_rate;
	int32_t expansion;
	int variant; /* replaces the created filter's, unless it is -1 */
	uint64_t value_checksum;
	uint64_t export_checksum;
} Pin;

static const Pin pins[] = {
	{&bf_guava_format, BF_FAMILY_TEXT, 200, 0.01, 0, -1, 0x1db26afc9177ce52, 0x9c606aadfd67477b},
	{&bf_guava_format, BF_FAMILY_INT4, 200, 0.01, 0, 0, 0x1a584ab6793f04e6, 0x0637ceac306e263e},
	{&bf_spark_format, BF_FAMILY_BYTEA, 200, 0.01, 0, -1, 0xdfc12e92e7223818, 0x95d0dfe2d3c89844},
	{&bf_spark_format, BF_FAMILY_INT4, 200, 0.01, 0, 2, 0xd85c6aa8a67704b5, 0x632d01e81c863d47},
	{&bf_parquet_format, BF_FAMILY_TEXT, 200, 0.01, 0, -1, 0x31f51f25708b7d30, 0xf9fbba58421720a9},
	{&bf_parquet_format, BF_FAMILY_INT8, 9000, 0.01, 0, -1, 0x4a35cc73862c3998, 0xac5566a00c0bc4f5},
	{&bf_pybloom_format, BF_FAMILY_TEXT, 200, 0.01, 0, -1, 0x1ab4fcf3fdbd46b7, 0x642760994af5f8ac},
	{&bf_pybloom_format, BF_FAMILY_INT8, 30000, 1e-6, 0, -1, 0xcffd89d0dd3fe0ce,
	 0x24b0a97663a88588},
	{&bf_pybloom4_format, BF_FAMILY_BYTEA, 30000, 0.1, 0, -1, 0x3e5aeaece49fe3df,
	 0x93d28d4436fa6e2d},
	{&bf_pybloom4_format, BF_FAMILY_TEXT, 10, 0.05, 4, -1, 0xbc94ae29442d2bab, 0x8c006823bffa182b},
	{&bf_redis_format, BF_FAMILY_TEXT, 10, 0.01, 2, -1, 0x8acc3af476aa94ae, 0xac7307f7a4373d62},
	{&bf_redis_format, BF_FAMILY_INT4, 200, 0.01, 0, -1, 0xf34a3697f6b16921, 0xbd8fec34d4582cf9},
	{&bf_redis_format, BF_FAMILY_BYTEA, 10, 0.01, 2, 1, 0x09c2806189546a84, 0xf1e00beaa71ed27d},
};

static BfBytes
next_key(BfFamily family, uint64_t *random, uint8_t *buffer)
{
	size_t size = family == BF_FAMILY_INT4   ? 4
				  : family == BF_FAMILY_INT8 ? 8
											 : next_random(random) % MAX_KEY_SIZE;

	for (size_t i = 0; i < size; i++)
		buffer[i] = (uint8_t) next_random(random);
	return (BfBytes){buffer, size};
}

static BfFilter
build(const Pin *pin)
{
	BfForeignRequest request = {pin->capacity, pin->error_rate, true, pin->expansion, false};
	BfFilter filter = new_filter(pin->family);
	BfError error;
	uint8_t buffer[MAX_KEY_SIZE];
	uint64_t random = 1;

	bf_format_create(pin->format, &request, &filter, &error);
	if (pin->variant >= 0)
		filter.variant = pin->variant;
	bf_filter_prepare(&filter, &error);
	own_arrays(&filter);
	for (int i = 0; i < KEY_COUNT; i++)
		add_key(&filter, next_key(pin->family, &random, buffer), &error);
	return filter;
}

static bool
holds_every_key(const BfFilter *filter)
{
	uint8_t buffer[MAX_KEY_SIZE];
	uint64_t random = 1;
	bool holds = true;

	for (int i = 0; i < KEY_COUNT; i++)
		holds &= contains_key(filter, next_key(filter->family, &random, buffer));
	return holds;
}

static void
check_pin(const Pin *pin)
{
	BfFilter filter = build(pin);
	BfFilter decoded = new_filter(BF_FAMILY_NONE);
	BfFilter imported;
	BfBytes value = serialize(&filter);
	BfBytes exported = export_filter(&filter);
	BfError error;

	CHECK(bf_checksum(value) == pin->value_checksum &&
			  bf_checksum(exported) == pin->export_checksum,
		  "%s of %s keys: 0x%016" PRIx64 ", 0x%016" PRIx64, filter.kind->name,
		  bf_family_name(pin->family), bf_checksum(value), bf_checksum(exported));
	CHECK(bf_decode(value, bf_kind_by_id, &decoded, &error) && holds_every_key(&decoded),
		  "its value holds every key");

	bool was_imported = import_filter(pin->format, exported, pin->family, &imported, &error);

	CHECK(was_imported && holds_every_key(&imported), "so does its export");
	if (was_imported)
		free_filter(&imported);
	free((void *) value.data);
	free((void *) exported.data);
	free(decoded.layers);
	free_filter(&filter);
}

/* Notes the first two bytes that a probe reads, and lets it go on. */
typedef struct Recorder
{
	BfSource source;
	int count;
	uint64_t offsets[2];
} Recorder;

static const uint8_t *
record_offset(BfSource *source, const BfLayer *layer, uint64_t offset, size_t size)
{
	static const uint8_t all_set = 0xff;
	Recorder *recorder = (Recorder *) source;

	if (recorder->count < 2)
		recorder->offsets[recorder->count++] = offset;
	return &all_set;
}

/* No vector is large enough for 64-bit positions, or for pybloom's 8-byte numbers. */
static void
check_large_layers(void)
{
	static const struct
	{
		const BfFormat *format;
		uint32_t variant;
		uint64_t bits;
		uint64_t offsets[2]; /* of the key "hello", from the origin's own hashes */
	} cases[] = {
		{&bf_guava_format, 1, 137438953408, {10656537935, 16022979844}},
		{&bf_spark_format, 1, 137438953408, {144680696, 84189126}},
		{&bf_spark_format, 2, 137438953408, {228869831, 457739654}},
		{&bf_redis_format, 13, 137438953408, {3387550459, 14578554815}},
		{&bf_pybloom4_format, 0, 4294967294, {64733941, 510192522}},
		{&bf_pybloom4_format, 0, 4294967296, {64733941, 268650848}},
		{&bf_pybloom4_format, 0, 17179869194, {399865371, 1247109343}},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
	{
		BfForeignRequest request = {.capacity = 100, .error_rate = 0.25, .sets_expansion = true};
		BfLayer layer;
		BfFilter filter = {.family = BF_FAMILY_TEXT, .layers = &layer};
		Recorder recorder = {.source = {record_offset}};
		BfError error;

		bf_format_create(cases[i].format, &request, &filter, &error);
		filter.variant = cases[i].variant;
		layer.bits = cases[i].bits;

		BfKey key = bf_make_key(&filter, (BfBytes){(const uint8_t *) "hello", 5});

		CHECK(bf_filter_prepare(&filter, &error) &&
				  bf_filter_test_source(&filter, &key, &recorder.source) &&
				  memcmp(recorder.offsets, cases[i].offsets, sizeof(recorder.offsets)) == 0,
			  "%s positions among %" PRIu64 " bits", filter.kind->name, layer.bits);
	}
}

static void
check_remainders(void)
{
	uint64_t random = 2;
	bool exact = true;

	for (int i = 0; i < 100000; i++)
	{
		uint64_t modulus = 1 + (next_random(&random) >> (12 + i % 52));
		uint64_t multiple = next_random(&random) / modulus * modulus;
		uint64_t values[] = {next_random(&random), multiple, multiple - 1, 0, UINT64_MAX};
		BfLayer layer;

		bf_set_modulus(&layer, modulus);
		for (size_t j = 0; j < sizeof(values) / sizeof(values[0]); j++)
			exact &= bf_reduce(&layer, values[j]) == values[j] % modulus;
	}
	CHECK(exact, "remainders by a reciprocal are exact, up to 2^52 bits");
}

int
main(void)
{
	bf_digester = &stand_in_digester;
	for (size_t i = 0; i < sizeof(pins) / sizeof(pins[0]); i++)
		check_pin(&pins[i]);
	check_large_layers();
	check_remainders();
	return checks_done();
}
