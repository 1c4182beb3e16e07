/*
 * What a named filter needs to know of the bit layout: each key belongs to one block of a layer,
 * and can be tested or set given that block alone. Blocks are in the order of their keys'
 * hash.first. The rest of src/named goes through this file, and does not know where bits lie.
 */
#ifndef BF_NAMED_LAYERS_BLOCK_H
#define BF_NAMED_LAYERS_BLOCK_H

#include "access/xlog.h"
#include "core/layout/lanes.h"
#include "named/layers/header.h"

StaticAssertDecl(BF_MAX_BLOCK_SIZE <= BF_PAGE_CAPACITY, "a block must fit in a page");

static inline uint64
bf_block_of_key(const BfLayer *layer, BfHash hash)
{
	return bf_locate_run(layer, hash).block;
}

/* Starts fetching the key's part of its block into the CPU's cache. */
static inline void
bf_block_prefetch_key(const BfLayer *layer, const uint8 *block, BfHash hash, bool all_bits)
{
	bf_block_prefetch(layer, block, bf_locate_run(layer, hash).offset, all_bits);
}

/*
 * Bits are only ever set, so a pin is usually enough to read them. But on a standby, recovery may
 * hold a buffer that it has not filled yet, and only the lock waits for that. And an expiring
 * filter clears a page when it uses it again.
 */
static inline bool
bf_probes_need_lock(const BfNamed *named)
{
	return RecoveryInProgress() || named->header.ttl > 0;
}

/* Returns the block of a page of that layer. An expiring filter's page must be locked. */
static inline const uint8 *
bf_block_of_page(const BfHeader *header, int layer, Buffer buffer)
{
	static const uint8 empty[BF_MAX_BLOCK_SIZE];
	Page page = BufferGetPage(buffer);

	if (header->ttl > 0 && *bf_page_stamp(page) != bf_layer_stamp(header, layer))
		return empty;
	return bf_page_block(page);
}

/* Copies one of a layer's blocks, and returns its size, which may be 0 if it is empty. */
static inline size_t
bf_block_copy(const BfNamed *named, int layer, uint64 index, BufferAccessStrategy strategy,
			  uint8 *block)
{
	if (named->header.placement.is_soiled && layer == named->header.current)
		return 0;
	return bf_page_copy_stamped(named->relation, named->header.first_page[layer] + index,
								bf_layer_stamp(&named->header, layer), strategy, block);
}

/* Adds a page of the current layer to the record, so that up to `keys` keys can be set in it. */
static inline BfEdit *
bf_block_edit(BfRecord *record, Buffer buffer, const BfHeader *header, int keys)
{
	const BfLayer *layer = bf_current_layer(header);
	BfEdit *edit = bf_record_edit(record, buffer, bf_block_size(layer));

	bf_edit_restamp(edit, bf_layer_stamp(header, header->current));
	/* A layer is at most half full, so at least half of a new key's bits are new. */
	bf_edit_expect_bits(edit, (size_t) keys * layer->hashes / 2);
	return edit;
}

static inline void
bf_block_edit_set_key(BfEdit *edit, const BfLayer *layer, BfHash hash)
{
	uint32 bits[BF_MAX_LANES];

	if (edit->as_image)
		bf_block_set(layer, edit->block, hash);
	else
	{
		bf_run_cells(layer, hash, bits);
		bf_edit_set_bits(edit, bits, (int) layer->hashes);
	}
}

#endif
