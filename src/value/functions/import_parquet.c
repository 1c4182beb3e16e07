/*
 * bf_import_parquet(), which gives a row for each column chunk of a whole Parquet file. The file is
 * a bytea or a large object. formats/parquet_file.c asks for the few ranges of it that are needed.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "formats/parquet_file.h"
#include "funcapi.h"
#include "libpq/be-fsstubs.h"
#include "libpq/libpq-fs.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "report.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
#include "value/functions/exchange.h"
#include "value/value.h"

/* An error shows no more of a column's name than this. */
#define MAX_SHOWN_NAME 200

/* A large range is read in pieces of this size, so that the call can be cancelled. */
#define PIECE_SIZE ((size_t) 1024 * 1024)

typedef struct ByteaSource
{
	BfFileSource source; /* first, so that read() can find the rest */
	struct varlena *bytes;
} ByteaSource;

typedef struct LargeObjectSource
{
	BfFileSource source; /* likewise */
	int descriptor;
} LargeObjectSource;

/*
 * Appends the longest start of some UTF-8 that is valid and that the database's encoding has
 * characters for. Returns how many bytes of the input that was.
 */
static int
append_convertible(StringInfo name, const uint8_t *utf8, int size)
{
	int encoding = GetDatabaseEncoding();
	bool needs_conversion = encoding != PG_UTF8 && encoding != PG_SQL_ASCII;
	Oid conversion = needs_conversion
						 ? FindDefaultConversion(PG_CATALOG_NAMESPACE, PG_UTF8, encoding)
						 : InvalidOid;

	if (!OidIsValid(conversion))
	{
		int valid = 0;

		/* MULE_INTERNAL has no conversion from UTF-8, so it gets ASCII alone. */
		if (needs_conversion)
			valid = utf8[0] != '\0' && !IS_HIGHBIT_SET(utf8[0]);
		else
			valid = pg_encoding_verifymbstr(PG_UTF8, (const char *) utf8, size);
		appendBinaryStringInfo(name, (const char *) utf8, valid);
		return valid;
	}

	/* This converts as much as is sure to fit the buffer. */
	unsigned char converted[256];
	int taken = pg_do_encoding_conversion_buf(conversion, PG_UTF8, encoding, (unsigned char *) utf8,
											  size, converted, sizeof(converted), true);

	appendStringInfoString(name, (char *) converted);
	return taken;
}

/*
 * Returns a column's dotted path in the database's encoding. A byte that cannot be converted is
 * written as \xNN, so that one odd name does not make the file's other columns unreachable.
 */
static char *
column_name(const BfParquetNode *column)
{
	int size = (int) column->path_size;
	uint8_t *path = palloc(size);
	StringInfoData name;

	bf_parquet_write_path(column, path);
	initStringInfo(&name);
	for (int done = 0; done < size;)
	{
		int taken = append_convertible(&name, path + done, size - done);

		if (taken == 0)
			appendStringInfo(&name, "\\x%02x", path[done]);
		done += Max(taken, 1);
		CHECK_FOR_INTERRUPTS();
	}
	return name.data;
}

static Datum
read_filter(BfParquetFile *file, BfParquetChunk *chunk, const char *name, BfError *error)
{
	BfLayer layer;
	BfFilter filter = {.layers = &layer};

	if (!bf_parquet_describe_filter(file, chunk, &filter))
	{
		bf_detail(error, "The filter is that of column \"%.*s\" in row group %d.",
				  pg_mbcliplen(name, (int) strlen(name), MAX_SHOWN_NAME), name, chunk->row_group);
		bf_raise(error);
	}
	if (chunk->has_filter)
	{
		struct varlena *flat = bf_flat_begin(&filter);

		if (bf_parquet_load_filter(file, chunk, &filter))
			return bf_flat_finish(&filter, flat);
	}
	bf_parquet_replace_filter(chunk, &filter);
	return bf_flat_datum(&filter);
}

