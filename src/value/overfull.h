/* Refuses an add or a union that would take a filter far past the error rate that was asked for. */
#ifndef BF_VALUE_OVERFULL_H
#define BF_VALUE_OVERFULL_H

#include "value/cells.h"

/* The setting bloomfilter.allow_overfull. */
extern bool bf_allow_overfull;

void bf_define_overfull_setting(void);

/* Call this after adds or a union. The value has changed by then, so an error must discard it. */
void bf_refuse_if_overfull(BfValue *value, bool is_union);

/* Whether that call can raise after one more add. */
static inline bool
bf_next_add_may_overfill(const BfValue *value)
{
	return value->unchecked_adds <= 0 && !bf_allow_overfull;
}

#endif
