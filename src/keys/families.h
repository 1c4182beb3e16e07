/*
 * What the server must know about each family of keys: which SQL types belong to it, and how they
 * are read. The families' stored numbers and names need no server, and are in core/family.h.
 */
#ifndef BF_KEYS_FAMILIES_H
#define BF_KEYS_FAMILIES_H

#include "core/filter.h"
#include "fmgr.h"
#include "keys/key_bytes.h"

typedef struct BfKeyType
{
	Oid type;
	BfReadKey read;
} BfKeyType;

typedef struct BfFamilyRules
{
	BfKeyType types[5];  /* the family's types; a key of another family is converted to the first */
	PGFunction input;    /* parses text as the first type */
	const char *as_text; /* tells a user how to give such a key to a filter of text keys */
	const char *iso8601; /* an example, if text is only accepted in the form of ISO 8601 */
} BfFamilyRules;

const BfFamilyRules *bf_family_rules(BfFamily family);

/* Returns a base type's family and sets *read, or returns BF_FAMILY_NONE if it has none. */
BfFamily bf_find_family(Oid type, BfReadKey *read);

/* Returns the hint for a type that cannot be a key. */
const char *bf_unsupported_key_hint(Oid type);

/* Returns the hint for a key of one family that was given to a filter of another. */
const char *bf_conversion_hint(BfFamily from, BfFamily to);

#endif
