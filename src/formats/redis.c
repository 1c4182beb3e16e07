/*
 * RedisBloom's filter and its dumps. A dump is a header, and the arrays in separate chunks. A
 * missing chunk would lose keys, so it is an error.
 *
 * An export must give back every field, so they are all kept. filter->variant holds the flags, and
 * filter->extra the header's expansion, which even a non-scaling filter has. A layer's `extra` is
 * its number of bits for each entry. If its `variant` is not 0, positions are taken modulo
 * 2^variant.
 */
#include "formats/redis.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "formats/format.h"
#include "formats/hashing.h"

#define FLAG_EXACT_SIZE 1 /* not rounded to a power of two; every filter since 2.2 */
#define FLAG_SIZED_IN_BITS 2
#define FLAG_64_BIT_HASH 4
#define FLAG_NON_SCALING 8
#define ALL_FLAGS 15

/* RedisBloom shortens these constants and stores what it computes from them, so we must too. */
#define LN2 0.693147180559945
#define LN2_SQUARED 0.480453013918201

#define SEED32 0x9747b28c
#define DEFAULT_EXPANSION 2
#define MAX_CREATED_RATE 0.25

#define HEADER_ITERATOR 1
#define MAX_CHUNK_SIZE (UINT64_C(16) * 1024 * 1024)

#define invalid(error, ...) bf_invalid(&bf_redis_format.kind, error, __VA_ARGS__)

/*
 * Austin Appleby's MurmurHash2 and MurmurHash64A, which RedisBloom uses. They give the results of a
 * little-endian machine everywhere.
 */
#define MURMUR2_MULTIPLIER32 UINT32_C(0x5bd1e995)
#define MURMUR2_MULTIPLIER64 UINT64_C(0xc6a4a7935bd1e995)

BF_INLINE uint32_t
murmur2_32(BfBytes input, uint32_t seed)
{
	const uint32_t multiplier = MURMUR2_MULTIPLIER32;
	uint32_t state = seed ^ (uint32_t) input.size;

	for (; input.size >= 4; input.size -= 4, input.data += 4)
	{
		uint32_t word = bf_load32(input.data) * multiplier;

		state = state * multiplier ^ (word ^ (word >> 24)) * multiplier;
	}
	if (input.size > 0)
		state = (state ^ (uint32_t) bf_load_partial(input.data, input.size)) * multiplier;
	state = (state ^ (state >> 13)) * multiplier;
	return state ^ (state >> 15);
}

BF_INLINE uint64_t
murmur2_64(BfBytes input, uint64_t seed)
{
	const uint64_t multiplier = MURMUR2_MULTIPLIER64;
	uint64_t state = seed ^ input.size * multiplier;

	for (; input.size >= 8; input.size -= 8, input.data += 8)
	{
		uint64_t word = bf_load64(input.data) * multiplier;

		state = (state ^ (word ^ (word >> 47)) * multiplier) * multiplier;
	}
	if (input.size > 0)
		state = (state ^ bf_load_partial(input.data, input.size)) * multiplier;
	state = (state ^ (state >> 47)) * multiplier;
	return state ^ (state >> 47);
}

typedef struct HeaderForm
{
	uint64_t prefix_size;
	uint64_t record_size;
	bool has_expansion;
	int capacity_size;
} HeaderForm;

/*
 * The header's forms since RedisBloom 2.2.1, in 2.2.0, and before that. Only the length of a header
 * tells which form it has.
 */
static const HeaderForm header_forms[] = {{20, 53, true, 8}, {20, 49, true, 4}, {16, 49, false, 4}};

/* RedisBloom stores no capacity or error rate for the whole filter, so we derive them. */
static void
summarize(BfFilter *filter)
{
	bool halves_first_rate =
		(filter->variant & (FLAG_EXACT_SIZE | FLAG_NON_SCALING)) == FLAG_EXACT_SIZE;
	double rate = filter->layers->error_rate;

	filter->capacity = filter->layers->capacity;
	filter->error_rate = halves_first_rate && rate < 0.5 ? 2 * rate : rate;
	filter->expansion = filter->variant & FLAG_NON_SCALING ? 0 : (uint32_t) filter->extra;
}

static bool
is_summarized(const BfFilter *filter)
{
	BfFilter expected = *filter;

	summarize(&expected);
	return filter->capacity == expected.capacity && filter->error_rate == expected.error_rate &&
		   filter->expansion == expected.expansion;
}

