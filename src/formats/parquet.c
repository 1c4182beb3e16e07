/*
 * Parquet's split-block filter, with the Thrift header that precedes it in a file. A key's hash
 * picks one block of eight 32-bit words, and sets one bit in each word.
 */
#include "formats/parquet.h"

#include <inttypes.h>
#include <math.h>

#include "core/encoding.h"
#include "formats/format.h"
#include "formats/thrift.h"
#include "formats/xxh.h"

#define BLOCK_WORDS 8
#define WORD_BITS 32
#define BLOCK_SIZE 32
#define BLOCK_BITS 256
#define MAX_BLOCKS (INT32_MAX / BLOCK_SIZE)
/* Arrow refuses to read a larger filter, so we do not create one. */
#define MAX_CREATED_SIZE (UINT64_C(128) * 1024 * 1024)
/* The hash count is fixed, so it says nothing of the rate. We assume that none is above this. */
#define LOOSEST_RATE 0.5
#define MURMUR3_HEADER_SIZE 12
/* Unknown fields are skipped, so without this limit a damaged header could take long to read. */
#define MAX_HEADER_SIZE 65536

/* The header's fields. The last three are Thrift unions, each with only one defined choice. */
enum
{
	FIELD_SIZE = 1,
	FIELD_ALGORITHM,
	FIELD_HASH,
	FIELD_COMPRESSION,
};

static const char *const field_names[] = {NULL, "size", "algorithm", "hash", "compression"};

static const uint32_t multipliers[BLOCK_WORDS] = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
												  0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};

/* Parquet has no use for the second half of a hash, so that marks the keys that any block holds. */
enum
{
	ORDINARY_KEY,
	NAN_KEY,      /* a column may hold NaN under too many bit patterns to rule it out */
	STAND_IN_KEY, /* we cannot tell one such key from another */
};

static bool
parquet_prepare(BfFilter *filter, BfError *error)
{
	uint64_t max_blocks = bf_is_stand_in_family(filter->family) ? 1 : MAX_BLOCKS;

	if (bf_is_parquet_family(filter->family) && !bf_is_valid_parquet_family(filter->family))
		return bf_fail(error, BF_BAD_DATA, "a parquet filter cannot have key family %d",
					   BF_FAMILY_PARQUET);
	return bf_check_has_family(filter, error) &&
		   bf_check_bare_array(filter, BLOCK_BITS, max_blocks, BLOCK_WORDS, error) &&
		   bf_check_consistent(filter,
							   filter->layers->hashes == BLOCK_WORDS &&
								   (filter->variant | filter->extra) == 0,
							   error);
}

/* Returns the bytes of the filter's floats, or 0 if its keys are not floats. */
static size_t
float_size(const BfFilter *filter)
{
	BfParquetType type = bf_parquet_type(filter->family);

	return type.logical == BF_PARQUET_FLOAT ? type.size : 0;
}

/* Every NaN in SQL is read as these bits, for a float of 2, 4 or 8 bytes. */
static uint64_t
usual_nan(size_t size)
{
	return size == 2 ? 0x7e00 : size == 4 ? 0x7fc00000 : UINT64_C(0x7ff8000000000000);
}

static BfKey
float_key(uint64_t bits, size_t size)
{
	uint8_t bytes[sizeof(bits)];

	bf_store64(bytes, bits);
	return (BfKey){.hash = {XXH64(bytes, size, 0), 0}};
}

static BfHash
parquet_hash(const BfFilter *filter, BfBytes key)
{
	uint64_t hash = XXH64(key.data, key.size, 0);

	if (!bf_is_parquet_family(filter->family))
		return (BfHash){hash, ORDINARY_KEY};
	if (bf_is_stand_in_family(filter->family))
		return (BfHash){hash, STAND_IN_KEY};

	size_t size = float_size(filter);
	bool is_nan = size != 0 && hash == float_key(usual_nan(size), size).hash.first;

	return (BfHash){hash, is_nan ? NAN_KEY : ORDINARY_KEY};
}

BF_INLINE uint64_t
block_offset(const BfLayer *layer, BfHash hash)
{
	return ((hash.first >> 32) * (layer->bits / BLOCK_BITS) >> 32) * BLOCK_SIZE;
}

BF_INLINE uint32_t
word_mask(BfHash hash, size_t word)
{
	return UINT32_C(1) << ((uint32_t) hash.first * multipliers[word] >> 27);
}

BF_INLINE bool
block_holds(const uint8_t *block, BfHash hash)
{
	uint32_t missing = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < BLOCK_WORDS; i++)
		missing |= word_mask(hash, i) & ~bf_load32(block + 4 * i);
	return missing == 0 || hash.second != ORDINARY_KEY;
}

