/*
 * Creates, describes, clears and drops a sharded filter. The coordinator's tables are made with
 * ordinary DDL, and each shard is then asked to do its part.
 */
#include "postgres.h"

#include <math.h>

#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "core/kinds/native.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "named/functions/name.h"
#include "named/functions/shard_name.h"
#include "keys/keys.h"
#include "report.h"
#include "shard/fdw.h"
#include "shard/request.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

static void
require_arguments(FunctionCallInfo fcinfo, const char *const *names)
{
	for (int i = 0; i < PG_NARGS(); i++)
		bf_require_argument(fcinfo, i, names[i]);
}

static void
run_ddl(const char *statement)
{
	SPI_connect();
	SPI_execute(statement, false, 0);
	SPI_finish();
}

/*
 * Creates the coordinator's partitioned table, and a foreign table for each server. The tables that
 * releases 1.0 and 1.1 made have more columns, so other code must find a column by its name.
 */
static BfShardMap
create_map(RangeVar *name, ArrayType *server_array, Oid key_type)
{
	BfFamily family = bf_plain_family(bf_family_of_type(key_type));
	Oid schema_oid = RangeVarGetAndCheckCreationNamespace(name, NoLock, NULL);
	const char *schema = get_namespace_name(schema_oid);
	const char *table = quote_qualified_identifier(schema, name->relname);
	Datum *servers;
	int count;

	if (name->relpersistence == RELPERSISTENCE_TEMP)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a sharded filter cannot be temporary"));
	bf_check_shard_count(ArrayGetNItems(ARR_NDIM(server_array), ARR_DIMS(server_array)));
	deconstruct_array(server_array, TEXTOID, -1, false, TYPALIGN_INT, &servers, NULL, &count);
	run_ddl(psprintf("CREATE TABLE %s (shard pg_catalog.text, reply pg_catalog.text)"
					 " PARTITION BY LIST (shard)",
					 table));
	for (int i = 0; i < count; i++)
	{
		const char *filter = bf_shard_filter_name(name->relname, family, i, count);
		const ForeignServer *server =
			GetForeignServerByName(TextDatumGetCString(servers[i]), false);

		bf_check_postgres_fdw(server);
		run_ddl(psprintf(
			"CREATE FOREIGN TABLE %s PARTITION OF %s FOR VALUES IN (%s) SERVER %s"
			" OPTIONS (schema_name 'bf', table_name 'shard_endpoint')",
			quote_qualified_identifier(schema, psprintf("%s_shard_%d", name->relname, i + 1)),
			table, quote_literal_cstr(quote_qualified_identifier(schema, filter)),
			quote_identifier(server->servername)));
	}
	return bf_shard_map_open(get_relname_relid(name->relname, schema_oid), BF_TO_RESERVE);
}

/*
 * Returns the capacity of one shard. Keys do not spread exactly evenly, so it has a margin. By
 * Bernstein's inequality, a shard gets more keys than this in less than one of 10^10 filters.
 */
static int64
shard_capacity(int64 capacity, int count)
{
	double share = (double) capacity / count;
	double most = ceil(share + 7 * sqrt(share) + 16);

	return most < (double) capacity ? (int64) most : capacity;
}

