/*
 * The static kind: checks a filter's parameters and its table of offsets, and finds a key's slots
 * through that table. static_builder.c makes such filters.
 *
 * The table is part of the array, so it is not checked with the header. Whoever loads an array
 * checks all of the table, and a probe by slices checks the two offsets that it reads. A probe in
 * memory still never leaves the array, whatever the table holds.
 */
#include "core/kinds/static.h"

#include <inttypes.h>
#include <math.h>

#include "core/encoding.h"
#include "core/layout/ribbon.h"

/* Every key has at least one bit, so a higher rate is served with this one. */
#define HIGHEST_RATE 0.5

/* Checks that the layer's size suits its buckets and columns, and works out its slots. */
static bool
prepare_slots(BfLayer *layer, BfError *error)
{
	uint64_t wide_buckets = bf_wide_buckets(layer);
	uint64_t narrow_buckets = bf_bucket_count(layer) - wide_buckets;
	uint64_t wide_tiles = bf_wide_tiles(layer);
	uint64_t narrow_start = bf_tile_offset(layer, wide_tiles, bf_wide_columns(layer));
	uint64_t narrow_tile_size = (uint64_t) (bf_wide_columns(layer) - 1) * BF_TILE_WORD_SIZE;
	uint64_t narrow_tiles = narrow_buckets > 0 && layer->bits / 8 > narrow_start
								? (layer->bits / 8 - narrow_start) / narrow_tile_size
								: 0;

	bf_slot_count(layer) = (wide_tiles + narrow_tiles) * BF_TILE_SLOTS;
	if (wide_tiles > UINT32_MAX || bf_slot_count(layer) > UINT32_MAX ||
		layer->bits != 8 * (narrow_start + narrow_tiles * narrow_tile_size) ||
		wide_tiles * BF_TILE_SLOTS < wide_buckets * BF_RIBBON_WIDTH ||
		narrow_tiles * BF_TILE_SLOTS < narrow_buckets * BF_RIBBON_WIDTH ||
		bf_slot_count(layer) < layer->count)
		return bf_fail(error, BF_BAD_DATA,
					   "%" PRIu64 " bits do not make the table and tiles of %" PRIu64 " keys",
					   layer->bits, layer->count);

	uint64_t reach =
		(uint64_t) BF_WINDOW_TILES * bf_wide_columns(layer) * BF_TILE_WORD_SIZE + BF_MAX_OVERREAD;

	bf_first_offset_near_end(layer) = layer->bits / 8 > reach ? layer->bits / 8 - reach : 0;
	return true;
}

/* Whether a bucket's two offsets give it enough slots, all in tiles of its own width. */
static bool
are_offsets_valid(const BfLayer *layer, uint64_t bucket, const uint8_t *offsets)
{
	uint64_t begin = bf_load32(offsets);
	uint64_t end = bf_load32(offsets + BF_OFFSET_SIZE);
	uint64_t wide_slots = bf_wide_tiles(layer) * BF_TILE_SLOTS;
	bool is_wide = bucket < bf_wide_buckets(layer);

	/* The buckets of this width must fill their slots exactly. */
	uint64_t first_bucket = is_wide ? 0 : bf_wide_buckets(layer);
	uint64_t end_bucket = is_wide ? bf_wide_buckets(layer) : bf_bucket_count(layer);
	uint64_t first_slot = is_wide ? 0 : wide_slots;
	uint64_t end_slot = is_wide ? wide_slots : bf_slot_count(layer);

	return begin + BF_RIBBON_WIDTH <= end &&
		   (bucket == first_bucket ? begin == first_slot : begin > first_slot) &&
		   (bucket + 1 == end_bucket ? end == end_slot : end < end_slot);
}

static bool
check_table(const BfFilter *filter, BfError *error)
{
	const BfLayer *layer = filter->layers;

	for (uint64_t bucket = 0; bucket < bf_bucket_count(layer); bucket++)
		if (!are_offsets_valid(layer, bucket, layer->data + bucket * BF_OFFSET_SIZE))
			return bf_fail(error, BF_BAD_DATA, "the offsets of bucket %" PRIu64 " are out of range",
						   bucket);
	return true;
}

