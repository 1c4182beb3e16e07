/* Reads a filter as rows, for pg_dump, COPY and SELECT. Adds may go on meanwhile. */
#ifndef BF_NAMED_TABLE_ROWS_H
#define BF_NAMED_TABLE_ROWS_H

#include "named/table/row_format.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct BfDump BfDump;

/*
 * Allocates in the current memory context. The rows of a transactional filter hold the keys that
 * the snapshot sees. Those of a plain one hold no later load, but may hold later adds.
 */
BfDump *bf_dump_begin(Relation relation, Snapshot snapshot);

/* The row's data is valid until the next call, and is preceded by room for a varlena header. */
bool bf_dump_next(BfDump *dump, BfRow *row);

void bf_dump_end(BfDump *dump);

/* Validates a row, which anyone may have forged, and takes it into the filter. */
void bf_restore_row(Relation relation, const BfRow *row);

#endif
