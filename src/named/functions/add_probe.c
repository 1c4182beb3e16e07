/* The calls that take keys: bf.add, bf.madd, bf.insert, bf.exists and bf.mexists. */
#include "postgres.h"

#include "named/functions/add_probe.h"

#include "core/kinds/native.h"
#include "named/filter.h"
#include "keys_index/open.h"
#include "keys_index/partitioned.h"
#include "keys_index/insert.h"
#include "named/functions/open_cache.h"
#include "keys/keys.h"
#include "keys/key_array.h"
#include "report.h"
#include "shard/routing.h"
#include "utils/rel.h"

/* What a call keeps in fn_extra. */
typedef struct Call
{
	BfKeyReader reader;
	BfOpenCache *cache;
	BfShardId shard; /* of the filter being added to; all zero in a call that probes */
} Call;

/* The hashes of an array's keys that are not NULL. */
typedef struct HashedKeys
{
	BfKeyArray array;
	int count;
	BfHash *hashes;
	int *places;
	bool *answers;
} HashedKeys;

static inline Call *
get_call(FunctionCallInfo fcinfo, BfKeyArgument form)
{
	Call *call = bf_call_site(fcinfo, sizeof(Call), 1, form);

	if (unlikely(call->cache == NULL))
		call->cache = bf_open_cache_create(fcinfo->flinfo->fn_mcxt);
	return call;
}

BF_INLINE BfHash
hash_key(Call *call, Datum key)
{
	BfBytes bytes = bf_read_key_to_add(&call->reader, key);

	if (unlikely(bf_takes_a_share(&call->shard, call->reader.family)))
		bf_check_key_belongs(&call->shard, bytes);
	return bf_native_hash(bytes);
}

static HashedKeys
hash_keys(Call *call, Datum array)
{
	HashedKeys keys = {0};
	Datum key;

	bf_key_array_begin(&keys.array, array);

	size_t room = keys.array.count;

	keys.hashes = MemoryContextAllocHuge(keys.array.caller, room * sizeof(BfHash));
	keys.places = MemoryContextAlloc(keys.array.caller, room * sizeof(int));
	keys.answers = MemoryContextAllocZero(keys.array.caller, room * sizeof(bool));
	while (bf_key_array_next(&keys.array, &key))
	{
		keys.places[keys.count] = keys.array.index;
		keys.hashes[keys.count++] = hash_key(call, key);
	}
	return keys;
}

/* The answers skip NULL keys. This moves each to the place of its key in the array. */
static Datum
answers_in_place(HashedKeys *keys)
{
	for (int i = keys->count - 1; i >= 0; i--)
		keys->answers[keys->places[i]] = keys->answers[i];
	return bf_key_array_answers(&keys->array, keys->answers);
}

/* A missing filter is created with the options. If they are NULL, it is an error. */
static BfNamed *
open_to_add(FunctionCallInfo fcinfo, Call *call, const BfOptions *options)
{
	const text *name = bf_name_argument(fcinfo);
	BfNamed *named = bf_open_cached_to_add(call->cache, name);

	/* Creating runs event triggers, which might use this very cache, so we go around it. */
	if (unlikely(named == NULL))
		named = options != NULL ? bf_open_named(name, BF_TO_ADD, options)
								: bf_open_existing(name, BF_TO_ADD);
	bf_header_reread_if_changed(named);
	call->shard = bf_shard_id(named);
	bf_key_reader_set_named(&call->reader, named);
	return named;
}

static BfParts *
open_to_probe(FunctionCallInfo fcinfo, Call *call)
{
	BfParts *parts = bf_open_cached_parts(call->cache, PG_GETARG_TEXT_PP(0));

	if (parts->is_index)
	{
		bf_flush_deferred_keys();
		bf_count_index_use(parts);
	}
	return parts;
}

/* A NULL key is skipped, but under a NULL name the keys would be lost. */
static bool
has_nothing_to_add(FunctionCallInfo fcinfo)
{
	bf_require_argument(fcinfo, 0, "name");
	return PG_ARGISNULL(1);
}

PG_FUNCTION_INFO_V1(bf_named_add_key);

