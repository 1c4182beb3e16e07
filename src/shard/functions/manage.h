#ifndef BF_SHARD_FUNCTIONS_MANAGE_H
#define BF_SHARD_FUNCTIONS_MANAGE_H

#include "named/functions/open.h"
#include "shard/request.h"

/* Finds, locks and opens the sharded filter that the first argument of a call names. */
BfShardMap bf_shard_map_of_call(FunctionCallInfo fcinfo, BfPurpose purpose);

#endif
