/* What VACUUM, VACUUM FULL and a rewriting ALTER TABLE do to a named filter. */
#ifndef BF_NAMED_TABLE_VACUUM_H
#define BF_NAMED_TABLE_VACUUM_H

#include "commands/vacuum.h"
#include "compat.h"

/* Folds pending keys, forgets old generations, advances relfrozenxid and shortens the file. */
void bf_vacuum_filter(Relation relation, BF_VACUUM_PARAMETERS *parameters,
					  BufferAccessStrategy strategy);

/*
 * Copies a filter that is ours alone to an empty relation. It copies pages and not rows, so that
 * every snapshot sees the same keys as before. The copy has no transaction ID older than the
 * horizon.
 */
void bf_rewrite_filter(Relation old, Relation new, TransactionId horizon);

#endif
