#include "postgres.h"

#include "named/pending/store.h"

#include "miscadmin.h"
#include "named/layers/room.h"
#include "port/pg_bitutils.h"

/* With this many entries a bucket on average, chance overfills one bucket in a hundred million. */
#define MOST_AVERAGE_ENTRIES 196
#define LAYER_PAGES_PER_BUCKET 32
#define MOST_USUAL_BUCKETS 64

static const BfBucket empty_bucket = {.magic = {'B', 'F', 'P', 'K'}, .version = 1};

static inline int
compare_entries(const BfEntry *a, const BfEntry *b)
{
	if (a->route != b->route)
		return a->route < b->route ? -1 : 1;
	if (a->hash.first != b->hash.first)
		return a->hash.first < b->hash.first ? -1 : 1;
	return a->place - b->place;
}

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE BfEntry
#define ST_COMPARE(a, b) compare_entries(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Routes are evenly spread, so a counting sort by their leading bits leaves few keys out of order.
 */
BfEntry *
bf_sorted_entries(const BfNamed *named, const BfHash *hashes, const bool *skip, int *count)
{
	int all = *count;
	uint32 bins = 2 * Min(all, 1 << 20);
	int *next = palloc0((bins + 1) * sizeof(int));

	for (int i = 0; i < all; i++)
		next[bf_multiply_high(bf_route_of(named, hashes[i]), bins) + 1] += !skip[i];
	for (uint32 bin = 1; bin <= bins; bin++)
		next[bin] += next[bin - 1];
	*count = next[bins];

	BfEntry *entries = MemoryContextAllocHuge(CurrentMemoryContext, *count * sizeof(BfEntry));

	for (int i = 0; i < all; i++)
	{
		uint64 route = bf_route_of(named, hashes[i]);

		if (!skip[i])
			entries[next[bf_multiply_high(route, bins)]++] =
				(BfEntry){hashes[i], route, .place = i};
	}
	for (int i = 1; i < *count; i++)
		if (compare_entries(&entries[i - 1], &entries[i]) > 0)
		{
			uint64 bin = bf_multiply_high(entries[i].route, bins);
			int start = bin > 0 ? next[bin - 1] : 0;

			sort_entries(entries + start, next[bin] - start);
			i = next[bin] - 1;
		}
	pfree(next);
	return entries;
}

int
bf_count_in_bucket(BfExtent table, const BfEntry *entries, int count)
{
	uint32 number = bf_bucket_number(table, entries[0].route);
	int end = 1;

	while (end < count && bf_bucket_number(table, entries[end].route) == number)
		end++;
	return end;
}

Buffer
bf_bucket_lock(BfNamed *named, BfExtent table, uint32 number, int mode)
{
	Buffer buffer = bf_page_pin(named->relation, table.first + number, NULL);

	LockBuffer(buffer, mode);
	if (likely(memcmp(bf_bucket_of(buffer), &empty_bucket, offsetof(BfBucket, count)) == 0 &&
			   bf_bucket_of(buffer)->count <= BF_BUCKET_ENTRIES))
		return buffer;
	UnlockReleaseBuffer(buffer);
	if (!bf_header_was_written(named))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("filter \"%s\" is damaged: page %u should hold pending keys",
					   RelationGetRelationName(named->relation), table.first + number),
				errhint("Restore it, or call bf.clear and fill it again."));
	return InvalidBuffer;
}

void
bf_bucket_write(BfRecord *record, Buffer buffer, int first, const BfEntry *entries, int count)
{
	BfEdit *edit = bf_record_edit(record, buffer, sizeof(BfBucket));
	bool has_periods = false;
	BfBucket new;

	new.count = first + count;
	for (int i = 0; i < count; i++)
	{
		new.tags[i] = (uint8) entries[i].route;
		new.xids[i] = entries[i].xid;
		new.hashes[i] = entries[i].hash;
		new.periods[i] = entries[i].period;
		has_periods |= new.periods[i] != ((const BfBucket *) edit->block)->periods[first + i];
	}

#define WRITE(array)                                                                               \
	bf_edit_write(edit, offsetof(BfBucket, array) + first * sizeof(new.array[0]),                  \
				  (const uint8 *) new.array, count * sizeof(new.array[0]))

	bf_edit_write(edit, offsetof(BfBucket, count), (const uint8 *) &new.count, sizeof(new.count));
	if (count == 0)
		return;
	WRITE(tags);
	WRITE(xids);
	WRITE(hashes);
	/* Unless keys expire the periods are all 0, and leaving them out saves a quarter of the WAL. */
	if (has_periods)
		WRITE(periods);
}

