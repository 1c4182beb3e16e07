/*
 * The pending keys of a filter.
 *
 * A bit cannot be unset, so a key must not reach the bits while its transaction might still roll
 * back, or while any snapshot must not see it. Until then it waits here, as its hash and the ID of
 * the transaction that added it. As for a table's rows, that ID tells whether the key counts, whom
 * to wait for, and which snapshots see it. Savepoints, two-phase commit and crashes need no code.
 *
 * The keys are in a hash table of consecutive pages, which the header names. Each page is a bucket,
 * and its lock decides who wins when two sessions add one key. A table that is too small or too
 * large is replaced as a whole, and a filter has none until its first add.
 */
#ifndef BF_NAMED_PENDING_STORE_H
#define BF_NAMED_PENDING_STORE_H

#include "access/transam.h"
#include "named/layers/header.h"

#define BF_BUCKET_ENTRIES 280
/* Only keys that somebody has chosen for their routes need a table this many times too large. */
#define BF_MOST_OVERSIZE 16

/* The block of one page. A search reads only the tags, and the hashes whose tag matches. */
typedef struct BfBucket
{
	char magic[4];
	uint16 version;
	uint16 count;
	uint8 tags[BF_BUCKET_ENTRIES];         /* the low byte of each route */
	TransactionId xids[BF_BUCKET_ENTRIES]; /* FrozenTransactionId once every snapshot sees it */
	BfHash hashes[BF_BUCKET_ENTRIES];
	int64 periods[BF_BUCKET_ENTRIES]; /* in an expiring filter, when each key was added */
} BfBucket;

StaticAssertDecl(offsetof(BfBucket, tags) == 8 && offsetof(BfBucket, xids) == 288 &&
					 offsetof(BfBucket, hashes) == 1408 && sizeof(BfBucket) == 8128,
				 "buckets are stored");

/* A key in memory, on its way into the table or out of it. */
typedef struct BfEntry
{
	BfHash hash;
	uint64 route; /* its leading bits choose the bucket */
	int64 period;
	TransactionId xid;
	int place; /* in the caller's array */
} BfEntry;

/*
 * The route must say nothing about where a key's bits lie. Otherwise folding one bucket would put
 * all its keys into one part of a layer, and that part would exceed the error rate.
 */
static inline uint64
bf_route_of(const BfNamed *named, BfHash hash)
{
	return bf_avalanche(hash.first ^ hash.second ^ named->header.placement.route_salt);
}

static inline bool
bf_same_hash(BfHash a, BfHash b)
{
	return a.first == b.first && a.second == b.second;
}

/*
 * Returns the keys that are not marked in `skip`, in the order of their routes, and sets *count to
 * their number. Equal keys come together, in the order of their places.
 */
BfEntry *bf_sorted_entries(const BfNamed *named, const BfHash *hashes, const bool *skip,
						   int *count);

static inline uint32
bf_bucket_number(BfExtent table, uint64 route)
{
	return (uint32) bf_multiply_high(route, table.count);
}

/* How many of the entries, from the first on, share a bucket. */
int bf_count_in_bucket(BfExtent table, const BfEntry *entries, int count);

/*
 * Pins and locks a bucket, and raises if it is damaged. Without the structure lock, the page may
 * have been put to another use since the header was read, and then this returns InvalidBuffer.
 */
Buffer bf_bucket_lock(BfNamed *named, BfExtent table, uint32 number, int mode);

static inline const BfBucket *
bf_bucket_of(Buffer buffer)
{
	return (const BfBucket *) bf_page_block(BufferGetPage(buffer));
}

static inline BfEntry
bf_bucket_entry(const BfNamed *named, const BfBucket *bucket, int i)
{
	return (BfEntry){bucket->hashes[i], bf_route_of(named, bucket->hashes[i]), bucket->periods[i],
					 bucket->xids[i]};
}

