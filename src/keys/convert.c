/* Converts keys between families. No conversion here may depend on a session's settings. */
#include "postgres.h"

#include "keys/convert.h"

#include "keys/families.h"
#include "keys/key_bytes.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

/* Steps past the pattern, in which 9 stands for any digit, if the text starts with it. */
static bool
accept_pattern(const char **text, const char *pattern)
{
	const char *next = *text;

	for (; *pattern != '\0'; pattern++, next++)
		if (*pattern == '9' ? *next < '0' || *next > '9' : *next != *pattern)
			return false;
	*text = next;
	return true;
}

static bool
accept_time(const char **text)
{
	if (!accept_pattern(text, "99:99:99") && !accept_pattern(text, "999999"))
		return accept_pattern(text, "99:99");
	if (accept_pattern(text, ".9"))
		*text += strspn(*text, "0123456789");
	return true;
}

static bool
accept_offset(const char **text)
{
	if (!accept_pattern(text, "+99") && !accept_pattern(text, "-99"))
		return accept_pattern(text, "Z");

	/* PostgreSQL itself writes seconds in the offsets of old local times. */
	(void) (accept_pattern(text, ":99:99") || accept_pattern(text, ":99") ||
			accept_pattern(text, "99"));
	return true;
}

static bool
is_iso8601(const char *text, BfFamily family)
{
	if (family == BF_FAMILY_TIME)
		return accept_time(&text) && *text == '\0';
	if (!accept_pattern(&text, "9999-99-99") && !accept_pattern(&text, "99999999"))
		return false;
	if (*text == '\0' || family == BF_FAMILY_DATE)
		return *text == '\0' && family != BF_FAMILY_TIMESTAMPTZ;
	if ((!accept_pattern(&text, "T") && !accept_pattern(&text, " ")) || !accept_time(&text))
		return false;
	return (family == BF_FAMILY_TIMESTAMP || accept_offset(&text)) && *text == '\0';
}

/*
 * PostgreSQL reads '01/02/2024' according to DateStyle, and a time without an offset according to
 * TimeZone. The same text must always be the same key, so this raises unless the text is ISO 8601
 * with exactly the parts that the family needs. The type's input function then checks the values.
 * Returns a form which that function reads alike under every setting.
 */
static char *
check_iso8601(char *string, BfFamily family)
{
	if (strcmp(string, "infinity") == 0 || strcmp(string, "-infinity") == 0)
		return string;
	if (!is_iso8601(string, family))
		ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("text key \"%s\" is not an ISO 8601 %s", string, bf_family_name(family)),
				errhint("Write it like %s, or cast the key to %s.",
						bf_family_rules(family)->iso8601, bf_family_name(family)));

	/* The meaning of Z depends on timezone_abbreviations, so it is replaced by its offset. */
	int last = (int) strlen(string) - 1;

	return string[last] == 'Z' ? psprintf("%.*s+00", last, string) : string;
}

static Datum
call_input(PGFunction input, const char *string)
{
	return DirectFunctionCall3(input, CStringGetDatum(string), ObjectIdGetDatum(InvalidOid),
							   Int32GetDatum(-1));
}

/*
 * With IntervalStyle set to sql_standard, the minus in '-1 day 2 hours' also applies to the hours.
 * So we parse the text in both ways, and accept it only if the setting makes no difference.
 */
static Datum
parse_interval(const char *string)
{
	int session_style = IntervalStyle;
	volatile Datum standard = 0;
	volatile Datum usual = 0;

	PG_TRY();
	{
		IntervalStyle = INTSTYLE_POSTGRES;
		usual = call_input(interval_in, string);
		IntervalStyle = INTSTYLE_SQL_STANDARD;
		standard = call_input(interval_in, string);
	}
	PG_FINALLY();
	{
		IntervalStyle = session_style;
	}
	PG_END_TRY();

	if (!DatumGetBool(DirectFunctionCall2(interval_eq, usual, standard)))
		ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("the meaning of text key \"%s\" depends on IntervalStyle", string),
				errhint("Give each part its own sign, or cast the key to interval."));
	return usual;
}

