/*
 * What the bytes of a segment mean. A segment holds groups, and a group holds rows of one shape:
 *
 *   header   the shape, the number of rows, and the number of set bits
 *   TIDs     one for each row. VACUUM marks a row as dead by setting the offset number to 0.
 *   counts   how many cells each row has set, so that a merge knows its size before it starts
 *   bits     an array of cells * rows bits, in which bit c * rows + r is cell c of row r
 *
 * So the bits of one cell for all rows lie together. They are that cell's slice. The rows that hold
 * a key are the AND of the slices of the key's cells.
 *
 * A sliced segment has one group for each shape, with all headers first, so that a probe reads few
 * pages to find its slices. A log has a group of one row for each insert, each after its header.
 * Every part is padded to a multiple of 8 bytes.
 */
#ifndef BF_SLICES_GROUP_H
#define BF_SLICES_GROUP_H

#include "slices/bit_array.h"
#include "slices/shape.h"
#include "storage/itemptr.h"

/* It is stored. */
typedef struct BfGroupHeader
{
	BfShape shape;
	uint64 rows;
	uint64 set_bits;
} BfGroupHeader;

StaticAssertDecl(sizeof(BfGroupHeader) == 32 && offsetof(BfGroupHeader, rows) == 16 &&
					 offsetof(BfGroupHeader, set_bits) == 24,
				 "existing indexes store this layout");

/* A group, and where its parts are in the segment. */
typedef struct BfGroup
{
	BfShape shape;
	uint32 rows;
	uint64 tids_offset;
	uint64 counts_offset;
	BfBitArray bits;
} BfGroup;

/* Lays out a group whose TIDs start at `offset`. */
BfGroup bf_group_at(const BfGroupHeader *header, uint64 offset);

static inline uint64
bf_group_end(const BfGroup *group)
{
	return group->bits.offset + group->bits.size;
}

/* Adds a group to the counts in a segment's entry, and its bytes to the size. */
void bf_count_group(BfSegment *segment, const BfGroupHeader *header);

typedef struct BfGroupIterator
{
	BfSegmentReader *reader;
	uint32 done;
	BfGroup group;
} BfGroupIterator;

/* Start with an iterator that has only its reader. Also returns false if the reader is stale. */
bool bf_next_group(BfGroupIterator *iterator);

static inline uint64
bf_tid_offset(const BfGroup *group, uint32 row)
{
	return group->tids_offset + (uint64) row * sizeof(ItemPointerData);
}

/* Returns false for a dead row. */
static inline bool
bf_read_tid(BfSegmentReader *reader, uint64 offset, ItemPointer tid)
{
	memcpy(tid, bf_segment_read(reader, offset, sizeof(*tid)), sizeof(*tid));
	return ItemPointerIsValid(tid);
}

/* One row, ready to be appended to a log. */
typedef struct BfNewRow
{
	BfGroupHeader header;
	BfRowCells cells;
	size_t size;
} BfNewRow;

BfNewRow bf_new_row(Datum filter, bool is_null);

/* Writes row->size bytes. */
void bf_write_row(BfSegmentWriter *writer, const BfNewRow *row, ItemPointer tid);

#endif
