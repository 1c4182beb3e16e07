/*
 * Writes a jsonb value in a canonical form, with one letter for each token. The letter of a string
 * or a number is followed by its length and by the bytes that it would have as a key of its own.
 * jsonb already keeps an object's keys sorted and distinct, so equal values have the same tokens.
 */
#include "postgres.h"

#include "keys/jsonb_key.h"

#include "miscadmin.h"
#include "keys/key_bytes.h"
#include "utils/jsonb.h"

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
	JsonbParseState *builder = NULL;
	JsonbValue *copy = NULL;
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
		copy = pushJsonbValue(&builder, token, is_scalar || wraps_scalar ? &item : NULL);
	}
	return JsonbValueToJsonb(copy);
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