static bool
prepare_layer(const BfFilter *filter, BfLayer *layer, BfError *error)
{
	double entry_bits = bf_double_from_bits(layer->extra);

	if (!bf_check_counted_layer(filter, layer, error) ||
		!bf_check_consistent(filter, layer->bits % 8 == 0, error))
		return false;
	if (ceil(LN2 * entry_bits) != layer->hashes)
		return bf_invalid(filter->kind, error, "hash count %u does not fit %g bits for each entry",
						  (unsigned) layer->hashes, entry_bits);
	if (layer->variant > 63 || UINT64_C(1) << layer->variant > layer->bits)
		return bf_invalid(filter->kind, error, "a layer of %" PRIu64 " bits has a modulus of 2^%u",
						  layer->bits, (unsigned) layer->variant);

	bf_double_hash_prepare(layer, BF_SIGN_NONE,
						   layer->variant > 0 ? UINT64_C(1) << layer->variant : layer->bits);
	return true;
}

static bool
redis_prepare(BfFilter *filter, BfError *error)
{
	for (int i = 0; i < filter->layer_count; i++)
		if (!prepare_layer(filter, &filter->layers[i], error))
			return false;
	return bf_check_has_family(filter, error) &&
		   bf_check_range(filter, "layer count", filter->layer_count, 1, BF_MAX_LAYERS, error) &&
		   bf_check_range(filter, "flags", filter->variant, 0, ALL_FLAGS, error) &&
		   bf_check_range(filter, "expansion", filter->extra, 0, BF_MAX_EXPANSION, error) &&
		   bf_check_consistent(filter, is_summarized(filter), error);
}

static BfHash
redis_hash(const BfFilter *filter, BfBytes key)
{
	uint8_t buffer[BF_INTEGER_KEY_SIZE];
	BfBytes bytes = bf_decimal_key(filter, key, buffer);

	if (filter->variant & FLAG_64_BIT_HASH)
	{
		uint64_t start = murmur2_64(bytes, MURMUR2_MULTIPLIER64);

		return (BfHash){start, murmur2_64(bytes, start)};
	}

	uint32_t start = murmur2_32(bytes, SEED32);

	return (BfHash){start, murmur2_32(bytes, start)};
}

static bool
size_layer(const BfFilter *filter, double capacity, double error_rate, BfLayer *layer,
		   BfError *error)
{
	double entry_bits = -log(error_rate) / LN2_SQUARED;
	double bits = capacity * entry_bits;
	double exponent = 0;

	if (!(filter->variant & FLAG_EXACT_SIZE))
	{
		exponent = fmax(1, logb(bits) + 1);
		capacity += trunc(trunc(exp2(exponent) - bits) / entry_bits);
		bits = exp2(exponent);
	}
	bits = ceil(fmax(1, trunc(bits)) / 64) * 64;
	if (!bf_check_new_layer(filter, capacity, error_rate, bits, error))
		return false;

	*layer = (BfLayer){
		.bits = (uint64_t) bits,
		.capacity = (uint64_t) capacity,
		.error_rate = error_rate,
		.extra = bf_double_to_bits(entry_bits),
		.hashes = (uint32_t) ceil(LN2 * entry_bits),
		.variant = (uint32_t) exponent,
	};
	return true;
}

static BfFit
redis_check_fit(const BfFilter *filter, BfLayer *next, BfError *error)
{
	const BfLayer *newest = bf_newest_layer(filter);

	if (newest->count < newest->capacity)
		return BF_FITS;
	if (filter->expansion == 0 || filter->variant & FLAG_SIZED_IN_BITS)
		return bf_refuse_full(filter, error);

	/* Before 2.2, layer number j had the previous one's rate over 2^j. */
	int halvings = filter->variant & FLAG_EXACT_SIZE ? 1 : filter->layer_count + 1;

	return size_layer(filter, (double) newest->capacity * filter->expansion,
					  ldexp(newest->error_rate, -halvings), next, error)
			   ? BF_MUST_GROW
			   : BF_FULL;
}

static bool
redis_size(BfFilter *filter, const BfForeignRequest *request, BfError *error)
{
	bool scales = !request->sets_expansion || request->expansion != 0;
	double rate = fmin(request->error_rate, MAX_CREATED_RATE);

	filter->variant = FLAG_EXACT_SIZE | FLAG_64_BIT_HASH | (scales ? 0 : FLAG_NON_SCALING);
	filter->extra = request->expansion != 0 ? request->expansion : DEFAULT_EXPANSION;
	if (!size_layer(filter, (double) request->capacity, scales ? rate / 2 : rate, filter->layers,
					error))
		return false;
	summarize(filter);
	return true;
}

