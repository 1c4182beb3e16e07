/*
 * Reads a key for a filter of another family, where that is safe: text is parsed, numbers are cast
 * to floats, and integers take the width of an imported filter's keys.
 */
#ifndef BF_KEYS_CONVERT_H
#define BF_KEYS_CONVERT_H

#include "keys/key_bytes.h"

/* Returns the function that reads the keys as that family, or NULL if they cannot be converted. */
BfReadKey bf_find_conversion(const BfKeyReader *reader, BfFamily family);

/*
 * Does the same for a family of Parquet's, in parquet_keys.c. Raises an error if the column's type
 * cannot be probed at all.
 */
BfReadKey bf_find_parquet_conversion(const BfKeyReader *reader, BfFamily family);

/*
 * Reads a number that is out of range for an imported filter's integer type, in the form in which
 * the other system would have hashed it. Returns false if that system cannot have added it.
 */
bool bf_read_wide_integer(BfKeyReader *reader, Datum value, BfBytes *key);

#endif
