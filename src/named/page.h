/* Reading a named filter's pages, and changing them with WAL. */
#ifndef BF_PAGE_H
#define BF_PAGE_H

#include "access/generic_xlog.h"
#include "named/layout.h"
#include "storage/bufmgr.h"

#define BF_BLOCK_OFFSET 32

/* An edit that needs a longer record logs the whole page. */
#define BF_MAX_DELTA_SIZE 4096

/* A page that was never written is all zeros, and so reads as an empty block. */
static inline uint8 *
bf_page_block(Page page)
{
	return (uint8 *) page + BF_BLOCK_OFFSET;
}

/* The bytes in use; 0 for a page that was never written. */
static inline size_t
bf_page_block_size(Page page)
{
	return Max(((PageHeader) page)->pd_lower, BF_BLOCK_OFFSET) - BF_BLOCK_OFFSET;
}

void bf_page_init(Page page, size_t block_size);

/* Pins a page. `strategy` may be NULL. */
Buffer bf_page_pin(Relation relation, BlockNumber page, BufferAccessStrategy strategy);

/* Where a page's block was last seen, or NULL. Good only for prefetching into the CPU's cache. */
const uint8 *bf_page_guess_block(Relation relation, BlockNumber page);

/* Starts reading a page from disk, unless it is likely to be in a buffer. */
void bf_page_prefetch(Relation relation, BlockNumber page);

/* Copies the bytes that are in use, up to BF_MAX_BLOCK_SIZE, and says how many they are. */
size_t bf_page_copy(Relation relation, BlockNumber page, BufferAccessStrategy strategy,
					uint8 *block);

/* A change to one page. Between its begin and its finish, nothing may raise. */
typedef struct BfEdit
{
	Buffer buffer;
	uint8 *block;
	bool logged;
	bool as_image; /* the whole page is logged, so changes need not be noted */
	GenericXLogState *generic;
	int delta_size;
	char delta[BF_MAX_DELTA_SIZE];
} BfEdit;

/* The buffer is locked exclusively. Its block gets this size, which only a header's may change. */
void bf_edit_begin(BfEdit *edit, Relation relation, Buffer buffer, size_t block_size, bool logged);
void bf_edit_write(BfEdit *edit, size_t offset, const uint8 *bytes, size_t size);
/* Spares the work on a delta that this many keys would probably make too long. */
void bf_edit_expect_keys(BfEdit *edit, const BfLayer *layer, int count);
void bf_edit_set_key(BfEdit *edit, const BfLayer *layer, BfHash hash);
void bf_edit_finish(BfEdit *edit);

/* ORs a block into a page, and says whether that set a bit. With `dry_run`, it only says so. */
bool bf_page_unite(Relation relation, BlockNumber page, BfBytes block, bool dry_run);

/* Makes the transaction's commit wait until the WAL is safe as far as `lsn`. */
void bf_commit_after(Relation relation, XLogRecPtr lsn);

#endif
