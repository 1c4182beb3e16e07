/* Reads a filter as rows, for pg_dump, COPY and SELECT. Adds may go on meanwhile. */
#ifndef BF_NAMED_TABLE_ROWS_H
#define BF_NAMED_TABLE_ROWS_H

#include "named/table/row_format.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct BfDump BfDump;

/*
 * Allocates in the current memory context. The rows of a transactional filter hold the keys that
 * the snapshot sees. Those of any other hold every key that it has now, and perhaps later ones.
 */
BfDump *bf_dump_begin(Relation relation, Snapshot snapshot);

/* Leaves the pending keys out. Call it before the first row. */
void bf_dump_skip_pending(BfDump *dump);

/* The row's data is valid until the next call, and is preceded by room for a varlena header. */
bool bf_dump_next(BfDump *dump, BfRow *row);

void bf_dump_end(BfDump *dump);

/* Validates a row, which anyone may have forged, and ORs it into the filter. */
void bf_restore_row(Relation relation, const BfRow *row);

#endif
