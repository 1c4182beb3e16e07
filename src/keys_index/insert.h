/*
 * Adds the key of a new row, or of a new version of a row, to a bf_keys index.
 *
 * PostgreSQL hands an index one row at a time, and adding one key costs several locks and a WAL
 * record. Adding many in page order costs a fraction of that. So the keys of a large INSERT or COPY
 * wait here, in at most 4 MB, until somebody could miss them:
 *
 * - before the transaction commits or is prepared, because others can then see its rows;
 * - before the transaction itself reads any such index, or starts parallel workers that might;
 * - before a utility command, which might move an index's file or hand it to another index;
 * - before a relation is dropped, because an event trigger can insert rows within such a command.
 *
 * The keys of a subtransaction that is rolled back are forgotten, like its rows.
 */
#ifndef BF_KEYS_INDEX_INSERT_H
#define BF_KEYS_INDEX_INSERT_H

#include "access/genam.h"
#include "nodes/execnodes.h"

bool bf_keys_insert(Relation index, Datum *values, bool *nulls, ItemPointer row, Relation table,
					IndexUniqueCheck uniqueness, bool is_unchanged, IndexInfo *info);

/* Adds all keys that are waiting. This costs next to nothing if there are none. */
void bf_flush_deferred_keys(void);

/* Called once, when the library is loaded. */
void bf_install_deferred_hooks(void);

#endif
