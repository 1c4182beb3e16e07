/* Pins, prefetches and copies pages. It remembers their buffers, which spares most searches. */
#include "postgres.h"

#include "compat.h"
#include "miscadmin.h"
#include "pages/page.h"
#include "pgstat.h"
#include "storage/buf_internals.h"

StaticAssertDecl(BF_BLOCK_OFFSET + BF_PAGE_CAPACITY <= BLCKSZ, "pages must be at least 8 kB");

/* The buffer in which a page was last seen. Checking it costs less than a search for the page. */
typedef struct BufferHint
{
	Oid relation;
	BlockNumber page;
	Buffer buffer;
} BufferHint;

#define HINT_COUNT 8192
/* On older servers only a pin that searches counts as a use, and an unused page is evicted. */
#define PINS_PER_LOOKUP 31

static BufferHint hints[HINT_COUNT];

static BufferHint *
hint_slot(Relation relation, BlockNumber page)
{
	return &hints[(RelationGetRelid(relation) * 0x9e3779b1U + page) % HINT_COUNT];
}

static bool
hint_is_for(const BufferHint *hint, Relation relation, BlockNumber page)
{
	return hint->page == page && hint->relation == RelationGetRelid(relation);
}

Buffer
bf_page_pin(Relation relation, BlockNumber page, BufferAccessStrategy strategy)
{
	static unsigned pins;
	BufferHint *hint = hint_slot(relation, page);

	if (hint_is_for(hint, relation, page) && ++pins % PINS_PER_LOOKUP != 0 &&
		ReadRecentBuffer(relation->rd_locator, MAIN_FORKNUM, page, hint->buffer))
	{
		pgstat_count_buffer_read(relation);
		pgstat_count_buffer_hit(relation);
		return hint->buffer;
	}

	Buffer buffer = ReadBufferExtended(relation, MAIN_FORKNUM, page, RBM_NORMAL, strategy);

	if (!BufferIsLocal(buffer))
		*hint = (BufferHint){RelationGetRelid(relation), page, buffer};
	return buffer;
}

const uint8 *
bf_page_guess_block(Relation relation, BlockNumber page)
{
	const BufferHint *hint = hint_slot(relation, page);

	return hint_is_for(hint, relation, page) ? bf_page_block(BufferGetPage(hint->buffer)) : NULL;
}

void
bf_page_prefetch(Relation relation, BlockNumber page)
{
	BufferHint *hint = hint_slot(relation, page);

	/* Reading the tag without its lock can at worst make us skip a prefetch, or repeat one. */
	if (hint_is_for(hint, relation, page) &&
		GetBufferDescriptor(hint->buffer - 1)->tag.blockNum == page)
		return;

	Buffer buffer = PrefetchBuffer(relation, MAIN_FORKNUM, page).recent_buffer;

	if (buffer > InvalidBuffer)
		*hint = (BufferHint){RelationGetRelid(relation), page, buffer};
}

size_t
bf_page_copy(Relation relation, BlockNumber page, BufferAccessStrategy strategy, uint8 *block)
{
	return bf_page_copy_stamped(relation, page, 0, strategy, block);
}

size_t
bf_page_copy_stamped(Relation relation, BlockNumber page, uint32 stamp,
					 BufferAccessStrategy strategy, uint8 *block)
{
	CHECK_FOR_INTERRUPTS();

	Buffer buffer = bf_page_pin(relation, page, strategy);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	size_t size = Min(bf_page_block_size(BufferGetPage(buffer)), BF_PAGE_CAPACITY);

	if (*bf_page_stamp(BufferGetPage(buffer)) != stamp)
		size = 0;
	memcpy(block, bf_page_block(BufferGetPage(buffer)), size);
	UnlockReleaseBuffer(buffer);
	return size;
}
