/*
 * Times batched probes of a fixed and a static filter of 8-byte keys at 1e-4. The arguments are the
 * number of keys in each. Prints: kind, kernels, bytes, and ns for a member and for an absent key.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/cpu.h"
#include "numbered_filters.h"

#define ERROR_RATE 1e-4
/* A round is short, so it takes many to find one that nothing else on the machine disturbed. */
#define ROUNDS 9
#define KEYS_TIMED 1000000
#define ABSENT UINT64_C(1000000000000)

/* Returns the time for one of `count` keys, and aborts if the answers are implausible. */
static double
time_probes(const BfFilter *filter, uint64_t first, uint64_t count)
{
	double start = nanoseconds();
	uint64_t found = count_numbers_found(filter, hash_integer, first, count);
	double time = (nanoseconds() - start) / (double) count;

	if (first < ABSENT ? found != count : found > count / 1000)
		abort();
	return time;
}

int
main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	bf_choose_kernels(true);

	BfFilter filters[] = {make_fixed(hash_integer, 0, strtoull(argv[1], NULL, 10), ERROR_RATE),
						  make_static(hash_integer, 0, strtoull(argv[2], NULL, 10), ERROR_RATE)};

	for (int vectors = 0; vectors <= 1; vectors++)
	{
		double member[] = {INFINITY, INFINITY};
		double absent[] = {INFINITY, INFINITY};

		bf_choose_kernels(vectors);
		for (int turn = 0; turn < 2 * ROUNDS; turn++)
		{
			int i = turn % 2;
			uint64_t count = filters[i].capacity < KEYS_TIMED ? filters[i].capacity : KEYS_TIMED;

			member[i] = fmin(member[i], time_probes(&filters[i], 0, count));
			absent[i] = fmin(absent[i], time_probes(&filters[i], ABSENT, count));
		}
		for (int i = 0; i < 2; i++)
			printf("%s %s %" PRIu64 " %.2f %.2f\n", filters[i].kind->name,
				   vectors ? "vector" : "scalar", bf_filter_data_size(&filters[i]), member[i],
				   absent[i]);
	}
	return 0;
}
