/*
 * Creates, opens, describes, clears and drops a sharded filter.
 *
 * On the coordinator a sharded filter is a partitioned table, so that DROP, GRANT, renaming and
 * pg_dump work. Each partition is a foreign table on one server, and its partition bound is the
 * name of the filter on that server, such as public.blacklist_text_2_of_3.
 *
 * That name holds everything that routing depends on. If the list of shards is wrong, a request
 * therefore asks for a filter that does not exist, and gets an error instead of a wrong answer.
 */
#include "postgres.h"

#include "shard/functions/manage.h"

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
#include "keys/keys.h"
#include "miscadmin.h"
#include "named/functions/name.h"
#include "named/table/table_am.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "report.h"
#include "shard/fdw.h"
#include "shard/routing.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

static bool
is_listed_by_text(Relation relation)
{
	if (relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return false;

	PartitionKey key = RelationGetPartitionKey(relation);

	return key->strategy == PARTITION_STRATEGY_LIST && key->parttypid[0] == TEXTOID;
}

/* Fills in the map. Returns false unless the bounds name shards 1 to n of one filter, once each. */
static bool
read_shards(BfShardMap *map, PartitionDesc partitions)
{
	PartitionBoundInfo bounds = partitions->boundinfo;

	if (partitions->nparts == 0 || bounds->ndatums != partitions->nparts)
		return false;
	map->count = partitions->nparts;
	map->shards = palloc0(map->count * sizeof(BfShard));

	const char *first = TextDatumGetCString(bounds->datums[0][0]);
	BfShardId first_name = bf_parse_shard_name(first);

	for (int i = 0; i < map->count; i++)
	{
		char *filter = TextDatumGetCString(bounds->datums[i][0]);
		BfShardId name = bf_parse_shard_name(filter);

		if (name.count != map->count || name.stem_length != first_name.stem_length ||
			strncmp(filter, first, name.stem_length) != 0 ||
			map->shards[name.number - 1].filter != NULL)
			return false;
		map->shards[name.number - 1] = (BfShard){partitions->oids[bounds->indexes[i]], filter};
	}
	map->family = first_name.family;
	return true;
}

/*
 * A user can alter the partitions like any others, so every call checks them. The caller has locked
 * the table and checked the user's privilege.
 */
static BfShardMap
open_map(Oid table, BfPurpose purpose)
{
	Relation relation = relation_open(table, NoLock);
	const char *name = RelationGetRelationName(relation);
	BfShardMap map = {.table = table};

	if (!is_listed_by_text(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sharded filter", name),
				bf_is_filter(relation)
					? errhint("It is a named filter. Leave \"sharded_\" out of the call's name.")
					: 0);
	if (purpose != BF_TO_READ)
		PreventCommandIfReadOnly("a change to a sharded filter");
	if (purpose != BF_TO_RESERVE && purpose != BF_TO_DROP)
		bf_check_row_security(table, name);
	if (!read_shards(&map, RelationGetPartitionDesc(relation, true)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the partitions of \"%s\" are not the shards of one sharded filter", name),
				errdetail("The number of shards decides where a key is, so it cannot change."),
				errhint("Undo the change, or drop the table and call bf.sharded_attach."));
	relation_close(relation, NoLock);
	return map;
}

BfShardMap
bf_shard_map_of_call(FunctionCallInfo fcinfo, BfPurpose purpose)
{
	RangeVar *name = bf_parse_name(bf_name_argument(fcinfo));

	/* For a missing name, bf_find_and_lock() would advise making a filter that is not sharded. */
	AcceptInvalidationMessages();

	bool exists = OidIsValid(RangeVarGetRelid(name, NoLock, true));
	Oid table = exists ? bf_find_and_lock(name, purpose) : InvalidOid;

	if (OidIsValid(table))
		return open_map(table, purpose);
	bf_check_not_hidden(name);
	bf_check_schema_exists(name);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("sharded filter \"%s\" does not exist", name->relname),
			errhint("Create a sharded filter with bf.sharded_reserve. If its shards exist already, "
					"call bf.sharded_attach."));
}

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
	return open_map(get_relname_relid(name->relname, schema_oid), BF_TO_RESERVE);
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
		/* Adding no keys makes the new filter a shard, and gives it its family. */
		.expression = "SELECT bf.shard_add($1, $2, '') FROM bf.reserve($1, $3, $4, $5, $6, $7)",
		.family = map.family,
		.arguments =
			list_make5(psprintf("%.17g", PG_GETARG_FLOAT8(2)),
					   psprintf(INT64_FORMAT, shard_capacity(PG_GETARG_INT64(3), map.count)),
					   psprintf("%d", PG_GETARG_INT32(5)), psprintf("%d", PG_GETARG_BOOL(6)),
					   psprintf("%d", PG_GETARG_BOOL(7))),
		.access = BF_SHARD_CHANGE,
	};

	bf_ask_shards(&map, &request);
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

	bf_describe_shards(&map, "family");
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
		.expression = "SELECT bf.shard_add($1, $2, '') FROM bf.clear($1)",
		.family = map.family,
		.access = BF_SHARD_CHANGE,
	};

	check_not_being_loaded(&map, "bf.sharded_clear");
	bf_ask_shards(&map, &request);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(bf_sharded_drop);
