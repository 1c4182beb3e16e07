/*
 * The list of a sharded filter's shards, as the coordinator keeps it.
 *
 * A sharded filter is a set of named filters on other servers, which are reached through
 * postgres_fdw. On the coordinator it is a partitioned table, so that DROP, GRANT, renaming and
 * pg_dump work. Each partition is a foreign table on one server, and its partition bound is the
 * name of the filter on that server, such as public.blacklist_text_2_of_3.
 *
 * That name holds everything that routing depends on. If the list of shards is wrong, a request
 * therefore asks for a filter that does not exist, and gets an error instead of a wrong answer.
 */
#ifndef BF_SHARD_MAP_H
#define BF_SHARD_MAP_H

#include "core/family.h"
#include "fmgr.h"
#include "named/functions/open.h"

typedef struct BfShard
{
	Oid table;    /* the foreign table */
	char *filter; /* the qualified name of the filter on that server */
} BfShard;

typedef struct BfShardMap
{
	Oid table; /* the partitioned table */
	BfFamily family;
	int count;
	BfShard *shards;
} BfShardMap;

void bf_check_shard_count(int count);

/*
 * Reads the list from the table's partitions, and raises an error unless it is complete. The caller
 * has locked the table and checked the user's privilege.
 */
BfShardMap bf_shard_map_open(Oid table, BfPurpose purpose);

/* Finds, locks and opens the filter that the first argument of a call names. */
BfShardMap bf_shard_map_of_call(FunctionCallInfo fcinfo, BfPurpose purpose);

#endif
