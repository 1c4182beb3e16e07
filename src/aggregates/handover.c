/*
 * Names the directory of a query's handed-over files, and removes it at the end. None of our code
 * need run in the leader before a worker writes a file, so we prepare for that in every
 * parallel query. It costs one stat() if there is no directory.
 */
#include "postgres.h"

#include "aggregates/handover.h"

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

/* A worker may also run queries of its own, inside a function. Those have no shared memory. */
static bool
is_led_by_another(const EState *query)
{
	return IsParallelWorker() && query->es_query_dsa != NULL;
}

/* The processes of a query have the same settings, so they agree on the first one in the list. */
static Oid
choose_tablespace(void)
{
	Oid tablespace = InvalidOid;

	PrepareTempTablespaces();
	(void) GetTempTablespaces(&tablespace, 1);
	return OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace;
}

static Directory
directory_of(const EState *query, Oid tablespace)
{
	int leader = is_led_by_another(query) ? MyProc->lockGroupLeader->pid : MyProcPid;
	Directory directory;

	TempTablespacePath(directory.parent, tablespace);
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
own_directory(EState *query, Oid tablespace)
{
	Directory directory = directory_of(query, tablespace);

	if (is_led_by_another(query) || is_owned(&directory, query))
		return;

	Owner *owner = MemoryContextAlloc(query->es_query_cxt, sizeof(Owner));

	*owner = (Owner){.at_end = {end_query, owner}, .query = query, .directory = directory};
	MemoryContextRegisterResetCallback(query->es_query_cxt, &owner->at_end);
	dlist_push_head(&owners, &owner->link);
}

void
bf_handover_prepare(EState *query)
{
	own_directory(query, choose_tablespace());
}

static char *
path_of(const Directory *directory, BfHandoverName name)
{
	return psprintf("%s/" INT64_FORMAT "." INT64_FORMAT ".%u", directory->path, name.process,
					name.time, name.number);
}

File
bf_handover_create(EState *query, BfHandoverName *name)
{
	static uint32 files_created;

	*name = (BfHandoverName){MyProcPid, MyStartTimestamp, files_created++, choose_tablespace()};

	Directory directory = directory_of(query, name->tablespace);

	own_directory(query, name->tablespace);
	PathNameCreateTemporaryDir(directory.parent, directory.path);
	return PathNameCreateTemporaryFile(path_of(&directory, *name), true);
}

File
bf_handover_open(EState *query, BfHandoverName name)
{
	Directory directory = directory_of(query, name.tablespace);
	char *path = path_of(&directory, name);

	/* A worker may choose another tablespace if the leader's role has changed since it chose. */
	own_directory(query, name.tablespace);

	File file = PathNameOpenTemporaryFile(path, O_RDONLY);

	if (file < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open temporary file \"%s\": %m", path));
	return file;
}

void
bf_handover_delete(EState *query, BfHandoverName name)
{
	Directory directory = directory_of(query, name.tablespace);

	(void) PathNameDeleteTemporaryFile(path_of(&directory, name), true);
}
