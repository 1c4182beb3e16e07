/*
 * Checks and names the types of Parquet columns, and reads them from a file's schema.
 *
 * A column has a physical type, which says how its values are stored, and may have an annotation,
 * which says what they mean. Both are needed to turn a SQL value into the bytes that were hashed.
 * An annotation has two spellings: the logical type, and the converted type that older writers use.
 * Both are read into one form, and the logical type wins if a file has both.
 */
#include "formats/parquet_type.h"

#include <stdio.h>

#include "formats/thrift.h"

static const char *const unsupported_names[] = {
	"unknown type", "boolean", "time", "int96", "interval", "json", "bson", "irregular decimal",
};

_Static_assert(sizeof(unsupported_names) / sizeof(unsupported_names[0]) ==
				   BF_PARQUET_IRREGULAR_DECIMAL - BF_PARQUET_UNKNOWN + 1,
			   "each unsupported type has a name");

bool
bf_is_valid_parquet_family(BfFamily family)
{
	BfParquetType type = bf_parquet_type(family);
	bool is_word = type.size == 4 || type.size == 8;

	if (family != bf_parquet_family(type.logical, type.size, type.scale))
		return false;
	switch (type.logical)
	{
		case BF_PARQUET_UNSIGNED:
			return is_word && type.scale == 0;
		case BF_PARQUET_FLOAT:
			return (is_word || type.size == 2) && type.scale == 0;
		case BF_PARQUET_UUID:
			return type.size == 16 && type.scale == 0;
		case BF_PARQUET_DATE:
			return type.size == 4 && type.scale == 0;
		case BF_PARQUET_TIMESTAMP:
		case BF_PARQUET_TIMESTAMPTZ:
			return type.size == 8 && (type.scale == 3 || type.scale == 6 || type.scale == 9);
		case BF_PARQUET_INTEGER_DECIMAL:
			return is_word && type.scale <= BF_MAX_DECIMAL_DIGITS;
		case BF_PARQUET_BYTES_DECIMAL:
			return type.size <= BF_MAX_DECIMAL_SIZE && type.scale <= BF_MAX_DECIMAL_DIGITS;
		case BF_PARQUET_STAND_IN:
			return (type.size == 0 || bf_is_unsupported_type(type.size)) && type.scale == 0;
		default:
			return bf_is_unsupported_type(type.logical) && type.size == 0 && type.scale == 0;
	}
}

const char *
bf_write_family_name(BfFamily family, char buffer[BF_FAMILY_NAME_SIZE])
{
	BfParquetType type = bf_parquet_type(family);

	if (!bf_is_parquet_family(family))
		return bf_write_short_family_name(family, buffer);

	switch (type.logical)
	{
		case BF_PARQUET_UNSIGNED:
			return type.size == 4 ? "uint32" : "uint64";
		case BF_PARQUET_FLOAT:
			return type.size == 2 ? "float16" : type.size == 4 ? "real" : "double precision";
		case BF_PARQUET_UUID:
			return "uuid";
		case BF_PARQUET_DATE:
			return "date";
		case BF_PARQUET_TIMESTAMP:
			(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "timestamp(%d)", type.scale);
			break;
		case BF_PARQUET_TIMESTAMPTZ:
			(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "timestamptz(%d)", type.scale);
			break;
		case BF_PARQUET_INTEGER_DECIMAL:
			(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "decimal(scale %d, int%d)", type.scale,
							type.size * 8);
			break;
		case BF_PARQUET_BYTES_DECIMAL:
			if (type.size == 0)
				(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "decimal(scale %d, bytes)",
								type.scale);
			else
				(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "decimal(scale %d, %d-byte)",
								type.scale, type.size);
			break;
		default:
		{
			int unsupported = type.logical == BF_PARQUET_STAND_IN ? type.size : (int) type.logical;

			if (unsupported == 0)
				return "any";
			(void) snprintf(buffer, BF_FAMILY_NAME_SIZE, "unsupported (%s)",
							unsupported_names[unsupported - BF_PARQUET_UNKNOWN]);
		}
	}
	return buffer;
}