BF_INLINE BfWindow
window_at(const BfLayer *layer, BfHash hash, uint64_t bucket, const uint8_t *offsets)
{
	uint32_t begin = bf_load32(offsets);
	BfEquation equation = bf_equation(hash, bf_load32(offsets + BF_OFFSET_SIZE) - begin);
	uint64_t slot = begin + equation.start;
	uint32_t columns = bf_bucket_columns(layer, bucket);

	return (BfWindow){bf_tile_offset(layer, slot / BF_TILE_SLOTS, columns), equation.coefficients,
					  slot % BF_TILE_SLOTS, columns};
}

BF_INLINE BfWindow
find_window(const BfLayer *layer, BfHash hash)
{
	uint64_t bucket = bf_bucket_of(layer, hash);

	return window_at(layer, hash, bucket, layer->data + bucket * BF_OFFSET_SIZE);
}

/* The size of the tiles that really hold one of the key's slots. */
static size_t
needed_size(BfWindow window)
{
	return (BF_WINDOW_TILES - (window.shift == 0)) * bf_tile_size(window);
}

/* Tests tiles that are not followed by all the memory that a kernel reads. */
static bool
copy_matches(const uint8_t *tiles, BfWindow window, uint64_t fingerprint)
{
	uint8_t copy[(size_t) BF_WINDOW_TILES * BF_MAX_COLUMNS * BF_TILE_WORD_SIZE + BF_MAX_OVERREAD];
	size_t size = needed_size(window);

	memcpy(copy, tiles, size);
	memset(copy + size, 0, BF_WINDOW_TILES * bf_tile_size(window) + BF_MAX_OVERREAD - size);
	return bf_window_matches_scalar(copy, window, fingerprint);
}

BF_INLINE bool
is_near_end(const BfLayer *layer, BfWindow window)
{
	return __builtin_expect(window.offset >= bf_first_offset_near_end(layer), false);
}

/* The window comes in pieces, so that the callers' fast paths need not put it in memory. */
static __attribute__((noinline)) bool
test_near_end(const BfLayer *layer, uint64_t offset, uint64_t coefficients, uint32_t shift,
			  uint32_t columns, uint64_t fingerprint)
{
	BfWindow window = {offset, coefficients, shift, columns};

	/* Only a table that nobody checked can point past the end, and "maybe" loses no key. */
	return offset + needed_size(window) > layer->bits / 8 ||
		   copy_matches(layer->data + offset, window, fingerprint);
}

BF_INLINE void
prefetch_window(const BfLayer *layer, BfWindow window)
{
	const uint8_t *tiles = layer->data + window.offset;
	size_t size = BF_WINDOW_TILES * bf_tile_size(window);

	/* Up to 16 columns, these four are at most a cache line apart, and span all that is read. */
	if (__builtin_expect(window.columns > BF_VECTOR_COLUMNS, false))
		bf_prefetch_bytes(tiles, size);
	else
	{
		bf_prefetch(tiles);
		bf_prefetch(tiles + 2 * bf_tile_size(window));
		bf_prefetch(tiles + 4 * bf_tile_size(window));
		bf_prefetch(tiles + 4 * bf_tile_size(window) + BF_MAX_OVERREAD + 1);
	}
}

/*
 * Finding a window takes as long as testing it, so the pipeline finds it only once, and keeps each
 * key's window in place of its hash. The first half is the coefficients, and the second has these
 * fields, above the bits of the fingerprint.
 */
#define MAX_PACKED_COLUMNS 30
#define PACKED_NARROW_AT 30
#define PACKED_SHIFT_AT 31
#define PACKED_OFFSET_AT 35

_Static_assert(BF_MAX_VALUE_SIZE >> (64 - PACKED_OFFSET_AT) == 0, "any offset in a value fits");

BF_INLINE BfHash
pack(const BfLayer *layer, BfWindow window, BfHash hash)
{
	uint64_t is_narrow = bf_wide_columns(layer) - window.columns;

	return (BfHash){window.coefficients, window.offset << PACKED_OFFSET_AT |
											 (uint64_t) window.shift << PACKED_SHIFT_AT |
											 is_narrow << PACKED_NARROW_AT |
											 (hash.second & bf_column_mask(MAX_PACKED_COLUMNS))};
}

