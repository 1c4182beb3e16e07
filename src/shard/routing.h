/*
 * Decides which shard holds a key, and which shard a filter is.
 *
 * A shard is a named filter whose header has its number and the number of shards. A coordinator
 * looks for a key on one shard alone, so a key that was added to any other would be lost. The calls
 * that add to a shard directly check that here.
 *
 * A coordinator finds a shard by a name such as blacklist_text_2_of_3, which says what it expects.
 */
#ifndef BF_SHARD_ROUTING_H
#define BF_SHARD_ROUTING_H

#include "core/murmur3.h"
#include "named/layers/header.h"

#define BF_MAX_SHARDS 1024

/*
 * The bytes of "shrd". Routing must not use the hash that picks a key's bits, or each shard would
 * use only some of its pages.
 */
#define BF_ROUTING_SEED 0x73687264U

/* Returns the index, from 0, of the shard that holds a key. */
static inline int
bf_route(BfBytes key, int shard_count)
{
	return (int) bf_multiply_high(bf_murmur3(key, BF_ROUTING_SEED).first, shard_count);
}

void bf_check_shard_count(int count);

/* Which shard a filter is, or a name stands for. For anything else, every field is zero. */
typedef struct BfShardId
{
	int number; /* from 1 */
	int count;

	/* Only a name gives these. */
	BfFamily family;
	int stem_length; /* the length of the part before the number, common to all shards */
} BfShardId;

/* Returns the unqualified name of shard `index`, from 0. Raises an error if it is too long. */
char *bf_shard_filter_name(const char *name, BfFamily family, int index, int count);

/* Parses such a name, which may have a schema and may be in quotes. */
BfShardId bf_parse_shard_name(const char *name);

/* The filter's header must have been read. */
BfShardId bf_shard_id(const BfNamed *named);

/* Whether the filter takes only a share of these keys. A name is no evidence for another family. */
static inline bool
bf_takes_a_share(const BfShardId *shard, BfFamily family)
{
	return shard->count > 1 &&
		   (shard->family == BF_FAMILY_NONE || bf_families_match(shard->family, family));
}

/* Raises an error if the key belongs on another shard than this one. */
void bf_check_key_belongs(const BfShardId *shard, BfBytes key);

/* Refuses to merge a value into a shard, because its keys cannot be checked one by one. */
void bf_check_merge_target(const BfNamed *named, BfFamily family);

/* Whether the relation looks like the table on a coordinator. This takes no lock. */
bool bf_is_sharded_filter(Oid relation);

#endif
