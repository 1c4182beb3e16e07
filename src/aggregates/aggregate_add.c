/*
 * bf_add_agg(f, key). It adds to the filter of a group's first row. The keys of a different filter
 * on a later row would be lost, so every row's filter is compared with the first, unless the plan
 * shows that it cannot differ. For a stored filter, comparing the TOAST pointers is enough.
 */
#include "postgres.h"

#include "aggregates/aggregate.h"
#include "aggregates/aggregate_call.h"
#include "utils/datum.h"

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
	return bf_finish_adding(fcinfo, &((AddState *) PG_GETARG_POINTER(0))->adder);
}
