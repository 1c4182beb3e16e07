/* The type's input and output: its modifiers, and its text, binary and bytea forms. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "core/declaration.h"
#include "core/encoding.h"
#include "fmgr.h"
#include "formats/format.h"
#include "keys/keys.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "report.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "value/value.h"

/*
 * Type modifiers, as in bloomfilter(100000, 0.001, text): reading, printing and enforcing them.
 *
 * A modifier guarantees that all filters of a column can be united with each other. A filter that
 * holds keys cannot be resized, so one with other parameters is an error. An empty filter has no
 * keys to lose, so it is replaced by the declared one.
 */

/* The empty filter that a modifier stands for. A call keeps it, to size it only once. */
typedef struct Declared
{
	int32 modifier;
	BfFilter filter;
	BfLayer layer;
} Declared;

static BfFamily
family_named(const char *name)
{
	/* We print a family's name, and read it without the catalog, so a dump needs no search_path. */
	for (BfFamily family = 1; family <= BF_MAX_DECLARED_FAMILY; family++)
		if (bf_family_suits(family, false) && strcmp(name, bf_family_name(family)) == 0)
			return family;

	Oid type;
	int32 ignored;

	/* The last argument is a bool before 16 and a pointer since. In both, 0 means "raise". */
	parseTypeString(name, &type, &ignored, 0);
	if (type_is_rowtype(type))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the row type %s cannot be declared as a key type", format_type_be(type)),
				errdetail("A type modifier has no room for the types of a row's fields."),
				errhint("Declare only the capacity and the error rate. Each filter still records "
						"the fields of its keys, and refuses others."));
	return bf_plain_family(bf_family_of_type(type));
}

PG_FUNCTION_INFO_V1(bf_modifier_in);
Datum
bf_modifier_in(PG_FUNCTION_ARGS)
{
	Datum *words;
	int count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), CSTRINGOID, -2, false, TYPALIGN_CHAR, &words, NULL,
					  &count);
	if (count != 2 && count != 3)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("bloomfilter takes a capacity, an error rate and optionally a key type"),
				errhint("Write bloomfilter(100000, 0.001) or bloomfilter(100000, 0.001, text)."));

	/* Reading the capacity as numeric allows 1e6. */
	Datum capacity = DirectFunctionCall3(numeric_in, words[0], InvalidOid, Int32GetDatum(-1));
	Datum whole = DirectFunctionCall2(numeric_trunc, capacity, Int32GetDatum(0));

	if (!DatumGetBool(DirectFunctionCall2(numeric_eq, capacity, whole)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("capacity must be a whole number, not %s", DatumGetCString(words[0])),
				errhint("The capacity comes first, and then the error rate."));

	BfDeclaration declaration = {
		.capacity = DatumGetInt64(DirectFunctionCall1(numeric_int8, capacity)),
		.error_rate = DatumGetFloat8(DirectFunctionCall1(float8in, words[1])),
		.family = count == 3 ? family_named(DatumGetCString(words[2])) : BF_FAMILY_NONE,
	};
	int32 modifier;
	BfError error;

	/* Refuse whatever bf_create would refuse, and in the same words. */
	(void) bf_new_filter(bf_fixed_init, declaration.capacity, declaration.error_rate, 0);
	if (!bf_pack_declaration(&declaration, &modifier, &error))
		bf_raise(&error);
	PG_RETURN_INT32(modifier);
}

static BfDeclaration
unpack(int32 modifier)
{
	BfDeclaration declaration;
	BfError error;

	if (!bf_unpack_declaration(modifier, &declaration, &error))
		bf_raise(&error);
	return declaration;
}

static char *
modifier_text(int32 modifier)
{
	BfDeclaration declaration = unpack(modifier);
	char *numbers = psprintf(INT64_FORMAT ",%g", declaration.capacity, declaration.error_rate);
	const char *family = bf_family_name(declaration.family);

	if (declaration.family == BF_FAMILY_NONE)
		return psprintf("(%s)", numbers);

	/* The grammar takes one word here, so "double precision" needs quotes. */
	return psprintf(strchr(family, ' ') != NULL ? "(%s,'%s')" : "(%s,%s)", numbers, family);
}

PG_FUNCTION_INFO_V1(bf_modifier_out);
Datum
bf_modifier_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(modifier_text(PG_GETARG_INT32(0)));
}

static const BfFilter *
declared_filter(FmgrInfo *call, int32 modifier)
{
	if (call->fn_extra == NULL)
	{
		call->fn_extra = MemoryContextAlloc(call->fn_mcxt, sizeof(Declared));
		((Declared *) call->fn_extra)->modifier = -1;
	}

	Declared *declared = call->fn_extra;

	if (declared->modifier != modifier)
	{
		BfDeclaration wanted = unpack(modifier);
		const BfFilter *empty = bf_new_filter(bf_fixed_init, wanted.capacity, wanted.error_rate, 0);

		*declared = (Declared){modifier, *empty, *empty->layers};
		declared->filter.layers = &declared->layer;
		declared->filter.family = wanted.family;
	}
	return &declared->filter;
}