Datum
bf_named_add_key(PG_FUNCTION_ARGS)
{
	Call *call = get_call(fcinfo, BF_ONE_KEY);

	if (has_nothing_to_add(fcinfo))
		PG_RETURN_NULL();

	BfNamed *named = open_to_add(fcinfo, call, &bf_default_options);
	BfHash hash = hash_key(call, PG_GETARG_DATUM(1));
	bool is_new;

	bf_named_add(named, call->reader.family, &hash, 1, &is_new);
	bf_close_named(named);
	PG_RETURN_BOOL(is_new);
}

static Datum
add_keys(FunctionCallInfo fcinfo, const BfOptions *options)
{
	Call *call = get_call(fcinfo, BF_KEY_ARRAY);

	if (has_nothing_to_add(fcinfo))
		PG_RETURN_NULL();

	BfNamed *named = open_to_add(fcinfo, call, options);
	HashedKeys keys = hash_keys(call, PG_GETARG_DATUM(1));

	bf_named_add(named, call->reader.family, keys.hashes, keys.count, keys.answers);
	bf_close_named(named);
	return answers_in_place(&keys);
}

PG_FUNCTION_INFO_V1(bf_named_madd);

Datum
bf_named_madd(PG_FUNCTION_ARGS)
{
	return add_keys(fcinfo, &bf_default_options);
}

PG_FUNCTION_INFO_V1(bf_named_insert);

Datum
bf_named_insert(PG_FUNCTION_ARGS)
{
	BfOptions options = bf_default_options;
	bool nocreate = !PG_ARGISNULL(5) && PG_GETARG_BOOL(5);
	BfError error;

	if (!PG_ARGISNULL(2))
		options.capacity = PG_GETARG_INT64(2);
	if (!PG_ARGISNULL(3))
		options.error_rate = PG_GETARG_FLOAT8(3);
	if (!PG_ARGISNULL(4))
		options.expansion = PG_GETARG_INT32(4);
	options.nonscaling = !PG_ARGISNULL(6) && PG_GETARG_BOOL(6);
	if (!bf_check_capacity_and_rate(options.capacity, options.error_rate, &error))
		bf_raise(&error);
	return add_keys(fcinfo, nocreate ? NULL : &options);
}

static inline bool
probe_filter(Call *call, BfNamed *named, Datum key)
{
	bool found;

	do
		bf_key_reader_set_named(&call->reader, named);
	while (
		!bf_named_try_test(named, bf_native_hash(bf_read_key_to_add(&call->reader, key)), &found));
	return found;
}

PG_FUNCTION_INFO_V1(bf_named_exists);

Datum
bf_named_exists(PG_FUNCTION_ARGS)
{
	Call *call = get_call(fcinfo, BF_ONE_KEY);
	BfParts *parts = open_to_probe(fcinfo, call);
	bool found;

	if (likely(parts->model == NULL))
		found = probe_filter(call, parts->each[0].named, PG_GETARG_DATUM(1));
	else
	{
		bf_key_reader_set_filter(&call->reader, parts->model);
		found = bf_partitioned_test_one(parts, hash_key(call, PG_GETARG_DATUM(1)));
	}
	bf_close_parts(parts);
	PG_RETURN_BOOL(found);
}

void
bf_key_reader_set_parts(BfKeyReader *reader, const BfParts *parts)
{
	if (parts->model != NULL)
		bf_key_reader_set_filter(reader, parts->model);
	else
	{
		bf_header_refresh(parts->each[0].named);
		bf_key_reader_set_named(reader, parts->each[0].named);
	}
}

void
bf_test_parts(const BfParts *parts, const BfHash *hashes, int count, bool *found)
{
	if (parts->model != NULL)
		bf_partitioned_test(parts, hashes, count, found);
	else
		bf_named_test(parts->each[0].named, hashes, count, found);
}

PG_FUNCTION_INFO_V1(bf_named_mexists);

Datum
bf_named_mexists(PG_FUNCTION_ARGS)
{
	Call *call = get_call(fcinfo, BF_KEY_ARRAY);
	BfParts *parts = open_to_probe(fcinfo, call);

	bf_key_reader_set_parts(&call->reader, parts);

	HashedKeys keys = hash_keys(call, PG_GETARG_DATUM(1));

	bf_test_parts(parts, keys.hashes, keys.count, keys.answers);
	bf_close_parts(parts);
	return answers_in_place(&keys);
}
