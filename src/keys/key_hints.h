/* Hints for the errors about keys. Each tells the user what to write instead. */
#ifndef BF_KEYS_KEY_HINTS_H
#define BF_KEYS_KEY_HINTS_H

#include "core/filter.h"

/* Returns the hint for a type that cannot be a key. */
const char *bf_unsupported_key_hint(Oid type);

/* Returns the hint for a key of one family that was given to a filter of another. */
const char *bf_conversion_hint(BfFamily from, BfFamily to);

#endif
