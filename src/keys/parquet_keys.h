/* Reads SQL values as the bytes that a Parquet column stores, which are what its filter hashed. */
#ifndef BF_KEYS_PARQUET_KEYS_H
#define BF_KEYS_PARQUET_KEYS_H

#include "keys/key_bytes.h"

/*
 * Returns the function that reads the reader's type for a family of Parquet's, or NULL if the type
 * does not suit it. Raises an error if the column's type cannot be probed at all.
 */
BfReadKey bf_find_parquet_conversion(const BfKeyReader *reader, BfFamily family);

#endif
