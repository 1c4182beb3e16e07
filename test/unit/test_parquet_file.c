/* Whole Parquet files: their filters, damage to every byte, and the stored numbers of key types. */
#include "check.h"
#include "formats/parquet_type.h"
#include "formats/format.h"
#include "parquet_in_memory.h"

#define MAX_FILE_SIZE 200000

static uint8_t whole[MAX_FILE_SIZE];
static uint8_t exported[MAX_FILE_SIZE];
static size_t exported_size;
static BfFamily last_family;
static char paths[1000];

static size_t
read_vector(const char *name, const char *ending, uint8_t *into)
{
	char path[200];

	(void) snprintf(path, sizeof(path), "test/vectors/%s.%s", name, ending);

	FILE *file = fopen(path, "rb");

	if (file == NULL)
		abort();

	size_t size = fread(into, 1, MAX_FILE_SIZE, file);

	(void) fclose(file);
	return size;
}

static void
export_chunk(const BfParquetChunk *chunk, const char *path, const BfFilter *filter)
{
	last_family = chunk->family;
	exported_size = bf_format_write(&bf_parquet_format, filter, exported);
}

static void
list_chunk(const BfParquetChunk *chunk, const char *path, const BfFilter *filter)
{
	size_t used = strlen(paths);

	(void) snprintf(paths + used, sizeof(paths) - used, "%s:%s ", path,
					bf_family_name(chunk->family));
}

/* Beside each of these files lies its filter, cut out at the offset that its writer reported. */
static void
check_filter(const char *name, BfFamily family)
{
	static uint8_t expected[MAX_FILE_SIZE];
	size_t expected_size = read_vector(name, "bin", expected);
	size_t size = read_vector(name, "parquet", whole);
	MemoryFile file = memory_file(whole, size);
	BfError error;

	CHECK(walk_parquet(&file, export_chunk, &error) && last_family == family &&
			  exported_size == expected_size && memcmp(exported, expected, expected_size) == 0,
		  "%s gives its filter and key type", name);
	CHECK(file.bytes_read <= 12 + bf_load32(whole + size - 8) + 2 * expected_size,
		  "and only its footer and its filter are read");
}

static void
check_paths(void)
{
	MemoryFile file =
		memory_file(whole, read_vector("parquet_files/nested_duckdb", "parquet", whole));
	BfError error;

	CHECK(walk_parquet(&file, list_chunk, &error) &&
			  strcmp(paths, "a.b:text a.c.d:decimal(scale 1, int32) "
							"grid.list.element.list.element:int4 map.key_value.key:text "
							"map.key_value.value:int4 ") == 0,
		  "nested columns have dotted paths: %s", paths);
}

/* Under the sanitizers, this also shows that no damage leads outside the file or a buffer. */
static void
check_damage(const char *name)
{
	size_t size = read_vector(name, "parquet", whole);
	size_t unexplained = 0;
	size_t refused = 0;
	BfError error;

	for (size_t kept = 0; kept < size; kept++)
	{
		MemoryFile file = memory_file(whole, kept);

		unexplained += walk_parquet(&file, export_chunk, &error) ||
					   strstr(error.message, "truncated") == NULL || file.bytes_read > 12;
	}
	CHECK(unexplained == 0, "%s is called truncated at every length, from its ends alone", name);

	unexplained = 0;
	for (size_t bit = 0; bit < 8 * size; bit++)
	{
		MemoryFile file = memory_file(whole, size);

		whole[bit / 8] ^= 1 << bit % 8;
		error.message[0] = '\0';
		if (!walk_parquet(&file, export_chunk, &error))
		{
			refused++;
			unexplained += strstr(error.message, "arquet") == NULL;
		}
		whole[bit / 8] ^= 1 << bit % 8;
	}
	CHECK(refused > 0 && unexplained == 0, "%zu flipped bits are refused, each with a message",
		  refused);
}

static void
check_stored_families(void)
{
	static const struct
	{
		BfFamily family;
		const char *name; /* NULL if the family is invalid */
	} cases[] = {
		{0x00040114, "uint32"},
		{0x00020214, "float16"},
		{0x00100314, "uuid"},
		{0x00040414, "date"},
		{0x03080514, "timestamp(3)"},
		{0x09080614, "timestamptz(9)"},
		{0x02080714, "decimal(scale 2, int64)"},
		{0x012c800814, "decimal(scale 300, 128-byte)"},
		{0x00000814, "decimal(scale 0, bytes)"},
		{0x4014, "unsupported (unknown type)"},
		{0x4714, "unsupported (irregular decimal)"},
		{0x0914, "any"},
		{0x420914, "unsupported (time)"},
		{0x14, NULL},
		{0x0a14, NULL},
		{0x040914, NULL},
		{0x480914, NULL},
		{0x01000914, NULL},
		{0x4814, NULL},
		{0x00020114, NULL},
		{0x04080514, NULL},
		{0x00100714, NULL},
		{0x00810814, NULL},
		{0x012d800814, NULL},
		{0x010000040114, NULL},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
	{
		BfFamily family = cases[i].family;
		bool is_valid = bf_is_valid_parquet_family(family);

		CHECK(!bf_family_suits(family, false) && is_valid == (cases[i].name != NULL) &&
				  (!is_valid || strcmp(bf_family_name(family), cases[i].name) == 0),
			  "family %llx is %s", (unsigned long long) family,
			  cases[i].name != NULL ? cases[i].name : "invalid");
	}

	BfLayer layer;
	BfFilter filter = {.family = cases[0].family, .layers = &layer};
	BfForeignRequest request = {.capacity = 10, .error_rate = 0.01};
	BfError error;

	CHECK(bf_format_create(&bf_parquet_format, &request, &filter, &error) &&
			  !bf_format_create(&bf_guava_format, &request, &filter, &error),
		  "no other kind of filter can have such a family");
}

int
main(void)
{
	check_filter("parquet/duckdb_int32", BF_FAMILY_INT4);
	check_filter("parquet/duckdb_int64", BF_FAMILY_INT8);
	check_filter("parquet/duckdb_string", BF_FAMILY_TEXT);
	check_filter("parquet/pyarrow_int32", BF_FAMILY_INT4);
	check_filter("parquet/pyarrow_int64", BF_FAMILY_INT8);
	check_filter("parquet/pyarrow_string", BF_FAMILY_TEXT);
	check_paths();
	check_damage("parquet_files/nested_duckdb");
	check_damage("parquet_files/annotated");
	check_stored_families();
	return checks_done();
}