PG_FUNCTION_INFO_V1(bf_sharded_reserve);
Datum
bf_sharded_reserve(PG_FUNCTION_ARGS)
{
	static const char *const names[] = {"name",     "servers",   "error_rate", "capacity",
										"key_type", "expansion", "nonscaling", "unlogged"};
	BfError error;

	require_arguments(fcinfo, names);
	if (!bf_check_capacity_and_rate(PG_GETARG_INT64(3), PG_GETARG_FLOAT8(2), &error))
		bf_raise(&error);

	BfShardMap map = create_map(bf_parse_name(bf_name_argument(fcinfo)), PG_GETARG_ARRAYTYPE_P(1),
								PG_GETARG_OID(4));
	BfShardRequest request = {
		/* Adding no keys gives the new filter its family. */
		.query = "SELECT bf.shard_add($1, $2, '') FROM bf.reserve($1, $3, $4, $5, $6, $7)",
		.arguments =
			list_make5(psprintf("%.17g", PG_GETARG_FLOAT8(2)),
					   psprintf(INT64_FORMAT, shard_capacity(PG_GETARG_INT64(3), map.count)),
					   psprintf("%d", PG_GETARG_INT32(5)), psprintf("%d", PG_GETARG_BOOL(6)),
					   psprintf("%d", PG_GETARG_BOOL(7))),
	};

	request.arguments = lcons(bf_family_argument(map.family), request.arguments);
	bf_ask_shards_exclusively(&map, &request);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(bf_sharded_attach);
Datum
bf_sharded_attach(PG_FUNCTION_ARGS)
{
	static const char *const names[] = {"name", "servers", "key_type"};

	require_arguments(fcinfo, names);

	BfShardMap map = create_map(bf_parse_name(bf_name_argument(fcinfo)), PG_GETARG_ARRAYTYPE_P(1),
								PG_GETARG_OID(2));

	bf_probe_no_keys(&map);
	PG_RETURN_VOID();
}

/* Refuses to clear or drop a filter from within the query that is being loaded into it. */
static void
check_not_being_loaded(const BfShardMap *map, const char *command)
{
	Relation table = relation_open(map->table, NoLock);

	CheckTableNotInUse(table, command);
	relation_close(table, NoLock);
}

PG_FUNCTION_INFO_V1(bf_sharded_clear);
Datum
bf_sharded_clear(PG_FUNCTION_ARGS)
{
	BfShardMap map = bf_shard_map_of_call(fcinfo, BF_TO_CLEAR);
	BfShardRequest request = {
		/* bf.clear forgets the family too, and adding no keys brings it back. */
		.query = "SELECT bf.shard_add($1, $2, '') FROM bf.clear($1)",
		.arguments = list_make1(bf_family_argument(map.family)),
	};

	check_not_being_loaded(&map, "bf.sharded_clear");
	bf_ask_shards_exclusively(&map, &request);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(bf_sharded_drop);
Datum
bf_sharded_drop(PG_FUNCTION_ARGS)
{
	/*
	 * Lock the table before asking the shards. Otherwise another session could hold the table and
	 * wait for a shard that we hold. Neither server would detect that deadlock.
	 */
	Oid table = bf_find_and_lock(bf_parse_name(bf_name_argument(fcinfo)), BF_TO_DROP);

	if (!OidIsValid(table))
		PG_RETURN_BOOL(false);

	BfShardMap map = bf_shard_map_open(table, BF_TO_DROP);

	check_not_being_loaded(&map, "bf.sharded_drop");
	bf_ask_shards_exclusively(&map, &(BfShardRequest){.query = "SELECT bf.drop($1)"});
	performDeletion(&(ObjectAddress){RelationRelationId, table, 0}, DROP_RESTRICT, 0);
	PG_RETURN_BOOL(true);
}

PG_FUNCTION_INFO_V1(bf_sharded_card);
Datum
bf_sharded_card(PG_FUNCTION_ARGS)
{
	BfShardMap map = bf_shard_map_of_call(fcinfo, BF_TO_READ);
	/* In some releases bf.card of a missing filter is 0, but bf.info is an error in all. */
	BfShardRequest request = {.query = "SELECT cardinality FROM bf.info($1)"};
	char **counts = bf_ask_shards(&map, &request);
	int64 keys = 0;

	for (int i = 0; i < map.count; i++)
		keys += DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(counts[i])));
	PG_RETURN_INT64(keys);
}

/* Returns a row for each shard. A shard replies with the text form of its bf.info(). */
static HeapTuple *
describe_shards(const BfShardMap *map, TupleDesc columns)
{
	char **descriptions = bf_ask_shards(map, &(BfShardRequest){.query = "SELECT bf.info($1)"});
	AttInMetadata *inputs = TupleDescGetAttInMetadata(columns);
	HeapTuple *rows = palloc(map->count * sizeof(HeapTuple));

	for (int i = 0; i < map->count; i++)
	{
		const BfShard *shard = &map->shards[i];
		char *row[] = {psprintf("%d", i + 1), bf_remote_server(shard->table)->servername,
					   shard->filter, descriptions[i]};

		rows[i] = BuildTupleFromCStrings(inputs, row);
	}
	return rows;
}

PG_FUNCTION_INFO_V1(bf_sharded_info);
Datum
bf_sharded_info(PG_FUNCTION_ARGS)
{
	if (SRF_IS_FIRSTCALL())
	{
		FuncCallContext *first = SRF_FIRSTCALL_INIT();
		MemoryContext caller = MemoryContextSwitchTo(first->multi_call_memory_ctx);
		BfShardMap map = bf_shard_map_of_call(fcinfo, BF_TO_READ);
		TupleDesc columns;

		get_call_result_type(fcinfo, NULL, &columns);
		first->user_fctx = describe_shards(&map, columns);
		first->max_calls = map.count;
		MemoryContextSwitchTo(caller);
	}

	FuncCallContext *call = SRF_PERCALL_SETUP();
	const HeapTuple *rows = call->user_fctx;
	uint64 index = call->call_cntr;

	if (index == call->max_calls)
		SRF_RETURN_DONE(call);
	SRF_RETURN_NEXT(call, HeapTupleGetDatum(rows[index]));
}