Datum
bf_sharded_drop(PG_FUNCTION_ARGS)
{
	/* Lock the table first, or another session could hold it and wait for a shard that we hold. */
	Oid table = bf_find_and_lock(bf_parse_name(bf_name_argument(fcinfo)), BF_TO_DROP);

	if (!OidIsValid(table))
		PG_RETURN_BOOL(false);

	BfShardMap map = open_map(table, BF_TO_DROP);
	BfShardRequest request = {
		/* A shard may be missing, but the probe refuses another filter that has taken its name. */
		.expression = "CASE WHEN to_regclass($1::text) IS NULL THEN false"
					  " ELSE (SELECT bf.drop($1) FROM bf.shard_probe($1, $2, '')) END",
		.family = map.family,
		.access = BF_SHARD_CHANGE,
	};

	check_not_being_loaded(&map, "bf.sharded_drop");
	bf_ask_shards(&map, &request);
	performDeletion(&(ObjectAddress){RelationRelationId, table, 0}, DROP_RESTRICT, 0);
	PG_RETURN_BOOL(true);
}

PG_FUNCTION_INFO_V1(bf_sharded_card);
Datum
bf_sharded_card(PG_FUNCTION_ARGS)
{
	BfShardMap map = bf_shard_map_of_call(fcinfo, BF_TO_READ);
	char **counts = bf_describe_shards(&map, "(bf.info($1)).cardinality");
	int64 keys = 0;

	for (int i = 0; i < map.count; i++)
		keys += DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(counts[i])));
	PG_RETURN_INT64(keys);
}

/* A shard replies with the text form of its bf.info(). */
PG_FUNCTION_INFO_V1(bf_sharded_info);
Datum
bf_sharded_info(PG_FUNCTION_ARGS)
{
	if (SRF_IS_FIRSTCALL())
	{
		FuncCallContext *first = SRF_FIRSTCALL_INIT();
		MemoryContext caller = MemoryContextSwitchTo(first->multi_call_memory_ctx);
		BfShardMap map = bf_shard_map_of_call(fcinfo, BF_TO_READ);
		char **infos = bf_describe_shards(&map, "bf.info($1)");
		HeapTuple *rows = palloc(map.count * sizeof(HeapTuple));
		TupleDesc columns;

		get_call_result_type(fcinfo, NULL, &columns);
		first->attinmeta = TupleDescGetAttInMetadata(columns);
		for (int i = 0; i < map.count; i++)
		{
			const BfShard *shard = &map.shards[i];
			char *row[] = {psprintf("%d", i + 1), bf_remote_server(shard->table)->servername,
						   shard->filter, infos[i]};

			rows[i] = BuildTupleFromCStrings(first->attinmeta, row);
		}
		first->user_fctx = rows;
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
