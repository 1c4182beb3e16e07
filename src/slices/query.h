/*
 * Finds the rows of a group that meet a scan's conditions.
 */
#ifndef BF_SLICES_QUERY_H
#define BF_SLICES_QUERY_H

#include "access/skey.h"
#include "slices/group.h"
#include "value/functions/planner_support.h"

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
