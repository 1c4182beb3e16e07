/* The table of key families. A new family needs a row here, and a number in core/family.h. */
#include "postgres.h"

#include "keys/families.h"

#include "access/transam.h"
#include "keys/jsonb_key.h"
#include "keys/key_bytes.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#define CAST "Cast the key to text."
#define WRITE(example) "Write the key as the filter's keys were written, as in " example "."

/* clang-format off */
static const BfFamilyRules families[BF_FAMILY_COUNT] = {
	[BF_FAMILY_TEXT] = {{{TEXTOID, bf_read_varlena}, {VARCHAROID, bf_read_varlena},
		{NAMEOID, bf_read_text}, {ANYENUMOID, bf_read_text}, {UNKNOWNOID, bf_read_text}}},
	[BF_FAMILY_CHAR] = {{{BPCHAROID, bf_read_text}}},
	[BF_FAMILY_BYTEA] = {{{BYTEAOID, bf_read_varlena}}, byteain,
		"Decode the key, as in convert_from(key, 'UTF8')."},
	[BF_FAMILY_NUMBER] = {{{NUMERICOID, bf_read_numeric}, {INT2OID, bf_read_integer},
		{INT4OID, bf_read_integer}, {INT8OID, bf_read_integer}, {OIDOID, bf_read_integer}},
		numeric_in, CAST},
	[BF_FAMILY_FLOAT4] = {{{FLOAT4OID, bf_read_float4}}, float4in, CAST},
	[BF_FAMILY_FLOAT8] = {{{FLOAT8OID, bf_read_float8}}, float8in, CAST},
	[BF_FAMILY_UUID] = {{{UUIDOID, bf_read_uuid}}, uuid_in, CAST},
	[BF_FAMILY_INET] = {{{INETOID, bf_read_inet}, {CIDROID, bf_read_inet}}, inet_in,
		WRITE("abbrev(key::inet)")},
	[BF_FAMILY_BOOLEAN] = {{{BOOLOID, bf_read_boolean}}, boolin, CAST},
	[BF_FAMILY_DATE] = {{{DATEOID, bf_read_32_bits}}, date_in,
		WRITE("to_char(key, 'YYYY-MM-DD')"), "2024-01-31"},
	[BF_FAMILY_TIMESTAMP] = {{{TIMESTAMPOID, bf_read_64_bits}}, timestamp_in,
		WRITE("to_char(key, 'YYYY-MM-DD HH24:MI:SS')"), "2024-01-31T12:00:00"},
	[BF_FAMILY_TIMESTAMPTZ] = {{{TIMESTAMPTZOID, bf_read_64_bits}}, timestamptz_in,
		WRITE("to_char(key AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS')"),
		"2024-01-31T12:00:00+01:00"},
	/* No SQL type belongs to these two. Numbers and text are converted to them. */
	[BF_FAMILY_INT4] = {{{InvalidOid, bf_read_numeric}}, numeric_in},
	[BF_FAMILY_INT8] = {{{InvalidOid, bf_read_numeric}}, numeric_in},
	[BF_FAMILY_JSONB] = {{{JSONBOID, bf_read_jsonb}}, jsonb_in, WRITE("key::text")},
	[BF_FAMILY_INTERVAL] = {{{INTERVALOID, bf_read_interval}}, interval_in, WRITE("key::text")},
	[BF_FAMILY_TIME] = {{{TIMEOID, bf_read_64_bits}}, time_in, CAST, "12:00:00"},
	[BF_FAMILY_MACADDR] = {{{MACADDROID, bf_read_macaddr}}, macaddr_in, CAST},
	[BF_FAMILY_MACADDR8] = {{{MACADDR8OID, bf_read_macaddr8}}, macaddr8_in, CAST},
	/* row_key.c recognizes and reads rows, using the families above for their fields. */
	[BF_FAMILY_ROW] = {.as_text = WRITE("key::text")},
	/* No SQL type belongs to this one either. parquet_keys.c converts keys to it. */
	[BF_FAMILY_PARQUET] = {{{InvalidOid}}},
};
/* clang-format on */

const BfFamilyRules *
bf_family_rules(BfFamily family)
{
	return &families[bf_family_number(family)];
}

BfFamily
bf_find_family(Oid type, BfReadKey *read)
{
	Oid listed_as = type >= FirstGenbkiObjectId && type_is_enum(type) ? ANYENUMOID : type;

	for (BfFamily family = BF_FAMILY_TEXT; family < BF_FAMILY_COUNT; family++)
		for (size_t i = 0; i < lengthof(families[family].types); i++)
			if (families[family].types[i].type == listed_as)
			{
				*read = families[family].types[i].read;
				return family;
			}
	return BF_FAMILY_NONE;
}
