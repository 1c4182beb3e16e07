/*
 * Writes each type's values in their canonical form. These bytes decide which bits a key sets, so
 * they must never change, and must not depend on the server's version or byte order.
 */
#include "postgres.h"

#include "keys/key_bytes.h"

#include <math.h>
#include <sys/socket.h>

#include "compat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inet.h"
#include "utils/jsonb.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

/* An error shows no more bytes of a key than this. */
#define MAX_SHOWN_KEY 200

static inline BfBytes
varlena_bytes(Datum value)
{
	struct varlena *datum = (struct varlena *) DatumGetPointer(value);

	if (unlikely(VARATT_IS_COMPRESSED(datum) || VARATT_IS_EXTERNAL(datum)))
		datum = pg_detoast_datum_packed(datum);
	return (BfBytes){(const uint8_t *) VARDATA_ANY(datum), VARSIZE_ANY_EXHDR(datum)};
}

static BfBytes
string_bytes(const char *string)
{
	return (BfBytes){(const uint8_t *) string, strlen(string)};
}

bool
bf_read_varlena(BfKeyReader *reader, Datum value, BfBytes *key)
{
	*key = varlena_bytes(value);
	return true;
}

static BfBytes
without_padding(BfBytes text)
{
	while (text.size > 0 && text.data[text.size - 1] == ' ')
		text.size--;
	return text;
}

BfBytes
bf_text_bytes(Oid type, Datum value)
{
	if (type == NAMEOID)
		return string_bytes(NameStr(*DatumGetName(value)));
	/* A literal keeps the type unknown when it is a field of a row, as in (1, 'a'). */
	if (type == UNKNOWNOID)
		return string_bytes(DatumGetCString(value));
	if (type != TEXTOID && type != VARCHAROID && type != BPCHAROID)
		return string_bytes(DatumGetCString(DirectFunctionCall1(enum_out, value)));
	return type == BPCHAROID ? without_padding(varlena_bytes(value)) : varlena_bytes(value);
}

BfBytes
bf_to_utf8(const BfKeyReader *reader, BfBytes text)
{
	uint8_t all_bits = 0;

	if (!OidIsValid(reader->to_utf8))
		return text;

	/* ASCII is the same in every encoding that a database can have. */
	for (size_t i = 0; i < text.size; i++)
		all_bits |= text.data[i];
	if (!IS_HIGHBIT_SET(all_bits))
		return text;

	size_t room = text.size * MAX_CONVERSION_GROWTH + 1;
	unsigned char *utf8 = palloc(room);

	pg_do_encoding_conversion_buf(reader->to_utf8, GetDatabaseEncoding(), PG_UTF8,
								  (unsigned char *) text.data, (int) text.size, utf8, (int) room,
								  false);
	return string_bytes((char *) utf8);
}

bool
bf_read_text(BfKeyReader *reader, Datum value, BfBytes *key)
{
	*key = bf_to_utf8(reader, bf_text_bytes(reader->type, value));
	return true;
}

bool
bf_read_text_beside_char(BfKeyReader *reader, Datum value, BfBytes *key)
{
	BfBytes text = bf_text_bytes(reader->type, value);
	BfBytes unpadded = without_padding(text);

	if (unpadded.size < text.size && reader->family == BF_FAMILY_TEXT_AND_CHAR)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("key \"%.*s\" ends in a space, which is ambiguous in this filter",
					   pg_mbcliplen((const char *) text.data, (int) text.size, MAX_SHOWN_KEY),
					   text.data),
				errdetail("The filter is for text keys, whose trailing spaces count, but has also "
						  "taken char(n) keys, which lose them."),
				errhint("If the spaces are padding, cast the key to bpchar. If they count, rebuild "
						"the filter with its char(n) keys cast to text."));
	*key = bf_to_utf8(reader, unpadded);
	return true;
}

bool
bf_read_32_bits(BfKeyReader *reader, Datum value, BfBytes *key)
{
	return bf_put_word(reader, DatumGetUInt32(value), sizeof(int32), key);
}

