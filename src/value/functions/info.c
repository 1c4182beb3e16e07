/*
 * The SQL functions that describe existing filters, and those that estimate the size and error
 * rate of a filter before it is made.
 */
#include "postgres.h"

#include "value/functions/info.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "core/encoding.h"
#include "core/kinds/native.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "report.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "value/value.h"

static Datum
make_row(FunctionCallInfo fcinfo, const NullableDatum *columns, const Oid *types, int count)
{
	TupleDesc descriptor;
	Datum *values = palloc(count * sizeof(Datum));
	bool *nulls = palloc(count * sizeof(bool));
	bool matches = get_call_result_type(fcinfo, NULL, &descriptor) == TYPEFUNC_COMPOSITE &&
				   descriptor->natts == count;

	/* We check the types, because the owner of a composite type can alter it. */
	for (int i = 0; i < count && matches; i++)
	{
		matches = TupleDescAttr(descriptor, i)->atttypid == types[i];
		values[i] = columns[i].value;
		nulls[i] = columns[i].isnull;
	}
	if (!matches)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the function's result type has been altered"));
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, nulls));
}

static int64
round_count(double count)
{
	return count < (double) PG_INT64_MAX ? (int64) round(count) : PG_INT64_MAX;
}

Datum
bf_info_row(FunctionCallInfo fcinfo, const BfFilter *filter, const BfStats *stats,
			uint64 size_bytes)
{
	static const Oid types[] = {TEXTOID, TEXTOID, INT8OID, FLOAT8OID, INT4OID,  INT8OID,
								INT4OID, INT8OID, INT8OID, FLOAT8OID, FLOAT8OID};
	bool has_layer = filter->layer_count > 0;
	uint64 capacity = has_layer ? stats->capacity : filter->capacity;
	NullableDatum columns[] = {
		{CStringGetTextDatum(filter->kind->name), false},
		{CStringGetTextDatum(bf_family_name(filter->family)), filter->family == BF_FAMILY_NONE},
		{Int64GetDatum((int64) capacity), capacity == 0},
		{Float8GetDatum(filter->error_rate), filter->error_rate == 0},
		{Int32GetDatum(filter->layer_count), false},
		{Int64GetDatum((int64) stats->bits), false},
		{Int32GetDatum(has_layer ? (int32) bf_newest_layer(filter)->hashes : 0), !has_layer},
		{Int64GetDatum((int64) size_bytes), false},
		{Int64GetDatum(round_count(stats->cardinality)),
		 stats->saturated || filter->is_intersection},
		{Float8GetDatum(stats->fill), false},
		{Float8GetDatum(stats->current_error_rate), false},
	};

	return make_row(fcinfo, columns, types, lengthof(columns));
}

void
bf_require_countable(const BfFilter *filter, bool is_saturated, const char *noun)
{
	if (filter->is_intersection)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("cannot count the keys of a bloomfilter that an intersection made"),
				errdetail("It keeps bits that different keys set, so the count would be too high."),
				errhint("Pass the original filters to bf_overlap(a, b), or up to eight of them to "
						"bf_overlap(ARRAY[a, b, c])."));
	if (is_saturated)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("cannot count the keys of a %s that has every bit set", noun),
				errdetail("Any number of further keys would leave it the same."),
				errhint("Build the filters again from their keys, with a larger capacity."));
}

PG_FUNCTION_INFO_V1(bf_info);
Datum
bf_info(PG_FUNCTION_ARGS)
{
	const BfFilter *filter = bf_detoast_filter(PG_GETARG_DATUM(0));
	BfStats stats = bf_filter_stats(filter);

	return bf_info_row(fcinfo, filter, &stats, bf_full_size(filter));
}

PG_FUNCTION_INFO_V1(bf_cardinality);
Datum
bf_cardinality(PG_FUNCTION_ARGS)
{
	const BfFilter *filter = bf_detoast_filter(PG_GETARG_DATUM(0));
	BfStats stats = bf_filter_stats(filter);

	bf_require_countable(filter, stats.saturated, "bloomfilter");
	PG_RETURN_INT64(round_count(stats.cardinality));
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

/* The cast from float8 would keep only 15 digits. */
static Datum
whole_numeric(double number)
{
	return DirectFunctionCall3(numeric_in, CStringGetDatum(psprintf("%.0f", number)),
							   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

PG_FUNCTION_INFO_V1(bf_estimate);
Datum
bf_estimate(PG_FUNCTION_ARGS)
{
	static const Oid types[] = {NUMERICOID, FLOAT8OID, INT4OID, NUMERICOID, INT4OID};
	int64 capacity = PG_GETARG_INT64(0);
	double error_rate = PG_GETARG_FLOAT8(1);
	BfError error;

	if (!bf_check_capacity_and_rate(capacity, error_rate, &error) ||
		!bf_check_rate_can_be_kept(error_rate, &error))
		bf_raise(&error);

	BfSize size = bf_lanes_size((double) capacity, error_rate);
	BfSize textbook = bf_textbook_size((double) capacity, error_rate);
	NullableDatum columns[] = {
		{whole_numeric(size.bits / 8 + (double) bf_header_size(1) + BF_CHECKSUM_SIZE), false},
		{Float8GetDatum(size.bits / (double) capacity), false},
		{Int32GetDatum((int32) size.hashes), false},
		{whole_numeric(textbook.bits), false},
		{Int32GetDatum((int32) textbook.hashes), false},
	};

	return make_row(fcinfo, columns, types, lengthof(columns));
}

static double
at_least(const char *name, int64 value, int least)
{
	if (value < least)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be at least %d, not " INT64_FORMAT, name, least, value));
	return (double) value;
}

PG_FUNCTION_INFO_V1(bf_false_positive_rate);
Datum
bf_false_positive_rate(PG_FUNCTION_ARGS)
{
	double bits = at_least("bits", PG_GETARG_INT64(0), 1);
	double hashes = at_least("hashes", PG_GETARG_INT32(1), 1);
	double keys = at_least("keys", PG_GETARG_INT64(2), 0);

	PG_RETURN_FLOAT8(bf_textbook_rate(bits, hashes, keys));
}
