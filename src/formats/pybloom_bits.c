/*
 * Computes the bits that pybloom sets for a key.
 *
 * pybloom's versions disagree about a key of type bytes. The releases for Python 3 hash its printed
 * form, b'ab', while Python 2 and the code after 4.0 hash the bytes themselves. A file does not say
 * which version wrote it, so a probe tries a bytea key in both forms. An add uses the printed form.
 */
#include "formats/pybloom_bits.h"

#include "formats/integer_keys.h"
#include "formats/modulus.h"
#include "formats/xxh.h"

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

/* Iterates over the bits of one key in one layer. Digests are computed as they are needed. */
typedef struct Positions
{
	const BfLayer *layer;
	BfBytes key;
	bool printed;
	uint32_t slice;
	uint8_t block[BF_MAX_DIGEST_SIZE];
} Positions;

/* Returns how many bytes of a digest are used to pick one bit. */
static size_t
width_for(uint64_t slice_bits)
{
	return slice_bits < UINT64_C(1) << 15 ? 2 : slice_bits < UINT64_C(1) << 31 ? 4 : 8;
}

BfDigest
bf_pybloom3_digest(const BfLayer *layer)
{
	size_t needed = layer->hashes * width_for(layer->bits / layer->hashes);
	BfDigest digest = BF_MD5;

	while (digest < BF_SHA512 && digest_sizes[digest] < needed)
		digest++;
	return digest;
}

void
bf_pybloom_prepare_layer(const BfFilter *filter, BfLayer *layer)
{
	BfDigest digest = bf_pybloom3_digest(layer);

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

/*
 * The salt of a block is the digest of its number. Most layers need only block 0, so that salt is
 * cached.
 */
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

static void
fill_block(Positions *positions, BfDigest digest, uint32_t block)
{
	Hasher hasher;
	uint8_t salt[BF_MAX_DIGEST_SIZE];

	make_salt(&hasher, digest, block, salt);
	begin(&hasher, digest);
	update(&hasher, salt, digest_sizes[digest]);
	if (positions->printed)
		update_printed(&hasher, positions->key);
	else
		update(&hasher, positions->key.data, positions->key.size);
	finish(&hasher, positions->block);
}

static bool
next_position(Positions *positions, uint64_t *bit)
{
	const BfLayer *layer = positions->layer;
	size_t width = width_for(layer->derived[BF_DERIVED_MODULUS]);
	/* Only SHA-512, the largest digest, ever needs a second block. */
	size_t offset = positions->slice * width % BF_MAX_DIGEST_SIZE;
	const uint8_t *from = positions->block + offset;

	if (positions->slice == layer->hashes)
		return false;
	if (offset == 0)
		fill_block(positions, layer->derived[BF_DERIVED_RULE],
				   positions->slice * width / BF_MAX_DIGEST_SIZE);

	uint64_t number = width == 2 ? bf_load16(from) : width == 4 ? bf_load32(from) : bf_load64(from);

	*bit = positions->slice++ * layer->derived[BF_DERIVED_MODULUS] + bf_reduce(layer, number);
	return true;
}

/* Starts an iteration over the bits that an add sets. */
static Positions
positions_of(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
			 uint8_t buffer[BF_INTEGER_KEY_SIZE])
{
	return (Positions){
		.layer = layer,
		.key = bf_decimal_key(filter, key->bytes, buffer),
		.printed = filter->family == BF_FAMILY_BYTEA,
	};
}

static bool
all_set(Positions positions, BfSource *source)
{
	const BfLayer *layer = positions.layer;

	for (uint64_t bit; next_position(&positions, &bit);)
	{
		uint8_t byte = source ? *source->read(source, layer, bit / 8, 1) : layer->data[bit / 8];

		if (!(byte >> (bit % 8) & 1))
			return false;
	}
	return true;
}

bool
bf_pybloom_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
					   BfSource *source)
{
	uint8_t buffer[BF_INTEGER_KEY_SIZE];
	Positions positions = positions_of(filter, layer, key, buffer);

	if (all_set(positions, source))
		return true;
	if (!positions.printed)
		return false;
	positions.printed = false;
	return all_set(positions, source);
}

bool
bf_pybloom_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return bf_pybloom_test_source(filter, layer, key, NULL);
}

bool
bf_pybloom_is_set(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	uint8_t buffer[BF_INTEGER_KEY_SIZE];

	return all_set(positions_of(filter, layer, key, buffer), NULL);
}

void
bf_pybloom_set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	uint8_t buffer[BF_INTEGER_KEY_SIZE];
	Positions positions = positions_of(filter, layer, key, buffer);

	for (uint64_t bit; next_position(&positions, &bit);)
		layer->data[bit / 8] |= 1U << (bit % 8);
}
