/*
 * bf_agg without a capacity, and bf_static_agg. Both size the filter to its keys, whose number is
 * known only after the last row. So they have the same state, the set of the keys' hashes, and
 * differ only in their final function. In a parallel plan each process collects a set, and the
 * leader unites them.
 */
#include "postgres.h"

#include "aggregates/aggregate.h"
#include "aggregates/hash_set.h"
#include "core/family.h"
#include "core/kinds/static.h"
#include "core/pipeline.h"
#include "keys/key_array.h"
#include "keys/keys.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "report.h"
#include "utils/memutils.h"
#include "value/value.h"

/* A larger set goes to the leader in a file, which is faster than the queue between processes. */
#define MAX_HASHES_TO_SEND ((size_t) 1 << 20)

/* Makes a filter of a set's `count` distinct hashes, at the set's error rate. */
typedef Datum (*Build)(BfHashSet *set, uint64 count, BfFamily family);

static Datum
build_fixed(BfHashSet *set, uint64 count, BfFamily family)
{
	BfFilter *filter = bf_new_filter(bf_fixed_init, (int64) count, set->error_rate, 0);

	filter->family = family;

	struct varlena *flat = bf_flat_begin(filter);
	BfPipeline pipeline = {.work = BF_SET_KEYS};
	BfOutcome ignored;

	memset(filter->layers->data, 0, bf_filter_data_size(filter));
	for (BfHashWalk walk = bf_rough_hash_walk(set); bf_next_hashes(&walk);)
	{
		for (size_t i = 0; i < walk.count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			bf_pipeline_push(&pipeline, filter, walk.hashes[i], &ignored);
		}
	}
	bf_pipeline_flush(&pipeline, filter);
	return bf_flat_finish(filter, flat);
}

static void *
resize(void *memory, size_t size)
{
	return memory != NULL ? repalloc_huge(memory, size)
						  : bf_allocate_array(CurrentMemoryContext, size);
}

static void
check_for_cancel(void)
{
	CHECK_FOR_INTERRUPTS();
}

static Datum
build_static(BfHashSet *set, uint64 count, BfFamily family)
{
	BfBuildHost host = {resize, check_for_cancel, VARHDRSZ + bf_header_size(1)};
	BfLayer layer;
	BfFilter filter = {.layers = &layer};
	BfStaticBuilder builder;
	BfError error;

	bf_static_init(&filter, count, set->error_rate);
	filter.family = family;
	if (!bf_static_begin(&builder, &filter, host, &error))
		bf_raise(&error);
	for (BfHashWalk walk = bf_hash_walk(set); bf_next_hashes(&walk);)
		if (!bf_static_add(&builder, walk.hashes, walk.count, &error))
			bf_raise(&error);
	if (!bf_static_finish(&builder, &error))
		bf_raise(&error);
	pfree(builder.hashes.memory);
	pfree(builder.rows.memory);

	SET_VARSIZE(builder.output.memory, host.lead + bf_filter_data_size(&filter));
	return bf_flat_finish(&filter, builder.output.memory);
}

/*
 * The set is walked twice: once to count the hashes, which gives the filter's size, and once to put
 * them in. They come in the order of the filter's array, so it is written from start to end.
 */
static Datum
filter_of_set(BfHashSet *set, BfFamily family, Build build)
{
	uint64 count = bf_hash_set_count(set);

	return count > 0 ? build(set, count, family) : bf_flat_datum(bf_default_filter());
}

typedef struct DistinctState
{
	BfFamily family;
	BfHashSet hashes;
} DistinctState;

/* A serialized state is this, and then either its hashes or a file's name and lists. */
typedef struct Partial
{
	double error_rate;
	BfFamily family;
	uint64 is_in_file;
} Partial;

/* Returns NULL in a window. */
static AggState *
aggregate_node(FunctionCallInfo fcinfo)
{
	return AggCheckCallContext(fcinfo, NULL) == AGG_CONTEXT_AGGREGATE ? (AggState *) fcinfo->context
																	  : NULL;
}

