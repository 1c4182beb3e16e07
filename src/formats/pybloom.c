/*
 * The files that tofile() writes in pybloom and pybloom_live. A plain BloomFilter becomes one layer
 * with no expansion. A ScalableBloomFilter has an expansion and any number of layers, and
 * filter->extra holds the ratio by which each layer's error rate shrinks.
 *
 * A layer is divided into one slice for each hash. A digest of the key is cut into numbers, and
 * each number picks one bit of its slice.
 *
 * pybloom's versions disagree about a key of type bytes. The releases for Python 3 hash its printed
 * form, b'ab', while Python 2 and the code after 4.0 hash the bytes themselves. A file does not say
 * which version wrote it, so a probe tries a bytea key in both forms. An add uses the printed form.
 */
#include "formats/pybloom.h"

#include <inttypes.h>
#include <math.h>

#include "formats/format.h"
#include "formats/hashing.h"
#include "formats/xxh.h"

#define LAYER_HEADER_SIZE 40
#define RATIO_OFFSET 4
#define DEFAULT_RATIO 0.9

/* From version 4.0 on, pybloom uses XXH3 where it used MD5. */
#define XXH3_128 BF_DIGEST_COUNT

static const uint8_t digest_sizes[] = {
	[BF_MD5] = 16,    [BF_SHA1] = 20,   [BF_SHA256] = 32,
	[BF_SHA384] = 48, [BF_SHA512] = 64, [XXH3_128] = 16,
};

const BfDigester *bf_digester;

typedef struct Hasher
{
	XXH3_state_t xxh3;
	BfDigest digest;
} Hasher;

typedef enum Action
{
	SET_BITS,
	TEST_AS_ADDED, /* tests the bits that an add would set */
	TEST_RAW,      /* tests those of a bytea key's own bytes, and not of its printed form */
} Action;

/* Returns how many bytes of a digest are used to pick one bit. */
static size_t
width_for(uint64_t slice_bits)
{
	return slice_bits < UINT64_C(1) << 15 ? 2 : slice_bits < UINT64_C(1) << 31 ? 4 : 8;
}

/* Returns the digest that a layer has before version 4.0. Later versions replace only MD5. */
static BfDigest
pybloom3_digest(const BfLayer *layer)
{
	size_t needed = layer->hashes * width_for(layer->bits / layer->hashes);
	BfDigest digest = BF_MD5;

	while (digest < BF_SHA512 && digest_sizes[digest] < needed)
		digest++;
	return digest;
}

static void
pybloom_prepare_layer(const BfFilter *filter, BfLayer *layer)
{
	BfDigest digest = pybloom3_digest(layer);

	bf_set_modulus(layer, layer->bits / layer->hashes);
	if (digest == BF_MD5 && filter->kind->id == BF_KIND_PYBLOOM4)
		digest = XXH3_128;
	layer->derived[BF_DERIVED_RULE] = digest;
}

static void
begin(Hasher *hasher, BfDigest digest)
{
	hasher->digest = digest;
	if (digest == XXH3_128)
		XXH3_128bits_reset(&hasher->xxh3);
	else
		bf_digester->begin(digest);
}

static void
update(Hasher *hasher, const uint8_t *bytes, size_t size)
{
	if (hasher->digest == XXH3_128)
		XXH3_128bits_update(&hasher->xxh3, bytes, size);
	else
		bf_digester->update((BfBytes){bytes, size});
}

static void
finish(Hasher *hasher, uint8_t *output)
{
	if (hasher->digest == XXH3_128)
		XXH128_canonicalFromHash((XXH128_canonical_t *) output, XXH3_128bits_digest(&hasher->xxh3));
	else
		bf_digester->finish(output, digest_sizes[hasher->digest]);
}

/* Writes one byte as Python prints it between these quotes. Returns the length, at most 4. */
static size_t
print_byte(uint8_t byte, uint8_t quote, uint8_t *text)
{
	static const char hex_digits[] = "0123456789abcdef";
	size_t size = 0;

	if (byte >= ' ' && byte <= '~')
	{
		if (byte == quote || byte == '\\')
			text[size++] = '\\';
		text[size++] = byte;
		return size;
	}
	text[0] = '\\';
	text[1] = byte == '\t' ? 't' : byte == '\n' ? 'n' : byte == '\r' ? 'r' : 'x';
	text[2] = hex_digits[byte >> 4];
	text[3] = hex_digits[byte & 0x0f];
	return text[1] == 'x' ? 4 : 2;
}

