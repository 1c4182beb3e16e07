/* Changes pages, writes their WAL, and makes a commit wait for it. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "compat.h"
#include "core/bits.h"
#include "miscadmin.h"
#include "pages/page.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "storage/proc.h"

/*
 * PostgreSQL's GenericXLog functions copy and compare the whole page, which costs five times as
 * much as the rest of an add. So we assemble the same records ourselves. Their format is private,
 * so we do that only on the versions that we test. `make test-generic-wal` forces the other way.
 */
#ifndef ASSEMBLE_RECORDS
#define ASSEMBLE_RECORDS BF_IS_TESTED_VERSION
#endif

uint64 bf_epoch = 0;

void
bf_page_init(Page page, size_t block_size)
{
	if (PageIsNew(page))
		PageInit(page, BLCKSZ, 0);
	/* WAL leaves out what lies past pd_lower, and recovery zeroes it. */
	((PageHeader) page)->pd_lower = BF_BLOCK_OFFSET + block_size;
}

void
bf_record_begin(BfRecord *record, Relation relation, bool logged)
{
	record->relation = relation;
	record->logged = logged && RelationNeedsWAL(relation);
	record->generic = NULL;
	record->edit_count = 0;
}

BfEdit *
bf_record_edit(BfRecord *record, Buffer buffer, size_t block_size)
{
	Page page = BufferGetPage(buffer);
	BfEdit *edit = &record->edits[record->edit_count++];

	edit->buffer = buffer;
	/* Recovery refuses to apply a delta to a page that was never written, or never logged. */
	edit->as_image = bf_page_block_size(page) != block_size ||
					 (record->logged && PageGetLSN(page) == InvalidXLogRecPtr);
	edit->delta_size = 0;

	if (record->logged && !ASSEMBLE_RECORDS)
	{
		if (record->generic == NULL)
			record->generic = GenericXLogStart(record->relation);
		page = GenericXLogRegisterBuffer(record->generic, buffer,
										 edit->as_image ? GENERIC_XLOG_FULL_IMAGE : 0);
	}
	else if (record->edit_count == 1)
		START_CRIT_SECTION();

	if (edit->as_image)
		bf_page_init(page, block_size);
	edit->as_image |= !record->logged || record->generic != NULL;
	edit->block = bf_page_block(page);
	return edit;
}

void
bf_edit_restamp(BfEdit *edit, uint32 stamp)
{
	Page page = (Page) (edit->block - BF_BLOCK_OFFSET);

	if (*bf_page_stamp(page) == stamp)
		return;
	edit->as_image = true;
	memset(edit->block, 0, bf_page_block_size(page));
	*bf_page_stamp(page) = stamp;
}

/* A fragment of a generic record: an offset in the page, a length, and the bytes. */
#define FRAGMENT_HEADER_SIZE (2 * sizeof(OffsetNumber))
#define BIT_FRAGMENT_SIZE (FRAGMENT_HEADER_SIZE + 1)

/* Once the changes would be too long, the edit logs the whole page, and this stays false. */
static inline bool
delta_has_room(BfEdit *edit, size_t size)
{
	edit->as_image |= edit->delta_size + size > BF_MAX_DELTA_SIZE;
	return !edit->as_image;
}

static inline char *
put_fragment(char *to, size_t offset, const uint8 *bytes, size_t size)
{
	OffsetNumber header[2] = {BF_BLOCK_OFFSET + offset, size};

	memcpy(to, header, FRAGMENT_HEADER_SIZE);
	memcpy(to + FRAGMENT_HEADER_SIZE, bytes, size);
	return to + FRAGMENT_HEADER_SIZE + size;
}

void
bf_edit_write(BfEdit *edit, size_t offset, const uint8 *bytes, size_t size)
{
	memcpy(edit->block + offset, bytes, size);
	if (delta_has_room(edit, FRAGMENT_HEADER_SIZE + size))
		edit->delta_size =
			put_fragment(edit->delta + edit->delta_size, offset, bytes, size) - edit->delta;
}

bool
bf_edit_expect_bits(BfEdit *edit, size_t count)
{
	return delta_has_room(edit, count * BIT_FRAGMENT_SIZE);
}

void
bf_edit_set_bits(BfEdit *edit, const uint32 *bits, int count)
{
	bool is_noted = bf_edit_expect_bits(edit, count);
	uint8 *block = edit->block;
	char *end = edit->delta + (is_noted ? edit->delta_size : 0);

	for (int i = 0; i < count; i++)
	{
		uint32 offset = bits[i] / 8;
		uint8 before = block[offset];
		uint8 after = before | 1U << bits[i] % 8;

		block[offset] = after;
		put_fragment(end, offset, &after, 1);
		/* Keep the fragment only if the bit is new. A branch would guess wrong half the time. */
		end += (is_noted & (after != before)) * BIT_FRAGMENT_SIZE;
	}
	edit->delta_size = end - edit->delta;
}

