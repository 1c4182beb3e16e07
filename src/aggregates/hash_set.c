/*
 * Decides when a set's array grows and when it goes to a file, and unites the array and the lists
 * when the set is read.
 */
#include "postgres.h"

#include "aggregates/hash_set.h"

#include <limits.h>

#include "aggregates/hash_sort.h"
#include "commands/tablespace.h"
#include "compat.h"
#include "core/encoding.h"
#include "core/kinds/static.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "report.h"
#include "utils/wait_event.h"

#define FIRST_CAPACITY 16
/* The array may hold this many hashes however low work_mem is, because each list takes 2 kB. */
#define MIN_CAPACITY_TO_SPILL 16384
/* For up to this many lists, merging them one by one is faster than sorting their hashes anew. */
#define MAX_LISTS_TO_MERGE 4
/* Interrupts are checked after each transfer of this many hashes. */
#define HASHES_AT_ONCE ((size_t) 1 << 16)

typedef struct BfSpill
{
	List *lists;
	List *files;
	uint64 listed;           /* hashes in all lists; a hash may be in several */
	uint64 next_review;      /* when `listed` reaches this, we look at how many are distinct */
	File own_file;           /* the one of `files` that takes new lists, or -1 */
	uint64 own_length;       /* in hashes */
	BfHandoverName own_name; /* if the set has a query */
} BfSpill;

static int max_distinct_keys = 0;

void
bf_define_hash_set_setting(void)
{
	DefineCustomIntVariable(
		"bloomfilter.max_distinct_keys",
		"Sets the most distinct keys in one group of an aggregate that sizes its own filter.",
		"0 means as many as fit in a value.", &max_distinct_keys, max_distinct_keys, 0, INT_MAX,
		PGC_USERSET, 0, NULL, NULL, NULL);
}

static bool
is_past_setting(uint64 count)
{
	return max_distinct_keys > 0 && count > (uint64) max_distinct_keys;
}

static bool
fits_a_value(const BfHashSet *set, uint64 count, BfError *error)
{
	return bf_check_size(bf_static_least_size((double) count, set->error_rate), BF_MAX_VALUE_SIZE,
						 error);
}

static void
check_count(const BfHashSet *set, uint64 count)
{
	BfError error;

	if (is_past_setting(count))
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("bf_agg without a capacity is limited to %d distinct keys", max_distinct_keys),
			errdetail("The same limit applies to bf_static_agg and bf_from_array."),
			errhint("Use bf_agg(key, capacity, error_rate), which needs no more memory than the "
					"filter, or raise bloomfilter.max_distinct_keys."));
	if (count > MIN_CAPACITY_TO_SPILL && !fits_a_value(set, count, &error))
	{
		bf_detail(&error, "That is the least for the " UINT64_FORMAT " distinct keys seen so far.",
				  count);
		bf_raise(&error);
	}
}

static BfHash *
allocate_hashes(MemoryContext context, size_t count)
{
	return MemoryContextAllocHuge(context, count * sizeof(BfHash));
}

/* Brings the whole array into order. */
static void
sort_array(BfHashSet *set)
{
	if (set->sorted == set->count)
		return;

	size_t unsorted = set->count - set->sorted;
	BfHash *newer = allocate_hashes(set->context, unsorted);
	size_t distinct = bf_sort_hashes(set->hashes + set->sorted, unsorted, 0, newer);
	BfHash *older = memmove(set->hashes + distinct, set->hashes, set->sorted * sizeof(BfHash));

	set->count = set->sorted = bf_merge_hashes(older, set->sorted, newer, distinct, set->hashes);
	pfree(newer);
	check_count(set, set->count);
}

static uint64
list_part_length(const BfHashList *list, int part)
{
	return list->starts[part + 1] - list->starts[part];
}

/* How many of these sorted hashes belong to the parts before `part`, which may be BF_PART_COUNT. */
static size_t
hashes_before_part(const BfHash *hashes, size_t count, int part)
{
	size_t low = 0;

	for (size_t high = count; low < high;)
	{
		size_t middle = low + (high - low) / 2;

		if ((int) (hashes[middle].first >> (64 - BF_PART_BITS)) < part)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * This and read_hashes() count `position` in hashes, and raise if they cannot transfer them all. We
 * transfer whole parts, so BufFile's buffer of 8 kB would only add a copy and many system calls.
 */
static void
write_hashes(File file, uint64 position, const BfHash *hashes, size_t count)
{
	for (size_t done = 0; done < count; done += HASHES_AT_ONCE)
	{
		int size = (int) (Min(count - done, HASHES_AT_ONCE) * sizeof(BfHash));

		CHECK_FOR_INTERRUPTS();
		if (FileWrite(file, (char *) (hashes + done), size,
					  (off_t) ((position + done) * sizeof(BfHash)),
					  WAIT_EVENT_BUFFILE_WRITE) != size)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not write to temporary file \"%s\": %m", FilePathName(file)));
	}
}