static bool
same_request(const BfFilter *filter, const BfFilter *declared)
{
	return filter->kind == declared->kind && filter->capacity == declared->capacity &&
		   filter->error_rate == declared->error_rate &&
		   (declared->family == BF_FAMILY_NONE ||
			bf_families_match(filter->family, declared->family));
}

static void
explain_mismatch(const BfFilter *filter, const BfFilter *declared, int32 modifier, BfError *error)
{
	/* Some other systems' formats record neither a capacity nor a rate. */
	const char *request =
		filter->capacity == 0
			? ""
			: psprintf("capacity " UINT64_FORMAT ", error_rate %s, ", (uint64) filter->capacity,
					   double_to_shortest_decimal(filter->error_rate));

	bf_fail(error, BF_BAD_ARGUMENT, "filter (%s, %s%s keys) does not match type bloomfilter%s",
			filter->kind->name, request, bf_family_name(filter->family), modifier_text(modifier));

	/* Another program may write a valid filter with a different array for the same request. */
	if (same_request(filter, declared))
		bf_detail(error,
				  "It has " UINT64_FORMAT " bits and %u hashes, not " UINT64_FORMAT " and %u.",
				  (uint64) filter->layers->bits, filter->layers->hashes,
				  (uint64) declared->layers->bits, declared->layers->hashes);
	bf_hint(error,
			"A filter that holds keys cannot be converted. Build it from its keys with "
			"bf_agg(key, " UINT64_FORMAT ", %g).",
			(uint64) declared->capacity, declared->error_rate);
}

/* `context` takes a soft error, after which the result has no meaning. */
static Datum
enforce(FmgrInfo *call, Datum value, int32 modifier, Node *context)
{
	if (modifier < 0)
		return value;

	const BfFilter *declared = declared_filter(call, modifier);
	const BfFilter *filter = bf_detoast_header(value);
	BfError error;

	if (same_request(filter, declared) && filter->layers->bits == declared->layers->bits &&
		filter->layers->hashes == declared->layers->hashes)
		return bf_compact_datum(value);
	if (filter->form == BF_FORM_EMPTY)
		return bf_flat_datum(declared);

	explain_mismatch(filter, declared, modifier, &error);
	bf_report_input_error(context, bf_sqlstate(&error), &error);
	return (Datum) 0;
}

/* The cast from bloomfilter to itself, which PostgreSQL calls to apply a modifier. */
PG_FUNCTION_INFO_V1(bf_apply_modifier);
Datum
bf_apply_modifier(PG_FUNCTION_ARGS)
{
	return enforce(fcinfo->flinfo, PG_GETARG_DATUM(0), PG_GETARG_INT32(1), NULL);
}

/*
 * Applies the modifier that the input or receive function was called with, if any, to the value
 * that it has read. COPY never calls a cast, so this is its only check. It uses fn_extra.
 */
static Datum
input_as_declared(FunctionCallInfo fcinfo, Datum value)
{
	/*
	 * The input functions are declared with one argument, and ALTER TYPE cannot replace them. But
	 * PostgreSQL always passes them three, of which the last is the modifier. Only a direct call
	 * from SQL has one. The value is 0 if reading it gave a soft error.
	 */
	if (PG_NARGS() < 3 || value == (Datum) 0)
		return value;
	return enforce(fcinfo->flinfo, value, PG_GETARG_INT32(2), fcinfo->context);
}

/*
 * The text, binary and bytea forms of a filter. All three are the byte format, and all input passes
 * through one validator, so that no other code has to distrust a stored value.
 */

#define HEX_PREFIX "\\x"
#define HEX_PREFIX_LENGTH 2
#define HEX_DIGITS "0123456789abcdefABCDEF"
/* We convert this many bytes to or from hex between checks for interrupts. */
#define HEX_STEP ((size_t) 1 << 20)

static Datum
reject(Node *context, int sqlstate, const BfError *cause)
{
	BfError error;

	bf_fail(&error, cause->code, "invalid bloomfilter: %s", cause->message);
	bf_hint(&error, "%s", cause->hint);
	bf_report_input_error(context, sqlstate, &error);
	return (Datum) 0;
}

/*
 * Validates the input and makes a datum of it. If the input already is the data of a varlena that
 * we may reuse, pass that as `flat`. Otherwise pass NULL, and the input is copied.
 */
static Datum
accept_bytes(BfBytes input, struct varlena *flat, Node *context)
{
	BfFilter *filter = bf_allocate_filter_for(input);
	BfError error;

	if (!bf_decode(input, bf_kind_by_id, filter, &error))
		return reject(context, bf_sqlstate(&error), &error);
	return flat != NULL ? bf_flat_finish(filter, flat) : bf_flat_datum(filter);
}

