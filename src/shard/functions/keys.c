/*
 * The coordinator's calls that take keys: adds, probes and loads. The keys of a call are grouped by
 * shard, so that each shard gets one request, and the answers are put back in order.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "core/kinds/native.h"
#include "keys/keys.h"
#include "keys/key_array.h"
#include "miscadmin.h"
#include "named/bulk.h"
#include "named/functions/key_query.h"
#include "shard/functions/manage.h"
#include "shard/routing.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

/* Even if all keys go to one shard, their hashes in hex stay well below the 1 GB of a message. */
#define MAX_KEYS 10000000

/* The keys of one call, grouped by shard. Within a shard they keep their order. */
typedef struct Batch
{
	BfShardMap map;
	bool adds;
	bool knows_family; /* whether the reader has the family that the shards have recorded */
	BfKeyReader *reader;
	BfShares shares;
} Batch;

/*
 * On a shard, adds and loads wait for a load until its transaction ends, which may take hours. So
 * those of one coordinator wait for each other here instead, where PostgreSQL can tell a long wait
 * from a deadlock. The table's own lock would not do, because both already hold that in one mode.
 */
static void
lock_writers(const BfShardMap *map, LOCKMODE mode)
{
	LockDatabaseObject(RelationRelationId, map->table, 0, mode);
}

static void
read_as_family(BfKeyReader *reader, BfFamily family)
{
	bf_key_reader_set_filter(reader, &(BfFilter){.kind = &bf_scalable_kind, .family = family});
}

/*
 * A char(n) key is routed without its padding, so its padded text would go to another shard, and be
 * missed. Only the shards know whether they have taken such keys, and any one of them may have.
 */
static void
read_as_recorded_family(Batch *batch)
{
	char **families = bf_describe_shards(&batch->map, "family");
	BfFamily family = batch->map.family;

	/* A shard of release 1.0 or 1.1 records nothing, and its empty reply reads as no family. */
	for (int i = 0; i < batch->map.count; i++)
		family = bf_join_families(family, strtoull(families[i], NULL, 10));
	read_as_family(batch->reader, family);
	batch->knows_family = true;
}

/* Returns the number of the key's shard, from 1. */
static int
route_key(Batch *batch, Datum value)
{
	BfBytes key = bf_read_key_to_add(batch->reader, value);

	if (unlikely(bf_may_be_padded(batch->reader, key)) && !batch->adds && !batch->knows_family)
	{
		read_as_recorded_family(batch);
		key = bf_read_key_to_add(batch->reader, value);
	}
	return bf_shares_add(&batch->shares, key) + 1;
}

/* A reply has a 't' or an 'f' for each of the shard's keys. */
static char **
ask_shards(const Batch *batch)
{
	BfShardRequest request = {
		.expression = batch->adds ? "bf.shard_add($1, $2, $3)" : "bf.shard_probe($1, $2, $3)",
		.family = batch->adds ? batch->reader->family : batch->map.family,
		.shares = &batch->shares,
		.access = batch->adds ? BF_SHARD_CHANGE : BF_SHARD_READ,
	};
	char **replies = bf_ask_shards(&batch->map, &request);

	for (int i = 0; i < batch->map.count; i++)
	{
		size_t count = bf_share_size(&batch->shares, i);

		if (count > 0 && (strlen(replies[i]) != count || strspn(replies[i], "tf") != count))
			ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
					errmsg("shard %d did not give one answer for each of %zu keys", i + 1, count));
	}
	return replies;
}

static Datum
answer_array(Batch *batch, Datum array)
{
	BfKeyArray keys;
	Datum value;

	bf_key_array_begin(&keys, array);
	if (keys.count > MAX_KEYS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a call on a sharded filter takes at most %d keys, not %d", MAX_KEYS,
					   keys.count),
				errhint("Send smaller batches, or use bf.sharded_load."));

	/* A NULL key goes to no shard, so its number stays 0. */
	uint16 *shard_numbers = MemoryContextAllocZero(keys.caller, keys.count * sizeof(uint16));
	bool *answers = MemoryContextAllocZero(keys.caller, keys.count * sizeof(bool));

	while (bf_key_array_next(&keys, &value))
		shard_numbers[keys.index] = route_key(batch, value);

	char **replies = ask_shards(batch);

	for (int i = 0; i < keys.count; i++)
		if (shard_numbers[i] != 0)
			answers[i] = *replies[shard_numbers[i] - 1]++ == 't';
	return bf_key_array_answers(&keys, answers);
}