static void
update_printed(Hasher *hasher, BfBytes key)
{
	uint8_t quote =
		memchr(key.data, '\'', key.size) && !memchr(key.data, '"', key.size) ? '"' : '\'';
	uint8_t text[256] = {'b', quote};
	size_t size = 2;

	for (size_t i = 0; i < key.size; i++)
	{
		size += print_byte(key.data[i], quote, text + size);
		if (size + 4 > sizeof(text))
		{
			update(hasher, text, size);
			size = 0;
		}
	}
	text[size++] = quote;
	update(hasher, text, size);
}

/* A block's salt is the digest of its number. Most layers need only block 0, so that is cached. */
static void
make_salt(Hasher *hasher, BfDigest digest, uint32_t block, uint8_t *salt)
{
	static uint8_t first_salts[XXH3_128 + 1][BF_MAX_DIGEST_SIZE];
	static bool is_known[XXH3_128 + 1];
	uint8_t number[4];

	if (block == 0 && is_known[digest])
	{
		memcpy(salt, first_salts[digest], BF_MAX_DIGEST_SIZE);
		return;
	}
	bf_store32(number, block);
	begin(hasher, digest);
	update(hasher, number, sizeof(number));
	finish(hasher, salt);
	if (block == 0)
	{
		memcpy(first_salts[digest], salt, digest_sizes[digest]);
		is_known[digest] = true;
	}
}

/* Writes one block of the numbers that pick a key's bits. */
static void
hash_block(BfDigest digest, uint32_t block, BfBytes key, bool is_printed, uint8_t *numbers)
{
	Hasher hasher;
	uint8_t salt[BF_MAX_DIGEST_SIZE];

	make_salt(&hasher, digest, block, salt);
	begin(&hasher, digest);
	update(&hasher, salt, digest_sizes[digest]);
	if (is_printed)
		update_printed(&hasher, key);
	else
		update(&hasher, key.data, key.size);
	finish(&hasher, numbers);
}

/*
 * Applies the action to the key's bit in each slice. A test returns whether all are set. `source`
 * is NULL for a layer in memory.
 */
static bool
visit(Action action, const BfFilter *filter, const BfLayer *layer, BfBytes key, BfSource *source)
{
	uint64_t slice_bits = layer->derived[BF_DERIVED_MODULUS];
	size_t width = width_for(slice_bits);
	bool is_printed = filter->family == BF_FAMILY_BYTEA && action != TEST_RAW;
	uint8_t digits[BF_INTEGER_KEY_SIZE];
	uint8_t numbers[BF_MAX_DIGEST_SIZE];

	key = bf_decimal_key(filter, key, digits);
	for (uint32_t slice = 0; slice < layer->hashes; slice++)
	{
		/* Only SHA-512, the largest digest, ever needs a second block. */
		const uint8_t *from = numbers + slice * width % BF_MAX_DIGEST_SIZE;

		if (from == numbers)
			hash_block(layer->derived[BF_DERIVED_RULE], slice * width / BF_MAX_DIGEST_SIZE, key,
					   is_printed, numbers);

		uint64_t number = width == 2   ? bf_load16(from)
						  : width == 4 ? bf_load32(from)
									   : bf_load64(from);
		uint64_t bit = slice * slice_bits + bf_reduce(layer, number);
		const uint8_t *byte =
			source ? source->read(source, layer, bit / 8, 1) : layer->data + bit / 8;

		if (action == SET_BITS)
			layer->data[bit / 8] |= 1U << (bit % 8);
		else if (!(*byte >> (bit % 8) & 1))
			return false;
	}
	return true;
}

static bool
pybloom_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
					BfSource *source)
{
	return visit(TEST_AS_ADDED, filter, layer, key->bytes, source) ||
		   (filter->family == BF_FAMILY_BYTEA &&
			visit(TEST_RAW, filter, layer, key->bytes, source));
}

static bool
pybloom_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return pybloom_test_source(filter, layer, key, NULL);
}

static bool
pybloom_is_set(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return visit(TEST_AS_ADDED, filter, layer, key->bytes, NULL);
}

static void
pybloom_set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	visit(SET_BITS, filter, layer, key->bytes, NULL);
}

/*
 * A file does not say whether it is scalable. But where a scalable file has its ratio, a plain file
 * has its hash count, and that is nearly 0 when it is read as a double.
 */
static bool
is_ratio(double ratio)
{
	return ratio >= 0.001 && ratio < 1;
}

static bool
check_plain(const BfFilter *filter, BfError *error)
{
	const BfLayer *layer = filter->layers;

	return bf_check_consistent(filter,
							   filter->layer_count == 1 && filter->extra == 0 &&
								   filter->capacity == layer->capacity &&
								   filter->error_rate == layer->error_rate,
							   error);
}

static bool
check_growth(const BfFilter *filter, BfError *error)
{
	return bf_check_range(filter, "growth factor", filter->expansion, 1, BF_MAX_EXPANSION, error);
}

