/*
 * The memory that holds the cells of an expanded value, and the choice of their form.
 *
 * A fixed filter with few keys stays a list of set bits, so that a small group of an aggregate does
 * not cost a whole array. A list cannot be changed in place. New keys and bits therefore wait
 * beside it, and are merged into the list only when someone needs to read it. The value changes to
 * an array once that would be about as small, or once the merging and the slower probes have cost
 * as much time as the array would. Other kinds get their arrays with their first change.
 */
#ifndef BF_VALUE_CELLS_H
#define BF_VALUE_CELLS_H

#include "core/encoding.h"
#include "utils/expandeddatum.h"

/* What has been added to a list, but not yet merged into it. */
typedef struct BfUnmerged
{
	BfHash *keys; /* a hash table, so that a repeated key takes no more room */
	uint32 key_slots;
	uint32 key_count;
	uint32 *bits; /* from unions with other lists; not sorted */
	uint32 bit_slots;
	uint32 bit_count;
} BfUnmerged;

typedef struct BfValue
{
	ExpandedObjectHeader header;
	BfFilter filter; /* call bf_value_settle() before reading its cells */
	void *storage;   /* the allocation that holds its list, or its first array */
	BfUnmerged unmerged;
	uint64 merged_bytes; /* how much of its list has been rewritten for readers */
	uint64 list_probes;
	int64 unchecked_adds; /* how many more adds may pass before the fill is counted again */
	BfEncoding *stored;   /* how it will be flattened, or NULL if that is not known */
} BfValue;

/* Allocates memory for cells. It is not initialized, and may be larger than 1 GB. */
void *bf_allocate_array(MemoryContext context, size_t size);

/* Copies a filter and its layers into one chunk. The copy still points at the original's cells. */
BfFilter *bf_copy_header(const BfFilter *filter, MemoryContext context);

/*
 * Points a filter that is empty or a list at a new array with the same bits, and returns that
 * array. The list's memory is left to its owner.
 */
uint8 *bf_unpack_into(BfFilter *filter, MemoryContext context);

/* Forgets how the value would be flattened. Whoever changes a value must call this. */
void bf_value_will_change(BfValue *value);

/* Replaces the value's filter by a copy of another. */
void bf_value_assign(BfValue *value, const BfFilter *filter);

/* Does the same for cells that lie in `storage`, which the value takes over without copying. */
void bf_value_adopt(BfValue *value, const BfFilter *filter, void *storage);

/* Merges what is waiting into the list, and returns the value's filter. */
const BfFilter *bf_value_settle(BfValue *value);

/* Does the same for a reader that may come again, and changes to an array if that is faster. */
const BfFilter *bf_value_read(BfValue *value, uint64 probes);

/* Gives the value arrays, whatever its form. */
void bf_value_unpack(BfValue *value);

/* Appends a zeroed layer to a value that has arrays, or raises and changes nothing. */
void bf_value_grow(BfValue *value, const BfLayer *next);

/*
 * Each adds to a value that is empty or a list. If it returns false, it has given the value arrays
 * instead, and the caller must add to those.
 */
bool bf_value_defer_key(BfValue *value, BfHash hash);
bool bf_value_defer_list(BfValue *value, const BfFilter *listed);

/* Intersects the value with a filter of the same parameters. At least one must be a list. */
void bf_value_intersect_list(BfValue *value, const BfFilter *other);

/* Whether this many probes of a list take longer than making its array and probing that. */
bool bf_is_worth_unpacking(const BfFilter *listed, uint64 probes);

/* Returns the filter if it is not a list, and otherwise a copy that has an array. */
const BfFilter *bf_unpacked(const BfFilter *filter);

/* Raises, with a hint at bf.reserve, if the filter is too large to be a value. */
void bf_check_value_size(const BfFilter *filter);

#endif
