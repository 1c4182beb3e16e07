#include "postgres.h"

#include "named/table/usable.h"

#include "access/xlog.h"
#include "catalog/pg_publication.h"
#include "named/table/citus.h"
#include "named/table/table_am.h"
#include "utils/catcache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/syscache.h"

bool
bf_storage_is_reachable(Relation relation)
{
	return !RELATION_IS_OTHER_TEMP(relation) &&
		   (RelationIsPermanent(relation) || !RecoveryInProgress());
}

void
bf_report_unreachable(int elevel, const char *name)
{
	ereport(elevel, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			RecoveryInProgress()
				? errmsg("cannot use unlogged or temporary filter \"%s\" on a standby", name)
				: errmsg("cannot use another session's temporary filter \"%s\"", name));
}

void
bf_check_table_row_security(Oid table, const char *name)
{
	if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot use filter \"%s\" under row-level security", name),
				errdetail("Policies cannot be applied to its keys."));
}

void
bf_check_row_security(Relation relation)
{
	if (relation->rd_rel->relrowsecurity)
		bf_check_table_row_security(RelationGetRelid(relation), RelationGetRelationName(relation));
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

void
bf_check_usable(Relation relation)
{
	const char *name = RelationGetRelationName(relation);

	bf_check_columns(relation);
	if (!bf_storage_is_reachable(relation))
		bf_report_unreachable(ERROR, name);
	bf_check_row_security(relation);
	bf_check_not_citus_table(relation);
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

void
bf_warn_if_published(Relation relation)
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
