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
#include "named/functions/missing.h"
#include "named/functions/shard_name.h"
#include "named/table/table_am.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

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
	[BF_TO_CLEAR] = {AccessExclusiveLock, ACL_TRUNCATE, "bf.clear", "bf.sharded_clear",
					 "Delete rows from the table, and then use REINDEX."},
	[BF_TO_RESERVE] = {AccessShareLock, ACL_NO_RIGHTS, "bf.reserve", "another name",
					   "Use another name, or ALTER INDEX and then REINDEX."},
	[BF_TO_DROP] = {AccessExclusiveLock, ACL_NO_RIGHTS, "bf.drop", "bf.sharded_drop",
					"Use DROP INDEX."},
};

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
	else if (purpose == BF_TO_DROP)
		RangeVarCallbackOwnsRelation(name, relation, previous, NULL);
	else if (purposes[purpose].privilege != ACL_NO_RIGHTS)
		check_privilege(relation, purposes[purpose].privilege);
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
		if (purpose == BF_TO_ADD)
			bf_check_strict_names(name);
		else if (purpose != BF_TO_DROP)
			bf_refuse_missing_name(name);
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
		bf_check_usable(relation);
	if (purpose == BF_TO_ADD)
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
		bf_refuse_missing(name);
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

		bf_check_table_row_security(indexed_table, name->relname);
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
bf_refuse_missing(const text *name)
{
	bf_refuse_missing_name(bf_parse_name(name));
}

void
bf_close_named(BfNamed *named)
{
	RelationClose(named->relation);
	named->relation = NULL;
}
