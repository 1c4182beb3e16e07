#include "postgres.h"

#include "pg/combine.h"

#include "pg/adder.h"
#include "pg/create.h"
#include "pg/report.h"

/* An aggregate's result over no rows, whose parameters nobody chose. */
static bool
is_default(const BfFilter *filter)
{
	return filter->kind == &bf_scalable_kind && filter->capacity == BF_DEFAULT_CAPACITY &&
		   filter->error_rate == BF_DEFAULT_ERROR_RATE && filter->expansion == BF_DEFAULT_EXPANSION;
}

BfValue *
bf_value_combine(BfValue *into, const BfFilter *from, BfMerge merge, MemoryContext parent)
{
	bool into_is_empty = bf_filter_is_empty(&into->filter);
	bool from_is_empty = bf_filter_is_empty(from);
	BfError error;

	if (into_is_empty || from_is_empty)
	{
		bool keep = into_is_empty && from_is_empty ? !is_default(&into->filter)
												   : from_is_empty == (merge == BF_UNION);

		return keep ? into : bf_value_copy(from, parent);
	}

	if (!bf_check_mergeable(&into->filter, from, merge, &error))
		bf_raise(&error);
	bf_filter_merge(&into->filter, from, merge);
	if (merge == BF_UNION)
		into->unchecked_adds = -1;
	else
		bf_value_note_removal(into);
	return into;
}

/* NULL if both arguments are. */
static BfValue *
combine_arguments(FunctionCallInfo fcinfo, BfMerge merge)
{
	MemoryContext context = bf_result_context(fcinfo);

	if (PG_ARGISNULL(0) && PG_ARGISNULL(1))
	{
		fcinfo->isnull = true;
		return NULL;
	}
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		return bf_value_for_update(PG_GETARG_DATUM(PG_ARGISNULL(0) ? 1 : 0), context);
	return bf_value_combine(bf_value_for_update(PG_GETARG_DATUM(0), context),
							bf_filter_of(PG_GETARG_DATUM(1)), merge, context);
}

static Datum
datum_or_null(BfValue *value)
{
	return value != NULL ? bf_value_datum(value) : (Datum) 0;
}

PG_FUNCTION_INFO_V1(bf_union);
Datum
bf_union(PG_FUNCTION_ARGS)
{
	BfValue *value = combine_arguments(fcinfo, BF_UNION);

	/* The aggregate counts the fill once, at its end. */
	if (value != NULL && !AggCheckCallContext(fcinfo, NULL))
		bf_warn_if_overfull(value);
	return datum_or_null(value);
}

PG_FUNCTION_INFO_V1(bf_intersect);
Datum
bf_intersect(PG_FUNCTION_ARGS)
{
	return datum_or_null(combine_arguments(fcinfo, BF_INTERSECTION));
}

PG_FUNCTION_INFO_V1(bf_union_agg_final);
Datum
bf_union_agg_final(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		return bf_flat_datum(bf_default_filter());

	/* The state is lent read-only, so the warning's bookkeeping goes to a stand-in. */
	BfValue view = {.filter = *bf_filter_of(PG_GETARG_DATUM(0)), .unchecked_adds = -1};

	bf_warn_if_overfull(&view);
	return PG_GETARG_DATUM(0);
}
