/*
 * The text, binary and bytea forms of a filter. All three are the byte format, and all input passes
 * through one validator, so that no other code has to distrust a stored value.
 */
#include "postgres.h"

#include "core/encoding.h"
#include "formats/format.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "value/functions/modifier.h"
#include "report.h"
#include "value/value.h"
#include "utils/builtins.h"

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
	return bf_input_as_declared(
		fcinfo, accept_bytes((BfBytes){(uint8_t *) VARDATA(flat), size}, flat, fcinfo->context));
}

PG_FUNCTION_INFO_V1(bf_recv);
Datum
bf_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	BfBytes input = {(uint8_t *) message->data + message->cursor, message->len - message->cursor};

	message->cursor = message->len;
	return bf_input_as_declared(fcinfo, accept_bytes(input, NULL, NULL));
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
