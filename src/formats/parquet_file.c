/*
 * Walks a Parquet file's footer. The field numbers are those of parquet.thrift, in Apache's
 * specification of the format. Thrift lets fields come in any order, so a structure that holds a
 * long list is first skimmed for its other fields, and the list is read afterwards.
 */
#include "formats/parquet_file.h"

#include <inttypes.h>

#include "formats/format.h"
#include "formats/parquet.h"
#include "formats/thrift.h"

#define MAGIC "PAR1"
#define ENCRYPTED_MAGIC "PARE"
#define MAGIC_SIZE 4
/* The footer's size, and the magic. */
#define TAIL_SIZE 8

/* How much is read to find a filter's header. Today's writers need at most 19 bytes. */
#define HEADER_WINDOW 1024

#define INVALID "invalid Parquet file: "

enum
{
	FILE_SCHEMA = 2,
	FILE_ROW_GROUPS = 4,
	FILE_ENCRYPTION_ALGORITHM = 8,

	GROUP_COLUMNS = 1,
	GROUP_ROW_COUNT = 3,

	CHUNK_FILE_PATH = 1,
	CHUNK_METADATA = 3,

	METADATA_TYPE = 1,
	METADATA_PATH = 3,
	METADATA_VALUE_COUNT = 5, /* with the nulls */
	METADATA_STATISTICS = 12,
	METADATA_FILTER_OFFSET = 14,
	METADATA_FILTER_LENGTH = 15,

	STATISTICS_OLD_MAX = 1,
	STATISTICS_OLD_MIN = 2,
	STATISTICS_NULL_COUNT = 3,
	STATISTICS_MAX = 5,
	STATISTICS_MIN = 6,
	STATISTICS_MAX_IS_EXACT = 7,
	STATISTICS_MIN_IS_EXACT = 8,
};

/* What a chunk's metadata says of its values. A count that it does not give is -1. */
typedef struct Statistics
{
	int64_t values;
	int64_t nulls;
	BfBytes bounds[2]; /* the largest and the smallest value, or NULL data */
	bool is_exact[2];  /* a writer may shorten a bound, which is then no value of the chunk */
} Statistics;

static bool
refuse_encrypted(BfError *error, const char *detail)
{
	bf_fail(error, BF_UNSUPPORTED, "cannot import an encrypted Parquet file");
	bf_detail(error, "%s", detail);
	return bf_hint(error, "Write a copy without encryption, and import that.");
}

/* Returns true, or explains that the footer is not the Thrift structure that it should be. */
static bool
check_syntax(const BfParquetFile *file)
{
	if (!file->reader.failed)
		return true;
	return bf_fail(file->error, BF_BAD_DATA,
				   INVALID "the footer is damaged near byte %zu of its %zu", file->reader.offset,
				   file->footer_size);
}

