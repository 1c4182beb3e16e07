/*
 * One element of a Parquet file's schema, and the key family that its type gives a filter.
 *
 * A column has a physical type, which says how its values are stored, and may have an annotation,
 * which says what they mean. Both are needed to turn a SQL value into the bytes that were hashed.
 */
#ifndef BF_FORMATS_PARQUET_SCHEMA_H
#define BF_FORMATS_PARQUET_SCHEMA_H

#include "formats/fields.h"

/* The physical type of an element that is a group of columns. */
#define BF_PARQUET_GROUP (-1)

typedef struct BfParquetElement
{
	BfBytes name;     /* points into the footer, and need not be valid UTF-8 */
	int64_t physical; /* Parquet's number for it, or BF_PARQUET_GROUP */
	int64_t children;
	BfFamily family; /* a type that we do not understand gets an unsupported one */
	bool is_integer; /* whether a value is stored as one, as dates and some decimals are too */
	bool is_always_null;
} BfParquetElement;

/* Reads a SchemaElement structure. The caller must check reader->failed. */
BfParquetElement bf_parquet_read_element(BfReader *reader);

#endif
