/*
 * bf_union and bf_intersect. They are also the transition functions of bf_union_agg and
 * bf_intersect_agg, whose state is a plain bloomfilter so that Citus can send it between servers.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/memutils.h"
#include "value/adder.h"
#include "value/value.h"

/* PostgreSQL has no public way to find a context's children, so we list ours while they last. */
typedef struct StatesContext
{
	dlist_node link;
	MemoryContextCallback on_delete;
	MemoryContext context;
} StatesContext;

static dlist_head states_contexts = DLIST_STATIC_INIT(states_contexts);

static void
forget_states_context(void *states)
{
	dlist_delete(&((StatesContext *) states)->link);
}

/*
 * Returns the context for the states of all groups, which is a child of the aggregate's context.
 *
 * The executor keeps an expanded state without copying it only if it lives in such a child, and a
 * child for each group would take quadratic time (see bf_value_context). Sharing one is safe
 * because the executor deletes a state's context only when the transition function returns another
 * state, and we never do.
 */
static MemoryContext
states_context(MemoryContext aggregate_context)
{
	dlist_iter at;

	dlist_foreach (at, &states_contexts)
	{
		MemoryContext known = dlist_container(StatesContext, link, at.cur)->context;

		if (MemoryContextGetParent(known) == aggregate_context)
			return known;
	}

	MemoryContext context =
		AllocSetContextCreate(aggregate_context, "bloomfilter", ALLOCSET_START_SMALL_SIZES);
	StatesContext *states = MemoryContextAlloc(context, sizeof(StatesContext));

	*states = (StatesContext){.on_delete = {forget_states_context, states}, .context = context};
	MemoryContextRegisterResetCallback(context, &states->on_delete);
	dlist_push_head(&states_contexts, &states->link);
	return context;
}

static Datum
combine_arguments(FunctionCallInfo fcinfo, BfMerge merge)
{
	if (PG_ARGISNULL(0) && PG_ARGISNULL(1))
		PG_RETURN_NULL();

	MemoryContext aggregate_context;
	bool is_aggregate = AggCheckCallContext(fcinfo, &aggregate_context) != 0;
	Datum first = PG_GETARG_DATUM(PG_ARGISNULL(0) ? 1 : 0);
	bool is_new_state = is_aggregate && (PG_ARGISNULL(0) ||
										 !VARATT_IS_EXTERNAL_EXPANDED_RW(DatumGetPointer(first)));
	BfValue *value = is_new_state ? bf_value_copy_datum(first, states_context(aggregate_context))
								  : bf_value_for_update(first, CurrentMemoryContext);

	/* Whether an aggregate refuses a static filter should not depend on the number of its rows. */
	if (!PG_ARGISNULL(0) && !PG_ARGISNULL(1))
		bf_value_combine(value, bf_detoast_filter(PG_GETARG_DATUM(1)), merge);
	else
		bf_require_ability(&value->filter, BF_CAN_COMBINE,
						   merge == BF_UNION ? "unite" : "intersect");
	if (merge == BF_UNION && !is_aggregate)
		bf_refuse_if_overfull(value, true);
	return bf_value_datum(value);
}

PG_FUNCTION_INFO_V1(bf_union);
Datum
bf_union(PG_FUNCTION_ARGS)
{
	return combine_arguments(fcinfo, BF_UNION);
}

PG_FUNCTION_INFO_V1(bf_intersect);
Datum
bf_intersect(PG_FUNCTION_ARGS)
{
	return combine_arguments(fcinfo, BF_INTERSECTION);
}

PG_FUNCTION_INFO_V1(bf_union_agg_final);
Datum
bf_union_agg_final(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		return bf_flat_datum(bf_default_filter());

	/*
	 * We check for an overfull filter only here, at the end. The check takes a BfValue that it may
	 * change, so we give it a copy of the state's header.
	 */
	BfValue view = {.filter = *bf_detoast_filter(PG_GETARG_DATUM(0)), .unchecked_adds = -1};

	bf_refuse_if_overfull(&view, true);
	return PG_GETARG_DATUM(0);
}
