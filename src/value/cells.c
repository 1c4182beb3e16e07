/*
 * Changes the form of a value's cells. Each function allocates all that it needs before it changes
 * the value, so that running out of memory leaves the value whole.
 */
#include "postgres.h"

#include "value/cells.h"

#include <sys/mman.h>

#include "core/pipeline.h"
#include "report.h"

#define HUGE_PAGE_SIZE ((uintptr_t) 2 * 1024 * 1024)
#define FIRST_KEY_SLOTS 32
/* Bits from unions are merged once there are this many, and four times as many as in the list. */
#define MIN_BITS_TO_MERGE 4096
/* This much of unmerged keys and bits fits the CPU's cache, so filling it costs little time. */
#define CHEAP_UNMERGED_SIZE ((uint64) 1 << 20)

/* How many bytes of an array can be made in the time that these take. */
#define ARRAY_BYTES_PER_MERGED_BYTE 16
#define ARRAY_BYTES_PER_LIST_PROBE 128
/* A large array misses the CPU's cache, so it beats its list only if it is not far larger. */
#define SMALL_ARRAY_SIZE ((uint64) 4 << 20)
#define MAX_UNPACKED_RATIO 32

void *
bf_allocate_array(MemoryContext context, size_t size)
{
	char *array = MemoryContextAllocHuge(context, size);

#ifdef MADV_HUGEPAGE
	/* With small pages, nearly every probe of a large filter would also miss the TLB. */
	size_t skipped = -(uintptr_t) array % HUGE_PAGE_SIZE;

	if (size >= skipped + HUGE_PAGE_SIZE)
		(void) madvise(array + skipped, TYPEALIGN_DOWN(HUGE_PAGE_SIZE, size - skipped),
					   MADV_HUGEPAGE);
#endif
	return array;
}

BfFilter *
bf_copy_header(const BfFilter *filter, MemoryContext context)
{
	size_t size = filter->layer_count * sizeof(BfLayer);
	BfFilter *copy = MemoryContextAlloc(context, sizeof(BfFilter) + size);

	*copy = *filter;
	copy->layers = memcpy(copy + 1, filter->layers, size);
	return copy;
}

uint8 *
bf_unpack_into(BfFilter *filter, MemoryContext context)
{
	size_t size = bf_filter_data_size(filter);
	uint8 *array = memset(bf_allocate_array(context, size), 0, size);

	if (filter->form == BF_FORM_LIST)
		bf_list_or_into(filter, array);
	bf_filter_attach(filter, array);
	return array;
}

static void
free_if_set(void *memory)
{
	if (memory != NULL)
		pfree(memory);
}

/*
 * Even scratch space comes from the value's own context. A sort may flatten the value while the
 * current context is one that cannot free memory.
 */
static void *
allocate(const BfValue *value, size_t size)
{
	return bf_allocate_array(value->header.eoh_context, size);
}

void
bf_value_will_change(BfValue *value)
{
	free_if_set(value->stored);
	value->stored = NULL;
}

/* Frees the old storage and all that was unmerged, so the filter must need neither any more. */
static void
replace_storage(BfValue *value, void *storage)
{
	free_if_set(value->storage);
	free_if_set(value->unmerged.keys);
	free_if_set(value->unmerged.bits);
	value->storage = storage;
	value->unmerged = (BfUnmerged){0};
	bf_value_will_change(value);
}

void
bf_value_adopt(BfValue *value, const BfFilter *filter, void *storage)
{
	size_t size = filter->layer_count * sizeof(BfLayer);
	BfLayer *layers = memcpy(allocate(value, size), filter->layers, size);

	free_if_set(value->filter.layers);
	value->filter = *filter;
	value->filter.layers = layers;
	value->unchecked_adds = filter->form == BF_FORM_EMPTY ? (int64) filter->capacity : 0;
	replace_storage(value, storage);
}

void
bf_value_assign(BfValue *value, const BfFilter *filter)
{
	if (filter == &value->filter)
		return;

	uint8 *cells = filter->form != BF_FORM_EMPTY ? allocate(value, bf_cells_size(filter)) : NULL;

	bf_value_adopt(value, filter, cells);
	if (filter->form == BF_FORM_EMPTY)
		bf_filter_detach(&value->filter, BF_FORM_EMPTY);
	else if (filter->form == BF_FORM_LIST)
		value->filter.list.bytes = memcpy(cells, filter->list.bytes, bf_cells_size(filter));
	else
	{
		bf_filter_attach(&value->filter, cells);
		for (int i = 0; i < filter->layer_count; i++)
			memcpy(value->filter.layers[i].data, filter->layers[i].data,
				   bf_layer_size(filter, &filter->layers[i]));
	}
}