void
bf_bucket_append(BfNamed *named, Buffer buffer, Buffer header_page, const BfEntry *entries,
				 int count)
{
	BfRecord record;

	bf_record_begin(&record, named->relation, true);
	bf_bucket_write(&record, buffer, bf_bucket_of(buffer)->count, entries, count);
	named->header.tally.pending += count;
	bf_tally_store(named, header_page, &record);
}

void
bf_pending_find(BfNamed *named, const BfEntry *keys, int count, bool *found)
{
	BfExtent table = named->header.placement.pending;
	int64 now = bf_expiry_clock(named);

	for (int i = 0; unlikely(named->header.placement.pending_in_fork) && i < count; i++)
		found[keys[i].place] |= bf_fork_holds(named, &keys[i], now);
	for (const BfEntry *key = keys; table.count > 0 && key < keys + count;)
	{
		CHECK_FOR_INTERRUPTS();

		const BfEntry *end = key + bf_count_in_bucket(table, key, (int) (keys + count - key));
		Buffer buffer =
			bf_bucket_lock(named, table, bf_bucket_number(table, key->route), BUFFER_LOCK_SHARE);

		if (!BufferIsValid(buffer))
			return;

		const BfBucket *bucket = bf_bucket_of(buffer);

		for (; key < end; key++)
			for (int at = -1; (at = bf_bucket_find(bucket, key, at)) >= 0;)
				found[key->place] |=
					bf_entry_counts(named, bucket->xids[at], bucket->periods[at], now);
		named->relied_on = Max(named->relied_on, PageGetLSN(BufferGetPage(buffer)));
		UnlockReleaseBuffer(buffer);
	}
}

static void
read_next_bucket(BfPendingScan *scan)
{
	BfNamed *named = scan->named;
	BfExtent table = named->header.placement.pending;
	uint32 number = bf_bucket_number(table, scan->next_route);
	Buffer buffer =
		table.count > 0 ? bf_bucket_lock(named, table, number, BUFFER_LOCK_SHARE) : InvalidBuffer;

	if (BufferIsValid(buffer))
	{
		for (int i = 0; i < bf_bucket_of(buffer)->count; i++)
		{
			scan->entries[scan->count] = bf_bucket_entry(named, bf_bucket_of(buffer), i);
			scan->count += scan->entries[scan->count].route >= scan->next_route;
		}
		UnlockReleaseBuffer(buffer);
	}
	if (table.count > 0 && bf_header_was_written(named))
	{
		scan->count = 0;
		bf_header_read(named);
	}
	else if (number + 1 < table.count)
		scan->next_route = (number + 1) * (UINT64_MAX / table.count + 1);
	else
		scan->has_ended = true;
}

bool
bf_pending_scan_next(BfPendingScan *scan)
{
	BfNamed *named = scan->named;
	int64 now = bf_expiry_clock(named);
	int kept = 0;

	/* A migration leaves the fork as it is while anyone uses the filter, so a scan can go on there.
	 */
	if (!scan->has_begun)
		scan->reads_fork = named->header.placement.pending_in_fork;
	while (kept == 0 && !scan->has_ended)
	{
		CHECK_FOR_INTERRUPTS();
		scan->count = 0;
		(scan->reads_fork ? bf_fork_read_next : read_next_bucket)(scan);
		scan->has_begun = true;
		for (const BfEntry *entry = scan->entries; entry < scan->entries + scan->count; entry++)
			if (scan->takes_all ? bf_xid_outcome(named, entry->xid) != BF_XID_ABORTED
								: bf_entry_counts(named, entry->xid, entry->period, now))
				scan->entries[kept++] = *entry;
	}
	scan->count = kept;
	return kept > 0;
}

uint32
bf_usual_buckets(const BfHeader *header)
{
	uint32 wanted = bf_page_count(header) / LAYER_PAGES_PER_BUCKET;

	return pg_prevpower2_32(Min(Max(wanted, 1), MOST_USUAL_BUCKETS));
}

uint32
bf_buckets_for(const BfHeader *header, uint64 entries)
{
	uint64 wanted = Min(entries / MOST_AVERAGE_ENTRIES + 1, UINT64_C(1) << 27);

	return Max(pg_nextpower2_32((uint32) wanted), bf_usual_buckets(header));
}

