/*
 * Puts dumped rows back into a filter. Rows for a filter without keys make it a copy of theirs, and
 * it gives no answers until they have all come. Rows for a filter with keys make a union.
 */
#ifndef BF_NAMED_TABLE_RESTORE_H
#define BF_NAMED_TABLE_RESTORE_H

#include "named/table/row_format.h"
#include "utils/relcache.h"

/* Validates a row, which anyone may have forged, and ORs it into the filter. */
void bf_restore_row(Relation relation, const BfRow *row);

#endif