static void
return_chunks(FunctionCallInfo fcinfo, BfFileSource *source)
{
	ReturnSetInfo *rows = bf_begin_rows(fcinfo, work_mem);
	BfParquetFile file;
	BfParquetChunk chunk;
	BfError error;

	if (!bf_parquet_open(&file, source, &error) ||
		!bf_parquet_read_footer(&file, palloc(file.footer_size)) ||
		!bf_parquet_read_schema(&file, palloc(file.node_count * sizeof(BfParquetNode))))
		bf_raise(&error);

	MemoryContext row_memory = AllocSetContextCreate(
		CurrentMemoryContext, "bloomfilter Parquet chunk", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(row_memory);

	while (bf_parquet_next_chunk(&file, &chunk))
	{
		char *name = column_name(chunk.column);
		Datum values[] = {
			Int32GetDatum(chunk.row_group),
			CStringGetTextDatum(name),
			Int64GetDatum(chunk.row_count),
			read_filter(&file, &chunk, name, &error),
		};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(rows->setResult, rows->setDesc, values, nulls);
		MemoryContextReset(row_memory);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(row_memory);
	if (file.failed)
		bf_raise(&error);
}

static void
read_bytea(BfFileSource *source, uint64_t offset, uint8_t *into, size_t size)
{
	struct varlena *slice =
		detoast_attr_slice(((ByteaSource *) source)->bytes, (int32) offset, (int32) size);

	memcpy(into, VARDATA(slice), size);
	pfree(slice);
}

/* Slices of a value are cheap only if it is stored out of line and is not compressed. */
static bool
is_cheap_to_slice(struct varlena *bytes)
{
	struct varatt_external pointer;

	if (!VARATT_IS_EXTERNAL_ONDISK(bytes))
		return false;
	VARATT_EXTERNAL_GET_POINTER(pointer, bytes);
	return !VARATT_EXTERNAL_IS_COMPRESSED(pointer);
}

PG_FUNCTION_INFO_V1(bf_import_parquet);
Datum
bf_import_parquet(PG_FUNCTION_ARGS)
{
	struct varlena *bytes = PG_GETARG_RAW_VARLENA_P(0);
	ByteaSource file = {
		.source = {toast_raw_datum_size(PG_GETARG_DATUM(0)) - VARHDRSZ, read_bytea},
		.bytes = is_cheap_to_slice(bytes) ? bytes : pg_detoast_datum_packed(bytes),
	};

	return_chunks(fcinfo, &file.source);
	return (Datum) 0;
}

static int64
seek_large_object(int descriptor, int64 offset, int whence)
{
	return DatumGetInt64(DirectFunctionCall3(be_lo_lseek64, Int32GetDatum(descriptor),
											 Int64GetDatum(offset), Int32GetDatum(whence)));
}

static void
read_large_object(BfFileSource *source, uint64_t offset, uint8_t *into, size_t size)
{
	int descriptor = ((LargeObjectSource *) source)->descriptor;

	seek_large_object(descriptor, (int64) offset, SEEK_SET);
	for (size_t done = 0; done < size; done += PIECE_SIZE)
	{
		int piece = (int) Min(size - done, PIECE_SIZE);

		CHECK_FOR_INTERRUPTS();
		if (lo_read(descriptor, (char *) into + done, piece) != piece)
			elog(ERROR, "large object is shorter than when it was opened");
	}
}

/*
 * This goes through lo_open(), which checks the caller's right to read the object and gives all
 * reads one snapshot. If an error is raised, the end of the (sub)transaction closes the object.
 */
PG_FUNCTION_INFO_V1(bf_import_parquet_large_object);
Datum
bf_import_parquet_large_object(PG_FUNCTION_ARGS)
{
	/* A new snapshot also sees an object that this statement made, as with lo_import(path). */
	PushActiveSnapshot(GetTransactionSnapshot());

	int descriptor =
		DatumGetInt32(DirectFunctionCall2(be_lo_open, PG_GETARG_DATUM(0), Int32GetDatum(INV_READ)));

	PopActiveSnapshot();

	LargeObjectSource file = {
		.source = {seek_large_object(descriptor, 0, SEEK_END), read_large_object},
		.descriptor = descriptor,
	};

	return_chunks(fcinfo, &file.source);
	DirectFunctionCall1(be_lo_close, Int32GetDatum(descriptor));
	return (Datum) 0;
}