/* Makes a copy of the list the value's own, and frees the original, which had room to spare. */
static void
take_list(BfValue *value, uint8 *list, uint32 gap_size)
{
	size_t size = bf_list_size(gap_size);
	uint8 *copy = memcpy(allocate(value, size), list, size);

	pfree(list);
	bf_filter_detach(&value->filter, gap_size > 0 ? BF_FORM_LIST : BF_FORM_EMPTY);
	value->filter.list = (BfBitList){copy, gap_size};
	replace_storage(value, copy);
}

/* A free slot has zero as its first half. So the rare key with such a hash cannot be deferred. */
static inline bool
is_free(BfHash slot)
{
	return slot.first == 0;
}

const BfFilter *
bf_value_settle(BfValue *value)
{
	const BfFilter *filter = &value->filter;
	const BfUnmerged *unmerged = &value->unmerged;

	if (likely(unmerged->key_count == 0 && unmerged->bit_count == 0))
		return filter;

	size_t count = unmerged->bit_count + (size_t) unmerged->key_count * filter->layers->hashes;
	uint32 *bits = allocate(value, 2 * count * sizeof(uint32));
	uint32 *next = bits + unmerged->bit_count;
	uint8 *list = allocate(value, bf_list_size(filter->list.gap_size + count * BF_MAX_GAP_SIZE));

	if (unmerged->bit_count > 0)
		memcpy(bits, unmerged->bits, unmerged->bit_count * sizeof(uint32));
	for (uint32 i = 0; i < unmerged->key_slots; i++)
	{
		if (is_free(unmerged->keys[i]))
			continue;
		filter->kind->key_bits(filter->layers, unmerged->keys[i], next);
		next += filter->layers->hashes;
	}

	uint32 gap_size = bf_list_write_union(filter, bf_sort_bits(bits, next, count), count, list);

	pfree(bits);
	take_list(value, list, gap_size);
	return filter;
}

void
bf_value_unpack(BfValue *value)
{
	BfFilter *filter = &value->filter;
	const BfUnmerged *unmerged = &value->unmerged;

	if (filter->form == BF_FORM_ARRAYS)
		return;

	uint8 *array = bf_unpack_into(filter, value->header.eoh_context);
	BfPipeline pipeline = {.work = BF_SET_KEYS};
	BfOutcome ignored;

	for (uint32 i = 0; i < unmerged->bit_count; i++)
		array[unmerged->bits[i] / 8] |= 1U << (unmerged->bits[i] % 8);
	for (uint32 i = 0; i < unmerged->key_slots; i++)
		if (!is_free(unmerged->keys[i]))
			bf_pipeline_push(&pipeline, filter, unmerged->keys[i], &ignored);
	bf_pipeline_flush(&pipeline, filter);
	replace_storage(value, array);
}

bool
bf_is_worth_unpacking(const BfFilter *listed, uint64 probes)
{
	uint64 size = bf_layer_size(listed, listed->layers);

	return probes >= size / ARRAY_BYTES_PER_LIST_PROBE &&
		   size <= Max(SMALL_ARRAY_SIZE, (uint64) listed->list.gap_size * MAX_UNPACKED_RATIO);
}

const BfFilter *
bf_value_read(BfValue *value, uint64 probes)
{
	const BfFilter *filter = &value->filter;

	if (likely(filter->form != BF_FORM_LIST))
		return filter;

	/* A loop that adds a key and then reads the value rewrites the whole list each time. */
	if (value->unmerged.key_count > 0 || value->unmerged.bit_count > 0)
		value->merged_bytes += filter->list.gap_size;
	value->list_probes += probes;
	if (value->merged_bytes * ARRAY_BYTES_PER_MERGED_BYTE >= bf_filter_data_size(filter) ||
		(probes > 0 && bf_is_worth_unpacking(filter, value->list_probes)))
		bf_value_unpack(value);
	return bf_value_settle(value);
}

const BfFilter *
bf_unpacked(const BfFilter *filter)
{
	if (filter->form != BF_FORM_LIST)
		return filter;

	BfFilter *copy = bf_copy_header(filter, CurrentMemoryContext);

	bf_unpack_into(copy, CurrentMemoryContext);
	return copy;
}

/*
 * Whether the value may stay a list with this many unmerged slots. A filter that is going to be
 * full wastes the time that it spends as a list, so many slots are held to a small share.
 */
static bool
may_stay_list(const BfValue *value, uint64 key_slots, uint64 bit_slots)
{
	uint64 array_size = bf_filter_data_size(&value->filter);
	uint64 size = key_slots * sizeof(BfHash) + bit_slots * sizeof(uint32);

	return bf_kind_has(&value->filter, BF_GIVES_KEY_BITS) &&
		   size <= Max(Min(array_size / 2, CHEAP_UNMERGED_SIZE), array_size / 16) &&
		   size + bf_cells_size(&value->filter) < array_size;
}

