/* The aggregates that add keys to a filter whose size is known from the first row. */
#include "postgres.h"

#include "aggregates/aggregate.h"

#include "aggregates/aggregate_call.h"
#include "utils/datum.h"
#include "value/adder.h"
#include "value/value.h"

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

/* Returns the aggregate's result. The adder stays usable, because a window goes on adding. */
static Datum
finish_adding(FunctionCallInfo fcinfo, BfAdder *adder)
{
	bf_adder_flush(adder);
	bf_refuse_if_overfull(adder->value, false);

	/* A window goes on adding while its earlier results are still in use. */
	if (AggCheckCallContext(fcinfo, NULL) == AGG_CONTEXT_WINDOW)
		return bf_flat_datum(bf_value_read(adder->value, 0));
	return bf_value_lend(adder->value);
}

/*
 * The state of bf_agg(key, capacity, error_rate) is just a BfAdder. Parallel workers each build a
 * filter, and the leader unites them.
 */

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
	return finish_adding(fcinfo, (BfAdder *) PG_GETARG_POINTER(0));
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

/*
 * bf_add_agg(f, key). It adds to the filter of a group's first row. The keys of a different filter
 * on a later row would be lost, so every row's filter is compared with the first, unless the plan
 * shows that it cannot differ. For a stored filter, comparing the TOAST pointers is enough.
 */

typedef struct AddState
{
	BfAdder adder;
	Datum original; /* a copy of the filter as it was last passed, or 0 if it cannot vary */
	Datum constant; /* an address that holds that filter throughout the group, or 0 */
} AddState;

static Datum
copy_for_group(FunctionCallInfo fcinfo, Datum filter)
{
	MemoryContext caller = MemoryContextSwitchTo(bf_aggregate_context(fcinfo));
	Datum copy = datumCopy(filter, false, -1);

	MemoryContextSwitchTo(caller);
	return copy;
}

static void
check_same_filter(FunctionCallInfo fcinfo, AddState *state, Datum filter)
{
	/* A pointer to an expanded value says nothing about what the value holds now. */
	if (bf_expanded_value(filter) != NULL)
		filter = PointerGetDatum(PG_DETOAST_DATUM(filter));
	if (likely(datumIsEqual(filter, state->original, false, -1)))
		return;

	/* It may be the same filter in another form. If so, expect that form on the next rows. */
	if (bf_compare_datums(filter, state->original) != 0)
		bf_refuse_aggregate_parameter("the filter", false);
	pfree(DatumGetPointer(state->original));
	state->original = copy_for_group(fcinfo, filter);
}

static AddState *
new_state(FunctionCallInfo fcinfo, Datum filter)
{
	MemoryContext context = bf_aggregate_context(fcinfo);
	AddState *state = MemoryContextAllocZero(context, sizeof(AddState));

	bf_adder_init(&state->adder, bf_value_copy_datum(filter, context));
	if (bf_aggregate_argument_can_vary(fcinfo))
	{
		state->original = copy_for_group(fcinfo, filter);
		if (bf_is_address_of_constant(fcinfo, filter))
			state->constant = filter;
	}
	return state;
}

PG_FUNCTION_INFO_V1(bf_add_agg_transition);
Datum
bf_add_agg_transition(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 2, BF_ONE_KEY);

	if (PG_ARGISNULL(1))
		bf_refuse_null_filter();

	Datum filter = PG_GETARG_DATUM(1);
	AddState *state =
		PG_ARGISNULL(0) ? new_state(fcinfo, filter) : (AddState *) PG_GETARG_POINTER(0);

	if (state->original != 0 && filter != state->constant && !PG_ARGISNULL(0))
		check_same_filter(fcinfo, state, filter);
	if (!PG_ARGISNULL(2))
		bf_adder_add(&state->adder, reader, PG_GETARG_DATUM(2));
	PG_RETURN_POINTER(state);
}

/*
 * With no rows, we were never passed the filter. If it is a constant, we can find it in the plan.
 */
static Datum
filter_without_rows(FunctionCallInfo fcinfo)
{
	const Const *filter = bf_constant_aggregate_argument(fcinfo);

	if (filter == NULL)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("bf_add_agg got no rows, so it never saw its filter"),
				errhint("Use bf_add_all(f, ARRAY(SELECT ...)), which also works for no rows."));
	if (filter->constisnull)
		bf_refuse_null_filter();
	return bf_flat_datum(bf_detoast_filter(filter->constvalue));
}

PG_FUNCTION_INFO_V1(bf_add_agg_final);
Datum
bf_add_agg_final(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		return filter_without_rows(fcinfo);
	return finish_adding(fcinfo, &((AddState *) PG_GETARG_POINTER(0))->adder);
}