/* Parses a text key as the first type of the filter's family. */
static Datum
parse_text(const BfKeyReader *reader, Datum value)
{
	const BfFamilyRules *rules = bf_family_rules(reader->family);
	BfBytes bytes = bf_text_bytes(reader->type, value);
	char *string = pnstrdup((const char *) bytes.data, bytes.size);

	if (rules->iso8601 != NULL)
		string = check_iso8601(string, reader->family);
	if (reader->family == BF_FAMILY_INTERVAL)
		return parse_interval(string);
	return call_input(rules->input, string);
}

static bool
read_parsed_text(BfKeyReader *reader, Datum value, BfBytes *key)
{
	return bf_family_rules(reader->family)->types[0].read(reader, parse_text(reader, value), key);
}

static bool
read_at_float_width(BfKeyReader *reader, Datum value, BfBytes *key)
{
	bool narrow = reader->family == BF_FAMILY_FLOAT4;
	PGFunction cast;

	if (reader->type == NUMERICOID)
		cast = narrow ? numeric_float4 : numeric_float8;
	else if (reader->own_family == BF_FAMILY_NUMBER)
	{
		value = Int64GetDatum(bf_integer_of(reader->type, value));
		cast = narrow ? i8tof : i8tod;
	}
	else
		cast = narrow ? dtof : ftod;
	return bf_family_rules(reader->family)
		->types[0]
		.read(reader, DirectFunctionCall1(cast, value), key);
}

static bool
is_float(BfFamily family)
{
	return family == BF_FAMILY_FLOAT4 || family == BF_FAMILY_FLOAT8;
}

BfReadKey
bf_find_conversion(const BfKeyReader *reader, BfFamily family)
{
	BfFamily own = reader->own_family;

	if (bf_is_text_family(own) && bf_family_number(family) != BF_FAMILY_ROW)
		return read_parsed_text;
	if (is_float(family) && (is_float(own) || own == BF_FAMILY_NUMBER))
		return read_at_float_width;
	if (own == BF_FAMILY_NUMBER && (family == BF_FAMILY_INT4 || family == BF_FAMILY_INT8))
		return reader->read_own;
	return NULL;
}

/* Reads an integer that fits int8 but not int4, for a filter of int4 keys. */
static bool
put_beyond_int4(BfKeyReader *reader, int64 integer, BfBytes *key)
{
	if (reader->kind->wide_integers == BF_WIDE_UNSIGNED)
		return integer == (uint32) integer &&
			   bf_put_word(reader, (uint64) integer, sizeof(int32), key);
	return bf_put_word(reader, (uint64) integer, sizeof(int64), key);
}

bool
bf_read_wide_integer(BfKeyReader *reader, Datum value, BfBytes *key)
{
	BfWideIntegers wide = reader->kind->wide_integers;

	if (wide == BF_WIDE_NONE ||
		(reader->family != BF_FAMILY_INT4 && reader->family != BF_FAMILY_INT8))
		return false;
	if (reader->read_own == bf_read_integer)
		return put_beyond_int4(reader, bf_integer_of(reader->type, value), key);

	Datum number = reader->type == NUMERICOID ? value : parse_text(reader, value);
	char *digits = numeric_normalize(DatumGetNumeric(number));
	char *end;

	errno = 0;

	int64 integer = strtoll(digits, &end, 10);

	/* A fraction, NaN or infinity is in no filter of integers. */
	if (*end != '\0')
		return false;
	if (errno == 0)
		return put_beyond_int4(reader, integer, key);
	if (wide == BF_WIDE_DECIMAL)
	{
		*key = (BfBytes){(const uint8_t *) digits, strlen(digits)};
		return true;
	}
	if (wide != BF_WIDE_UNSIGNED || reader->family != BF_FAMILY_INT8 || integer < 0)
		return false;

	errno = 0;

	uint64 word = strtoull(digits, NULL, 10);

	return errno == 0 && bf_put_word(reader, word, sizeof(word), key);
}
