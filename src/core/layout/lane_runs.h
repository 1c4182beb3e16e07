/*
 * Sets and tests whole runs, and builds the pipeline's steps from that. This file is a template:
 * lanes.c includes it once for each instruction set, so that the kernels are inlined into every
 * loop. TARGET is the function attribute for the instruction set, and NAMED(name) appends its
 * suffix. JOINS_WRAPPED_RUNS says whether test_joined() pays with that instruction set.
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

/* Looks at the first few lanes, which rejects most absent keys from one or two cache lines. */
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

/* Absent keys seldom get this far, so it is kept out of line to keep their code short. */
TARGET static __attribute__((noinline)) bool
NAMED(test_all)(const uint8_t *run, uint32_t lanes, BfHash hash)
{
	return NAMED(test_run)(run, lanes, hash);
}

TARGET static bool
NAMED(test_one)(const uint8_t *run, uint32_t lanes, BfHash hash)
{
	return NAMED(passes_first_look)(run, lanes, hash) && NAMED(test_run)(run, lanes, hash);
}

TARGET static void
NAMED(test_unwrapped)(BfLayer layer, const uint8_t *block, const BfHash *hashes, int count,
					  bool *found)
{
	for (int i = 0; i < count; i++)
	{
		const uint8_t *run = block + bf_locate_run(&layer, hashes[i]).offset;

		found[i] = NAMED(passes_first_look)(run, layer.hashes, hashes[i]) &&
				   NAMED(test_all)(run, layer.hashes, hashes[i]);
	}
}

TARGET BF_INLINE bool
NAMED(test_absent)(const BfLayer *layer, BfHash hash)
{
	const uint8_t *run = run_of(layer, hash);

	if (may_wrap(layer, hash))
		return test_wrapped(layer, block_of(layer, hash), hash);
	return NAMED(passes_first_look)(run, layer->hashes, hash) &&
		   NAMED(test_all)(run, layer->hashes, hash);
}

/* Tests all lanes of a run that may wrap, in a copy that has the block's start after its end. */
TARGET BF_INLINE bool
NAMED(test_joined)(const BfLayer *layer, uint32_t lanes, BfHash hash)
{
	uint8_t joined[(size_t) 2 * BF_MAX_LANES * BF_LANE_SIZE];
	size_t size = (size_t) lanes * BF_LANE_SIZE;
	const uint8_t *block = block_of(layer, hash);
	const uint8_t *end = block + bf_block_size(layer) - size;

	memcpy(joined, end, size);
	memcpy(joined + size, block, size);
	return NAMED(test_run)(joined + (run_of(layer, hash) - end), lanes, hash);
}

TARGET static bool
NAMED(test_key)(const BfLayer *layer, BfHash hash)
{
	return NAMED(test_absent)(layer, hash);
}

/* `lanes` equals layer->hashes. It is a parameter so that a caller can make it a constant. */
TARGET BF_INLINE bool
NAMED(layer_step)(BfWork work, const BfLayer *layer, uint32_t lanes, BfHash due, BfHash coming)
{
	uint8_t *run = run_of(layer, due);

	if (work == BF_TEST_ABSENT)
	{
		bf_block_prefetch(layer, run_of(layer, coming), 0, false);
		return NAMED(test_absent)(layer, due);
	}

	bf_prefetch_bytes(run_of(layer, coming), (size_t) lanes * BF_LANE_SIZE);
	if (work == BF_TEST_MEMBERS && may_wrap(layer, due))
		return JOINS_WRAPPED_RUNS ? NAMED(test_joined)(layer, lanes, due)
								  : test_wrapped(layer, block_of(layer, due), due);
	if (work == BF_TEST_MEMBERS)
		return NAMED(test_run)(run, lanes, due);
	if (may_wrap(layer, due))
		set_wrapped(layer, block_of(layer, due), due);
	else
		NAMED(set_run)(run, lanes, due);
	return false;
}

/* Most members are in the newest layer, so the older ones are tested as for an absent key. */
TARGET BF_INLINE bool
NAMED(filter_step)(BfWork work, const BfFilter *filter, BfHash due, BfHash coming)
{
	const BfLayer *layer = bf_newest_layer(filter);
	bool found = NAMED(layer_step)(work, layer, layer->hashes, due, coming);

	for (int i = filter->layer_count - 2; i >= 0; i--)
	{
		layer = &filter->layers[i];
		found |= NAMED(layer_step)(BF_TEST_ABSENT, layer, layer->hashes, due, coming);
	}
	return found;
}

#define DEFINE_STEP(name, call)                                                                    \
	TARGET static bool NAMED(name)(const BfFilter *filter, BfHash due, BfHash coming)              \
	{                                                                                              \
		return call;                                                                               \
	}
#define DEFINE_SINGLE_STEP(name, work, lanes)                                                      \
	DEFINE_STEP(name, NAMED(layer_step)(work, filter->layers, lanes, due, coming))
#define DEFINE_UNROLLED_STEPS(lanes)                                                               \
	DEFINE_SINGLE_STEP(set_step_##lanes, BF_SET_KEYS, lanes)                                       \
	DEFINE_SINGLE_STEP(member_step_##lanes, BF_TEST_MEMBERS, lanes)

DEFINE_SINGLE_STEP(set_step, BF_SET_KEYS, filter->layers->hashes)
DEFINE_SINGLE_STEP(absent_step, BF_TEST_ABSENT, filter->layers->hashes)
DEFINE_STEP(layered_member_step, NAMED(filter_step)(BF_TEST_MEMBERS, filter, due, coming))
DEFINE_STEP(layered_absent_step, NAMED(filter_step)(BF_TEST_ABSENT, filter, due, coming))
FOR_USUAL_LANES(DEFINE_UNROLLED_STEPS)

static BfStep
NAMED(choose_step)(const BfFilter *filter, BfWork work)
{
	bool is_single = filter->expansion == 0;

	if (work == BF_TEST_ABSENT)
		return is_single ? NAMED(absent_step) : NAMED(layered_absent_step);

#define CHOOSE_UNROLLED(lanes)                                                                     \
	if (is_single && filter->layers->hashes == (lanes))                                            \
		return work == BF_SET_KEYS ? NAMED(set_step_##lanes) : NAMED(member_step_##lanes);
	FOR_USUAL_LANES(CHOOSE_UNROLLED)
	return work == BF_SET_KEYS ? NAMED(set_step) : NAMED(layered_member_step);
}

#undef TARGET
#undef NAMED
#undef JOINS_WRAPPED_RUNS
