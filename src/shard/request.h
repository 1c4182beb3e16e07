/*
 * Asks the shards of a filter, all at the same time.
 *
 * The coordinator reads and hashes the keys, and sends only their hashes. So no setting or encoding
 * of a shard can change a key.
 */
#ifndef BF_SHARD_REQUEST_H
#define BF_SHARD_REQUEST_H

#include "core/bytes.h"
#include "core/family.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

/* Every release begins its error with these words, so a coordinator can recognize it. */
#define BF_UNKNOWN_FAMILY "unknown key family"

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

/* A hash is sent as its two 64-bit halves, little-endian. */
#define BF_SENT_HASH_SIZE 16

/* A shard's share is the hashes of those keys of a call that belong on it. */
typedef struct BfShares
{
	int count;
	StringInfoData *texts; /* for each shard, the text form of a bytea */
} BfShares;

/* The shares grow in the memory context that is current here. */
BfShares bf_shares_create(int shard_count);

/* Appends a key to the share of its shard, and returns that shard's index. */
int bf_shares_add(BfShares *shares, BfBytes key);

/* Empties the shares, but keeps their memory. */
void bf_shares_reset(BfShares *shares);

/* Returns the number of keys in a share. */
int bf_share_size(const BfShares *shares, int shard);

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
