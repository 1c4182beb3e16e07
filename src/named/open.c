#include "postgres.h"

#include "named/open.h"

#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_publication.h"
#include "commands/tablecmds.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "named/compat.h"
#include "named/table_am.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/syscache.h"

/* Sets the locks on names apart from users' advisory locks, whose last field is 1 or 2. */
#define NAME_LOCK_CLASS 0x4246

static const struct
{
	LOCKMODE lock;
	AclMode privilege;
	const char *command; /* for the error in a read-only transaction */
} purposes[] = {
	[BF_TO_READ] = {AccessShareLock, ACL_SELECT, NULL},
	[BF_TO_ADD] = {RowExclusiveLock, ACL_INSERT, "an add to a named filter"},
	[BF_TO_CLEAR] = {AccessExclusiveLock, ACL_TRUNCATE, "bf.clear"},
	[BF_TO_RESERVE] = {AccessShareLock, ACL_NO_RIGHTS, "bf.reserve"},
	[BF_TO_DROP] = {AccessExclusiveLock, ACL_NO_RIGHTS, "bf.drop"},
};

LOCKMODE
bf_lock_mode(BfPurpose purpose)
{
	return purposes[purpose].lock;
}

/* Runs before the lock is requested, so that nobody can queue for a filter that is not theirs. */
static void
check_privilege(const RangeVar *name, Oid relation, Oid previous, void *argument)
{
	BfPurpose purpose = *(BfPurpose *) argument;
	bool is_missing = false;

	if (OidIsValid(relation) && purpose == BF_TO_DROP)
		RangeVarCallbackOwnsRelation(name, relation, previous, NULL);
	if (!OidIsValid(relation) || purposes[purpose].privilege == ACL_NO_RIGHTS)
		return;
	if (pg_class_aclcheck_ext(relation, GetUserId(), purposes[purpose].privilege, &is_missing) !=
			ACLCHECK_OK &&
		!is_missing)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relation)),
					   name->relname);
}

bool
bf_storage_is_reachable(Relation relation)
{
	return !RELATION_IS_OTHER_TEMP(relation) &&
		   (RelationIsPermanent(relation) || !RecoveryInProgress());
}

bool
bf_has_row_security(Relation relation)
{
	return relation->rd_rel->relrowsecurity &&
		   check_enable_rls(RelationGetRelid(relation), InvalidOid, true) == RLS_ENABLED;
}

static bool
is_subscribed(Relation relation)
{
	CatCList *subscriptions =
		SearchSysCacheList1(SUBSCRIPTIONRELMAP, ObjectIdGetDatum(RelationGetRelid(relation)));
	bool found = subscriptions->n_members > 0;

	ReleaseSysCacheList(subscriptions);
	return found;
}

static void
check_usable(Relation relation)
{
	const char *name = RelationGetRelationName(relation);

	bf_check_columns(relation);
	if (!bf_storage_is_reachable(relation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				RecoveryInProgress()
					? errmsg("cannot use unlogged or temporary filter \"%s\" on a standby", name)
					: errmsg("cannot use another session's temporary filter \"%s\"", name));
	if (bf_has_row_security(relation))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot use filter \"%s\" under row-level security", name),
				errdetail("Policies cannot be applied to its keys."));
	if (is_subscribed(relation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use filter \"%s\" while it is in a subscription", name),
				errdetail("Logical replication does not carry adds, so it would miss keys."),
				errhint("Take it out of the publication, and refresh the subscription."));
}

static bool
is_published(Relation relation)
{
#if PG_VERSION_NUM < 150000
	return GetRelationPublicationActions(relation)->pubinsert;
#else
	PublicationDesc description;

	RelationBuildPublicationDesc(relation, &description);
	return description.pubactions.pubinsert;
#endif
}

/* Once for each session and filter. */
static void
warn_if_published(Relation relation)
{
	static List *warned = NIL;

	if (!XLogLogicalInfoActive() || !is_published(relation) ||
		list_member_oid(warned, RelationGetRelid(relation)))
		return;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	warned = lappend_oid(warned, RelationGetRelid(relation));
	MemoryContextSwitchTo(caller);
	ereport(WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("filter \"%s\" is in a publication, but logical replication does not carry adds",
				   RelationGetRelationName(relation)),
			errhint("Leave it out of the publication, or use a physical standby."));
}

Relation
bf_open_relation(const RangeVar *name, BfPurpose purpose)
{
	const char *command = purposes[purpose].command;

	if (command != NULL && RecoveryInProgress())
		PreventCommandIfReadOnly(command);

	Oid id = RangeVarGetRelidExtended(name, purposes[purpose].lock, RVR_MISSING_OK, check_privilege,
									  &purpose);

	if (!OidIsValid(id))
	{
		if (name->schemaname != NULL && strcmp(name->schemaname, "pg_temp") != 0)
			LookupExplicitNamespace(name->schemaname, false);
		if (command != NULL)
			PreventCommandIfReadOnly(command);
		return NULL;
	}

	Relation relation = relation_open(id, NoLock);

	if (!bf_is_filter(relation))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a named filter", name->relname));
	if (command != NULL && !(purpose == BF_TO_ADD && relation->rd_islocaltemp))
		PreventCommandIfReadOnly(command);
	if (purpose != BF_TO_RESERVE && purpose != BF_TO_DROP)
		check_usable(relation);
	if (purpose == BF_TO_ADD)
		warn_if_published(relation);
	return relation;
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
	AcceptInvalidationMessages();
	relation = bf_open_relation(name, purpose);
	if (relation != NULL)
		LockRelease(&tag, ExclusiveLock, false);
	return relation;
}

BfNamed *
bf_open(const text *name, BfPurpose purpose, const BfOptions *options)
{
	RangeVar *parsed = bf_parse_name(name);
	Relation relation = options != NULL ? bf_open_or_reserve_name(parsed, purpose)
										: bf_open_relation(parsed, purpose);

	if (relation == NULL)
		return options != NULL ? bf_create_named(parsed, options) : NULL;

	BfNamed *named = bf_named_create(relation);

	bf_header_refresh(named);
	return named;
}

BfNamed *
bf_open_existing(const text *name, BfPurpose purpose)
{
	BfNamed *named = bf_open(name, purpose, NULL);

	if (named == NULL)
		bf_refuse_missing(name);
	return named;
}

void
bf_refuse_missing(const text *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("filter \"%s\" does not exist", text_to_cstring(name)));
}

void
bf_close(BfNamed *named)
{
	RelationClose(named->relation);
	named->relation = NULL;
}
