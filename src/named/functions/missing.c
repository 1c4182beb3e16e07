#include "postgres.h"

#include "named/functions/missing.h"

#include "access/htup_details.h"
#include "catalog/catalog.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "compat.h"
#include "named/table/citus.h"
#include "keys_index/options.h"
#include "named/functions/shard_name.h"
#include "named/table/table_am.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

static bool strict_names = false;

void
bf_define_strict_names_setting(void)
{
	DefineCustomBoolVariable("bloomfilter.strict_names",
							 "Makes an add to a missing named filter an error.",
							 "Otherwise the add creates the filter.", &strict_names, strict_names,
							 PGC_USERSET, 0, NULL, NULL, NULL);
}

/* Takes no lock, because the caller has no rights on the relation. */
static bool
schema_has_filter(Oid schema, const char *name)
{
	HeapTuple row = SearchSysCache2(RELNAMENSP, CStringGetDatum(name), ObjectIdGetDatum(schema));

	if (!HeapTupleIsValid(row))
		return false;

	Form_pg_class relation = (Form_pg_class) GETSTRUCT(row);
	bool is_filter = relation->relam == get_table_am_oid(BF_ACCESS_METHOD, false) ||
					 bf_is_keys_method(relation->relam) || bf_is_sharded_filter(relation->oid);

	ReleaseSysCache(row);
	return is_filter;
}

/*
 * PostgreSQL silently leaves the schemas that a role may not use out of its effective path, so
 * this reads the setting itself.
 */
static void
check_forbidden_schemas(const char *name)
{
	List *schemas;
	ListCell *cell;

	if (!SplitIdentifierString(pstrdup(namespace_search_path), ',', &schemas))
		elog(ERROR, "invalid list syntax in search_path");
	foreach (cell, schemas)
	{
		const char *schema = lfirst(cell);

		if (strcmp(schema, "$user") == 0)
			schema = GetUserNameFromId(GetUserId(), false);
		/* The lookup raises the usual permission error if the role lacks USAGE. */
		if (schema_has_filter(get_namespace_oid(schema, true), name))
			LookupExplicitNamespace(schema, true);
	}
}

/* fetch_search_path() would create the temporary schema, which a standby cannot do. */
static bool
path_has_user_schema(void)
{
	ListCell *cell;

	foreach (cell, GetSearchPathMatcher(CurrentMemoryContext)->schemas)
	{
		Oid schema = lfirst_oid(cell);

		if (!IsCatalogNamespace(schema) && !IsToastNamespace(schema) &&
			!isAnyTempNamespace(schema) && schema != get_namespace_oid("information_schema", true))
			return true;
	}
	return false;
}

static const char *
whole_name(const RangeVar *name)
{
	return name->schemaname != NULL ? psprintf("%s.%s", name->schemaname, name->relname)
									: name->relname;
}

void
bf_check_not_hidden(const RangeVar *name)
{
	bool uses_path = name->schemaname == NULL;

	if (uses_path)
		check_forbidden_schemas(name->relname);
	if (bf_is_citus_worker())
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("filter \"%s\" does not exist on this Citus worker", whole_name(name)),
				errdetail("A named filter is only on the node where it was created."),
				errhint("Probe a copy with bf_contains((SELECT bf.get(%s)), key). Add keys with "
						"bf.load.",
						quote_literal_cstr(
							quote_qualified_identifier(name->schemaname, name->relname))));
	if (uses_path && !path_has_user_schema())
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("filter \"%s\" does not exist in the search path", name->relname),
				errdetail("The path holds only system and temporary schemas, as it does in a "
						  "restore, in a maintenance command and through postgres_fdw."),
				errhint("Put the filter's schema in its name, as in %s.",
						quote_literal_cstr(quote_qualified_identifier("public", name->relname))));
}

void
bf_check_strict_names(const RangeVar *name)
{
	if (strict_names)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("filter \"%s\" does not exist", whole_name(name)),
				errhint("While bloomfilter.strict_names is on, a filter must be reserved before "
						"it is used."));
}

void
bf_refuse_missing_name(const RangeVar *name)
{
	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		errmsg("filter \"%s\" does not exist", whole_name(name)),
		errhint("The view bf.filters lists the filters. To start with an empty one, call "
				"bf.create(%s, 1000000).",
				quote_literal_cstr(quote_qualified_identifier(name->schemaname, name->relname))));
}
