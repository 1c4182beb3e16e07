#include "core/hash_batch.h"

void
bf_hash_batch_set(BfHashBatch *batch, BfFilter *filter)
{
	BfLayer *layer = bf_newest_layer(filter);

	if (filter->kind->set_many != NULL)
		filter->kind->set_many(layer, batch->hashes, batch->count);
	else
		for (int i = 0; i < batch->count; i++)
			filter->kind->set(filter, layer, &(BfKey){.hash = batch->hashes[i]});
	batch->count = 0;
}

uint64_t
bf_hash_batch_test(BfHashBatch *batch, const BfFilter *filter)
{
	uint64_t found = 0;

	if (filter->kind->test_many != NULL)
		for (int i = 0; i < filter->layer_count; i++)
			found |= filter->kind->test_many(&filter->layers[i], batch->hashes, batch->count);
	else
		for (int i = 0; i < batch->count; i++)
			found |= (uint64_t) bf_filter_test(filter, &(BfKey){.hash = batch->hashes[i]}) << i;
	batch->mostly_found = __builtin_popcountll(found) > batch->count / 8;
	batch->count = 0;
	return found;
}
