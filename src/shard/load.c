/*
 * bf.sharded_load, on the coordinator: runs a query, and streams each key's hash to its shard.
 *
 * The hashes leave in small messages, and the shards collect them, as endpoint_load.c describes.
 * So the coordinator needs little memory, and all shards write their pages at the same time.
 */
#include "postgres.h"

#include "access/relation.h"
#include "core/kinds/native.h"
#include "miscadmin.h"
#include "named/bulk.h"
#include "named/functions/key_query.h"
#include "shard/request.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

/*
 * The most keys in one message, and in the messages to all shards together. The second limit bounds
 * our memory, which includes a buffer of a message's size in each connection.
 */
#define MESSAGE_KEYS 32000
#define TOTAL_KEYS 250000

typedef struct Loader
{
	BfKeyQuery query;
	BfShardMap map;
	BfShares shares;
	int message_keys;
	BfFamily recorded_family; /* what the shards have been told of the keys */

	BfAsking *sent; /* the messages that the shards are working on, if any */
	MemoryContext sent_context;
	ResourceOwner owner;
} Loader;

/* This comes before the query, so that a shard which cannot load is noticed at once. */
static void
begin_on_shards(const BfShardMap *map)
{
	int memory_kb = Max(maintenance_work_mem / map->count, BF_MIN_BULK_MEMORY_KB);
	BfShardRequest request = {
		.query = "SELECT bf.shard_load_begin($1, $2, $3)",
		.arguments = list_make2(bf_family_argument(map->family), psprintf("%d", memory_kb)),
	};

	bf_ask_shards(map, &request);
}

static void
start_keys(BfKeyQuery *query)
{
	Loader *loader = (Loader *) query;
	BfFilter target = {.kind = &bf_scalable_kind, .family = loader->map.family};

	bf_key_reader_set_filter(&query->reader, &target);
}

static void
wait_for_shards(Loader *loader)
{
	if (loader->sent != NULL)
		bf_finish_asking(loader->sent);
	loader->sent = NULL;
	MemoryContextReset(loader->sent_context);
}

/* The shards must know of char(n) keys before they hold any. Adding no keys tells them. */
static void
record_family(Loader *loader)
{
	BfFamily family = loader->query.reader.family;
	BfShardRequest request = {.query = "SELECT bf.shard_add($1, $2, '')",
							  .arguments = list_make1(bf_family_argument(family))};

	if (family != BF_FAMILY_NONE && family != loader->recorded_family)
		bf_ask_shards(&loader->map, &request);
	loader->recorded_family = family;
}

/* The shards work on these keys while we read the next ones. */
static void
send_shares(Loader *loader)
{
	BfShardRequest request = {.query = "SELECT bf.shard_load($1, $2)", .shares = &loader->shares};
	MemoryContext caller = MemoryContextSwitchTo(loader->sent_context);
	ResourceOwner owner_of_row = CurrentResourceOwner;

	/* If the query is a FETCH, its rows come with the cursor's resource owner. */
	CurrentResourceOwner = loader->owner;
	wait_for_shards(loader);
	record_family(loader);
	loader->sent = bf_start_asking(&loader->map, &request);
	bf_shares_reset(&loader->shares);
	CurrentResourceOwner = owner_of_row;
	MemoryContextSwitchTo(caller);
}

static void
take_key(BfKeyQuery *query, BfBytes key)
{
	Loader *loader = (Loader *) query;
	int shard = bf_shares_add(&loader->shares, key);

	if (bf_share_size(&loader->shares, shard) == loader->message_keys)
		send_shares(loader);
}

PG_FUNCTION_INFO_V1(bf_sharded_load);
Datum
bf_sharded_load(PG_FUNCTION_ARGS)
{
	bf_require_argument(fcinfo, 0, "name");
	bf_require_argument(fcinfo, 1, "query");

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "bf.sharded_load", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	BfShardMap map = bf_shard_map_of_call(fcinfo, BF_TO_ADD);
	/* While the table is open, the query cannot clear, alter or drop it. */
	Relation table = relation_open(map.table, NoLock);
	BfProgress progress = bf_progress_begin(table);
	Loader loader = {.query = {"bf.sharded_load", &progress, start_keys, take_key},
					 .map = map,
					 .shares = bf_shares_create(map.count),
					 .message_keys = Min(MESSAGE_KEYS, TOTAL_KEYS / map.count),
					 .recorded_family = map.family,
					 .sent_context = AllocSetContextCreate(context, "bf.sharded_load messages",
														   ALLOCSET_DEFAULT_SIZES),
					 .owner = CurrentResourceOwner};

	begin_on_shards(&map);
	bf_run_key_query(&loader.query, text_to_cstring(PG_GETARG_TEXT_PP(1)));
	send_shares(&loader);
	wait_for_shards(&loader);
	bf_ask_shards(&map, &(BfShardRequest){.query = "SELECT bf.shard_load_end($1)"});
	bf_progress_end(&progress);
	relation_close(table, NoLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	PG_RETURN_INT64((int64) progress.rows);
}
