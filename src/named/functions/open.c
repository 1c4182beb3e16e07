#include "postgres.h"

#include "named/functions/open.h"

#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "commands/tablecmds.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "compat.h"
#include "keys_index/open.h"
#include "shard/routing.h"
#include "named/table/table_am.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "catalog/pg_authid_d.h"
#include "keys_index/insert.h"
#include "access/htup_details.h"
#include "catalog/catalog.h"
#include "commands/defrem.h"
#include "named/table/usable.h"
#include "keys_index/options.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

/* A name is locked by an advisory lock of this class. Users' advisory locks have class 1 or 2. */
#define NAME_LOCK_CLASS 0x4246

static const struct
{
	LOCKMODE lock;
	AclMode privilege;
	const char *command;       /* for the error in a read-only transaction */
	const char *sharded_calls; /* what to use instead on a sharded filter */
	const char *index_hint;    /* and on an index */
} purposes[] = {
	[BF_TO_READ] = {AccessShareLock, ACL_SELECT, NULL,
					"bf.sharded_exists, bf.sharded_mexists, bf.sharded_card or bf.sharded_info"},
	[BF_TO_ADD] = {RowExclusiveLock, ACL_INSERT, "an add to a named filter",
				   "bf.sharded_add, bf.sharded_madd or bf.sharded_load",
				   "Insert rows into the table."},
	[BF_TO_RELOAD] = {RowExclusiveLock, ACL_TRUNCATE, "bf.reload",
					  "bf.sharded_clear and bf.sharded_load", "Use VACUUM or REINDEX."},
	[BF_TO_ALTER] = {RowExclusiveLock, ACL_NO_RIGHTS, "bf.alter", "bf.alter on each shard",
					 "It always follows the table's transactions."},
	[BF_TO_CLEAR] = {AccessExclusiveLock, ACL_TRUNCATE, "bf.clear", "bf.sharded_clear",
					 "Delete rows from the table, and then use REINDEX."},
	[BF_TO_RESERVE] = {AccessShareLock, ACL_NO_RIGHTS, "bf.reserve", "another name",
					   "Use another name, or ALTER INDEX and then REINDEX."},
	[BF_TO_DROP] = {AccessExclusiveLock, ACL_NO_RIGHTS, "bf.drop", "bf.sharded_drop",
					"Use DROP INDEX."},
};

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

/*
 * An add creates a missing filter, as in Redis. That would lose keys if the filter exists but this
 * session cannot see it, so this raises if there is reason to think so.
 */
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

static void
refuse_missing(const RangeVar *name, BfPurpose purpose)
{
	const char *quoted = quote_qualified_identifier(name->schemaname, name->relname);

	ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("filter \"%s\" does not exist", whole_name(name)),
			purpose == BF_TO_ADD && strict_names
				? errhint("While bloomfilter.strict_names is on, a filter must be reserved before "
						  "it is used.")
				: errhint("The view bf.filters lists the filters. To start with an empty one, call "
						  "bf.create(%s, 1000000).",
						  quote_literal_cstr(quoted)));
}

LOCKMODE
bf_lock_mode(BfPurpose purpose)
{
	return purposes[purpose].lock;
}

static void
check_privilege(Oid relation, AclMode privilege)
{
	bool is_missing = false;

	if (pg_class_aclcheck_ext(relation, GetUserId(), privilege, &is_missing) == ACLCHECK_OK)
		return;

	/* The relation is not locked yet, so it may have been dropped. */
	const char *name = get_rel_name(relation);

	if (name != NULL && !is_missing)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relation)), name);
}