static void
read_hashes(File file, uint64 position, BfHash *hashes, size_t count)
{
	for (size_t done = 0; done < count; done += HASHES_AT_ONCE)
	{
		int size = (int) (Min(count - done, HASHES_AT_ONCE) * sizeof(BfHash));

		CHECK_FOR_INTERRUPTS();

		ssize_t got =
			FileRead(file, (char *) (hashes + done), size,
					 (off_t) ((position + done) * sizeof(BfHash)), WAIT_EVENT_BUFFILE_READ);

		if (got < 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read temporary file \"%s\": %m", FilePathName(file)));
		if (got != size)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("temporary file \"%s\" is truncated", FilePathName(file)));
	}
}

static void
forget_lists(BfSpill *spill)
{
	ListCell *cell;

	foreach (cell, spill->files)
		FileClose(lfirst_int(cell));
	list_free(spill->files);
	list_free_deep(spill->lists);
	*spill = (BfSpill){.own_file = -1};
}

/* After an error this is not called, and PostgreSQL closes the files itself. */
static void
end_group(Datum spill)
{
	forget_lists((BfSpill *) DatumGetPointer(spill));
}

static BfSpill *
spill_of(BfHashSet *set)
{
	if (set->spill == NULL)
	{
		set->spill = MemoryContextAlloc(set->context, sizeof(BfSpill));
		*set->spill = (BfSpill){.own_file = -1};
		RegisterExprContextCallback(set->group, end_group, PointerGetDatum(set->spill));
	}
	return set->spill;
}

void
bf_hash_set_add_list(BfHashSet *set, const BfHashList *list)
{
	BfSpill *spill = spill_of(set);
	MemoryContext caller = MemoryContextSwitchTo(set->context);

	spill->lists = lappend(spill->lists, memcpy(palloc(sizeof(*list)), list, sizeof(*list)));
	spill->files = list_append_unique_int(spill->files, list->file);
	spill->listed += list->starts[BF_PART_COUNT] - list->starts[0];
	MemoryContextSwitchTo(caller);
}

BfHashWalk
bf_hash_walk(BfHashSet *set)
{
	sort_array(set);
	return (BfHashWalk){.set = set};
}

BfHashWalk
bf_rough_hash_walk(BfHashSet *set)
{
	sort_array(set);
	return (BfHashWalk){.set = set, .is_rough = true};
}

static void
free_buffers(BfHashWalk *walk)
{
	for (int i = 0; i < 2 && walk->buffer_capacity > 0; i++)
		pfree(walk->buffers[i]);
	walk->buffer_capacity = 0;
}

static void
reserve_buffers(BfHashWalk *walk, size_t count)
{
	if (count < walk->buffer_capacity)
		return;
	free_buffers(walk);
	walk->buffer_capacity = count + count / 8 + 1;
	for (int i = 0; i < 2; i++)
		walk->buffers[i] = allocate_hashes(CurrentMemoryContext, walk->buffer_capacity);
}

/* Unites one part of the array and of every list. Returns how many hashes they had together. */
static size_t
read_part(BfHashWalk *walk, int part)
{
	const BfHashSet *set = walk->set;
	size_t first = hashes_before_part(set->hashes, set->count, part);
	size_t in_array = hashes_before_part(set->hashes, set->count, part + 1) - first;
	bool is_sorted_anew = !walk->is_rough && list_length(set->spill->lists) > MAX_LISTS_TO_MERGE;
	size_t total = in_array;
	ListCell *cell;

	foreach (cell, set->spill->lists)
		total += list_part_length(lfirst(cell), part);
	reserve_buffers(walk, total);

	/* The hashes so far lie in `held`. A merge writes to `spare`, and the two then change roles. */
	BfHash *held = walk->buffers[0];
	BfHash *spare = walk->buffers[1];
	size_t count = in_array;

	if (in_array > 0)
		memcpy(held, set->hashes + first, in_array * sizeof(BfHash));
	foreach (cell, set->spill->lists)
	{
		const BfHashList *list = lfirst(cell);
		size_t length = list_part_length(list, part);

		read_hashes(list->file, list->starts[part], held + count, length);
		if (!walk->is_rough && !is_sorted_anew && count > 0)
		{
			BfHash *merged = spare;

			count = bf_merge_hashes(held, count, held + count, length, merged);
			spare = held;
			held = merged;
		}
		else
			count += length;
	}
	walk->count = is_sorted_anew ? bf_sort_hashes(held, count, BF_PART_BITS, spare) : count;
	walk->hashes = is_sorted_anew ? spare : held;
	return total;
}

