/* bf_add_agg(f, key). */
#include "postgres.h"

#include "core/encoding.h"
#include "nodes/primnodes.h"
#include "pg/aggregate.h"

/* A larger datum is known by its address and its first bytes, as it cannot be read for every row.
 */
#define MAX_COMPARED_SIZE 2048

typedef struct AddState
{
	BfAdder adder;
	uint64 original_checksum;

	/* The last datum that was found to be the original filter. */
	const void *address;
	size_t size;
	char *start;
} AddState;

static uint64
checksum_of(Datum filter)
{
	return bf_checksum(bf_flat_body(PG_DETOAST_DATUM_PACKED(filter)));
}

static inline size_t
compared_size(size_t size)
{
	return size <= MAX_COMPARED_SIZE ? size : bf_header_size(1);
}

static void
remember_datum(AddState *state, const void *datum, MemoryContext context)
{
	state->address = datum;
	state->size = VARSIZE_ANY(datum);
	if (state->start != NULL)
		pfree(state->start);
	state->start = memcpy(MemoryContextAlloc(context, compared_size(state->size)), datum,
						  compared_size(state->size));
}

static inline bool
is_remembered(const AddState *state, const void *datum)
{
	return VARSIZE_ANY(datum) == state->size &&
		   (state->size <= MAX_COMPARED_SIZE || datum == state->address) &&
		   memcmp(datum, state->start, compared_size(state->size)) == 0;
}

static AddState *
new_state(Datum filter, MemoryContext context)
{
	AddState *state = MemoryContextAllocZero(context, sizeof(AddState));
	Datum flat = PointerGetDatum(PG_DETOAST_DATUM_PACKED(filter));

	state->adder.value = bf_value_copy(bf_filter_of(flat), context);
	state->original_checksum = checksum_of(flat);
	remember_datum(state, DatumGetPointer(filter), context);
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
	AddState *state = PG_ARGISNULL(0) ? new_state(filter, bf_aggregate_context(fcinfo))
									  : (AddState *) PG_GETARG_POINTER(0);

	/* The keys of a second filter would be lost without a word. */
	if (unlikely(!is_remembered(state, DatumGetPointer(filter))))
	{
		if (checksum_of(filter) != state->original_checksum)
			bf_refuse_aggregate_parameter("the filter", false);
		remember_datum(state, DatumGetPointer(filter), bf_aggregate_context(fcinfo));
	}
	if (!PG_ARGISNULL(2))
		bf_adder_add(&state->adder, reader, PG_GETARG_DATUM(2));
	PG_RETURN_POINTER(state);
}

/* With no row, the filter was never passed; only a constant can still be found in the plan. */
static Datum
filter_without_rows(FunctionCallInfo fcinfo)
{
	Aggref *call = AggGetAggref(fcinfo);
	Expr *filter = call != NULL ? linitial_node(TargetEntry, call->args)->expr : NULL;

	if (filter == NULL || !IsA(filter, Const))
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("bf_add_agg got no rows, so it never saw its filter"),
				errhint("Use bf_add_all(f, ARRAY(SELECT ...)), which also works for no rows."));
	if (((Const *) filter)->constisnull)
		bf_refuse_null_filter();
	return bf_flat_datum(bf_filter_of(((Const *) filter)->constvalue));
}

PG_FUNCTION_INFO_V1(bf_add_agg_final);
Datum
bf_add_agg_final(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		return filter_without_rows(fcinfo);
	return bf_finish_adding(fcinfo, &((AddState *) PG_GETARG_POINTER(0))->adder);
}
