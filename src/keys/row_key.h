/*
 * Reads a row, such as (tenant, email), as one key.
 *
 * Each field has a reader of its own, so it follows the rules of its family. The row's family lists
 * the families of its fields, and is called its shape.
 *
 * A composite type tells us the shape in advance. The type record does not: each value says what
 * its fields are, and two values of one column may differ. Such a reader has the family
 * BF_FAMILY_ROW, without a shape, until it is given a filter that has one or has read a key.
 */
#ifndef BF_KEYS_ROW_KEY_H
#define BF_KEYS_ROW_KEY_H

#include "access/tupdesc.h"
#include "keys/key_bytes.h"

/*
 * Sets up a reader for a composite type or for record, allocating in the current memory context.
 * `columns` describes the rows, and may be NULL for record.
 */
void bf_row_reader_init(BfKeyReader *reader, Oid type, TupleDesc columns);

/* Makes a reader of rows or of text produce keys of a row family, or raises an error. */
void bf_row_read_as(BfKeyReader *reader, BfFamily family);

/* See bf_may_be_padded(). */
bool bf_row_may_be_padded(BfFamily family, BfBytes key);

#endif
