/* The steps from a key to its bits that several origins have in common. */
#ifndef BF_FORMATS_HASHING_H
#define BF_FORMATS_HASHING_H

#include "core/stats.h"

/*
 * The SQL layer passes an integer as 4 or 8 little-endian bytes. Some origins always hash 8 bytes,
 * and others hash the decimal digits. Those others also accept integers too large for 8 bytes,
 * which the SQL layer passes as digits already.
 */

/* The length of -9223372036854775808. */
#define BF_INTEGER_KEY_SIZE 20

static inline bool
bf_has_integer_keys(const BfFilter *filter)
{
	return filter->family == BF_FAMILY_INT4 || filter->family == BF_FAMILY_INT8;
}

static inline int64_t
bf_integer_of_key(BfBytes key)
{
	return key.size == 4 ? (int32_t) bf_load32(key.data) : (int64_t) bf_load64(key.data);
}

/* Returns the digits of an integer key. Any other key is returned as it is. */
static inline BfBytes
bf_decimal_key(const BfFilter *filter, BfBytes key, uint8_t buffer[BF_INTEGER_KEY_SIZE])
{
	if (!bf_has_integer_keys(filter) || key.size > sizeof(int64_t))
		return key;

	int64_t value = bf_integer_of_key(key);
	uint64_t left = value < 0 ? -(uint64_t) value : (uint64_t) value;
	size_t start = BF_INTEGER_KEY_SIZE;

	do
		buffer[--start] = '0' + left % 10;
	while ((left /= 10) > 0);
	if (value < 0)
		buffer[--start] = '-';
	return (BfBytes){buffer + start, BF_INTEGER_KEY_SIZE - start};
}

/*
 * Most origins pick a bit as hash % size. The size is fixed for a layer, so two multiplications by
 * prepared numbers can replace the slow division. These are their places in layer->derived.
 */
enum
{
	BF_DERIVED_MODULUS,
	BF_DERIVED_RECIPROCAL,
	BF_DERIVED_RULE, /* which variant of the format's hashing the layer uses */
};

static inline void
bf_set_modulus(BfLayer *layer, uint64_t modulus)
{
	layer->derived[BF_DERIVED_MODULUS] = modulus;
	layer->derived[BF_DERIVED_RECIPROCAL] = UINT64_MAX / modulus;
}

/* Barrett's reduction: the estimated quotient is exact or one too small. */
BF_INLINE uint64_t
bf_reduce(const BfLayer *layer, uint64_t value)
{
	uint64_t modulus = layer->derived[BF_DERIVED_MODULUS];
	uint64_t quotient = bf_multiply_high(value, layer->derived[BF_DERIVED_RECIPROCAL]);
	uint64_t rest = value - quotient * modulus;

	return rest >= modulus ? rest - modulus : rest;
}

/*
 * Double hashing, which Guava, Spark and RedisBloom all use. The two halves of a key's hash are the
 * start and the step of a sequence of 64-bit numbers. Each number is made non-negative in the
 * origin's own way (its sign rule), and then reduced to the position of one bit.
 */

/* Java has no unsigned numbers, so it needs a sign rule. Its arrays are also big-endian words. */
typedef enum BfSignRule
{
	BF_SIGN_NONE,
	BF_SIGN_JAVA_MASK,   /* clear the sign bit */
	BF_SIGN_JAVA_FLIP64, /* complement a negative number */
	BF_SIGN_JAVA_FLIP32, /* the same, for a 32-bit number in the high half */
} BfSignRule;

void bf_double_hash_prepare(BfLayer *layer, BfSignRule rule, uint64_t modulus);

bool bf_double_hash_test(const BfFilter *filter, const BfLayer *layer, const BfKey *key);
bool bf_double_hash_test_source(const BfFilter *filter, const BfLayer *layer, const BfKey *key,
								BfSource *source);
void bf_double_hash_set(const BfFilter *filter, BfLayer *layer, const BfKey *key);
void bf_double_hash_prefetch(const BfFilter *filter, const BfLayer *layer, BfHash hash,
							 bool all_cells);
BfStep bf_double_hash_choose_step(const BfFilter *filter, BfWork work);

/* Part of the initializer of a kind that uses double hashing. */
#define BF_DOUBLE_HASH_OPERATIONS                                                                  \
	BF_BIT_CELLS, .current_rate = bf_scattered_rate, .foreign = true, .test = bf_double_hash_test, \
				  .test_source = bf_double_hash_test_source, .set = bf_double_hash_set,            \
				  .prefetch = bf_double_hash_prefetch, .choose_step = bf_double_hash_choose_step

#endif