/* The numbers from here on are those of parquet.thrift, in Apache's specification. */
enum
{
	PHYSICAL_BOOLEAN,
	PHYSICAL_INT32,
	PHYSICAL_INT64,
	PHYSICAL_INT96,
	PHYSICAL_FLOAT,
	PHYSICAL_DOUBLE,
	PHYSICAL_BYTE_ARRAY,
	PHYSICAL_FIXED_BYTES,
};

/* The fields of a SchemaElement. */
enum
{
	ELEMENT_TYPE = 1,
	ELEMENT_TYPE_LENGTH = 2,
	ELEMENT_NAME = 4,
	ELEMENT_CHILDREN = 5,
	ELEMENT_CONVERTED_TYPE = 6,
	ELEMENT_SCALE = 7,
	ELEMENT_PRECISION = 8,
	ELEMENT_LOGICAL_TYPE = 10,
};

/* The choices of the union LogicalType. */
enum
{
	LOGICAL_ABSENT = -1,
	LOGICAL_UNKNOWN = 0,
	LOGICAL_STRING = 1,
	LOGICAL_ENUM = 4,
	LOGICAL_DECIMAL = 5,
	LOGICAL_DATE = 6,
	LOGICAL_TIME = 7,
	LOGICAL_TIMESTAMP = 8,
	LOGICAL_INTERVAL = 9,
	LOGICAL_INTEGER = 10,
	LOGICAL_NULL = 11, /* the specification calls it UNKNOWN: every value is null */
	LOGICAL_JSON = 12,
	LOGICAL_BSON = 13,
	LOGICAL_UUID = 14,
	LOGICAL_FLOAT16 = 15,
};

/* The choices of the union TimeUnit. Each has three more digits than the one before. */
enum
{
	UNIT_MILLIS = 1,
	UNIT_MICROS,
	UNIT_NANOS,
};

/* A parameter that the file does not give. */
#define MISSING (-1)

/*
 * The logical types that we need have at most two parameters, in fields 1 and 2: a decimal's scale
 * and precision, a timestamp's isAdjustedToUTC and unit, and an integer's bitWidth and isSigned.
 */
typedef struct Annotation
{
	int logical;
	int64_t first;
	int64_t second;
} Annotation;

/* Indexed by ConvertedType. The specification says that its timestamps are in UTC. */
static const Annotation converted_types[] = {
	[0] = {.logical = LOGICAL_STRING},
	[4] = {.logical = LOGICAL_ENUM},
	[5] = {.logical = LOGICAL_DECIMAL},
	[6] = {.logical = LOGICAL_DATE},
	[7] = {.logical = LOGICAL_TIME},
	[8] = {.logical = LOGICAL_TIME},
	[9] = {LOGICAL_TIMESTAMP, true, UNIT_MILLIS},
	[10] = {LOGICAL_TIMESTAMP, true, UNIT_MICROS},
	[11] = {LOGICAL_INTEGER, 8, false},
	[12] = {LOGICAL_INTEGER, 16, false},
	[13] = {LOGICAL_INTEGER, 32, false},
	[14] = {LOGICAL_INTEGER, 64, false},
	[15] = {LOGICAL_INTEGER, 8, true},
	[16] = {LOGICAL_INTEGER, 16, true},
	[17] = {LOGICAL_INTEGER, 32, true},
	[18] = {LOGICAL_INTEGER, 64, true},
	[19] = {.logical = LOGICAL_JSON},
	[20] = {.logical = LOGICAL_BSON},
	[21] = {.logical = LOGICAL_INTERVAL},
};

static Annotation
read_converted_type(BfReader *reader, BfThriftField field)
{
	uint64_t number = bf_thrift_integer_field(reader, field);

	if (number >= sizeof(converted_types) / sizeof(converted_types[0]))
		return (Annotation){.logical = LOGICAL_UNKNOWN};
	return converted_types[number];
}

/* Reads a boolean, an integer, or the number of a union's choice. */
static int64_t
read_parameter(BfReader *reader, BfThriftField field)
{
	int64_t value = MISSING;

	if (field.type == BF_THRIFT_TRUE || field.type == BF_THRIFT_FALSE)
		value = field.type == BF_THRIFT_TRUE;
	else if (field.type >= BF_THRIFT_I8 && field.type <= BF_THRIFT_I64)
		value = bf_thrift_integer_field(reader, field);
	else if (field.type == BF_THRIFT_STRUCT)
		for (BfThriftField choice = {0}; bf_thrift_next_field(reader, &choice);)
		{
			value = choice.id;
			bf_thrift_skip_field(reader, choice);
		}
	else
		bf_thrift_skip_field(reader, field);
	return value;
}

