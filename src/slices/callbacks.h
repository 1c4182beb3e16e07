/* The functions that handler.c gives to PostgreSQL. Each is in the file that is named after it. */
#ifndef BF_SLICES_CALLBACKS_H
#define BF_SLICES_CALLBACKS_H

#include "access/amapi.h"
#include "nodes/execnodes.h"

IndexBuildResult *bf_slices_build(Relation table, Relation index, IndexInfo *info);
void bf_slices_build_empty(Relation index);
char *bf_slices_build_phase(int64 phase);

bool bf_slices_insert(Relation index, Datum *values, bool *nulls, ItemPointer tid, Relation table,
					  IndexUniqueCheck unique_check, bool is_unchanged, IndexInfo *info);

IndexBulkDeleteResult *bf_slices_vacuum_rows(IndexVacuumInfo *info, IndexBulkDeleteResult *result,
											 IndexBulkDeleteCallback is_dead, void *state);
IndexBulkDeleteResult *bf_slices_vacuum_finish(IndexVacuumInfo *info,
											   IndexBulkDeleteResult *result);

IndexScanDesc bf_slices_scan_begin(Relation index, int key_count, int order_count);
void bf_slices_scan_restart(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey orders,
							int order_count);
bool bf_slices_scan_next(IndexScanDesc scan, ScanDirection direction);
int64 bf_slices_scan_bitmap(IndexScanDesc scan, TIDBitmap *bitmap);
void bf_slices_scan_end(IndexScanDesc scan);

#endif
