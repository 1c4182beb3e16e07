/* bf.load: runs a query, and streams its keys into a bulk add. */
#include "postgres.h"

#include "access/xact.h"
#include "named/filter.h"
#include "miscadmin.h"
#include "named/bulk.h"
#include "named/functions/key_query.h"
#include "named/functions/open.h"
#include "shard/routing.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

typedef struct Loader
{
	BfKeyQuery query;
	BfNamed *named;
	BfShardName shard;
	BfBulk bulk;
} Loader;

static void
start_keys(BfKeyQuery *query)
{
	Loader *loader = (Loader *) query;

	bf_key_reader_set_named(&query->reader, loader->named);
	loader->shard = bf_parse_shard_name(RelationGetRelationName(loader->named->relation));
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

PG_FUNCTION_INFO_V1(bf_named_load);

Datum
bf_named_load(PG_FUNCTION_ARGS)
{
	const text *name = bf_name_argument(fcinfo);

	bf_require_argument(fcinfo, 1, "query");

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "bf.load", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	BfNamed *named = bf_open_named(name, BF_TO_ADD, &bf_default_options);
	BfProgress progress = bf_progress_begin(named->relation);
	Loader loader = {.query = {"bf.load", &progress, start_keys, take_key}, .named = named};

	/* A parallel query cannot take an xid once it has begun. */
	if (named->header.traits.transactional)
		GetCurrentTransactionId();
	else if (RelationNeedsWAL(named->relation))
		GetTopTransactionId();
	bf_run_key_query(&loader.query, text_to_cstring(PG_GETARG_TEXT_PP(1)));
	bf_bulk_finish(&loader.bulk);
	bf_progress_end(&progress);
	bf_close_named(named);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	PG_RETURN_INT64((int64) progress.rows);
}
