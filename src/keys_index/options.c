#include "postgres.h"

#include "keys_index/options.h"

#include "access/htup_details.h"
#include "access/reloptions.h"
#include "commands/defrem.h"
#include "core/kinds/native.h"
#include "named/layers/header_format.h"
#include "report.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include <float.h>
#include <math.h>

/*
 * An integer option has only 32 bits, so the capacity is a real one. That is exact far beyond the
 * most keys that a relation can hold.
 */
typedef struct StoredOptions
{
	int32 varlena_header;
	double error_rate;
	double capacity;
} StoredOptions;

#define MAX_CAPACITY 1e18
/* A default is not checked against the option's range, so no user can write this one. */
#define NO_CAPACITY (-HUGE_VAL)

static relopt_kind options_kind;

bool
bf_is_keys_method(Oid method)
{
	/* The extension may be missing from this database, or may not have been updated yet. */
	return OidIsValid(method) && method == get_am_oid(BF_KEYS_METHOD, true);
}

void
bf_define_index_options(void)
{
	/* An index keeps its filter's parameters in its header, so a change disturbs nobody. */
	options_kind = add_reloption_kind();
	add_real_reloption(options_kind, "error_rate", "The bound on the rate of false positives",
					   BF_DEFAULT_ERROR_RATE, -DBL_MAX, DBL_MAX, ShareUpdateExclusiveLock);
	add_real_reloption(options_kind, "capacity", "How many keys the first layer holds", NO_CAPACITY,
					   -DBL_MAX, DBL_MAX, ShareUpdateExclusiveLock);
}

static void
init_filter(BfFilter *filter, int64 capacity, double error_rate)
{
	BfRequest request = {capacity, error_rate, BF_DEFAULT_EXPANSION, BF_MAX_NAMED_SIZE};
	BfError error;

	if (!bf_scalable_init(filter, &request, &error))
		bf_raise(&error);
}

/* This gives the errors of bf.reserve, and gives them at ALTER INDEX, not at the next rebuild. */
static void
check_options(const StoredOptions *options)
{
	double capacity = options->capacity == NO_CAPACITY ? 1 : options->capacity;
	BfLayer layer;
	BfFilter filter = {.layers = &layer};

	if (capacity != rint(capacity) || fabs(capacity) > MAX_CAPACITY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("capacity must be a whole number from 1 to %g, not %.15g", MAX_CAPACITY,
					   capacity));
	init_filter(&filter, (int64) capacity, options->error_rate);
}

bytea *
bf_parse_index_options(Datum options, bool validate)
{
	static const relopt_parse_elt fields[] = {
		{"error_rate", RELOPT_TYPE_REAL, offsetof(StoredOptions, error_rate)},
		{"capacity", RELOPT_TYPE_REAL, offsetof(StoredOptions, capacity)},
	};
	StoredOptions *parsed = build_reloptions(options, validate, options_kind, sizeof(StoredOptions),
											 fields, lengthof(fields));

	if (validate)
		check_options(parsed);
	return (bytea *) parsed;
}

double
bf_index_error_rate(Oid index)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
	double error_rate = 1;
	bool is_null;

	if (!HeapTupleIsValid(row))
		return error_rate;
	if (bf_is_keys_method(((Form_pg_class) GETSTRUCT(row))->relam))
	{
		Datum options = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null);

		error_rate = is_null
						 ? BF_DEFAULT_ERROR_RATE
						 : ((StoredOptions *) bf_parse_index_options(options, false))->error_rate;
	}
	ReleaseSysCache(row);
	return error_rate;
}

int64
bf_index_capacity(Relation index)
{
	const StoredOptions *options = (StoredOptions *) index->rd_options;

	return options != NULL && options->capacity > 0 ? (int64) options->capacity : 0;
}

void
bf_index_key_reader(Relation index, BfKeyReader *reader)
{
	Form_pg_attribute key = TupleDescAttr(RelationGetDescr(index), 0);

	bf_key_reader_init(reader, key->atttypid, key->attcollation);
}

BfFilter *
bf_index_model(int64 capacity, double error_rate)
{
	BfFilter *filter = palloc(sizeof(BfFilter));

	filter->layers = palloc(sizeof(BfLayer));
	init_filter(filter, capacity, error_rate);
	return filter;
}
