/* Walks the groups of a segment, and writes a row as a group of its own. */
#include "postgres.h"

#include "slices/group.h"

#include "port/pg_bitutils.h"

BfGroup
bf_group_at(const BfGroupHeader *header, uint64 offset)
{
	uint64 counts_offset = offset + TYPEALIGN64(8, header->rows * sizeof(ItemPointerData));
	uint64 bits_offset = counts_offset + TYPEALIGN64(8, header->rows * sizeof(uint32));

	return (BfGroup){
		header->shape, header->rows, offset, counts_offset,
		bf_bit_array(bits_offset, header->shape.cells * header->rows, header->set_bits)};
}

/* A key's slices are a lane apart, so those of a group with few rows share a page or two. */
static uint32
probe_pages(const BfGroup *group)
{
	if (group->shape.cells == 0)
		return 0;

	double slice_pages = (double) group->bits.size / group->shape.cells / BF_SEGMENT_PAGE_SIZE;
	double pages = group->shape.hashes * Min(slice_pages * BF_LANE_BITS, slice_pages + 1);

	return (uint32) pages + (bf_is_dense(&group->bits) ? 1 : 2);
}

void
bf_count_group(BfSegment *segment, const BfGroupHeader *header)
{
	BfGroup group = bf_group_at(header, sizeof(BfGroupHeader));

	segment->size += bf_group_end(&group);
	segment->groups++;
	segment->rows += group.rows;
	segment->unsliced_rows += group.shape.kind == BF_SHAPE_UNSLICED ? group.rows : 0;
	segment->probe_pages += probe_pages(&group);
}

bool
bf_next_group(BfGroupIterator *iterator)
{
	BfSegmentReader *reader = iterator->reader;
	const BfSegment *segment = &reader->segment;
	uint64 offset = bf_group_end(&iterator->group);
	uint64 header_offset = (uint64) iterator->done * sizeof(BfGroupHeader);
	BfGroupHeader header;

	if (iterator->done == segment->groups)
		return false;
	if (segment->state != BF_SLICED)
	{
		header_offset = offset;
		offset += sizeof(BfGroupHeader);
	}
	else if (iterator->done == 0)
		offset = (uint64) segment->groups * sizeof(BfGroupHeader);

	memcpy(&header, bf_segment_read(reader, header_offset, sizeof(header)), sizeof(header));
	if (reader->is_stale)
		return false;
	if (header.rows == 0 || header.rows > segment->rows ||
		header.set_bits > header.rows * header.shape.cells || header.shape.cells % 64 != 0 ||
		header.shape.kind < BF_SHAPE_NULL || header.shape.kind > BF_SHAPE_PARQUET)
		bf_segment_damaged(reader);

	iterator->group = bf_group_at(&header, offset);
	iterator->done++;
	if (bf_group_end(&iterator->group) > segment->size)
		bf_segment_damaged(reader);
	return true;
}

static BfNewRow
row_of(BfRowCells cells)
{
	BfGroupHeader header = {cells.shape, 1, cells.set_count};
	BfGroup group = bf_group_at(&header, sizeof(BfGroupHeader));

	return (BfNewRow){header, cells, bf_group_end(&group)};
}

BfNewRow
bf_new_row(Datum filter, bool is_null)
{
	BfNewRow row = row_of(bf_row_cells(filter, is_null));

	/* Our form of a compact filter is larger than its own, so it may pass the limit only now. */
	if (row.size > BF_MAX_SLICED_SIZE)
		return row_of((BfRowCells){.shape.kind = BF_SHAPE_UNSLICED});
	return row;
}

static void
write_dense(BfSegmentWriter *writer, const BfBitArray *array, const BfRowCells *row)
{
	if (row->cells == NULL)
	{
		bf_segment_write(writer, row->bits, array->size);
		return;
	}

	uint8 *bits = palloc0(array->size);

	for (uint64 i = 0; i < row->set_count; i++)
		bits[row->cells[i] / 8] |= 1 << row->cells[i] % 8;
	bf_segment_write(writer, bits, array->size);
}

static void
write_sparse(BfSegmentWriter *writer, const BfBitArray *array, const BfRowCells *row)
{
	BfSparseWriter sparse;
	uint64 positions[64];

	bf_sparse_begin(&sparse, writer, array);
	for (uint64 start = 0; start < (row->cells != NULL ? row->set_count : array->length);
		 start += 64)
	{
		int count = 0;

		if (row->cells != NULL)
			for (; count < Min(row->set_count - start, 64); count++)
				positions[count] = row->cells[start + count];
		else
			for (uint64 word = bf_load64(row->bits + start / 8); word != 0; word &= word - 1)
				positions[count++] = start + pg_rightmost_one_pos64(word);
		bf_sparse_write(&sparse, positions, count);
	}
	bf_sparse_end(&sparse);
}

void
bf_write_row(BfSegmentWriter *writer, const BfNewRow *row, ItemPointer tid)
{
	BfBitArray bits = bf_group_at(&row->header, 0).bits;
	uint8 padded_tid[8] = {0};
	uint32 padded_count[2] = {row->header.set_bits};

	memcpy(padded_tid, tid, sizeof(*tid));
	bf_segment_put(writer, &row->header, sizeof(row->header));
	bf_segment_put(writer, padded_tid, sizeof(padded_tid));
	bf_segment_put(writer, padded_count, sizeof(padded_count));
	if (bf_is_dense(&bits))
		write_dense(writer, &bits, &row->cells);
	else
		write_sparse(writer, &bits, &row->cells);
}
