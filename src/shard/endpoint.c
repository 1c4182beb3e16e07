/*
 * The shard's side of a sharded filter: adds and probes keys that a coordinator has hashed. The
 * reply has one letter for each key, 't' or 'f'.
 */
#include "postgres.h"

#include "named/filter.h"
#include "compat.h"
#include "named/functions/open.h"
#include "shard/receive.h"
#include "utils/builtins.h"

typedef struct SentKeys
{
	BfFamily family;
	int count;
	BfHash *hashes;
	bool *answers;
} SentKeys;

static SentKeys
receive_keys(FunctionCallInfo fcinfo)
{
	BfFamily family = bf_receive_family(PG_GETARG_TEXT_PP(0), PG_GETARG_INT32(1));
	int count;
	BfHash *hashes = bf_receive_hashes(PG_GETARG_BYTEA_PP(2), &count);

	return (SentKeys){family, count, hashes, palloc0(count * sizeof(bool))};
}

static Datum
reply(const SentKeys *keys)
{
	text *letters = palloc(VARHDRSZ + keys->count);

	SET_VARSIZE(letters, VARHDRSZ + keys->count);
	for (int i = 0; i < keys->count; i++)
		VARDATA(letters)[i] = keys->answers[i] ? 't' : 'f';
	return PointerGetDatum(letters);
}

/* A request without keys still gives the filter its key family, which reserving relies on. */
PG_FUNCTION_INFO_V1(bf_shard_add);
Datum
bf_shard_add(PG_FUNCTION_ARGS)
{
	SentKeys keys = receive_keys(fcinfo);
	BfNamed *named = bf_open_existing(PG_GETARG_TEXT_PP(0), BF_TO_ADD);

	bf_record_family(named, keys.family);
	bf_named_add(named, keys.family, keys.hashes, keys.count, keys.answers);
	bf_close_named(named);
	return reply(&keys);
}

/* The reply to a request without keys is the family that the filter has recorded, in decimal. */
PG_FUNCTION_INFO_V1(bf_shard_probe);
Datum
bf_shard_probe(PG_FUNCTION_ARGS)
{
	SentKeys keys = receive_keys(fcinfo);
	BfNamed *named = bf_open_existing(PG_GETARG_TEXT_PP(0), BF_TO_READ);
	BfFamily family = named->header.filter.family;

	if (family != BF_FAMILY_NONE)
	{
		/* This cannot replace one family by another, so it raises the usual error. */
		if (!bf_families_match(family, keys.family))
			bf_record_family(named, keys.family);
		bf_named_test(named, keys.hashes, keys.count, keys.answers);
	}
	bf_close_named(named);
	return keys.count > 0 ? reply(&keys) : CStringGetTextDatum(psprintf(UINT64_FORMAT, family));
}
