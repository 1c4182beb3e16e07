/*
 * Names the directory of a query's handed-over files, and removes it at the end. None of our code
 * need run in the leader before a worker writes a file, so a hook prepares for that in every
 * parallel query. It costs one stat() if there is no directory.
 */
#include "postgres.h"

#include "pg/aggregates/handover.h"

#include <fcntl.h>

#include "access/parallel.h"
#include "commands/tablespace.h"
#include "common/file_utils.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/proc.h"

typedef struct Directory
{
	char parent[MAXPGPATH];
	char path[MAXPGPATH];
} Directory;

/* A query of this process that may have files. Queries can be nested, and share a directory. */
typedef struct Owner
{
	dlist_node link;
	MemoryContextCallback at_end;
	const EState *query;
	Directory directory;
} Owner;

static dlist_head owners = DLIST_STATIC_INIT(owners);
static ExecutorRun_hook_type next_run_hook;

/* A worker may also run queries of its own, inside a function. Those have no shared memory. */
static bool
is_led_by_another(const EState *query)
{
	return IsParallelWorker() && query->es_query_dsa != NULL;
}

static Directory
directory_of(const EState *query)
{
	int leader = is_led_by_another(query) ? MyProc->lockGroupLeader->pid : MyProcPid;
	Oid tablespace = InvalidOid;
	Directory directory;

	/* All processes of a query have the same settings, so they agree on the first tablespace. */
	PrepareTempTablespaces();
	(void) GetTempTablespaces(&tablespace, 1);
	TempTablespacePath(directory.parent,
					   OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace);
	join_path_components(directory.path, directory.parent,
						 psprintf(PG_TEMP_FILE_PREFIX "%d.bloomfilter", leader));
	return directory;
}

/* Whether this query owns the directory, or whether any does if `query` is NULL. */
static bool
is_owned(const Directory *directory, const EState *query)
{
	dlist_iter at;

	dlist_foreach (at, &owners)
	{
		const Owner *owner = dlist_container(Owner, link, at.cur);

		if ((query == NULL || owner->query == query) &&
			strcmp(owner->directory.path, directory->path) == 0)
			return true;
	}
	return false;
}

/* PostgreSQL frees a query's memory only once its workers have stopped, even after an error. */
static void
end_query(void *argument)
{
	Owner *owner = argument;

	dlist_delete(&owner->link);
	if (!is_owned(&owner->directory, NULL))
		PathNameDeleteTemporaryDir(owner->directory.path);
}

static void
own_directory(EState *query)
{
	Directory directory = directory_of(query);

	if (is_led_by_another(query) || is_owned(&directory, query))
		return;

	Owner *owner = MemoryContextAlloc(query->es_query_cxt, sizeof(Owner));

	*owner = (Owner){.at_end = {end_query, owner}, .query = query, .directory = directory};
	MemoryContextRegisterResetCallback(query->es_query_cxt, &owner->at_end);
	dlist_push_head(&owners, &owner->link);
}

#if PG_VERSION_NUM >= 180000
static void
run_query(QueryDesc *query, ScanDirection direction, uint64 count)
{
	if (query->plannedstmt->parallelModeNeeded)
		own_directory(query->estate);
	next_run_hook(query, direction, count);
}
#else
static void
run_query(QueryDesc *query, ScanDirection direction, uint64 count, bool execute_once)
{
	if (query->plannedstmt->parallelModeNeeded)
		own_directory(query->estate);
	next_run_hook(query, direction, count, execute_once);
}
#endif

void
bf_install_handover_hook(void)
{
	next_run_hook = ExecutorRun_hook != NULL ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_query;
}

static char *
path_of(const Directory *directory, BfHandoverName name)
{
	return psprintf("%s/" INT64_FORMAT "." INT64_FORMAT "." UINT64_FORMAT, directory->path,
					name.process, name.time, name.number);
}

File
bf_handover_create(EState *query, BfHandoverName *name)
{
	static uint64 files_created;
	Directory directory = directory_of(query);

	*name = (BfHandoverName){MyProcPid, MyStartTimestamp, files_created++};
	own_directory(query);
	PathNameCreateTemporaryDir(directory.parent, directory.path);
	return PathNameCreateTemporaryFile(path_of(&directory, *name), true);
}

File
bf_handover_open(EState *query, BfHandoverName name)
{
	Directory directory = directory_of(query);
	char *path = path_of(&directory, name);
	File file = PathNameOpenTemporaryFile(path, O_RDONLY);

	if (file < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open temporary file \"%s\": %m", path));
	return file;
}
