/*
 * postgres_fdw has no function that runs a given query, and no SQL statement makes it call a
 * volatile function on several servers at once. But its executor callbacks send whatever query
 * their plan node holds. So we build that node ourselves, as its planner would have, and run it.
 *
 * This also means that no trigger, rule or constraint of the foreign table ever runs, and that
 * nothing is parsed or planned on the coordinator.
 *
 * There are two kinds of node, because neither can do the other's work. A scan lets the server work
 * while we go on, but its cursor doubles the time of a call with one key. An UPDATE needs no
 * cursor, but waits for the reply.
 *
 * The price is that we must know what postgres_fdw keeps in a node's fdw_private. Its source lists
 * that in FdwScanPrivateIndex and FdwDirectModifyPrivateIndex, which only a new major version can
 * change. No other file here knows it. We must also fill in each field of the plan, the range table
 * and the request that postgres_fdw follows, including on its paths for errors.
 */
#include "postgres.h"

#include "shard/fdw.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "executor/executor.h"
#include "foreign/fdwapi.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* The foreign table is the only entry in the range table. */
#define TABLE_INDEX 1
/* A fetch that gets fewer rows than it asked for is known to be the last. */
#define FETCH_SIZE 2
#define CONNECT_SECONDS "10"

/* The memory that a cursor takes on the server besides its parameters, roughly. */
#define CURSOR_SIZE ((size_t) 32 * 1024)
/* The most that one transaction's cursors may take while they wait for its end. */
#define OPEN_CURSORS_SIZE ((size_t) 1024 * 1024)

struct BfRemoteQuery
{
	size_t cursor_size;
	ForeignScanState *scan;
	AsyncRequest request;
};

void
bf_check_postgres_fdw(const ForeignServer *server)
{
	if (strcmp(GetForeignDataWrapper(server->fdwid)->fdwname, "postgres_fdw") != 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("server \"%s\" does not use postgres_fdw", server->servername));
}

static Oid
owner_of(Oid table)
{
	Relation relation = relation_open(table, AccessShareLock);
	Oid owner = relation->rd_rel->relowner;

	relation_close(relation, NoLock);
	return owner;
}

ForeignServer *
bf_remote_server(Oid table)
{
	LockRelationOid(table, AccessShareLock);
	if (get_rel_relkind(table) != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("partition \"%s\" of a sharded filter is not a foreign table",
					   get_rel_name(table)));

	ForeignServer *server = GetForeignServer(GetForeignServerIdByRelId(table));

	bf_check_postgres_fdw(server);
	return server;
}

Oid
bf_remote_connection(Oid table, const ForeignServer *server)
{
	return GetUserMapping(owner_of(table), server->serverid)->umid;
}

/* postgres_fdw can return a value only as a column of the foreign table. */
static AttrNumber
reply_column(Oid table)
{
	AttrNumber column = get_attnum(table, "reply");

	if (get_atttype(table, column) != TEXTOID)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("partition \"%s\" of a sharded filter has no text column \"reply\"",
					   get_rel_name(table)),
				errhint("Undo the change, or drop the table and call bf.sharded_attach."));
	return column;
}

/* Gives the plan node all but its operation. The query's column becomes the node's only one. */
static ForeignScan *
make_plan(Oid table, AttrNumber column, List *parameters)
{
	ForeignScan *plan = makeNode(ForeignScan);
	Var *reply = makeVar(TABLE_INDEX, column, TEXTOID, -1, InvalidOid, 0);
	ListCell *cell;

	plan->scan.scanrelid = TABLE_INDEX;
	plan->scan.plan.targetlist = list_make1(makeTargetEntry((Expr *) reply, 1, NULL, false));
	plan->fs_server = GetForeignServerIdByRelId(table);
	foreach (cell, parameters)
		plan->fdw_exprs =
			lappend(plan->fdw_exprs, makeConst(CSTRINGOID, -1, InvalidOid, -2,
											   CStringGetDatum(lfirst(cell)), false, false));
	return plan;
}

/*
 * The plan runs with the user mapping of the foreign table's owner, so that the caller needs none,
 * as with a view. We do not use the filter's owner, because ALTER TABLE ... OWNER TO does not reach
 * partitions.
 */
static EState *
make_executor(Oid table, ForeignScan *plan)
{
	EState *executor = CreateExecutorState();
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_RELATION;
	entry->relid = table;
	entry->relkind = RELKIND_FOREIGN_TABLE;
	entry->rellockmode = AccessShareLock;
	/* postgres_fdw names the table by this if it fails to convert a reply. */
	entry->eref = makeAlias(get_rel_name(table), NIL);
	BF_CHECK_AS_USER(plan, entry) = owner_of(table);
	ExecInitRangeTable(executor, list_make1(entry), NIL, bms_make_singleton(TABLE_INDEX));
	return executor;
}

