/*
 * Austin Appleby's MurmurHash3 x64 128, the hash of our own filters and of Guava's. It is in a
 * header so that it can be inlined into the loops that read keys.
 */
#ifndef BF_CORE_MURMUR3_H
#define BF_CORE_MURMUR3_H

#include "core/bytes.h"

typedef struct BfHash
{
	uint64_t first;
	uint64_t second;
} BfHash;

/* Hashes are copied whole into pages and files, so this layout is part of what is stored. */
_Static_assert(sizeof(BfHash) == 16 && offsetof(BfHash, second) == 8, "a hash is two bare words");

#define BF_MURMUR3_C1 UINT64_C(0x87c37b91114253d5)
#define BF_MURMUR3_C2 UINT64_C(0x4cf5ad432745937f)

BF_INLINE uint64_t
bf_rotate_left(uint64_t value, int count)
{
	return (value << count) | (value >> (64 - count));
}

/* The hash's last step. It is reversible, and each input bit affects every output bit. */
BF_INLINE uint64_t
bf_avalanche(uint64_t value)
{
	value = (value ^ (value >> 33)) * UINT64_C(0xff51afd7ed558ccd);
	value = (value ^ (value >> 33)) * UINT64_C(0xc4ceb9fe1a85ec53);
	return value ^ (value >> 33);
}

BF_INLINE uint64_t
bf_murmur3_scramble_first(uint64_t word)
{
	return bf_rotate_left(word * BF_MURMUR3_C1, 31) * BF_MURMUR3_C2;
}

BF_INLINE uint64_t
bf_murmur3_scramble_second(uint64_t word)
{
	return bf_rotate_left(word * BF_MURMUR3_C2, 33) * BF_MURMUR3_C1;
}

BF_INLINE BfHash
bf_murmur3(BfBytes input, uint32_t seed)
{
	const uint8_t *next = input.data;
	size_t left = input.size;
	uint64_t first = seed;
	uint64_t second = seed;

	for (; left >= 16; left -= 16, next += 16)
	{
		first ^= bf_murmur3_scramble_first(bf_load64(next));
		first = (bf_rotate_left(first, 27) + second) * 5 + 0x52dce729;
		second ^= bf_murmur3_scramble_second(bf_load64(next + 8));
		second = (bf_rotate_left(second, 31) + first) * 5 + 0x38495ab5;
	}
	if (left > 8)
	{
		first ^= bf_murmur3_scramble_first(bf_load64(next));
		second ^= bf_murmur3_scramble_second(bf_load64(next + left - 8) >> (8 * (16 - left)));
	}
	else if (left > 0)
		first ^= bf_murmur3_scramble_first(bf_load_partial(next, left));

	first ^= input.size;
	second ^= input.size;
	first += second;
	second += first;
	first = bf_avalanche(first);
	second = bf_avalanche(second);
	first += second;
	return (BfHash){first, first + second};
}

#endif
