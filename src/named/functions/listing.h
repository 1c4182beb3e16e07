/* Opens a filter without raising an error if it is missing, broken or forbidden. */
#ifndef BF_NAMED_FUNCTIONS_LISTING_H
#define BF_NAMED_FUNCTIONS_LISTING_H

#include "named/parts.h"

/*
 * Returns NULL unless the filter is ready, and the user may read it. `for_monitor` also lets in the
 * members of pg_monitor, and so is only for callers that tell nothing about any one key.
 */
BfParts *bf_try_open(Oid id, bool for_monitor);

/* Releases the locks too, because there may be more filters than the lock table can hold. */
void bf_release_parts(BfParts *parts);

#endif
