/*
 * An open named filter: its relation, our copy of a header, and the lock that guards the headers.
 * The relation may be of any kind, as long as nothing else uses its pages.
 *
 * Page 0 holds the header of the oldest generation, which is usually the only one. Each header
 * names the next, and the transaction that made it (named/generation.h). A handle reads the newest
 * that it may see. Whenever any header is written, the revision on page 0 goes up in the same WAL
 * record.
 *
 * Whoever adds keys holds the structure lock in share mode. Whoever changes anything in a header
 * but its counts holds it exclusively. So a layer is sealed only while no add to it is under way.
 * An add that has not found its key in the sealed layers can therefore decide whether the key is
 * new under the lock of just one page.
 *
 * Probes take no such lock. Pages may be moved, or used again, only after a header has been
 * written. So a probe is right if the revision is the same before and after it, and otherwise it is
 * repeated.
 */
#ifndef BF_NAMED_LAYERS_HEADER_H
#define BF_NAMED_LAYERS_HEADER_H

#include "named/layers/header_format.h"
#include "pages/page.h"
#include "storage/lmgr.h"
#include "utils/snapshot.h"
#include "utils/timestamp.h"

typedef enum BfXidOutcome
{
	BF_XID_OURS,
	BF_XID_RUNNING,
	BF_XID_COMMITTED,
	BF_XID_ABORTED,
} BfXidOutcome;

typedef struct BfNamed
{
	Relation relation;

	/* The caller may set these, which start as zero. */
	Snapshot snapshot;    /* it chooses the generation; NULL takes the latest that has committed */
	bool builds;          /* a hidden generation counts too */
	bool skips_own;       /* the generations of our own transaction do not count */
	bool log_later;       /* the caller will log every page of the layers that it changes */
	int first_own_layer;  /* those are this one and all after it */
	bool is_loading;      /* even a plain filter gets pending keys, so that they can be undone */
	bool reads_committed; /* adds act as at READ COMMITTED, whatever the transaction's level */
	BfFamily column_family; /* for an index, that of its column */

	XLogRecPtr relied_on;         /* the newest record that an add's answers depend on */
	TransactionId last_committed; /* spares asking about one transaction again and again */

	uint64 reads;            /* how often the header has been read anew */
	BlockNumber header_page; /* of the generation */
	BfExtent header_rest;    /* the further pages of a long header */
	TransactionId creator;   /* that made the generation, unless it is the oldest */
	TransactionId watched;   /* whose end would show us another generation, if there is one */
	BfXidOutcome watched_outcome;
	BfHeader header; /* as last read or written */
} BfNamed;

/*
 * A filter's locks are on imaginary parts of it, and are taken in this order. They are
 * heavyweight locks, so a wait can be cancelled, and an error releases them. A lock on the page
 * would not do, because PostgreSQL allows no other heavyweight lock to be taken while one is held.
 */
typedef enum BfLock
{
	BF_WRITERS_LOCK = 3, /* shared by the transactions that add; exclusive for a new generation */
	BF_FOLD_LOCK = 2,    /* for taking entries out of the pending table, or replacing that */
	BF_STRUCTURE_LOCK = 1,
} BfLock;

void bf_lock(const BfNamed *named, BfLock lock, LOCKMODE mode);
void bf_unlock(const BfNamed *named, BfLock lock, LOCKMODE mode);
bool bf_try_lock(const BfNamed *named, BfLock lock, LOCKMODE mode);

/* Takes the structure lock, and then brings the header up to date. */
void bf_lock_structure(BfNamed *named, LOCKMODE mode);

static inline void
bf_unlock_structure(const BfNamed *named, LOCKMODE mode)
{
	bf_unlock(named, BF_STRUCTURE_LOCK, mode);
}

/* Reads the clock, but only for a filter whose keys expire. */
static inline int64
bf_expiry_clock(const BfNamed *named)
{
	return named->header.ttl > 0 ? GetCurrentTimestamp() : 0;
}

/* What has become of a transaction whose ID the filter stores. */
BfXidOutcome bf_xid_outcome(BfNamed *named, TransactionId xid);

/* Whether the handle's snapshot sees that transaction's work. */
bool bf_xid_is_visible(BfNamed *named, TransactionId xid);

/* Allocates a handle in the current memory context. It reads nothing yet. */
BfNamed *bf_named_handle(Relation relation);
void bf_named_free(BfNamed *named);

/* Makes room in header.filter.layers for this many layers. */
void bf_named_reserve_layers(BfNamed *named, size_t count);

/* Reads the header, whatever its status. Returns false, with the reason, if it is damaged. */
bool bf_header_try_read(BfNamed *named, BfError *error);

/* Does the same, but raises if it is damaged. */
void bf_header_read(BfNamed *named);

/* Reads the generation whose header is on that page. This needs the structure lock. */
void bf_header_read_page(BfNamed *named, BlockNumber page);

/* Brings our copy up to date, which is usually cheap. Raises unless the filter is ready. */
void bf_header_refresh(BfNamed *named);

/* Whether any header has been written since we read ours. */
bool bf_header_was_written(const BfNamed *named);

/* Reads the header again unless it is current, and returns whether it did. */
bool bf_header_reread_if_changed(BfNamed *named);

/* Replaces our copy by this header, without any pages for its layers, and keeps our placement. */
void bf_header_adopt(BfNamed *named, const BfHeader *source);

/* Records that the filter takes keys of this family. Raises if it holds another sort. */
void bf_record_family(BfNamed *named, BfFamily family);

/* Raises if it holds another sort. */
void bf_check_family(const BfNamed *named, BfFamily family);

void bf_record_traits(BfNamed *named, BfTraits traits);

/* These need the exclusive structure lock, or a filter that nobody else can see yet. */

/* Stores named->header, with a new revision. */
void bf_header_write(BfNamed *named);

/* Gives pages to the layers of a ready filter that have none, and stores the header. */
void bf_header_install(BfNamed *named);

/*
 * space.c: A page is free unless a stored generation that was not aborted uses it, or the handle's
 * own copy does. So there is no list of free pages to keep, and a failed call leaks none.
 */

/* The pages that are in use, in order and without overlap. The last extent is empty. */
BfExtent *bf_used_pages(BfNamed *named);

/* Returns the first place that has this many free pages, which may be past the end of the file. */
BlockNumber bf_find_free_pages(BfNamed *named, BlockNumber count);

/* Takes that place, and empties it. Unless it is small, it leaves the disk's reserve alone. */
BfExtent bf_allocate_pages(BfNamed *named, BlockNumber count);

void bf_allocate_layer(BfNamed *named, int layer);

/* Ends a restore's rows at the end of the file, so that pages can be taken after them. */
void bf_close_rows(BfNamed *named);

/* Empties the current layer's pages if an aborted generation has written to them. */
void bf_wipe_if_soiled(BfNamed *named);

/*
 * Moves the pages of a filter that has one generation into its gaps, but leaves a large layer where
 * it is if adds are waiting. If there are pending keys, this needs the fold lock too.
 */
void bf_close_gaps(BfNamed *named);

/* Where the free pages at the end of the file begin. */
BlockNumber bf_end_of_used_pages(BfNamed *named);

/* Whether those are enough to hold up probes for a moment. This takes the structure lock itself. */
bool bf_is_worth_truncating(BfNamed *named);

#endif
