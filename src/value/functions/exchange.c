/*
 * The SQL functions that create, import and export filters in other systems' formats. They find a
 * format by its name, so a new format needs no new SQL function.
 */
#include "postgres.h"

#include "value/functions/exchange.h"

#include "core/encoding.h"
#include "formats/format.h"
#include "formats/pybloom.h"
#include "formats/redis.h"
#include "funcapi.h"
#include "keys/keys.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "report.h"
#include "utils/array.h"
#include "utils/tuplestore.h"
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

/* Allocates as many layers as an import can have, and sets the key family. */
static BfFilter
filter_to_import(Oid key_type)
{
	return (BfFilter){
		.family = bf_foreign_family(key_type),
		.layers = palloc(BF_MAX_LAYERS * sizeof(BfLayer)),
	};
}

/* Raises for a native filter, which no other system can read. */
static const BfFormat *
format_to_export(const BfFilter *filter)
{
	const BfFormat *format = bf_format_of(filter->kind);

	if (format == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot export a %s filter", filter->kind->name),
				errdetail("No other system has its layout, and converting it would take its keys."),
				errhint("Make a filter with bf_create_for(), and add the keys to that."));
	return format;
}

/* The data is not initialized. */
static bytea *
allocate_bytea(size_t size)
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

	BfFilter filter = filter_to_import(PG_GETARG_OID(2));
	bytea *data = PG_GETARG_BYTEA_PP(1);
	BfError error;

	if (!bf_format_import(format, bf_flat_body(data), &filter, &error))
		bf_raise(&error);
	require_pybloom_version(PG_GETARG_TEXT_PP(0), &filter);

	Datum result = bf_flat_datum(&filter);

	pfree(filter.layers);
	PG_FREE_IF_COPY(data, 1);
	return result;
}

/* Some versions of pybloom would not find the keys that were added here; see formats/pybloom.c. */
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
	const BfFormat *format = format_to_export(filter);

	refuse_redis(format, "bf_export_redis");
	explain_printed_keys(format, filter);

	bytea *result = allocate_bytea(bf_format_write(format, filter, NULL));

	bf_format_write(format, filter, (uint8_t *) VARDATA(result));
	PG_RETURN_BYTEA_P(result);
}

/*
 * Imports and exports RedisBloom's dumps. A dump is a list of chunks: the import takes the replies
 * of BF.SCANDUMP, and the export returns the arguments for BF.LOADCHUNK.
 */

static int
count_chunks(ArrayType *iterators, ArrayType *chunks)
{
	int iterator_count = ArrayGetNItems(ARR_NDIM(iterators), ARR_DIMS(iterators));
	int count = ArrayGetNItems(ARR_NDIM(chunks), ARR_DIMS(chunks));

	if (iterator_count != count)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid redis filter: there are %d iterators for %d chunks", iterator_count,
					   count));
	if (count > BF_MAX_CHUNKS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a redis filter can have at most %d chunks, not %d", BF_MAX_CHUNKS, count));
	return count;
}

/* Takes the next element of both arrays. Only the closing reply may come without data. */
static BfRedisChunk
next_chunk(ArrayIterator iterators, ArrayIterator chunks, int position)
{
	Datum iterator;
	Datum data;
	bool no_iterator;
	bool no_data;

	array_iterate(iterators, &iterator, &no_iterator);
	array_iterate(chunks, &data, &no_data);
	if (no_iterator || (no_data && DatumGetInt64(iterator) != 0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("invalid redis filter: the %s at position %d is null",
					   no_iterator ? "iterator" : "chunk", position));
	if (no_data)
		return (BfRedisChunk){0};
	return (BfRedisChunk){DatumGetInt64(iterator), bf_flat_body(DatumGetByteaPP(data))};
}

static BfRedisChunk *
pair_chunks(ArrayType *iterator_array, ArrayType *chunk_array, int count)
{
	ArrayIterator iterators = array_create_iterator(iterator_array, 0, NULL);
	ArrayIterator data = array_create_iterator(chunk_array, 0, NULL);
	BfRedisChunk *chunks = palloc(count * sizeof(BfRedisChunk));

	for (int i = 0; i < count; i++)
		chunks[i] = next_chunk(iterators, data, i + 1);
	return chunks;
}

PG_FUNCTION_INFO_V1(bf_import_redis);
Datum
bf_import_redis(PG_FUNCTION_ARGS)
{
	BfFilter filter = filter_to_import(PG_GETARG_OID(2));
	ArrayType *iterators = PG_GETARG_ARRAYTYPE_P(0);
	ArrayType *data = PG_GETARG_ARRAYTYPE_P(1);
	int count = count_chunks(iterators, data);
	BfRedisChunk *chunks = pair_chunks(iterators, data, count);
	BfError error;

	if (!bf_redis_read_dump(chunks, count, &filter, &error))
		bf_raise(&error);

	struct varlena *flat = bf_flat_begin(&filter);

	bf_redis_fill_arrays(chunks, count, &filter);
	PG_FREE_IF_COPY(data, 1);
	return bf_flat_finish(&filter, flat);
}

/* Adds the chunk that follows this iterator. Returns the new chunk's iterator, or 0 at the end. */
static int64
add_row(ReturnSetInfo *rows, const BfFilter *filter, int64 iterator)
{
	BfWriter measure = {0};

	if (bf_redis_write_chunk(filter, iterator, &measure) == 0)
		return 0;

	bytea *data = allocate_bytea(measure.size);
	BfWriter writer = {.output = (uint8_t *) VARDATA(data)};
	int64 next = bf_redis_write_chunk(filter, iterator, &writer);
	Datum values[] = {Int64GetDatum(next), PointerGetDatum(data)};
	bool nulls[] = {false, false};

	tuplestore_putvalues(rows->setResult, rows->setDesc, values, nulls);
	pfree(data);
	return next;
}

PG_FUNCTION_INFO_V1(bf_export_redis);
Datum
bf_export_redis(PG_FUNCTION_ARGS)
{
	const BfFilter *filter = bf_detoast_arrays(PG_GETARG_DATUM(0));

	if (format_to_export(filter) != &bf_redis_format)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot export a %s filter to Redis", filter->kind->name),
				errhint("Use bf_export(), or make a redis filter with bf_create_for()."));

	/* The filter is in memory already, so spilling its rows at work_mem would only cost time. */
	ReturnSetInfo *rows = bf_begin_rows(fcinfo, 2 * BF_MAX_VALUE_SIZE / 1024);

	for (int64 iterator = 0; (iterator = add_row(rows, filter, iterator)) != 0;)
		CHECK_FOR_INTERRUPTS();
	return (Datum) 0;
}
