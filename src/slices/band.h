/*
 * What the parts of the slicer share. The groups of its input are the sources. All sources of one
 * shape make one group of the output, their target, whose rows are the sources' live rows in order.
 *
 * A target's bits are written a band of cells at a time, so that the memory that this takes does
 * not depend on its size.
 */
#ifndef BF_SLICES_BAND_H
#define BF_SLICES_BAND_H

#include "slices/group.h"

#define DEAD PG_UINT32_MAX
#define POSITIONS_PER_READ 256

typedef struct Source
{
	struct Source *next;
	BfBitCursor cursor;
	uint64 tids_offset;
	uint32 rows;
	uint32 first_place; /* in the target, of the first live row */
	uint32 *places;     /* the place of each row, or DEAD; NULL if all rows are alive */
} Source;

typedef struct Target
{
	BfGroupHeader header; /* it begins with the shape, which is the hash key */
	uint64 source_rows;   /* dead ones included */
	Source *first;
	Source *last;
} Target;

static inline uint32
place_of(const Source *source, uint32 row)
{
	return source->places != NULL ? source->places[row] : source->first_place + row;
}

/* The part of a target that is being put together: the cells from `start` on. */
typedef struct Band
{
	uint64 start;
	uint64 cells;
	uint64 rows;
	uint8 *bits; /* of a dense target */
} Band;

/* A set bit of a band: the cell, counted from the band's start, and the row's place. */
static inline uint64
make_item(uint64 cell, uint32 place)
{
	return cell << 32 | place;
}

/* Lists up to POSITIONS_PER_READ more of a source's bits in a band. Returns false at the end. */
static inline bool
read_items(Source *source, const Band *band, uint64 *items, size_t *count)
{
	uint64 *positions = items + *count;
	uint64 rows = source->rows;
	int found = bf_cursor_next(&source->cursor, (band->start + band->cells) * rows, positions,
							   POSITIONS_PER_READ);

	if (rows == 1)
	{
		for (int i = 0; i < found; i++)
			positions[i] = make_item(positions[i] - band->start, source->first_place);
		*count += found;
	}
	else
		for (int i = 0; i < found; i++)
		{
			uint32 place = place_of(source, positions[i] % rows);

			items[*count] = make_item(positions[i] / rows - band->start, place);
			*count += place != DEAD;
		}
	return found == POSITIONS_PER_READ;
}

/* Both write all of a target's bits, within about that much memory. */
void bf_write_dense_bands(Size memory, const Target *target, BfSegmentWriter *writer);
void bf_write_sparse_bands(Size memory, const Target *target, const BfBitArray *array,
						   BfSegmentWriter *writer);

#endif
