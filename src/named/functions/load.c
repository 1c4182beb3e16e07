/* bf.load and bf.reload: each runs a query, and streams its keys into a bulk add. */
#include "postgres.h"

#include "access/xact.h"
#include "named/filter.h"
#include "miscadmin.h"
#include "named/bulk.h"
#include "named/functions/key_query.h"
#include "named/functions/open.h"
#include "shard/routing.h"
#include "commands/tablecmds.h"
#include "named/generation.h"
#include "named/pending/adds.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

typedef struct Loader
{
	BfKeyQuery query;
	BfNamed *named;
	BfShardId shard;
	BfBulk bulk;
} Loader;

static void
start_keys(BfKeyQuery *query)
{
	Loader *loader = (Loader *) query;

	bf_key_reader_set_named(&query->reader, loader->named);
	loader->shard = bf_shard_id(loader->named);
	loader->bulk = bf_bulk_begin(loader->named, query->reader.family, maintenance_work_mem);
	loader->bulk.progress = query->progress;
}

static void
take_key(BfKeyQuery *query, BfBytes key)
{
	Loader *loader = (Loader *) query;

	if (unlikely(bf_takes_a_share(&loader->shard, query->reader.family)))
		bf_check_key_belongs(&loader->shard, key);
	/* A row key shows its shape only when it is read. */
	loader->bulk.family = query->reader.family;
	bf_bulk_add(&loader->bulk, bf_native_hash(key));
}

/* Opens the filter, loads the query that is the second argument, and returns the rows read. */
static Datum
load(FunctionCallInfo fcinfo, const char *function, BfNamed *(*open)(FunctionCallInfo fcinfo))
{
	bf_require_argument(fcinfo, 0, "name");
	bf_require_argument(fcinfo, 1, "query");

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "bf.load", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	BfNamed *named = open(fcinfo);
	BfProgress progress = bf_progress_begin(named->relation);
	Loader loader = {.query = {function, &progress, start_keys, take_key}, .named = named};

	/* A parallel query cannot take an xid once it has begun. */
	GetCurrentTransactionId();
	bf_run_key_query(&loader.query, text_to_cstring(PG_GETARG_TEXT_PP(1)));
	bf_bulk_finish(&loader.bulk);
	bf_progress_end(&progress);
	bf_close_named(named);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	PG_RETURN_INT64((int64) progress.rows);
}

static BfNamed *
open_to_load(FunctionCallInfo fcinfo)
{
	return bf_open_named(PG_GETARG_TEXT_PP(0), BF_TO_ADD, &bf_default_options);
}

PG_FUNCTION_INFO_V1(bf_named_load);

Datum
bf_named_load(PG_FUNCTION_ARGS)
{
	return load(fcinfo, "bf.load", open_to_load);
}

/* The lock comes before the query's snapshot, so the query sees the rows of all earlier adds. */
static BfNamed *
open_to_reload(FunctionCallInfo fcinfo)
{
	BfNamed *named =
		bf_named_handle(bf_open_relation(bf_parse_name(PG_GETARG_TEXT_PP(0)), BF_TO_RELOAD));

	CheckTableNotInUse(named->relation, "bf.reload");
	bf_lock_writers(named, ExclusiveLock);
	/*
	 * If the transaction has one snapshot, the query does not see the rows that others have
	 * committed since. It would be a silent loss to drop the keys that they added with those rows.
	 */
	bf_check_no_keys_since_snapshot(named->relation);

	BfHeader *header = bf_emptied_header(named->relation);

	if (!PG_ARGISNULL(2) || !PG_ARGISNULL(3))
		header->filter = bf_filter_for(&(BfOptions){
			.capacity = PG_ARGISNULL(2) ? (int64) header->filter.capacity : PG_GETARG_INT64(2),
			.error_rate = PG_ARGISNULL(3) ? header->filter.error_rate : PG_GETARG_FLOAT8(3),
			.expansion = Max((int32) header->filter.expansion, 1),
			.nonscaling = bf_is_non_scaling(header),
			.traits = header->traits});
	bf_generation_begin(named, header);
	return named;
}

PG_FUNCTION_INFO_V1(bf_named_reload);

Datum
bf_named_reload(PG_FUNCTION_ARGS)
{
	return load(fcinfo, "bf.reload", open_to_reload);
}
