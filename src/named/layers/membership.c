#include "postgres.h"

#include "named/layers/membership.h"

#include "miscadmin.h"
#include "named/layers/batch.h"
#include "named/layers/block.h"
#include "named/layers/room.h"

/* An add works through its keys in windows of this many, each under one hold of the structure lock.
 */
#define WINDOW_SIZE 4096
/* A probe's window has this many keys for each page, which then share the cost of pinning it. */
#define PROBES_PER_PAGE 24
#define MAX_PROBE_WINDOW (1 << 20)

int
bf_probe_window(const BfNamed *named)
{
	uint64 wanted = (uint64) bf_page_count(&named->header) * PROBES_PER_PAGE;

	return (int) Min(Max(wanted, WINDOW_SIZE), MAX_PROBE_WINDOW);
}

void
bf_layers_test(BfNamed *named, const BfHash *hashes, int count, bool *found, bool for_add)
{
	int window = Min(count, bf_probe_window(named));
	BfBatch batch = bf_batch_create(window, true);

	batch.only_probes = !for_add;
	/* A window that could not stay in shared buffers should not push everything else out. */
	if (bf_page_count(&named->header) > (BlockNumber) NBuffers && window > NBuffers / 4)
		batch.strategy = GetAccessStrategy(BAS_BULKREAD);
	memset(found, true, count);
	for (int start = 0; start < count; start += window)
	{
		bf_batch_keep_absent(&batch, named, hashes + start, Min(count - start, window));
		for (int i = 0; i < batch.count; i++)
			found[start + batch.origins[i]] = false;
	}
	FreeAccessStrategy(batch.strategy);
	bf_batch_free(&batch);
}

static inline BlockNumber
page_of_key(const BfHeader *header, int layer, BfHash hash)
{
	return header->first_page[layer] + bf_block_of_key(&header->filter.layers[layer], hash);
}

void
bf_named_prefetch(const BfNamed *named, BfHash hash)
{
	int current = named->header.current;
	const uint8 *block =
		bf_page_guess_block(named->relation, page_of_key(&named->header, current, hash));

	if (block != NULL)
		bf_block_prefetch_key(&named->header.filter.layers[current], block, hash, true);
}

BF_INLINE bool
layer_holds(BfNamed *named, int layer, BfHash hash, int64 now)
{
	const BfHeader *header = &named->header;

	if (!bf_layer_is_live(header, layer, now))
		return false;

	bool needs_lock = bf_probes_need_lock(named);
	Buffer buffer = bf_page_pin(named->relation, page_of_key(header, layer, hash), NULL);

	if (needs_lock)
		LockBuffer(buffer, BUFFER_LOCK_SHARE);

	bool found =
		bf_block_test(&header->filter.layers[layer], bf_block_of_page(header, layer, buffer), hash);

	if (needs_lock)
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	ReleaseBuffer(buffer);
	return found;
}

bool
bf_layers_test_one(BfNamed *named, BfHash hash)
{
	int64 now = bf_expiry_clock(named);

	for (int i = named->header.filter.layer_count - 1; i >= 0; i--)
		if (layer_holds(named, i, hash, now))
			return true;
	return false;
}

void
bf_lock_structure_to_add(BfNamed *named)
{
	const BfHeader *header = &named->header;

	bf_lock_structure(named, ShareLock);
	if (likely(bf_period_of_new_keys(header, bf_expiry_clock(named)) == bf_current_period(header) &&
			   !header->placement.is_soiled))
		return;
	bf_unlock_structure(named, ShareLock);
	bf_lock_structure(named, ExclusiveLock);

	int64 period = bf_period_of_new_keys(header, bf_expiry_clock(named));

	bf_wipe_if_soiled(named);
	if (period != bf_current_period(header) && !bf_room_open(named, period))
		bf_refuse_full_filter(named);
	bf_lock(named, BF_STRUCTURE_LOCK, ShareLock);
	bf_unlock_structure(named, ExclusiveLock);
}

void
bf_named_make_room(BfNamed *named, BfHash hash)
{
	/* The caller's own claim may have been too large, if keys were repeated. */
	if (bf_room_left(&named->header) > 0)
		return;

	/*
	 * While we waited for the lock, others may have opened a layer, given back room, or added this
	 * very key. Only the current layer is asked for it, because that is the one layer in which
	 * every caller looks before it tries again.
	 */
	uint64 reads = named->reads;

	bf_lock_structure(named, ExclusiveLock);
	if (named->reads == reads &&
		!layer_holds(named, named->header.current, hash, bf_expiry_clock(named)) &&
		!bf_room_open(named, bf_period_of_new_keys(&named->header, bf_expiry_clock(named))))
		bf_refuse_full_filter(named);
	bf_unlock_structure(named, ExclusiveLock);
}

