/*
 * The formats of Guava and Spark. Both keep their bits in an array of Java longs, and size, store
 * and check it in the same way. The arithmetic follows theirs, so that a filter made here can be
 * united with one made there.
 */
#include <inttypes.h>
#include <math.h>

#include "core/encoding.h"
#include "formats/format.h"
#include "formats/hashing.h"

#define WORD_BITS 64
#define MAX_WORDS INT32_MAX
#define MAX_GUAVA_HASHES 255

/* The textbook's number of bits, before it is rounded up to whole words. */
static double
java_raw_bits(const BfForeignRequest *request)
{
	return trunc(-(double) request->capacity * log(request->error_rate) / (log(2) * log(2)));
}

/* Sizes the filter's one layer. */
static bool
java_size(BfFilter *filter, double raw_bits, double hashes, uint32_t max_hashes, BfError *error)
{
	double bits = ceil(raw_bits / WORD_BITS) * WORD_BITS;

	if (!bf_check_size(bits / 8, BF_MAX_VALUE_SIZE, error))
		return false;
	if (hashes > max_hashes)
	{
		bf_fail(error, BF_BAD_ARGUMENT, "error_rate is too small for a %s filter",
				filter->kind->name);
		return bf_detail(error, "It needs %.0f hashes, and the limit is %u.", hashes,
						 (unsigned) max_hashes);
	}

	/* Guava and Spark refuse a request that needs no bit at all. We give it one word. */
	filter->layers->bits = (uint64_t) fmax(bits, WORD_BITS);
	filter->layers->hashes = (uint32_t) fmax(hashes, 1);
	return true;
}

/*
 * Guava and Spark round log2(1 / rate) to get the number of hashes. So the rate that was asked for
 * is at most 2^(0.5 - hashes). They give each key about 1.44 bits for each hash. We assume as
 * little as one bit, because bf_create_classic also makes Guava filters, from textbook tables that
 * go that far. A single hash tells us nothing, because every rate from 0.36 up gets one.
 */
static void
java_infer_request(BfLayer *layer)
{
	if (layer->hashes == 1)
		return;
	layer->capacity = layer->bits / layer->hashes + 1;
	layer->error_rate = exp2(0.5 - layer->hashes);
}

/* The stored array is its number of words, followed by the words. */
static bool
java_read_words(BfFilter *filter, BfReader *reader)
{
	int32_t words = (int32_t) bf_read_big(reader, 4);

	if (words < 1)
		return bf_reject(reader, "word count must be at least 1, not %d", (int) words);
	filter->layers->bits = (uint64_t) words * WORD_BITS;
	filter->form = BF_FORM_ARRAYS;
	return bf_read_array(reader, filter, filter->layers);
}

static void
java_write_words(const BfFilter *filter, BfWriter *writer)
{
	bf_write_big(writer, filter->layers->bits / WORD_BITS, 4);
	bf_write_array(writer, filter, filter->layers);
}

/* The sequence a + b, a + 2b, ... in 32-bit arithmetic, for BF_SIGN_JAVA_FLIP32. */
BF_INLINE BfHash
sequence32(uint32_t a, uint32_t b)
{
	return (BfHash){(uint64_t) (a + b) << 32, (uint64_t) b << 32};
}

static bool
java_prepare(BfFilter *filter, BfSignRule rule, uint32_t max_hashes, BfError *error)
{
	if (!bf_check_bare_array(filter, WORD_BITS, MAX_WORDS, max_hashes, error))
		return false;
	bf_double_hash_prepare(filter->layers, rule, filter->layers->bits);
	return true;
}

/*
 * The format of Guava's BloomFilter.writeTo(). Guava has two hashing strategies, and a filter can
 * only be probed with its own, so filter->variant records which it is.
 */
enum
{
	STRATEGY_32_BIT = 0,
	STRATEGY_64_BIT = 1,
};

static bool
check_strategy(const BfFilter *filter, BfError *error)
{
	return bf_check_range(filter, "strategy", filter->variant, STRATEGY_32_BIT, STRATEGY_64_BIT,
						  error);
}

static bool
guava_prepare(BfFilter *filter, BfError *error)
{
	BfSignRule rule = filter->variant == STRATEGY_32_BIT ? BF_SIGN_JAVA_FLIP32 : BF_SIGN_JAVA_MASK;

	return check_strategy(filter, error) &&
		   bf_check_consistent(filter, filter->extra == 0, error) &&
		   java_prepare(filter, rule, MAX_GUAVA_HASHES, error);
}

