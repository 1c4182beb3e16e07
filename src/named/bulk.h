/*
 * Adds a long stream of keys to a named filter. Their hashes are collected in memory and then
 * applied in page order, which we call a flush. So the I/O is sequential, and a flush logs each
 * page only once.
 */
#ifndef BF_NAMED_BULK_H
#define BF_NAMED_BULK_H

#include "named/hash_buffer.h"
#include "named/progress.h"
#include "named/layers/batch.h"

typedef struct BfBulk
{
	BfNamed *named;
	BfFamily family;
	BfHashBuffer buffer;
	uint64 flush_at; /* flush when the buffer holds this many hashes */
	bool log_later;  /* some changes are not in the WAL yet */

	/* Work space for one slice of a bucket. */
	BfHash *unsorted;
	BfBatch chosen;
	BfBatch deferred;
	BufferAccessStrategy ring;

	BfProgress *progress; /* set this to get notices */
} BfBulk;

/*
 * Allocates in the current memory context, up to maintenance_work_mem. The filter need not have a
 * header until the first flush.
 */
void bf_bulk_begin(BfBulk *bulk, BfNamed *named, BfFamily family);

/* The same with another limit, which must be at least BF_MIN_BULK_MEMORY_KB. */
#define BF_MIN_BULK_MEMORY_KB 1024
void bf_bulk_begin_within(BfBulk *bulk, BfNamed *named, BfFamily family, int memory_kb);

/* Whether adding this many hashes would start a flush. */
static inline bool
bf_bulk_would_flush(const BfBulk *bulk, int count)
{
	return bulk->buffer.count + count > bulk->flush_at;
}

/* This is fastest with some hundreds of hashes at a time. */
void bf_bulk_add(BfBulk *bulk, const BfHash *hashes, int count);

void bf_bulk_finish(BfBulk *bulk);

#endif
