/* Builds and parses the names of shards, and refuses keys that belong on another shard. */
#include "postgres.h"

#include "shard/routing.h"

#include "catalog/pg_class.h"
#include "common/string.h"
#include "formats/format.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

void
bf_check_shard_count(int count)
{
	if (count < 1 || count > BF_MAX_SHARDS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the number of shards must be from 1 to %d, not %d", BF_MAX_SHARDS, count));
}

/*
 * A row has two digits for the family of each field, as in _row0301. The names of those families
 * would be too long, and could not be told from a filter's own name.
 */
static char *
family_suffix(BfFamily family)
{
	char *suffix = psprintf("_%s", bf_family_name(bf_family_number(family)));

	for (char *space = strchr(suffix, ' '); space != NULL; space = strchr(space, ' '))
		*space = '_';
	for (int i = 0; i < bf_row_field_count(family); i++)
		suffix = psprintf("%s%02d", suffix, (int) bf_row_field(family, i));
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

/* Cuts "<separator><number>" off the end of the text. Returns the number, or 0 if it is absent. */
static int
cut_number(char *text, const char *separator)
{
	char *digits = strrchr(text, '_');
	char *end;

	if (digits == NULL)
		return 0;

	long number = strtol(++digits, &end, 10);
	bool is_plain = *digits >= '1' && *digits <= '9';
	bool ends_name = *end == '\0' || strcmp(end, "\"") == 0;

	*digits = '\0';
	if (!ends_name || !is_plain || number > BF_MAX_SHARDS || !pg_str_endswith(text, separator))
		return 0;
	*(digits - strlen(separator)) = '\0';
	return (int) number;
}

static BfFamily
family_of_stem(const char *stem)
{
	const char *last_word = strrchr(stem, '_');
	BfFamily row = BF_FAMILY_ROW;

	for (BfFamily family = BF_FAMILY_TEXT; family < BF_FAMILY_COUNT; family++)
		if (bf_family_suits(family, false) && pg_str_endswith(stem, family_suffix(family)))
			return family;
	if (last_word == NULL || strncmp(last_word, "_row", strlen("_row")) != 0)
		return BF_FAMILY_NONE;

	const char *digits = last_word + strlen("_row");
	size_t count = Min(strspn(digits, "0123456789") / 2, BF_MAX_ROW_FIELDS);

	for (; count > 0; count--, digits += 2)
		row = bf_row_append(row, (digits[0] - '0') * 10 + digits[1] - '0');

	/* Only the spelling that we would write counts. */
	return bf_family_suits(row, false) && strcmp(last_word, family_suffix(row)) == 0
			   ? row
			   : BF_FAMILY_NONE;
}

BfShardId
bf_parse_shard_name(const char *name)
{
	char *stem = pstrdup(name);
	int count = cut_number(stem, "_of_");
	int number = count > 0 ? cut_number(stem, "_") : 0;
	BfFamily family = number > 0 && number <= count ? family_of_stem(stem) : BF_FAMILY_NONE;
	BfShardId shard = {number, count, family, (int) strlen(stem)};

	pfree(stem);
	return family != BF_FAMILY_NONE ? shard : (BfShardId){0};
}

BfShardId
bf_shard_id(const BfNamed *named)
{
	const BfTraits *traits = &named->header.traits;

	/* Releases before 2.0 marked no headers, so of their filters only the name can tell. */
	if (traits->may_be_unmarked_shard)
		return bf_parse_shard_name(RelationGetRelationName(named->relation));
	return (BfShardId){traits->shard_number, traits->shard_count};
}

void
bf_check_key_belongs(const BfShardId *shard, BfBytes key)
{
	int number = bf_route(key, shard->count) + 1;

	if (number != shard->number)
		ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
				errmsg("a key belongs on shard %d of %d, but the filter is shard %d", number,
					   shard->count, shard->number),
				errdetail("A sharded filter would never find the key here."),
				errhint("Add keys with bf.sharded_madd, or add only those for which "
						"bf.shard_of(key, %d) = %d, with the key cast to the filter's type.",
						shard->count, shard->number));
}

void
bf_check_merge_target(const BfNamed *named, BfFamily family)
{
	BfShardId shard = bf_shard_id(named);

	if (bf_takes_a_share(&shard, family))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot merge into filter \"%s\", because it is a shard",
					   RelationGetRelationName(named->relation)),
				errdetail("A value does not show whether its keys belong on that shard."),
				errhint("Use bf.load with the keys for which bf.shard_of(key, %d) = %d.",
						shard.count, shard.number));
}

bool
bf_is_sharded_filter(Oid relation)
{
	static const char *const columns[] = {"shard", "reply"};

	for (size_t i = 0; i < lengthof(columns); i++)
		if (get_attnum(relation, columns[i]) == InvalidAttrNumber)
			return false;
	return get_rel_relkind(relation) == RELKIND_PARTITIONED_TABLE;
}
