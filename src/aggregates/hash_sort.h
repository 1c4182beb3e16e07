/*
 * Sorts 128-bit hashes and drops the repeated ones. The order is by the first half and then by the
 * second, which is also the order of a fixed filter's blocks and of a static filter's buckets.
 */
#ifndef BF_AGGREGATES_HASH_SORT_H
#define BF_AGGREGATES_HASH_SORT_H

#include "core/murmur3.h"

/*
 * Writes the distinct hashes of `from` to `to`, in order, and returns their number. It overwrites
 * `from`. If all hashes are known to begin with the same few bits, pass how many.
 */
size_t bf_sort_hashes(BfHash *from, size_t count, int equal_bits, BfHash *to);

/*
 * Merges two lists that are each sorted and distinct into a third, and returns its length. The
 * result may share an array with `a`, if `a` starts at least b_count places after it.
 */
size_t bf_merge_hashes(const BfHash *a, size_t a_count, const BfHash *b, size_t b_count,
					   BfHash *to);

#endif