static bool
check_scalable(const BfFilter *filter, BfError *error)
{
	return bf_check_consistent(filter, is_ratio(bf_double_from_bits(filter->extra)), error) &&
		   check_growth(filter, error) && bf_check_rate(filter, filter->error_rate, error) &&
		   bf_check_range(filter, "capacity", filter->capacity, 1, BF_MAX_FOREIGN_COUNT - 1, error);
}

static bool
pybloom_prepare(BfFilter *filter, BfError *error)
{
	for (int i = 0; i < filter->layer_count; i++)
	{
		BfLayer *layer = &filter->layers[i];

		if (!bf_check_counted_layer(filter, layer, error) ||
			!bf_check_consistent(
				filter, layer->bits % layer->hashes == 0 && (layer->variant | layer->extra) == 0,
				error))
			return false;
		pybloom_prepare_layer(filter, layer);
	}
	return bf_check_has_family(filter, error) &&
		   bf_check_consistent(filter, filter->variant == 0, error) &&
		   (filter->expansion == 0 ? check_plain(filter, error) : check_scalable(filter, error));
}

/* Each layer hashes the key's bytes with its own salts, so there is no hash of the whole filter. */
static BfHash
pybloom_hash(const BfFilter *filter, BfBytes key)
{
	return (BfHash){0, 0};
}

/* The arithmetic is pybloom's, step for step: an exact base-2 logarithm gives other sizes. */
static bool
size_layer(const BfFilter *filter, double capacity, double error_rate, BfLayer *layer,
		   BfError *error)
{
	double slices = fmax(1, ceil(log(1 / error_rate) / log(2)));
	double slice_bits = ceil(capacity * fabs(log(error_rate)) / (slices * (log(2) * log(2))));

	if (!bf_check_new_layer(filter, capacity, error_rate, slices * slice_bits, error))
		return false;
	*layer = (BfLayer){
		.bits = (uint64_t) (slices * slice_bits),
		.capacity = (uint64_t) capacity,
		.error_rate = error_rate,
		.hashes = (uint32_t) slices,
	};
	return true;
}

static bool
size_next_layer(const BfFilter *filter, BfLayer *next, BfError *error)
{
	double ratio = bf_double_from_bits(filter->extra);

	if (filter->layer_count == 0)
		return size_layer(filter, (double) filter->capacity, filter->error_rate * ratio, next,
						  error);

	const BfLayer *newest = bf_newest_layer(filter);

	return size_layer(filter, (double) newest->capacity * filter->expansion,
					  newest->error_rate * ratio, next, error);
}

bool
bf_pybloom_versions_differ(const BfFilter *filter)
{
	BfFilter grown = *filter;
	BfLayer next;
	BfError ignored;

	for (int i = 0; i < filter->layer_count; i++)
		if (pybloom3_digest(&filter->layers[i]) == BF_MD5)
			return true;

	/* Each layer's size follows from the one before, so we keep only the newest. */
	for (int i = filter->layer_count; i < BF_MAX_LAYERS && filter->expansion != 0; i++)
	{
		if (!size_next_layer(&grown, &next, &ignored))
			break;
		if (pybloom3_digest(&next) == BF_MD5)
			return true;
		grown.layers = &next;
		grown.layer_count = 1;
	}
	return false;
}

static BfFit
pybloom_check_fit(const BfFilter *filter, BfLayer *next, BfError *error)
{
	/* pybloom refuses a key only once the count is past the capacity, so it takes one more. */
	if (filter->expansion == 0)
		return filter->layers->count <= filter->capacity ? BF_FITS : bf_refuse_full(filter, error);
	if (filter->layer_count > 0 &&
		bf_newest_layer(filter)->count < bf_newest_layer(filter)->capacity)
		return BF_FITS;
	return size_next_layer(filter, next, error) ? BF_MUST_GROW : BF_FULL;
}

static bool
pybloom_size(BfFilter *filter, const BfForeignRequest *request, BfError *error)
{
	filter->capacity = request->capacity;
	filter->error_rate = request->error_rate;
	if (request->expansion == 0)
		return size_layer(filter, (double) request->capacity, request->error_rate, filter->layers,
						  error);

	/* The first add makes the first layer. We size it now only to refuse a bad request early. */
	filter->expansion = request->expansion;
	filter->extra = bf_double_to_bits(DEFAULT_RATIO);
	filter->layer_count = 0;
	return size_next_layer(filter, filter->layers, error);
}

