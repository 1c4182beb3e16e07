/*
 * The type of a Parquet column, as far as a key's bytes depend on it.
 *
 * Parquet hashes a value as it is stored, so a decimal's key depends on its scale and width, and a
 * timestamp's on its unit. A filter remembers those as one number, the detail of the key family
 * BF_FAMILY_PARQUET. Columns of text, bytes and signed integers need no detail, and have the plain
 * families instead.
 */
#ifndef BF_FORMATS_PARQUET_TYPE_H
#define BF_FORMATS_PARQUET_TYPE_H

#include "formats/fields.h"

/* The largest decimal that can be probed. 128 bytes hold any number of 300 digits. */
#define BF_MAX_DECIMAL_SIZE 128
#define BF_MAX_DECIMAL_DIGITS 300

/* These numbers are stored. */
typedef enum BfParquetLogical
{
	BF_PARQUET_UNSIGNED = 1,
	BF_PARQUET_FLOAT = 2,
	BF_PARQUET_UUID = 3,
	BF_PARQUET_DATE = 4,
	BF_PARQUET_TIMESTAMP = 5,
	BF_PARQUET_TIMESTAMPTZ = 6,
	BF_PARQUET_INTEGER_DECIMAL = 7, /* stored as INT32 or INT64, which are little-endian */
	BF_PARQUET_BYTES_DECIMAL = 8,   /* stored as a byte array, which is big-endian */
	/*
	 * A filter that we made for a chunk without a usable one. It takes keys of any type, and finds
	 * all of them, or none if it is empty. Its `size` is 0, or the column's type from those below.
	 */
	BF_PARQUET_STAND_IN = 9,

	/*
	 * We cannot hash the rest, so their chunks get a stand-in. Release 1.1 stored such a chunk's
	 * own filter under these numbers, and it must still open.
	 */
	BF_PARQUET_UNKNOWN = 64,
	BF_PARQUET_BOOLEAN = 65,
	BF_PARQUET_TIME = 66,
	BF_PARQUET_INT96 = 67,
	BF_PARQUET_INTERVAL = 68,
	BF_PARQUET_JSON = 69,
	BF_PARQUET_BSON = 70,
	BF_PARQUET_IRREGULAR_DECIMAL = 71, /* too large, or padded to a length that we cannot know */
} BfParquetLogical;

static inline bool
bf_is_unsupported_type(int logical)
{
	return logical >= BF_PARQUET_UNKNOWN && logical <= BF_PARQUET_IRREGULAR_DECIMAL;
}

typedef struct BfParquetType
{
	BfParquetLogical logical;
	int size;  /* the bytes of a value, or 0 for a decimal that takes as few as it can */
	int scale; /* the digits after the point, of a decimal or of a timestamp's seconds */
} BfParquetType;

/* The detail's first byte is the logical type, the next the size, and the next two the scale. */
static inline BfFamily
bf_parquet_family(BfParquetLogical logical, int size, int scale)
{
	return bf_make_family(BF_FAMILY_PARQUET,
						  logical | (uint64_t) size << 8 | (uint64_t) scale << 16);
}

static inline bool
bf_is_parquet_family(BfFamily family)
{
	return bf_family_number(family) == BF_FAMILY_PARQUET;
}

/* Every field is zero for another family. */
static inline BfParquetType
bf_parquet_type(BfFamily family)
{
	uint64_t detail = bf_is_parquet_family(family) ? bf_family_detail(family) : 0;

	return (BfParquetType){(uint8_t) detail, (uint8_t) (detail >> 8), (uint16_t) (detail >> 16)};
}

static inline bool
bf_is_stand_in_family(BfFamily family)
{
	return bf_parquet_type(family).logical == BF_PARQUET_STAND_IN;
}

/* Returns the family of the SQL values that match the column, or BF_FAMILY_NONE if none does. */
static inline BfFamily
bf_parquet_sql_family(BfFamily family)
{
	BfParquetType type = bf_parquet_type(family);

	switch (type.logical)
	{
		case BF_PARQUET_UNSIGNED:
		case BF_PARQUET_INTEGER_DECIMAL:
		case BF_PARQUET_BYTES_DECIMAL:
			return BF_FAMILY_NUMBER;
		case BF_PARQUET_FLOAT:
			return type.size == 4 ? BF_FAMILY_FLOAT4 : BF_FAMILY_FLOAT8;
		case BF_PARQUET_UUID:
			return BF_FAMILY_UUID;
		case BF_PARQUET_DATE:
			return BF_FAMILY_DATE;
		case BF_PARQUET_TIMESTAMP:
			return BF_FAMILY_TIMESTAMP;
		case BF_PARQUET_TIMESTAMPTZ:
			return BF_FAMILY_TIMESTAMPTZ;
		default:
			return BF_FAMILY_NONE;
	}
}

/* Whether a family of Parquet's has a detail that some release has written. */
bool bf_is_valid_parquet_family(BfFamily family);

/* Like bf_write_short_family_name(), but a valid family of Parquet's is named for its type. */
const char *bf_write_family_name(BfFamily family, char buffer[BF_FAMILY_NAME_SIZE]);

/* The physical type of an element that is a group of columns. */
#define BF_PARQUET_GROUP (-1)

/* One element of a file's schema: a column, or a group of them. */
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
