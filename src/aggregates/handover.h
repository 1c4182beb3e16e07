/*
 * Temporary files in which a partial aggregate hands its hashes to the aggregate that combines it,
 * often in another process. A serialized state cannot pass 1 GB, which is only 67 million hashes.
 *
 * Such a file must outlive the worker that wrote it. Its reader cannot delete it either, because
 * the query may stop before reading it, or a rescan may read it twice. So all such files go into a
 * directory that is named after the query's leader, and the leader removes that when the query
 * ends, however it ends. After a crash, PostgreSQL removes it with its own temporary files.
 */
#ifndef BF_AGGREGATES_HANDOVER_H
#define BF_AGGREGATES_HANDOVER_H

#include "nodes/execnodes.h"
#include "storage/fd.h"

typedef struct BfHandoverName
{
	int64 process;
	int64 time; /* when that process began, because a later worker may get the same ID */
	uint32 number;
	Oid tablespace;
} BfHandoverName;

/* The leader calls this before it starts the workers of any query. */
void bf_handover_prepare(EState *query);

/* Creates a file that lasts until the query ends. Closing it does not delete it. */
File bf_handover_create(EState *query, BfHandoverName *name);

/* Opens a file that any process of the query has written. */
File bf_handover_open(EState *query, BfHandoverName name);

/* Deletes a file early. It must be closed, and its name must not have been handed over. */
void bf_handover_delete(EState *query, BfHandoverName name);

#endif
