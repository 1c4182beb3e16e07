/* Thrift's compact encoding. Fields that we do not know are skipped, as Thrift requires. */
#include "formats/thrift.h"

/* Skipping is recursive, so without this limit a damaged structure could exhaust the stack. */
#define MAX_DEPTH 16

#define LONG_LIST 15

static void skip_value(BfReader *reader, BfThriftType type, int depth);

static bool
within_limits(BfReader *reader, int depth)
{
	if (depth > MAX_DEPTH)
		return bf_reject(reader, "header is nested more than %d deep", MAX_DEPTH);
	if (reader->thrift_limit != 0 && reader->offset > reader->thrift_limit)
		return bf_reject(reader, "header is longer than %zu bytes", reader->thrift_limit);
	return !reader->failed;
}

static uint8_t
read_byte(BfReader *reader)
{
	return bf_read_little(reader, 1);
}

static uint64_t
read_varint(BfReader *reader)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8_t byte = read_byte(reader);

		value |= (uint64_t) (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return bf_reject(reader, "header has a number of more than 64 bits");
}

int64_t
bf_thrift_read_integer(BfReader *reader)
{
	uint64_t zigzag = read_varint(reader);

	return (int64_t) ((zigzag >> 1) ^ -(zigzag & 1));
}

bool
bf_thrift_next_field(BfReader *reader, BfThriftField *field)
{
	uint8_t byte = read_byte(reader);
	int step = byte >> 4;

	field->type = byte & 0x0f;
	if (field->type == BF_THRIFT_STOP)
		return false;
	field->id = (int16_t) (step != 0 ? field->id + step : bf_thrift_read_integer(reader));
	return within_limits(reader, 0);
}

void
bf_thrift_expect(BfReader *reader, BfThriftField field, BfThriftType type)
{
	if (field.type != type)
		bf_reject(reader, "field %d has the wrong type", field.id);
}

int64_t
bf_thrift_integer_field(BfReader *reader, BfThriftField field)
{
	if (field.type == BF_THRIFT_I8)
		return (int8_t) read_byte(reader);
	if (field.type != BF_THRIFT_I16 && field.type != BF_THRIFT_I32)
		bf_thrift_expect(reader, field, BF_THRIFT_I64);
	return bf_thrift_read_integer(reader);
}

BfBytes
bf_thrift_binary_field(BfReader *reader, BfThriftField field)
{
	bf_thrift_expect(reader, field, BF_THRIFT_BINARY);

	uint64_t size = read_varint(reader);
	const uint8_t *bytes = bf_read_bytes(reader, size);

	return (BfBytes){bytes, bytes != NULL ? size : 0};
}

/* Returns the number of a list's elements, and sets their type. */
static uint64_t
read_list_header(BfReader *reader, BfThriftType *type)
{
	uint8_t byte = read_byte(reader);

	*type = byte & 0x0f;
	return byte >> 4 == LONG_LIST ? read_varint(reader) : byte >> 4;
}

uint64_t
bf_thrift_list_field(BfReader *reader, BfThriftField field, BfThriftType type)
{
	bf_thrift_expect(reader, field, BF_THRIFT_LIST);

	uint64_t count = read_list_header(reader, &field.type);

	if (count > 0)
		bf_thrift_expect(reader, field, type);
	return count;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it */

/*
 * A boolean field has its value in its type code, so there is nothing to skip. In a collection, a
 * boolean takes a byte.
 */
static void
skip_field(BfReader *reader, BfThriftField field, int depth)
{
	if (field.type != BF_THRIFT_TRUE && field.type != BF_THRIFT_FALSE)
		skip_value(reader, field.type, depth);
}

static void
skip_list(BfReader *reader, int depth)
{
	BfThriftType type;

	for (uint64_t count = read_list_header(reader, &type); count > 0 && !reader->failed; count--)
		skip_value(reader, type, depth);
}

static void
skip_map(BfReader *reader, int depth)
{
	uint64_t count = read_varint(reader);
	uint8_t types = count > 0 ? read_byte(reader) : 0;

	for (; count > 0 && !reader->failed; count--)
	{
		skip_value(reader, types >> 4, depth);
		skip_value(reader, types & 0x0f, depth);
	}
}

static void
skip_value(BfReader *reader, BfThriftType type, int depth)
{
	if (!within_limits(reader, depth))
		return;
	if (type >= BF_THRIFT_TRUE && type <= BF_THRIFT_I8)
		read_byte(reader);
	else if (type >= BF_THRIFT_I16 && type <= BF_THRIFT_I64)
		read_varint(reader);
	else if (type == BF_THRIFT_DOUBLE || type == BF_THRIFT_UUID)
		bf_read_bytes(reader, type == BF_THRIFT_DOUBLE ? 8 : 16);
	else if (type == BF_THRIFT_BINARY)
		bf_read_bytes(reader, read_varint(reader));
	else if (type == BF_THRIFT_LIST || type == BF_THRIFT_SET)
		skip_list(reader, depth + 1);
	else if (type == BF_THRIFT_MAP)
		skip_map(reader, depth + 1);
	else if (type == BF_THRIFT_STRUCT)
		for (BfThriftField field = {0}; bf_thrift_next_field(reader, &field);)
			skip_field(reader, field, depth + 1);
	else
		bf_reject(reader, "header has a field of unknown type %d", (int) type);
}

/* NOLINTEND(misc-no-recursion) */

void
bf_thrift_skip_field(BfReader *reader, BfThriftField field)
{
	skip_field(reader, field, 0);
}