static void
refuse_similar_keys(const BfNamed *named)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("filter \"%s\" has too many pending keys with similar hashes",
				   RelationGetRelationName(named->relation)),
			errhint("Add them in smaller transactions."));
}

static BfExtent
make_table(BfNamed *named, uint32 buckets)
{
	BfExtent table = bf_allocate_pages(named, buckets);

	for (uint32 i = 0; i < buckets; i++)
		bf_page_unite(named->relation, table.first + i,
					  (BfBytes){(const uint8 *) &empty_bucket, offsetof(BfBucket, tags)},
					  BF_UNITE_LOGGED);
	return table;
}

/* Appends entries that share a bucket, unless they do not fit. It does not count them. */
static bool
append(BfNamed *named, BfExtent table, const BfEntry *entries, int count)
{
	Buffer buffer =
		bf_page_pin(named->relation, table.first + bf_bucket_number(table, entries[0].route), NULL);
	BfRecord record;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);

	bool fits = bf_bucket_of(buffer)->count + count <= BF_BUCKET_ENTRIES;

	bf_record_begin(&record, named->relation, true);
	if (fits)
		bf_bucket_write(&record, buffer, bf_bucket_of(buffer)->count, entries, count);
	bf_record_finish(&record);
	UnlockReleaseBuffer(buffer);
	return fits;
}

/* Returns how many entries it has copied, or -1 if a bucket is too small for its share. */
static int64
copy_entries(BfNamed *named, BfExtent table)
{
	BfPendingScan scan = {named, .takes_all = true};
	int64 copied = 0;

	while (bf_pending_scan_next(&scan))
	{
		sort_entries(scan.entries, scan.count);
		for (int start = 0, size; start < scan.count; start += size)
		{
			size = bf_count_in_bucket(table, scan.entries + start, scan.count - start);
			if (!append(named, table, scan.entries + start, size))
				return -1;
		}
		copied += scan.count;
	}
	return copied;
}

void
bf_pending_resize(BfNamed *named, uint32 buckets)
{
	BfHeader *header = &named->header;
	BfExtent table = {0};
	int64 copied = buckets > 0 ? -1 : 0;

	bf_close_rows(named);
	for (uint32 size = buckets; copied < 0; size *= 2)
	{
		if (size / BF_MOST_OVERSIZE > buckets)
			refuse_similar_keys(named);
		table = make_table(named, size);
		copied = copy_entries(named, table);
	}
	header->placement.pending = table;
	header->placement.pending_in_fork = false;
	header->tally.pending = copied;
	bf_header_write(named);
}

void
bf_pending_enlarge(BfNamed *named, uint64 coming)
{
	uint32 needed = bf_buckets_for(&named->header, named->header.tally.pending + coming);
	uint32 buckets = Max(2 * named->header.placement.pending.count, needed);

	if (buckets / BF_MOST_OVERSIZE > needed)
		refuse_similar_keys(named);
	bf_pending_resize(named, buckets);
}

void
bf_pending_restore(BfNamed *named, BfHash hash, int64 period)
{
	const BfExtent *table = &named->header.placement.pending;

	/* A dump has its keys in the order of their routes there, which would all meet in one bucket.
	 */
	if (table->count == 0)
		named->header.placement.route_salt = (uint32) GetCurrentTimestamp();

	BfEntry key = {hash, bf_route_of(named, hash), period, FrozenTransactionId};

	for (bool is_there = false; !is_there;)
	{
		if (table->count < bf_buckets_for(&named->header, named->header.tally.pending))
			bf_pending_enlarge(named, 0);

		Buffer buffer = bf_bucket_lock(named, *table, bf_bucket_number(*table, key.route),
									   BUFFER_LOCK_EXCLUSIVE);
		const BfBucket *bucket = bf_bucket_of(buffer);

		for (int at = -1; (at = bf_bucket_find(bucket, &key, at)) >= 0;)
			is_there |= bucket->periods[at] == period;
		if (!is_there && bucket->count < BF_BUCKET_ENTRIES)
		{
			bf_bucket_append(named, buffer, bf_tally_lock(named), &key, 1);
			is_there = true;
		}
		UnlockReleaseBuffer(buffer);
		if (!is_there)
			bf_pending_enlarge(named, 0);
	}
}