static XLogRecPtr
log_edits(BfRecord *record)
{
	XLogBeginInsert();
	for (int i = 0; i < record->edit_count; i++)
	{
		BfEdit *edit = &record->edits[i];

		XLogRegisterBuffer(i, edit->buffer,
						   REGBUF_STANDARD | (edit->as_image ? REGBUF_FORCE_IMAGE : 0));
		if (!edit->as_image)
			XLogRegisterBufData(i, edit->delta, edit->delta_size);
	}

	XLogRecPtr lsn = XLogInsert(RM_GENERIC_ID, 0);

	for (int i = 0; i < record->edit_count; i++)
		PageSetLSN(BufferGetPage(record->edits[i].buffer), lsn);
	return lsn;
}

XLogRecPtr
bf_record_finish(BfRecord *record)
{
	if (record->edit_count == 0)
		return InvalidXLogRecPtr;
	bf_epoch++;
	if (record->generic != NULL)
		return GenericXLogFinish(record->generic);
	for (int i = 0; i < record->edit_count; i++)
		MarkBufferDirty(record->edits[i].buffer);

	XLogRecPtr lsn = record->logged ? log_edits(record) : InvalidXLogRecPtr;

	END_CRIT_SECTION();
	return lsn;
}

bool
bf_page_unite(Relation relation, BlockNumber page, BfBytes block, BfUniting how)
{
	CHECK_FOR_INTERRUPTS();

	Buffer buffer = bf_page_pin(relation, page, NULL);
	const uint8 *stored = bf_page_block(BufferGetPage(buffer));
	uint8 united[BF_PAGE_CAPACITY];

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	memcpy(united, stored, block.size);
	bf_bits_or(united, block.data, block.size);

	bool changed = memcmp(united, stored, block.size) != 0;

	if (changed && how != BF_UNITE_DRY_RUN)
	{
		size_t size = Max(block.size, bf_page_block_size(BufferGetPage(buffer)));
		BfRecord record;

		bf_record_begin(&record, relation, how == BF_UNITE_LOGGED);
		bf_edit_write(bf_record_edit(&record, buffer, size), 0, united, block.size);
		bf_record_finish(&record);
	}

	XLogRecPtr lsn = PageGetLSN(BufferGetPage(buffer));

	UnlockReleaseBuffer(buffer);
	bf_commit_after(relation, lsn);
	return changed;
}

static void
overwrite_page(Relation relation, ForkNumber fork, BlockNumber number, const char *contents,
			   bool logged, BufferAccessStrategy ring)
{
	Buffer buffer = ReadBufferExtended(relation, fork, number, RBM_ZERO_AND_LOCK, ring);

	START_CRIT_SECTION();
	memcpy(BufferGetPage(buffer), contents, BLCKSZ);
	PageSetLSN(BufferGetPage(buffer), (XLogRecPtr) InvalidXLogRecPtr);
	MarkBufferDirty(buffer);
	if (logged && RelationNeedsWAL(relation))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
}

/* Pages that would fill much of shared buffers should not push everything else out. */
static BufferAccessStrategy
ring_for(BlockNumber count)
{
	return count > (BlockNumber) NBuffers / 4 ? GetAccessStrategy(BAS_BULKWRITE) : NULL;
}

void
bf_pages_wipe(Relation relation, ForkNumber fork, BlockNumber first, BlockNumber count)
{
	BufferAccessStrategy ring = ring_for(count);
	PGAlignedBlock empty;

	PageInit(empty.data, BLCKSZ, 0);
	for (BlockNumber i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		overwrite_page(relation, fork, first + i, empty.data, true, ring);
	}
	FreeAccessStrategy(ring);
}

void
bf_pages_copy(Relation from, BlockNumber first, Relation to, BlockNumber target, BlockNumber count,
			  bool logged)
{
	BufferAccessStrategy ring = ring_for(count);
	PGAlignedBlock page;

	for (BlockNumber i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();

		Buffer buffer = bf_page_pin(from, first + i, ring);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		memcpy(page.data, BufferGetPage(buffer), BLCKSZ);
		UnlockReleaseBuffer(buffer);
		if (bf_page_block_size(page.data) > 0)
			overwrite_page(to, MAIN_FORKNUM, target + i, page.data, logged, ring);
	}
	FreeAccessStrategy(ring);
}

static bool
waits_for_standbys(void)
{
	return SyncRepRequested() && SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0';
}

/*
 * A commit waits for the WAL only if its transaction has an xid and wrote a record. An add that
 * found its bits already set has written nothing. But it relies on the record of whoever set them,
 * which may not be on disk yet. So we give the transaction both an xid and an empty record.
 */
void
bf_commit_after(Relation relation, XLogRecPtr lsn)
{
	/* VACUUM promises nothing to a client, and must work when the server has no xid to give. */
	if ((MyProc->statusFlags & PROC_IN_VACUUM) != 0)
		return;
	if (!RelationNeedsWAL(relation) ||
		(XactLastRecEnd != InvalidXLogRecPtr && TransactionIdIsValid(GetTopTransactionIdIfAny())))
		return;
	if (lsn == InvalidXLogRecPtr || (!XLogNeedsFlush(lsn) && !waits_for_standbys()))
		return;

	GetTopTransactionId();
	if (XactLastRecEnd == InvalidXLogRecPtr)
	{
		char nothing = 0;

		XLogBeginInsert();
		XLogRegisterData(&nothing, sizeof(nothing));
		XLogInsert(RM_XLOG_ID, XLOG_NOOP);
	}
}
