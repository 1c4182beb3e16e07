/* The sizing formula against the exact rate, the textbook's size and the C library. */
#include <math.h>

#include "core/layout/sizing.h"
#include "core/layout/lanes.h"
#include "filters.h"

/* The exact sum alternates, and loses 3^k of its precision. */
#define MAX_EXACT_HASHES 20

/* The sum over the subsets of a probe's bits of one size, of the chance that all are unset. */
static long double
all_unset(int hashes, int size, long double keys_per_word)
{
	long double ways[MAX_EXACT_HASHES + 1] = {1};
	long double set_by[MAX_EXACT_HASHES + 1];

	for (int covered = 0; covered <= size; covered++)
		set_by[covered] = 1 - powl(127.0L / 128, covered);

	/* After each lane, two runs end having covered the chosen bits so far, and two start. */
	for (int lane = 0; lane < hashes; lane++)
		for (int chosen = size; chosen >= 0; chosen--)
			ways[chosen] = (ways[chosen] + (chosen > 0 ? ways[chosen - 1] : 0)) *
						   expl(-2 * keys_per_word * (set_by[chosen] + set_by[size - chosen]));
	return ways[size];
}

/* By inclusion and exclusion. */
static double
exact_rate(BfSize size, double keys)
{
	long double rate = 0;

	for (int unset = 0; unset <= (int) size.hashes; unset++)
		rate += (unset % 2 == 0 ? 1 : -1) *
				all_unset((int) size.hashes, unset, keys * 64.0L / size.bits);
	return (double) rate;
}

static void
test_rate_is_a_tight_bound(void)
{
	double highest = 0;
	double lowest_when_large = 1;

	for (int step = 0; step < 60; step++)
	{
		double rate = 0.995 * pow(0.8, step);

		for (int64_t keys = 1; keys < INT64_C(100000000000); keys = keys * 7 + 1)
		{
			double ratio = exact_rate(bf_lanes_size((double) keys, rate), (double) keys) / rate;

			highest = fmax(highest, ratio);
			if (keys > 1000000)
				lowest_when_large = fmin(lowest_when_large, ratio);
		}
	}
	CHECK(highest <= 1, "the exact rate is at most %.6f of the one asked for", highest);
	CHECK(lowest_when_large > 0.97, "and for large filters at least %.4f", lowest_when_large);
}

/* The most that any size passes `factor` times the textbook's by, in bytes. */
static double
worst_excess(double rate, double factor)
{
	double worst = -INFINITY;

	for (int64_t keys = 1; keys < INT64_C(100000000000); keys += keys / 16 + 1)
		worst = fmax(worst, (bf_lanes_size((double) keys, rate).bits -
							 factor * bf_textbook_size((double) keys, rate).bits) /
								8);
	return worst + (double) bf_header_size(1) + BF_CHECKSUM_SIZE;
}

static void
test_size_beside_the_textbook(void)
{
	double worst = -INFINITY;

	for (int step = 0; step <= 200; step++)
		worst = fmax(worst, worst_excess(0.5 * pow(2e-4, step / 200.0), 1.04));
	CHECK(worst <= 512, "from 0.5 to 1e-4: 1.04 times the textbook, plus %.0f bytes", worst);
	CHECK(worst_excess(1e-6, 1.06) <= 512, "at 1e-6: 1.06 times");
	CHECK(worst_excess(1e-9, 1.09) <= 512, "at 1e-9: 1.09 times");
}

static void
test_every_size_is_valid(void)
{
	uint64_t seed = 1;
	int invalid = 0;

	for (int i = 0; i < 300; i++)
	{
		double rate = pow(10, -(double) (next_random(&seed) % 24000 + 1) / 1000);
		double keys = (double) (1 + (next_random(&seed) >> (24 + next_random(&seed) % 40)));
		BfSize size = bf_lanes_size(keys, rate);
		BfLayer layer = {.bits = (uint64_t) size.bits, .hashes = size.hashes};
		BfError error;

		invalid += !bf_lanes_prepare(&layer, &error) || bf_lanes_rate(&layer, keys) > rate;
	}
	CHECK(invalid == 0, "random sizes make valid layers that keep their rate");
}

static void
test_exact_math(void)
{
	double worst = 0;

	for (int step = -6900; step <= 6900; step++)
	{
		double x = step * 0.1003;

		worst = fmax(worst, fabs(bf_exp(x) / exp(x) - 1));
		worst = fmax(worst, fabs(bf_log(exp(x)) - x) / fmax(fabs(x), 1));
	}
	CHECK(worst < 1e-12, "exp and log agree with the C library's to %.1e", worst);
}

static void
test_textbook(void)
{
	BfSize size = bf_textbook_size(1e10, 1e-4);

	CHECK(size.bits == 191701167548.0 && size.hashes == 13, "ten billion keys at 1e-4: 23.96 GB");
	CHECK(fabs(bf_textbook_rate(23, 7, 1) - 8.56e-5) < 1e-7, "m/n = 23 and k = 7 give 8.56e-5");
}

int
main(void)
{
	test_rate_is_a_tight_bound();
	test_size_beside_the_textbook();
	test_every_size_is_valid();
	test_exact_math();
	test_textbook();
	return checks_done();
}
