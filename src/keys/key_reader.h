/* The state that is needed to read keys of one SQL type. Callers use it through keys.h. */
#ifndef BF_KEYS_KEY_READER_H
#define BF_KEYS_KEY_READER_H

#include "formats/format.h"

typedef struct BfKeyReader BfKeyReader;

/* Sets *key to a value's bytes. Returns false for a number that the family cannot hold. */
typedef bool (*BfReadKey)(BfKeyReader *reader, Datum value, BfBytes *key);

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

#endif
