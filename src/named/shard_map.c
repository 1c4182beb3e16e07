/* Reads a sharded filter's list of shards from its partitions. */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "miscadmin.h"
#include "named/name.h"
#include "named/shard.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/partcache.h"
#include "utils/rel.h"

void
bf_check_shard_count(int count)
{
	if (count < 1 || count > BF_MAX_SHARDS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the number of shards must be from 1 to %d, not %d", BF_MAX_SHARDS, count));
}

static char *
family_suffix(BfFamily family)
{
	char *suffix = psprintf("_%s", bf_family_name(family));

	for (char *space = strchr(suffix, ' '); space != NULL; space = strchr(space, ' '))
		*space = '_';
	return suffix;
}

char *
bf_shard_filter_name(const char *name, BfFamily family, int index, int count)
{
	char *filter = psprintf("%s%s_%d_of_%d", name, family_suffix(family), index + 1, count);

	if (strlen(filter) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("name \"%s\" is too long for a sharded filter", name),
				errdetail("A shard's filter would be \"%s\", and a name is at most %d bytes.",
						  filter, NAMEDATALEN - 1));
	return filter;
}

/* Cuts "<separator><number>" off the end of the text. Gives 0 if that is not there. */
static int
cut_number(char *text, const char *separator)
{
	char *digits = strrchr(text, '_');
	char *end;

	if (digits == NULL)
		return 0;

	long number = strtol(++digits, &end, 10);
	bool ends_name = *end == '\0' || strcmp(end, "\"") == 0;

	*digits = '\0';
	if (!ends_name || number < 1 || number > BF_MAX_SHARDS || !pg_str_endswith(text, separator))
		return 0;
	*(digits - strlen(separator)) = '\0';
	return (int) number;
}

static BfFamily
family_of_stem(const char *stem)
{
	for (BfFamily family = BF_FAMILY_TEXT; family <= BF_LAST_SHARDED_FAMILY; family++)
		if (pg_str_endswith(stem, family_suffix(family)))
			return family;
	return BF_FAMILY_NONE;
}

static bool
is_listed_by_text(Relation relation)
{
	if (relation->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return false;

	PartitionKey key = RelationGetPartitionKey(relation);

	return key->strategy == PARTITION_STRATEGY_LIST && key->parttypid[0] == TEXTOID;
}

/* False unless the bounds name shards 1 to n of one filter, each once. */
static bool
read_shards(BfShardMap *map, PartitionDesc partitions)
{
	PartitionBoundInfo bounds = partitions->boundinfo;
	char *first_stem = NULL;

	if (partitions->nparts == 0 || bounds->ndatums != partitions->nparts)
		return false;
	map->count = partitions->nparts;
	map->shards = palloc0(map->count * sizeof(BfShard));

	for (int i = 0; i < map->count; i++)
	{
		char *filter = TextDatumGetCString(bounds->datums[i][0]);
		char *stem = pstrdup(filter);
		int count = cut_number(stem, "_of_");
		int number = cut_number(stem, "_");

		if (first_stem == NULL)
			first_stem = stem;
		if (count != map->count || number < 1 || number > count || strcmp(stem, first_stem) != 0 ||
			map->shards[number - 1].filter != NULL)
			return false;
		map->shards[number - 1] = (BfShard){partitions->oids[bounds->indexes[i]], filter};
	}
	map->family = family_of_stem(first_stem);
	return map->family != BF_FAMILY_NONE;
}

BfShardMap
bf_shard_map_open(Oid table, AclMode privilege)
{
	Relation relation = relation_open(table, AccessShareLock);
	const char *name = RelationGetRelationName(relation);
	BfShardMap map = {.table = table, .owner = relation->rd_rel->relowner};

	if (!is_listed_by_text(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sharded filter", name));
	if (privilege == ACL_NO_RIGHTS && !has_privs_of_role(GetUserId(), map.owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, name);
	if (privilege != ACL_NO_RIGHTS &&
		pg_class_aclcheck(table, GetUserId(), privilege) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, name);
	if (!read_shards(&map, RelationGetPartitionDesc(relation, true)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the partitions of \"%s\" are not the shards of one sharded filter", name),
				errdetail("The number of shards decides where a key is, so it cannot change."),
				errhint("Undo the change, or drop the table and call bf.sharded_attach."));
	relation_close(relation, NoLock);
	return map;
}

BfShardMap
bf_shard_map_of_call(FunctionCallInfo fcinfo, AclMode privilege)
{
	RangeVar *name = bf_parse_name(bf_name_argument(fcinfo));

	return bf_shard_map_open(RangeVarGetRelid(name, AccessShareLock, false), privilege);
}
