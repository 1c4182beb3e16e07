/* A filter under test. Keys are consecutive integers, hashed by MurmurHash3 as 8 bytes. */
#ifndef BF_CONTENDER_H
#define BF_CONTENDER_H

#include <stdint.h>

typedef struct Contender
{
	const char *name;
	/* Makes an empty filter for the rate 1e-4, and returns its size in bytes. */
	uint64_t (*create)(uint64_t capacity);
	void (*add)(const uint64_t *keys, uint64_t count);
	uint64_t (*count_found)(const uint64_t *keys, uint64_t count);
} Contender;

extern const Contender boost_contender;

#endif