static bool
check_hex(const char *text, size_t *size, BfError *error)
{
	if (strncmp(text, HEX_PREFIX, HEX_PREFIX_LENGTH) != 0)
	{
		bf_fail(error, BF_BAD_DATA, "the text must start with %s, not \"%.*s\"", HEX_PREFIX,
				pg_mbcliplen(text, (int) strnlen(text, 64), 16), text);
		return bf_hint(error, "Make a filter with bf_create or bf_agg.");
	}

	size_t digits = strspn(text + HEX_PREFIX_LENGTH, HEX_DIGITS);
	const char *rest = text + HEX_PREFIX_LENGTH + digits;

	*size = digits / 2;
	/* A file read into a variable often ends with a line break. */
	if (rest[strspn(rest, " \t\r\n")] != '\0')
		return bf_fail(error, BF_BAD_DATA, "\"%.*s\" at position %zu is not a hexadecimal digit",
					   pg_mblen(rest), rest, (size_t) (rest - text) + 1);
	return digits % 2 == 0 ||
		   bf_fail(error, BF_BAD_DATA, "the number of hexadecimal digits is odd");
}

PG_FUNCTION_INFO_V1(bf_in);
Datum
bf_in(PG_FUNCTION_ARGS)
{
	const char *text = PG_GETARG_CSTRING(0);
	size_t size = 0;
	BfError error;

	if (!check_hex(text, &size, &error))
		return reject(fcinfo->context, ERRCODE_INVALID_TEXT_REPRESENTATION, &error);
	if (!bf_check_size((double) size, BF_MAX_VALUE_SIZE, &error))
		return reject(fcinfo->context, bf_sqlstate(&error), &error);

	struct varlena *flat = palloc(VARHDRSZ + size);

	SET_VARSIZE(flat, VARHDRSZ + size);
	for (size_t at = 0; at < size; at += HEX_STEP)
	{
		CHECK_FOR_INTERRUPTS();
		hex_decode(text + HEX_PREFIX_LENGTH + 2 * at, 2 * Min(HEX_STEP, size - at),
				   VARDATA(flat) + at);
	}
	return input_as_declared(
		fcinfo, accept_bytes((BfBytes){(uint8_t *) VARDATA(flat), size}, flat, fcinfo->context));
}

PG_FUNCTION_INFO_V1(bf_recv);
Datum
bf_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	BfBytes input = {(uint8_t *) message->data + message->cursor, message->len - message->cursor};

	message->cursor = message->len;
	return input_as_declared(fcinfo, accept_bytes(input, NULL, NULL));
}

PG_FUNCTION_INFO_V1(bf_from_bytea);
Datum
bf_from_bytea(PG_FUNCTION_ARGS)
{
	bytea *input = PG_GETARG_BYTEA_PP(0);
	bool is_own_copy = PointerGetDatum(input) != PG_GETARG_DATUM(0) && !VARATT_IS_SHORT(input);

	return accept_bytes(bf_flat_body(input), is_own_copy ? input : NULL, NULL);
}

PG_FUNCTION_INFO_V1(bf_out);
Datum
bf_out(PG_FUNCTION_ARGS)
{
	struct varlena *flat = bf_encode_datum(PG_GETARG_DATUM(0), BF_FOR_WRITING);
	BfBytes body = bf_flat_body(flat);
	uint8_t checksum[BF_CHECKSUM_SIZE];
	char *text = palloc(HEX_PREFIX_LENGTH + 2 * (body.size + sizeof(checksum)) + 1);
	char *next = stpcpy(text, HEX_PREFIX);

	for (size_t at = 0; at < body.size; at += HEX_STEP)
	{
		CHECK_FOR_INTERRUPTS();
		next += hex_encode((const char *) body.data + at, Min(HEX_STEP, body.size - at), next);
	}
	bf_store64(checksum, bf_checksum(body));
	next += hex_encode((const char *) checksum, sizeof(checksum), next);
	*next = '\0';
	pfree(flat);
	PG_RETURN_CSTRING(text);
}

/* This is also the cast to bytea. */
PG_FUNCTION_INFO_V1(bf_send);
Datum
bf_send(PG_FUNCTION_ARGS)
{
	struct varlena *flat = bf_encode_datum(PG_GETARG_DATUM(0), BF_FOR_WRITING);
	size_t flat_size = VARSIZE(flat);
	uint64 checksum = bf_checksum(bf_flat_body(flat));

	bf_store64((uint8_t *) flat + flat_size, checksum);
	SET_VARSIZE(flat, flat_size + BF_CHECKSUM_SIZE);
	PG_RETURN_BYTEA_P(flat);
}

PG_FUNCTION_INFO_V1(bf_compact);
Datum
bf_compact(PG_FUNCTION_ARGS)
{
	return bf_compact_datum(PG_GETARG_DATUM(0));
}
