/*
 * bf_union and bf_intersect. They are also the transition functions of bf_union_agg and
 * bf_intersect_agg, whose state is a plain bloomfilter so that Citus can send it between servers.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "core/stats.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "lib/ilist.h"
#include "utils/memutils.h"
#include "value/adder.h"
#include "value/functions/info.h"
#include "value/value.h"

/* It lives in its own context, and is listed for as long as that lasts. */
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
	 * change, so we give it a stand-in for the state.
	 */
	BfValue view = {.filter = *bf_detoast_filter(PG_GETARG_DATUM(0)), .unchecked_adds = -1};

	bf_refuse_if_overfull(&view, true);
	return PG_GETARG_DATUM(0);
}

/*
 * bf_overlap and bf_similarity, which estimate how many keys some filters share.
 *
 * Counting the keys of the intersection would give far too many, because different keys often set
 * the same bit in both filters. A union has no such error, so we use |a| + |b| - |a union b|. For
 * more filters, the unions of an odd number of them are added, and the other unions subtracted.
 */

/* Each further filter doubles the number of unions. */
#define MAX_FILTERS 8

typedef struct Overlap
{
	int count;
	const BfFilter *filters[MAX_FILTERS];
	double sums[2]; /* of the keys in the unions of an even and of an odd number of filters */
	double fewest;  /* keys in the smallest filter */
	double total;   /* keys in any filter */
} Overlap;

/*
 * This ignores the count that some formats store. All estimates must come from the bits, so that
 * their errors mostly cancel. A union is never probed here, so it may be overfull.
 */
static double
keys_in(const BfFilter *filter, const char *noun)
{
	if (bf_filter_is_empty(filter))
		return 0;

	uint64 set_cells = bf_layer_set_cells(filter, filter->layers);

	bf_require_countable(filter, set_cells == filter->layers->bits, noun);
	return bf_estimate_keys(filter->layers, (double) set_cells);
}

/* Counts a union of `parts` filters, and each of its unions with the filters from `next` on. */
static void
count_unions(Overlap *overlap, const BfFilter *united, int parts, int next)
{
	double keys = keys_in(united, parts == 1 ? "bloomfilter" : "union of bloomfilters");

	overlap->sums[parts % 2] += keys;
	overlap->fewest = fmin(overlap->fewest, keys);
	overlap->total = fmax(overlap->total, keys);
	for (int i = next; i < overlap->count; i++)
	{
		MemoryContext context = bf_value_context(CurrentMemoryContext);
		MemoryContext caller = MemoryContextSwitchTo(context);
		BfValue *value = bf_value_copy(united, context);

		CHECK_FOR_INTERRUPTS();
		bf_value_combine(value, overlap->filters[i], BF_UNION);
		count_unions(overlap, bf_value_settle(value), parts + 1, i + 1);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
	}
}

/* Raises, as bf_union does, if the filters cannot be united. */
static double
shared_keys(const Datum *filters, int count, double *total)
{
	Overlap overlap = {.count = count, .fewest = INFINITY};

	for (int i = 0; i < count; i++)
		overlap.filters[i] = bf_detoast_filter(filters[i]);
	for (int i = 0; i < count; i++)
		count_unions(&overlap, overlap.filters[i], 1, i + 1);
	if (total != NULL)
		*total = overlap.total;
	return fmin(fmax(overlap.sums[1] - overlap.sums[0], 0), overlap.fewest);
}

PG_FUNCTION_INFO_V1(bf_overlap);
Datum
bf_overlap(PG_FUNCTION_ARGS)
{
	Datum filters[] = {PG_GETARG_DATUM(0), PG_GETARG_DATUM(1)};

	PG_RETURN_INT64((int64) round(shared_keys(filters, 2, NULL)));
}

PG_FUNCTION_INFO_V1(bf_overlap_array);
Datum
bf_overlap_array(PG_FUNCTION_ARGS)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	Datum *filters;

	if (count < 2 || count > MAX_FILTERS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("bf_overlap takes 2 to %d filters, not %d", MAX_FILTERS, count),
				errhint("%s", count < 2 ? "To count the keys of one filter, use bf_cardinality."
										: "To count the keys that more filters share, probe their "
										  "bf_intersect_agg with the keys of one of them."));

	/* To skip a NULL would give the overlap of the other filters, which is larger. */
	if (array_contains_nulls(array))
		PG_RETURN_NULL();
	deconstruct_array(array, ARR_ELEMTYPE(array), -1, false, TYPALIGN_INT, &filters, NULL, &count);
	PG_RETURN_INT64((int64) round(shared_keys(filters, count, NULL)));
}

PG_FUNCTION_INFO_V1(bf_similarity);
Datum
bf_similarity(PG_FUNCTION_ARGS)
{
	Datum filters[] = {PG_GETARG_DATUM(0), PG_GETARG_DATUM(1)};
	double total;
	double shared = shared_keys(filters, 2, &total);

	if (total == 0)
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(shared / total);
}
