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

/*
 * The second argument of a shard's functions has the number of the key family in its low bits, and
 * these flags above them. A release that does not know a number or a flag raises an error that
 * begins with BF_UNKNOWN_FAMILY, and the coordinator then names the server to update.
 */
#define BF_UNKNOWN_FAMILY "unknown key family"

/* The request is a change by a coordinator that limits its waits, and needs it to be atomic. */
#define BF_FLAG_CHANGES (1 << 16)
/* Its level is above READ COMMITTED. The shard cannot tell, since postgres_fdw's always is. */
#define BF_FLAG_KEEPS_SNAPSHOT (1 << 17)
/* It may undo the add and send it again. A shard that could not undo it gives an empty reply. */
#define BF_FLAG_TENTATIVE (1 << 18)
#define BF_ALL_FLAGS (BF_FLAG_CHANGES | BF_FLAG_KEEPS_SNAPSHOT | BF_FLAG_TENTATIVE)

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

/* What a request holds on a shard until the transaction ends decides how the shards are asked. */
typedef enum BfShardAccess
{
	BF_SHARD_READ,   /* it takes nothing new that an add would wait for */
	BF_SHARD_CHANGE, /* it takes keys or locks, and may be undone and sent again */
	BF_SHARD_BEGIN,  /* the same, but later requests need its subtransaction, so it is sent once */
} BfShardAccess;

typedef struct BfShardRequest
{
	/*
	 * A constant SQL expression, whose value is the reply. Its parameters are the name of the
	 * shard's filter, the family with the flags, the arguments, and the shard's share of the
	 * hashes. All but the name are left out if they are not set.
	 */
	const char *expression;
	BfFamily family;
	List *arguments;        /* C strings */
	const BfShares *shares; /* if not NULL, a shard whose share is empty is not asked */
	BfShardAccess access;
} BfShardRequest;

void bf_define_shard_timeout_setting(void);

/* Returns each shard's reply, or NULL if it was not asked. If any shard fails, so does this. */
char **bf_ask_shards(const BfShardMap *map, const BfShardRequest *request);

/*
 * A BF_SHARD_READ in two steps, between which the shards work on their own. The shares may be
 * reused meanwhile. Both steps need the same resource owner, and the first one's memory must last.
 */
typedef struct BfAsking BfAsking;
BfAsking *bf_start_asking(const BfShardMap *map, const BfShardRequest *request);
char **bf_finish_asking(BfAsking *asking);

/*
 * Checks that each server has its shard, and then evaluates an expression there. That may use $1
 * for the filter's name, and `family` for the key family that the shard has recorded.
 */
char **bf_describe_shards(const BfShardMap *map, const char *expression);

#endif
