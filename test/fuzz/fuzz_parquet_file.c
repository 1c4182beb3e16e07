/* Whole Parquet files. The seeds are the files in test/vectors/parquet_files. */
#include "../unit/parquet_in_memory.h"
#include "formats/format.h"
#include "exercise.h"

static BfBytes input;

static void
check_chunk(const BfParquetChunk *chunk, const char *path, const BfFilter *filter)
{
	REQUIRE(chunk->row_group >= 0 && chunk->row_count >= 0);
	REQUIRE(bf_family_suits(chunk->family, true));
	REQUIRE(!bf_is_parquet_family(chunk->family) || bf_is_valid_parquet_family(chunk->family));
	REQUIRE(bf_family_name(chunk->family)[0] != '\0');

	/* No chunk that may have values is ruled out whole, and a stand-in finds even an odd key. */
	BfKey key = bf_make_key(filter, input);

	REQUIRE(chunk->has_only_nulls || !bf_filter_is_empty(filter));
	if (bf_is_stand_in_family(filter->family) && !chunk->has_only_nulls)
		REQUIRE(bf_filter_test(filter, &key));

	/* Using only the first column of a group leaves most of the time to the footer. */
	if (chunk->column == chunk->column->parent + 1)
		exercise(filter, input);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	MemoryFile file = memory_file(data, size);
	BfError error = {0};

	input = (BfBytes){data, size};
	if (!walk_parquet(&file, check_chunk, &error))
		REQUIRE(strstr(error.message, "arquet") != NULL);
	return 0;
}
