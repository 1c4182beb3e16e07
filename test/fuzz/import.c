/* One importer, named by FORMAT. The first byte of an input picks the key type. */
#include "../unit/foreign_filters.h"
#include "exercise.h"

#ifndef FORMAT
#define FORMAT bf_guava_format
#endif

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const BfFamily families[] = {BF_FAMILY_TEXT, BF_FAMILY_BYTEA, BF_FAMILY_INT4,
										BF_FAMILY_INT8};

	if (size == 0)
		return 0;

	BfBytes input = {data + 1, size - 1};
	BfFilter filter;
	BfError error;

	if (!import_filter(&FORMAT, input, families[data[0] % 4], &filter, &error))
	{
		REQUIRE(strstr(error.message, FORMAT.kind.name) != NULL);
		return 0;
	}
	exercise(&filter, input);
	free_filter(&filter);
	return 0;
}
