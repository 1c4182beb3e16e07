/* The SQL functions that take BF.SCANDUMP's replies and give BF.LOADCHUNK's arguments. */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/array.h"

#include "formats/redis_dump.h"
#include "pg/exchange.h"
#include "pg/report.h"
#include "pg/value.h"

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
static BfChunk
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
		return (BfChunk){0};

	bytea *bytes = DatumGetByteaPP(data);

	return (BfChunk){DatumGetInt64(iterator),
					 {(const uint8_t *) VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)}};
}

static BfChunk *
pair_chunks(ArrayType *iterator_array, ArrayType *chunk_array, int count)
{
	ArrayIterator iterators = array_create_iterator(iterator_array, 0, NULL);
	ArrayIterator data = array_create_iterator(chunk_array, 0, NULL);
	BfChunk *chunks = palloc(count * sizeof(BfChunk));

	for (int i = 0; i < count; i++)
		chunks[i] = next_chunk(iterators, data, i + 1);
	return chunks;
}

PG_FUNCTION_INFO_V1(bf_import_redis);
Datum
bf_import_redis(PG_FUNCTION_ARGS)
{
	BfFilter filter = bf_filter_to_import(PG_GETARG_OID(2));
	ArrayType *iterators = PG_GETARG_ARRAYTYPE_P(0);
	ArrayType *data = PG_GETARG_ARRAYTYPE_P(1);
	int count = count_chunks(iterators, data);
	BfChunk *chunks = pair_chunks(iterators, data, count);
	BfError error;

	if (!bf_redis_read_dump(chunks, count, &filter, &error))
		bf_raise(&error);

	struct varlena *flat = bf_flat_begin(&filter);

	bf_redis_fill_arrays(chunks, count, &filter);
	PG_FREE_IF_COPY(data, 1);
	return bf_flat_finish(&filter, flat);
}

typedef struct Dump
{
	const BfFilter *filter;
	int64 iterator; /* of the row returned last */
} Dump;

static void
begin_dump(FunctionCallInfo fcinfo, FuncCallContext *call)
{
	MemoryContext caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
	Dump *dump = palloc0(sizeof(Dump));

	dump->filter = bf_filter_of(PG_GETARG_DATUM(0));
	if (bf_format_to_export(dump->filter) != &bf_redis_format)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot export a %s filter to Redis", dump->filter->kind->name),
				errhint("Use bf_export(), or make a redis filter with bf_create_for()."));
	if (get_call_result_type(fcinfo, NULL, &call->tuple_desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	call->tuple_desc = BlessTupleDesc(call->tuple_desc);
	call->user_fctx = dump;
	MemoryContextSwitchTo(caller);
}

PG_FUNCTION_INFO_V1(bf_export_redis);
Datum
bf_export_redis(PG_FUNCTION_ARGS)
{
	if (SRF_IS_FIRSTCALL())
		begin_dump(fcinfo, SRF_FIRSTCALL_INIT());

	FuncCallContext *call = SRF_PERCALL_SETUP();
	Dump *dump = call->user_fctx;
	BfWriter measure = {0};

	if (bf_redis_write_chunk(dump->filter, dump->iterator, &measure) == 0)
		SRF_RETURN_DONE(call);

	bytea *data = bf_allocate_bytea(measure.size);
	BfWriter writer = {.output = (uint8_t *) VARDATA(data)};

	dump->iterator = bf_redis_write_chunk(dump->filter, dump->iterator, &writer);

	Datum values[] = {Int64GetDatum(dump->iterator), PointerGetDatum(data)};
	bool nulls[] = {false, false};
	HeapTuple row = heap_form_tuple(call->tuple_desc, values, nulls);

	pfree(data);
	SRF_RETURN_NEXT(call, HeapTupleGetDatum(row));
}