/*
 * This connects to the server if need be, and opens the remote transaction.
 *
 * Before PostgreSQL 16, an attempt to connect cannot be cancelled, so it needs a limit. libpq takes
 * one from the environment if the foreign server has no connect_timeout of its own.
 */
static ForeignScanState *
begin_scan(EState *executor, ForeignScan *plan)
{
	MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
	bool sets_limit = getenv("PGCONNECT_TIMEOUT") == NULL;
	PlanState *volatile scan;

	if (sets_limit)
		setenv("PGCONNECT_TIMEOUT", CONNECT_SECONDS, true);
	PG_TRY();
	{
		scan = ExecInitNode(&plan->scan.plan, executor, 0);
	}
	PG_FINALLY();
	{
		if (sets_limit)
			unsetenv("PGCONNECT_TIMEOUT");
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	return castNode(ForeignScanState, scan);
}

static char *
read_reply(TupleTableSlot *row)
{
	bool is_null = true;
	Datum reply = TupIsNull(row) ? 0 : slot_getattr(row, 1, &is_null);

	if (is_null)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR), errmsg("a shard gave no reply"));
	return TextDatumGetCString(reply);
}

static void
free_executor(EState *executor)
{
	ExecResetTupleTable(executor->es_tupleTable, false);
	ExecCloseRangeTableRelations(executor);
	FreeExecutorState(executor);
}

/* postgres_fdw sends a query without a cursor if it takes it for an UPDATE ... RETURNING. */
char *
bf_remote_run(Oid table, const char *query, List *parameters)
{
	AttrNumber column = reply_column(table);
	ForeignScan *plan = make_plan(table, column, parameters);
	EState *executor = make_executor(table, plan);
	ResultRelInfo *target = makeNode(ResultRelInfo);
	bool has_returning = true;
	bool counts_rows = false;

	plan->operation = CMD_UPDATE;
	plan->resultRelation = TABLE_INDEX;
	plan->fdw_private = list_make4(makeString(pstrdup(query)), makeBoolean(has_returning),
								   list_make1_int(column), makeBoolean(counts_rows));
	ExecInitResultRelation(executor, target, TABLE_INDEX);

	ForeignScanState *scan = begin_scan(executor, plan);

	/* postgres_fdw returns a row only if there is a RETURNING list, but we never evaluate it. */
	target->ri_projectReturning = ExecBuildProjectionInfo(
		NIL, scan->ss.ps.ps_ExprContext, scan->ss.ps.ps_ResultTupleSlot, &scan->ss.ps, NULL);

	char *reply = read_reply(ExecProcNode(&scan->ss.ps));

	ExecEndNode(&scan->ss.ps);
	free_executor(executor);
	return reply;
}

BfRemoteQuery *
bf_remote_start(Oid table, const char *query, List *parameters)
{
	AttrNumber column = reply_column(table);
	ForeignScan *plan = make_plan(table, column, parameters);
	BfRemoteQuery *remote = palloc0(sizeof(BfRemoteQuery));
	ListCell *cell;

	remote->cursor_size = CURSOR_SIZE;
	foreach (cell, parameters)
		remote->cursor_size += strlen(lfirst(cell));
	plan->operation = CMD_SELECT;
	plan->scan.plan.async_capable = true;
	plan->fdw_private =
		list_make3(makeString(pstrdup(query)), list_make1_int(column), makeInteger(FETCH_SIZE));
	remote->scan = begin_scan(make_executor(table, plan), plan);
	/* If another call collects our reply and finds no row in it, postgres_fdw tells this node. */
	remote->request.requestor = &makeNode(AppendState)->ps;
	remote->request.requestee = &remote->scan->ss.ps;
	remote->scan->fdwroutine->ForeignAsyncRequest(&remote->request);
	return remote;
}

/*
 * Closing a cursor takes a round trip, and the end of the transaction does it for nothing. So we
 * leave a transaction's first few small cursors open. Most transactions have no others.
 */
static bool
may_stay_open(size_t cursor_size)
{
	static LocalTransactionId transaction = InvalidLocalTransactionId;
	static size_t open_size;

	if (transaction != BF_LOCAL_XID)
		open_size = 0;
	transaction = BF_LOCAL_XID;
	open_size += cursor_size;
	return open_size <= OPEN_CURSORS_SIZE;
}

char *
bf_remote_finish(BfRemoteQuery *remote)
{
	EState *executor = remote->scan->ss.ps.state;

	/* This waits for the whole answer, and the wait can be cancelled. */
	remote->request.callback_pending = false;
	if (!remote->request.request_complete)
		remote->scan->fdwroutine->ForeignAsyncNotify(&remote->request);

	char *reply = read_reply(remote->request.result);

	/* All that ending the node does is to close the cursor. */
	if (!may_stay_open(remote->cursor_size))
		ExecEndNode(&remote->scan->ss.ps);
	free_executor(executor);
	return reply;
}
