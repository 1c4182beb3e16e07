/* Measures full filters. Prints: keys, capacity, rate, probes, false positives, members lost. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/cpu.h"
#include "numbered_filters.h"

#define URL_PREFIX "https://www.example.com/a/rather/long/path/item?id="
#define URL_SIZE 64
#define ABSENT UINT64_C(1000000000000)
/* Probe until this many false positives are due, over many filters if they are small. */
#define EXPECTED_FALSE_POSITIVES 100
#define MIN_PROBES 1000000
#define KEYS_IN_SMALL_FILTERS 100000

static BfHash
hash_url(uint64_t number)
{
	uint8_t url[URL_SIZE] = URL_PREFIX;

	for (size_t at = URL_SIZE; at-- > sizeof(URL_PREFIX) - 1; number /= 10)
		url[at] = (uint8_t) ('0' + number % 10);
	return bf_native_hash((BfBytes){url, URL_SIZE});
}

/* Each makes a full filter of the keys from `first` on. */
typedef BfFilter (*Make)(HashNumber hash, uint64_t first, uint64_t capacity, double rate);

static void
measure(Make make, const char *name, HashNumber hash, uint64_t capacity, double rate)
{
	uint64_t filters = (KEYS_IN_SMALL_FILTERS + capacity - 1) / capacity;
	uint64_t probes_each = (MIN_PROBES + (uint64_t) (EXPECTED_FALSE_POSITIVES / rate)) / filters;
	uint64_t checked = capacity < MIN_PROBES ? capacity : MIN_PROBES;
	uint64_t false_positives = 0;
	uint64_t lost = 0;

	for (uint64_t i = 0; i < filters; i++)
	{
		BfFilter filter = make(hash, i * capacity, capacity, rate);

		lost += checked - count_numbers_found(&filter, hash, i * capacity, checked);
		false_positives +=
			count_numbers_found(&filter, hash, ABSENT + i * probes_each, probes_each);
		free(filter.layers->data);
		free(filter.layers);
	}
	printf("%s %" PRIu64 " %g %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", name, capacity, rate,
		   filters * probes_each, false_positives, lost);
}

/* The argument is "fixed" or "static". */
int
main(int argc, char **argv)
{
	static const double rates[] = {0.5, 1e-2, 1e-4, 1e-6};
	Make make = argc > 1 && strcmp(argv[1], "static") == 0 ? make_static : make_fixed;

	bf_choose_kernels(true);
	for (size_t i = 0; i < sizeof(rates) / sizeof(rates[0]); i++)
		for (uint64_t capacity = 1; capacity <= 100000000; capacity *= 100)
		{
			measure(make, "URLs", hash_url, capacity, rates[i]);
			measure(make, "integers", hash_integer, capacity, rates[i]);
		}
	return 0;
}
