/*
 * Decides which stored filters to load and which to drop. All entries are in one list, in order of
 * use, and are only ever dropped from its end.
 */
#include "postgres.h"

#include "value/cache.h"

#include <limits.h>

#include "common/hashfn.h"
#include "core/encoding.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "value/value.h"

/* Reading one slice takes about as long as loading this many bytes. */
#define BYTES_PER_SLICE 8192
/* Fewer probes than this displace nothing. They may be just several conditions on one row. */
#define MIN_PROBES_TO_DISPLACE 8
/* Headers may always take this much, so that a query's few filters keep theirs. */
#define MIN_HEADER_BYTES ((uint64) 16 * 1024)
/* In a full cache, one new entry in this many is given time to be used again. */
#define KEPT_ENTRY_ODDS 16
/* The most that the allocator or the hash table adds to the size of an item. */
#define ITEM_OVERHEAD 64

typedef struct Cache
{
	MemoryContext context;
	MemoryContextCallback on_delete;
	HTAB *entries;
	dlist_head by_recency;
	uint64 bytes;
} Cache;

uint64 bf_cache_generation = 1;
uint64 bf_cache_lifetime = 1;

static int cache_size_kb = 512 * 1024;
static Cache *cache;
static int holders;

void
bf_define_cache_setting(void)
{
	DefineCustomIntVariable(
		"bloomfilter.cache_size",
		"Sets the most memory that a process uses for stored filters that it probes often.",
		"A filter that does not fit is probed where it is stored.", &cache_size_kb, cache_size_kb,
		0, MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
}

static void
forget_cache(void *unused)
{
	cache = NULL;
	bf_cache_lifetime++;
	bf_cache_generation++;
}

static void
create_cache(void)
{
	/* With small blocks, an array is not rounded up to a power of two, and is really freed. */
	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "bloomfilter cache", ALLOCSET_SMALL_SIZES);
	Cache *created = MemoryContextAllocZero(context, sizeof(Cache));
	HASHCTL options = {.keysize = sizeof(struct varatt_external),
					   .entrysize = sizeof(BfCacheEntry),
					   .hcxt = context};

	created->context = context;
	created->entries = hash_create("bloomfilter cache entries", 8, &options,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	dlist_init(&created->by_recency);
	created->on_delete.func = forget_cache;
	MemoryContextRegisterResetCallback(context, &created->on_delete);
	cache = created;
}

static void
drop_holder(void *unused)
{
	if (--holders == 0 && cache != NULL)
		MemoryContextDelete(cache->context);
}

void
bf_cache_hold(MemoryContext context)
{
	MemoryContextCallback *callback =
		MemoryContextAllocZero(context, sizeof(MemoryContextCallback));

	callback->func = drop_holder;
	MemoryContextRegisterResetCallback(context, callback);
	holders++;
}

static uint64
entry_bytes(const BfCacheEntry *entry)
{
	return sizeof(BfCacheEntry) + ITEM_OVERHEAD + GetMemoryChunkSpace(entry->filter) +
		   (entry->memory != NULL ? entry->memory_size + ITEM_OVERHEAD : 0);
}

static uint64
size_limit(void)
{
	return (uint64) cache_size_kb * 1024;
}

bool
bf_cache_could_hold(uint64 size)
{
	return size + ITEM_OVERHEAD <= size_limit();
}

/* By how much the cache would pass its limit with this many more bytes. */
static int64
excess_with(uint64 bytes)
{
	return (int64) (cache->bytes + bytes) - (int64) size_limit();
}

static void
mark_used(BfCacheEntry *entry)
{
	entry->last_used = bf_cache_generation;
	dlist_move_head(&cache->by_recency, &entry->recency);
}

static void
drop_oldest(void)
{
	BfCacheEntry *entry = dlist_tail_element(BfCacheEntry, recency, &cache->by_recency);

	dlist_delete(&entry->recency);
	cache->bytes -= entry_bytes(entry);
	if (entry->memory != NULL)
		pfree(entry->memory);
	pfree(entry->filter);
	hash_search(cache->entries, &entry->pointer, HASH_REMOVE, NULL);
	bf_cache_generation++;
}

/* Whether the entries that have not been used since `generation` take this many bytes. */
static bool
has_idle_bytes(uint64 generation, int64 wanted)
{
	dlist_iter at;

	dlist_reverse_foreach(at, &cache->by_recency)
	{
		const BfCacheEntry *entry = dlist_container(BfCacheEntry, recency, at.cur);

		if (wanted <= 0 || entry->last_used >= generation)
			break;
		wanted -= (int64) entry_bytes(entry);
	}
	return wanted <= 0;
}

/* Starts to count the entry's probes anew. Enough of them earn it a load. */
static void
restart_count(BfCacheEntry *entry)
{
	entry->probes = 0;
	entry->last_used = entry->counted_from = ++bf_cache_generation;
}

/* Drops entries that were idle while this one was probed, if that makes space for its cells. */
static bool
make_space_for_cells(BfCacheEntry *entry, uint64 size)
{
	int64 excess = excess_with(size + ITEM_OVERHEAD);

	if (excess <= 0)
		return true;
	if (entry->probes < MIN_PROBES_TO_DISPLACE || !bf_cache_could_hold(size))
		return false;

	/* The entry must not count as idle itself. */
	mark_used(entry);
	if (!has_idle_bytes(entry->counted_from, excess))
	{
		restart_count(entry);
		return false;
	}
	while (excess_with(size + ITEM_OVERHEAD) > 0)
		drop_oldest();
	return true;
}

/* A probe needs the header, so this always succeeds. Returns whether it dropped anything. */
static bool
make_space_for_header(uint64 bytes)
{
	uint64 before = cache->bytes;

	while (cache->bytes > 0 && cache->bytes + bytes > Max(size_limit(), MIN_HEADER_BYTES))
		drop_oldest();
	return cache->bytes < before;
}

/* Gives the entry new memory for its cells, and frees the old. */
static void
set_memory(BfCacheEntry *entry, void *memory, uint64 size)
{
	cache->bytes -= entry_bytes(entry);
	if (entry->memory != NULL)
		pfree(entry->memory);
	entry->memory = memory;
	entry->memory_size = size;
	cache->bytes += entry_bytes(entry);
}

/* How many probes by slices cost as much as loading the value. */
static uint64
price_of_load(const struct varatt_external *pointer)
{
	/* A compressed filter has no slices: even one probe reads all of it. */
	return VARATT_EXTERNAL_IS_COMPRESSED(*pointer) ? 1
												   : (uint64) pointer->va_rawsize / BYTES_PER_SLICE;
}

static BfCacheEntry *
add_entry(struct varlena *stored, struct varatt_external pointer)
{
	/* The first probe would load a small value anyway, so we read it only once, with its header. */
	bool is_small = !VARATT_EXTERNAL_IS_COMPRESSED(pointer) && price_of_load(&pointer) <= 1;
	struct varlena *whole = is_small ? detoast_attr(stored) : NULL;
	BfFilter *header = bf_detoast_header(PointerGetDatum(is_small ? whole : stored));
	BfCacheEntry fresh = {.pointer = pointer, .filter = bf_copy_header(header, cache->context)};

	pfree(header);

	bool is_crowded = make_space_for_header(entry_bytes(&fresh));
	BfCacheEntry *entry = hash_search(cache->entries, &pointer, HASH_ENTER, NULL);

	*entry = fresh;
	restart_count(entry);
	dlist_push_head(&cache->by_recency, &entry->recency);
	cache->bytes += entry_bytes(entry);
	if (is_small && entry->filter->form != BF_FORM_EMPTY &&
		make_space_for_cells(entry, VARSIZE(whole)))
	{
		set_memory(entry, MemoryContextAlloc(cache->context, VARSIZE(whole)), VARSIZE(whole));
		bf_attach_stored(entry->filter, bf_flat_body(memcpy(entry->memory, whole, VARSIZE(whole))));
	}
	if (is_small)
		pfree(whole);

	/*
	 * If a query cycles through more filters than fit, each entry would be dropped before its next
	 * use. So we put most new entries first in line to be dropped, which lets the others stay.
	 */
	if (is_crowded && murmurhash32((uint32) bf_cache_generation) % KEPT_ENTRY_ODDS != 0)
	{
		dlist_move_tail(&cache->by_recency, &entry->recency);
		entry->last_used = 0;
	}
	return entry;
}

BfCacheEntry *
bf_cache_find(struct varlena *stored)
{
	struct varatt_external pointer;

	VARATT_EXTERNAL_GET_POINTER(pointer, stored);
	if (cache == NULL)
		create_cache();

	BfCacheEntry *entry = hash_search(cache->entries, &pointer, HASH_FIND, NULL);

	if (entry == NULL)
		return add_entry(stored, pointer);

	/* Several conditions on one row find a new entry at once. That does not earn it a place. */
	if (entry->counted_from != bf_cache_generation)
		mark_used(entry);
	return entry;
}

static void
load(BfCacheEntry *entry)
{
	uint64 size = entry->pointer.va_rawsize;

	/* The memory is there already if an earlier load was cancelled. */
	if (entry->memory == NULL)
	{
		if (!make_space_for_cells(entry, size))
			return;
		set_memory(entry, bf_allocate_array(cache->context, size), size);
	}
	bf_fetch_stored(&entry->pointer, entry->memory);
	bf_attach_stored(entry->filter, bf_flat_body(entry->memory));
}

static void
unpack(BfCacheEntry *entry)
{
	uint64 size = bf_filter_data_size(entry->filter);

	/* An array only saves time, so it never displaces a filter that would have to be read again. */
	if (excess_with(size + ITEM_OVERHEAD) <= 0)
		set_memory(entry, bf_unpack_into(entry->filter, cache->context), size);
}

void
bf_cache_note_probes(BfCacheEntry *entry, uint64 probes)
{
	entry->probes += probes * entry->filter->layer_count;
	if (entry->filter->form == BF_FORM_UNLOADED && entry->probes >= price_of_load(&entry->pointer))
		load(entry);
	if (entry->filter->form == BF_FORM_LIST && bf_is_worth_unpacking(entry->filter, entry->probes))
		unpack(entry);
}
