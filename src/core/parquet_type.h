/*
 * The type of a Parquet column, as far as a key's bytes depend on it.
 *
 * Parquet hashes a value as it is stored, so a decimal's key depends on its scale and width, and a
 * timestamp's on its unit. A filter remembers those as one number, the detail of its key family.
 */
#ifndef BF_CORE_PARQUET_TYPE_H
#define BF_CORE_PARQUET_TYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
static inline uint64_t
bf_pack_parquet_type(BfParquetType type)
{
	return type.logical | (uint64_t) type.size << 8 | (uint64_t) type.scale << 16;
}

static inline BfParquetType
bf_unpack_parquet_type(uint64_t detail)
{
	return (BfParquetType){(uint8_t) detail, (uint8_t) (detail >> 8), (uint16_t) (detail >> 16)};
}

/* Whether a stored detail is one that any release has written. */
bool bf_is_valid_parquet_type(uint64_t detail);

/* Returns a valid type's name, as bf_info() shows it. It may be written into the buffer. */
const char *bf_parquet_type_name(uint64_t detail, char *buffer, size_t room);

#endif
