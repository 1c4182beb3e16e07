/* The calls that describe or copy a whole filter: bf.card, bf.info, bf.get, and bf.filters. */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "report.h"
#include "keys_index/options.h"
#include "keys_index/partitioned.h"
#include "keys_index/insert.h"
#include "named/functions/open.h"
#include "value/functions/info.h"

/* The headers are fresh, and count all of this transaction's rows. */
static BfParts *
open_to_inspect(FunctionCallInfo fcinfo)
{
	bf_flush_deferred_keys();
	return bf_open_parts(PG_GETARG_TEXT_PP(0));
}

PG_FUNCTION_INFO_V1(bf_named_card);

Datum
bf_named_card(PG_FUNCTION_ARGS)
{
	BfParts *parts = open_to_inspect(fcinfo);
	uint64 keys = 0;

	for (int i = 0; i < parts->count; i++)
	{
		BfNamed *named = parts->each[i].named;

		bf_require_countable(
			&(BfFilter){.is_intersection = named->header.traits.holds_intersection}, false,
			"filter");
		keys += bf_named_count(named);
	}
	bf_close_parts(parts);
	PG_RETURN_INT64((int64) keys);
}

static Datum
info_row(FunctionCallInfo fcinfo, BfParts *parts)
{
	BfDescription about = parts->model != NULL ? bf_partitioned_describe(parts)
											   : bf_named_describe(parts->each[0].named);

	return bf_info_row(fcinfo, &about.filter, &about.stats, about.size_bytes);
}

PG_FUNCTION_INFO_V1(bf_named_info);

Datum
bf_named_info(PG_FUNCTION_ARGS)
{
	BfParts *parts = open_to_inspect(fcinfo);
	Datum row = info_row(fcinfo, parts);

	bf_close_parts(parts);
	return row;
}

PG_FUNCTION_INFO_V1(bf_named_get);

Datum
bf_named_get(PG_FUNCTION_ARGS)
{
	BfParts *parts = open_to_inspect(fcinfo);
	Datum value =
		parts->model != NULL ? bf_partitioned_copy(parts) : bf_named_copy(parts->each[0].named);

	bf_close_parts(parts);
	return value;
}

/* One call of a function behind the view bf.filters, which gives NULL in place of an error. */
typedef struct Listing
{
	FunctionCallInfo call;
	Datum (*make_row)(FunctionCallInfo call, BfParts *parts);
	NullableDatum result;
} Listing;

static void
list_filter(void *argument)
{
	Listing *listing = argument;
	BfParts *parts = bf_try_open(DatumGetObjectId(listing->call->args[0].value), true);

	if (parts == NULL)
		return;
	listing->result = (NullableDatum){listing->make_row(listing->call, parts), false};
	bf_release_parts(parts);
}

/* PostgreSQL raises an error for a page that it cannot read, so only an attempt gets past that. */
static Datum
row_or_null(FunctionCallInfo fcinfo, Datum (*make_row)(FunctionCallInfo call, BfParts *parts))
{
	Listing listing = {fcinfo, make_row, .result.isnull = true};

	if (bf_attempt(list_filter, &listing) != NULL || listing.result.isnull)
		PG_RETURN_NULL();
	return listing.result.value;
}

PG_FUNCTION_INFO_V1(bf_named_try_info);

Datum
bf_named_try_info(PG_FUNCTION_ARGS)
{
	return row_or_null(fcinfo, info_row);
}

static Datum
options_row(FunctionCallInfo fcinfo, BfParts *parts)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");

	bool is_partitioned = parts->model != NULL;
	uint32 expansion =
		is_partitioned ? parts->model->expansion : parts->each[0].named->header.filter.expansion;
	BfTraits traits = is_partitioned ? (BfTraits){0} : parts->each[0].named->header.traits;
	Interval ttl = {.month = traits.ttl_months, .day = traits.ttl_days, .time = traits.ttl_time};
	Datum values[] = {Int32GetDatum((int32) expansion), BoolGetDatum(traits.transactional),
					  IntervalPGetDatum(&ttl)};
	bool nulls[] = {expansion == 0, false, bf_ttl_of(&traits) == 0};

	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

PG_FUNCTION_INFO_V1(bf_named_try_options);

Datum
bf_named_try_options(PG_FUNCTION_ARGS)
{
	return row_or_null(fcinfo, options_row);
}

static Datum
reserved_capacity(FunctionCallInfo fcinfo, BfParts *parts)
{
	uint64 capacity = 0;

	for (int i = 0; i < parts->count; i++)
	{
		const BfNamed *part = parts->each[i].named;
		int64 option = parts->is_index ? bf_index_capacity(part->relation) : 0;

		capacity += option > 0 ? (uint64) option : part->header.filter.capacity;
	}
	return Int64GetDatum((int64) capacity);
}

PG_FUNCTION_INFO_V1(bf_named_try_reserved);

Datum
bf_named_try_reserved(PG_FUNCTION_ARGS)
{
	return row_or_null(fcinfo, reserved_capacity);
}
