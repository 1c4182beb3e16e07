/* Writes a target that has few bits set, by gathering and sorting those of each band. */
#include "postgres.h"

#include "slices/band.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#define MAX_RADIX_BITS 11
#define PREFETCH_DISTANCE 8

/* The set bits of a sparse target's band, and as much room again for sorting them. */
typedef struct Items
{
	uint64 *items;
	uint64 *spare;
	size_t count;
	size_t capacity;
} Items;

static void
write_items(Items *list, const Band *band, BfSparseWriter *sparse)
{
	for (size_t i = 0; i < list->count; i++)
		list->items[i] =
			(band->start + (list->items[i] >> 32)) * band->rows + (uint32) list->items[i];
	bf_sparse_write(sparse, list->items, list->count);
	list->count = 0;
}

/*
 * Rows that share keys crowd a few cells, so a band may have more bits than fit. We then put the
 * sources back and return false. A band of one cell is already in order, and is written in parts.
 */
static bool
gather_items(Items *list, const Target *target, const Band *band, BfSparseWriter *sparse)
{
	const Source *ahead = target->first;

	/* A row of a log has only a few bits in each band, so nearly every row is a cache miss. */
	for (int i = 0; i < PREFETCH_DISTANCE && ahead->next != NULL; i++)
		ahead = ahead->next;
	for (Source *source = target->first; source != NULL; source = source->next)
	{
		bf_cursor_prefetch(&ahead->cursor);
		ahead = ahead->next != NULL ? ahead->next : ahead;
		do
		{
			if (likely(list->count + POSITIONS_PER_READ <= list->capacity))
				continue;
			if (band->cells == 1)
			{
				write_items(list, band, sparse);
				continue;
			}
			for (Source *read = target->first; read != source->next; read = read->next)
				bf_cursor_seek(&read->cursor, band->start * read->rows);
			return false;
		} while (read_items(source, band, list->items, &list->count));
	}
	return true;
}

/*
 * A radix sort by cell. It keeps the order of equal cells, and the sources were read in the order
 * of their rows, so the result is in order of cell and then of row.
 */
static void
sort_items(Items *list, uint64 cells)
{
	int cell_bits = pg_leftmost_one_pos64(Max(cells - 1, 1)) + 1;
	int passes = (cell_bits + MAX_RADIX_BITS - 1) / MAX_RADIX_BITS;
	int radix_bits = (cell_bits + passes - 1) / passes;
	uint64 mask = bf_low_bits(radix_bits);
	size_t count = list->count;

	for (int shift = 32; shift < 32 + cell_bits; shift += radix_bits)
	{
		uint64 *from = list->items;
		uint64 *to = list->spare;
		uint32 starts[(1 << MAX_RADIX_BITS) + 1];

		memset(starts, 0, (mask + 2) * sizeof(uint32));
		for (size_t i = 0; i < count; i++)
			starts[(from[i] >> shift & mask) + 1]++;
		for (uint64 digit = 1; digit <= mask; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
		{
			uint64 item = from[i];
			uint64 *place = &to[starts[item >> shift & mask]++];

			/* The CPU cannot foresee this many streams of writes by itself. */
			__builtin_prefetch(place + BF_CACHE_LINE / sizeof(uint64), 1);
			*place = item;
		}
		list->items = to;
		list->spare = from;
	}
}

void
bf_write_sparse_bands(Size memory, const Target *target, const BfBitArray *array,
					  BfSegmentWriter *writer)
{
	uint64 cells = target->header.shape.cells;
	uint64 bands = array->set_bits / (memory / 2 / sizeof(uint64) * 7 / 8) + 1;
	uint64 usual_step = (cells + bands - 1) / bands;
	Band band = {.rows = target->header.rows};
	Items list = {.capacity = array->set_bits / bands * 8 / 7 + 2 * (size_t) POSITIONS_PER_READ};
	BfSparseWriter sparse;

	list.items = palloc(list.capacity * sizeof(uint64));
	list.spare = palloc(list.capacity * sizeof(uint64));
	bf_sparse_begin(&sparse, writer, array);
	for (uint64 step = usual_step; band.start < cells;)
	{
		CHECK_FOR_INTERRUPTS();
		band.cells = Min(step, cells - band.start);
		if (!gather_items(&list, target, &band, &sparse))
		{
			/* End the band before one of its bits. That is likely to be in a crowded cell. */
			step = Max(list.items[list.count / 2] >> 32, 1);
			list.count = 0;
			continue;
		}
		if (list.count < list.capacity / 2)
			step = Min(2 * step, usual_step);
		sort_items(&list, band.cells);
		write_items(&list, &band, &sparse);
		band.start += band.cells;
	}
	if (sparse.entries != array->set_bits)
		bf_segment_damaged(target->first->cursor.reader);
	bf_sparse_end(&sparse);
	pfree(list.items);
	pfree(list.spare);
}
