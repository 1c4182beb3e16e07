/*
 * Reading pages, and changing them with WAL. This module knows nothing of filters: a page holds one
 * block of bytes, after PostgreSQL's page header.
 *
 * Changes are logged as generic WAL records, which recovery can replay without this library.
 */
#ifndef BF_PAGES_PAGE_H
#define BF_PAGES_PAGE_H

#include "access/generic_xlog.h"
#include "core/bytes.h"
#include "storage/bufmgr.h"

#define BF_BLOCK_OFFSET 32
#define BF_PAGE_CAPACITY ((size_t) 8192 - BF_BLOCK_OFFSET)

#define BF_PAGES_PER_RECORD MAX_GENERIC_XLOG_PAGES

/* An edit whose changes need more bytes than this logs the whole page instead. */
#define BF_MAX_DELTA_SIZE 4096

/* A page that was never written is all zeros, and so reads as an empty block. */
static inline uint8 *
bf_page_block(Page page)
{
	return (uint8 *) page + BF_BLOCK_OFFSET;
}

/* Returns the size of the block, which is 0 for a page that was never written. */
static inline size_t
bf_page_block_size(Page page)
{
	return Max(((PageHeader) page)->pd_lower, BF_BLOCK_OFFSET) - BF_BLOCK_OFFSET;
}

/* A number that the page's owner may use to tell an old page from a new one. It starts as 0. */
static inline uint32 *
bf_page_stamp(Page page)
{
	return (uint32 *) ((char *) page + SizeOfPageHeaderData);
}

void bf_page_init(Page page, size_t block_size);

/* Pins a page. `strategy` may be NULL. */
Buffer bf_page_pin(Relation relation, BlockNumber page, BufferAccessStrategy strategy);

/*
 * Returns the address at which a page's block was last seen, or NULL. The buffer may hold another
 * page by now, so use it only to prefetch into the CPU's cache.
 */
const uint8 *bf_page_guess_block(Relation relation, BlockNumber page);

/* Starts reading a page from disk, unless it is likely to be in a buffer. */
void bf_page_prefetch(Relation relation, BlockNumber page);

/* Copies a page's block, which has at most BF_PAGE_CAPACITY bytes, and returns its size. */
size_t bf_page_copy(Relation relation, BlockNumber page, BufferAccessStrategy strategy,
					uint8 *block);

/* Does the same, but takes a page that has another stamp to be empty. */
size_t bf_page_copy_stamped(Relation relation, BlockNumber page, uint32 stamp,
							BufferAccessStrategy strategy, uint8 *block);

/* A change to one page. */
typedef struct BfEdit
{
	Buffer buffer;
	uint8 *block;
	bool as_image; /* the whole page is logged, so changes need not be noted */
	int delta_size;
	char delta[BF_MAX_DELTA_SIZE];
} BfEdit;

/*
 * Changes to a few pages that go into one WAL record, so that a crash keeps all or none of them.
 * From the first edit until the record is finished, nothing may raise, pin or lock.
 */
typedef struct BfRecord
{
	Relation relation;
	bool logged;
	GenericXLogState *generic;
	int edit_count;
	BfEdit edits[BF_PAGES_PER_RECORD];
} BfRecord;

void bf_record_begin(BfRecord *record, Relation relation, bool logged);

/* Adds a page to the record, and gives its block this size. The caller has locked it exclusively.
 */
BfEdit *bf_record_edit(BfRecord *record, Buffer buffer, size_t block_size);

/* Returns the end of the record, or InvalidXLogRecPtr if none was written. Unlocks nothing. */
XLogRecPtr bf_record_finish(BfRecord *record);

/* Unless the page has this stamp already, clears its block and gives it the stamp. */
void bf_edit_restamp(BfEdit *edit, uint32 stamp);

void bf_edit_write(BfEdit *edit, size_t offset, const uint8 *bytes, size_t size);

/* Sets bits, which are numbered from the start of the block. */
void bf_edit_set_bits(BfEdit *edit, const uint32 *bits, int count);

/*
 * Says that about this many bits will be set. If they are too many to log one by one, the edit logs
 * the whole page. It then returns false, and the caller may change edit->block directly.
 */
bool bf_edit_expect_bits(BfEdit *edit, size_t count);

typedef enum BfUniting
{
	BF_UNITE_LOGGED,
	BF_UNITE_UNLOGGED,
	BF_UNITE_DRY_RUN,
} BfUniting;

/* ORs a block into a page, and returns whether that sets a bit. */
bool bf_page_unite(Relation relation, BlockNumber page, BfBytes block, BfUniting how);

/* Empties pages without reading them, so it does not matter what a crash has left there. */
void bf_pages_wipe(Relation relation, ForkNumber fork, BlockNumber first, BlockNumber count);

/* Copies pages to ones that are empty, and that nobody else uses yet. */
void bf_pages_copy(Relation from, BlockNumber first, Relation to, BlockNumber target,
				   BlockNumber count, bool logged);

/* Makes the transaction's commit wait until the WAL is safe as far as `lsn`. */
void bf_commit_after(Relation relation, XLogRecPtr lsn);

/*
 * Scans that probe keys ahead of their rows discard those answers when this number changes. It goes
 * up whenever this session changes a page, and whenever it starts or resumes a query, because
 * anything may have happened since that last ran.
 */
extern __attribute__((visibility("hidden"))) uint64 bf_epoch;

#endif
