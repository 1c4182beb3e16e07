#include "postgres.h"

#include "named/members.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "named/batch.h"

/* The most keys that are sorted together, and that a crash can leave claimed for one session. */
#define WINDOW_SIZE 4096

/* The window's keys that are absent from all layers; they are left in the batch. */
static void
find_absent(BfBatch *batch, BfNamed *named, const BfHash *hashes, int count)
{
	bf_batch_sort(batch, named, hashes, count);
	bf_batch_keep_absent(batch, named, 0, named->layout.filter.layer_count - 1);
}

void
bf_named_test(BfNamed *named, const BfHash *hashes, int count, bool *found)
{
	BfBatch batch = bf_batch_create(Min(count, WINDOW_SIZE), true);

	memset(found, true, count);
	for (int start = 0; start < count; start += WINDOW_SIZE)
	{
		find_absent(&batch, named, hashes + start, Min(count - start, WINDOW_SIZE));
		for (int i = 0; i < batch.count; i++)
			found[start + batch.origins[i]] = false;
	}
	bf_batch_free(&batch);
}

void
bf_named_prefetch(const BfNamed *named, BfHash hash)
{
	int newest = named->layout.filter.layer_count - 1;
	const BfLayer *layer = &named->layout.filter.layers[newest];
	BfRun run = bf_locate_run(layer, hash);
	const uint8 *block =
		bf_page_guess_block(named->relation, named->layout.first_page[newest] + run.block);

	if (block != NULL)
		bf_block_prefetch(layer, block, run.offset, true);
}

bool
bf_named_test_one(BfNamed *named, BfHash hash)
{
	/* Bits are only ever set, so a pin is enough, unless recovery is about to fill the buffer. */
	bool needs_lock = RecoveryInProgress();

	for (int i = named->layout.filter.layer_count - 1; i >= 0; i--)
	{
		const BfLayer *layer = &named->layout.filter.layers[i];
		BlockNumber page = named->layout.first_page[i] + bf_locate_run(layer, hash).block;
		Buffer buffer = bf_page_pin(named->relation, page, NULL);

		if (needs_lock)
			LockBuffer(buffer, BUFFER_LOCK_SHARE);

		bool found = bf_block_test(layer, bf_page_block(BufferGetPage(buffer)), hash);

		if (needs_lock)
			LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		ReleaseBuffer(buffer);
		if (found)
			return true;
	}
	return false;
}

/*
 * Keeps the keys that come first in the window, and returns where the rest begin. Those that come
 * first in the batch would all fall on the layer's first pages, and overfill them.
 */
static int
keep_first(BfBatch *batch, int window_size, int wanted)
{
	bool in_batch[WINDOW_SIZE] = {false};
	int end = 0;

	for (int i = 0; i < batch->count; i++)
		in_batch[batch->origins[i]] = true;
	for (int left = wanted; end < window_size && (left > 0 || !in_batch[end]); end++)
		left -= in_batch[end];

	int kept = 0;

	for (int i = 0; i < batch->count; i++)
		if (batch->origins[i] < end)
		{
			batch->hashes[kept] = batch->hashes[i];
			batch->origins[kept++] = batch->origins[i];
		}
	batch->count = kept;
	return end;
}

/* The part of the tally that keys are charged to before their bits are set. */
static uint64 *
account(BfTally *tally, bool probably_new)
{
	return probably_new ? &tally->keys : &tally->claimed;
}

static int
claim_room(BfNamed *named, int wanted, bool probably_new)
{
	Buffer header = bf_tally_lock(named);
	int granted = (int) Min((uint64) wanted, bf_layout_room(&named->layout));

	*account(&named->layout.tally, probably_new) += granted;
	bf_tally_store(named, header);
	return granted;
}

static void
settle_claim(BfNamed *named, int granted, int added, bool probably_new)
{
	if (probably_new && added == granted)
		return;

	Buffer header = bf_tally_lock(named);

	*account(&named->layout.tally, probably_new) -= granted;
	named->layout.tally.keys += added;
	bf_tally_store(named, header);
}

/*
 * Adds as long a prefix of the keys as the newest layer has room for, and returns its length.
 */
static int
add_window(BfBatch *batch, BfNamed *named, const BfHash *hashes, int count, bool *is_new)
{
	int newest = named->layout.filter.layer_count - 1;
	/* A lone key is counted at once, which saves a WAL record, and so is looked for first. */
	bool is_lone = count == 1;
	bool look_first = is_lone || bf_layout_room(&named->layout) < (uint64) count;

	bf_batch_sort(batch, named, hashes, count);
	bf_batch_keep_absent(batch, named, 0, look_first ? newest : newest - 1);
	if (batch->count == 0)
		return count;

	int granted = claim_room(named, batch->count, is_lone);
	int done = granted < batch->count ? keep_first(batch, count, granted) : count;

	settle_claim(named, granted, bf_batch_set(batch, named), is_lone);
	for (int i = 0; i < batch->count; i++)
		is_new[batch->origins[i]] = !batch->found[i];
	return done;
}

/* Others may give back their claims, or add this very key; then the filter need not grow. */
static void
make_room(BfBatch *batch, BfNamed *named, const BfHash *hash)
{
	bf_lock_layout(named, ExclusiveLock);
	if (bf_layout_room(&named->layout) == 0)
	{
		find_absent(batch, named, hash, 1);
		if (batch->count > 0)
			bf_append_layer(named);
	}
	bf_unlock_layout(named, ExclusiveLock);
}

void
bf_named_add(BfNamed *named, BfFamily family, const BfHash *hashes, int count, bool *is_new)
{
	if (count == 0)
		return;

	BfBatch batch = bf_batch_create(Min(count, WINDOW_SIZE), true);

	bf_header_set_family(named, family);
	memset(is_new, false, count);
	for (int done = 0; done < count;)
	{
		int size = Min(count - done, WINDOW_SIZE);

		CHECK_FOR_INTERRUPTS();
		bf_lock_layout(named, ShareLock);

		int handled = add_window(&batch, named, hashes + done, size, is_new + done);

		bf_unlock_layout(named, ShareLock);
		done += handled;
		if (handled < size)
			make_room(&batch, named, hashes + done);
	}
	bf_commit_after(named->relation, named->relied_on);
	bf_batch_free(&batch);
}