bool
bf_read_64_bits(BfKeyReader *reader, Datum value, BfBytes *key)
{
	return bf_put_word(reader, (uint64) DatumGetInt64(value), sizeof(int64), key);
}

bool
bf_read_boolean(BfKeyReader *reader, Datum value, BfBytes *key)
{
	return bf_put_word(reader, DatumGetBool(value), 1, key);
}

/* An integer takes 8 bytes, except in an imported filter of int4 keys. */
static inline bool
put_integer(BfKeyReader *reader, int64 integer, BfBytes *key)
{
	if (reader->family == BF_FAMILY_INT4)
		return integer == (int32) integer &&
			   bf_put_word(reader, (uint64) integer, sizeof(int32), key);
	return bf_put_word(reader, (uint64) integer, sizeof(int64), key);
}

bool
bf_read_integer(BfKeyReader *reader, Datum value, BfBytes *key)
{
	return put_integer(reader, bf_integer_of(reader->type, value), key);
}

bool
bf_read_numeric(BfKeyReader *reader, Datum value, BfBytes *key)
{
	char *digits = numeric_normalize(DatumGetNumeric(value));
	char *end;

	errno = 0;

	int64 integer = strtoll(digits, &end, 10);

	if (*end == '\0' && errno == 0)
		return put_integer(reader, integer, key);
	if (reader->family != BF_FAMILY_NUMBER)
		return false;

	/* The prefix makes this longer than 8 bytes, so it cannot equal an integer's key. */
	*key = string_bytes(psprintf("numeric:%s", digits));
	return true;
}

/* All NaNs are equal in SQL, and so are 0 and -0. Each group gets one bit pattern. */
bool
bf_read_float4(BfKeyReader *reader, Datum value, BfBytes *key)
{
	float4 number = DatumGetFloat4(value);
	uint32 bits = isnan(number) ? 0x7fc00000 : 0;

	if (number < 0 || number > 0)
		memcpy(&bits, &number, sizeof(bits));
	return bf_put_word(reader, bits, sizeof(bits), key);
}

bool
bf_read_float8(BfKeyReader *reader, Datum value, BfBytes *key)
{
	float8 number = DatumGetFloat8(value);
	uint64 bits = isnan(number) ? UINT64_C(0x7ff8000000000000) : 0;

	if (number < 0 || number > 0)
		bits = bf_double_to_bits(number);
	return bf_put_word(reader, bits, sizeof(bits), key);
}

bool
bf_read_uuid(BfKeyReader *reader, Datum value, BfBytes *key)
{
	*key = (BfBytes){DatumGetUUIDP(value)->data, UUID_LEN};
	return true;
}

bool
bf_read_inet(BfKeyReader *reader, Datum value, BfBytes *key)
{
	inet *address = DatumGetInetPP(value);
	size_t size = ip_addrsize(address);

	memcpy(reader->scratch, ip_addr(address), size);
	reader->scratch[size] = ip_bits(address);
	*key = (BfBytes){reader->scratch, size + 1};
	return true;
}

/*
 * SQL compares intervals by their length in microseconds, with 30 days to a month. That takes more
 * than 64 bits. The infinite intervals of PostgreSQL 17 have the largest and the smallest value in
 * every field, so the same sum sets them apart from all others.
 */
bool
bf_read_interval(BfKeyReader *reader, Datum value, BfBytes *key)
{
	const Interval *interval = DatumGetIntervalP(value);
	int64 days = (int64) interval->month * DAYS_PER_MONTH + interval->day;
	unsigned __int128 length = (__int128) days * USECS_PER_DAY + interval->time;

	bf_store64(reader->scratch, (uint64) length);
	bf_store64(reader->scratch + sizeof(uint64), (uint64) (length >> 64));
	*key = (BfBytes){reader->scratch, sizeof(length)};
	return true;
}

bool
bf_read_macaddr(BfKeyReader *reader, Datum value, BfBytes *key)
{
	*key = (BfBytes){(const uint8_t *) DatumGetMacaddrP(value), 6};
	return true;
}

