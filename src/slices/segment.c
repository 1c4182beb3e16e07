/* Reads and writes the bytes of segments. segment.h explains how a reader notices reused pages. */
#include "postgres.h"

#include "slices/segment.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#define ID_SIZE sizeof(uint64)
#define PAGES_PER_EXTENSION 64

void
bf_segment_damaged(const BfSegmentReader *reader)
{
	ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
			errmsg("index \"%s\" has a damaged segment at block %u",
				   RelationGetRelationName(reader->index), reader->segment.start),
			errhint("Rebuild it with REINDEX."));
	pg_unreachable();
}

void
bf_segment_reopen(BfSegmentReader *reader, const BfSegment *segment)
{
	reader->segment = *segment;
	reader->is_stale = false;
	reader->window_start = reader->window_end = 0;
	for (int i = 0; i < BF_KEPT_PAGES; i++)
		reader->kept[i].number = InvalidBlockNumber;
}

BfSegmentReader *
bf_segment_reader(Relation index, const BfSegment *segment)
{
	BfSegmentReader *reader = palloc0(sizeof(BfSegmentReader));

	reader->index = index;
	reader->context = CurrentMemoryContext;
	bf_segment_reopen(reader, segment);
	return reader;
}

BfSegmentReader *
bf_memory_reader(Relation index, const BfSegment *segment, const uint8 *bytes)
{
	BfSegmentReader *reader = bf_segment_reader(index, segment);

	reader->window = bytes;
	reader->window_end = segment->size;
	return reader;
}

static void
copy_page(BfSegmentReader *reader, BfKeptPage *kept, uint32 number)
{
	if (kept->block == NULL)
		kept->block = MemoryContextAllocZero(reader->context, BF_PAGE_CAPACITY + BF_BIT_SLACK);
	if (!reader->is_stale)
		reader->is_stale = bf_page_copy(reader->index, reader->segment.start + number, NULL,
										kept->block) != BF_PAGE_CAPACITY ||
						   memcmp(kept->block, &reader->segment.id, ID_SIZE) != 0;
	if (reader->is_stale)
		memset(kept->block, 0, BF_PAGE_CAPACITY);
	kept->number = number;
}

/* Moves the window to the page that holds the byte at `offset`. */
static void
move_window(BfSegmentReader *reader, uint64 offset)
{
	uint32 number = offset / BF_SEGMENT_PAGE_SIZE;
	BfKeptPage *chosen = reader->kept;

	for (int i = 1; i < BF_KEPT_PAGES && chosen->number != number; i++)
		if (reader->kept[i].number == number || reader->kept[i].last_used < chosen->last_used)
			chosen = &reader->kept[i];
	if (chosen->number != number)
		copy_page(reader, chosen, number);
	chosen->last_used = ++reader->window_moves;

	reader->window = chosen->block + ID_SIZE;
	reader->window_start = (uint64) number * BF_SEGMENT_PAGE_SIZE;
	reader->window_end = Min(reader->window_start + BF_SEGMENT_PAGE_SIZE, reader->segment.size);
}

const uint8 *
bf_segment_fetch(BfSegmentReader *reader, uint64 offset, size_t size)
{
	if (offset > reader->segment.size || size > reader->segment.size - offset)
		bf_segment_damaged(reader);

	move_window(reader, offset);
	if (offset + size <= reader->window_end)
		return reader->window + (offset - reader->window_start);

	if (size > reader->joined_size)
	{
		if (reader->joined != NULL)
			pfree(reader->joined);
		reader->joined_size = size + size / 4;
		reader->joined =
			MemoryContextAllocZero(reader->context, reader->joined_size + BF_BIT_SLACK);
	}
	for (size_t done = 0; done < size;)
	{
		move_window(reader, offset + done);

		size_t part = Min(size - done, reader->window_end - (offset + done));

		memcpy(reader->joined + done, reader->window + (offset + done - reader->window_start),
			   part);
		done += part;
	}
	return reader->joined;
}

