/*
 * Keys that this transaction owes to its bf_keys indexes.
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
#ifndef BF_KEYS_INDEX_DEFERRED_H
#define BF_KEYS_INDEX_DEFERRED_H

#include "named/layers/header.h"

/* One statement's place in the backlog. It starts as all zeros. */
typedef struct BfDeferredPlace
{
	struct BfDeferredList *list;
	uint64 epoch; /* the list exists only for as long as this is the module's own */
	int added_at_once;
} BfDeferredPlace;

void bf_install_deferred_hooks(void);

/* Adds a key to an index that has its key family, either now or at one of the moments above. */
void bf_add_to_index(BfNamed *index, BfDeferredPlace *place, BfHash hash);

/* Adds all keys that are waiting. This costs next to nothing if there are none. */
void bf_flush_deferred_keys(void);

#endif
