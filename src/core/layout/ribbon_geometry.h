/*
 * The layout of a static filter, which is a ribbon filter (Dillinger and Walzer).
 *
 * The array is a row of slots, each of which holds a few bits. A key's hash picks some of 64
 * adjacent slots, and also gives the key a fingerprint. The key is present if the exclusive or of
 * those slots equals its fingerprint. Building the filter means solving these equations for all of
 * its keys at once, which is why no key can be added later. A stranger's fingerprint has nothing to
 * do with its slots, so with c bits in a slot it matches with a chance of exactly 2^-c.
 *
 * A large system of such equations needs many spare slots, but one of a thousand needs only a few.
 * So the keys are divided into buckets of that size, and the array begins with a table that says
 * where each bucket's slots start. If a bucket's equations are not independent, it gets another
 * slot, and its new size gives all of its keys new equations.
 *
 * Bit j of every slot is called column j. Most error rates lie between two powers of 2, so the
 * first buckets are "wide" and the rest are "narrow", with one column less.
 *
 * The slots are stored in tiles of 16, with a 16-bit word for each column. A key's 64 slots then
 * lie within five adjacent tiles, which is 140 bytes at an error rate of 1e-4, and one vector
 * instruction handles 16 columns of a tile. docs/format.md specifies all of this.
 */
#ifndef BF_CORE_LAYOUT_RIBBON_GEOMETRY_H
#define BF_CORE_LAYOUT_RIBBON_GEOMETRY_H

#include "core/filter.h"

#define BF_RIBBON_WIDTH 64
#define BF_BUCKET_KEYS 1024
#define BF_TILE_SLOTS 16
#define BF_TILE_WORD_SIZE 2
#define BF_OFFSET_SIZE 4
#define BF_MAX_COLUMNS 60

/* 2^64 divided by the golden ratio. Multiplying by it spreads a number's bits upward. */
#define BF_RIBBON_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* What a static layer keeps in its general fields. Its `bits` cover the table and the tiles. */
#define bf_wide_columns(layer) ((layer)->hashes)
#define bf_wide_buckets(layer) ((layer)->variant)
#define bf_wide_tiles(layer) ((layer)->extra)
#define bf_bucket_count(layer) ((layer)->derived[0])
#define bf_slot_count(layer) ((layer)->derived[1])
/* From this offset in the array on, a kernel could read past its end. */
#define bf_first_offset_near_end(layer) ((layer)->derived[2])

/* The slots whose exclusive or must be a key's fingerprint. */
typedef struct BfEquation
{
	uint64_t start;        /* counted from the bucket's first slot */
	uint64_t coefficients; /* bit i is set if slot start + i takes part; bit 0 always is */
} BfEquation;

BF_INLINE uint64_t
bf_bucket_of(const BfLayer *layer, BfHash hash)
{
	return bf_multiply_high(hash.first, bf_bucket_count(layer));
}

BF_INLINE uint32_t
bf_bucket_columns(const BfLayer *layer, uint64_t bucket)
{
	return bf_wide_columns(layer) - (bucket >= bf_wide_buckets(layer));
}

BF_INLINE uint64_t
bf_column_mask(uint32_t columns)
{
	return (UINT64_C(1) << columns) - 1;
}

/* The key's equation in a bucket of this many slots, which must be at least BF_RIBBON_WIDTH. */
BF_INLINE BfEquation
bf_equation(BfHash hash, uint64_t slots)
{
	/*
	 * The seed must not enter in a linear way. Otherwise a few chosen keys could contradict each
	 * other at every size, and their bucket could never be solved.
	 */
	uint64_t seed = slots * BF_RIBBON_MULTIPLIER;
	unsigned __int128 product =
		(unsigned __int128) (hash.first ^ seed) * (hash.second ^ bf_rotate_left(seed, 32));
	uint64_t mixed = (uint64_t) product ^ (uint64_t) (product >> 64);

	/* Centering the slots on an even draw gives those at the two ends their fair share of keys. */
	uint64_t middle = bf_multiply_high(mixed, slots);
	uint64_t start = middle < BF_RIBBON_WIDTH / 2 ? 0 : middle - BF_RIBBON_WIDTH / 2;
	uint64_t last_start = slots - BF_RIBBON_WIDTH;

	return (BfEquation){start < last_start ? start : last_start, mixed * BF_RIBBON_MULTIPLIER | 1};
}

BF_INLINE uint64_t
bf_table_size(const BfLayer *layer)
{
	return (bf_bucket_count(layer) + 1) * BF_OFFSET_SIZE;
}

/* Where a tile starts in the array, if it belongs to a bucket with this many columns. */
BF_INLINE uint64_t
bf_tile_offset(const BfLayer *layer, uint64_t tile, uint32_t columns)
{
	/* All wide tiles come before a narrow one, and each of them has one word more. */
	uint64_t extra_words = (bf_wide_columns(layer) - columns) * bf_wide_tiles(layer);

	return bf_table_size(layer) + (tile * columns + extra_words) * BF_TILE_WORD_SIZE;
}

#endif
