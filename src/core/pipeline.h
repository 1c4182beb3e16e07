/*
 * Sets or tests many keys in one filter without waiting for memory.
 *
 * Once a filter is larger than the CPU's cache, a cache miss is most of the cost of a key. So the
 * pipeline prefetches a key's cells when the key comes in, and touches them only BF_PIPELINE_DEPTH
 * keys later. The misses then overlap with each other and with the caller's own work. Keys come out
 * in the order in which they came in.
 *
 * A static filter must read a table to find a key's cells, so its keys pass through one more stage,
 * the kind's locate(), a few keys after they come in.
 *
 * The filter must have its arrays in memory, and its kind must have BF_CAN_PIPELINE.
 */
#ifndef BF_CORE_PIPELINE_H
#define BF_CORE_PIPELINE_H

#include "core/filter.h"

/* The work on this many keys takes longer than one cache miss, even on a fast processor. */
#define BF_PIPELINE_DEPTH 32
/* A kind that has a locate() gets this many of them to fetch what that reads. */
#define BF_LOCATE_DELAY (BF_PIPELINE_DEPTH / 4)
/* After this many answers, a test decides again whether to expect members or absent keys. */
#define BF_PIPELINE_SAMPLE 64

/* Whether so many keys of a sample were found that it pays to prefetch all of each key's cells. */
static inline bool
bf_are_members_common(uint64_t found)
{
	return found > BF_PIPELINE_SAMPLE / 8;
}

/* Initialize it as {.work = ...}. Once it has been drained, it may serve another filter. */
typedef struct BfPipeline
{
	BfWork work;
	BfStep step;
	BfLocate locate;    /* NULL for most kinds; its results replace the entries of `hashes` */
	uint32_t waiting;   /* keys that have come in and not yet out */
	uint32_t next;      /* counts the keys that have come in */
	uint32_t unlocated; /* how many of the newest keys have yet to pass through locate() */
	uint32_t found;     /* how many keys of the current sample were members */
	BfHash hashes[BF_PIPELINE_DEPTH];
	uint32_t tags[BF_PIPELINE_DEPTH];
} BfPipeline;

/* A key that has come out of the pipeline. */
typedef struct BfOutcome
{
	BfHash hash;  /* meaningless for a kind that has choose_locate() */
	uint32_t tag; /* what the caller passed to bf_pipeline_test() with this key */
	bool found;   /* false if the work is to set keys */
} BfOutcome;

/* These two are the slow paths of the inline functions below. */
void bf_pipeline_fill(BfPipeline *pipeline, const BfFilter *filter, BfHash hash);
void bf_pipeline_adapt(BfPipeline *pipeline, const BfFilter *filter);

/* Locates the oldest key that needs it. */
BF_INLINE void
bf_pipeline_locate(BfPipeline *pipeline, const BfFilter *filter, BfHash coming)
{
	BfHash *slot = &pipeline->hashes[(pipeline->next - pipeline->unlocated--) % BF_PIPELINE_DEPTH];

	*slot = pipeline->locate(filter, *slot, coming);
}

/*
 * Puts a key in, and returns true if an earlier key came out. Do not use BF_SET_KEYS with a kind
 * that has BF_COUNTS_KEYS, because the keys would not be counted.
 */
BF_INLINE bool
bf_pipeline_push(BfPipeline *pipeline, const BfFilter *filter, BfHash hash, BfOutcome *outcome)
{
	BfHash *slot = &pipeline->hashes[pipeline->next++ % BF_PIPELINE_DEPTH];

	outcome->hash = *slot;
	*slot = hash;
	if (__builtin_expect(pipeline->waiting < BF_PIPELINE_DEPTH, false))
	{
		bf_pipeline_fill(pipeline, filter, hash);
		return false;
	}
	if (pipeline->locate != NULL && ++pipeline->unlocated > BF_LOCATE_DELAY)
		bf_pipeline_locate(pipeline, filter, hash);
	outcome->found = pipeline->step(filter, outcome->hash, hash);
	return true;
}

/*
 * Does the same for a test, and adapts the prefetching to the fraction of keys that are found. The
 * tag comes out with the answer, so that the caller can tell which key it belongs to.
 */
BF_INLINE bool
bf_pipeline_test(BfPipeline *pipeline, const BfFilter *filter, BfHash hash, uint32_t tag,
				 BfOutcome *outcome)
{
	outcome->tag = pipeline->tags[pipeline->next % BF_PIPELINE_DEPTH];
	pipeline->tags[pipeline->next % BF_PIPELINE_DEPTH] = tag;
	if (__builtin_expect(pipeline->next % BF_PIPELINE_SAMPLE == 0, false))
		bf_pipeline_adapt(pipeline, filter);
	if (!bf_pipeline_push(pipeline, filter, hash, outcome))
		return false;
	pipeline->found += outcome->found;
	return true;
}

/* Finishes the oldest key that is still waiting. Returns false if there is none. */
BF_INLINE bool
bf_pipeline_drain(BfPipeline *pipeline, const BfFilter *filter, BfOutcome *outcome)
{
	if (pipeline->waiting == 0)
		return false;
	if (pipeline->unlocated > 0)
		bf_pipeline_locate(pipeline, filter, (BfHash){0});

	uint32_t slot = (pipeline->next - pipeline->waiting--) % BF_PIPELINE_DEPTH;

	outcome->hash = pipeline->hashes[slot];
	outcome->tag = pipeline->tags[slot];
	outcome->found = pipeline->step(filter, outcome->hash, outcome->hash);
	pipeline->found += outcome->found;
	return true;
}

/* Finishes all waiting keys, for a caller that sets keys and needs no answers. */
void bf_pipeline_flush(BfPipeline *pipeline, const BfFilter *filter);

#endif