BF_INLINE BfWindow
unpack(const BfLayer *layer, BfHash packed)
{
	return (BfWindow){packed.second >> PACKED_OFFSET_AT, packed.first,
					  (packed.second >> PACKED_SHIFT_AT) % BF_TILE_SLOTS,
					  bf_wide_columns(layer) - (packed.second >> PACKED_NARROW_AT & 1)};
}

BF_INLINE BfHash
locate(const BfLayer *layer, BfHash due, BfHash coming)
{
	BfWindow window = find_window(layer, due);

	bf_prefetch(layer->data + bf_bucket_of(layer, coming) * BF_OFFSET_SIZE);
	prefetch_window(layer, window);
	return pack(layer, window, due);
}

/* The compiler drops the kernel's loop if it knows that the columns fit in one vector. */
BF_INLINE BfWindow
in_one_vector(BfWindow window)
{
	if (window.columns > BF_VECTOR_COLUMNS)
		__builtin_unreachable();
	return window;
}

/* Defines the functions that are compiled once for each kernel. */
/* NOLINTBEGIN(bugprone-macro-parentheses): an attribute cannot be put in parentheses */
#define DEFINE_TESTS(TARGET, kernel)                                                               \
	TARGET BF_INLINE bool test_window_##kernel(const BfLayer *layer, BfWindow window,              \
											   uint64_t fingerprint)                               \
	{                                                                                              \
		if (is_near_end(layer, window))                                                            \
			return test_near_end(layer, window.offset, window.coefficients, window.shift,          \
								 window.columns, fingerprint);                                     \
		return bf_window_matches_##kernel(layer->data + window.offset, window, fingerprint);       \
	}                                                                                              \
	TARGET static bool test_##kernel(const BfLayer *layer, BfHash hash)                            \
	{                                                                                              \
		return test_window_##kernel(layer, find_window(layer, hash), hash.second);                 \
	}                                                                                              \
	TARGET static BfHash locate_##kernel(const BfFilter *filter, BfHash due, BfHash coming)        \
	{                                                                                              \
		return locate(filter->layers, due, coming);                                                \
	}                                                                                              \
	TARGET static bool step_##kernel(const BfFilter *filter, BfHash due, BfHash coming)            \
	{                                                                                              \
		return test_window_##kernel(filter->layers, unpack(filter->layers, due), due.second);      \
	}                                                                                              \
	TARGET static bool short_step_##kernel(const BfFilter *filter, BfHash due, BfHash coming)      \
	{                                                                                              \
		return test_window_##kernel(filter->layers, in_one_vector(unpack(filter->layers, due)),    \
									due.second);                                                   \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_TESTS(, scalar)
BF_IF_AVX2(DEFINE_TESTS(BF_AVX2, avx2))

static bool
contains(const BfFilter *filter, BfBytes key)
{
	return BF_KERNEL(test, filter->layers, bf_native_hash(key));
}

static bool
test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return BF_KERNEL(test, layer, key->hash);
}

static bool
test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key, BfSource *source)
{
	uint64_t bucket = bf_bucket_of(layer, key->hash);
	const uint8_t *offsets =
		source->read(source, layer, bucket * BF_OFFSET_SIZE, (size_t) 2 * BF_OFFSET_SIZE);

	if (!are_offsets_valid(layer, bucket, offsets))
	{
		source->is_damaged = true;
		return true;
	}

	BfWindow window = window_at(layer, key->hash, bucket, offsets);

	return copy_matches(source->read(source, layer, window.offset, needed_size(window)), window,
						key->hash.second);
}

static void
prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells)
{
	prefetch_window(layer, find_window(layer, hash));
}

static BfLocate
choose_locate(const BfFilter *filter)
{
	return bf_wide_columns(filter->layers) <= MAX_PACKED_COLUMNS ? BF_KERNEL_ADDRESS(locate) : NULL;
}

static BfStep
choose_step(const BfFilter *filter, BfWork work)
{
	/* The usual error rates need only one vector, and so get a step without a loop. */
	if (bf_wide_columns(filter->layers) <= BF_VECTOR_COLUMNS)
		return BF_KERNEL_ADDRESS(short_step);
	return bf_wide_columns(filter->layers) <= MAX_PACKED_COLUMNS ? BF_KERNEL_ADDRESS(step) : NULL;
}