bool
bf_parquet_open(BfParquetFile *file, BfFileSource *source, BfError *error)
{
	uint8_t head[MAGIC_SIZE] = {0};
	uint8_t tail[TAIL_SIZE] = {0};
	const uint8_t *last_magic = tail + TAIL_SIZE - MAGIC_SIZE;

	*file = (BfParquetFile){.source = source, .error = error};
	if (source->size >= MAGIC_SIZE)
		source->read(source, 0, head, MAGIC_SIZE);
	if (source->size >= MAGIC_SIZE + TAIL_SIZE)
		source->read(source, source->size - TAIL_SIZE, tail, TAIL_SIZE);

	if (memcmp(head, ENCRYPTED_MAGIC, MAGIC_SIZE) == 0 ||
		memcmp(last_magic, ENCRYPTED_MAGIC, MAGIC_SIZE) == 0)
		return refuse_encrypted(error, "Its footer is encrypted.");
	if (source->size < MAGIC_SIZE + TAIL_SIZE)
		return bf_fail(error, BF_BAD_DATA, INVALID "it is truncated, with only %" PRIu64 " bytes",
					   source->size);
	if (memcmp(head, MAGIC, MAGIC_SIZE) != 0)
	{
		bf_fail(error, BF_BAD_DATA, INVALID "it does not begin with \"" MAGIC "\"");
		if (memcmp(last_magic, MAGIC, MAGIC_SIZE) == 0)
			bf_detail(error, "It ends as a Parquet file does, so its front may be truncated.");
		return bf_hint(error, "Pass the bytes of a whole file. For one filter that was cut out of "
							  "a file, use bf_import().");
	}
	if (memcmp(last_magic, MAGIC, MAGIC_SIZE) != 0)
	{
		bf_fail(error, BF_BAD_DATA,
				INVALID "it is truncated, because it does not end with \"" MAGIC "\"");
		return bf_hint(error, "Check that the file was completely written and copied.");
	}

	file->footer_size = bf_load32(tail);
	if (file->footer_size > source->size - MAGIC_SIZE - TAIL_SIZE)
		return bf_fail(error, BF_BAD_DATA,
					   INVALID "it is truncated or damaged, because its %" PRIu64
							   " bytes cannot hold a footer of %zu",
					   source->size, file->footer_size);
	if (file->footer_size > BF_MAX_PARQUET_FOOTER_SIZE)
		return bf_fail(error, BF_PAST_LIMIT,
					   "the Parquet file's footer has %zu bytes, but the limit is %zu",
					   file->footer_size, BF_MAX_PARQUET_FOOTER_SIZE);
	file->footer_offset = source->size - TAIL_SIZE - file->footer_size;
	return true;
}

/* Steps over a list of structures. Returns their number, and sets *first to the first's offset. */
static uint64_t
skim_list(BfReader *reader, BfThriftField field, size_t *first)
{
	uint64_t count = bf_thrift_list_field(reader, field, BF_THRIFT_STRUCT);

	*first = reader->offset;
	for (uint64_t i = 0; i < count && !reader->failed; i++)
		bf_thrift_skip_field(reader, (BfThriftField){.type = BF_THRIFT_STRUCT});
	return count;
}

bool
bf_parquet_read_footer(BfParquetFile *file, uint8_t *footer)
{
	BfReader *reader = &file->reader;

	file->source->read(file->source, file->footer_offset, footer, file->footer_size);
	*reader = (BfReader){
		.input = {footer, file->footer_size},
		.kind = &bf_parquet_format.kind,
		.error = file->error,
	};
	for (BfThriftField field = {0}; bf_thrift_next_field(reader, &field);)
	{
		if (field.id == FILE_SCHEMA)
			file->node_count = skim_list(reader, field, &file->schema_at);
		else if (field.id == FILE_ROW_GROUPS)
			file->group_count = skim_list(reader, field, &file->next_group_at);
		else if (field.id == FILE_ENCRYPTION_ALGORITHM && field.type == BF_THRIFT_STRUCT)
			return refuse_encrypted(file->error, "Its footer is plain, but says that columns and "
												 "their filters are encrypted.");
		else
			bf_thrift_skip_field(reader, field);
	}
	if (!check_syntax(file))
		return false;
	if (file->node_count == 0 || file->next_group_at == 0)
		return bf_fail(file->error, BF_BAD_DATA, INVALID "the footer has no %s",
					   file->node_count == 0 ? "schema" : "list of row groups");
	if (file->node_count > BF_MAX_PARQUET_NODES)
		return bf_fail(file->error, BF_PAST_LIMIT,
					   "the Parquet file's schema has %zu elements, but the limit is %d",
					   file->node_count, BF_MAX_PARQUET_NODES);
	return true;
}

static bool
is_column(const BfParquetNode *node)
{
	return node->parent != NULL && node->element.physical != BF_PARQUET_GROUP;
}

