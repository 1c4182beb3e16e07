/*
 * The distinct hashes of a group's keys, for the aggregates that must know all keys before they can
 * size a filter.
 *
 * New hashes are appended to an array. When that is full, they are sorted and merged with the older
 * ones, and repeats are dropped. If that frees too little room, the array doubles. Once it has used
 * up the memory that PostgreSQL allows a hash table, it is written to a temporary file instead, as
 * one more sorted list. A hash table would be no faster, could not be merged or written in order,
 * and would take quadratic time on chosen keys.
 */
#ifndef BF_AGGREGATES_HASH_SET_H
#define BF_AGGREGATES_HASH_SET_H

#include "aggregates/handover.h"
#include "core/murmur3.h"
#include "storage/fd.h"

/*
 * Sorted lists of hashes in temporary files.
 *
 * Hashes are divided into 256 parts by their first byte, and a list remembers where each part
 * begins. So any number of lists can be united one part at a time, with one read from each, in the
 * memory that a 256th of their hashes takes. That is far less than the filter itself needs.
 */

#define BF_PART_BITS 8
#define BF_PART_COUNT (1 << BF_PART_BITS)

typedef struct BfHashList
{
	File file; /* may hold other lists too */
	/* Part i is the hashes from starts[i] up to starts[i + 1], counted from the file's start. */
	uint64 starts[BF_PART_COUNT + 1];
} BfHashList;

/* Initialize the first four fields, and leave the others zero. */
typedef struct BfHashSet
{
	MemoryContext context;
	/*
	 * Says when the group ends, so that its files can be closed. If it is NULL, the set stays in
	 * memory. A window has no such thing, because PostgreSQL does not tell it when its state dies.
	 */
	ExprContext *group;
	EState *query;     /* only in a partial aggregate, whose file must last as long as this query */
	double error_rate; /* of the filter to come, which limits how many keys a value can hold */

	BfHash *hashes;
	size_t capacity;
	size_t count;
	size_t sorted;         /* this many at the front are in order and distinct */
	struct BfSpill *spill; /* NULL until the set has lists in files */
} BfHashSet;

void bf_define_hash_set_setting(void);

/* The slow path of bf_hash_set_add(). */
void bf_hash_set_make_space(BfHashSet *set);

/* This and the next function raise if they find that the set has too many hashes. */
static inline void
bf_hash_set_add(BfHashSet *set, BfHash hash)
{
	if (unlikely(set->count == set->capacity))
		bf_hash_set_make_space(set);
	set->hashes[set->count++] = hash;
}

uint64 bf_hash_set_count(BfHashSet *set);

/* Adds a list that another set wrote. This set must have a group, and will close the file. */
void bf_hash_set_add_list(BfHashSet *set, const BfHashList *list);

/*
 * Moves all hashes of a set that has a query into its file. Returns the BfHashLists of that file,
 * which stay the set's own.
 */
const List *bf_hash_set_hand_over(BfHashSet *set, BfHandoverName *name);

/*
 * Visits the distinct hashes in order, many at a time, and leaves the set as it was:
 *
 *     for (BfHashWalk walk = bf_hash_walk(set); bf_next_hashes(&walk);)
 *         use(walk.hashes, walk.count);
 */
typedef struct BfHashWalk
{
	const BfHash *hashes;
	size_t count;

	/* The rest is the walk's own. */
	const BfHashSet *set;
	bool is_rough;
	int next_part;
	BfHash *buffers[2]; /* freed at the end of the walk */
	size_t buffer_capacity;
} BfHashWalk;

BfHashWalk bf_hash_walk(BfHashSet *set);

/* A faster walk, which may repeat hashes, and puts only their first bytes in order. */
BfHashWalk bf_rough_hash_walk(BfHashSet *set);

bool bf_next_hashes(BfHashWalk *walk);

#endif
