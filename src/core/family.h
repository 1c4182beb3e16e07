/*
 * The families of keys.
 *
 * A family is a group of SQL types whose equal values are one key, such as smallint, bigint and
 * numeric. A filter holds keys of one family and stores its number, so that a key of the wrong type
 * is an error and not a wrong answer. keys/families.c lists the types of each family.
 *
 * Text has three numbers. A char(n) key is hashed without its padding, but a client reads it with
 * the padding, and sends that back as text, in which trailing spaces count. So a filter records
 * whether its keys were added as text, as char(n), or as both. That decides only how a text key
 * that ends in a space is read. To users, and to equality, all three are the family text.
 */
#ifndef BF_CORE_FAMILY_H
#define BF_CORE_FAMILY_H

#include <stdbool.h>
#include <stdint.h>

/*
 * The low byte is one of the numbers below. The upper 56 bits are a detail, which is zero unless
 * the number says otherwise. bf_families_match() says whether two filters hold one sort of key.
 */
typedef uint64_t BfFamily;

/* These numbers are stored. */
typedef enum BfFamilyNumber
{
	BF_FAMILY_NONE = 0, /* the first add will set it */
	BF_FAMILY_TEXT = 1,
	BF_FAMILY_BYTEA = 2,
	BF_FAMILY_NUMBER = 3,
	BF_FAMILY_FLOAT4 = 4,
	BF_FAMILY_FLOAT8 = 5,
	BF_FAMILY_UUID = 6,
	BF_FAMILY_INET = 7,
	BF_FAMILY_BOOLEAN = 8,
	BF_FAMILY_DATE = 9,
	BF_FAMILY_TIMESTAMP = 10,
	BF_FAMILY_TIMESTAMPTZ = 11,
	BF_FAMILY_INT4 = 12, /* other systems' filters only; the key is 4 bytes, little-endian */
	BF_FAMILY_INT8 = 13, /* likewise, 8 bytes */
	BF_FAMILY_JSONB = 14,
	BF_FAMILY_INTERVAL = 15,
	BF_FAMILY_TIME = 16,
	BF_FAMILY_MACADDR = 17,
	BF_FAMILY_MACADDR8 = 18,
	BF_FAMILY_ROW = 19,           /* its detail is the row's shape */
	BF_FAMILY_PARQUET = 20,       /* its detail is in formats/parquet_type.h */
	BF_FAMILY_CHAR = 21,          /* text whose trailing spaces are ignored */
	BF_FAMILY_TEXT_AND_CHAR = 22, /* text in which a trailing space is ambiguous, and refused */
	BF_FAMILY_COUNT
} BfFamilyNumber;

static inline int
bf_family_number(BfFamily family)
{
	return (int) (family & 0xff);
}

static inline uint64_t
bf_family_detail(BfFamily family)
{
	return family >> 8;
}

/* The detail must fit in 56 bits. */
static inline BfFamily
bf_make_family(int number, uint64_t detail)
{
	return detail << 8 | (uint8_t) number;
}

/*
 * The shape of a row lists the family number of each field in 7 bits, with the first field in the
 * lowest bits and zeros after the last. So the shape of (number, text) is 3 + 1 * 128.
 */
#define BF_MIN_ROW_FIELDS 2
#define BF_MAX_ROW_FIELDS 8
#define BF_ROW_FIELD_BITS 7

_Static_assert(BF_FAMILY_COUNT <= 1 << BF_ROW_FIELD_BITS, "every family fits in a row's field");
_Static_assert(BF_MAX_ROW_FIELDS <= 56 / BF_ROW_FIELD_BITS, "every shape fits in a detail");

/* Returns the family of a field, counted from 0, or BF_FAMILY_NONE past the last one. */
static inline BfFamily
bf_row_field(BfFamily row, int field)
{
	return bf_family_detail(row) >> (BF_ROW_FIELD_BITS * field) & ((1U << BF_ROW_FIELD_BITS) - 1);
}

int bf_row_field_count(BfFamily row);

/* Returns the row's family with one more field. A row begins as BF_FAMILY_ROW, without fields. */
BfFamily bf_row_append(BfFamily row, BfFamily field);

static inline bool
bf_is_text_family(BfFamily family)
{
	return family == BF_FAMILY_TEXT || family == BF_FAMILY_CHAR ||
		   family == BF_FAMILY_TEXT_AND_CHAR;
}

/* Puts `text` in the place of any of the three families of text, also in the fields of a row. */
BfFamily bf_replace_text_family(BfFamily family, BfFamilyNumber text);

/* Returns the family as if all char(n) keys had been added as text. */
static inline BfFamily
bf_plain_family(BfFamily family)
{
	return bf_replace_text_family(family, BF_FAMILY_TEXT);
}

static inline bool
bf_families_match(BfFamily a, BfFamily b)
{
	return a == b || bf_plain_family(a) == bf_plain_family(b);
}

/* Returns the family of a filter with the keys of both. They must match, or one must be none. */
BfFamily bf_join_families(BfFamily a, BfFamily b);

#define BF_FAMILY_NAME_SIZE 160

/*
 * Returns the family's name, which may be written into the buffer. This folder does not know
 * Parquet's types, and calls all of them "parquet", so messages use bf_family_name() instead.
 */
const char *bf_write_short_family_name(BfFamily family, char buffer[BF_FAMILY_NAME_SIZE]);

/*
 * Whether a filter can hold this family, which may be any 64 bits that were read from storage.
 * `foreign` is true for another system's filter. A Parquet type is left for its kind to check.
 */
bool bf_family_suits(BfFamily family, bool foreign);

#endif
