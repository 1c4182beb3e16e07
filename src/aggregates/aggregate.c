/*
 * bf_agg(key, capacity, error_rate). The filter's size is known from the first row, so the state is
 * just a BfAdder. Parallel workers each build a filter, and the leader unites them.
 */
#include "postgres.h"

#include "aggregates/aggregate.h"

MemoryContext
bf_aggregate_context(FunctionCallInfo fcinfo)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "an aggregate's support function was called outside an aggregate");
	return context;
}

void
bf_refuse_aggregate_parameter(const char *name, bool is_null)
{
	if (is_null)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be NULL", name));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be the same for all rows of a group", name),
			errhint("Add it to GROUP BY."));
	pg_unreachable();
}

Datum
bf_finish_adding(FunctionCallInfo fcinfo, BfAdder *adder)
{
	bf_adder_flush(adder);
	bf_refuse_if_overfull(adder->value, false);

	/* A window goes on adding while its earlier results are still in use. */
	if (AggCheckCallContext(fcinfo, NULL) == AGG_CONTEXT_WINDOW)
		return bf_flat_datum(bf_value_read(adder->value, 0));
	return bf_value_lend(adder->value);
}

static BfAdder *
new_adder(const BfFilter *filter, MemoryContext context)
{
	BfAdder *adder = MemoryContextAlloc(context, sizeof(BfAdder));

	bf_adder_init(adder, bf_value_copy(filter, context));
	return adder;
}

PG_FUNCTION_INFO_V1(bf_agg_transition);
Datum
bf_agg_transition(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 1, BF_ONE_KEY);

	if (unlikely(PG_ARGISNULL(2) || PG_ARGISNULL(3)))
		bf_refuse_aggregate_parameter(PG_ARGISNULL(2) ? "capacity" : "error_rate", true);

	int64 capacity = PG_GETARG_INT64(2);
	double error_rate = PG_GETARG_FLOAT8(3);
	BfAdder *adder = likely(!PG_ARGISNULL(0))
						 ? (BfAdder *) PG_GETARG_POINTER(0)
						 : new_adder(bf_new_filter(bf_fixed_init, capacity, error_rate, 0),
									 bf_aggregate_context(fcinfo));

	if (unlikely(adder->value->filter.capacity != (uint64) capacity))
		bf_refuse_aggregate_parameter("capacity", false);
	if (unlikely(adder->value->filter.error_rate != error_rate))
		bf_refuse_aggregate_parameter("error_rate", false);
	if (!PG_ARGISNULL(1))
		bf_adder_add(adder, reader, PG_GETARG_DATUM(1));
	PG_RETURN_POINTER(adder);
}

PG_FUNCTION_INFO_V1(bf_agg_final);
Datum
bf_agg_final(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		return bf_flat_datum(bf_default_filter());
	return bf_finish_adding(fcinfo, (BfAdder *) PG_GETARG_POINTER(0));
}

PG_FUNCTION_INFO_V1(bf_agg_serialize);
Datum
bf_agg_serialize(PG_FUNCTION_ARGS)
{
	BfAdder *adder = (BfAdder *) PG_GETARG_POINTER(0);

	bf_adder_flush(adder);
	return bf_value_lend(adder->value);
}

/* The result points into the argument. That is safe because bf_agg_combine() uses it at once. */
PG_FUNCTION_INFO_V1(bf_agg_deserialize);
Datum
bf_agg_deserialize(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(bf_detoast_filter(PG_GETARG_DATUM(0)));
}

PG_FUNCTION_INFO_V1(bf_agg_combine);
Datum
bf_agg_combine(PG_FUNCTION_ARGS)
{
	MemoryContext context = bf_aggregate_context(fcinfo);
	BfAdder *adder = PG_ARGISNULL(0) ? NULL : (BfAdder *) PG_GETARG_POINTER(0);

	if (PG_ARGISNULL(1))
	{
		fcinfo->isnull = adder == NULL;
		PG_RETURN_POINTER(adder);
	}

	const BfFilter *part = (const BfFilter *) PG_GETARG_POINTER(1);

	if (adder == NULL)
		adder = new_adder(part, context);
	else if (part->capacity != adder->value->filter.capacity)
		bf_refuse_aggregate_parameter("capacity", false);
	else if (part->error_rate != adder->value->filter.error_rate)
		bf_refuse_aggregate_parameter("error_rate", false);
	else
		bf_value_combine(adder->value, part, BF_UNION);
	adder->value->unchecked_adds = -1;
	PG_RETURN_POINTER(adder);
}
