/*
 * The static kind: a ribbon filter (core/layout/ribbon.h), which is built once from all of
 * its keys. It takes a third less space than a fixed filter, and can never be changed.
 */
#ifndef BF_CORE_KINDS_STATIC_H
#define BF_CORE_KINDS_STATIC_H

#include "core/kinds/native.h"

/*
 * Fills in all of a static filter's parameters that follow from its number of keys and its rate.
 * Point filter->layers at space for one layer first. The rate must be one that a fixed filter
 * accepts.
 */
void bf_static_init(BfFilter *filter, uint64_t keys, double error_rate);

/* No static filter of this many keys has fewer bytes, and neither has a filter of another kind. */
double bf_static_least_size(double keys, double error_rate);

/*
 * The builder makes a static filter from hashes that arrive in order. It holds only one bucket's
 * hashes at a time, so the caller may keep the rest on disk.
 *
 * How much memory the filter needs is known only once its last bucket is solved, and chosen keys
 * can make a bucket as large as they like. So the caller lends the builder two functions, one to
 * get memory and one to let the work be cancelled. Neither has to return.
 */
typedef struct BfBuildHost
{
	void *(*resize)(void *memory, size_t size); /* like realloc(), but never returns NULL */
	void (*check_for_cancel)(void);
	size_t lead; /* how many bytes to leave free before the array, for a header */
} BfBuildHost;

typedef struct BfGrowingArray
{
	void *memory;
	size_t size;
} BfGrowingArray;

/* The caller frees the memory of the three arrays, whether or not the build succeeds. */
typedef struct BfStaticBuilder
{
	BfBuildHost host;
	BfFilter *filter;
	BfGrowingArray output; /* the host's lead, and then the filter's array */
	BfGrowingArray hashes; /* those of the current bucket */
	BfGrowingArray rows;
	size_t hash_count;
	uint64_t bucket;
	uint64_t slots_done; /* by the buckets before the current one */
} BfStaticBuilder;

/*
 * Starts on a filter from bf_static_init(). This and the next two functions fail only if the filter
 * would be larger than a value may be.
 */
bool bf_static_begin(BfStaticBuilder *builder, BfFilter *filter, BfBuildHost host, BfError *error);

/*
 * Takes the next few hashes. All must be distinct, and come in the order of their buckets, as
 * sorted hashes do.
 */
bool bf_static_add(BfStaticBuilder *builder, const BfHash *hashes, size_t count, BfError *error);

/* Completes and prepares the filter, whose array then lies in builder->output. */
bool bf_static_finish(BfStaticBuilder *builder, BfError *error);

#endif
