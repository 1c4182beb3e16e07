/* Every kind of filter, native or not. */
#ifndef BF_KINDS_H
#define BF_KINDS_H

#include "core/filter.h"

/* A BfKindLookup. */
const BfKind *bf_kind_by_id(int id);

#endif
