#include "postgres.h"

#include "pg/cache.h"

#include <limits.h>

#include "core/encoding.h"
#include "pg/value.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#define MAX_ENTRIES 1024
/* A slice costs about as much as loading this many bytes. */
#define BYTES_PER_SLICE 8192
/* Within the first TOAST chunk, and enough for the header of 32 layers. */
#define FIRST_SLICE_SIZE 1600

typedef struct Cache
{
	MemoryContext context;
	MemoryContextCallback on_delete;
	HTAB *entries;
	dlist_head by_recency;
	uint64 loaded_bytes;
} Cache;

uint64 bf_cache_generation = 1;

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
	bf_cache_generation++;
}

static void
create_cache(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "bloomfilter cache", ALLOCSET_DEFAULT_SIZES);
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
release(void *unused)
{
	if (--holders == 0 && cache != NULL)
		MemoryContextDelete(cache->context);
}

void
bf_cache_hold(MemoryContext context)
{
	MemoryContextCallback *callback =
		MemoryContextAllocZero(context, sizeof(MemoryContextCallback));

	callback->func = release;
	MemoryContextRegisterResetCallback(context, callback);
	holders++;
}

static void
drop_oldest(void)
{
	BfCacheEntry *entry = dlist_tail_element(BfCacheEntry, recency, &cache->by_recency);

	if (entry->flat != NULL)
	{
		cache->loaded_bytes -= entry->pointer.va_rawsize;
		pfree(entry->flat);
	}
	pfree(entry->filter);
	dlist_delete(&entry->recency);
	hash_search(cache->entries, &entry->pointer, HASH_REMOVE, NULL);
	bf_cache_generation++;
}

/* Makes room for an entry's value by dropping others. */
static void
reserve_for(BfCacheEntry *entry)
{
	uint64 size = entry->pointer.va_rawsize;

	dlist_move_head(&cache->by_recency, &entry->recency);
	while (cache->loaded_bytes > 0 && cache->loaded_bytes + size > (uint64) cache_size_kb * 1024)
		drop_oldest();
	entry->flat = bf_allocate_array(cache->context, size);
	cache->loaded_bytes += size;
}

static void
mark_loaded(BfCacheEntry *entry)
{
	bf_attach_body(entry->filter, bf_flat_body(entry->flat));
	entry->complete = true;
}

/* Enough of the value to hold its header; all of it if slices would have to decompress it. */
static struct varlena *
read_start(struct varlena *stored, bool compressed)
{
	if (compressed)
		return detoast_attr(stored);

	struct varlena *start = detoast_attr_slice(stored, 0, FIRST_SLICE_SIZE);
	size_t header_size = bf_header_size(bf_peek_layer_count(bf_flat_body(start)));

	return header_size <= FIRST_SLICE_SIZE ? start
										   : detoast_attr_slice(stored, 0, (int32) header_size);
}

static BfCacheEntry *
add_entry(struct varlena *stored, struct varatt_external pointer)
{
	struct varlena *start = read_start(stored, VARATT_EXTERNAL_IS_COMPRESSED(pointer));
	bool empty;

	if (hash_get_num_entries(cache->entries) >= MAX_ENTRIES)
		drop_oldest();

	MemoryContext caller = MemoryContextSwitchTo(cache->context);
	BfFilter *filter = bf_decode_stored(bf_flat_body(start), pointer.va_rawsize - VARHDRSZ, &empty);
	BfCacheEntry *entry = hash_search(cache->entries, &pointer, HASH_ENTER, NULL);

	MemoryContextSwitchTo(caller);
	*entry = (BfCacheEntry){.pointer = pointer, .filter = filter, .complete = empty};
	dlist_push_head(&cache->by_recency, &entry->recency);

	if (!empty && VARSIZE(start) == (uint32) pointer.va_rawsize)
	{
		reserve_for(entry);
		memcpy(entry->flat, start, VARSIZE(start));
		mark_loaded(entry);
	}
	pfree(start);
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
	dlist_move_head(&cache->by_recency, &entry->recency);
	return entry;
}

void
bf_cache_note_probes(BfCacheEntry *entry, uint64 probes)
{
	uint64 size = entry->pointer.va_rawsize;

	entry->probes += probes * entry->filter->layer_count;
	if (entry->probes < size / BYTES_PER_SLICE || size > (uint64) cache_size_kb * 1024 ||
		VARATT_EXTERNAL_IS_COMPRESSED(entry->pointer))
		return;

	/* An earlier load may have been cancelled. */
	if (entry->flat == NULL)
		reserve_for(entry);
	bf_fetch_stored(&entry->pointer, entry->flat);
	mark_loaded(entry);
}
