/*
 * The groups of the slicer's input are its sources. All sources of one shape make one group of the
 * output, their target, whose rows are the sources' live rows in order.
 *
 * A target can be far larger than the memory that we may use. So its bits are written a band of
 * cells at a time.
 */
#include "postgres.h"

#include "slices/slicer.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "port/pg_bitutils.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#define DEAD PG_UINT32_MAX
#define POSITIONS_PER_READ 256
#define MAX_RADIX_BITS 11
#define PREFETCH_DISTANCE 8

typedef struct Source
{
	struct Source *next;
	BfBitCursor cursor;
	uint64 tids_offset;
	uint64 counts_offset;
	uint32 rows;
	uint32 first_place; /* in the target, of the first live row */
	uint32 *places;     /* the place of each row, or DEAD; NULL if all rows are alive */
} Source;

StaticAssertDecl(sizeof(Source) <= BF_SLICER_GROUP_MEMORY, "the build relies on this");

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
	uint64 offset = source->counts_offset + row * sizeof(uint32);
	uint32 count;

	memcpy(&count, bf_segment_read(source->cursor.reader, offset, sizeof(count)), sizeof(count));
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
					   .counts_offset = group->counts_offset,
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
	bf_segment_refuse_stale(reader);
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

/* ORs a word into the 64 bits that start at `position`. */
BF_INLINE void
or_word(uint8 *array, uint64 position, uint64 word)
{
	uint8 *to = array + position / 64 * 8;
	unsigned shift = position % 64;

	bf_store64(to, bf_load64(to) | word << shift);
	bf_store64(to + 8, bf_load64(to + 8) | word >> 1 >> (63 - shift));
}

/* ORs `count` bits, which must be at least one, from one array into another. */
BF_INLINE void
or_bits(uint8 *into, uint64 into_position, const uint8 *from, uint64 position, uint64 count)
{
	for (; count > 64; count -= 64, position += 64, into_position += 64)
		or_word(into, into_position, bf_load_bits(from, position));
	or_word(into, into_position, bf_load_bits(from, position) & bf_low_bits(count));
}

/* `left` selects the left half of each square that is 2 * half bits wide. */
BF_INLINE void
swap_quarters(uint64 *square, int half, uint64 left)
{
	for (int top = 0; top < 64; top += 2 * half)
#pragma GCC unroll 8
		for (int i = top; i < top + half; i++)
		{
			uint64 difference = (square[i] >> half ^ square[i + half]) & left;

			square[i] ^= difference << half;
			square[i + half] ^= difference;
		}
}

/*
 * Swaps bit j of word i with bit i of word j, for all i and j. To do so we swap the square's upper
 * right quarter with its lower left one, and then transpose each quarter. All squares of one size
 * are handled in the same pass, so six passes do it.
 */
static void
transpose(uint64 square[64])
{
	swap_quarters(square, 32, UINT64_C(0x00000000ffffffff));
	swap_quarters(square, 16, UINT64_C(0x0000ffff0000ffff));
	swap_quarters(square, 8, UINT64_C(0x00ff00ff00ff00ff));
	swap_quarters(square, 4, UINT64_C(0x0f0f0f0f0f0f0f0f));
	swap_quarters(square, 2, UINT64_C(0x3333333333333333));
	swap_quarters(square, 1, UINT64_C(0x5555555555555555));
}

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
			or_bits(band->bits, cell * band->rows + place, from, cell * rows + row, end - row);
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
		transpose(square);
		for (int i = 0; i < 64; i++)
			or_word(band->bits, (cell + i) * band->rows + place, square[i]);
	}
	return source;
}

/*
 * Writes a target that has many bits set, by filling in the slices of each band. Rows of logs are
 * turned 64 cells at a time, which comes out even because every shape has a multiple of 64 cells.
 */
static void
write_dense_bands(Size memory, const Target *target, BfSegmentWriter *writer)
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

/* Writes a target that has few bits set, by gathering and sorting those of each band. */
static void
write_sparse_bands(Size memory, const Target *target, const BfBitArray *array,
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

static void
write_bits(const BfSlicer *slicer, const Target *target, BfSegmentWriter *writer)
{
	BfBitArray array = bf_group_at(&target->header, 0).bits;

	if (array.length == 0)
		return;
	if (target->first == target->last && target->first->places == NULL)
	{
		const BfBitCursor *only = &target->first->cursor;

		bf_segment_copy(writer, only->reader, only->array.offset, only->array.size);
		return;
	}

	for (Source *source = target->first; source != NULL; source = source->next)
		bf_cursor_seek(&source->cursor, 0);
	if (bf_is_dense(&array))
		write_dense_bands(slicer->memory, target, writer);
	else
		write_sparse_bands(slicer->memory, target, &array, writer);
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
	foreach (cell, slicer->readers)
		bf_segment_refuse_stale(lfirst(cell));
}