static bool
read_layer(const BfFilter *filter, BfLayer *layer, BfReader *reader)
{
	*layer = (BfLayer){.error_rate = bf_read_double(reader)};

	uint64_t slices = bf_read_little(reader, 8);
	uint64_t slice_bits = bf_read_little(reader, 8);

	layer->capacity = bf_read_little(reader, 8);
	layer->count = bf_read_little(reader, 8);
	if (reader->failed ||
		!bf_check_range(filter, "hash count", slices, 1, BF_MAX_FOREIGN_HASHES, reader->error) ||
		!bf_check_range(filter, "slice size", slice_bits, 1, BF_MAX_LAYER_BITS, reader->error))
		return false;
	layer->hashes = slices;
	layer->bits = slices * slice_bits;
	return bf_read_array(reader, filter, layer);
}

static bool
read_scalable(BfFilter *filter, BfReader *reader)
{
	filter->expansion = bf_read_little(reader, 4);
	filter->extra = bf_read_little(reader, 8);
	filter->capacity = bf_read_little(reader, 8);
	filter->error_rate = bf_read_double(reader);

	uint64_t count = bf_read_little(reader, 4);

	if (reader->failed || !check_growth(filter, reader->error) ||
		!bf_check_range(filter, "layer count", count, 0, BF_MAX_LAYERS, reader->error))
		return false;
	filter->layer_count = (int) count;

	const uint8_t *sizes = bf_read_bytes(reader, 8 * count);

	for (size_t i = 0; i < count; i++)
	{
		size_t start = reader->offset;

		if (!read_layer(filter, &filter->layers[i], reader))
			return false;
		if (bf_load64(sizes + 8 * i) != reader->offset - start)
			return bf_reject(reader, "layer %zu has %zu bytes, but is listed with %" PRIu64, i + 1,
							 reader->offset - start, bf_load64(sizes + 8 * i));
	}
	return true;
}

static bool
pybloom_read(BfFilter *filter, BfReader *reader)
{
	filter->form = BF_FORM_ARRAYS;
	if (reader->input.size >= RATIO_OFFSET + 8 &&
		is_ratio(bf_double_from_bits(bf_load64(reader->input.data + RATIO_OFFSET))))
		return read_scalable(filter, reader);
	if (!read_layer(filter, filter->layers, reader))
		return false;
	filter->capacity = filter->layers->capacity;
	filter->error_rate = filter->layers->error_rate;
	return true;
}

static void
write_scalable_header(const BfFilter *filter, BfWriter *writer)
{
	bf_write_little(writer, filter->expansion, 4);
	bf_write_little(writer, filter->extra, 8);
	bf_write_little(writer, filter->capacity, 8);
	bf_write_double(writer, filter->error_rate);
	bf_write_little(writer, filter->layer_count, 4);
	for (int i = 0; i < filter->layer_count; i++)
		bf_write_little(writer, LAYER_HEADER_SIZE + bf_layer_size(filter, &filter->layers[i]), 8);
}

static void
pybloom_write(const BfFilter *filter, BfWriter *writer)
{
	if (filter->expansion != 0)
		write_scalable_header(filter, writer);
	for (int i = 0; i < filter->layer_count; i++)
	{
		const BfLayer *layer = &filter->layers[i];

		bf_write_double(writer, layer->error_rate);
		bf_write_little(writer, layer->hashes, 8);
		bf_write_little(writer, layer->bits / layer->hashes, 8);
		bf_write_little(writer, layer->capacity, 8);
		bf_write_little(writer, layer->count, 8);
		bf_write_array(writer, filter, layer);
	}
}

#define PYBLOOM_FORMAT(kind_id, kind_name)                                                         \
	{                                                                                              \
		.kind = {.id = (kind_id),                                                                  \
				 .name = (kind_name),                                                              \
				 .abilities = BF_CAN_ADD | BF_CAN_COMBINE | BF_COUNTS_KEYS,                        \
				 BF_BIT_CELLS,                                                                     \
				 .foreign = true,                                                                  \
				 .current_rate = bf_scattered_rate,                                                \
				 .wide_integers = BF_WIDE_DECIMAL,                                                 \
				 .prepare = pybloom_prepare,                                                       \
				 .hash = pybloom_hash,                                                             \
				 .test = pybloom_test,                                                             \
				 .test_source = pybloom_test_source,                                               \
				 .is_set = pybloom_is_set,                                                         \
				 .set = pybloom_set,                                                               \
				 .check_fit = pybloom_check_fit},                                                  \
		.can_grow = true, .size = pybloom_size, .read = pybloom_read, .write = pybloom_write,      \
	}

/*
 * The two formats differ only in the digest that they use for layers with few hashes. The first is
 * also what users call pybloom3.
 */
const BfFormat bf_pybloom_format = PYBLOOM_FORMAT(BF_KIND_PYBLOOM, "pybloom");
const BfFormat bf_pybloom4_format = PYBLOOM_FORMAT(BF_KIND_PYBLOOM4, "pybloom4");
