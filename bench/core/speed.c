/* Times adds and probes. Prints: name, bytes, ns for an add, a hit and a miss, and the rate. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "contender.h"
#include "core/cpu.h"
#include "numbered_filters.h"

/* A round is short, so it takes many to find one that nothing else on the machine disturbed. */
#define ROUNDS 9
#define KEYS_TIMED 2000000
#define HUGE_PAGE_SIZE (2 << 20)

static BfLayer layer;
static BfFilter filter = {.layers = &layer};

static uint64_t
create(uint64_t capacity)
{
	BfRequest request = {(int64_t) capacity, 1e-4, 0, UINT64_MAX};
	BfError error;

	free(layer.data);
	if (!bf_fixed_init(&filter, &request, &error))
		abort();

	size_t size = bf_layer_size(&filter, &layer);

	if (posix_memalign((void **) &layer.data, HUGE_PAGE_SIZE, size) != 0)
		abort();
	memset(layer.data, 0, size);
	return size;
}

static uint64_t
create_scalar(uint64_t capacity)
{
	bf_choose_kernels(false);
	return create(capacity);
}

static uint64_t
create_vector(uint64_t capacity)
{
	bf_choose_kernels(true);
	return create(capacity);
}

BF_INLINE BfHash
hash_of(const uint64_t *key)
{
	return bf_native_hash((BfBytes){(const uint8_t *) key, sizeof(*key)});
}

static void
add(const uint64_t *keys, uint64_t count)
{
	BfPipeline pipeline = {.work = BF_SET_KEYS};
	BfOutcome ignored;

	for (uint64_t i = 0; i < count; i++)
		bf_pipeline_push(&pipeline, &filter, hash_of(&keys[i]), &ignored);
	bf_pipeline_flush(&pipeline, &filter);
}

static uint64_t
count_found(const uint64_t *keys, uint64_t count)
{
	BfPipeline pipeline = {.work = BF_TEST_ABSENT};
	BfOutcome outcome;
	uint64_t total = 0;

	for (uint64_t i = 0; i < count; i++)
		if (bf_pipeline_test(&pipeline, &filter, hash_of(&keys[i]), 0, &outcome))
			total += outcome.found;
	while (bf_pipeline_drain(&pipeline, &filter, &outcome))
		total += outcome.found;
	return total;
}

typedef struct Result
{
	uint64_t size;
	double add;
	double hit;
	double miss;
	double rate;
} Result;

/* `keys` has the members, then KEYS_TIMED others. A small filter's members are gone over again. */
static void
run_round(const Contender *contender, const uint64_t *keys, uint64_t capacity, Result *best)
{
	uint64_t members = capacity < KEYS_TIMED ? capacity : KEYS_TIMED;

	best->size = contender->create(capacity);
	contender->add(keys + members, capacity - members);

	double start = nanoseconds();

	for (uint64_t done = 0; done < KEYS_TIMED; done += members)
		contender->add(keys, members);

	double added = nanoseconds();

	for (uint64_t done = 0; done < KEYS_TIMED; done += members)
		if (contender->count_found(keys, members) != members)
			abort();

	double hit = nanoseconds();

	best->rate = (double) contender->count_found(keys + capacity, KEYS_TIMED) / KEYS_TIMED;
	best->miss = fmin(best->miss, (nanoseconds() - hit) / KEYS_TIMED);
	best->hit = fmin(best->hit, (hit - added) / KEYS_TIMED);
	best->add = fmin(best->add, (added - start) / KEYS_TIMED);
}

int
main(int argc, char **argv)
{
	const Contender contenders[] = {
		{"scalar", create_scalar, add, count_found},
		{"vector", create_vector, add, count_found},
#ifdef WITH_BOOST
		boost_contender,
#endif
	};
	enum
	{
		COUNT = sizeof(contenders) / sizeof(contenders[0])
	};
	uint64_t capacity = argc > 1 ? strtoull(argv[1], NULL, 10) : KEYS_TIMED;
	uint64_t *keys = malloc((capacity + KEYS_TIMED) * sizeof(uint64_t));
	Result results[COUNT];

	if (keys == NULL)
		abort();
	for (uint64_t i = 0; i < capacity + KEYS_TIMED; i++)
		keys[i] = i;
	for (int round = 0; round < ROUNDS; round++)
		for (int i = 0; i < COUNT; i++)
		{
			if (round == 0)
				results[i] = (Result){.add = INFINITY, .hit = INFINITY, .miss = INFINITY};
			run_round(&contenders[i], keys, capacity, &results[i]);
		}
	for (int i = 0; i < COUNT; i++)
		printf("%s %" PRIu64 " %.2f %.2f %.2f %.3g\n", contenders[i].name, results[i].size,
			   results[i].add, results[i].hit, results[i].miss, results[i].rate);
	free(keys);
	return 0;
}
