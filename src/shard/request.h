/*
 * Asks the shards of a filter, all at the same time.
 *
 * The coordinator reads and hashes the keys, and sends only their hashes. So no setting or encoding
 * of a shard can change a key.
 */
#ifndef BF_SHARD_REQUEST_H
#define BF_SHARD_REQUEST_H

#include "shard/map.h"
#include "shard/shares.h"

typedef struct BfShardRequest
{
	/*
	 * A constant query that gives one text value. Its parameters are the name of the shard's
	 * filter, then the arguments, and then the shard's share of the hashes, if there are shares.
	 */
	const char *query;
	List *arguments;        /* C strings */
	const BfShares *shares; /* if not NULL, a shard whose share is empty is not asked */
} BfShardRequest;

/* Returns each shard's reply, or NULL if it was not asked. If any shard fails, so does this. */
char **bf_ask_shards(const BfShardMap *map, const BfShardRequest *request);

/*
 * The same in two steps, between which the shards work on their own. The shares may be reused
 * meanwhile. Both steps need the same resource owner, and the first one's memory must last.
 */
typedef struct BfAsking BfAsking;
BfAsking *bf_start_asking(const BfShardMap *map, const BfShardRequest *request);
char **bf_finish_asking(BfAsking *asking);

/* Checks that every shard has its filter. Each reply is the family that the shard has recorded. */
char **bf_probe_no_keys(const BfShardMap *map);

/* Sends a request that locks the shards' filters against all other sessions. */
void bf_ask_shards_exclusively(const BfShardMap *map, const BfShardRequest *request);

/*
 * The argument that tells a shard the family of the keys. A shard's name gives only the plain
 * family, so a shard must be told if char(n) keys are added, and it records that.
 */
static inline char *
bf_family_argument(BfFamily family)
{
	bool has_char_keys = family != bf_plain_family(family);

	return psprintf("%d", has_char_keys ? BF_FAMILY_TEXT_AND_CHAR : bf_family_number(family));
}

#endif