/*
 * Write the rate as f * 2^-r, with f from 1/2 to just below 1. A narrow bucket has r columns and
 * the rate 2^-r, and a wide one has half of that rate. So a fraction of 2 - 2f of the buckets must
 * be wide.
 */
static BfLayer
layer_for(uint64_t keys, double error_rate)
{
	int exponent;
	double fraction = frexp(fmin(error_rate, HIGHEST_RATE), &exponent);
	BfLayer layer = {.capacity = keys, .count = keys, .error_rate = error_rate};

	/* That part is exact as a multiple of 2^-52, so nothing but the last step rounds. */
	uint64_t whole = UINT64_C(1) << 52;
	unsigned __int128 wide_part = (uint64_t) ((2 - 2 * fraction) * (double) whole);

	bf_bucket_count(&layer) = (keys + BF_BUCKET_KEYS - 1) / BF_BUCKET_KEYS;
	bf_wide_columns(&layer) = (uint32_t) (1 - exponent);
	bf_wide_buckets(&layer) =
		(uint32_t) ((wide_part * bf_bucket_count(&layer) + whole - 1) / whole);
	return layer;
}

void
bf_static_init(BfFilter *filter, uint64_t keys, double error_rate)
{
	*filter = (BfFilter){.kind = &bf_static_kind,
						 .capacity = keys,
						 .error_rate = error_rate,
						 .form = BF_FORM_UNLOADED,
						 .layer_count = 1,
						 .layers = filter->layers};
	filter->layers[0] = layer_for(keys, error_rate);
}

double
bf_static_least_size(double keys, double error_rate)
{
	return keys * -log2(fmin(error_rate, HIGHEST_RATE)) / 8;
}

/*
 * The number of keys and the error rate decide how many buckets and columns there are, so a header
 * that says anything else is refused.
 */
static bool
prepare(BfFilter *filter, BfError *error)
{
	if (filter->capacity < 1 || filter->capacity > UINT32_MAX ||
		filter->error_rate < BF_MIN_ERROR_RATE)
		return bf_fail(error, BF_BAD_DATA, "capacity %" PRIu64 " or error rate %g is out of range",
					   filter->capacity, filter->error_rate);
	if (filter->form == BF_FORM_EMPTY)
		return bf_fail(error, BF_BAD_DATA, "a static filter cannot be empty");
	if (filter->expansion != 0 || filter->variant != 0 || filter->extra != 0)
		return bf_fail(error, BF_BAD_DATA, "a reserved field is not zero");

	BfLayer *layer = filter->layers;
	BfLayer expected = layer_for(filter->capacity, filter->error_rate);

	if (filter->layer_count != 1 || layer->capacity != expected.capacity ||
		layer->count != expected.count || layer->error_rate != expected.error_rate ||
		bf_wide_columns(layer) != bf_wide_columns(&expected) ||
		bf_wide_buckets(layer) != bf_wide_buckets(&expected))
		return bf_fail(error, BF_BAD_DATA, "the layers do not match the header of a static filter");
	bf_bucket_count(layer) = bf_bucket_count(&expected);
	return prepare_slots(layer, error);
}

/* An absent key matches a bucket of c columns with chance 2^-c, whichever bits are set. */
static double
current_rate(const BfLayer *layer, uint64_t set_cells)
{
	double wide_part = bf_wide_buckets(layer) / (double) bf_bucket_count(layer);

	return ldexp(2 - wide_part, -(int) bf_wide_columns(layer));
}

const BfKind bf_static_kind = {
	.id = BF_KIND_STATIC,
	.name = "static",
	.abilities = BF_CAN_PIPELINE | BF_STORES_FAMILY_DETAIL | BF_HAS_EXACT_COUNT,
	.refusal_hint = "A static filter cannot be changed. Build a new one from all of the keys with "
					"bf_static_agg, or use bf_agg for a filter that can be changed.",
	.cell_bits = 1,
	.prepare = prepare,
	.check_cells = check_table,
	.hash = bf_lanes_hash,
	.test = test,
	.test_source = test_source,
	.count_set = bf_bits_count,
	.current_rate = current_rate,
	.prefetch = prefetch,
	.contains = contains,
	.choose_locate = choose_locate,
	.choose_step = choose_step,
};