void
bf_segment_zero_fields(Relation index, const BfSegment *segment, const uint64 *offsets, int count)
{
	static const uint8 zero[2];

	for (int i = 0; i < count;)
	{
		uint32 number = offsets[i] / BF_SEGMENT_PAGE_SIZE;
		Buffer buffer = bf_page_pin(index, segment->start + number, NULL);
		BfRecord record;

		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		bf_record_begin(&record, index, true);

		BfEdit *edit = bf_record_edit(&record, buffer, BF_PAGE_CAPACITY);

		for (; i < count && offsets[i] / BF_SEGMENT_PAGE_SIZE == number; i++)
			bf_edit_write(edit, ID_SIZE + offsets[i] % BF_SEGMENT_PAGE_SIZE, zero, sizeof(zero));
		bf_record_finish(&record);
		UnlockReleaseBuffer(buffer);
	}
}

void
bf_segment_begin(BfSegmentWriter *writer, Relation index, const BfSegment *segment, uint64 offset,
				 bool logged)
{
	size_t used = offset % BF_SEGMENT_PAGE_SIZE;
	uint8 *block = palloc(BF_PAGE_CAPACITY);

	*writer = (BfSegmentWriter){.next = block + ID_SIZE + used,
								.end = block + BF_PAGE_CAPACITY,
								.index = index,
								.logged = logged,
								.page = segment->start + offset / BF_SEGMENT_PAGE_SIZE,
								.end_page = segment->start + segment->pages,
								.old_size = used > 0 ? ID_SIZE + used : 0,
								.block = block};
	memcpy(block, &segment->id, ID_SIZE);
}

BlockNumber
bf_extend_index(Relation index, BlockNumber pages)
{
	BlockNumber present = RelationGetNumberOfBlocks(index);

	while (present < pages)
	{
		CHECK_FOR_INTERRUPTS();
		LockRelationForExtension(index, ExclusiveLock);
		present = RelationGetNumberOfBlocks(index);
		for (int i = 0; i < PAGES_PER_EXTENSION && present < pages; i++, present++)
			ReleaseBuffer(ReadBuffer(index, P_NEW));
		UnlockRelationForExtension(index, ExclusiveLock);
	}
	return present;
}

static void
write_page(BfSegmentWriter *writer)
{
	bool is_new = writer->old_size == 0;
	BfRecord record;

	CHECK_FOR_INTERRUPTS();
	if (writer->page >= writer->end_page)
		elog(ERROR, "a segment of a bf_slices index is larger than was planned");
	if (is_new && writer->page >= writer->file_pages)
		writer->file_pages = bf_extend_index(writer->index, writer->page + 1);

	/* What a page held for an earlier segment need not be read from disk. */
	Buffer buffer = ReadBufferExtended(writer->index, MAIN_FORKNUM, writer->page,
									   is_new ? RBM_ZERO_AND_LOCK : RBM_NORMAL, NULL);

	if (!is_new)
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	bf_record_begin(&record, writer->index, writer->logged);
	bf_edit_write(bf_record_edit(&record, buffer, BF_PAGE_CAPACITY), writer->old_size,
				  writer->block + writer->old_size,
				  writer->next - writer->block - writer->old_size);
	bf_record_finish(&record);
	UnlockReleaseBuffer(buffer);

	writer->page++;
	writer->old_size = 0;
	writer->next = writer->block + ID_SIZE;
}

void
bf_segment_write(BfSegmentWriter *writer, const void *bytes, size_t size)
{
	const uint8 *from = bytes;

	while (size > 0)
	{
		if (writer->next == writer->end)
			write_page(writer);

		size_t part = Min(size, (size_t) (writer->end - writer->next));

		memcpy(writer->next, from, part);
		writer->next += part;
		from += part;
		size -= part;
	}
}

void
bf_segment_copy(BfSegmentWriter *writer, BfSegmentReader *reader, uint64 offset, uint64 size)
{
	for (uint64 done = 0; done < size; done += BF_SEGMENT_PAGE_SIZE)
	{
		size_t part = Min(size - done, BF_SEGMENT_PAGE_SIZE);

		bf_segment_write(writer, bf_segment_read(reader, offset + done, part), part);
	}
}

void
bf_segment_end(BfSegmentWriter *writer)
{
	write_page(writer);
	pfree(writer->block);
}
