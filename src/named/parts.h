/*
 * What a name stands for to a call that only reads. That is usually one filter. But the index of a
 * partitioned table has no pages of its own, and holds a key if the index of any partition does.
 */
#ifndef BF_NAMED_PARTS_H
#define BF_NAMED_PARTS_H

#include "named/layers/header.h"
#include "nodes/pg_list.h"
#include "utils/rel.h"

typedef struct BfPart
{
	Oid relation;
	BfNamed *named;
} BfPart;

typedef struct BfParts
{
	int count; /* 1, except for a partitioned index, where it may even be 0 */
	BfPart *each;
	List *locked; /* the OIDs of all relations that were locked, each table before its index */
	bool is_index;

	/* Only a partitioned index has these: its OID, and an empty filter with its rate and family. */
	Oid parent;
	const BfFilter *model;
} BfParts;

/* Closes the relations, but keeps their locks until the transaction ends. */
static inline void
bf_close_parts(BfParts *parts)
{
	for (int i = 0; i < parts->count; i++)
	{
		RelationClose(parts->each[i].named->relation);
		parts->each[i].named->relation = NULL;
	}
}

#endif
