/*
 * Probes a named filter, or the indexes of a join, with the keys of many heap pages at once.
 *
 * The costly part of such a probe is the visit to the filter's page, which needs a pin and perhaps
 * a read from disk. The keys of one heap page would each need a visit of their own. So we read a
 * window of pages before the scan gets there, and visit each page of the filter once for all of
 * their keys. The scan then reads those heap pages again, and takes the answers.
 *
 * node.c interrupts us whenever the filter may have changed, and the window is then thrown away.
 * So windows start short, and get longer for as long as that does not happen.
 *
 * A join needs only the keys that its snapshot can see, so it is never interrupted. It may even use
 * a copy of its index in memory, which needs no window and is about twice as fast.
 */
#include "postgres.h"

#include "scan/lookahead.h"

#include "keys_index/partitioned.h"
#include "miscadmin.h"
#include "named/filter.h"
#include "named/functions/add_probe.h"
#include "named/functions/open_cache.h"
#include "named/layers/block.h"
#include "named/layers/membership.h"
#include "value/cache.h"
#include "utils/memutils.h"

/* A window's pages should still be in the system's cache when the scan reaches them. */
#define MAX_WINDOW_PAGES 16384
/* What a key takes in a window, together with its copy in the batch that sorts it. */
#define BYTES_PER_KEY 48
/* Copying a page of an index costs about as much as the copy then saves on this many keys. */
#define KEYS_PER_COPIED_PAGE 64
/* Nobody asked for the copy, and each worker makes its own, so it must be small. */
#define MAX_COPIED_BYTES (64 << 20)

/* The keys of consecutive heap pages, in the order of their rows. */
typedef struct Window
{
	BlockNumber first_page;
	BlockNumber pages;
	int *first_key; /* of each page, and then the number of keys */
	int capacity;   /* in keys, of each of the other arrays */
	OffsetNumber *rows;
	BfHash *hashes;
	bool *found;
} Window;

typedef struct NamedLookahead
{
	BfLookahead ahead;
	BfJoinFilter *join; /* if this is set, there is neither a cache nor a name */
	BfOpenCache *cache;
	MemoryContext key_memory; /* for what reading one page's keys allocates */
	BufferAccessStrategy ring;
	const text *name;
	uint64 pages_scanned; /* since the start or the last interruption */
	uint64 keys_tested;   /* in that time */
	Window window;
	BfBatchProbe copy; /* its filter is NULL until a join's index has been copied */
} NamedLookahead;

static bool
start(BfLookahead *ahead, Datum name)
{
	NamedLookahead *own = (NamedLookahead *) ahead;

	own->pages_scanned = own->keys_tested = 0;
	own->copy = (BfBatchProbe){.reader = &ahead->reader, .pipeline.work = BF_TEST_ABSENT};
	own->window = (Window){0};
	if (own->join != NULL)
		return bf_join_filter_parts(own->join) != NULL;
	own->name = DatumGetTextPP(name);
	return true;
}

static BlockNumber
choose_window_pages(const NamedLookahead *own, HeapScanDesc scan)
{
	/*
	 * If the scan may stop or be interrupted, at most half as many pages as it has used are wasted.
	 * Otherwise the window reaches its full length in a few steps.
	 */
	uint64 wanted = own->ahead.reads_to_end ? own->pages_scanned * 8 : own->pages_scanned / 2;
	/* A scan that joined another in the middle of the table wraps around, and ends there. */
	BlockNumber end =
		scan->rs_cblock < scan->rs_startblock ? scan->rs_startblock : scan->rs_nblocks;

	end = Min(end, own->ahead.end_of_range);
	return Min(Min(Max(wanted, 1), MAX_WINDOW_PAGES), end - scan->rs_cblock);
}

static int
choose_window_keys(const BfParts *parts)
{
	int keys = 1;

	for (int i = 0; i < parts->count; i++)
		keys = Max(keys, bf_probe_window(parts->each[i].named));
	while (keys > 1 && !bf_cache_could_hold((uint64) keys * BYTES_PER_KEY))
		keys /= 2;
	return keys;
}

