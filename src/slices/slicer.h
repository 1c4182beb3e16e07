/*
 * Makes one sliced segment from the live rows of other segments. Builds, merges and VACUUM all use
 * it. It works in two steps, because the new segment's size must be known to find room for it.
 */
#ifndef BF_SLICES_SLICER_H
#define BF_SLICES_SLICER_H

#include "slices/group.h"

/* The slicer needs about this many bytes for each group of its input, and so each row of a log. */
#define BF_SLICER_GROUP_MEMORY 128

typedef struct BfSlicer BfSlicer;

/* Everything is allocated in the current memory context. Its buffers take about `memory` bytes. */
BfSlicer *bf_slicer_create(Size memory);

/*
 * The segment must not change or go away until the new one is written. Either all segments are
 * sliced, or all are logs, which must be in memory.
 */
void bf_slicer_add(BfSlicer *slicer, BfSegmentReader *reader);

/* The new segment's state, size and counts. */
BfSegment bf_slicer_measure(const BfSlicer *slicer);

void bf_slicer_write(BfSlicer *slicer, BfSegmentWriter *writer);

#endif
