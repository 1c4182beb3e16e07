/*
 * Tests keys in the ribbon layout, and checks its table of offsets.
 *
 * The table is part of the array, so it is not checked with the header. Whoever loads an array
 * checks all of the table, and a probe by slices checks the two offsets that it reads. A probe in
 * memory still never leaves the array, whatever the table holds.
 */
#include "core/layout/ribbon.h"

#include "core/cpu.h"
#include "core/layout/geometry.h"

#include <inttypes.h>

#ifdef BF_HAVE_AVX2
#include <immintrin.h>
#endif

/* A key's slots lie in this many tiles, or in one less if they start at the edge of a tile. */
#define WINDOW_TILES 5
/* A kernel reads whole vectors, and so up to this many bytes past the last tile. */
#define MAX_OVERREAD 30

/* The tiles that hold a key's slots. */
typedef struct Window
{
	uint64_t offset; /* of the first tile, in the array */
	uint64_t coefficients;
	uint32_t shift; /* how many slots of the first tile come before the key's */
	uint32_t columns;
} Window;

bool
bf_ribbon_prepare(BfLayer *layer, BfError *error)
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

bool
bf_ribbon_check_table(const BfFilter *filter, BfError *error)
{
	const BfLayer *layer = filter->layers;

	for (uint64_t bucket = 0; bucket < bf_bucket_count(layer); bucket++)
		if (!are_offsets_valid(layer, bucket, layer->data + bucket * BF_OFFSET_SIZE))
			return bf_fail(error, BF_BAD_DATA, "the offsets of bucket %" PRIu64 " are out of range",
						   bucket);
	return true;
}

BF_INLINE Window
window_at(const BfLayer *layer, BfHash hash, uint64_t bucket, const uint8_t *offsets)
{
	uint32_t begin = bf_load32(offsets);
	BfEquation equation = bf_equation(hash, bf_load32(offsets + BF_OFFSET_SIZE) - begin);
	uint64_t slot = begin + equation.start;
	uint32_t columns = bf_bucket_columns(layer, bucket);

	return (Window){bf_tile_offset(layer, slot / BF_TILE_SLOTS, columns), equation.coefficients,
					slot % BF_TILE_SLOTS, columns};
}

BF_INLINE Window
find_window(const BfLayer *layer, BfHash hash)
{
	uint64_t bucket = bf_bucket_of(layer, hash);

	return window_at(layer, hash, bucket, layer->data + bucket * BF_OFFSET_SIZE);
}

BF_INLINE size_t
tile_size(Window window)
{
	return (size_t) window.columns * BF_TILE_WORD_SIZE;
}

/* The size of the tiles that really hold one of the key's slots. */
static size_t
needed_size(Window window)
{
	return (WINDOW_TILES - (window.shift == 0)) * tile_size(window);
}

/* The coefficients for the first four tiles, 16 bits for each, and those for the fifth. */
BF_INLINE uint64_t
first_coefficients(Window window)
{
	return window.coefficients << window.shift;
}

BF_INLINE uint64_t
last_coefficients(Window window)
{
	return window.coefficients >> 1 >> (63 - window.shift);
}

/*
 * The kernels. Each masks the five tiles with their coefficients, and takes the exclusive or of the
 * results. The parity of word j is then bit j of the exclusive or of the key's slots.
 */

#define EVERY_WORD UINT64_C(0x0001000100010001)
/* Multiplying by this moves bits 0, 16, 32 and 48 to bits 48 to 51. */
#define GATHER_WORDS UINT64_C(0x0001000200040008)

BF_INLINE bool
matches_scalar(const uint8_t *tiles, Window window, uint64_t fingerprint)
{
	uint64_t masks[WINDOW_TILES];
	uint64_t found = 0;

#pragma GCC unroll 4
	for (int i = 0; i < WINDOW_TILES - 1; i++)
		masks[i] = (uint16_t) (first_coefficients(window) >> (BF_TILE_SLOTS * i)) * EVERY_WORD;
	masks[WINDOW_TILES - 1] = last_coefficients(window) * EVERY_WORD;

	for (size_t column = 0; column < window.columns; column += 4)
	{
		uint64_t sum = 0;

#pragma GCC unroll 5
		for (size_t i = 0; i < WINDOW_TILES; i++)
			sum ^= masks[i] & bf_load64(tiles + i * tile_size(window) + column * BF_TILE_WORD_SIZE);
		sum ^= sum >> 8;
		sum ^= sum >> 4;
		sum ^= sum >> 2;
		sum ^= sum >> 1;
		found |= (sum & EVERY_WORD) * GATHER_WORDS >> 48 << column;
	}
	return ((found ^ fingerprint) & bf_column_mask(window.columns)) == 0;
}

