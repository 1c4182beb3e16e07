/* Hashes keys on the coordinator, and collects each shard's share, ready to be sent. */
#ifndef BF_SHARD_SHARES_H
#define BF_SHARD_SHARES_H

#include "core/bytes.h"
#include "lib/stringinfo.h"

/* A hash is sent as its two 64-bit halves, little-endian. */
#define BF_SENT_HASH_SIZE 16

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

static inline char *
bf_share_text(const BfShares *shares, int shard)
{
	return shares->texts[shard].data;
}

#endif
