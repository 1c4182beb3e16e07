/* bf.reserve, bf.create, bf.alter, bf.clear and bf.drop. */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "named/functions/open.h"
#include "keys/keys.h"
#include "named/generation.h"
#include "utils/acl.h"
#include "utils/rel.h"

/* Returns whether it created the filter, which it may leave undone only if `if_not_exists`. */
static bool
create_filter(const text *argument, const BfOptions *options, bool if_not_exists)
{
	RangeVar *name = bf_parse_name(argument);
	/* A filter later in the search path counts too, because an empty one must not hide its keys. */
	Relation existing = bf_open_or_reserve_name(name, BF_TO_RESERVE);

	if (existing != NULL && !if_not_exists)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("filter \"%s\" already exists", name->relname));
	if (existing == NULL)
	{
		bf_close_named(bf_create_filter(name, options));
		return true;
	}

	/* The lock keeps the filter for the caller's next calls, so only a role with rights gets it. */
	bool may_use = pg_class_aclcheck(RelationGetRelid(existing), GetUserId(),
									 ACL_SELECT | ACL_INSERT) == ACLCHECK_OK;

	relation_close(existing, may_use ? NoLock : bf_lock_mode(BF_TO_RESERVE));
	return false;
}

PG_FUNCTION_INFO_V1(bf_named_reserve);

Datum
bf_named_reserve(PG_FUNCTION_ARGS)
{
	static const char *const arguments[] = {"name",      "error_rate", "capacity",
											"expansion", "nonscaling", "unlogged"};

	for (size_t i = 0; i < lengthof(arguments); i++)
		bf_require_argument(fcinfo, i, arguments[i]);

	BfOptions options = {.error_rate = PG_GETARG_FLOAT8(1),
						 .capacity = PG_GETARG_INT64(2),
						 .expansion = PG_GETARG_INT32(3),
						 .nonscaling = PG_GETARG_BOOL(4),
						 .unlogged = PG_GETARG_BOOL(5),
						 .traits = bf_default_options.traits};

	create_filter(PG_GETARG_TEXT_PP(0), &options, false);
	PG_RETURN_VOID();
}

static void
set_ttl(BfOptions *options, const Interval *ttl)
{
	options->traits.ttl_months = ttl->month;
	options->traits.ttl_days = ttl->day;
	options->traits.ttl_time = ttl->time;
	if (bf_ttl_of(&options->traits) <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("ttl must be between 1 second and 1000 years"),
				errhint("For a filter that never forgets, leave it NULL."));
	if (options->nonscaling)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a filter with a ttl cannot be non-scaling"),
			errdetail("It keeps a layer for each part of its ttl, and needs more after a burst."));
}

PG_FUNCTION_INFO_V1(bf_named_create);

/* The SQL of release 1.1 names this function, and would silently ask it for a plain filter. */
Datum
bf_named_create(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("bf.create has changed, and this database has its earlier definition"),
			errhint("Run ALTER EXTENSION bloomfilter UPDATE."));
}

PG_FUNCTION_INFO_V1(bf_named_create_with_options);

Datum
bf_named_create_with_options(PG_FUNCTION_ARGS)
{
	/* The ttl and the key type may be NULL. */
	static const char *const required[] = {
		"name", "capacity",  "error_rate", "transactional", NULL,
		NULL,   "expansion", "nonscaling", "unlogged",      "if_not_exists"};

	for (size_t i = 0; i < lengthof(required); i++)
		if (required[i] != NULL)
			bf_require_argument(fcinfo, i, required[i]);

	BfOptions options = {.capacity = PG_GETARG_INT64(1),
						 .error_rate = PG_GETARG_FLOAT8(2),
						 .expansion = PG_GETARG_INT32(6),
						 .nonscaling = PG_GETARG_BOOL(7),
						 .unlogged = PG_GETARG_BOOL(8),
						 .traits.transactional = PG_GETARG_BOOL(3)};

	if (!PG_ARGISNULL(4))
		set_ttl(&options, PG_GETARG_INTERVAL_P(4));
	if (!PG_ARGISNULL(5))
		options.traits.declared_family = bf_family_of_type(PG_GETARG_OID(5));
	PG_RETURN_BOOL(create_filter(PG_GETARG_TEXT_PP(0), &options, PG_GETARG_BOOL(9)));
}

PG_FUNCTION_INFO_V1(bf_named_alter);

Datum
bf_named_alter(PG_FUNCTION_ARGS)
{
	const text *name = bf_name_argument(fcinfo);

	bf_require_argument(fcinfo, 1, "transactional");

	BfNamed *named = bf_open_existing(name, BF_TO_ALTER);

	bf_lock_writers(named, ExclusiveLock);

	BfTraits traits = named->header.traits;

	if (traits.transactional != PG_GETARG_BOOL(1))
	{
		traits.transactional = PG_GETARG_BOOL(1);
		bf_generation_begin(named, NULL);
		bf_record_traits(named, traits);
		bf_generation_finish(named, NULL);
	}
	bf_close_named(named);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(bf_named_clear);

Datum
bf_named_clear(PG_FUNCTION_ARGS)
{
	bf_clear_filter(bf_open_relation(bf_parse_name(bf_name_argument(fcinfo)), BF_TO_CLEAR));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(bf_named_drop);

Datum
bf_named_drop(PG_FUNCTION_ARGS)
{
	Relation relation = bf_open_relation(bf_parse_name(bf_name_argument(fcinfo)), BF_TO_DROP);

	if (relation == NULL)
		PG_RETURN_BOOL(false);
	bf_drop_filter(relation);
	PG_RETURN_BOOL(true);
}
