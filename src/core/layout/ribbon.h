/* Tests keys in the layout of a static filter, which ribbon_geometry.h describes. */
#ifndef BF_CORE_LAYOUT_RIBBON_H
#define BF_CORE_LAYOUT_RIBBON_H

#include "core/layout/ribbon_geometry.h"

/* Checks that the layer's size suits its buckets and columns, and works out its slots. */
bool bf_ribbon_prepare(BfLayer *layer, BfError *error);

/* The BfKind operations for this layout. */
bool bf_ribbon_check_table(const BfFilter *filter, BfError *error);
bool bf_ribbon_contains(const BfFilter *filter, BfBytes key);
bool bf_ribbon_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key);
bool bf_ribbon_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
						   BfSource *source);
void bf_ribbon_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells);
BfLocate bf_ribbon_choose_locate(const BfFilter *filter);
BfStep bf_ribbon_choose_step(const BfFilter *filter, BfWork work);

#endif
