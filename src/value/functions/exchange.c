/*
 * The SQL functions that create, import and export filters in other systems' formats. They find a
 * format by its name, so a new format needs no new SQL function.
 */
#include "postgres.h"

#include "funcapi.h"
#include "mb/pg_wchar.h"

#include "formats/format.h"
#include "value/functions/exchange.h"
#include "keys/keys.h"
#include "array_memory.h"
#include "report.h"
#include "value/value.h"

/* An error shows only this much of an unknown name, which may really be misplaced filter data. */
#define MAX_SHOWN_NAME 64

static bool
is_named(const text *argument, const char *name)
{
	return strlen(name) == VARSIZE_ANY_EXHDR(argument) &&
		   pg_strncasecmp(name, VARDATA_ANY(argument), strlen(name)) == 0;
}

static const BfFormat *
format_named(const text *argument)
{
	const char *name = VARDATA_ANY(argument);
	int length = VARSIZE_ANY_EXHDR(argument);

	if (is_named(argument, "pybloom3"))
		return &bf_pybloom_format;
	if (is_named(argument, "spark_v2"))
		return &bf_spark_format;
	for (const BfFormat *const *format = bf_formats; *format != NULL; format++)
		if (is_named(argument, (*format)->kind.name))
			return *format;

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown format \"%.*s\"", pg_mbcliplen(name, length, MAX_SHOWN_NAME), name),
			errhint("Use guava, spark, spark_v2, parquet, pybloom3 (before version 4.0), pybloom4 "
					"or redis."));
}

/* A file does not say which version of pybloom it is for, and the wrong one finds almost no key. */
static void
require_pybloom_version(const text *format, const BfFilter *filter)
{
	if (is_named(format, "pybloom") && bf_pybloom_versions_differ(filter))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("format \"pybloom\" is ambiguous for this filter: name pybloom3 or pybloom4"),
			errdetail("At its error rate of %g, pybloom's versions hash keys differently.",
					  filter->error_rate),
			errhint("Use pybloom4 for pybloom_live 4.0 or later, and pybloom3 for any earlier "
					"version. \"pip show pybloom_live\" tells which you have."));
}

static void
refuse_redis(const BfFormat *format, const char *function)
{
	if (format == &bf_redis_format)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a redis filter is a list of chunks, not one string of bytes"),
				errhint("Use %s().", function));
}

BfFilter
bf_filter_to_import(Oid key_type)
{
	return (BfFilter){
		.family = bf_foreign_family(key_type),
		.layers = palloc(BF_MAX_LAYERS * sizeof(BfLayer)),
	};
}

const BfFormat *
bf_format_to_export(const BfFilter *filter)
{
	const BfFormat *format = bf_format_of(filter->kind);

	if (format == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot export a %s filter", filter->kind->name),
				errdetail("No other system has its layout, and converting it would take its keys."),
				errhint("Make a filter with bf_create_for(), and add the keys to that."));
	return format;
}

bytea *
bf_allocate_bytea(size_t size)
{
	bytea *bytes = bf_allocate_array(CurrentMemoryContext, VARHDRSZ + size);

	SET_VARSIZE(bytes, VARHDRSZ + size);
	return bytes;
}

ReturnSetInfo *
bf_begin_rows(FunctionCallInfo fcinfo, int memory_kb)
{
	ReturnSetInfo *rows = (ReturnSetInfo *) fcinfo->resultinfo;

	if (rows == NULL || !IsA(rows, ReturnSetInfo) || !(rows->allowedModes & SFRM_Materialize))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"));

	MemoryContext caller = MemoryContextSwitchTo(rows->econtext->ecxt_per_query_memory);

	if (get_call_result_type(fcinfo, NULL, &rows->setDesc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	rows->returnMode = SFRM_Materialize;
	rows->setResult =
		tuplestore_begin_heap(rows->allowedModes & SFRM_Materialize_Random, false, memory_kb);
	MemoryContextSwitchTo(caller);
	return rows;
}

PG_FUNCTION_INFO_V1(bf_create_classic);
Datum
bf_create_classic(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_NULL();

	BfLayer layer;
	BfFilter filter = {
		.family = PG_ARGISNULL(2) ? BF_FAMILY_NONE : bf_foreign_family(PG_GETARG_OID(2)),
		.layers = &layer,
	};
	BfError error;

	if (!bf_classic_create(PG_GETARG_INT64(0), PG_GETARG_INT32(1), &filter, &error))
		bf_raise(&error);
	return bf_flat_datum(&filter);
}

PG_FUNCTION_INFO_V1(bf_create_for);
Datum
bf_create_for(PG_FUNCTION_ARGS)
{
	const BfFormat *format = format_named(PG_GETARG_TEXT_PP(0));
	BfForeignRequest request = {
		.capacity = PG_GETARG_INT64(1),
		.error_rate = PG_GETARG_FLOAT8(2),
		.sets_expansion = PG_NARGS() > 4,
		.expansion = PG_NARGS() > 4 ? PG_GETARG_INT32(4) : 0,
		.is_spark_v2 = is_named(PG_GETARG_TEXT_PP(0), "spark_v2"),
	};
	BfLayer layer;
	BfFilter filter = {.family = bf_foreign_family(PG_GETARG_OID(3)), .layers = &layer};
	BfError error;

	if (!bf_format_create(format, &request, &filter, &error))
		bf_raise(&error);
	require_pybloom_version(PG_GETARG_TEXT_PP(0), &filter);
	return bf_flat_datum(&filter);
}

PG_FUNCTION_INFO_V1(bf_import);
Datum
bf_import(PG_FUNCTION_ARGS)
{
	const BfFormat *format = format_named(PG_GETARG_TEXT_PP(0));

	refuse_redis(format, "bf_import_redis");

	BfFilter filter = bf_filter_to_import(PG_GETARG_OID(2));
	bytea *data = PG_GETARG_BYTEA_PP(1);
	BfBytes input = {(const uint8_t *) VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data)};
	BfError error;

	if (!bf_format_import(format, input, &filter, &error))
		bf_raise(&error);
	require_pybloom_version(PG_GETARG_TEXT_PP(0), &filter);

	Datum result = bf_flat_datum(&filter);

	pfree(filter.layers);
	PG_FREE_IF_COPY(data, 1);
	return result;
}

/* Some versions of pybloom would not find the keys that were added here; see pybloom_bits.c. */
static void
explain_printed_keys(const BfFormat *format, const BfFilter *filter)
{
	static TimestampTz last_statement;

	if ((format == &bf_pybloom_format || format == &bf_pybloom4_format) &&
		filter->family == BF_FAMILY_BYTEA && bf_first_in_statement(&last_statement))
		ereport(NOTICE, errmsg("bytea keys added in SQL are hashed as Python 3 prints them"),
				errdetail("pybloom_live 3.1 and 4.0 on Python 3 do the same. Python 2, and the "
						  "code after 4.0, hash the bytes themselves."),
				errhint("With those, also look up the printed form, such as \"b'ab'\"."));
}

PG_FUNCTION_INFO_V1(bf_export);
Datum
bf_export(PG_FUNCTION_ARGS)
{
	const BfFilter *filter = bf_detoast_arrays(PG_GETARG_DATUM(0));
	const BfFormat *format = bf_format_to_export(filter);

	refuse_redis(format, "bf_export_redis");
	explain_printed_keys(format, filter);

	bytea *result = bf_allocate_bytea(bf_format_write(format, filter, NULL));

	bf_format_write(format, filter, (uint8_t *) VARDATA(result));
	PG_RETURN_BYTEA_P(result);
}