/* Returns the place of the key's next entry after place `after`, or -1. Start with -1. */
static inline int
bf_bucket_find(const BfBucket *bucket, const BfEntry *key, int after)
{
	const uint8 *end = bucket->tags + bucket->count;

	for (const uint8 *tag = bucket->tags + after + 1;
		 (tag = memchr(tag, (uint8) key->route, end - tag)) != NULL; tag++)
		if (bf_same_hash(bucket->hashes[tag - bucket->tags], key->hash))
			return (int) (tag - bucket->tags);
	return -1;
}

/* Makes these the bucket's entries from place `first` on. The caller adjusts tally.pending. */
void bf_bucket_write(BfRecord *record, Buffer buffer, int first, const BfEntry *entries, int count);

/* Appends and counts entries that fit, and unlocks the page that bf_tally_lock() gave. */
void bf_bucket_append(BfNamed *named, Buffer buffer, Buffer header_page, const BfEntry *entries,
					  int count);

/* Whether a probe finds the key of such an entry. */
static inline bool
bf_entry_counts(BfNamed *named, TransactionId xid, int64 period, int64 now)
{
	return !bf_period_has_expired(&named->header, period, now) && bf_xid_is_visible(named, xid);
}

/*
 * Sets found[place] for those of the sorted keys that a probe finds here. The caller holds the
 * structure lock, or else checks afterwards that the header is still current.
 */
void bf_pending_find(BfNamed *named, const BfEntry *keys, int count, bool *found);

/* Release 1.1's trees have 31 levels, and each node has four children. */
#define BF_MAX_WAITING_NODES (16 + 4 * 30)

/* Reads all pending keys. Set the first fields, and leave the rest zero. */
typedef struct BfPendingScan
{
	BfNamed *named;
	bool takes_all; /* also those that have expired or that the handle cannot see, unless aborted */

	bool has_begun;
	bool has_ended;
	uint64 next_route; /* unlike a bucket's number, this still holds if the table is replaced */
	bool reads_fork;
	int waiting; /* how many nodes of the fork have been met but not read */
	BlockNumber waiting_nodes[BF_MAX_WAITING_NODES];
	int count;
	BfEntry entries[BF_BUCKET_ENTRIES];
} BfPendingScan;

/* Puts the next few keys in scan->entries, and returns false at the end. It may read the header. */
bool bf_pending_scan_next(BfPendingScan *scan);

/* The size of a table that stays small beside the layers, and yet lets folds work in batches. */
uint32 bf_usual_buckets(const BfHeader *header);

/* The size that a table needs for this many entries. */
uint32 bf_buckets_for(const BfHeader *header, uint64 entries);

/* Takes the fold lock and the exclusive structure lock, in their order, and reads the header. */
static inline void
bf_lock_to_resize(BfNamed *named)
{
	bf_lock(named, BF_FOLD_LOCK, ExclusiveLock);
	bf_lock_structure(named, ExclusiveLock);
}

static inline void
bf_unlock_after_resize(const BfNamed *named)
{
	bf_unlock_structure(named, ExclusiveLock);
	bf_unlock(named, BF_FOLD_LOCK, ExclusiveLock);
}

/* These need both of those locks. */

/* Moves the keys to a new table of at least this many buckets. With 0, it discards them. */
void bf_pending_resize(BfNamed *named, uint32 buckets);

/* At least doubles the table, and makes it large enough for the keys that are about to come. */
void bf_pending_enlarge(BfNamed *named, uint64 coming);

/* Adds a key from a dump, unless it is there already. */
void bf_pending_restore(BfNamed *named, BfHash hash, int64 period);

/*
 * fork.c: Release 1.1 kept pending keys in the vm fork. The first write to such a filter moves them
 * into a table. Until then, and so on a standby, they are read where they are.
 */
void bf_migrate_pending(BfNamed *named);
bool bf_fork_holds(BfNamed *named, const BfEntry *key, int64 now);
void bf_fork_read_next(BfPendingScan *scan);
uint64 bf_fork_newest_folded(BfNamed *named);

/* Whether the fork still has the pages of release 1.1, which a migration leaves behind. */
bool bf_fork_is_left(Relation relation);

#endif