/* Runs before the lock is requested, so that nobody can queue for a filter that is not theirs. */
static void
before_locking(const RangeVar *name, Oid relation, Oid previous, void *argument)
{
	BfPurpose purpose = *(BfPurpose *) argument;

	if (!OidIsValid(relation))
		return;

	Oid indexed_table = bf_table_of_keys_index(relation);

	if (OidIsValid(indexed_table) && purpose != BF_TO_READ)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("filter \"%s\" is an index, and changes only with its table", name->relname),
				errhint("%s", purposes[purpose].index_hint));
	if (OidIsValid(indexed_table))
	{
		check_privilege(indexed_table, ACL_SELECT);
		LockRelationOid(indexed_table, AccessShareLock);
	}
	else if (purpose == BF_TO_DROP || purpose == BF_TO_ALTER)
		RangeVarCallbackOwnsRelation(name, relation, previous, NULL);
	else if (purposes[purpose].privilege != ACL_NO_RIGHTS)
		check_privilege(relation, purposes[purpose].privilege);
	if (purpose == BF_TO_RELOAD)
		check_privilege(relation, ACL_INSERT);
}

Oid
bf_find_and_lock(const RangeVar *name, BfPurpose purpose)
{
	if (purposes[purpose].command != NULL && RecoveryInProgress())
		PreventCommandIfReadOnly(purposes[purpose].command);

	/*
	 * GRANT and REVOKE take no lock that would stop us, and asking for a lock that we already hold
	 * reads no news of other sessions' commits. So read it here, as relation_openrv() does.
	 */
	AcceptInvalidationMessages();

	Oid id = RangeVarGetRelidExtended(name, purposes[purpose].lock, RVR_MISSING_OK, before_locking,
									  &purpose);

	if (!OidIsValid(id) && purpose != BF_TO_RESERVE)
	{
		bf_check_not_hidden(name);
		bf_check_schema_exists(name);
		if (purpose == BF_TO_ADD ? strict_names : purpose != BF_TO_DROP)
			refuse_missing(name, purpose);
	}
	return id;
}

void
bf_check_schema_exists(const RangeVar *name)
{
	if (name->schemaname != NULL && strcmp(name->schemaname, "pg_temp") != 0)
		LookupExplicitNamespace(name->schemaname, false);
}

/* `id` is what bf_find_and_lock() gave. */
static Relation
open_found(const RangeVar *name, Oid id, BfPurpose purpose)
{
	const char *command = purposes[purpose].command;

	if (!OidIsValid(id))
	{
		if (command != NULL)
			PreventCommandIfReadOnly(command);
		return NULL;
	}

	Relation relation = relation_open(id, NoLock);

	if (!bf_is_filter(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a named filter", name->relname),
				bf_is_sharded_filter(id)
					? errhint("It is a sharded filter. Use %s.", purposes[purpose].sharded_calls)
					: 0);
	if (command != NULL && !(purpose == BF_TO_ADD && relation->rd_islocaltemp))
		PreventCommandIfReadOnly(command);
	if (purpose != BF_TO_RESERVE && purpose != BF_TO_DROP)
	{
		bf_check_usable(relation);
		bf_check_row_security(id, name->relname);
	}
	if (purpose == BF_TO_ADD || purpose == BF_TO_RELOAD)
		bf_warn_if_published(relation);
	return relation;
}

Relation
bf_open_relation(const RangeVar *name, BfPurpose purpose)
{
	return open_found(name, bf_find_and_lock(name, purpose), purpose);
}

Relation
bf_open_or_reserve_name(RangeVar *name, BfPurpose purpose)
{
	Relation relation = bf_open_relation(name, purpose);

	if (relation != NULL)
		return relation;

	Oid schema = RangeVarGetAndCheckCreationNamespace(copyObject(name), NoLock, NULL);
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, schema,
						 hash_bytes((const unsigned char *) name->relname, strlen(name->relname)),
						 NAME_LOCK_CLASS);
	LockAcquire(&tag, ExclusiveLock, false, false);
	relation = bf_open_relation(name, purpose);
	if (relation != NULL)
		LockRelease(&tag, ExclusiveLock, false);
	return relation;
}

