#include "formats/stride.h"

#include "formats/modulus.h"

/*
 * A full filter has half its bits set, so a branch on one bit is a coin toss that waits for
 * memory. This many bits are fetched together, and settle most absent keys in one branch.
 */
#define FIRST_PROBES 4

/* Turns a bit's position in a big-endian word into its position in a run of bytes. */
#define JAVA_BIT_ORDER 56

/* Calls an inline function with the layer's fold as a constant, to keep that out of its loop. */
#define WITH_FOLD(layer, function, ...)                                                            \
	((layer)->derived[BF_DERIVED_RULE] == BF_FOLD_NONE ? function(BF_FOLD_NONE, __VA_ARGS__)       \
	 : (layer)->derived[BF_DERIVED_RULE] == BF_FOLD_JAVA_MASK                                      \
		 ? function(BF_FOLD_JAVA_MASK, __VA_ARGS__)                                                \
	 : (layer)->derived[BF_DERIVED_RULE] == BF_FOLD_JAVA_FLIP64                                    \
		 ? function(BF_FOLD_JAVA_FLIP64, __VA_ARGS__)                                              \
		 : function(BF_FOLD_JAVA_FLIP32, __VA_ARGS__))

void
bf_stride_prepare(BfLayer *layer, BfFold fold, uint64_t modulus)
{
	bf_set_modulus(layer, modulus);
	layer->derived[BF_DERIVED_RULE] = fold;
}

BF_INLINE uint64_t
position(BfFold fold, const BfLayer *layer, BfHash hash, uint32_t index)
{
	uint64_t value = hash.first + index * hash.second;

	if (fold == BF_FOLD_NONE)
		return bf_reduce(layer, value);
	if (fold == BF_FOLD_JAVA_MASK)
		value &= INT64_MAX;
	else
		value ^= -(value >> 63);
	return bf_reduce(layer, fold == BF_FOLD_JAVA_FLIP32 ? value >> 32 : value) ^ JAVA_BIT_ORDER;
}

BF_INLINE unsigned
bit_at(const BfLayer *layer, uint64_t bit)
{
	return layer->data[bit / 8] >> (bit % 8) & 1;
}

BF_INLINE bool
test_bits(BfFold fold, const BfLayer *layer, BfHash hash)
{
	unsigned found = 1;
	uint32_t i = 0;

	if (layer->hashes > FIRST_PROBES)
#pragma GCC unroll 4
		for (; i < FIRST_PROBES; i++)
			found &= bit_at(layer, position(fold, layer, hash, i));
	if (!found)
		return false;
	for (; i < layer->hashes; i++)
		found &= bit_at(layer, position(fold, layer, hash, i));
	return found;
}

/* Takes turns between the two keys, bit by bit, so that the wait for memory is not idle. */
BF_INLINE bool
step_bits(BfFold fold, BfWork work, const BfLayer *shared, BfHash due, BfHash coming)
{
	/* A store to the array might change *shared, as far as the compiler knows. */
	const BfLayer layer = *shared;
	unsigned found = work != BF_SET_KEYS;

	for (uint32_t i = 0; i < layer.hashes; i++)
	{
		uint64_t bit = position(fold, &layer, due, i);

		__builtin_prefetch(layer.data + position(fold, &layer, coming, i) / 8);
		if (work == BF_SET_KEYS)
			layer.data[bit / 8] |= 1U << (bit % 8);
		else
			found &= bit_at(&layer, bit);
	}
	return found;
}

BF_INLINE void
prefetch_bits(BfFold fold, const BfLayer *layer, BfHash hash, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		__builtin_prefetch(layer->data + position(fold, layer, hash, i) / 8);
}

bool
bf_stride_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return WITH_FOLD(layer, test_bits, layer, key->hash);
}

bool
bf_stride_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
					  BfSource *source)
{
	for (uint32_t i = 0; i < layer->hashes; i++)
	{
		uint64_t bit = position(layer->derived[BF_DERIVED_RULE], layer, key->hash, i);

		if (!(*source->read(source, layer, bit / 8, 1) >> (bit % 8) & 1))
			return false;
	}
	return true;
}

void
bf_stride_set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	(void) WITH_FOLD(layer, step_bits, BF_SET_KEYS, layer, key->hash, key->hash);
}

void
bf_stride_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells)
{
	uint32_t count = all_cells || layer->hashes < FIRST_PROBES ? layer->hashes : FIRST_PROBES;

	WITH_FOLD(layer, prefetch_bits, layer, hash, count);
}

static bool
set_step(const BfFilter *filter, BfHash due, BfHash coming)
{
	return WITH_FOLD(filter->layers, step_bits, BF_SET_KEYS, filter->layers, due, coming);
}

static bool
member_step(const BfFilter *filter, BfHash due, BfHash coming)
{
	const BfLayer *layer = bf_newest_layer(filter);
	bool found = WITH_FOLD(layer, step_bits, BF_TEST_MEMBERS, layer, due, coming);

	for (int i = filter->layer_count - 2; i >= 0; i--)
	{
		layer = &filter->layers[i];
		bf_stride_prefetch(filter, layer, coming, false);
		found = found || WITH_FOLD(layer, test_bits, layer, due);
	}
	return found;
}

BfStep
bf_stride_choose_step(const BfFilter *filter, BfWork work)
{
	return work == BF_SET_KEYS ? set_step : work == BF_TEST_MEMBERS ? member_step : NULL;
}
