/*
 * Imports and exports RedisBloom's dumps. A dump is a list of chunks: the import takes the replies
 * of BF.SCANDUMP, and the export returns the arguments for BF.LOADCHUNK.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/tuplestore.h"

#include "core/encoding.h"
#include "formats/redis.h"
#include "value/functions/exchange.h"
#include "report.h"
#include "value/value.h"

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

	bytea *bytes = DatumGetByteaPP(data);

	return (BfRedisChunk){DatumGetInt64(iterator),
						  {(const uint8_t *) VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)}};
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
	BfFilter filter = bf_filter_to_import(PG_GETARG_OID(2));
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

	bytea *data = bf_allocate_bytea(measure.size);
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

	if (bf_format_to_export(filter) != &bf_redis_format)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot export a %s filter to Redis", filter->kind->name),
				errhint("Use bf_export(), or make a redis filter with bf_create_for()."));

	/* The filter is in memory already, so spilling its rows at work_mem would only cost time. */
	ReturnSetInfo *rows = bf_begin_rows(fcinfo, 2 * BF_MAX_VALUE_SIZE / 1024);

	for (int64 iterator = 0; (iterator = add_row(rows, filter, iterator)) != 0;)
		CHECK_FOR_INTERRUPTS();
	return (Datum) 0;
}
