/* Seeded random runs of add, remove and merge against an exact count of each key. */
#include "core/cpu.h"
#include "core/merge.h"
#include "filters.h"

#define UNIVERSE 600
#define RUNS 20
#define STEPS 1500

/* Serves each read from its own allocation, so that a sanitizer sees any overrun. */
typedef struct Slices
{
	BfSource source;
	uint8_t *last;
} Slices;

static const uint8_t *
read_slice(BfSource *source, const BfLayer *layer, uint64_t offset, size_t size)
{
	Slices *slices = (Slices *) source;

	free(slices->last);
	slices->last = memcpy(zeroed(size), layer->data + offset, size);
	return slices->last;
}

/* Members that are not found, and keys for which slices give another answer. */
static int
count_faults(const BfFilter *filter, const int *counts)
{
	Slices slices = {{.read = read_slice}, NULL};
	int faults = 0;

	for (int i = 0; i < UNIVERSE; i++)
	{
		BfKey key = number_key(filter, i);
		bool found = bf_filter_test(filter, &key);

		faults += (counts[i] > 0 && !found) +
				  (found != bf_filter_test_source(filter, &key, &slices.source));
	}
	free(slices.last);
	return faults;
}

static void
merge_random_filter(BfFilter *filter, Init init, int *counts, uint64_t *seed)
{
	BfFilter other = new_filter(init, (int64_t) filter->capacity, filter->error_rate);
	BfMerge merge = next_random(seed) % 4 == 0 ? BF_INTERSECTION : BF_UNION;
	BfError error;

	for (int i = 0; i < UNIVERSE; i++)
	{
		int added = next_random(seed) % 8 < (merge == BF_UNION ? 1U : 6U);

		add_numbers(&other, i, added);
		counts[i] = merge == BF_UNION ? counts[i] + added : counts[i] > 0 && added;
	}
	if (!bf_check_mergeable(filter, &other, merge, &error))
		abort();
	bf_filter_merge(filter, &other, merge);
	free_filter(&other);
}

static void
test_random_runs(Init init, const char *name)
{
	uint64_t seed = 3;
	int faults = 0;

	for (int run = 0; run < RUNS; run++)
	{
		BfFilter filter = new_filter(init, 1 + run * run * 4, run % 2 == 0 ? 0.02 : 1e-7);
		int counts[UNIVERSE] = {0};

		for (int step = 1; step <= STEPS; step++)
		{
			uint64_t number = next_random(&seed) % UNIVERSE;
			BfKey key = number_key(&filter, number);

			if (bf_kind_has(&filter, BF_CAN_REMOVE) && counts[number] > 0 && step % 3 != 0)
			{
				filter.kind->unset(&filter, filter.layers, &key);
				counts[number]--;
			}
			else
			{
				add_key(&filter, key);
				counts[number]++;
			}
			if (step % 250 == 0 && filter.expansion == 0)
				merge_random_filter(&filter, init, counts, &seed);
			if (step % 125 == 0)
				faults += count_faults(&filter, counts);
		}
		free_filter(&filter);
	}
	CHECK(faults == 0, "%s: every member is found, in memory and by slices", name);
}

static void
test_counter_overflow(int times)
{
	BfFilter filter = new_filter(bf_counting_init, 10, 0.001);
	BfKey often = number_key(&filter, 1);

	add_numbers(&filter, 0, 1);
	for (int i = 0; i < times; i++)
		add_key(&filter, often);
	for (int i = 1; i < times; i++)
		filter.kind->unset(&filter, filter.layers, &often);
	CHECK(count_found(&filter, 0, 2) == 2, "a key added %d times outlasts one removal fewer",
		  times);
	free_filter(&filter);
}

static void
test_flatten(void)
{
	BfFilter counting = new_filter(bf_counting_init, 9000, 0.001);
	BfFilter fixed = new_filter(bf_fixed_init, 9000, 0.001);
	BfFilter flattened = new_filter(bf_fixed_init, 9000, 0.001);

	for (int round = 0; round < 16; round++)
		add_numbers(&counting, 0, 9000 >> round);
	add_numbers(&fixed, 0, 9000);
	bf_counting_flatten(counting.layers, flattened.layers->data);
	CHECK(digest(&flattened) == digest(&fixed), "a flattened filter is the fixed one of its keys");
	free_filter(&counting);
	free_filter(&fixed);
	free_filter(&flattened);
}

static void
test_missing_ability(void)
{
	BfKind frozen = {.name = "frozen", .abilities = BF_CAN_PIPELINE, .refusal_hint = "Rebuild it."};
	BfFilter filter = {.kind = &frozen};
	BfError error;

	CHECK(!bf_check_ability(&filter, BF_CAN_ADD, "add a key to", &error) &&
			  strcmp(error.message, "cannot add a key to a frozen filter") == 0 &&
			  strcmp(error.hint, "Rebuild it.") == 0,
		  "a kind that cannot add is refused with its own hint");
}

int
main(void)
{
	bf_choose_kernels(true);
	test_random_runs(bf_fixed_init, "fixed");
	test_random_runs(bf_scalable_init, "scalable");
	test_random_runs(bf_counting_init, "counting");
	test_counter_overflow(16);
	test_counter_overflow(256);
	test_counter_overflow(65536);
	test_flatten();
	test_missing_ability();
	return checks_done();
}
