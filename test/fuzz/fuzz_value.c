/* The validator behind text input, binary input and the cast from bytea, for every kind. */
#include "../unit/foreign_filters.h"
#include "exercise.h"

static void
decode_and_use(BfBytes input)
{
	int layer_count = bf_peek_layer_count(input);
	BfFilter filter = {.layers = malloc(layer_count * sizeof(BfLayer))};
	BfError error;

	if (bf_decode(input, bf_kind_by_id, &filter, &error))
	{
		BfBytes again = serialize_as(&filter, input.data[2] == 2);

		REQUIRE(same_bytes(input, again));
		free((void *) again.data);
		exercise(&filter, input);
	}
	free(filter.layers);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t *signed_data = malloc(size + BF_CHECKSUM_SIZE);

	/* Anyone can compute the checksum, but a fuzzer would never guess it. */
	memcpy(signed_data, data, size);
	bf_store64(signed_data + size, bf_checksum((BfBytes){data, size}));
	decode_and_use((BfBytes){signed_data, size + BF_CHECKSUM_SIZE});
	decode_and_use((BfBytes){data, size});
	free(signed_data);
	return 0;
}