bool
bf_next_hashes(BfHashWalk *walk)
{
	const BfHashSet *set = walk->set;

	CHECK_FOR_INTERRUPTS();
	if (walk->next_part == BF_PART_COUNT)
	{
		free_buffers(walk);
		return false;
	}
	if (set->spill != NULL)
		(void) read_part(walk, walk->next_part++);
	else
	{
		walk->hashes = set->hashes;
		walk->count = set->count;
		walk->next_part = BF_PART_COUNT;
	}
	return true;
}

uint64
bf_hash_set_count(BfHashSet *set)
{
	uint64 count = 0;

	for (BfHashWalk walk = bf_hash_walk(set); bf_next_hashes(&walk);)
		count += walk.count;
	check_count(set, count);
	return count;
}

/* Writes sorted hashes that follow all of the list's others, and counts them into its parts. */
static void
extend_list(BfHashList *list, const BfHash *hashes, size_t count)
{
	write_hashes(list->file, list->starts[BF_PART_COUNT], hashes, count);
	for (int part = 1; part <= BF_PART_COUNT; part++)
		list->starts[part] += hashes_before_part(hashes, count, part);
}

static void
begin_list(BfHashList *list, File file, uint64 position)
{
	list->file = file;
	for (int part = 0; part <= BF_PART_COUNT; part++)
		list->starts[part] = position;
}

static File
create_file(BfHashSet *set, BfHandoverName *name)
{
	if (set->query != NULL)
		return bf_handover_create(set->query, name);
	PrepareTempTablespaces();
	return OpenTemporaryFile(false);
}

/* Takes a new list in the set's own file. The list must include all hashes of the array. */
static void
add_own_list(BfHashSet *set, const BfHashList *list)
{
	bf_hash_set_add_list(set, list);
	set->spill->own_file = list->file;
	set->spill->own_length = list->starts[BF_PART_COUNT];
	set->count = set->sorted = 0;
}

static void
spill_array(BfHashSet *set)
{
	BfSpill *spill = spill_of(set);
	BfHashList list;

	begin_list(&list, spill->own_file >= 0 ? spill->own_file : create_file(set, &spill->own_name),
			   spill->own_length);
	extend_list(&list, set->hashes, set->count);
	add_own_list(set, &list);
}

const List *
bf_hash_set_hand_over(BfHashSet *set, BfHandoverName *name)
{
	sort_array(set);
	if (set->count > 0)
		spill_array(set);
	*name = set->spill->own_name;
	return set->spill->lists;
}

/* Replaces all lists by one, in a new file. */
static void
unite_lists(BfHashSet *set)
{
	BfHandoverName old_name = set->spill->own_name;
	BfHandoverName name = {0};
	BfHashList united;

	begin_list(&united, create_file(set, &name), 0);
	for (BfHashWalk walk = bf_hash_walk(set); bf_next_hashes(&walk);)
		extend_list(&united, walk.hashes, walk.count);
	check_count(set, united.starts[BF_PART_COUNT]);
	forget_lists(set->spill);
	if (set->query != NULL)
		bf_handover_delete(set->query, old_name);
	add_own_list(set, &united);
	set->spill->own_name = name;
}

/*
 * Lists may repeat each other's hashes, and nobody counts them before the end. So each time that
 * they have doubled, we look at one part. If it shows that most hashes are repeats, or that there
 * are too many, we unite all lists, which frees the disk or raises the error.
 */
static void
review_lists(BfHashSet *set)
{
	BfHashWalk sample = bf_hash_walk(set);
	size_t total = read_part(&sample, 0);
	uint64 estimate = (uint64) sample.count * BF_PART_COUNT;
	BfError ignored;

	free_buffers(&sample);
	if (sample.count * 2 < total || is_past_setting(estimate) ||
		!fits_a_value(set, estimate, &ignored))
		unite_lists(set);
	set->spill->next_review = 2 * set->spill->listed;
}

static size_t
largest_capacity(const BfHashSet *set)
{
	/* Sorting needs a second array. */
	size_t allowed = get_hash_memory_limit() / (2 * sizeof(BfHash));
	/* Reading a part will take this much anyway, and longer lists mean fewer reads. */
	size_t part_length = set->spill != NULL ? set->spill->listed / BF_PART_COUNT : 0;

	return set->group != NULL ? Max(Max(allowed, part_length), MIN_CAPACITY_TO_SPILL) : SIZE_MAX;
}

void
bf_hash_set_make_space(BfHashSet *set)
{
	sort_array(set);
	if (set->count < set->capacity / 4 * 3)
		return;

	size_t capacity = Min(Max(2 * set->capacity, FIRST_CAPACITY), largest_capacity(set));

	/* A small gain is not worth another pass over the array. */
	if (capacity <= set->capacity + set->capacity / 4)
	{
		spill_array(set);
		if (set->spill->listed >= set->spill->next_review)
			review_lists(set);
		return;
	}
	set->hashes = set->hashes != NULL ? repalloc_huge(set->hashes, capacity * sizeof(BfHash))
									  : allocate_hashes(set->context, capacity);
	set->capacity = capacity;
}