static bool
read_record(const BfFilter *filter, const HeaderForm *form, BfLayer *layer, BfReader *reader)
{
	uint64_t size = bf_read_little(reader, 8);
	uint64_t bits = bf_read_little(reader, 8);

	*layer = (BfLayer){.bits = size * 8, .count = bf_read_little(reader, 8)};
	layer->error_rate = bf_read_double(reader);
	layer->extra = bf_read_little(reader, 8);
	layer->hashes = bf_read_little(reader, 4);
	layer->capacity = bf_read_little(reader, form->capacity_size);
	layer->variant = bf_read_little(reader, 1);

	if (!bf_check_range(filter, "layer size", size, 1, BF_MAX_LAYER_BITS / 8, reader->error))
		return false;
	/* Before 2.2, a layer with a power of two for its modulus left its bit count at 0. */
	if (bits != layer->bits && (bits != 0 || layer->variant == 0))
		return bf_reject(reader, "a layer of %" PRIu64 " bytes claims %" PRIu64 " bits", size,
						 bits);
	return true;
}

static const HeaderForm *
find_header_form(size_t size, uint64_t layer_count)
{
	for (size_t i = 0; i < sizeof(header_forms) / sizeof(header_forms[0]); i++)
		if (size == header_forms[i].prefix_size + layer_count * header_forms[i].record_size)
			return &header_forms[i];
	return NULL;
}

static uint64_t
total_count(const BfFilter *filter)
{
	uint64_t total = 0;

	for (int i = 0; i < filter->layer_count; i++)
		total += filter->layers[i].count;
	return total;
}

static bool
redis_read(BfFilter *filter, BfReader *reader)
{
	uint64_t total = bf_read_little(reader, 8);
	uint64_t count = bf_read_little(reader, 4);
	const HeaderForm *form = find_header_form(reader->input.size, count);

	if (reader->failed ||
		!bf_check_range(filter, "layer count", count, 1, BF_MAX_LAYERS, reader->error))
		return false;
	if (form == NULL)
		return bf_reject(reader,
						 "header is truncated or has trailing bytes (%zu bytes for a layer count "
						 "of %" PRIu64 ")",
						 reader->input.size, count);

	filter->form = BF_FORM_UNLOADED;
	filter->layer_count = (int) count;
	filter->variant = bf_read_little(reader, 4);
	filter->extra = form->has_expansion ? bf_read_little(reader, 4) : DEFAULT_EXPANSION;
	for (int i = 0; i < filter->layer_count; i++)
		if (!read_record(filter, form, &filter->layers[i], reader))
			return false;
	if (total != total_count(filter))
		return bf_reject(reader, "item count is %" PRIu64 ", but the layers hold %" PRIu64, total,
						 total_count(filter));
	summarize(filter);
	return true;
}

static void
redis_write(const BfFilter *filter, BfWriter *writer)
{
	bf_write_little(writer, total_count(filter), 8);
	bf_write_little(writer, filter->layer_count, 4);
	bf_write_little(writer, filter->variant, 4);
	bf_write_little(writer, filter->extra, 4);
	for (int i = 0; i < filter->layer_count; i++)
	{
		const BfLayer *layer = &filter->layers[i];

		bf_write_little(writer, layer->bits / 8, 8);
		bf_write_little(writer, layer->bits, 8);
		bf_write_little(writer, layer->count, 8);
		bf_write_double(writer, layer->error_rate);
		bf_write_little(writer, layer->extra, 8);
		bf_write_little(writer, layer->hashes, 4);
		bf_write_little(writer, layer->capacity, 8);
		bf_write_little(writer, layer->variant, 1);
	}
}

const BfFormat bf_redis_format = {
	.kind =
		{
			.id = BF_KIND_REDIS,
			.name = "redis",
			.abilities = BF_CAN_ADD | BF_CAN_COMBINE | BF_CAN_PIPELINE | BF_COUNTS_KEYS |
						 BF_GROWS_BY_DEFAULT,
			.wide_integers = BF_WIDE_DECIMAL,
			.prepare = redis_prepare,
			.hash = redis_hash,
			.is_set = bf_double_hash_test,
			.check_fit = redis_check_fit,
			BF_DOUBLE_HASH_OPERATIONS,
		},
	.can_grow = true,
	.size = redis_size,
	.read = redis_read,
	.write = redis_write,
};

static int
compare_iterators(const void *a, const void *b)
{
	int64_t left = ((const BfRedisChunk *) a)->iterator;
	int64_t right = ((const BfRedisChunk *) b)->iterator;

	return (left > right) - (left < right);
}

static bool
hint_at_whole_dump(BfError *error)
{
	return bf_hint(error, "Pass each reply of BF.SCANDUMP once, from iterator 0 until it gives 0.");
}

