/* Walks a whole Parquet file in memory, as bf_import_parquet() does, for tests without a server. */
#ifndef BF_PARQUET_IN_MEMORY_H
#define BF_PARQUET_IN_MEMORY_H

#include <stdlib.h>

#include "formats/parquet_file.h"

typedef struct MemoryFile
{
	BfFileSource source;
	const uint8_t *bytes;
	uint64_t bytes_read;
} MemoryFile;

typedef void (*VisitChunk)(const BfParquetChunk *chunk, const char *path, const BfFilter *filter);

static inline void
read_memory(BfFileSource *source, uint64_t offset, uint8_t *into, size_t size)
{
	MemoryFile *file = (MemoryFile *) source;

	if (offset > source->size || size > source->size - offset)
		abort();
	memcpy(into, file->bytes + offset, size);
	file->bytes_read += size;
}

static inline MemoryFile
memory_file(const uint8_t *bytes, size_t size)
{
	return (MemoryFile){{size, read_memory}, bytes, 0};
}

static inline bool
visit_chunk(BfParquetFile *file, BfParquetChunk *chunk, VisitChunk visit)
{
	BfLayer layer = {0};
	BfFilter filter = {.layers = &layer};
	uint8_t *array = NULL;

	if (!bf_parquet_describe_filter(file, chunk, &filter))
		return false;
	if (chunk->has_filter)
	{
		array = malloc(bf_layer_size(&filter, &layer));
		bf_filter_attach(&filter, array);
	}
	if (!chunk->has_filter || !bf_parquet_load_filter(file, chunk, &filter))
		bf_parquet_replace_filter(chunk, &filter);

	char *path = calloc(chunk->column->path_size + 1, 1);

	bf_parquet_write_path(chunk->column, (uint8_t *) path);
	visit(chunk, path, &filter);
	free(path);
	free(array);
	return true;
}

static inline bool
walk_parquet(MemoryFile *source, VisitChunk visit, BfError *error)
{
	BfParquetFile file;
	BfParquetChunk chunk;

	if (!bf_parquet_open(&file, &source->source, error))
		return false;

	uint8_t *footer = malloc(file.footer_size);
	bool is_good = bf_parquet_read_footer(&file, footer);
	BfParquetNode *nodes = is_good ? malloc(file.node_count * sizeof(BfParquetNode)) : NULL;

	is_good = is_good && bf_parquet_read_schema(&file, nodes);
	while (is_good && bf_parquet_next_chunk(&file, &chunk))
		is_good = visit_chunk(&file, &chunk, visit);
	free(nodes);
	free(footer);
	return is_good && !file.failed;
}

#endif