/* The schema lists the tree depth first, and each group says how many children follow. */
bool
bf_parquet_read_schema(BfParquetFile *file, BfParquetNode *nodes)
{
	BfParquetNode *open_group = NULL;
	size_t count = 0;

	file->nodes = nodes;
	file->reader.offset = file->schema_at;
	do
	{
		BfParquetNode *node = &nodes[count++];

		*node = (BfParquetNode){bf_parquet_read_element(&file->reader), open_group, 0};
		if (open_group != NULL)
		{
			open_group->element.children--;
			node->path_size =
				open_group->path_size + (open_group != nodes) + node->element.name.size;
		}
		file->column_count += is_column(node);
		open_group = node;
		while (open_group != NULL && open_group->element.children <= 0)
			open_group = open_group->parent;
	} while (open_group != NULL && count < file->node_count);

	if (!check_syntax(file))
		return false;
	if (open_group != NULL || count < file->node_count)
		return bf_fail(file->error, BF_BAD_DATA,
					   INVALID "the schema's elements do not form a tree");
	return true;
}

void
bf_parquet_write_path(const BfParquetNode *column, uint8_t *path)
{
	for (const BfParquetNode *node = column; node->parent != NULL; node = node->parent)
	{
		BfBytes name = node->element.name;
		size_t start = node->path_size - name.size;

		memcpy(path + start, name.data, name.size);
		if (start > 0)
			path[start - 1] = '.';
	}
}

/* Leaves the reader at the first chunk of the next row group. */
static bool
begin_row_group(BfParquetFile *file)
{
	BfReader *reader = &file->reader;
	size_t first_chunk = 0;

	reader->offset = file->next_group_at;
	file->row_count = -1;
	for (BfThriftField field = {0}; bf_thrift_next_field(reader, &field);)
	{
		if (field.id == GROUP_COLUMNS)
			file->chunks_left = skim_list(reader, field, &first_chunk);
		else if (field.id == GROUP_ROW_COUNT)
			file->row_count = bf_thrift_integer_field(reader, field);
		else
			bf_thrift_skip_field(reader, field);
	}
	if (!check_syntax(file))
		return false;
	if (file->row_count < 0)
		return bf_fail(file->error, BF_BAD_DATA, INVALID "row group %" PRIu64 " has no row count",
					   file->groups_begun);
	if (file->chunks_left != file->column_count)
		return bf_fail(file->error, BF_BAD_DATA,
					   INVALID "row group %" PRIu64 " has a column count of %" PRIu64
							   ", but the schema's is %" PRIu64,
					   file->groups_begun, file->chunks_left, file->column_count);
	file->groups_begun++;
	file->next_group_at = reader->offset;
	file->column = file->nodes;
	reader->offset = first_chunk;
	return true;
}

/* Statistics are optional, so a field of the wrong type is skipped, as Thrift's own readers do. */
static void
read_statistics(BfReader *reader, Statistics *statistics)
{
	for (BfThriftField field = {0}; bf_thrift_next_field(reader, &field);)
	{
		bool is_max = field.id == STATISTICS_OLD_MAX || field.id == STATISTICS_MAX;
		bool is_min = field.id == STATISTICS_OLD_MIN || field.id == STATISTICS_MIN;

		if ((is_max || is_min) && field.type == BF_THRIFT_BINARY)
			statistics->bounds[is_min] = bf_thrift_binary_field(reader, field);
		else if (field.id == STATISTICS_NULL_COUNT && field.type == BF_THRIFT_I64)
			statistics->nulls = bf_thrift_integer_field(reader, field);
		else
			bf_thrift_skip_field(reader, field);
		if (field.id == STATISTICS_MAX_IS_EXACT || field.id == STATISTICS_MIN_IS_EXACT)
			statistics->is_exact[field.id == STATISTICS_MIN_IS_EXACT] =
				field.type == BF_THRIFT_TRUE;
	}
}

static bool
is_shortest_decimal(BfBytes value)
{
	return value.size == 1 ||
		   (value.size > 1 && value.data[0] != (value.data[1] < 0x80 ? 0 : 0xff));
}

/*
 * A decimal in a byte array of varying length should take as few bytes as it can, but a writer may
 * pad all of them to one length, and we could not guess the bytes of such a key. So the bounds must
 * rule that out. Two of one length do so only if every value between them needs that length too.
 */
static bool
rule_out_padding(BfBytes max, BfBytes min)
{
	return is_shortest_decimal(max) && is_shortest_decimal(min) &&
		   (max.size != min.size || max.size == 1 || (max.data[0] ^ min.data[0]) < 0x80);
}