static bool
report_gap(uint64_t start, uint64_t end, BfError *error)
{
	invalid(error, "a chunk is missing (none holds bytes %" PRIu64 " to %" PRIu64 ")", start,
			end - 1);
	return hint_at_whole_dump(error);
}

/* Checks that a chunk starts at `covered`, and does not run past its layer, ending at layer_end. */
static bool
check_chunk(const BfRedisChunk *chunk, uint64_t covered, uint64_t layer_end, BfError *error)
{
	uint64_t end = chunk->iterator - 1;

	if (chunk->bytes.size > end - covered)
		return invalid(error, "chunk %" PRId64 " of %zu bytes overlaps the one before it",
					   chunk->iterator, chunk->bytes.size);
	if (covered == layer_end)
		return invalid(error, "chunk %" PRId64 " is past the end of the last layer",
					   chunk->iterator);
	if (chunk->bytes.size < end - covered)
		return report_gap(covered, end - chunk->bytes.size, error);
	if (end > layer_end)
		return invalid(error, "chunk %" PRId64 " runs past the end of its layer", chunk->iterator);
	return true;
}

/* Checks that the data chunks, which are sorted, cover every byte of the arrays exactly once. */
static bool
check_coverage(const BfRedisChunk *chunks, size_t count, const BfFilter *filter, BfError *error)
{
	uint64_t covered = 0;
	uint64_t layer_end = 0;
	int next_layer = 0;

	for (size_t i = 0; i < count; i++)
	{
		if (covered == layer_end && next_layer < filter->layer_count)
			layer_end += bf_layer_size(filter, &filter->layers[next_layer++]);
		if (!check_chunk(&chunks[i], covered, layer_end, error))
			return false;
		covered += chunks[i].bytes.size;
	}
	return covered == bf_filter_data_size(filter) ||
		   report_gap(covered, bf_filter_data_size(filter), error);
}

static bool
check_iterators(const BfRedisChunk *chunks, size_t count, BfError *error)
{
	for (size_t i = 0; i < count; i++)
	{
		int64_t iterator = chunks[i].iterator;

		if (iterator < 0 || (iterator == 0 && chunks[i].bytes.size > 0))
		{
			invalid(error, "a chunk of data has the iterator %" PRId64, iterator);
			return bf_hint(error, "Pair each chunk with the iterator that came in the same reply.");
		}
		if (i > 0 && iterator == chunks[i - 1].iterator)
		{
			invalid(error, "chunk %" PRId64 " is repeated", iterator);
			return hint_at_whole_dump(error);
		}
	}
	return true;
}

bool
bf_redis_read_dump(BfRedisChunk *chunks, size_t count, BfFilter *filter, BfError *error)
{
	qsort(chunks, count, sizeof(*chunks), compare_iterators);
	if (!check_iterators(chunks, count, error))
		return false;

	size_t header = count > 0 && chunks[0].iterator == 0 ? 1 : 0;

	if (header == count || chunks[header].iterator != HEADER_ITERATOR)
	{
		invalid(error, "the header chunk, with iterator 1, is missing");
		return hint_at_whole_dump(error);
	}
	return bf_format_import(&bf_redis_format, chunks[header].bytes, filter, error) &&
		   check_coverage(chunks + header + 1, count - header - 1, filter, error);
}

void
bf_redis_fill_arrays(const BfRedisChunk *chunks, size_t count, const BfFilter *filter)
{
	BfWriter writer = {.output = filter->layers->data};

	for (size_t i = 0; i < count; i++)
		if (chunks[i].iterator > HEADER_ITERATOR)
			bf_write_bytes(&writer, chunks[i].bytes.data, chunks[i].bytes.size);
}

int64_t
bf_redis_write_chunk(const BfFilter *filter, int64_t iterator, BfWriter *writer)
{
	if (iterator == 0)
	{
		bf_redis_format.write(filter, writer);
		return HEADER_ITERATOR;
	}

	uint64_t offset = iterator - 1;

	for (int i = 0; i < filter->layer_count; i++)
	{
		const BfLayer *layer = &filter->layers[i];
		uint64_t layer_size = bf_layer_size(filter, layer);

		if (offset < layer_size)
		{
			uint64_t left = layer_size - offset;
			uint64_t size = left < MAX_CHUNK_SIZE ? left : MAX_CHUNK_SIZE;

			bf_write_bytes(writer, layer->data != NULL ? layer->data + offset : NULL, size);
			return iterator + (int64_t) size;
		}
		offset -= layer_size;
	}
	return 0;
}
