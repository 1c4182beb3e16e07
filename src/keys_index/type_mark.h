/*
 * Notices when ALTER TYPE has changed the keys of a bf_keys index.
 *
 * The key of an enum value is its label, and that of a row is made of its attributes. PostgreSQL
 * lets users change both without touching the rows, and tells no index. The session that does it
 * may not even have loaded this library. So the header keeps a mark of the type as it was when keys
 * were last added, and whoever opens the index compares that with the catalogs.
 *
 * A mark is made only of what pg_upgrade preserves: names, attribute numbers, and the OIDs of types
 * and labels.
 */
#ifndef BF_KEYS_INDEX_TYPE_MARK_H
#define BF_KEYS_INDEX_TYPE_MARK_H

#include "named/layers/header_format.h"
#include "utils/relcache.h"

/* Whether the key is an enum or a row, or a domain over one. No other needs a mark. */
bool bf_key_type_can_change(Relation index);

/* Returns BF_FAMILY_NONE if the key is a row whose attributes cannot make a key. */
BfFamily bf_index_family(Relation index);

/* The mark for keys that are read now. */
BfTypeMark bf_present_type_mark(Relation index);

/*
 * Returns the present mark if keys that were read under `earlier` are still the same, and else
 * BF_BROKEN_MARK. Read `earlier` first, because it may cover a label that has only just been added.
 */
BfTypeMark bf_renewed_type_mark(Relation index, BfTypeMark earlier);

/* The same for the mark in the index's header, which has been read. */
BfTypeMark bf_renewed_header_mark(Relation index, const BfHeader *header);

/* A count that grows whenever this session learns that a relation or a type may have changed. */
extern uint64 bf_catalog_changes;

/* Called once, when the library is loaded. */
void bf_count_catalog_changes(void);

#endif
