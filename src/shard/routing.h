/*
 * Decides which shard holds a key, and recognizes shards by their names.
 *
 * A shard is an ordinary named filter. Only its name, such as blacklist_text_2_of_3, says which
 * keys belong in it. A coordinator looks for a key on one shard alone, so a key that was added to
 * any other would be lost. The calls that add to a shard directly check that here.
 */
#ifndef BF_SHARD_ROUTING_H
#define BF_SHARD_ROUTING_H

#include "core/bytes.h"
#include "core/family.h"
#include "core/murmur3.h"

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

/* What the end of a shard's name says. For any other name, every field is zero. */
typedef struct BfShardName
{
	BfFamily family;
	int number; /* from 1 */
	int count;
	int stem_length; /* the length of the part before the number, common to all shards */
} BfShardName;

/* Returns the unqualified name of shard `index`, from 0. Raises an error if it is too long. */
char *bf_shard_filter_name(const char *name, BfFamily family, int index, int count);

/* Parses such a name, which may have a schema and may be in quotes. */
BfShardName bf_parse_shard_name(const char *name);

/* Whether the filter takes only a share of the keys. With keys of another family it is no shard. */
static inline bool
bf_takes_a_share(const BfShardName *shard, BfFamily family)
{
	return shard->count > 1 && bf_families_match(shard->family, family);
}

/* Raises an error if the key belongs on another shard than this one. */
void bf_check_key_belongs(const BfShardName *shard, BfBytes key);

/* Refuses to merge a value into a shard, because its keys cannot be checked one by one. */
void bf_check_merge_target(const char *name, BfFamily family);

/* Whether the relation looks like the table on a coordinator. This takes no lock. */
bool bf_is_sharded_filter(Oid relation);

#endif
