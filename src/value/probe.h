/*
 * Opens a bloomfilter datum for probing, at the least cost. One probe needs only a few bytes of a
 * large stored filter, so we read slices of it at first. Once it has been probed often enough, it
 * is loaded into the backend's cache.
 */
#ifndef BF_VALUE_PROBE_H
#define BF_VALUE_PROBE_H

#include "access/detoast.h"
#include "compat.h"
#include "core/bit_list.h"
#include "core/pipeline.h"
#include "fmgr.h"
#include "keys/keys.h"
#include "value/cache.h"
#include "value/cells.h"
#include "value/value.h"

typedef struct BfProbe
{
	const BfFilter *filter;
	BfSource *source; /* reads the cells if the filter's form is BF_FORM_UNLOADED */
} BfProbe;

/*
 * What one call in a query remembers between probes. It lasts as long as `context`. It recognizes a
 * datum by its bytes and never by its address, because different values reuse the same address.
 */
typedef struct BfProbeSite
{
	BfSource source; /* first, so that its read() can find the site */
	MemoryContext context;

	/* The last datum that was stored out of line. */
	char stored[TOAST_POINTER_SIZE];
	BfCacheEntry *entry;
	uint64 generation;
	struct varlena *slice; /* what was last read of it: all of it, if it is compressed */
	uint64 slice_lifetime; /* the cache's lifetime at that read */

	/* The last datum that was in memory: its header, or all of it if it was compressed. */
	MemoryContext inline_context;
	BfBytes seen;
	BfFilter *filter;
	bool compressed;
} BfProbeSite;

BfProbeSite *bf_probe_site_create(MemoryContext context);

static inline bool
bf_is_last_stored(const BfProbeSite *site, const struct varlena *stored)
{
	return site->generation == bf_cache_generation &&
		   memcmp(site->stored, stored, TOAST_POINTER_SIZE) == 0;
}

/*
 * Handles the usual case without a function call: the datum is the same stored filter as last time,
 * and its arrays are loaded. Returns NULL in any other case.
 */
static inline const BfFilter *
bf_probe_reopen(const BfProbeSite *site, Datum datum)
{
	struct varlena *raw = (struct varlena *) DatumGetPointer(datum);

	return VARATT_IS_EXTERNAL_ONDISK(raw) && bf_is_last_stored(site, raw) &&
				   site->entry->filter->form == BF_FORM_ARRAYS
			   ? site->entry->filter
			   : NULL;
}

/*
 * `probes` is how many keys the caller is about to test. The result is valid until any site opens
 * another datum, so open it again after running anything else; that is cheap.
 */
BfProbe bf_probe_open(BfProbeSite *site, Datum datum, uint64 probes);

static inline bool
bf_probe_test(BfProbe probe, const BfKey *key)
{
	if (likely(probe.filter->form == BF_FORM_ARRAYS))
		return bf_filter_test(probe.filter, key);
	if (probe.filter->list.gap_size > 0)
		return bf_list_test(probe.filter, key, probe.source);
	if (probe.filter->form == BF_FORM_EMPTY)
		return false;

	bool found = bf_filter_test_source(probe.filter, key, probe.source);

	if (unlikely(probe.source->is_damaged))
		bf_report_damaged_slice(probe.source);
	return found;
}

/* bf_contains() implements @> too, and bf_contained() implements <@. The planner looks for them. */
extern PGDLLEXPORT Datum bf_contains(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum bf_contained(PG_FUNCTION_ARGS);

/*
 * Probes one filter with many SQL keys, for the array functions and the look-ahead scan. It uses
 * the pipeline whenever the filter allows that. Answers may then come late and out of order, so
 * each carries a tag that the caller chose for its key.
 */

/* Initialize it as {.reader = ..., .pipeline.work = BF_TEST_ABSENT}, and then set `probe`. */
typedef struct BfBatchProbe
{
	BfKeyReader *reader; /* set to the filter */
	BfProbe probe;       /* may be replaced whenever the batch has been drained */
	BfPipeline pipeline;
} BfBatchProbe;

/* Whether a caller that has this many keys for a filter should probe bf_unpacked() of it. */
static inline bool
bf_should_unpack(const BfFilter *filter, uint64 probes)
{
	return filter->form == BF_FORM_LIST && bf_is_worth_unpacking(filter, probes) &&
		   bf_cache_could_hold(bf_filter_data_size(filter));
}

/* Puts a key in. Returns true if an answer came out, for this key or for an earlier one. */
BF_INLINE bool
bf_batch_probe_push(BfBatchProbe *batch, Datum value, uint32 tag, BfOutcome *answer)
{
	const BfFilter *filter = batch->probe.filter;
	BfBytes bytes;

	*answer = (BfOutcome){.tag = tag, .found = false};
	if (unlikely(!bf_read_key(batch->reader, value, &bytes)))
		return true;

	BfHash hash = filter->kind->hash(filter, bytes);

	if (likely(filter->form == BF_FORM_ARRAYS && bf_kind_has(filter, BF_CAN_PIPELINE)))
		return bf_pipeline_test(&batch->pipeline, filter, hash, tag, answer);
	answer->found = bf_probe_test(batch->probe, &(BfKey){hash, bytes});
	return true;
}

/* Gives one of the answers that are still due. Returns false if there is none. */
BF_INLINE bool
bf_batch_probe_drain(BfBatchProbe *batch, BfOutcome *answer)
{
	return bf_pipeline_drain(&batch->pipeline, batch->probe.filter, answer);
}

#endif
