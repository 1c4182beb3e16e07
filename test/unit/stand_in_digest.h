/* Takes the place of MD5 and SHA in programs that must link no library. */
#ifndef BF_STAND_IN_DIGEST_H
#define BF_STAND_IN_DIGEST_H

#include "core/murmur3.h"
#include "formats/pybloom.h"

static uint64_t stand_in_state;

static void
stand_in_begin(BfDigest digest)
{
	stand_in_state = digest;
}

static void
stand_in_update(BfBytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		stand_in_state = (stand_in_state + bytes.data[i] + 1) * BF_MURMUR3_C1;
}

static void
stand_in_finish(uint8_t *output, size_t size)
{
	for (size_t i = 0; i < size; i += 4)
		bf_store32(output + i, (uint32_t) bf_avalanche(stand_in_state + i));
}

static const BfDigester stand_in_digester = {stand_in_begin, stand_in_update, stand_in_finish};

#endif
