/*
 * Opens a bloomfilter datum for probing, at the least cost. One probe needs only a few bytes of a
 * large stored filter, so we read slices of it at first. Once it has been probed often enough, it
 * is loaded into the backend's cache.
 */
#ifndef BF_VALUE_PROBE_H
#define BF_VALUE_PROBE_H

#include "access/detoast.h"
#include "core/bit_list.h"
#include "fmgr.h"
#include "value/cache.h"
#include "compat.h"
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

#endif
