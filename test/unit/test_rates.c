/* Measured false-positive rates, key counts and the overfull limit. All are seeded by their keys.
 */
#include <inttypes.h>
#include <math.h>

#include "core/cpu.h"
#include "core/stats.h"
#include "filters.h"

#define ABSENT (UINT64_C(1) << 40)

static bool
within_rate(uint64_t false_positives, double probes, double rate)
{
	return (double) false_positives <= probes * rate + 4 * sqrt(probes * rate);
}

static void
test_full_filters(int64_t capacity, double rate, int filters, uint64_t probes_each)
{
	uint64_t false_positives = 0;
	int faults = 0;

	for (int i = 0; i < filters; i++)
	{
		BfFilter filter = new_filter(bf_fixed_init, capacity, rate);

		add_numbers(&filter, i * capacity, capacity);
		faults += count_found(&filter, i * capacity, capacity) != (uint64_t) capacity;
		faults += bf_filter_headroom(&filter) < 0;
		false_positives += count_found(&filter, ABSENT + i * probes_each, probes_each);
		free_filter(&filter);
	}
	CHECK(faults == 0 && within_rate(false_positives, filters * (double) probes_each, rate),
		  "n=%" PRId64 " p=%g: all found, none overfull, rate %.3g", capacity, rate,
		  (double) false_positives / filters / (double) probes_each);
}

static void
test_growth(int64_t capacity, double rate, uint64_t keys)
{
	BfFilter filter = new_filter(bf_scalable_init, capacity, rate);
	uint64_t probes = 100000;

	add_numbers(&filter, 0, capacity);
	add_numbers(&filter, 0, capacity);
	CHECK(filter.layer_count == 1, "adding a key again uses no capacity");
	add_numbers(&filter, 0, keys);

	uint64_t false_positives = count_found(&filter, ABSENT, probes);
	BfStats stats = bf_filter_stats(&filter);
	double measured = (double) false_positives / (double) probes;

	CHECK(count_found(&filter, 0, keys) == keys &&
			  within_rate(false_positives, (double) probes, rate),
		  "grown from %" PRId64 " to %" PRIu64 " keys at %g: all found, rate %.3g", capacity, keys,
		  rate, measured);
	CHECK(fabs(stats.cardinality / (double) keys - 1) < 0.02, "its cardinality is %.0f",
		  stats.cardinality);
	free_filter(&filter);
}

static void
test_estimates(Init init, double rate)
{
	BfFilter filter = new_filter(init, 400000, rate);
	double worst = 0;

	for (uint64_t keys = 100000; keys <= 400000; keys += 100000)
	{
		add_numbers(&filter, keys - 100000, 100000);
		worst = fmax(worst, fabs(bf_filter_stats(&filter).cardinality / (double) keys - 1));
	}

	double claimed = bf_filter_stats(&filter).current_error_rate;
	double measured = (double) count_found(&filter, ABSENT, 400000) / 400000;

	CHECK(worst < 0.01, "%s at %g: the cardinality is within %.4f", filter.kind->name, rate, worst);
	CHECK(fabs(claimed / measured - 1) < 0.1, "its current rate is %.3g, and measures %.3g",
		  claimed, measured);
	free_filter(&filter);
}

static void
test_overfull(int64_t capacity, double rate)
{
	BfFilter filter = new_filter(bf_fixed_init, capacity, rate);

	add_numbers(&filter, 0, 4 * capacity);
	CHECK(bf_filter_headroom(&filter) < 0, "n=%" PRId64 " p=%g is overfull at 4n", capacity, rate);
	free_filter(&filter);
}

int
main(void)
{
	bf_choose_kernels(true);
	test_full_filters(1, 0.99, 100, 100);
	test_full_filters(1, 0.01, 1000, 100);
	test_full_filters(10, 1e-4, 2000, 1000);
	test_full_filters(100, 0.01, 1000, 500);
	test_full_filters(100, 0.3, 2000, 100);
	test_full_filters(1000, 0.001, 200, 5000);
	test_full_filters(3400, 1e-4, 50, 40000); /* just past one block */
	test_full_filters(100000, 0.5, 2, 100000);
	test_full_filters(200000, 1e-4, 1, 2000000);

	test_growth(100, 0.01, 50000);
	test_growth(10, 0.001, 100000);
	test_growth(100, 0.5, 100000);

	test_estimates(bf_fixed_init, 0.01);
	test_estimates(bf_fixed_init, 0.3);
	test_estimates(bf_counting_init, 0.01);
	test_estimates(bf_scalable_init, 0.1);

	test_overfull(100, 0.01);
	test_overfull(1000, 0.5);
	test_overfull(1000, 1e-9);
	return checks_done();
}
