/*
 * An open named filter: its relation, our copy of its header, and the lock that guards the header.
 * The relation may be of any kind, as long as nothing else uses its pages.
 *
 * Whoever adds keys holds the structure lock in share mode. Whoever changes anything in the header
 * but its counts holds it exclusively. So a layer is sealed only while no add to it is under way,
 * and a sealed layer never changes. An add that has not found its key in the sealed layers can
 * therefore decide whether the key is new under the lock of just one page of the current layer.
 *
 * Probes take no structure lock, because a new layer takes nothing away from the old ones, unless
 * they have expired.
 */
#ifndef BF_NAMED_LAYERS_HEADER_H
#define BF_NAMED_LAYERS_HEADER_H

#include "named/layers/header_format.h"
#include "pages/page.h"
#include "storage/lockdefs.h"
#include "utils/timestamp.h"

/* The structure lock is a lock on this imaginary row of the header page. */
#define BF_STRUCTURE_LOCK_ROW 1

typedef struct BfNamed
{
	Relation relation;
	XLogRecPtr relied_on;   /* the newest record that an add's answers depend on */
	BfFamily column_family; /* for an index, that of its column */
	BfHeader header;        /* as last read or written */
} BfNamed;

/* Reads the clock, but only for a filter whose keys expire. */
static inline int64
bf_expiry_clock(const BfNamed *named)
{
	return named->header.ttl > 0 ? GetCurrentTimestamp() : 0;
}

/* Allocates a handle in the current memory context. It reads nothing yet. */
BfNamed *bf_named_handle(Relation relation);
void bf_named_free(BfNamed *named);

/* Makes room in header.filter.layers for this many layers. */
void bf_named_reserve_layers(BfNamed *named, size_t count);

/* Reads the header, whatever its status. Returns false, with the reason, if it is damaged. */
bool bf_header_try_read(BfNamed *named, BfError *error);

/* Does the same, but raises if it is damaged. */
void bf_header_read(BfNamed *named);

/* Brings our copy up to date, which is usually cheap. Raises unless the filter is ready. */
void bf_header_refresh(BfNamed *named);

/* Does the same without a lock, and may leave the counts stale. Returns whether it read again. */
bool bf_header_reread_if_changed(BfNamed *named);

/* Stores named->header, with a new revision. */
void bf_header_write(BfNamed *named);

/* Replaces our copy of the header by this one, which the caller then installs. */
void bf_header_adopt(BfNamed *named, const BfHeader *source);

/* Gives a new filter its disk space, and stores its header. */
void bf_header_install(BfNamed *named);

/* This is a heavyweight lock, so a wait for it can be cancelled, and an error releases it. */
void bf_lock_structure_unread(BfNamed *named, LOCKMODE mode);
void bf_unlock_structure(BfNamed *named, LOCKMODE mode);

/* Takes the structure lock, and then brings the header up to date. */
static inline void
bf_lock_structure(BfNamed *named, LOCKMODE mode)
{
	bf_lock_structure_unread(named, mode);
	bf_header_refresh(named);
}

/* Marks the filter as one whose keys cannot be counted. This needs the exclusive structure lock. */
void bf_record_intersection(BfNamed *named);

/* Records that the filter takes keys of this family. Raises if it holds another sort. */
void bf_record_family(BfNamed *named, BfFamily family);

#endif