static void
apply_statistics(BfParquetChunk *chunk, const Statistics *statistics)
{
	const BfBytes *bounds = statistics->bounds;
	BfParquetType type = bf_parquet_type(chunk->family);

	chunk->has_only_nulls |= statistics->values > 0 && statistics->nulls == statistics->values &&
							 bounds[0].size + bounds[1].size == 0;
	if (type.logical == BF_PARQUET_BYTES_DECIMAL && type.size == 0 &&
		!rule_out_padding(bounds[0], bounds[1]))
		chunk->family = bf_parquet_family(BF_PARQUET_IRREGULAR_DECIMAL, 0, 0);

	/* Writers give a bound of zero the sign that makes it widest, whichever zero the chunk has. */
	for (int i = 0; i < 2; i++)
		if (statistics->is_exact[i] && type.logical != BF_PARQUET_FLOAT && !chunk->has_only_nulls)
			chunk->members[i] = bounds[i];
}

/* A chunk repeats its column's path. Returns whether the last name in it is this one. */
static bool
path_ends_with(BfReader *reader, BfThriftField field, BfBytes name)
{
	uint64_t count = bf_thrift_list_field(reader, field, BF_THRIFT_BINARY);
	BfBytes last = name;

	for (; count > 0 && !reader->failed; count--)
		last = bf_thrift_binary_field(reader, (BfThriftField){.type = BF_THRIFT_BINARY});
	return !reader->failed && last.size == name.size &&
		   memcmp(last.data, name.data, name.size) == 0;
}

/* Reads a ColumnMetaData structure. Returns false if it describes another column. */
static bool
read_metadata(BfReader *reader, BfParquetChunk *chunk)
{
	const BfParquetElement *column = &chunk->column->element;
	Statistics statistics = {-1, -1, .is_exact = {column->is_integer, column->is_integer}};
	bool matches = true;

	for (BfThriftField field = {0}; bf_thrift_next_field(reader, &field);)
	{
		if (field.id == METADATA_TYPE)
			matches &= bf_thrift_integer_field(reader, field) == column->physical;
		else if (field.id == METADATA_PATH)
			matches &= path_ends_with(reader, field, column->name);
		else if (field.id == METADATA_VALUE_COUNT && field.type == BF_THRIFT_I64)
			statistics.values = bf_thrift_integer_field(reader, field);
		else if (field.id == METADATA_STATISTICS && field.type == BF_THRIFT_STRUCT)
			read_statistics(reader, &statistics);
		else if (field.id == METADATA_FILTER_OFFSET)
		{
			int64_t offset = bf_thrift_integer_field(reader, field);

			/* No filter can lie at 0 or before, so we take such an offset to mean none. */
			chunk->has_filter = offset > 0;
			chunk->filter_offset = offset;
		}
		/* The length came late to the format. Thrift skips an older field with the same number. */
		else if (field.id == METADATA_FILTER_LENGTH && field.type == BF_THRIFT_I32)
			chunk->filter_length = bf_thrift_integer_field(reader, field);
		else
			bf_thrift_skip_field(reader, field);
	}
	if (!reader->failed)
		apply_statistics(chunk, &statistics);
	return matches;
}

static bool
read_chunk(BfParquetFile *file, BfParquetChunk *chunk)
{
	BfReader *reader = &file->reader;
	bool matches = true;
	bool is_elsewhere = false;

	do
		file->column++;
	while (!is_column(file->column));
	file->chunks_left--;
	*chunk = (BfParquetChunk){
		.row_group = (int32_t) (file->groups_begun - 1),
		.row_count = file->row_count,
		.column = file->column,
		.family = file->column->element.family,
		.has_only_nulls = file->column->element.is_always_null || file->row_count == 0,
	};

	for (BfThriftField field = {0}; bf_thrift_next_field(reader, &field);)
	{
		if (field.id == CHUNK_FILE_PATH)
			is_elsewhere = bf_thrift_binary_field(reader, field).size > 0;
		else if (field.id == CHUNK_METADATA)
		{
			bf_thrift_expect(reader, field, BF_THRIFT_STRUCT);
			matches &= read_metadata(reader, chunk);
		}
		else
			bf_thrift_skip_field(reader, field);
	}
	if (!check_syntax(file))
		return false;
	if (!matches)
		return bf_fail(file->error, BF_BAD_DATA,
					   INVALID "the columns of row group %d do not match the schema",
					   (int) chunk->row_group);
	if (is_elsewhere && chunk->has_filter)
	{
		bf_fail(file->error, BF_UNSUPPORTED, "the Parquet file's filters are in other files");
		return bf_hint(file->error, "This is a summary, such as _metadata. Import the files that "
									"it describes.");
	}
	return true;
}

