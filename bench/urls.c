/*
 * urls(first, count, step): the 64-byte URLs with those numbers, for blacklist.py. Building them
 * in SQL takes several times as long as loading them, which adds hours at ten billion.
 */
#include "postgres.h"

#include "funcapi.h"
#include "compat.h"

PG_MODULE_MAGIC;

#define URL_SIZE 64

static const char first_url[URL_SIZE + 1] =
	"https://www.example.com/a/rather/long/path/item?id=1000000000000";

/* Adds to the decimal number that ends the URL. */
static void
advance(text *url, uint64 amount)
{
	for (char *digit = VARDATA(url) + URL_SIZE - 1; amount > 0; digit--, amount /= 10)
	{
		amount += *digit - '0';
		*digit = (char) ('0' + amount % 10);
	}
}

PG_FUNCTION_INFO_V1(urls);

Datum
urls(PG_FUNCTION_ARGS)
{
	bool is_first = SRF_IS_FIRSTCALL();
	FuncCallContext *state = is_first ? SRF_FIRSTCALL_INIT() : SRF_PERCALL_SETUP();

	if (is_first)
	{
		text *url = MemoryContextAlloc(state->multi_call_memory_ctx, VARHDRSZ + URL_SIZE);

		SET_VARSIZE(url, VARHDRSZ + URL_SIZE);
		memcpy(VARDATA(url), first_url, URL_SIZE);
		state->user_fctx = url;
	}
	if (state->call_cntr >= (uint64) PG_GETARG_INT64(1))
		SRF_RETURN_DONE(state);
	advance(state->user_fctx, PG_GETARG_INT64(is_first ? 0 : 2));
	SRF_RETURN_NEXT(state, PointerGetDatum(state->user_fctx));
}
