/*
 * Finds the filters in a whole Parquet file, and reads nothing but its ends and those filters.
 *
 * A file is "PAR1", the data and the filters, a footer, the footer's size, and "PAR1" again. The
 * footer holds the schema, which is a tree whose leaves are the columns, and a list of row groups.
 * Each row group has one chunk for each column, in the schema's order, and a chunk may say where
 * its filter is.
 *
 * Nothing here allocates, so reading goes in steps. Each step checks a size and tells it to the
 * caller, who brings that much memory to the next.
 */
#ifndef BF_FORMATS_PARQUET_FILE_H
#define BF_FORMATS_PARQUET_FILE_H

#include "formats/parquet_type.h"

#define BF_MAX_PARQUET_FOOTER_SIZE ((size_t) 256 * 1024 * 1024)
/* Columns and groups of columns together. Arrow has the same limit. */
#define BF_MAX_PARQUET_NODES 1000000

/* Where the file's bytes come from. read() is only asked for bytes that lie inside the file. */
typedef struct BfFileSource
{
	uint64_t size;
	void (*read)(struct BfFileSource *source, uint64_t offset, uint8_t *into, size_t size);
} BfFileSource;

/* A schema element in its place in the tree. */
typedef struct BfParquetNode
{
	BfParquetElement element;     /* its `children` count down to 0 as they are read */
	struct BfParquetNode *parent; /* NULL for the root */
	size_t path_size;             /* the bytes of its dotted path, which leaves out the root */
} BfParquetNode;

typedef struct BfParquetFile
{
	size_t footer_size; /* set by bf_parquet_open() */
	size_t node_count;  /* set by bf_parquet_read_footer() */
	bool failed;        /* tells a failure of bf_parquet_next_chunk() from the end of the file */

	/* The rest is private. */
	BfFileSource *source;
	BfError *error;
	uint64_t footer_offset;
	uint64_t filter_bytes; /* of all filters so far */
	BfReader reader;       /* over the footer */
	size_t schema_at;      /* offsets in the footer */
	size_t next_group_at;
	uint64_t group_count;
	uint64_t groups_begun;
	uint64_t column_count;
	uint64_t chunks_left; /* in the current row group */
	int64_t row_count;    /* likewise */
	BfParquetNode *nodes;
	const BfParquetNode *column; /* of the last chunk */
} BfParquetFile;

typedef struct BfParquetChunk
{
	int32_t row_group;
	int64_t row_count;
	const BfParquetNode *column;
	BfFamily family;
	bool has_only_nulls; /* false if we cannot tell */
	BfBytes members[2];  /* values that the statistics show the chunk to hold, or NULL data */
	bool has_filter;
	uint64_t filter_offset;
	int64_t filter_length; /* with its header; 0 or less if the writer did not record it */
	uint64_t array_offset; /* set by bf_parquet_describe_filter() */
} BfParquetChunk;

/* Checks the file's two ends. This call and all later ones explain a failure in `error`. */
bool bf_parquet_open(BfParquetFile *file, BfFileSource *source, BfError *error);

/* `footer` has space for file->footer_size bytes, and must last as long as `file`. */
bool bf_parquet_read_footer(BfParquetFile *file, uint8_t *footer);

/* `nodes` has space for file->node_count nodes, and must last as long as `file`. */
bool bf_parquet_read_schema(BfParquetFile *file, BfParquetNode *nodes);

/* Steps to the next column chunk. Returns false after the last one, and on failure. */
bool bf_parquet_next_chunk(BfParquetFile *file, BfParquetChunk *chunk);

/* Writes the column's dotted path, which takes column->path_size bytes and has no terminator. */
void bf_parquet_write_path(const BfParquetNode *column, uint8_t *path);

/*
 * Reads the header of a chunk's filter, and makes `filter` a prepared filter without its array.
 * The caller points filter->layers at one layer. If we cannot read that header or hash the column's
 * type, this only clears chunk->has_filter. It fails if the footer does not fit the file.
 */
bool bf_parquet_describe_filter(BfParquetFile *file, BfParquetChunk *chunk, BfFilter *filter);

/*
 * Fills the array that the caller has since given the filter. Returns false if those bits cannot be
 * the filter of the chunk's values.
 */
bool bf_parquet_load_filter(BfParquetFile *file, const BfParquetChunk *chunk, BfFilter *filter);

/* Makes `filter` the stand-in for a chunk that has no filter which can be used. */
void bf_parquet_replace_filter(const BfParquetChunk *chunk, BfFilter *filter);

#endif
