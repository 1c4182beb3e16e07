/*
 * Reads a sharded filter's list of shards from its partitions. A user can alter those like any
 * others, so they are checked on every call.
 */
#include "postgres.h"

#include "shard/map.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "named/functions/open.h"
#include "named/functions/name.h"
#include "named/functions/shard_name.h"
#include "named/table/table_am.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/partcache.h"
#include "utils/rel.h"

void
bf_check_shard_count(int count)
{
	if (count < 1 || count > BF_MAX_SHARDS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the number of shards must be from 1 to %d, not %d", BF_MAX_SHARDS, count));
}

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
	BfShardName first_name = bf_parse_shard_name(first);

	for (int i = 0; i < map->count; i++)
	{
		char *filter = TextDatumGetCString(bounds->datums[i][0]);
		BfShardName name = bf_parse_shard_name(filter);

		if (name.count != map->count || name.stem_length != first_name.stem_length ||
			strncmp(filter, first, name.stem_length) != 0 ||
			map->shards[name.number - 1].filter != NULL)
			return false;
		map->shards[name.number - 1] = (BfShard){partitions->oids[bounds->indexes[i]], filter};
	}
	map->family = first_name.family;
	return true;
}

BfShardMap
bf_shard_map_open(Oid table, BfPurpose purpose)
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
		return bf_shard_map_open(table, purpose);
	bf_check_not_hidden(name);
	bf_check_schema_exists(name);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("sharded filter \"%s\" does not exist", name->relname),
			errhint("Create a sharded filter with bf.sharded_reserve. If its shards exist already, "
					"call bf.sharded_attach."));
}
