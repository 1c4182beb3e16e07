/*
 * A segment is a string of bytes on consecutive pages of the index. This module reads and writes
 * those bytes without knowing what they mean.
 *
 * A scan takes no lock on a segment, so a merge may replace the segment, and its pages may be used
 * again, while the scan is reading it. On a standby nothing could prevent that. So each page begins
 * with the id of its segment, and no two segments that were ever listed have the same id. A reader
 * that meets another id becomes stale: from then on it returns zeros, and its caller must discard
 * what it has worked out.
 *
 * Readers and writers also work on plain memory, which is where new rows are put together.
 */
#ifndef BF_SLICES_SEGMENT_H
#define BF_SLICES_SEGMENT_H

#include "core/bytes.h"
#include "pages/page.h"
#include "utils/rel.h"

/* How many of a segment's bytes each page holds, after the id. */
#define BF_SEGMENT_PAGE_SIZE (BF_PAGE_CAPACITY - sizeof(uint64))

/* Bits are read and written a word at a time, so every buffer has this many bytes to spare. */
#define BF_BIT_SLACK 16

/* These numbers are stored. */
typedef enum BfSegmentState
{
	BF_OPEN_LOG = 1,   /* rows in the order of their arrival; more may be appended */
	BF_CLOSED_LOG = 2, /* the same, waiting to be sliced */
	BF_SLICED = 3,
} BfSegmentState;

/* A segment's entry in the directory. It is stored. */
typedef struct BfSegment
{
	uint64 id;
	uint64 first_id; /* the id of the oldest log whose rows have ended up here */
	uint64 size;     /* in bytes */
	BlockNumber start;
	BlockNumber pages; /* how many it owns, which for an open log is more than it has filled */
	uint32 state;
	uint32 groups;
	uint32 rows;
	uint32 dead_rows; /* those of `rows` that VACUUM has marked */

	/* For the planner. */
	uint32 unsliced_rows;
	uint32 probe_pages; /* about how many pages a probe for one key reads */
} BfSegment;

StaticAssertDecl(sizeof(BfSegment) == 56 && offsetof(BfSegment, start) == 24 &&
					 offsetof(BfSegment, state) == 32 && offsetof(BfSegment, unsliced_rows) == 48,
				 "existing indexes store this layout");

static inline BlockNumber
bf_pages_for(uint64 size)
{
	return (size + BF_SEGMENT_PAGE_SIZE - 1) / BF_SEGMENT_PAGE_SIZE;
}

/* A probe alternates between the list of groups, a list's buckets, its entries and the TIDs. */
#define BF_KEPT_PAGES 4

typedef struct BfKeptPage
{
	uint32 number; /* within the segment */
	uint64 last_used;
	uint8 *block;
} BfKeptPage;

/* It works on copies of pages, so it holds no pin or lock between calls. */
typedef struct BfSegmentReader
{
	Relation index;
	BfSegment segment;
	bool is_stale;

	/* The bytes that can be read at once: the page that was used last, or all that is in memory. */
	const uint8 *window;
	uint64 window_start;
	uint64 window_end;

	MemoryContext context;
	BfKeptPage kept[BF_KEPT_PAGES];
	uint64 window_moves; /* what last_used counts in */
	uint8 *joined;       /* for a read that spans pages */
	size_t joined_size;
} BfSegmentReader;

/* These allocate in the current memory context. Bytes in memory need BF_BIT_SLACK after them. */
BfSegmentReader *bf_segment_reader(Relation index, const BfSegment *segment);
BfSegmentReader *bf_memory_reader(Relation index, const BfSegment *segment, const uint8 *bytes);

/* Turns a reader of pages to another segment, which saves allocating its buffers again. */
void bf_segment_reopen(BfSegmentReader *reader, const BfSegment *segment);

const uint8 *bf_segment_fetch(BfSegmentReader *reader, uint64 offset, size_t size);

/* The result is valid until the next read, and is followed by BF_BIT_SLACK readable bytes. */
static inline const uint8 *
bf_segment_read(BfSegmentReader *reader, uint64 offset, size_t size)
{
	if (likely(offset >= reader->window_start && offset + size <= reader->window_end))
		return reader->window + (offset - reader->window_start);
	return bf_segment_fetch(reader, offset, size);
}

__attribute__((noreturn)) void bf_segment_damaged(const BfSegmentReader *reader);

/* For a caller that keeps merges out. Nothing can replace its segment, so another id is damage. */
static inline void
bf_segment_refuse_stale(const BfSegmentReader *reader)
{
	if (reader->is_stale)
		bf_segment_damaged(reader);
}

/* Sets a two-byte field at each offset to zero. The offsets are even, and in rising order. */
void bf_segment_zero_fields(Relation index, const BfSegment *segment, const uint64 *offsets,
							int count);

/* Adds pages of zeros until the file has at least this many. Returns how many it has. */
BlockNumber bf_extend_index(Relation index, BlockNumber pages);

typedef struct BfSegmentWriter
{
	uint8 *next; /* where the next byte goes */
	uint8 *end;

	/* The rest is for a writer of pages. */
	Relation index;
	bool logged;
	BlockNumber page;
	BlockNumber end_page;
	BlockNumber file_pages; /* the file is known to have this many */
	size_t old_size;        /* how much of the block is on the page already */
	uint8 *block;
} BfSegmentWriter;

/* Starts writing at `offset`, which is 0 for a new segment and the size of a log to append to. */
void bf_segment_begin(BfSegmentWriter *writer, Relation index, const BfSegment *segment,
					  uint64 offset, bool logged);
void bf_segment_write(BfSegmentWriter *writer, const void *bytes, size_t size);
void bf_segment_copy(BfSegmentWriter *writer, BfSegmentReader *reader, uint64 offset, uint64 size);
void bf_segment_end(BfSegmentWriter *writer);

static inline BfSegmentWriter
bf_memory_writer(uint8 *bytes, size_t size)
{
	return (BfSegmentWriter){.next = bytes, .end = bytes + size};
}

/* The same as bf_segment_write(), but without a call for most writes of a few bytes. */
static inline void
bf_segment_put(BfSegmentWriter *writer, const void *bytes, size_t size)
{
	if (unlikely(size > (size_t) (writer->end - writer->next)))
	{
		bf_segment_write(writer, bytes, size);
		return;
	}
	memcpy(writer->next, bytes, size);
	writer->next += size;
}

#endif