bool
bf_read_macaddr8(BfKeyReader *reader, Datum value, BfBytes *key)
{
	*key = (BfBytes){(const uint8_t *) DatumGetMacaddr8P(value), 8};
	return true;
}

/*
 * The stored bytes of a jsonb value will not do as a key. They keep the scale of numbers, although
 * 1.0 equals 1, and they depend on the machine's byte order and the database's encoding.
 *
 * So we write the value in a canonical form, with one letter for each token. The letter of a string
 * or a number is followed by its length and by the bytes that it would have as a key of its own.
 * jsonb already keeps an object's keys sorted and distinct, so equal values have the same tokens.
 */

static BfBytes
string_of(const JsonbValue *string)
{
	return (BfBytes){(const uint8_t *) string->val.string.val, string->val.string.len};
}

/*
 * Returns a copy whose strings are UTF-8. An object's keys are sorted by their bytes, so converting
 * them can change their order. Building the copy sorts them again.
 */
static Jsonb *
copy_as_utf8(const BfKeyReader *reader, Jsonb *original)
{
	JsonbIterator *iterator = JsonbIteratorInit(&original->root);
	JsonbInState builder = {0};
	JsonbIteratorToken token;
	JsonbValue item;

	while ((token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
	{
		bool is_scalar = token == WJB_KEY || token == WJB_VALUE || token == WJB_ELEM;
		bool wraps_scalar = token == WJB_BEGIN_ARRAY && item.val.array.rawScalar;

		CHECK_FOR_INTERRUPTS();
		if (is_scalar && item.type == jbvString)
		{
			BfBytes utf8 = bf_to_utf8(reader, string_of(&item));

			item.val.string.val = (char *) utf8.data;
			item.val.string.len = (int) utf8.size;
		}
		pushJsonbValue(&builder, token, is_scalar || wraps_scalar ? &item : NULL);
	}
	return JsonbValueToJsonb(builder.result);
}

static void
append_scalar(StringInfo key, const JsonbValue *scalar)
{
	if (scalar->type == jbvString)
	{
		appendStringInfoChar(key, 's');
		bf_append_part(key, string_of(scalar));
	}
	else if (scalar->type == jbvNumeric)
	{
		BfKeyReader numbers = {.family = BF_FAMILY_NUMBER};
		BfBytes number;

		bf_read_numeric(&numbers, NumericGetDatum(scalar->val.numeric), &number);
		appendStringInfoChar(key, 'd');
		bf_append_part(key, number);
	}
	else if (scalar->type == jbvBool)
		appendStringInfoChar(key, scalar->val.boolean ? 't' : 'f');
	else
		appendStringInfoChar(key, 'n');
}

bool
bf_read_jsonb(BfKeyReader *reader, Datum value, BfBytes *key)
{
	Jsonb *jsonb = DatumGetJsonbP(value);
	StringInfoData bytes;
	JsonbIteratorToken token;
	JsonbValue item;

	if (OidIsValid(reader->to_utf8))
		jsonb = copy_as_utf8(reader, jsonb);

	JsonbIterator *iterator = JsonbIteratorInit(&jsonb->root);

	initStringInfo(&bytes);
	while ((token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
	{
		CHECK_FOR_INTERRUPTS();
		if (token == WJB_BEGIN_OBJECT || token == WJB_END_OBJECT)
			appendStringInfoChar(&bytes, token == WJB_BEGIN_OBJECT ? '{' : '}');
		else if (token != WJB_BEGIN_ARRAY && token != WJB_END_ARRAY)
			append_scalar(&bytes, &item);
		/* jsonb stores a lone scalar in an array, but 1 does not equal [1]. */
		else if (!JB_ROOT_IS_SCALAR(jsonb))
			appendStringInfoChar(&bytes, token == WJB_BEGIN_ARRAY ? '[' : ']');
	}
	*key = (BfBytes){(const uint8_t *) bytes.data, bytes.len};
	return true;
}