static Annotation
read_logical_type(BfReader *reader, BfThriftField whole)
{
	Annotation annotation = {.logical = LOGICAL_ABSENT};

	bf_thrift_expect(reader, whole, BF_THRIFT_STRUCT);
	for (BfThriftField choice = {0}; bf_thrift_next_field(reader, &choice);)
	{
		annotation = (Annotation){choice.id > 0 ? choice.id : LOGICAL_UNKNOWN, MISSING, MISSING};
		bf_thrift_expect(reader, choice, BF_THRIFT_STRUCT);
		for (BfThriftField field = {0}; bf_thrift_next_field(reader, &field);)
		{
			if (field.id == 1)
				annotation.first = read_parameter(reader, field);
			else if (field.id == 2)
				annotation.second = read_parameter(reader, field);
			else
				bf_thrift_skip_field(reader, field);
		}
	}
	return annotation;
}

static BfFamily
unsupported(BfParquetLogical logical)
{
	return bf_parquet_family(logical, 0, 0);
}

static BfFamily
family_if(bool is_stored_as_specified, BfFamily family)
{
	return is_stored_as_specified ? family : unsupported(BF_PARQUET_UNKNOWN);
}

static BfFamily
plain_family(int64_t physical)
{
	switch (physical)
	{
		case PHYSICAL_BOOLEAN:
			return unsupported(BF_PARQUET_BOOLEAN);
		case PHYSICAL_INT32:
			return BF_FAMILY_INT4;
		case PHYSICAL_INT64:
			return BF_FAMILY_INT8;
		case PHYSICAL_INT96:
			return unsupported(BF_PARQUET_INT96);
		case PHYSICAL_FLOAT:
			return bf_parquet_family(BF_PARQUET_FLOAT, 4, 0);
		case PHYSICAL_DOUBLE:
			return bf_parquet_family(BF_PARQUET_FLOAT, 8, 0);
		case PHYSICAL_BYTE_ARRAY:
		case PHYSICAL_FIXED_BYTES:
			return BF_FAMILY_BYTEA;
		default:
			return unsupported(BF_PARQUET_UNKNOWN);
	}
}

/* Integers of 8 and 16 bits are widened to INT32, which holds the unsigned ones too. */
static BfFamily
integer_family(int64_t physical, int64_t bits, int64_t is_signed)
{
	int size = physical == PHYSICAL_INT32 ? 4 : 8;

	if ((physical != PHYSICAL_INT32 && physical != PHYSICAL_INT64) || is_signed == MISSING)
		return unsupported(BF_PARQUET_UNKNOWN);
	if (is_signed || bits == 8 || bits == 16)
		return plain_family(physical);
	return bf_parquet_family(BF_PARQUET_UNSIGNED, size, 0);
}

static BfFamily
decimal_family(int64_t physical, int64_t length, int64_t scale, int64_t precision)
{
	if (scale < 0 || scale > BF_MAX_DECIMAL_DIGITS || precision > BF_MAX_DECIMAL_DIGITS)
		return unsupported(BF_PARQUET_IRREGULAR_DECIMAL);
	if (physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64)
		return bf_parquet_family(BF_PARQUET_INTEGER_DECIMAL, physical == PHYSICAL_INT32 ? 4 : 8,
								 (int) scale);
	if (physical == PHYSICAL_BYTE_ARRAY)
		return bf_parquet_family(BF_PARQUET_BYTES_DECIMAL, 0, (int) scale);
	if (length >= 1 && length <= BF_MAX_DECIMAL_SIZE)
		return bf_parquet_family(BF_PARQUET_BYTES_DECIMAL, (int) length, (int) scale);
	return unsupported(BF_PARQUET_IRREGULAR_DECIMAL);
}