bool
bf_parquet_next_chunk(BfParquetFile *file, BfParquetChunk *chunk)
{
	while (!file->failed && file->chunks_left == 0)
	{
		if (file->groups_begun == file->group_count)
			return false;
		file->failed = !begin_row_group(file);
	}
	file->failed = file->failed || !read_chunk(file, chunk);
	return !file->failed;
}

static int
unsupported_type_of(const BfParquetChunk *chunk)
{
	int logical = bf_parquet_type(chunk->family).logical;

	return bf_is_unsupported_type(logical) ? logical : 0;
}

bool
bf_parquet_describe_filter(BfParquetFile *file, BfParquetChunk *chunk, BfFilter *filter)
{
	if (!chunk->has_filter)
		return true;

	bool has_length = chunk->filter_length > 0;
	uint64_t before_footer = file->footer_offset - chunk->filter_offset;
	uint64_t most = has_length ? (uint64_t) chunk->filter_length : before_footer;

	if (chunk->filter_offset >= file->footer_offset || most > before_footer)
		return bf_fail(file->error, BF_BAD_DATA,
					   INVALID "it is truncated or damaged, because the filter at byte %" PRIu64
							   " does not end before the footer at byte %" PRIu64,
					   chunk->filter_offset, file->footer_offset);

	uint8_t window[HEADER_WINDOW];
	BfError ignored;
	BfReader header = {
		.input = {window, most < HEADER_WINDOW ? most : HEADER_WINDOW},
		.kind = &bf_parquet_format.kind,
		.error = &ignored,
	};

	file->source->read(file->source, chunk->filter_offset, window, header.input.size);
	filter->family = chunk->family;
	bf_format_reset(&bf_parquet_format, filter);

	bool is_readable = bf_parquet_read_header(filter->layers, &header);
	uint64_t length = header.offset + bf_layer_size(filter, filter->layers);

	chunk->has_filter = is_readable && (has_length ? length == most : length <= before_footer) &&
						unsupported_type_of(chunk) == 0;
	if (!chunk->has_filter)
		return true;

	/* A small file could name one filter many times, and so fill the disk with copies. */
	file->filter_bytes += length;
	if (file->filter_bytes > file->footer_offset)
		return bf_fail(file->error, BF_BAD_DATA, INVALID "its filters overlap");

	chunk->array_offset = chunk->filter_offset + header.offset;
	return bf_filter_prepare(filter, file->error);
}

bool
bf_parquet_load_filter(BfParquetFile *file, const BfParquetChunk *chunk, BfFilter *filter)
{
	file->source->read(file->source, chunk->array_offset, filter->layers->data,
					   bf_layer_size(filter, filter->layers));
	if (bf_filter_is_empty(filter))
		return chunk->has_only_nulls;
	for (int i = 0; i < 2; i++)
	{
		if (chunk->members[i].data == NULL)
			continue;

		BfKey member = bf_make_key(filter, chunk->members[i]);

		if (!bf_filter_test(filter, &member))
			return false;
	}
	bf_parquet_unify_floats(filter);
	return bf_parquet_has_whole_keys(filter->layers);
}

void
bf_parquet_replace_filter(const BfParquetChunk *chunk, BfFilter *filter)
{
	bf_parquet_stand_in(filter, chunk->has_only_nulls ? 0 : unsupported_type_of(chunk),
						!chunk->has_only_nulls);
}
