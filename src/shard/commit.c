/*
 * postgres_fdw commits on one server after another, and the local transaction commits last. If any
 * of those steps fails, the earlier ones stay done, and a second try finds its keys already added.
 * So the failures that can be known beforehand are raised here, before the first step: a shard that
 * was lost at any time since we changed it, and a conflict between serializable transactions.
 */
#include "postgres.h"

#include "shard/commit.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "shard/fdw.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

/* The foreign tables of the shards that this transaction has changed. */
static List *changed_tables = NIL;

static void
name_server_in_error(void *name)
{
	errcontext("checking server \"%s\" before the commit", (const char *) name);
}

static void
check_connection(Oid table)
{
	/* The transaction may have dropped the filter, or rolled back its creation. */
	if (get_rel_relkind(table) != RELKIND_FOREIGN_TABLE)
		return;

	ErrorContextCallback context = {error_context_stack, name_server_in_error,
									bf_remote_server(table)->servername};

	error_context_stack = &context;
	PushActiveSnapshot(GetTransactionSnapshot());
	bf_remote_ping(table);
	PopActiveSnapshot();
	error_context_stack = context.previous;
}

static void
check_before_commit(XactEvent event, void *unused)
{
	List *tables = changed_tables;

	changed_tables = NIL;
	if (event != XACT_EVENT_PRE_COMMIT || tables == NIL)
		return;

	/* A single shard needs no check, because its own commit is the first step. */
	for (int i = 0; list_length(tables) > 1 && i < list_length(tables); i++)
		check_connection(list_nth_oid(tables, i));

	/* PostgreSQL calls this too, but only after the shards have committed. */
	PreCommit_CheckForSerializationFailure();
}

void
bf_check_shard_at_commit(Oid table)
{
	static bool is_registered = false;
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	/* The newest callback runs first, and postgres_fdw registered its own when it connected. */
	if (!is_registered)
		RegisterXactCallback(check_before_commit, NULL);
	is_registered = true;
	changed_tables = list_append_unique_oid(changed_tables, table);
	MemoryContextSwitchTo(caller);
}
