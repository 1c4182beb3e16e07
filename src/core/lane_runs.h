/*
 * Whole runs and batches over one instruction set's kernels. lanes.c includes this once for each,
 * with TARGET as its attribute and NAMED(name) adding its suffix.
 */

TARGET BF_INLINE void
NAMED(set_run)(uint8_t *run, uint32_t lanes, BfHash hash)
{
	uint32_t draw = 0;

	for (; lanes > BF_LANES_PER_DRAW; lanes -= BF_LANES_PER_DRAW, run += BF_DRAW_SIZE)
		NAMED(set_lanes)(run, BF_LANES_PER_DRAW, bf_lane_draw(hash, draw++));
	NAMED(set_lanes)(run, lanes, bf_lane_draw(hash, draw));
}

TARGET BF_INLINE bool
NAMED(test_run)(const uint8_t *run, uint32_t lanes, BfHash hash)
{
	uint32_t draw = 0;
	bool found = true;

	for (; lanes > BF_LANES_PER_DRAW; lanes -= BF_LANES_PER_DRAW, run += BF_DRAW_SIZE)
		found &= NAMED(test_lanes)(run, BF_LANES_PER_DRAW, bf_lane_draw(hash, draw++));
	return found & NAMED(test_lanes)(run, lanes, bf_lane_draw(hash, draw));
}

/* Rejects most absent keys from the first cache line or two. */
TARGET BF_INLINE bool
NAMED(passes_first_look)(const uint8_t *run, uint32_t lanes, BfHash hash)
{
	return lanes <= BF_FIRST_LANES || NAMED(test_lanes)(run, BF_FIRST_LANES, hash.second);
}

TARGET static void
NAMED(set_one)(uint8_t *run, uint32_t lanes, BfHash hash)
{
	NAMED(set_run)(run, lanes, hash);
}

TARGET static bool
NAMED(test_one)(const uint8_t *run, uint32_t lanes, BfHash hash)
{
	return NAMED(passes_first_look)(run, lanes, hash) && NAMED(test_run)(run, lanes, hash);
}

TARGET BF_INLINE void
NAMED(set_batch)(const BfLayer *shared, uint32_t lanes, const BfHash *hashes, int count)
{
	BfLayer layer = *shared; /* stays in registers, as no store can reach it */

	layer.hashes = lanes;
	for (const BfHash *hash = hashes; hash < hashes + count; hash++)
	{
		uint32_t offset = bf_locate_run(&layer, *hash).offset;
		uint8_t *run = layer.data + run_start(&layer, *hash);

		if (wraps(&layer, offset))
			set_wrapped(shared, run - offset, offset, *hash);
		else
			NAMED(set_run)(run, lanes, *hash);
	}
}

/* In two passes, so that no branch depends on an answer. */
TARGET BF_INLINE uint64_t
NAMED(test_batch)(const BfLayer *shared, uint32_t lanes, const BfHash *hashes, int count)
{
	BfLayer layer = *shared;
	const uint8_t *runs[BF_BATCH_SIZE];
	uint64_t undecided = 0;
	uint64_t found = 0;

	layer.hashes = lanes;
	for (int i = 0; i < count; i++)
	{
		uint32_t offset = bf_locate_run(&layer, hashes[i]).offset;

		runs[i] = layer.data + run_start(&layer, hashes[i]);
		if (wraps(&layer, offset))
		{
			found |= (uint64_t) test_wrapped(shared, runs[i] - offset, offset, hashes[i]) << i;
			continue;
		}
		undecided |= (uint64_t) NAMED(passes_first_look)(runs[i], lanes, hashes[i]) << i;
	}
	for (; undecided != 0; undecided &= undecided - 1)
	{
		int i = __builtin_ctzll(undecided);

		found |= (uint64_t) NAMED(test_run)(runs[i], lanes, hashes[i]) << i;
	}
	return found;
}

TARGET static void
NAMED(set_many)(const BfLayer *layer, const BfHash *hashes, int count)
{
#define SET(lanes)                                                                                 \
	NAMED(set_batch)(layer, lanes, hashes, count);                                                 \
	return
	WITH_CONSTANT_LANES(layer->hashes, SET)
#undef SET
}

TARGET static uint64_t
NAMED(test_many)(const BfLayer *layer, const BfHash *hashes, int count)
{
#define TEST(lanes) return NAMED(test_batch)(layer, lanes, hashes, count)
	WITH_CONSTANT_LANES(layer->hashes, TEST)
#undef TEST
}

#undef TARGET
#undef NAMED
