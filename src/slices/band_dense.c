/* Writes a target that has many bits set, by filling in the slices of each band. */
#include "postgres.h"

#include "slices/band.h"
#include "miscadmin.h"

static void
fill_from_sparse(Band *band, Source *source)
{
	uint64 items[POSITIONS_PER_READ];

	for (bool has_more = true; has_more;)
	{
		size_t count = 0;

		has_more = read_items(source, band, items, &count);
		for (size_t i = 0; i < count; i++)
		{
			uint64 position = (items[i] >> 32) * band->rows + (uint32) items[i];

			band->bits[position / 8] |= 1 << position % 8;
		}
	}
}

/* Copies each stretch of live rows from every slice. A band starts on a whole byte. */
static void
fill_from_slices(Band *band, Source *source)
{
	uint64 rows = source->rows;
	const uint8 *from = bf_dense_read(source->cursor.reader, &source->cursor.array,
									  band->start * rows, band->cells * rows);

	for (uint64 row = 0, end = 0; row < rows; row = end + 1)
	{
		end = source->places != NULL ? row : rows;
		while (end < rows && source->places[end] != DEAD)
			end++;
		if (end == row)
			continue;

		uint64 place = place_of(source, row);

		for (uint64 cell = 0; cell < band->cells; cell++)
			bf_or_bits(band->bits, cell * band->rows + place, from, cell * rows + row, end - row);
	}
}

static inline bool
is_dense_row(const Source *source)
{
	return source != NULL && source->rows == 1 && bf_is_dense(&source->cursor.array) &&
		   source->cursor.reader->segment.state != BF_SLICED;
}

/* Turns up to 64 consecutive rows of logs on their side, and returns the source after them. */
static Source *
fill_from_rows(Band *band, Source *source)
{
	uint64 place = source->first_place;
	const uint8 *rows[64];
	int count = 0;

	/* Logs are in memory, so one read does not spoil the result of another. */
	for (; count < 64 && is_dense_row(source); source = source->next)
		rows[count++] =
			bf_dense_read(source->cursor.reader, &source->cursor.array, band->start, band->cells);

	for (uint64 cell = 0; cell < band->cells; cell += 64)
	{
		uint64 square[64];

		for (int i = 0; i < 64; i++)
			square[i] = i < count ? bf_load64(rows[i] + cell / 8) : 0;
		bf_transpose(square);
		for (int i = 0; i < 64; i++)
			bf_or_word(band->bits, (cell + i) * band->rows + place, square[i]);
	}
	return source;
}

/* Every shape has a multiple of 64 cells. Rows of logs are turned 64 cells at a time. */
void
bf_write_dense_bands(Size memory, const Target *target, BfSegmentWriter *writer)
{
	uint64 cells = target->header.shape.cells;
	uint64 unit = target->first->cursor.reader->segment.state == BF_SLICED ? 8 : 64;
	/* Half of the memory is for the band, and half for reading the sources' part of it. */
	uint64 affordable = memory / 2 * 8 / target->source_rows;
	uint64 step = Min(cells, unit * Max(affordable / unit, 1));
	Band band = {.rows = target->header.rows};

	band.bits = MemoryContextAllocHuge(CurrentMemoryContext, step * band.rows / 8 + BF_BIT_SLACK);
	for (; band.start < cells; band.start += band.cells)
	{
		band.cells = Min(step, cells - band.start);
		memset(band.bits, 0, band.cells * band.rows / 8 + BF_BIT_SLACK);
		for (Source *source = target->first; source != NULL;)
		{
			CHECK_FOR_INTERRUPTS();
			if (is_dense_row(source))
			{
				source = fill_from_rows(&band, source);
				continue;
			}
			if (bf_is_dense(&source->cursor.array))
				fill_from_slices(&band, source);
			else
				fill_from_sparse(&band, source);
			source = source->next;
		}
		bf_segment_write(writer, band.bits, band.cells * band.rows / 8);
	}
	pfree(band.bits);
}