BfNamed *
bf_open_named(const text *name, BfPurpose purpose, const BfOptions *options)
{
	RangeVar *parsed = bf_parse_name(name);
	Relation relation = options != NULL ? bf_open_or_reserve_name(parsed, purpose)
										: bf_open_relation(parsed, purpose);

	if (relation == NULL)
		return options != NULL ? bf_create_filter(parsed, options) : NULL;

	BfNamed *named = bf_named_handle(relation);

	bf_header_refresh(named);
	return named;
}

BfNamed *
bf_open_existing(const text *name, BfPurpose purpose)
{
	BfNamed *named = bf_open_named(name, purpose, NULL);

	if (named == NULL)
		refuse_missing(bf_parse_name(name), purpose);
	return named;
}

BfParts *
bf_single_part(BfNamed *named)
{
	Oid id = RelationGetRelid(named->relation);
	BfParts *parts = palloc(sizeof(BfParts));

	*parts = (BfParts){.count = 1, .each = palloc(sizeof(BfPart)), .locked = list_make1_oid(id)};
	parts->each[0] = (BfPart){id, named};
	return parts;
}

static BfParts *
find_parts(const RangeVar *name)
{
	for (;;)
	{
		Oid id = bf_find_and_lock(name, BF_TO_READ);
		Oid indexed_table = bf_table_of_keys_index(id);

		if (!OidIsValid(indexed_table))
			return bf_single_part(bf_named_handle(open_found(name, id, BF_TO_READ)));

		BfParts *parts = palloc(sizeof(BfParts));

		bf_check_row_security(indexed_table, name->relname);
		if (bf_open_index(id, name->relname, ERROR, parts) == BF_INDEX_OPENED)
			return parts;
		CHECK_FOR_INTERRUPTS();
	}
}

BfParts *
bf_open_parts(const text *name)
{
	BfParts *parts = find_parts(bf_parse_name(name));

	for (int i = 0; i < parts->count; i++)
		bf_header_refresh(parts->each[i].named);
	return parts;
}

void
bf_close_named(BfNamed *named)
{
	RelationClose(named->relation);
	named->relation = NULL;
}

void
bf_release_parts(BfParts *parts)
{
	ListCell *cell;

	bf_close_parts(parts);
	foreach (cell, parts->locked)
		UnlockRelationOid(lfirst_oid(cell), AccessShareLock);
}

static bool
may_read(Oid table)
{
	bool is_missing = false;

	return pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK &&
		   check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

static bool
try_lock(BfParts *parts, Oid relation)
{
	if (!ConditionalLockRelationOid(relation, AccessShareLock))
		return false;
	parts->locked = lappend_oid(parts->locked, relation);
	return get_rel_name(relation) != NULL;
}

static bool
try_open_table(Oid id, BfParts *parts)
{
	Relation relation = relation_open(id, NoLock);

	*parts = *bf_single_part(bf_named_handle(relation));
	return bf_is_filter(relation) && bf_storage_is_reachable(relation) &&
		   !bf_is_citus_table(relation);
}

BfParts *
bf_try_open(Oid id, bool for_monitor)
{
	Oid table = bf_table_of_keys_index(id);
	BfParts *parts = palloc0(sizeof(BfParts));
	bool is_open = (for_monitor && has_privs_of_role(GetUserId(), ROLE_PG_MONITOR)) ||
				   may_read(OidIsValid(table) ? table : id);
	BfError error;

	if (OidIsValid(table))
		is_open = is_open && try_lock(parts, table) && try_lock(parts, id) &&
				  bf_open_index(id, get_rel_name(id), DEBUG1, parts) == BF_INDEX_OPENED;
	else
		is_open = is_open && try_lock(parts, id) && try_open_table(id, parts);
	if (is_open && parts->is_index)
		bf_flush_deferred_keys();
	for (int i = 0; is_open && i < parts->count; i++)
		is_open = bf_header_try_read(parts->each[i].named, &error) &&
				  parts->each[i].named->header.status == BF_STATUS_READY;
	if (is_open)
		return parts;
	bf_release_parts(parts);
	return NULL;
}
