/*
 * Opens a bloomfilter datum for probing at the least cost. A large stored value is read by slices
 * until it has been probed often enough to be worth loading into the backend's cache.
 */
#ifndef BF_PROBE_H
#define BF_PROBE_H

#include "core/filter.h"
#include "fmgr.h"

typedef struct BfProbe
{
	const BfFilter *filter;
	BfSource *source; /* NULL if the arrays are in memory, or the filter is empty */
} BfProbe;

/* What one place in a query remembers between probes. It lasts as long as `context`. */
typedef struct BfProbeSite BfProbeSite;

BfProbeSite *bf_probe_site_create(MemoryContext context);

/*
 * `probes` is how many keys the caller is about to test. The result is valid until any site opens
 * another datum, so open it again after running anything else; that is cheap.
 */
BfProbe bf_probe_open(BfProbeSite *site, Datum datum, uint64 probes);

static inline bool
bf_probe_test(BfProbe probe, const BfKey *key)
{
	if (likely(bf_has_arrays(probe.filter)))
		return bf_filter_test(probe.filter, key);
	return probe.source != NULL && bf_filter_test_source(probe.filter, key, probe.source);
}

/* The one C function behind bf_contains and @>, and the one behind <@. */
extern PGDLLEXPORT Datum bf_contains(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum bf_contained(PG_FUNCTION_ARGS);

#endif
