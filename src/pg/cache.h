/*
 * The stored filters that this backend is probing: their headers, and the arrays of those that
 * were worth loading. An entry is keyed on the whole TOAST pointer and never outlives the
 * transaction, within which such a pointer always means the same bytes.
 */
#ifndef BF_CACHE_H
#define BF_CACHE_H

#include "core/filter.h"
#include "lib/ilist.h"
#include "pg/memory.h"

typedef struct BfCacheEntry
{
	struct varatt_external pointer; /* the hash key */
	dlist_node recency;
	BfFilter *filter;
	struct varlena *flat; /* NULL until it is loaded */
	bool complete;        /* the arrays are loaded, or there are none */
	uint64 probes;
} BfCacheEntry;

/* Changes whenever an entry is dropped; a kept pointer to one is good until then. */
extern __attribute__((visibility("hidden"))) uint64 bf_cache_generation;

void bf_define_cache_setting(void);

/* Keeps the cache, within its transaction, until the context is reset. */
void bf_cache_hold(MemoryContext context);

/* Finds or makes the entry for a datum that is stored out of line. */
BfCacheEntry *bf_cache_find(struct varlena *stored);

/* Counts probes of an entry that is not complete, and loads it once they have paid for that. */
void bf_cache_note_probes(BfCacheEntry *entry, uint64 probes);

#endif