static bool
parquet_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return block_holds(layer->data + block_offset(layer, key->hash), key->hash);
}

static bool
parquet_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
					BfSource *source)
{
	return block_holds(source->read(source, layer, block_offset(layer, key->hash), BLOCK_SIZE),
					   key->hash);
}

static void
parquet_set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	BfHash hash = key->hash;
	uint8_t *block = layer->data + block_offset(layer, hash);

	if (__builtin_expect(hash.second == STAND_IN_KEY, false))
		memset(block, 0xff, BLOCK_SIZE);
#pragma GCC unroll 8
	for (size_t i = 0; i < BLOCK_WORDS; i++)
		bf_store32(block + 4 * i, bf_load32(block + 4 * i) | word_mask(hash, i));
}

void
bf_parquet_unify_floats(BfFilter *filter)
{
	size_t size = float_size(filter);
	uint64_t positives[] = {0, usual_nan(size)};

	for (int i = 0; i < 2 && size != 0; i++)
	{
		BfKey positive = float_key(positives[i], size);
		BfKey negative = float_key(positives[i] | UINT64_C(1) << (8 * size - 1), size);

		if (parquet_test(filter, filter->layers, &negative))
			parquet_set(filter, filter->layers, &positive);
	}
}

bool
bf_parquet_has_whole_keys(const BfLayer *layer)
{
	for (uint64_t at = 0; at < layer->bits / 8; at += BLOCK_SIZE)
	{
		int zero_words = 0;

		for (size_t i = 0; i < BLOCK_WORDS; i++)
			zero_words += bf_load32(layer->data + at + 4 * i) == 0;
		if (zero_words % BLOCK_WORDS != 0)
			return false;
	}
	return true;
}

void
bf_parquet_stand_in(BfFilter *filter, int unsupported_type, bool finds_keys)
{
	static uint8_t full_block[BLOCK_SIZE];

	filter->family = bf_parquet_family(BF_PARQUET_STAND_IN, unsupported_type, 0);
	bf_format_reset(&bf_parquet_format, filter);
	*filter->layers = (BfLayer){.bits = BLOCK_BITS, .hashes = BLOCK_WORDS};
	if (finds_keys)
		bf_filter_attach(filter, memset(full_block, 0xff, BLOCK_SIZE));
}

static void
parquet_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells)
{
	const uint8_t *block = layer->data + block_offset(layer, hash);

	__builtin_prefetch(block);
	__builtin_prefetch(block + BLOCK_SIZE - 1);
}

/* Blocks fill unevenly, so this averages over the Poisson distribution of their keys. */
static double
parquet_current_rate(const BfLayer *layer, uint64_t set_cells)
{
	double fill = (double) set_cells / (double) layer->bits;

	if (fill > 0.9999)
		return pow(fill, BLOCK_WORDS);

	double mean = -WORD_BITS * log1p(-fill);
	double chance = exp(-mean);
	double rate = 0;

	for (int keys = 1; keys < 2 * mean + 50; keys++)
	{
		chance *= mean / keys;
		rate += chance * pow(1 - pow(1 - 1.0 / WORD_BITS, keys), BLOCK_WORDS);
	}
	return rate;
}

/*
 * This is Arrow's sizing rule, except that we refuse a size past its limit. Arrow would cap the
 * size and miss the error rate. We also size a rate above LOOSEST_RATE as that rate, or the filter
 * would count as overfull within its capacity.
 */
static bool
parquet_size(BfFilter *filter, const BfForeignRequest *request, BfError *error)
{
	double fill = pow(fmin(request->error_rate, LOOSEST_RATE), 1.0 / BLOCK_WORDS);
	double per_key = fill > 1e-8 ? log(1 - fill) : -fill;
	double needed = trunc(-BLOCK_WORDS * (double) request->capacity / per_key);
	double bits = BLOCK_BITS;

	while (bits < needed)
		bits *= 2;
	if (!bf_check_size(bits / 8, MAX_CREATED_SIZE, error))
		return bf_detail(error, "Arrow reads no larger Parquet filter.");
	filter->layers->bits = (uint64_t) bits;
	filter->layers->hashes = BLOCK_WORDS;
	return true;
}

static void
parquet_infer_request(BfLayer *layer)
{
	double fill = pow(LOOSEST_RATE, 1.0 / BLOCK_WORDS);

	layer->capacity = (uint64_t) ceil(-(double) layer->bits * log1p(-fill) / BLOCK_WORDS);
	layer->error_rate = LOOSEST_RATE;
}

static void
read_size(BfLayer *layer, BfReader *reader)
{
	int64_t size = bf_thrift_read_integer(reader);

	if (size < 1 || size > INT32_MAX || size % BLOCK_SIZE != 0)
		bf_reject(reader, "size must be a positive multiple of %d below 2 GiB, not %" PRId64,
				  BLOCK_SIZE, size);
	layer->bits = (uint64_t) size * 8;
}