static void
reserve_keys(NamedLookahead *own, int keys)
{
	Window *window = &own->window;

	if (keys <= window->capacity)
		return;
	if (window->capacity > 0)
		pfree(window->hashes);
	window->capacity = keys;
	window->hashes = MemoryContextAlloc(
		own->ahead.scan_memory, keys * (sizeof(BfHash) + sizeof(OffsetNumber) + sizeof(bool)));
	window->rows = (OffsetNumber *) (window->hashes + keys);
	window->found = (bool *) (window->rows + keys);
}

/* Lists the rows of a pinned page that the scan will see, from `first` on, and returns how many. */
static int
list_visible_rows(HeapScanDesc scan, Buffer buffer, OffsetNumber first, OffsetNumber *rows)
{
	Snapshot snapshot = scan->rs_base.rs_snapshot;
	Page page = BufferGetPage(buffer);
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	/* The flag is about the primary's snapshots, so a standby cannot trust it. */
	bool are_all_visible = PageIsAllVisible(page) && !snapshot->takenDuringRecovery;
	OffsetNumber last = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);

	for (OffsetNumber row = first; row <= last; row++)
	{
		ItemId item = PageGetItemId(page, row);

		if (!ItemIdIsNormal(item))
			continue;
		if (!are_all_visible)
		{
			HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
								   .t_tableOid = RelationGetRelid(scan->rs_base.rs_rd),
								   .t_data = (HeapTupleHeader) PageGetItem(page, item)};

			ItemPointerSet(&tuple.t_self, BufferGetBlockNumber(buffer), row);
			if (!HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer))
				continue;
		}
		rows[count++] = row;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return count;
}

/* Appends a page's keys, from the row `first` on, and returns the new number of keys. */
static int
hash_page(NamedLookahead *own, HeapScanDesc scan, BlockNumber block, OffsetNumber first, int keys)
{
	BfLookahead *ahead = &own->ahead;
	Buffer buffer =
		ReadBufferExtended(scan->rs_base.rs_rd, MAIN_FORKNUM, block, RBM_NORMAL, own->ring);
	Page page = BufferGetPage(buffer);
	OffsetNumber rows[MaxHeapTuplesPerPage];
	int count = list_visible_rows(scan, buffer, first, rows);
	BfHash *hashes = own->window.hashes;
	OffsetNumber *hashed_rows = own->window.rows;

	for (int i = 0; i < count; i++)
	{
		Datum key;

		bf_peek_prefetch(page, rows, count, i);
		if (!bf_peek_key(&ahead->peek, page, rows[i], &key))
			continue;
		hashes[keys] = bf_native_hash(bf_read_key_to_add(&ahead->reader, key));
		hashed_rows[keys++] = rows[i];
	}
	ReleaseBuffer(buffer);
	return keys;
}

static void
fill_window(NamedLookahead *own, HeapScanDesc scan, const BfParts *parts)
{
	Window *window = &own->window;
	BlockNumber most_pages = choose_window_pages(own, scan);
	int most_keys = Min(Max(choose_window_keys(parts), MaxHeapTuplesPerPage),
						(int) most_pages * MaxHeapTuplesPerPage);
	OffsetNumber first_row = scan->rs_vistuples[scan->rs_cindex];
	int keys = 0;

	reserve_keys(own, most_keys);
	if (window->first_key != NULL)
		pfree(window->first_key);
	window->first_key = MemoryContextAlloc(own->ahead.scan_memory, (most_pages + 1) * sizeof(int));
	window->first_page = scan->rs_cblock;

	MemoryContext caller = MemoryContextSwitchTo(own->key_memory);

	for (window->pages = 0; window->pages < most_pages && keys + MaxHeapTuplesPerPage <= most_keys;
		 window->pages++)
	{
		CHECK_FOR_INTERRUPTS();
		window->first_key[window->pages] = keys;
		keys = hash_page(own, scan, window->first_page + window->pages, first_row, keys);
		first_row = FirstOffsetNumber;
		MemoryContextReset(own->key_memory);
	}
	MemoryContextSwitchTo(caller);
	window->first_key[window->pages] = keys;
	if (keys > 0 && own->join != NULL)
		bf_partitioned_test(parts, window->hashes, keys, window->found);
	else if (keys > 0)
		bf_test_parts(parts, window->hashes, keys, window->found);
	own->keys_tested += keys;
	InstrCountTuples2(own->ahead.node, keys);
}

