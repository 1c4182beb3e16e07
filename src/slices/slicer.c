/* Collects the sources of each target (band.h), and writes the targets' headers and rows. */
#include "postgres.h"

#include "slices/slicer.h"

#include "slices/band.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

StaticAssertDecl(sizeof(Source) <= BF_SLICER_GROUP_MEMORY, "the build relies on this");

struct BfSlicer
{
	HTAB *by_shape;
	List *targets;
	List *readers;
	Size memory;
};

BfSlicer *
bf_slicer_create(Size memory)
{
	BfSlicer *slicer = palloc0(sizeof(BfSlicer));
	HASHCTL options = {
		.keysize = sizeof(BfShape), .entrysize = sizeof(Target), .hcxt = CurrentMemoryContext};

	slicer->by_shape =
		hash_create("bf_slices shapes", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	slicer->memory = memory;
	return slicer;
}

static inline uint32
read_count(const Source *source, uint32 row)
{
	uint64 offset =
		source->tids_offset + TYPEALIGN64(8, (uint64) source->rows * sizeof(ItemPointerData));
	uint32 count;

	memcpy(&count,
		   bf_segment_read(source->cursor.reader, offset + row * sizeof(count), sizeof(count)),
		   sizeof(count));
	return count;
}

static uint32
count_live_rows(BfSegmentReader *reader, const BfGroup *group)
{
	ItemPointerData tid;
	uint32 live = 0;

	for (uint32 row = 0; row < group->rows; row++)
		live += bf_read_tid(reader, bf_tid_offset(group, row), &tid);
	return live;
}

static void
add_source(Target *target, BfSegmentReader *reader, const BfGroup *group, uint32 live_rows)
{
	Source *source = palloc(sizeof(Source));
	ItemPointerData tid;

	*source = (Source){.cursor = {.reader = reader, .array = group->bits},
					   .tids_offset = group->tids_offset,
					   .rows = group->rows,
					   .first_place = target->header.rows};
	*(target->last != NULL ? &target->last->next : &target->first) = source;
	target->last = source;
	target->source_rows += group->rows;
	target->header.set_bits += group->bits.set_bits;
	if (live_rows == group->rows)
	{
		target->header.rows += live_rows;
		return;
	}

	source->places = MemoryContextAllocHuge(CurrentMemoryContext, group->rows * sizeof(uint32));
	for (uint32 row = 0; row < group->rows; row++)
		if (bf_read_tid(reader, bf_tid_offset(group, row), &tid))
			source->places[row] = target->header.rows++;
		else
		{
			source->places[row] = DEAD;
			target->header.set_bits -= read_count(source, row);
		}
}

void
bf_slicer_add(BfSlicer *slicer, BfSegmentReader *reader)
{
	Target *target = NULL;

	slicer->readers = lappend(slicer->readers, reader);
	for (BfGroupIterator groups = {.reader = reader}; bf_next_group(&groups);)
	{
		const BfGroup *group = &groups.group;
		uint32 live_rows = count_live_rows(reader, group);
		bool is_known = true;

		CHECK_FOR_INTERRUPTS();
		if (live_rows == 0)
			continue;
		if (target == NULL || memcmp(&target->header.shape, &group->shape, sizeof(BfShape)) != 0)
			target = hash_search(slicer->by_shape, &group->shape, HASH_ENTER, &is_known);
		if (!is_known)
		{
			*target = (Target){.header.shape = group->shape};
			slicer->targets = lappend(slicer->targets, target);
		}
		add_source(target, reader, group, live_rows);
	}
	if (reader->is_stale)
		bf_segment_damaged(reader);
}

BfSegment
bf_slicer_measure(const BfSlicer *slicer)
{
	BfSegment segment = {.state = BF_SLICED};
	ListCell *cell;

	foreach (cell, slicer->targets)
		bf_count_group(&segment, &((Target *) lfirst(cell))->header);
	segment.pages = bf_pages_for(segment.size);
	return segment;
}

static void
pad(BfSegmentWriter *writer, uint64 size)
{
	static const uint8 zeros[8];

	bf_segment_write(writer, zeros, TYPEALIGN64(8, size) - size);
}

static void
write_rows(const Target *target, BfSegmentWriter *writer)
{
	ItemPointerData tid;

	for (const Source *source = target->first; source != NULL; source = source->next)
		for (uint64 row = 0; row < source->rows; row++)
			if (bf_read_tid(source->cursor.reader, source->tids_offset + row * sizeof(tid), &tid))
				bf_segment_put(writer, &tid, sizeof(tid));
	pad(writer, target->header.rows * sizeof(tid));

	for (const Source *source = target->first; source != NULL; source = source->next)
		for (uint32 row = 0; row < source->rows; row++)
			if (place_of(source, row) != DEAD)
			{
				uint32 count = read_count(source, row);

				bf_segment_put(writer, &count, sizeof(count));
			}
	pad(writer, target->header.rows * sizeof(uint32));
}

static void
copy_bits(const Source *source, BfSegmentWriter *writer)
{
	const BfBitArray *array = &source->cursor.array;

	for (uint64 done = 0; done < array->size; done += BF_SEGMENT_PAGE_SIZE)
	{
		size_t size = Min(array->size - done, BF_SEGMENT_PAGE_SIZE);

		bf_segment_write(writer, bf_segment_read(source->cursor.reader, array->offset + done, size),
						 size);
	}
}

static void
write_bits(const BfSlicer *slicer, const Target *target, BfSegmentWriter *writer)
{
	BfBitArray array = bf_group_at(&target->header, 0).bits;

	if (array.length == 0)
		return;
	if (target->first == target->last && target->first->places == NULL)
	{
		copy_bits(target->first, writer);
		return;
	}

	for (Source *source = target->first; source != NULL; source = source->next)
		bf_cursor_seek(&source->cursor, 0);
	if (bf_is_dense(&array))
		bf_write_dense_bands(slicer->memory, target, writer);
	else
		bf_write_sparse_bands(slicer->memory, target, &array, writer);
}

void
bf_slicer_write(BfSlicer *slicer, BfSegmentWriter *writer)
{
	ListCell *cell;

	foreach (cell, slicer->targets)
		bf_segment_write(writer, &((Target *) lfirst(cell))->header, sizeof(BfGroupHeader));
	foreach (cell, slicer->targets)
	{
		write_rows(lfirst(cell), writer);
		write_bits(slicer, lfirst(cell), writer);
	}

	/* Nobody can have replaced these segments, so a page with another id is damage. */
	foreach (cell, slicer->readers)
		if (((BfSegmentReader *) lfirst(cell))->is_stale)
			bf_segment_damaged(lfirst(cell));
}