static void
read_choice(BfReader *reader, const char *name)
{
	BfThriftField choice = {0};

	if (!bf_thrift_next_field(reader, &choice) || choice.id != 1 || choice.type != BF_THRIFT_STRUCT)
		bf_reject(reader, "header names an unknown %s (number %d)", name, choice.id);
	bf_thrift_skip_field(reader, choice);
	if (bf_thrift_next_field(reader, &choice))
		bf_reject(reader, "header names more than one %s", name);
}

/* The first draft of the format began with the array's size and two zeros, as 32-bit numbers. */
static bool
is_murmur3_draft(BfBytes input)
{
	return input.size > MURMUR3_HEADER_SIZE &&
		   bf_load32(input.data) == input.size - MURMUR3_HEADER_SIZE &&
		   bf_load64(input.data + 4) == 0;
}

bool
bf_parquet_read_header(BfLayer *layer, BfReader *reader)
{
	bool seen[FIELD_COMPRESSION + 1] = {false};

	reader->thrift_limit = MAX_HEADER_SIZE;
	if (is_murmur3_draft(reader->input))
	{
		bf_reject(reader, "it is in the withdrawn Murmur3 format");
		return bf_hint(reader->error,
					   "Write the file again with a current Parquet library, which uses xxHash.");
	}
	for (BfThriftField field = {0}; bf_thrift_next_field(reader, &field);)
	{
		if (field.id < FIELD_SIZE || field.id > FIELD_COMPRESSION)
		{
			bf_thrift_skip_field(reader, field);
			continue;
		}
		if (field.type != (field.id == FIELD_SIZE ? BF_THRIFT_I32 : BF_THRIFT_STRUCT))
			bf_reject(reader, "header's %s has the wrong type", field_names[field.id]);
		else if (field.id == FIELD_SIZE)
			read_size(layer, reader);
		else
			read_choice(reader, field_names[field.id]);
		seen[field.id] = true;
	}
	for (int id = FIELD_SIZE; id <= FIELD_COMPRESSION; id++)
		if (!seen[id])
			return bf_reject(reader, "header has no %s", field_names[id]);

	layer->hashes = BLOCK_WORDS;
	return !reader->failed;
}

static bool
parquet_read(BfFilter *filter, BfReader *reader)
{
	filter->form = BF_FORM_ARRAYS;
	return bf_parquet_read_header(filter->layers, reader) &&
		   bf_read_array(reader, filter, filter->layers);
}

/*
 * Only the size differs from one header to the next, so we spell out the Thrift. A field's first
 * byte is its type, below the step from the last field's number, which is always 1 here.
 */
static void
parquet_write(const BfFilter *filter, BfWriter *writer)
{
	static const uint8_t first_choice[] = {1 << 4 | BF_THRIFT_STRUCT, 1 << 4 | BF_THRIFT_STRUCT,
										   BF_THRIFT_STOP, BF_THRIFT_STOP};
	uint64_t zigzag = 2 * bf_layer_size(filter, filter->layers);

	bf_write_little(writer, 1 << 4 | BF_THRIFT_I32, 1);
	for (; zigzag >= 0x80; zigzag >>= 7)
		bf_write_little(writer, zigzag | 0x80, 1);
	bf_write_little(writer, zigzag, 1);

	/* Each of the other fields is a union that holds an empty structure as its first choice. */
	for (int id = FIELD_ALGORITHM; id <= FIELD_COMPRESSION; id++)
		bf_write_bytes(writer, first_choice, sizeof(first_choice));
	bf_write_little(writer, BF_THRIFT_STOP, 1);
	bf_write_array(writer, filter, filter->layers);
}

const BfFormat bf_parquet_format = {
	.kind =
		{
			.id = BF_KIND_PARQUET,
			.name = "parquet",
			.abilities = BF_CAN_ADD | BF_CAN_COMBINE | BF_CAN_PIPELINE | BF_INFERS_REQUEST |
						 BF_STORES_FAMILY_DETAIL,
			BF_BIT_CELLS,
			.foreign = true,
			.wide_integers = BF_WIDE_UNSIGNED,
			.prepare = parquet_prepare,
			.write_family_name = bf_write_family_name,
			.hash = parquet_hash,
			.test = parquet_test,
			.test_source = parquet_test_source,
			.set = parquet_set,
			.prefetch = parquet_prefetch,
			.current_rate = parquet_current_rate,
			.infer_request = parquet_infer_request,
		},
	.size = parquet_size,
	.read = parquet_read,
	.write = parquet_write,
};
