/* The table of key families. A new family needs a row here, and a number in core/family.h. */
#include "postgres.h"

#include "keys/families.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "formats/parquet_type.h"
#include "keys/key_bytes.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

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

/*
 * What to tell a user whose key does not suit a filter.
 *
 * "Cast it" is often bad advice. Many pairs of types have no cast, and some casts give another key
 * than the one that the filter holds: a bytea becomes hex digits, and a date follows DateStyle. So
 * each pair that has a sensible conversion is listed, and sql/hints.sql follows every hint.
 */

#define FAMILY(name) (1U << BF_FAMILY_##name)
#define INTEGERS (FAMILY(NUMBER) | FAMILY(INT4) | FAMILY(INT8))
#define FLOATS (FAMILY(FLOAT4) | FAMILY(FLOAT8))
#define TIMESTAMPS (FAMILY(TIMESTAMP) | FAMILY(TIMESTAMPTZ))
#define TIMES (FAMILY(DATE) | TIMESTAMPS)

/* The first row that matches both families applies. The hints for text are in families[]. */
static const struct
{
	unsigned from;
	unsigned to;
	const char *hint;
} conversions[] = {
	{FAMILY(UUID), FAMILY(BYTEA), "Pass the key's 16 bytes, as in uuid_send(key)."},
	{FAMILY(BYTEA), FAMILY(UUID),
	 "Read the key's 16 bytes as a uuid, as in encode(key, 'hex')::uuid."},
	{FLOATS, INTEGERS, "Cast the key to bigint or numeric."},
	{FAMILY(BOOLEAN), INTEGERS | FLOATS, "Cast the key to integer."},
	{FAMILY(NUMBER), FAMILY(BOOLEAN), "Compare the key with zero, as in key <> 0."},
	{FAMILY(DATE), INTEGERS,
	 "Pass the number that was added. Parquet and Spark count days, as in key - DATE "
	 "'1970-01-01'."},
	{TIMESTAMPS, FAMILY(NUMBER) | FAMILY(INT8),
	 "Pass the number that was added, in its unit. Microseconds are usual, as in extract(epoch "
	 "FROM key) * 1000000."},
	{TIMES, FAMILY(DATE), "Cast the key to date."},
	{TIMES, FAMILY(TIMESTAMP), "Cast the key to timestamp."},
	{TIMES, FAMILY(TIMESTAMPTZ), "Cast the key to timestamptz."},
	{TIMESTAMPS, FAMILY(TIME), "Cast the key to time."},
	{FAMILY(TIME), FAMILY(INTERVAL), "Cast the key to interval."},
	{FAMILY(MACADDR), FAMILY(MACADDR8), "Cast the key to macaddr8."},
	{FAMILY(MACADDR8), FAMILY(MACADDR), "Cast the key to macaddr."},
	{FAMILY(NUMBER) | FAMILY(BOOLEAN), FAMILY(JSONB), "Convert the key, as in to_jsonb(key)."},
};

const char *
bf_conversion_hint(BfFamily from, BfFamily to)
{
	if (bf_is_text_family(to))
		return bf_family_rules(from)->as_text;
	if (bf_family_number(to) == BF_FAMILY_ROW)
		return "Pass all fields of the key, in parentheses and in that order.";
	if (bf_is_parquet_family(to))
		to = bf_parquet_sql_family(to);
	for (size_t i = 0; i < lengthof(conversions); i++)
		if ((conversions[i].from & 1U << bf_family_number(from)) != 0 &&
			(conversions[i].to & 1U << bf_family_number(to)) != 0)
			return conversions[i].hint;
	return "Pass the key in the form in which the filter's keys were added. If the filter was "
		   "imported, check its key_type.";
}

/* The extension may be in any schema, so its type is recognized by name. */
static bool
is_filter_type(Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);

	bool is_filter =
		strcmp(NameStr(((Form_pg_type) GETSTRUCT(tuple))->typname), "bloomfilter") == 0;

	ReleaseSysCache(tuple);
	return is_filter;
}

const char *
bf_unsupported_key_hint(Oid type)
{
	if (type_is_array(type))
		return "For an array of keys, use bf_add_all, bf_contains_each, bf.madd or bf.mexists. To "
			   "make the array one key, cast it to text.";
	if (type == JSONOID)
		return "Cast the key to jsonb.";
	if (is_filter_type(type))
		return "To test whether filter a holds every key of filter b, use (a & b) = b. To unite "
			   "them, use a | b. To make a filter one key, cast it to bytea.";
	return "Cast the key to a supported type, such as text. Equal keys must have equal text: use "
		   "lower(key::text) for citext.";
}
