/*
 * Sets and tests keys by double hashing. A key's bits are scattered over the whole array, so each
 * can be a cache miss, and the loops are arranged to let those misses overlap.
 */
#include "formats/hashing.h"

/*
 * A full filter has half of its bits set, so the CPU cannot predict a branch on one bit. We read
 * this many bits together, which rejects most absent keys with a single branch.
 */
#define FIRST_PROBES 4

/* XOR with this turns a bit's position in big-endian words into its position in bytes. */
#define JAVA_BIT_ORDER 56

/* A test of the sign rule would slow every loop, so this passes the rule as a constant. */
#define WITH_RULE(layer, function, ...)                                                            \
	((layer)->derived[BF_DERIVED_RULE] == BF_SIGN_NONE ? function(BF_SIGN_NONE, __VA_ARGS__)       \
	 : (layer)->derived[BF_DERIVED_RULE] == BF_SIGN_JAVA_MASK                                      \
		 ? function(BF_SIGN_JAVA_MASK, __VA_ARGS__)                                                \
	 : (layer)->derived[BF_DERIVED_RULE] == BF_SIGN_JAVA_FLIP64                                    \
		 ? function(BF_SIGN_JAVA_FLIP64, __VA_ARGS__)                                              \
		 : function(BF_SIGN_JAVA_FLIP32, __VA_ARGS__))

void
bf_double_hash_prepare(BfLayer *layer, BfSignRule rule, uint64_t modulus)
{
	bf_set_modulus(layer, modulus);
	layer->derived[BF_DERIVED_RULE] = rule;
}

BF_INLINE uint64_t
position(BfSignRule rule, const BfLayer *layer, BfHash hash, uint32_t index)
{
	uint64_t value = hash.first + index * hash.second;

	if (rule == BF_SIGN_NONE)
		return bf_reduce(layer, value);
	if (rule == BF_SIGN_JAVA_MASK)
		value &= INT64_MAX;
	else
		value ^= -(value >> 63);
	return bf_reduce(layer, rule == BF_SIGN_JAVA_FLIP32 ? value >> 32 : value) ^ JAVA_BIT_ORDER;
}

BF_INLINE unsigned
bit_at(const BfLayer *layer, uint64_t bit)
{
	return layer->data[bit / 8] >> (bit % 8) & 1;
}

BF_INLINE bool
test_bits(BfSignRule rule, const BfLayer *layer, BfHash hash)
{
	unsigned found = 1;
	uint32_t i = 0;

	if (layer->hashes > FIRST_PROBES)
#pragma GCC unroll 4
		for (; i < FIRST_PROBES; i++)
			found &= bit_at(layer, position(rule, layer, hash, i));
	if (!found)
		return false;
	for (; i < layer->hashes; i++)
		found &= bit_at(layer, position(rule, layer, hash, i));
	return found;
}

/* Prefetches one bit of the coming key for each bit that it sets or tests of the due one. */
BF_INLINE bool
step_bits(BfSignRule rule, BfWork work, const BfLayer *shared, BfHash due, BfHash coming)
{
	/* The compiler must assume that a store to the array changes *shared, so we use a copy. */
	const BfLayer layer = *shared;
	unsigned found = work != BF_SET_KEYS;

	for (uint32_t i = 0; i < layer.hashes; i++)
	{
		uint64_t bit = position(rule, &layer, due, i);

		__builtin_prefetch(layer.data + position(rule, &layer, coming, i) / 8);
		if (work == BF_SET_KEYS)
			layer.data[bit / 8] |= 1U << (bit % 8);
		else
			found &= bit_at(&layer, bit);
	}
	return found;
}

BF_INLINE void
prefetch_bits(BfSignRule rule, const BfLayer *layer, BfHash hash, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		__builtin_prefetch(layer->data + position(rule, layer, hash, i) / 8);
}

bool
bf_double_hash_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key)
{
	return WITH_RULE(layer, test_bits, layer, key->hash);
}

bool
bf_double_hash_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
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
bf_double_hash_set(const BfFilter *filter, BfLayer *layer, const BfKey *key)
{
	(void) WITH_RULE(layer, step_bits, BF_SET_KEYS, layer, key->hash, key->hash);
}

void
bf_double_hash_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash, bool all_cells)
{
	uint32_t count = all_cells || layer->hashes < FIRST_PROBES ? layer->hashes : FIRST_PROBES;

	WITH_RULE(layer, prefetch_bits, layer, hash, count);
}

static bool
set_step(const BfFilter *filter, BfHash due, BfHash coming)
{
	return WITH_RULE(filter->layers, step_bits, BF_SET_KEYS, filter->layers, due, coming);
}

static bool
member_step(const BfFilter *filter, BfHash due, BfHash coming)
{
	const BfLayer *layer = bf_newest_layer(filter);
	bool found = WITH_RULE(layer, step_bits, BF_TEST_MEMBERS, layer, due, coming);

	for (int i = filter->layer_count - 2; i >= 0; i--)
	{
		layer = &filter->layers[i];
		bf_double_hash_prefetch(filter, layer, coming, false);
		found = found || WITH_RULE(layer, test_bits, layer, due);
	}
	return found;
}

BfStep
bf_double_hash_choose_step(const BfFilter *filter, BfWork work)
{
	return work == BF_SET_KEYS ? set_step : work == BF_TEST_MEMBERS ? member_step : NULL;
}
