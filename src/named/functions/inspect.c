/* The calls that describe or copy a whole named filter: bf.card, bf.info and bf.get. */
#include "postgres.h"

#include "keys_index/partitioned.h"
#include "keys_index/deferred.h"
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

PG_FUNCTION_INFO_V1(bf_named_info);

Datum
bf_named_info(PG_FUNCTION_ARGS)
{
	BfParts *parts = open_to_inspect(fcinfo);
	BfDescription about = parts->model != NULL ? bf_partitioned_describe(parts)
											   : bf_named_describe(parts->each[0].named);

	bf_close_parts(parts);
	return bf_info_row(fcinfo, &about.filter, &about.stats, about.size_bytes);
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
