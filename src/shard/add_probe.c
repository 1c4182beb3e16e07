/*
 * The coordinator's side of adding keys to a sharded filter and probing it. The keys of a call are
 * grouped by shard, so that each shard gets one request, and the answers are put back in order.
 */
#include "postgres.h"

#include "core/kinds/native.h"
#include "named/functions/shard_name.h"
#include "keys/keys.h"
#include "keys/key_array.h"
#include "shard/request.h"

/* Even if all keys go to one shard, their hashes in hex stay well below the 1 GB of a message. */
#define MAX_KEYS 10000000

/* The keys of one call, grouped by shard. Within a shard they keep their order. */
typedef struct Batch
{
	BfShardMap map;
	bool adds;
	bool knows_family; /* whether the reader is set to the family that the shards have recorded */
	BfKeyReader *reader;
	BfShares shares;
	int size;
	uint16 *shard_numbers; /* each key's shard, from 1, or 0 for a NULL key */
} Batch;

static void
begin_batch(Batch *batch, FunctionCallInfo fcinfo, bool adds, bool is_array)
{
	batch->map = bf_shard_map_of_call(fcinfo, adds ? BF_TO_ADD : BF_TO_READ);
	batch->adds = adds;
	batch->knows_family = false;

	BfFilter target = {.kind = &bf_scalable_kind, .family = batch->map.family};

	batch->reader = bf_call_reader(fcinfo, 1, is_array ? BF_KEY_ARRAY : BF_ONE_KEY);
	bf_key_reader_set_filter(batch->reader, &target);
	batch->shares = bf_shares_create(batch->map.count);
}

static void
size_batch(Batch *batch, int size)
{
	if (size > MAX_KEYS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a call on a sharded filter takes at most %d keys, not %d", MAX_KEYS, size),
				errhint("Send smaller batches, or use bf.sharded_load."));
	batch->size = size;
	batch->shard_numbers = palloc0(size * sizeof(uint16));
}

/*
 * A char(n) key is routed without its padding, so its padded text would go to another shard, and be
 * missed. Only the shards know whether they have taken such keys, and any one of them may have.
 */
static void
aim_at_recorded_family(Batch *batch)
{
	char **families = bf_probe_no_keys(&batch->map);
	BfFilter target = {.kind = &bf_scalable_kind, .family = batch->map.family};

	/* A shard of release 1.0 or 1.1 records nothing, and its empty reply reads as no family. */
	for (int i = 0; i < batch->map.count; i++)
		target.family = bf_join_families(target.family, strtoull(families[i], NULL, 10));
	bf_key_reader_set_filter(batch->reader, &target);
	batch->knows_family = true;
}

static void
route_key(Batch *batch, int position, Datum value)
{
	BfBytes key = bf_read_key_to_add(batch->reader, value);

	if (unlikely(bf_may_be_padded(batch->reader, key)) && !batch->adds && !batch->knows_family)
	{
		aim_at_recorded_family(batch);
		key = bf_read_key_to_add(batch->reader, value);
	}
	batch->shard_numbers[position] = bf_shares_add(&batch->shares, key) + 1;
}

/* A reply has a 't' or an 'f' for each of the shard's keys. */
static void
check_reply(const Batch *batch, int shard, const char *reply)
{
	size_t count = bf_share_size(&batch->shares, shard);

	if (count > 0 && (strlen(reply) != count || strspn(reply, "tf") != count))
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
				errmsg("shard %d did not give one answer for each of %zu keys", shard + 1, count));
}

static bool *
ask_shards(const Batch *batch)
{
	BfShardRequest request = {
		.query =
			batch->adds ? "SELECT bf.shard_add($1, $2, $3)" : "SELECT bf.shard_probe($1, $2, $3)",
		.arguments =
			list_make1(bf_family_argument(batch->adds ? batch->reader->family : batch->map.family)),
		.shares = &batch->shares,
	};
	char **replies = bf_ask_shards(&batch->map, &request);
	bool *answers = palloc0(batch->size * sizeof(bool));

	for (int i = 0; i < batch->map.count; i++)
		check_reply(batch, i, replies[i]);
	for (int i = 0; i < batch->size; i++)
		if (batch->shard_numbers[i] != 0)
			answers[i] = *replies[batch->shard_numbers[i] - 1]++ == 't';
	return answers;
}

static Datum
answer_key(FunctionCallInfo fcinfo, bool adds)
{
	Batch batch;

	if (PG_ARGISNULL(1))
		PG_RETURN_NULL();
	begin_batch(&batch, fcinfo, adds, false);
	size_batch(&batch, 1);
	route_key(&batch, 0, PG_GETARG_DATUM(1));
	PG_RETURN_BOOL(ask_shards(&batch)[0]);
}

static Datum
answer_keys(FunctionCallInfo fcinfo, bool adds)
{
	Batch batch;
	BfKeyArray keys;
	Datum value;

	if (PG_ARGISNULL(1))
		PG_RETURN_NULL();
	begin_batch(&batch, fcinfo, adds, true);
	bf_key_array_begin(&keys, PG_GETARG_DATUM(1));
	size_batch(&batch, keys.count);
	while (bf_key_array_next(&keys, &value))
		route_key(&batch, keys.index, value);
	return bf_key_array_answers(&keys, ask_shards(&batch));
}

PG_FUNCTION_INFO_V1(bf_sharded_add);
Datum
bf_sharded_add(PG_FUNCTION_ARGS)
{
	return answer_key(fcinfo, true);
}

PG_FUNCTION_INFO_V1(bf_sharded_exists);
Datum
bf_sharded_exists(PG_FUNCTION_ARGS)
{
	return answer_key(fcinfo, false);
}

PG_FUNCTION_INFO_V1(bf_sharded_madd);
Datum
bf_sharded_madd(PG_FUNCTION_ARGS)
{
	return answer_keys(fcinfo, true);
}

PG_FUNCTION_INFO_V1(bf_sharded_mexists);
Datum
bf_sharded_mexists(PG_FUNCTION_ARGS)
{
	return answer_keys(fcinfo, false);
}

PG_FUNCTION_INFO_V1(bf_shard_of);
Datum
bf_shard_of(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 0, BF_ONE_KEY);
	int count = PG_GETARG_INT32(1);

	bf_check_shard_count(count);
	/* This reads each key as its own type, whatever shape an earlier record had. */
	bf_key_reader_set_filter(reader, &(BfFilter){.kind = &bf_scalable_kind});
	PG_RETURN_INT32(bf_route(bf_read_key_to_add(reader, PG_GETARG_DATUM(0)), count) + 1);
}