#ifdef BF_HAVE_AVX2
/* Returns 16 columns of the exclusive or of the key's slots. */
BF_AVX2 BF_INLINE uint64_t
sum_columns_avx2(const uint8_t *words, Window window)
{
	__m256i first = _mm256_set1_epi64x((long long) first_coefficients(window));
	__m256i sum = _mm256_and_si256(
		_mm256_set1_epi16((short) last_coefficients(window)),
		_mm256_loadu_si256((const __m256i *) (words + (WINDOW_TILES - 1) * tile_size(window))));

#pragma GCC unroll 4
	for (size_t i = 0; i < WINDOW_TILES - 1; i++)
	{
		/* This copies bytes 2i and 2i + 1 to every word. */
		__m256i mask = _mm256_shuffle_epi8(first, _mm256_set1_epi16((short) (0x0100 + 0x0202 * i)));
		__m256i tile = _mm256_loadu_si256((const __m256i *) (words + i * tile_size(window)));

		sum = _mm256_xor_si256(sum, _mm256_and_si256(mask, tile));
	}

	/* Fold each word's parity into its sign, and collect the signs. */
	sum = _mm256_xor_si256(sum, _mm256_slli_epi16(sum, 8));
	sum = _mm256_xor_si256(sum, _mm256_slli_epi16(sum, 4));
	sum = _mm256_xor_si256(sum, _mm256_slli_epi16(sum, 2));
	sum = _mm256_xor_si256(sum, _mm256_slli_epi16(sum, 1));
	return (uint32_t) _mm_movemask_epi8(
		_mm_packs_epi16(_mm256_castsi256_si128(sum), _mm256_extracti128_si256(sum, 1)));
}

BF_AVX2 BF_INLINE bool
matches_avx2(const uint8_t *tiles, Window window, uint64_t fingerprint)
{
	uint64_t found = sum_columns_avx2(tiles, window);

	for (size_t column = 16; __builtin_expect(column < window.columns, false); column += 16)
		found |= sum_columns_avx2(tiles + column * BF_TILE_WORD_SIZE, window) << column;
	return _bzhi_u64(found ^ fingerprint, window.columns) == 0;
}
#endif

/* Tests tiles that are not followed by all the memory that a kernel reads. */
static bool
copy_matches(const uint8_t *tiles, Window window, uint64_t fingerprint)
{
	uint8_t copy[WINDOW_TILES * BF_MAX_COLUMNS * BF_TILE_WORD_SIZE + MAX_OVERREAD];

	memcpy(copy, tiles, needed_size(window));
	memset(copy + needed_size(window), 0,
		   WINDOW_TILES * tile_size(window) + MAX_OVERREAD - needed_size(window));
	return matches_scalar(copy, window, fingerprint);
}

BF_INLINE bool
is_near_end(const BfLayer *layer, Window window)
{
	return __builtin_expect(
		window.offset + WINDOW_TILES * tile_size(window) + MAX_OVERREAD > layer->bits / 8, false);
}

static __attribute__((noinline)) bool
test_near_end(const BfLayer *layer, BfHash hash)
{
	Window window = find_window(layer, hash);

	/* Only a table that nobody checked can point past the end, and "maybe" loses no key. */
	return window.offset + needed_size(window) > layer->bits / 8 ||
		   copy_matches(layer->data + window.offset, window, hash.second);
}

BF_INLINE void
prefetch_window(const BfLayer *layer, Window window)
{
	bf_prefetch_bytes(layer->data + window.offset, WINDOW_TILES * tile_size(window));
}

#define DEFINE_TESTS(TARGET, kernel)                                                               \
	TARGET BF_INLINE bool test_inline_##kernel(const BfLayer *layer, BfHash hash)                  \
	{                                                                                              \
		Window window = find_window(layer, hash);                                                  \
		return is_near_end(layer, window)                                                          \
				   ? test_near_end(layer, hash)                                                    \
				   : matches_##kernel(layer->data + window.offset, window, hash.second);           \
	}                                                                                              \
	TARGET static bool test_##kernel(const BfLayer *layer, BfHash hash)                            \
	{                                                                                              \
		return test_inline_##kernel(layer, hash);                                                  \
	}                                                                                              \
	TARGET static bool step_##kernel(const BfFilter *filter, BfHash due, BfHash coming)            \
	{                                                                                              \
		prefetch_window(filter->layers, find_window(filter->layers, coming));                      \
		return test_inline_##kernel(filter->layers, due);                                          \
	}

DEFINE_TESTS(, scalar)
#ifdef BF_HAVE_AVX2
DEFINE_TESTS(BF_AVX2, avx2)
#endif

bool
bf_ribbon_contains(const BfFilter *filter, BfBytes key)
{
	return BF_KERNEL(test, filter->layers, bf_native_hash(key));
}

bool
bf_ribbon_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return BF_KERNEL(test, layer, key->hash);
}

bool
bf_ribbon_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
					  BfSource *source)
{
	uint64_t bucket = bf_bucket_of(layer, key->hash);
	const uint8_t *offsets =
		source->read(source, layer, bucket * BF_OFFSET_SIZE, (size_t) 2 * BF_OFFSET_SIZE);

	if (!are_offsets_valid(layer, bucket, offsets))
	{
		source->is_damaged = true;
		return true;
	}

	Window window = window_at(layer, key->hash, bucket, offsets);

	return copy_matches(source->read(source, layer, window.offset, needed_size(window)), window,
						key->hash.second);
}

void
bf_ribbon_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells)
{
	prefetch_window(layer, find_window(layer, hash));
}

BfStep
bf_ribbon_choose_step(const BfFilter *filter, BfWork work)
{
#ifdef BF_HAVE_AVX2
	if (bf_use_avx2)
		return step_avx2;
#endif
	return step_scalar;
}
