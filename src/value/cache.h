/*
 * A cache of the stored filters that this backend is probing. It holds their headers, and the
 * arrays of those that were probed often enough to be worth loading. An entry is keyed on the whole
 * TOAST pointer. It never outlives the transaction, because only within one does such a pointer
 * always mean the same bytes.
 *
 * The cache is limited in bytes. When it is full, a new header displaces the oldest entry, but a
 * filter's arrays may displace only the entries that went unused for the whole time in which its
 * own probes were being counted. So a filter that is probed often gets in. But a join that cycles
 * through more filters than fit displaces nothing, and keeps hitting the filters that are in. If we
 * dropped the least recently used entry instead, that join would miss every time.
 */
#ifndef BF_VALUE_CACHE_H
#define BF_VALUE_CACHE_H

#include "access/detoast.h"
#include "compat.h"
#include "core/filter.h"
#include "lib/ilist.h"

typedef struct BfCacheEntry
{
	struct varatt_external pointer; /* the hash key */
	dlist_node recency;
	BfFilter *filter;
	void *memory; /* for the whole value or its unpacked array; NULL if only the header is kept */
	uint64 memory_size;
	uint64 last_used; /* the generation in which it was last looked up */
	uint64 probes;    /* how many probes have read slices or a list since `counted_from` */
	uint64 counted_from;
} BfCacheEntry;

/*
 * A saved pointer to an entry is valid until this number changes. After each change, every entry
 * that is still in use must be looked up again. So the number also serves to date each entry's use.
 */
extern __attribute__((visibility("hidden"))) uint64 bf_cache_generation;

/* This changes when the whole cache is dropped. A TOAST pointer may then mean other bytes. */
extern __attribute__((visibility("hidden"))) uint64 bf_cache_lifetime;

void bf_define_cache_setting(void);

/* Keeps the cache alive until the context is reset, or the transaction ends if that is sooner. */
void bf_cache_hold(MemoryContext context);

/* Whether an array of this size is within bloomfilter.cache_size. */
bool bf_cache_could_hold(uint64 size);

/* Finds or makes the entry for a datum that is stored out of line. */
BfCacheEntry *bf_cache_find(struct varlena *stored);

/*
 * Counts probes of an entry that has no arrays in memory. It loads the value once slices have cost
 * as much as a load, and later unpacks a list once its slower probes have cost as much as that.
 */
void bf_cache_note_probes(BfCacheEntry *entry, uint64 probes);

#endif
