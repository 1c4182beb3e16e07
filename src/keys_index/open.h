/*
 * Opens a bf_keys index as a filter, with the checks that a query on its table would get.
 *
 * We lock the table before the index, as the executor does, and keep both locks. That is what makes
 * an online rebuild safe. REINDEX CONCURRENTLY marks the old index invalid when it gives its name
 * to the new one, but writers go on filling it until everybody who has locked the table has
 * finished. So an index that was valid at any time since we locked the table holds every row's key.
 */
#ifndef BF_KEYS_INDEX_OPEN_H
#define BF_KEYS_INDEX_OPEN_H

#include "named/parts.h"

typedef enum BfIndexOutcome
{
	BF_INDEX_OPENED,
	BF_INDEX_REFUSED,  /* only if the reason was not to be raised as an error */
	BF_INDEX_REPLACED, /* a concurrent rebuild has just ended, so look the name up again */
} BfIndexOutcome;

/* Returns the table of a bf_keys index, or InvalidOid for any other OID. It takes no lock. */
Oid bf_table_of_keys_index(Oid relation);

/*
 * The caller has found the index by this name, checked the privilege, and locked the table and then
 * the index. If it cannot answer, the reason is reported at `elevel`. Below ERROR, an index that
 * would need a wait for a lock is refused too. Whatever the outcome, parts->locked then lists those
 * two locks and all further ones. The caller must still read the headers.
 */
BfIndexOutcome bf_open_index(Oid index, const char *name, int elevel, BfParts *parts);

/* Counts one scan of each part in pg_stat_user_indexes, so that nobody drops the index as unused.
 */
void bf_count_index_use(const BfParts *parts);

/* Raises unless a partitioned index keeps its error_rate. The headers have been read. */
void bf_check_rates_of_partitions(const BfParts *parts);

#endif
