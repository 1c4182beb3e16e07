/*
 * The functions that turn a value into the bytes of its key, as docs/dev/format.md specifies them.
 * Values that are equal in SQL get the same bytes. families.c says which function reads which type.
 */
#ifndef BF_KEYS_KEY_BYTES_H
#define BF_KEYS_KEY_BYTES_H

#include "catalog/pg_type.h"
#include "formats/format.h"
#include "lib/stringinfo.h"

typedef struct BfKeyReader BfKeyReader;

/* Sets *key to a value's bytes. Returns false for a number that the family cannot hold. */
typedef bool (*BfReadKey)(BfKeyReader *reader, Datum value, BfBytes *key);

/* The state that is needed to read keys of one SQL type. Callers use it through keys.h. */
struct BfKeyReader
{
	Oid type;                /* the keys' type, or its base type if it is a domain */
	BfFamily own_family;     /* the family of that type */
	BfFamily family;         /* the filter's family, as it would be after adding these keys */
	const BfKind *kind;      /* the kind of the filter that the reader was last given */
	BfReadKey read_own;      /* reads a key as own_family */
	BfReadKey read;          /* reads a key as `family` */
	struct BfRowReader *row; /* the readers of the fields, or NULL unless the keys are rows */
	Oid to_utf8; /* the function that converts the database's text to UTF-8, if one is needed */
	bool is_verbatim;    /* a key is simply the contents of a varlena */
	bool never_fails;    /* bf_read_key() raises no error, whatever the value */
	uint8_t scratch[24]; /* holds the bytes of the last key, if they had to be computed */
};

bool bf_read_varlena(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_text(BfKeyReader *reader, Datum value, BfBytes *key);
/* Reads text for a filter that has char(n) keys. core/family.h says why that differs. */
bool bf_read_text_beside_char(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_32_bits(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_64_bits(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_boolean(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_integer(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_numeric(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_float4(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_float8(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_jsonb(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_uuid(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_inet(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_interval(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_macaddr(BfKeyReader *reader, Datum value, BfBytes *key);
bool bf_read_macaddr8(BfKeyReader *reader, Datum value, BfBytes *key);

/* Returns the characters of a value of the text family, in the database's encoding. */
BfBytes bf_text_bytes(Oid type, Datum value);

/* Converts text from the database's encoding, so that a key is the same in every database. */
BfBytes bf_to_utf8(const BfKeyReader *reader, BfBytes text);

/* Makes the low `size` bytes of a word the key, in little-endian order. Returns true. */
static inline bool
bf_put_word(BfKeyReader *reader, uint64 word, size_t size, BfBytes *key)
{
	bf_store64(reader->scratch, word);
	*key = (BfBytes){reader->scratch, size};
	return true;
}

/* Appends one part of a compound key. Its length goes first, so that parts cannot run together. */
static inline void
bf_append_part(StringInfo key, BfBytes part)
{
	uint8_t length[4];

	bf_store32(length, part.size);
	appendBinaryStringInfo(key, (const char *) length, sizeof(length));
	appendBinaryStringInfo(key, (const char *) part.data, (int) part.size);
}

static inline int64
bf_integer_of(Oid type, Datum value)
{
	if (type == INT8OID)
		return DatumGetInt64(value);
	if (type == INT4OID)
		return DatumGetInt32(value);
	return type == OIDOID ? (int64) DatumGetObjectId(value) : DatumGetInt16(value);
}

#endif