static Datum
answer(FunctionCallInfo fcinfo, BfPurpose purpose, BfKeyArgument form)
{
	if (PG_ARGISNULL(1))
		PG_RETURN_NULL();

	Batch batch = {.map = bf_shard_map_of_call(fcinfo, purpose), .adds = purpose == BF_TO_ADD};

	if (batch.adds)
		lock_writers(&batch.map, ShareLock);
	batch.reader = bf_call_reader(fcinfo, 1, form);
	batch.shares = bf_shares_create(batch.map.count);
	read_as_family(batch.reader, batch.map.family);
	if (form == BF_KEY_ARRAY)
		return answer_array(&batch, PG_GETARG_DATUM(1));

	int number = route_key(&batch, PG_GETARG_DATUM(1));

	PG_RETURN_BOOL(*ask_shards(&batch)[number - 1] == 't');
}

PG_FUNCTION_INFO_V1(bf_sharded_add);
Datum
bf_sharded_add(PG_FUNCTION_ARGS)
{
	return answer(fcinfo, BF_TO_ADD, BF_ONE_KEY);
}

PG_FUNCTION_INFO_V1(bf_sharded_exists);
Datum
bf_sharded_exists(PG_FUNCTION_ARGS)
{
	return answer(fcinfo, BF_TO_READ, BF_ONE_KEY);
}

PG_FUNCTION_INFO_V1(bf_sharded_madd);
Datum
bf_sharded_madd(PG_FUNCTION_ARGS)
{
	return answer(fcinfo, BF_TO_ADD, BF_KEY_ARRAY);
}

PG_FUNCTION_INFO_V1(bf_sharded_mexists);
Datum
bf_sharded_mexists(PG_FUNCTION_ARGS)
{
	return answer(fcinfo, BF_TO_READ, BF_KEY_ARRAY);
}

PG_FUNCTION_INFO_V1(bf_shard_of);
Datum
bf_shard_of(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 0, BF_ONE_KEY);
	int count = PG_GETARG_INT32(1);

	bf_check_shard_count(count);
	/* This reads each key as its own type, whatever shape an earlier record had. */
	read_as_family(reader, BF_FAMILY_NONE);
	PG_RETURN_INT32(bf_route(bf_read_key_to_add(reader, PG_GETARG_DATUM(0)), count) + 1);
}

/*
 * The most keys in one message, and in the messages to all shards together. The second limit bounds
 * our memory, which includes a buffer of a message's size in each connection.
 */
#define MESSAGE_KEYS 32000
#define TOTAL_KEYS 250000

/*
 * bf.sharded_load sends the hashes in small messages, and the shards collect them. So the
 * coordinator needs little memory, and all shards write their pages at the same time.
 */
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
		.expression = "bf.shard_load_begin($1, $2, $3)",
		.family = map->family,
		.arguments = list_make1(psprintf("%d", memory_kb)),
		.access = BF_SHARD_BEGIN,
	};

	bf_ask_shards(map, &request);
}

static void
start_keys(BfKeyQuery *query)
{
	read_as_family(&query->reader, ((Loader *) query)->map.family);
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
	BfShardRequest request = {.expression = "bf.shard_add($1, $2, '')", .family = family};

	if (family != BF_FAMILY_NONE && family != loader->recorded_family)
		bf_ask_shards(&loader->map, &request);
	loader->recorded_family = family;
}

/* The shards work on these keys while we read the next ones. */
static void
send_shares(Loader *loader)
{
	BfShardRequest request = {.expression = "bf.shard_load($1, $2)", .shares = &loader->shares};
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

	lock_writers(&map, ExclusiveLock);
	begin_on_shards(&map);
	bf_run_key_query(&loader.query, text_to_cstring(PG_GETARG_TEXT_PP(1)));
	send_shares(&loader);
	wait_for_shards(&loader);
	bf_ask_shards(&map, &(BfShardRequest){.expression = "bf.shard_load_end($1)"});
	bf_progress_end(&progress);
	relation_close(table, NoLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	PG_RETURN_INT64((int64) progress.rows);
}
