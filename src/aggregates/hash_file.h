/*
 * Sorted lists of hashes in temporary files.
 *
 * Hashes are divided into 256 parts by their first byte, and a list remembers where each part
 * begins. So any number of lists can be united one part at a time, with one read from each, in the
 * memory that a 256th of their hashes takes. That is far less than the filter itself needs.
 */
#ifndef BF_AGGREGATES_HASH_FILE_H
#define BF_AGGREGATES_HASH_FILE_H

#include "core/murmur3.h"
#include "storage/fd.h"

#define BF_PART_BITS 8
#define BF_PART_COUNT (1 << BF_PART_BITS)

typedef struct BfHashList
{
	File file; /* may hold other lists too */
	/* Part i is the hashes from starts[i] up to starts[i + 1], counted from the file's start. */
	uint64 starts[BF_PART_COUNT + 1];
} BfHashList;

static inline uint64
bf_list_part_length(const BfHashList *list, int part)
{
	return list->starts[part + 1] - list->starts[part];
}

/* How many of these sorted hashes belong to the parts before `part`, which may be BF_PART_COUNT. */
size_t bf_hashes_before_part(const BfHash *hashes, size_t count, int part);

/* Both count `position` in hashes, and raise if they cannot transfer them all. */
void bf_write_hashes(File file, uint64 position, const BfHash *hashes, size_t count);
void bf_read_hashes(File file, uint64 position, BfHash *hashes, size_t count);

#endif