static BfHash
guava_hash(const BfFilter *filter, BfBytes key)
{
	BfHash hash = bf_murmur3(key, 0);

	if (filter->variant == STRATEGY_32_BIT)
		return sequence32((uint32_t) hash.first, (uint32_t) (hash.first >> 32));
	return hash;
}

static bool
guava_size(BfFilter *filter, const BfForeignRequest *request, BfError *error)
{
	filter->variant = STRATEGY_64_BIT;
	return java_size(filter, java_raw_bits(request), round(-log(request->error_rate) / log(2)),
					 MAX_GUAVA_HASHES, error);
}

bool
bf_classic_create(int64_t bits, int32_t hashes, BfFilter *filter, BfError *error)
{
	if (bits < 1)
		return bf_fail(error, BF_BAD_ARGUMENT, "bits must be at least 1, not %" PRId64, bits);
	if (hashes < 1 || hashes > MAX_GUAVA_HASHES)
		return bf_fail(error, BF_BAD_ARGUMENT, "hashes must be between 1 and %d, not %d",
					   MAX_GUAVA_HASHES, (int) hashes);

	bf_format_reset(&bf_guava_format, filter);
	filter->variant = STRATEGY_64_BIT;
	return java_size(filter, (double) bits, hashes, MAX_GUAVA_HASHES, error) &&
		   bf_filter_prepare(filter, error);
}

static bool
guava_read(BfFilter *filter, BfReader *reader)
{
	filter->variant = bf_read_big(reader, 1);
	filter->layers->hashes = bf_read_big(reader, 1);
	return check_strategy(filter, reader->error) && java_read_words(filter, reader);
}

static void
guava_write(const BfFilter *filter, BfWriter *writer)
{
	bf_write_big(writer, filter->variant, 1);
	bf_write_big(writer, filter->layers->hashes, 1);
	java_write_words(filter, writer);
}

const BfFormat bf_guava_format = {
	.kind =
		{
			.id = BF_KIND_GUAVA,
			.name = "guava",
			.abilities = BF_CAN_ADD | BF_CAN_COMBINE | BF_CAN_PIPELINE | BF_INFERS_REQUEST,
			.prepare = guava_prepare,
			.hash = guava_hash,
			.infer_request = java_infer_request,
			BF_DOUBLE_HASH_OPERATIONS,
		},
	.takes_zero_capacity = true,
	.size = guava_size,
	.read = guava_read,
	.write = guava_write,
};

/*
 * The format of Spark's BloomFilter.writeTo(). Its two versions place keys differently, so
 * filter->variant records the version. filter->extra is the seed, which only version 2 has.
 */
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
	uint8_t widened[sizeof(int64_t)];

	/* Spark hashes every integer as 8 bytes. */
	if (bf_has_integer_keys(filter))
	{
		bf_store64(widened, bf_integer_of_key(key));
		key = (BfBytes){widened, sizeof(widened)};
	}

	uint32_t a = spark_murmur(key, (uint32_t) filter->extra);
	uint32_t b = spark_murmur(key, a);

	if (filter->variant == VERSION_1)
		return sequence32(a, b);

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
		   java_prepare(filter, is_v1 ? BF_SIGN_JAVA_FLIP32 : BF_SIGN_JAVA_FLIP64,
						BF_MAX_FOREIGN_HASHES, error);
}

static bool
spark_size(BfFilter *filter, const BfForeignRequest *request, BfError *error)
{
	double bits = java_raw_bits(request);

	filter->variant = request->is_spark_v2 ? VERSION_2 : VERSION_1;
	return java_size(filter, bits, round(bits / (double) request->capacity * log(2)),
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
		   java_read_words(filter, reader);
}

static void
spark_write(const BfFilter *filter, BfWriter *writer)
{
	bf_write_big(writer, filter->variant, 4);
	bf_write_big(writer, filter->layers->hashes, 4);
	if (filter->variant == VERSION_2)
		bf_write_big(writer, filter->extra, 4);
	java_write_words(filter, writer);
}

const BfFormat bf_spark_format = {
	.kind =
		{
			.id = BF_KIND_SPARK,
			.name = "spark",
			.abilities = BF_CAN_ADD | BF_CAN_COMBINE | BF_CAN_PIPELINE | BF_INFERS_REQUEST,
			.variant_hint = "In bf_create_for, the format 'spark' makes Spark's version 1 and "
							"'spark_v2' its version 2. Or add the keys of one filter to the other, "
							"with bf_add_agg(f, key).",
			.wide_integers = BF_WIDE_INT8,
			.prepare = spark_prepare,
			.hash = spark_hash,
			.infer_request = java_infer_request,
			BF_DOUBLE_HASH_OPERATIONS,
		},
	.size = spark_size,
	.read = spark_read,
	.write = spark_write,
};
