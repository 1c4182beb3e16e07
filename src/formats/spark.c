/*
 * The format of Spark's BloomFilter.writeTo(). Its two versions place keys differently, so
 * filter->variant records the version. filter->extra is the seed, which only version 2 has.
 */
#include <math.h>

#include "formats/checks.h"
#include "formats/integer_keys.h"
#include "formats/java.h"

enum
{
	VERSION_1 = 1,
	VERSION_2 = 2,
};

BF_INLINE uint32_t
rotate32(uint32_t value, int count)
{
	return (value << count) | (value >> (32 - count));
}

BF_INLINE uint32_t
mix_group(uint32_t state, uint32_t group)
{
	return rotate32(state ^ (rotate32(group * 0xcc9e2d51, 15) * 0x1b873593), 13) * 5 + 0xe6546b64;
}

/* MurmurHash3 x86 32, except that each byte of the tail is sign-extended into a whole group. */
BF_INLINE uint32_t
spark_murmur(BfBytes key, uint32_t state)
{
	size_t i = 0;

#pragma GCC unroll 4
	for (; i < key.size / 4 * 4; i += 4)
		state = mix_group(state, bf_load32(key.data + i));
	for (; i < key.size; i++)
		state = mix_group(state, (uint32_t) (int8_t) key.data[i]);

	state ^= (uint32_t) key.size;
	state = (state ^ (state >> 16)) * 0x85ebca6b;
	state = (state ^ (state >> 13)) * 0xc2b2ae35;
	return state ^ (state >> 16);
}

static BfHash
spark_hash(const BfFilter *filter, BfBytes key)
{
	uint8_t buffer[BF_INTEGER_KEY_SIZE];
	BfBytes bytes = bf_widened_key(filter, key, buffer);
	uint32_t a = spark_murmur(bytes, (uint32_t) filter->extra);
	uint32_t b = spark_murmur(bytes, a);

	if (filter->variant == VERSION_1)
		return bf_stride32(a, b);

	int64_t step = (int32_t) b;

	return (BfHash){(int64_t) (int32_t) a * INT32_MAX + step, step};
}

static bool
check_version(const BfFilter *filter, BfError *error)
{
	return bf_check_range(filter, "version", filter->variant, VERSION_1, VERSION_2, error);
}

static bool
spark_prepare(BfFilter *filter, BfError *error)
{
	bool is_v1 = filter->variant == VERSION_1;

	return check_version(filter, error) && bf_check_has_family(filter, error) &&
		   bf_check_range(filter, "seed", filter->extra, 0, is_v1 ? 0 : UINT32_MAX, error) &&
		   bf_java_prepare(filter, is_v1 ? BF_FOLD_JAVA_FLIP32 : BF_FOLD_JAVA_FLIP64,
						   BF_MAX_FOREIGN_HASHES, error);
}

static bool
spark_size(BfFilter *filter, const BfForeignRequest *request, BfError *error)
{
	double bits = bf_java_raw_bits(request);

	filter->variant = request->is_spark_v2 ? VERSION_2 : VERSION_1;
	return bf_java_size(filter, bits, round(bits / (double) request->capacity * log(2)),
						BF_MAX_FOREIGN_HASHES, error);
}

static bool
spark_read(BfFilter *filter, BfReader *reader)
{
	filter->variant = bf_read_big(reader, 4);
	filter->layers->hashes = bf_read_big(reader, 4);
	if (filter->variant == VERSION_2)
		filter->extra = bf_read_big(reader, 4);
	return !reader->failed && check_version(filter, reader->error) &&
		   bf_java_read_words(filter, reader);
}

static void
spark_write(const BfFilter *filter, BfWriter *writer)
{
	bf_write_big(writer, filter->variant, 4);
	bf_write_big(writer, filter->layers->hashes, 4);
	if (filter->variant == VERSION_2)
		bf_write_big(writer, filter->extra, 4);
	bf_java_write_words(filter, writer);
}

const BfFormat bf_spark_format = {
	.kind =
		{
			.id = BF_KIND_SPARK,
			.name = "spark",
			.abilities = BF_CAN_ADD | BF_CAN_COMBINE | BF_CAN_PIPELINE | BF_INFERS_REQUEST,
			.wide_integers = BF_WIDE_INT8,
			.prepare = spark_prepare,
			.hash = spark_hash,
			.infer_request = bf_java_infer_request,
			BF_STRIDE_OPERATIONS,
		},
	.size = spark_size,
	.read = spark_read,
	.write = spark_write,
};
