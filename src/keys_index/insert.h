/* Adds the key of a new row, or of a new version of a row, to a bf_keys index. */
#ifndef BF_KEYS_INDEX_INSERT_H
#define BF_KEYS_INDEX_INSERT_H

#include "access/genam.h"
#include "nodes/execnodes.h"

bool bf_keys_insert(Relation index, Datum *values, bool *nulls, ItemPointer row, Relation table,
					IndexUniqueCheck uniqueness, bool is_unchanged, IndexInfo *info);

#endif
