/* What the reader of whole Parquet files needs from the format of one filter. */
#ifndef BF_FORMATS_PARQUET_H
#define BF_FORMATS_PARQUET_H

#include "formats/fields.h"

/* Reads a filter's header into the layer, and leaves the reader at the array. */
bool bf_parquet_read_header(BfLayer *layer, BfReader *reader);

/*
 * SQL calls 0 and -0 equal, but Parquet hashes their different bits. So if a filter of floats holds
 * -0, this adds 0, which is the key that both are read as. It does the same for the negative NaN
 * that x86 processors compute. Any other filter is left as it is.
 */
void bf_parquet_unify_floats(BfFilter *filter);

/* A key sets a bit in each word of its block. Returns false if only part of a block has bits. */
bool bf_parquet_has_whole_keys(const BfLayer *layer);

/*
 * Makes `filter`, which has space for one layer, a stand-in (see BF_PARQUET_STAND_IN). Its array
 * must not be written to.
 */
void bf_parquet_stand_in(BfFilter *filter, int unsupported_type, bool finds_keys);

#endif