static BfFamily
timestamp_family(int64_t physical, int64_t is_utc, int64_t unit)
{
	if (physical != PHYSICAL_INT64 || is_utc == MISSING || unit < UNIT_MILLIS || unit > UNIT_NANOS)
		return unsupported(BF_PARQUET_UNKNOWN);
	return bf_parquet_family(is_utc ? BF_PARQUET_TIMESTAMPTZ : BF_PARQUET_TIMESTAMP, 8,
							 3 * (int) unit);
}

/* `length` is that of a fixed-length byte array, and 0 for every other physical type. */
static BfFamily
column_family(int64_t physical, int64_t length, Annotation annotation)
{
	switch (annotation.logical)
	{
		case LOGICAL_ABSENT:
			return plain_family(physical);
		case LOGICAL_STRING:
		case LOGICAL_ENUM:
			return family_if(physical == PHYSICAL_BYTE_ARRAY, BF_FAMILY_TEXT);
		case LOGICAL_INTEGER:
			return integer_family(physical, annotation.first, annotation.second);
		case LOGICAL_DECIMAL:
			return decimal_family(physical, length, annotation.first, annotation.second);
		case LOGICAL_TIMESTAMP:
			return timestamp_family(physical, annotation.first, annotation.second);
		case LOGICAL_DATE:
			return family_if(physical == PHYSICAL_INT32, bf_parquet_family(BF_PARQUET_DATE, 4, 0));
		case LOGICAL_UUID:
			return family_if(length == 16, bf_parquet_family(BF_PARQUET_UUID, 16, 0));
		case LOGICAL_FLOAT16:
			return family_if(length == 2, bf_parquet_family(BF_PARQUET_FLOAT, 2, 0));
		case LOGICAL_TIME:
			return unsupported(BF_PARQUET_TIME);
		case LOGICAL_INTERVAL:
			return unsupported(BF_PARQUET_INTERVAL);
		case LOGICAL_JSON:
			return unsupported(BF_PARQUET_JSON);
		case LOGICAL_BSON:
			return unsupported(BF_PARQUET_BSON);
		default:
			return unsupported(BF_PARQUET_UNKNOWN);
	}
}

BfParquetElement
bf_parquet_read_element(BfReader *reader)
{
	BfParquetElement element = {.physical = BF_PARQUET_GROUP};
	Annotation logical = {.logical = LOGICAL_ABSENT};
	Annotation converted = {.logical = LOGICAL_ABSENT};
	int64_t length = 0;
	int64_t scale = 0;
	int64_t precision = 0;

	for (BfThriftField field = {0}; bf_thrift_next_field(reader, &field);)
	{
		if (field.id == ELEMENT_TYPE)
			element.physical = bf_thrift_integer_field(reader, field);
		else if (field.id == ELEMENT_TYPE_LENGTH)
			length = bf_thrift_integer_field(reader, field);
		else if (field.id == ELEMENT_NAME)
			element.name = bf_thrift_binary_field(reader, field);
		else if (field.id == ELEMENT_CHILDREN)
			element.children = bf_thrift_integer_field(reader, field);
		else if (field.id == ELEMENT_CONVERTED_TYPE)
			converted = read_converted_type(reader, field);
		else if (field.id == ELEMENT_SCALE)
			scale = bf_thrift_integer_field(reader, field);
		else if (field.id == ELEMENT_PRECISION)
			precision = bf_thrift_integer_field(reader, field);
		else if (field.id == ELEMENT_LOGICAL_TYPE)
			logical = read_logical_type(reader, field);
		else
			bf_thrift_skip_field(reader, field);
	}
	if (element.name.data == NULL || element.children < 0)
		bf_reject(reader, "a schema element has no name, or fewer than no children");

	/* Some writers give a group a physical type as well. */
	if (element.children > 0)
		element.physical = BF_PARQUET_GROUP;
	if (converted.logical == LOGICAL_DECIMAL)
		converted = (Annotation){LOGICAL_DECIMAL, scale, precision};
	element.is_always_null = logical.logical == LOGICAL_NULL;
	element.is_integer = element.physical == PHYSICAL_INT32 || element.physical == PHYSICAL_INT64;
	element.family =
		column_family(element.physical, element.physical == PHYSICAL_FIXED_BYTES ? length : 0,
					  logical.logical != LOGICAL_ABSENT ? logical : converted);
	return element;
}
