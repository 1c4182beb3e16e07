/*
 * Each operation is written once, with the compiler's generic vectors, and compiled both for AVX2
 * and for any CPU. The two versions therefore give the same bytes.
 */
#include "core/bits.h"

#include "core/cpu.h"

/* The compiler turns these into whatever vectors the function's target has, or into words. */
typedef uint64_t Vector __attribute__((vector_size(32)));

#define EACH_NIBBLE(value) (UINT64_C(0x1111111111111111) * (value))

typedef void (*VectorStep)(Vector *into, const Vector *from);

BF_INLINE void
combine_part(uint8_t *into, const uint8_t *from, size_t size, VectorStep step)
{
	Vector left = {0};
	Vector right = {0};

	memcpy(&left, into, size);
	memcpy(&right, from, size);
	step(&left, &right);
	memcpy(into, &left, size);
}

BF_INLINE void
combine(uint8_t *into, const uint8_t *from, size_t size, VectorStep step)
{
	size_t at = 0;

	for (; at + sizeof(Vector) <= size; at += sizeof(Vector))
		combine_part(into + at, from + at, sizeof(Vector), step);
	combine_part(into + at, from + at, size - at, step);
}

BF_INLINE void
or_step(Vector *into, const Vector *from)
{
	*into |= *from;
}

BF_INLINE void
and_step(Vector *into, const Vector *from)
{
	*into &= *from;
}

BF_INLINE void
saturating_add_step(Vector *into, const Vector *from)
{
	/* The low three bits of each counter add without reaching its neighbour. */
	Vector low_sum = (*into & EACH_NIBBLE(7)) + (*from & EACH_NIBBLE(7));
	Vector one_top = (*into ^ *from) & EACH_NIBBLE(8);
	Vector overflow = ((*into & *from) | (one_top & low_sum)) & EACH_NIBBLE(8);

	*into = (low_sum ^ one_top) | overflow | (overflow - (overflow >> 3));
}

BF_INLINE void
min_step(Vector *into, const Vector *from)
{
	/* Each counter's top bit says whether into's is at least from's. */
	Vector low_at_least = (*into | EACH_NIBBLE(8)) - (*from & EACH_NIBBLE(7));
	Vector at_least = ((*into & ~*from) | (~(*into ^ *from) & low_at_least)) & EACH_NIBBLE(8);
	Vector take_from = at_least | (at_least - (at_least >> 3));

	*into = (*from & take_from) | (*into & ~take_from);
}

/* Loads up to one vector of cells, as one bit for each cell that is not zero. */
BF_INLINE void
load_cells(Vector *into, const uint8_t *cells, size_t size, bool counters)
{
	*into = (Vector){0};
	memcpy(into, cells, size);
	if (counters)
		*into = (((*into & EACH_NIBBLE(7)) + EACH_NIBBLE(7)) | *into) & EACH_NIBBLE(8);
}

BF_INLINE uint64_t
count_bits(const Vector *bits)
{
	return (uint64_t) __builtin_popcountll((*bits)[0]) +
		   (uint64_t) __builtin_popcountll((*bits)[1]) +
		   (uint64_t) __builtin_popcountll((*bits)[2]) +
		   (uint64_t) __builtin_popcountll((*bits)[3]);
}

/* Adds two vectors to `sum`, each bit position by itself, and leaves the carries in the first. */
BF_INLINE void
add_with_carry(Vector *sum, Vector *first, const Vector *second)
{
	Vector odd = *first ^ *second;

	*first = (*first & *second) | (odd & *sum);
	*sum ^= odd;
}

/*
 * Counting is slower than adding. So we keep a binary counter for each bit position, whose digits
 * are three vectors, and count only the carries out of it, which are worth 8 (Harley and Seal).
 */
BF_INLINE uint64_t
count_cells(const uint8_t *cells, size_t size, bool counters)
{
	Vector digits[3] = {0};
	Vector part[8];
	uint64_t count = 0;
	size_t at = 0;

	for (; at + sizeof(part) <= size; at += sizeof(part))
	{
#pragma GCC unroll 8
		for (int i = 0; i < 8; i++)
			load_cells(&part[i], cells + at + i * sizeof(Vector), sizeof(Vector), counters);
#pragma GCC unroll 3
		for (int digit = 0; digit < 3; digit++)
#pragma GCC unroll 4
			for (int i = 0; i < 8; i += 2 << digit)
				add_with_carry(&digits[digit], &part[i], &part[i + (1 << digit)]);
		count += 8 * count_bits(&part[0]);
	}
	for (; at < size; at += sizeof(Vector))
	{
		load_cells(part, cells + at, size - at < sizeof(Vector) ? size - at : sizeof(Vector),
				   counters);
		count += count_bits(part);
	}
	return count + count_bits(&digits[0]) + 2 * count_bits(&digits[1]) + 4 * count_bits(&digits[2]);
}

#define DEFINE_COMBINE(name, step)                                                                 \
	BF_DEFINE_KERNEL(void, name, (uint8_t * into, const uint8_t *from, size_t size),               \
					 combine(into, from, size, step))                                              \
	void name(uint8_t *into, const uint8_t *from, size_t size)                                     \
	{                                                                                              \
		BF_KERNEL(name, into, from, size);                                                         \
	}

#define DEFINE_COUNT(name, counters)                                                               \
	BF_DEFINE_KERNEL(uint64_t, name, (const uint8_t *cells, size_t size),                          \
					 return count_cells(cells, size, counters))                                    \
	uint64_t name(const uint8_t *cells, size_t size)                                               \
	{                                                                                              \
		return BF_KERNEL(name, cells, size);                                                       \
	}

DEFINE_COMBINE(bf_bits_or, or_step)
DEFINE_COMBINE(bf_bits_and, and_step)
DEFINE_COMBINE(bf_counters_add, saturating_add_step)
DEFINE_COMBINE(bf_counters_min, min_step)
DEFINE_COUNT(bf_bits_count, false)
DEFINE_COUNT(bf_counters_count, true)

bool
bf_all_zero(const uint8_t *bytes, size_t size)
{
	/* All bytes are zero if the first is and each equals the next. memcmp() tests that quickly. */
	return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}
