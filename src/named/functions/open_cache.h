/*
 * Remembers the filter that one place in a query has opened. Looking up a name and checking its
 * privileges costs far more than a probe, so a call repeats that only if something has changed.
 */
#ifndef BF_NAMED_FUNCTIONS_OPEN_CACHE_H
#define BF_NAMED_FUNCTIONS_OPEN_CACHE_H

#include "named/functions/open.h"

typedef struct BfOpenCache BfOpenCache;

/* The cache is the caller's until the context is reset. It may then serve a later statement. */
BfOpenCache *bf_open_cache_create(MemoryContext context);

/* Opens a filter for adding, or gives NULL. It is the cache's, and its layout may be stale. */
BfNamed *bf_open_cached_to_add(BfOpenCache *cache, const text *name);

/* The same for bf_open_parts(), with the checks that only a probe needs. */
BfParts *bf_open_cached_parts(BfOpenCache *cache, const text *name);

#endif