static DistinctState *
new_state(FunctionCallInfo fcinfo, double error_rate)
{
	/* Refuse a bad rate now, not after the last row. */
	(void) bf_new_filter(bf_fixed_init, 1, error_rate, 0);

	MemoryContext context = bf_aggregate_context(fcinfo);
	DistinctState *state = MemoryContextAlloc(context, sizeof(DistinctState));
	AggState *node = aggregate_node(fcinfo);

	*state = (DistinctState){.hashes = {.context = context, .error_rate = error_rate}};
	if (node == NULL)
		return state;

	/* AggRegisterCallback() would use this context too, but it needs the call's arguments. */
	state->hashes.group = node->curaggcontext;

	/* Citus serializes a state that the plan calls complete, and sends it to another server. */
	if (DO_AGGSPLIT_SERIALIZE(node->aggsplit))
		state->hashes.query = node->ss.ps.state;
	return state;
}

PG_FUNCTION_INFO_V1(bf_agg_distinct_transition);
Datum
bf_agg_distinct_transition(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 1, BF_ONE_KEY);
	bool has_rate = PG_NARGS() > 2;

	if (unlikely(has_rate && PG_ARGISNULL(2)))
		bf_refuse_aggregate_parameter("error_rate", true);

	double error_rate = has_rate ? PG_GETARG_FLOAT8(2) : BF_DEFAULT_ERROR_RATE;
	DistinctState *state = likely(!PG_ARGISNULL(0)) ? (DistinctState *) PG_GETARG_POINTER(0)
													: new_state(fcinfo, error_rate);

	if (unlikely(state->hashes.error_rate != error_rate))
		bf_refuse_aggregate_parameter("error_rate", false);
	if (PG_ARGISNULL(1))
		PG_RETURN_POINTER(state);

	/* A record shows its family only once it is read, and every later key must have the same. */
	if (unlikely(reader->family != state->family))
		bf_key_reader_set_filter(reader,
								 &(BfFilter){.kind = &bf_fixed_kind, .family = state->family});
	bf_hash_set_add(&state->hashes, bf_native_hash(bf_read_key_to_add(reader, PG_GETARG_DATUM(1))));
	state->family = reader->family;
	PG_RETURN_POINTER(state);
}

static Datum
finish(FunctionCallInfo fcinfo, Build build)
{
	if (PG_ARGISNULL(0))
		return bf_flat_datum(bf_default_filter());

	DistinctState *state = (DistinctState *) PG_GETARG_POINTER(0);

	return filter_of_set(&state->hashes, state->family, build);
}

PG_FUNCTION_INFO_V1(bf_agg_distinct_final);
Datum
bf_agg_distinct_final(PG_FUNCTION_ARGS)
{
	return finish(fcinfo, build_fixed);
}

PG_FUNCTION_INFO_V1(bf_static_agg_final);
Datum
bf_static_agg_final(PG_FUNCTION_ARGS)
{
	return finish(fcinfo, build_static);
}

static void
append_file(StringInfo bytes, BfHashSet *set)
{
	BfHandoverName name;
	const List *lists = bf_hash_set_hand_over(set, &name);
	ListCell *cell;

	appendBinaryStringInfo(bytes, (char *) &name, sizeof(name));
	foreach (cell, lists)
		appendBinaryStringInfo(bytes, lfirst(cell), sizeof(BfHashList));
}

static void
append_hashes(StringInfo bytes, BfHashSet *set)
{
	/* PostgreSQL refuses a string of 1 GB, so a size that is cut down to that is an error too. */
	for (BfHashWalk walk = bf_hash_walk(set); bf_next_hashes(&walk);)
		if (walk.count > 0)
			appendBinaryStringInfo(bytes, (const char *) walk.hashes,
								   (int) Min(walk.count * sizeof(BfHash), MaxAllocSize));
}

PG_FUNCTION_INFO_V1(bf_agg_distinct_serialize);
Datum
bf_agg_distinct_serialize(PG_FUNCTION_ARGS)
{
	DistinctState *state = (DistinctState *) PG_GETARG_POINTER(0);
	BfHashSet *set = &state->hashes;
	Partial partial = {set->error_rate, state->family,
					   set->query != NULL &&
						   (set->spill != NULL || set->count > MAX_HASHES_TO_SEND)};
	StringInfoData bytes;

	pq_begintypsend(&bytes);
	appendBinaryStringInfo(&bytes, (char *) &partial, sizeof(partial));
	if (partial.is_in_file)
		append_file(&bytes, set);
	else
		append_hashes(&bytes, set);
	PG_RETURN_BYTEA_P(pq_endtypsend(&bytes));
}