/* Probes the keys from the scan's row on. Returns false if that is not possible for this filter. */
static bool
move_window(NamedLookahead *own, HeapScanDesc scan)
{
	MemoryContext caller = MemoryContextSwitchTo(own->ahead.node->state->es_query_cxt);

	if (own->cache == NULL && own->join == NULL)
		own->cache = bf_open_cache_create(CurrentMemoryContext);
	/* A large table is read through a ring of buffers. The scan's own is too small for a window. */
	if (own->ring == NULL && scan->rs_strategy != NULL)
		own->ring = GetAccessStrategy(BAS_BULKWRITE);
	MemoryContextSwitchTo(caller);

	if (own->join != NULL)
	{
		fill_window(own, scan, bf_join_filter_parts(own->join));
		return true;
	}

	BfParts *parts = bf_open_cached_parts(own->cache, own->name);

	bf_key_reader_set_parts(&own->ahead.reader, parts);
	if (own->ahead.reader.never_fails)
		fill_window(own, scan, parts);
	bf_close_parts(parts);
	return own->ahead.reader.never_fails;
}

/* We copy only once the windows have cost as much, so a scan that stops early loses little. */
static bool
has_copy(NamedLookahead *own)
{
	if (own->join == NULL || own->copy.probe.filter != NULL)
		return own->join != NULL;

	const BfParts *parts = bf_join_filter_parts(own->join);
	BfNamed *index = parts->each[0].named;
	uint64 pages = bf_page_count(&index->header);

	if (parts->count > 1 || own->keys_tested < pages * KEYS_PER_COPIED_PAGE ||
		pages * BLCKSZ > MAX_COPIED_BYTES || !bf_cache_could_hold(pages * BLCKSZ))
		return false;

	MemoryContext caller = MemoryContextSwitchTo(own->ahead.scan_memory);

	bf_header_refresh(index);
	own->copy.probe.filter = bf_detoast_arrays(bf_named_copy(index));
	MemoryContextSwitchTo(caller);
	return true;
}

static void
judge_page(BfLookahead *ahead, HeapScanDesc scan, uint32 reached, bool is_worthwhile)
{
	NamedLookahead *own = (NamedLookahead *) ahead;
	const Window *window = &own->window;

	own->pages_scanned++;
	if (scan->rs_cblock < window->first_page ||
		scan->rs_cblock - window->first_page >= window->pages)
	{
		if (!is_worthwhile)
			return;
		if (has_copy(own))
		{
			bf_lookahead_probe_page(ahead, scan, &own->copy);
			return;
		}
		if (!move_window(own, scan))
		{
			ahead->phase = BF_PHASE_DECLINED;
			return;
		}
	}

	/* Both lists of rows are in order. The window's leaves out the keys that it did not read. */
	const int *first_key = &window->first_key[scan->rs_cblock - window->first_page];
	int key = first_key[0];

	for (int row = scan->rs_cindex; row < (int) scan->rs_ntuples && key < first_key[1]; row++)
	{
		while (unlikely(window->rows[key] < scan->rs_vistuples[row]) && key + 1 < first_key[1])
			key++;
		if (window->rows[key] == scan->rs_vistuples[row])
			bf_lookahead_give_verdict(ahead, row, window->found[key++]);
	}
}

BfLookahead *
bf_named_lookahead_create(PlanState *node, const BfCondition *condition)
{
	static const BfLookaheadMethods methods = {start, judge_page};
	NamedLookahead *own = bf_lookahead_create(sizeof(NamedLookahead), &methods, node, condition);

	own->key_memory =
		AllocSetContextCreate(CurrentMemoryContext, "bloomfilter keys", ALLOCSET_DEFAULT_SIZES);
	return &own->ahead;
}

BfLookahead *
bf_join_lookahead_create(PlanState *node, Expr *key, BfJoinFilter *filter)
{
	BfLookahead *ahead = bf_named_lookahead_create(node, &(BfCondition){.key = key});

	((NamedLookahead *) ahead)->join = filter;
	return ahead;
}
