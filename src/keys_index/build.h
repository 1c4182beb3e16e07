/* Builds a bf_keys index from its table's rows, with the bulk add that bf.load uses. */
#ifndef BF_KEYS_INDEX_BUILD_H
#define BF_KEYS_INDEX_BUILD_H

#include "access/genam.h"
#include "nodes/execnodes.h"

IndexBuildResult *bf_keys_build(Relation table, Relation index, IndexInfo *info);

/* Writes what replaces an unlogged index after a crash. The index has just been built. */
void bf_keys_build_init_fork(Relation index);

#endif
