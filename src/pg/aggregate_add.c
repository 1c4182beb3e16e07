/* bf_add_agg(f, key). */
#include "postgres.h"

#include "core/encoding.h"
#include "optimizer/optimizer.h"
#include "pg/aggregate.h"
#include "pg/aggregate_call.h"

/* A datum up to this size, or a TOAST pointer, is compared whole on every row. */
#define MAX_COMPARED_SIZE 8192
/* A larger one is read again as often as this allowance, in bytes, and its growth a row permit. */
#define FIRST_ALLOWANCE ((uint64) 64 << 20)
#define ALLOWANCE_PER_ROW 32

typedef struct AddState
{
	BfAdder adder;
	bool filter_can_vary;
	bool filter_is_computed; /* for each row, so reading it again costs no more than that did */
	uint64 original_checksum;
	uint64 original_size;
	uint64 allowance;

	/* The last datum that was found to be the original filter. */
	const void *address;
	void *copy; /* NULL if it is too large, or points to an expanded value */
} AddState;

static void
remember_datum(AddState *state, const void *datum, MemoryContext context)
{
	size_t size = VARSIZE_ANY(datum);

	if (state->copy != NULL)
		pfree(state->copy);
	state->copy = NULL;
	state->address = datum;
	if (size <= MAX_COMPARED_SIZE &&
		(!VARATT_IS_EXTERNAL(datum) || VARATT_IS_EXTERNAL_ONDISK(datum)))
		state->copy = memcpy(MemoryContextAlloc(context, size), datum, size);
}

static inline bool
looks_unchanged(const AddState *state, const void *datum)
{
	if (state->copy != NULL)
		return VARSIZE_ANY(datum) == VARSIZE_ANY(state->copy) &&
			   memcmp(datum, state->copy, VARSIZE_ANY(datum)) == 0;

	if (state->filter_is_computed || VARATT_IS_EXTERNAL_EXPANDED_RW(datum))
		return false;

	/* A large column cannot be read for every row, but its address may have been reused. */
	return datum == state->address && state->allowance < state->original_size;
}

/* The keys of a second filter would be lost without a word. */
static inline void
check_same_filter(FunctionCallInfo fcinfo, AddState *state, Datum filter)
{
	bool is_first = state->address == NULL;

	state->allowance += ALLOWANCE_PER_ROW;
	if (likely(!is_first && looks_unchanged(state, DatumGetPointer(filter))))
		return;

	BfBytes body = bf_flat_body(PG_DETOAST_DATUM_PACKED(filter));
	uint64 checksum = bf_checksum(body);

	if (!is_first && checksum != state->original_checksum)
		bf_refuse_aggregate_parameter("the filter", false);
	state->original_checksum = checksum;
	state->original_size = body.size;
	state->allowance -= Min(state->allowance, body.size);
	remember_datum(state, DatumGetPointer(filter), bf_aggregate_context(fcinfo));
}

static AddState *
new_state(FunctionCallInfo fcinfo, Datum filter)
{
	MemoryContext context = bf_aggregate_context(fcinfo);
	AddState *state = MemoryContextAllocZero(context, sizeof(AddState));
	Node *expression = bf_first_aggregate_argument(fcinfo);

	bf_adder_init(&state->adder,
				  bf_value_for_update(MakeExpandedObjectReadOnlyInternal(filter), context));
	state->allowance = FIRST_ALLOWANCE;
	state->filter_can_vary = expression == NULL || contain_var_clause(expression) ||
							 contain_volatile_functions(expression);
	state->filter_is_computed =
		expression == NULL || IsA(expression, FuncExpr) || IsA(expression, OpExpr);
	return state;
}

PG_FUNCTION_INFO_V1(bf_add_agg_transition);
Datum
bf_add_agg_transition(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_argument_reader(fcinfo, 2, false);

	if (PG_ARGISNULL(1))
		bf_refuse_null_filter();

	Datum filter = PG_GETARG_DATUM(1);
	AddState *state =
		PG_ARGISNULL(0) ? new_state(fcinfo, filter) : (AddState *) PG_GETARG_POINTER(0);

	if (state->filter_can_vary)
		check_same_filter(fcinfo, state, filter);
	if (!PG_ARGISNULL(2))
		bf_adder_add(&state->adder, reader, PG_GETARG_DATUM(2));
	PG_RETURN_POINTER(state);
}

/* With no row, the filter was never passed; only a constant can still be found in the plan. */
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
	return bf_flat_datum(bf_filter_of(filter->constvalue));
}

PG_FUNCTION_INFO_V1(bf_add_agg_final);
Datum
bf_add_agg_final(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		return filter_without_rows(fcinfo);
	return bf_finish_adding(fcinfo, &((AddState *) PG_GETARG_POINTER(0))->adder);
}
