/*
 * Finds the rows of a group that meet a scan's conditions.
 *
 * A scan key does not say which type a polymorphic argument has, but an array knows the type of its
 * elements. So the index's operators all take an array of keys, and planner.c rewrites the probes
 * that users write into these.
 */
#ifndef BF_SLICES_QUERY_H
#define BF_SLICES_QUERY_H

#include "access/skey.h"
#include "slices/group.h"

/*
 * The operator class's strategy numbers.
 *
 * The first two are bf_contains_any() and bf_contains_all(). Rows that the slices cannot answer for
 * are rechecked with those functions, which also raise the error for a key that does not suit.
 *
 * The other two are true for such rows, and never raise that error. They are for a query that still
 * runs the original probe, after its other conditions.
 */
typedef enum BfStrategy
{
	BF_CONTAINS_ANY = 1,
	BF_CONTAINS_ALL = 2,
	BF_MAY_CONTAIN_ANY = 3,
	BF_MAY_CONTAIN_ALL = 4,
} BfStrategy;

#define BF_STRATEGY_COUNT 4

typedef struct BfQuery BfQuery;

/* The query keeps using the current memory context. */
BfQuery *bf_query_create(const ScanKeyData *keys, int count);

typedef struct BfMatches
{
	const uint64 *rows; /* a bit for each row, valid until the next call; NULL if none is set */
	bool need_recheck;
} BfMatches;

/* The result means nothing if the reader has become stale. */
BfMatches bf_query_match(BfQuery *query, BfSegmentReader *reader, const BfGroup *group);

#endif
