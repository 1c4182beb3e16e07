/* Reads the part of Thrift's compact encoding that Parquet's headers and footers use. */
#ifndef BF_FORMATS_THRIFT_H
#define BF_FORMATS_THRIFT_H

#include "formats/fields.h"

typedef enum BfThriftType
{
	BF_THRIFT_STOP,
	BF_THRIFT_TRUE,
	BF_THRIFT_FALSE,
	BF_THRIFT_I8,
	BF_THRIFT_I16,
	BF_THRIFT_I32,
	BF_THRIFT_I64,
	BF_THRIFT_DOUBLE,
	BF_THRIFT_BINARY,
	BF_THRIFT_LIST,
	BF_THRIFT_SET,
	BF_THRIFT_MAP,
	BF_THRIFT_STRUCT,
	BF_THRIFT_UUID,
} BfThriftType;

typedef struct BfThriftField
{
	int16_t id;
	BfThriftType type;
} BfThriftField;

/*
 * Advances `field`, which starts as zero, to the structure's next field. Returns false at the end
 * of the structure, or on failure.
 */
bool bf_thrift_next_field(BfReader *reader, BfThriftField *field);

int64_t bf_thrift_read_integer(BfReader *reader);
void bf_thrift_skip_field(BfReader *reader, BfThriftField field);

/* Fails unless the field has this type. */
void bf_thrift_expect(BfReader *reader, BfThriftField field, BfThriftType type);

/* These read a field's value, and fail if it has another type. An integer may have any width. */
int64_t bf_thrift_integer_field(BfReader *reader, BfThriftField field);
BfBytes bf_thrift_binary_field(BfReader *reader, BfThriftField field);

/* Begins a list of elements of this type. Returns their number, which may be any at all. */
uint64_t bf_thrift_list_field(BfReader *reader, BfThriftField field, BfThriftType type);

#endif
