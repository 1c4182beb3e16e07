/*
 * Tells a running join which rows cannot match, by probing the bf_keys indexes of its other side.
 * planner/paths.c puts such filters into plans.
 *
 * A row's key is in the index before its transaction commits, and stays while any snapshot can see
 * the row. So once a query has its snapshot, "absent" is right for the whole query, however early
 * or late we ask.
 *
 * The join still compares every row that we let through, so "maybe" is always right. The user never
 * asked for a filter, and therefore gets that answer, and no error, if an index cannot be used.
 */
#ifndef BF_KEYS_INDEX_JOIN_FILTER_H
#define BF_KEYS_INDEX_JOIN_FILTER_H

#include "commands/explain.h"
#include "keys/keys.h"
#include "named/parts.h"

typedef struct BfJoinFilter BfJoinFilter;

/*
 * Opens the indexes with these OIDs, for keys that this reader reads. Returns NULL if any of them
 * cannot answer, or would make us wait. It checks no privilege.
 */
BfParts *bf_open_join_indexes(List *indexes, const BfKeyReader *reader);

/* Call this when the executor starts, with its flags. The indexes are opened at their first use. */
BfJoinFilter *bf_join_filter_begin(PlanState *node, List *indexes, Expr *key, int flags);
void bf_join_filter_end(BfJoinFilter *filter);

/* The open indexes, for a caller that tests many keys at once. NULL if every row must pass. */
const BfParts *bf_join_filter_parts(BfJoinFilter *filter);

/* Computes the key in the node's expression context, and tests it. */
bool bf_join_filter_may_match(BfJoinFilter *filter);

/* Names the indexes and the key, and reports the rows that the node counted as its second filter's.
 */
void bf_join_filter_explain(const BfJoinFilter *filter, List *ancestors, ExplainState *explain);

#endif