/* Returns the slot that holds the hash, or the free one where it belongs. */
static inline BfHash *
find_key(BfHash *slots, uint32 count, BfHash hash)
{
	/* The slots are in the order of the hashes, so that growing the table is sequential. */
	for (uint32 at = (uint32) bf_multiply_high(hash.first, count);; at = (at + 1) & (count - 1))
		if (is_free(slots[at]) ||
			(slots[at].first == hash.first && slots[at].second == hash.second))
			return &slots[at];
}

static bool
grow_keys(BfValue *value)
{
	BfUnmerged *unmerged = &value->unmerged;
	uint32 count = Max(2 * unmerged->key_slots, FIRST_KEY_SLOTS);

	if (!may_stay_list(value, count, unmerged->bit_slots))
		return false;

	BfHash *slots = memset(allocate(value, count * sizeof(BfHash)), 0, count * sizeof(BfHash));

	for (uint32 i = 0; i < unmerged->key_slots; i++)
		if (!is_free(unmerged->keys[i]))
			*find_key(slots, count, unmerged->keys[i]) = unmerged->keys[i];
	free_if_set(unmerged->keys);
	unmerged->keys = slots;
	unmerged->key_slots = count;
	return true;
}

bool
bf_value_defer_key(BfValue *value, BfHash hash)
{
	BfUnmerged *unmerged = &value->unmerged;

	if (unlikely(is_free(hash)) ||
		(unmerged->key_count >= unmerged->key_slots / 4 * 3 && !grow_keys(value)))
	{
		bf_value_unpack(value);
		return false;
	}

	BfHash *slot = find_key(unmerged->keys, unmerged->key_slots, hash);

	unmerged->key_count += is_free(*slot);
	*slot = hash;
	value->filter.form = BF_FORM_LIST;
	return true;
}

bool
bf_value_defer_list(BfValue *value, const BfFilter *listed)
{
	BfUnmerged *unmerged = &value->unmerged;

	/* Merging drops the repeated bits. The threshold grows, so the total time stays linear. */
	if (unmerged->bit_count >= Max(MIN_BITS_TO_MERGE, 4 * (uint64) value->filter.list.gap_size))
		bf_value_settle(value);

	/* A list has no more bits than bytes of gaps. */
	uint64 needed = (uint64) unmerged->bit_count + listed->list.gap_size;

	if (needed > unmerged->bit_slots)
	{
		uint64 slots = Max(needed, 2 * (uint64) unmerged->bit_slots);

		if (!may_stay_list(value, unmerged->key_slots, slots))
		{
			bf_value_unpack(value);
			return false;
		}
		unmerged->bits = unmerged->bits != NULL ? repalloc(unmerged->bits, slots * sizeof(uint32))
												: allocate(value, slots * sizeof(uint32));
		unmerged->bit_slots = (uint32) slots;
	}

	uint32 *next = unmerged->bits + unmerged->bit_count;

	for (BfSetBits walk = bf_walk_set_bits(listed); bf_next_listed_bit(&walk);)
		*next++ = (uint32) walk.bit;
	unmerged->bit_count = (uint32) (next - unmerged->bits);
	return true;
}

void
bf_value_intersect_list(BfValue *value, const BfFilter *other)
{
	const BfFilter *own = bf_value_settle(value);
	const BfFilter *listed = own->form == BF_FORM_LIST ? own : other;
	uint8 *list = allocate(value, bf_list_size(2 * (uint64) listed->list.gap_size));

	take_list(value, list, bf_list_write_intersection(listed, listed == own ? other : own, list));
}

void
bf_check_value_size(const BfFilter *filter)
{
	BfError error;

	if (!bf_check_size((double) bf_full_size(filter), BF_MAX_VALUE_SIZE, &error))
		bf_raise(&error);
}

void
bf_value_grow(BfValue *value, const BfLayer *next)
{
	BfFilter *filter = &value->filter;
	BfError error;

	filter->layers = repalloc(filter->layers, (filter->layer_count + 1) * sizeof(BfLayer));

	/* The value keeps its old layer count until nothing more can fail. */
	BfFilter grown = *filter;

	grown.layers[grown.layer_count++] = *next;
	if (!bf_filter_prepare(&grown, &error))
		bf_raise(&error);
	bf_check_value_size(&grown);

	size_t size = bf_layer_size(&grown, next);

	bf_newest_layer(&grown)->data = memset(allocate(value, size), 0, size);
	*filter = grown;
}