/* Adds a key to the current layer, unless it is there already. False if there is no room for it. */
static bool
set_one(BfNamed *named, BfHash hash, bool *is_new)
{
	int current = named->header.current;
	const BfLayer *layer = &named->header.filter.layers[current];
	Buffer buffer = bf_page_pin(named->relation, page_of_key(&named->header, current, hash), NULL);
	BfRecord record;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	bf_record_begin(&record, named->relation, true);

	bool found = bf_block_test(layer, bf_block_of_page(&named->header, current, buffer), hash);

	/* One record both sets and counts the key, so it needs no claim. */
	if (!found)
	{
		Buffer header_page = bf_tally_lock(named);

		*is_new = bf_room_left(&named->header) > 0;
		named->header.tally.keys += *is_new;
		if (*is_new)
			bf_block_edit_set_key(bf_block_edit(&record, buffer, &named->header, 1), layer, hash);
		bf_tally_store(named, header_page, &record);
	}
	named->relied_on = Max(named->relied_on, PageGetLSN(BufferGetPage(buffer)));
	UnlockReleaseBuffer(buffer);
	return found || *is_new;
}

/* The keys of one window that have neither been found nor added yet, in the caller's order. */
typedef struct Window
{
	int count;
	BfHash *hashes;
	int *places; /* in the caller's arrays */
} Window;

static void
keep_absent(BfNamed *named, Window *window, BfBatch *batch)
{
	bool is_absent[WINDOW_SIZE];
	int kept = 0;

	bf_batch_keep_absent(batch, named, window->hashes, window->count);
	memset(is_absent, false, window->count);
	for (int i = 0; i < batch->count; i++)
		is_absent[batch->origins[i]] = true;
	for (int i = 0; i < window->count; i++)
	{
		window->hashes[kept] = window->hashes[i];
		window->places[kept] = window->places[i];
		kept += is_absent[i];
	}
	window->count = kept;
	batch->tested_layers = Max(batch->tested_layers, bf_layers_sealed_for_good(named));
}

/* Under the structure lock: adds as many of the window's first keys as there is room for. */
static void
add_window(BfNamed *named, Window *window, BfBatch *batch, bool *is_new)
{
	/* Setting a key tests it anyway. Looking first only pays if it may save claiming room. */
	if (window->count == 1 || bf_room_left(&named->header) < (uint64) window->count ||
		batch->tested_layers < bf_layers_sealed_for_good(named))
		keep_absent(named, window, batch);
	if (window->count == 1)
		window->count -= set_one(named, window->hashes[0], &is_new[window->places[0]]);
	else if (window->count > 1)
	{
		/* A window is short, so a cancellation can wait for it, and the count stays exact. */
		HOLD_INTERRUPTS();

		int granted = (int) bf_room_claim(named, window->count);

		bf_room_settle(named, granted, bf_batch_add(batch, named, window->hashes, granted));
		RESUME_INTERRUPTS();
		for (int i = 0; i < batch->count; i++)
			is_new[window->places[batch->origins[i]]] = !batch->found[i];
		window->count -= granted;
		memmove(window->hashes, window->hashes + granted, window->count * sizeof(BfHash));
		memmove(window->places, window->places + granted, window->count * sizeof(int));
	}
}

void
bf_layers_add(BfNamed *named, const BfHash *hashes, int count, bool *is_new)
{
	int window_size = Min(count, WINDOW_SIZE);
	BfBatch batch = bf_batch_create(window_size, true);
	Window window = {.hashes = palloc(window_size * sizeof(BfHash)),
					 .places = palloc(window_size * sizeof(int))};

	memset(is_new, false, count);
	for (int next = 0; next < count || window.count > 0;)
	{
		if (window.count > 0)
			bf_named_make_room(named, window.hashes[0]);
		else
			for (batch.tested_layers = 0; next < count && window.count < window_size; next++)
			{
				window.hashes[window.count] = hashes[next];
				window.places[window.count++] = next;
			}
		CHECK_FOR_INTERRUPTS();
		bf_lock_structure_to_add(named);
		add_window(named, &window, &batch, is_new);
		bf_unlock_structure(named, ShareLock);
	}
	bf_commit_after(named->relation, named->relied_on);
	bf_batch_free(&batch);
	pfree(window.hashes);
	pfree(window.places);
}
