/*
 * The index method bf_keys: a named filter that follows a table.
 *
 * The index holds keys but no row addresses, so it cannot be scanned. Joins use it through
 * planner/. It is an index for the sake of everything else that PostgreSQL does for one: it is
 * given every new row, whether by INSERT, COPY or logical replication, and it is rebuilt, truncated
 * and dumped with its table. Its pages, locks and WAL are those of any named filter, and the bf.*
 * calls find it through keys_index/open.h.
 */
#ifndef BF_KEYS_INDEX_METHOD_H
#define BF_KEYS_INDEX_METHOD_H

#include "access/genam.h"
#include "named/layers/header_format.h"
#include "nodes/execnodes.h"

IndexBuildResult *bf_keys_build(Relation table, Relation index, IndexInfo *info);

/* Gives the index this header, and only the keys of the rows that are left. Nobody waits for it. */
void bf_keys_rebuild(Relation table, Relation index, const BfHeader *empty, int memory_kb);

/* vacuum.c: the method's ambulkdelete and amvacuumcleanup. */
IndexBulkDeleteResult *bf_keys_count_removed(IndexVacuumInfo *vacuum, IndexBulkDeleteResult *result,
											 IndexBulkDeleteCallback is_dead, void *argument);
IndexBulkDeleteResult *bf_keys_end_vacuum(IndexVacuumInfo *vacuum, IndexBulkDeleteResult *result);

/* Writes what replaces an unlogged index after a crash. The index has just been built. */
void bf_keys_build_init_fork(Relation index);

/* Called once, when the library is loaded. */
void bf_keys_init(void);

#endif