/* The bytes are read only by bf_agg_distinct_combine(), which is called at once. */
PG_FUNCTION_INFO_V1(bf_agg_distinct_deserialize);
Datum
bf_agg_distinct_deserialize(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(PG_GETARG_BYTEA_PP(0));
}

static void
take_file(StringInfo bytes, BfHashSet *set, const AggState *node)
{
	BfHandoverName name;

	if (node == NULL || !DO_AGGSPLIT_DESERIALIZE(node->aggsplit))
		elog(ERROR, "an aggregate's state names a file, but does not come from this query");
	pq_copymsgbytes(bytes, (char *) &name, sizeof(name));

	File file = bf_handover_open(node->ss.ps.state, name);

	for (BfHashList list; bytes->cursor < bytes->len;)
	{
		pq_copymsgbytes(bytes, (char *) &list, sizeof(list));
		list.file = file;
		bf_hash_set_add_list(set, &list);
	}
}

static void
take_hashes(StringInfo bytes, BfHashSet *set)
{
	for (BfHash hash; bytes->cursor < bytes->len;)
	{
		memcpy(&hash, pq_getmsgbytes(bytes, sizeof(hash)), sizeof(hash));
		bf_hash_set_add(set, hash);
	}
}

static void
take_family(DistinctState *state, BfFamily family)
{
	if (state->family != BF_FAMILY_NONE && family != BF_FAMILY_NONE &&
		!bf_families_match(family, state->family))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s keys do not suit a filter of %s keys", bf_family_name(family),
					   bf_family_name(state->family)));
	state->family = bf_join_families(state->family, family);
}

PG_FUNCTION_INFO_V1(bf_agg_distinct_combine);
Datum
bf_agg_distinct_combine(PG_FUNCTION_ARGS)
{
	DistinctState *state = PG_ARGISNULL(0) ? NULL : (DistinctState *) PG_GETARG_POINTER(0);

	if (PG_ARGISNULL(1))
	{
		fcinfo->isnull = state == NULL;
		PG_RETURN_POINTER(state);
	}

	bytea *serialized = (bytea *) PG_GETARG_POINTER(1);
	StringInfoData bytes = {.data = VARDATA_ANY(serialized),
							.len = (int) VARSIZE_ANY_EXHDR(serialized)};
	Partial partial;

	pq_copymsgbytes(&bytes, (char *) &partial, sizeof(partial));
	if (state == NULL)
		state = new_state(fcinfo, partial.error_rate);
	else if (state->hashes.error_rate != partial.error_rate)
		bf_refuse_aggregate_parameter("error_rate", false);
	take_family(state, partial.family);
	if (partial.is_in_file)
		take_file(&bytes, &state->hashes, aggregate_node(fcinfo));
	else
		take_hashes(&bytes, &state->hashes);
	PG_RETURN_POINTER(state);
}

/*
 * bf_from_array, which is bf_agg without a capacity for keys that are already in an array. It is a
 * plain function, so it can stand where an aggregate cannot, as in a generated column.
 */
PG_FUNCTION_INFO_V1(bf_from_array);
Datum
bf_from_array(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 0, BF_KEY_ARRAY);

	if (PG_ARGISNULL(1))
		bf_refuse_aggregate_parameter("error_rate", true);

	double error_rate = PG_GETARG_FLOAT8(1);
	BfHashSet hashes = {.context = CurrentMemoryContext, .error_rate = error_rate};

	/*
	 * Making a filter refuses a bad rate even if there are no keys. A reader that is given it
	 * forgets the shape of the last call's records.
	 */
	bf_key_reader_set_filter(reader, bf_new_filter(bf_fixed_init, 1, error_rate, 0));

	if (!PG_ARGISNULL(0))
	{
		BfKeyArray keys;
		Datum key;

		bf_key_array_begin(&keys, PG_GETARG_DATUM(0));
		while (bf_key_array_next(&keys, &key))
			bf_hash_set_add(&hashes, bf_native_hash(bf_read_key_to_add(reader, key)));
	}
	return filter_of_set(&hashes, reader->family, build_fixed);
}
