/*
 * Where a key's cells are in a native filter. Values and named filters both have this layout. It
 * keeps all of a key's cells close together, so that a probe costs one TOAST slice or one page.
 *
 * A layer is a row of equal blocks, each small enough for one 8 kB page. The first half of a key's
 * hash picks a block, and an 8-byte word in it. The key's run starts at that word. A run consists
 * of `hashes` lanes of 128 bits, and the key owns one bit in each lane. A run that meets the end of
 * its block wraps to the block's start, so that every bit is equally likely to be set.
 *
 * Blocks are in the order of hash.first, so sorted hashes visit the blocks in order.
 * docs/dev/format.md has a worked example.
 */
#ifndef BF_CORE_LAYOUT_LANES_H
#define BF_CORE_LAYOUT_LANES_H

#include "core/filter.h"

#define BF_WORD_SIZE 8
#define BF_LANE_SIZE 16
#define BF_LANE_BITS 128
/* A layer does not store its blocks' size, but derives it from this, so this can never change. */
#define BF_MAX_BLOCK_WORDS 1020
#define BF_MAX_BLOCK_SIZE ((size_t) BF_MAX_BLOCK_WORDS * BF_WORD_SIZE)
#define BF_MAX_LANES 64
/* A draw is 64 bits of hash. Each of its bytes chooses the key's bit in one lane. */
#define BF_LANES_PER_DRAW 8
#define BF_DRAW_SIZE ((size_t) BF_LANES_PER_DRAW * BF_LANE_SIZE)
/*
 * A test looks at this many lanes first. In a half-full filter they reject 15 of 16 absent keys,
 * which makes the branch on their result easy to predict.
 */
#define BF_FIRST_LANES 4

/*
 * The seed must not be 0, because MurmurHash3 would then hash the empty key to zero. Nor may it be
 * the length of a short key, because the two halves of that key's hash would be related.
 */
#define BF_HASH_SEED 0x626c6f6dU

/* What a layer in this layout keeps in layer->derived. */
enum
{
	BF_DERIVED_BLOCKS,
	BF_DERIVED_BLOCK_WORDS,
	BF_DERIVED_FIRST_WRAP, /* where runs begin to wrap, as a fraction of a block, rounded down */
};

typedef struct BfRun
{
	uint64_t block;
	uint32_t offset; /* in bytes, from the block's start */
} BfRun;

static inline uint64_t
bf_block_count(const BfLayer *layer)
{
	return layer->derived[BF_DERIVED_BLOCKS];
}

/* The size of a block, in bytes. */
static inline uint32_t
bf_block_size(const BfLayer *layer)
{
	return (uint32_t) layer->derived[BF_DERIVED_BLOCK_WORDS] * BF_WORD_SIZE;
}

/* The size of a run, in bytes. It is never more than half a block. */
static inline uint32_t
bf_run_size(const BfLayer *layer)
{
	return layer->hashes * BF_LANE_SIZE;
}

BF_INLINE BfHash
bf_native_hash(BfBytes key)
{
	return bf_murmur3(key, BF_HASH_SEED);
}

BF_INLINE BfRun
bf_locate_run(const BfLayer *layer, BfHash hash)
{
	uint64_t blocks = bf_block_count(layer);
	uint64_t word = bf_multiply_high(hash.first * blocks, layer->derived[BF_DERIVED_BLOCK_WORDS]);

	return (BfRun){bf_multiply_high(hash.first, blocks), (uint32_t) word * BF_WORD_SIZE};
}

/* The low 7 bits of byte i of draw d say which bit the key owns in lane 8 d + i. */
BF_INLINE uint64_t
bf_lane_draw(BfHash hash, uint32_t draw)
{
	return draw == 0 ? hash.second : bf_avalanche(hash.second + draw * (hash.first | 1));
}

/* Lists the key's `hashes` cells, numbered from the start of its block. */
BF_INLINE void
bf_run_cells(const BfLayer *layer, BfHash hash, uint32_t *cells)
{
	uint32_t block_cells = bf_block_size(layer) * 8;
	uint32_t lanes = layer->hashes;
	uint32_t lane_start = bf_locate_run(layer, hash).offset * 8;

	for (uint32_t lane = 0; lane < lanes;)
	{
		uint64_t draw = bf_lane_draw(hash, lane / BF_LANES_PER_DRAW);
		uint32_t end = lanes - lane < BF_LANES_PER_DRAW ? lanes : lane + BF_LANES_PER_DRAW;

		for (; lane < end; lane++, draw >>= 8, lane_start += BF_LANE_BITS)
			cells[lane] = lane_start + (uint32_t) (draw % BF_LANE_BITS);
	}
	if (lane_start > block_cells)
		for (uint32_t lane = 0; lane < lanes; lane++)
			cells[lane] -= cells[lane] >= block_cells ? block_cells : 0;
}

/*
 * A named filter holds only the one block that it has locked, so these take the key's own block.
 * They run the same code as the operations on whole layers below.
 */
bool bf_block_test(const BfLayer *layer, const uint8_t *block, BfHash hash);
void bf_block_test_many(const BfLayer *layer, const uint8_t *block, const BfHash *hashes, int count,
						bool *found);
void bf_block_set(const BfLayer *layer, uint8_t *block, BfHash hash);

BF_INLINE void
bf_block_prefetch(const BfLayer *layer, const uint8_t *block, uint32_t offset, bool all_cells)
{
	/* Few runs wrap, so we do not fetch the part of one that lies at the start of the block. */
	bf_prefetch_bytes(block + offset,
					  all_cells ? bf_run_size(layer) : BF_FIRST_LANES * BF_LANE_SIZE);
}

/* Checks a layer's bits and hashes, and works out its blocks. */
bool bf_lanes_prepare(BfLayer *layer, BfError *error);

/* The BfKind operations for whole layers in this layout. */
BfHash bf_lanes_hash(const BfFilter *filter, BfBytes key);
bool bf_lanes_contains(const BfFilter *filter, BfBytes key);
bool bf_lanes_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key);
bool bf_lanes_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
						  BfSource *source);
void bf_lanes_set(const BfFilter *filter, BfLayer *layer, const BfKey *key);
BfStep bf_lanes_choose_step(const BfFilter *filter, BfWork work);
void bf_lanes_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells);

#endif
