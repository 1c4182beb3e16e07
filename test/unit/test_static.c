/* Static filters: pinned bytes, the rate, the size, chosen keys, and what the validator refuses. */
#include <inttypes.h>
#include <math.h>

#include "core/cpu.h"
#include "core/layout/ribbon.h"
#include "core/pipeline.h"
#include "core/stats.h"
#include "filters.h"
#include "formats/format.h"
#include "static_filters.h"

#define MAX_KEYS 100000

static BfHash hashes[MAX_KEYS];
static uint64_t random_state = 17;

static BfHash
random_hash(void)
{
	uint64_t first = next_random(&random_state);

	return (BfHash){first, next_random(&random_state)};
}

static BfFilter
filter_of_numbers(size_t count, double rate)
{
	for (size_t i = 0; i < count; i++)
		hashes[i] = number_key(&(BfFilter){.kind = &bf_static_kind}, i).hash;
	return static_filter_of(hashes, count, rate);
}

static bool
holds(const BfFilter *filter, BfHash hash)
{
	return bf_filter_test(filter, &(BfKey){.hash = hash});
}

static size_t
count_lost(const BfFilter *filter)
{
	size_t lost = 0;

	for (size_t i = 0; i < filter->capacity; i++)
		lost += !holds(filter, hashes[i]);
	return lost;
}

/* Whether the fraction of absent keys that pass is the filter's own figure, within five deviations.
 */
static bool
has_its_rate(const BfFilter *filter, int absent)
{
	double rate = bf_filter_stats(filter).current_error_rate;
	int found = 0;

	for (int i = 0; i < absent; i++)
		found += holds(filter, random_hash());
	return rate <= filter->error_rate && fabs(found - rate * absent) <= 5 * sqrt(rate * absent) + 1;
}

/* If one of these changes, new filters no longer equal stored ones, or those of other machines. */
static void
test_pinned(size_t count, double rate, uint64_t expected)
{
	BfFilter filter = filter_of_numbers(count, rate);
	BfFilter in_pieces = static_filter_of_sorted(hashes, count, rate, 7);

	CHECK(digest(&filter) == expected && digest(&in_pieces) == expected,
		  "n=%zu p=%g has checksum %016" PRIx64, count, rate, digest(&filter));
	free_filter(&filter);
	free_filter(&in_pieces);
}

/* Hands out copies of exactly the size asked for, and counts them. */
typedef struct Slices
{
	BfSource source;
	uint8_t *slice;
	int reads;
} Slices;

static const uint8_t *
read_slice(BfSource *source, const BfLayer *layer, uint64_t offset, size_t size)
{
	Slices *slices = (Slices *) source;

	if (offset + size > layer->bits / 8)
		abort();
	free(slices->slice);
	slices->slice = zeroed(size);
	slices->reads++;
	return memcpy(slices->slice, layer->data + offset, size);
}

/* One key, a slice and the pipeline must give the same answers, for members and absent keys. */
static void
test_ways_to_probe(void)
{
	size_t faults = 0;

	for (int columns = 1; columns <= BF_MAX_COLUMNS; columns++)
	{
		BfFilter filter = filter_of_numbers(1100, ldexp(1.5, -columns));
		BfPipeline pipeline = {.work = BF_TEST_ABSENT};
		BfOutcome outcome;
		Slices slices = {.source.read = read_slice};
		uint32_t drains = 0;
		uint32_t next_drain = 0;

		faults += count_lost(&filter);
		for (uint32_t i = 0; i < 2 * filter.capacity; i++)
		{
			BfHash hash = i % 2 == 0 ? hashes[i / 2] : random_hash();

			faults += bf_filter_test_source(&filter, &(BfKey){.hash = hash}, &slices.source) !=
					  holds(&filter, hash);
			if (bf_pipeline_test(&pipeline, &filter, hash, holds(&filter, hash), &outcome))
				faults += outcome.found != outcome.tag;

			/* This drains it when it holds 1, 2, 3 and more keys. */
			while (i == next_drain && bf_pipeline_drain(&pipeline, &filter, &outcome))
				faults += outcome.found != outcome.tag;
			if (i == next_drain)
				next_drain += ++drains;
		}
		faults += slices.source.is_damaged || slices.reads != 4 * (int) filter.capacity;
		free(slices.slice);
		free_filter(&filter);
	}
	CHECK(faults == 0, "every way to probe agrees, with 1 to %d columns", BF_MAX_COLUMNS);
}

/* No rate test could notice a kernel that skips one of the higher columns. */
static void
test_every_column_counts(void)
{
	size_t unnoticed = 0;

	for (uint32_t columns = 1; columns < BF_MAX_COLUMNS; columns++)
	{
		BfFilter filter = filter_of_numbers(200, ldexp(1, -(int) columns));
		BfEquation equation = bf_equation(hashes[0], bf_slot_count(filter.layers));
		uint8_t *tile = filter.layers->data +
						bf_tile_offset(filter.layers, equation.start / BF_TILE_SLOTS, columns);
		uint16_t bit = (uint16_t) (1U << equation.start % BF_TILE_SLOTS);

		for (size_t column = 0; column < columns; column++)
		{
			uint8_t *word = tile + column * BF_TILE_WORD_SIZE;

			bf_store16(word, bf_load16(word) ^ bit);
			unnoticed += holds(&filter, hashes[0]);
			bf_store16(word, bf_load16(word) ^ bit);
		}
		free_filter(&filter);
	}
	CHECK(unnoticed == 0, "a probe compares every column");
}

static void
test_rates(void)
{
	static const size_t counts[] = {1, 2, 63, 64, 65, 1024, 1025, 20000};
	static const double rates[] = {0.99, 0.5, 0.3, 0.01, 0.001};

	for (size_t i = 0; i < sizeof(counts) / sizeof(counts[0]); i++)
	{
		size_t faults = 0;

		for (size_t j = 0; j < sizeof(rates) / sizeof(rates[0]); j++)
		{
			BfFilter filter = filter_of_numbers(counts[i], rates[j]);

			faults += count_lost(&filter) + !has_its_rate(&filter, 100000);
			faults += bf_filter_stats(&filter).cardinality != (double) counts[i];
			free_filter(&filter);
		}
		CHECK(faults == 0, "n=%zu loses no key and keeps every rate", counts[i]);
	}
}

/* The last rate lies where mixing two widths wastes the most. */
static void
test_sizes(void)
{
	static const double rates[] = {0.5, 0.01, 1e-4, 1e-9, 1.34e-9};

	for (size_t i = 0; i < sizeof(rates) / sizeof(rates[0]); i++)
	{
		BfFilter filter = filter_of_numbers(MAX_KEYS, rates[i]);
		double excess = (double) bf_full_size(&filter) * 8 / MAX_KEYS + log2(rates[i]);

		CHECK(excess <= 0.25, "p=%g takes %.3f bits a key above the limit", rates[i], excess);
		free_filter(&filter);
	}
}

/* Anyone can work out keys with these hashes, because MurmurHash3 can be run backward. */
static BfHash
chosen_hash(int pattern, uint64_t i)
{
	switch (pattern)
	{
		case 0:
			return (BfHash){0, i};
		case 1:
			return (BfHash){i, 0};
		case 2:
			return (BfHash){UINT64_MAX - i, UINT64_MAX - i};
		case 3:
			return (BfHash){i << 48, i << 48};
		case 4:
			return (BfHash){i / 128, i << 57};
		case 5:
			return (BfHash){(i % 32) << 59, (i / 32) << 50};
		default:
			return (BfHash){random_hash().first >> 8, random_hash().second};
	}
}

static void
test_chosen_keys(void)
{
	for (int pattern = 0; pattern <= 6; pattern++)
	{
		size_t faults = 0;

		for (size_t count = 2; count <= 20000; count *= 10)
		{
			for (size_t i = 0; i < count; i++)
				hashes[i] = chosen_hash(pattern, i);

			BfFilter coarse = static_filter_of(hashes, count, 0.01);
			BfFilter fine = static_filter_of(hashes, count, BF_MIN_ERROR_RATE);

			faults += count_lost(&coarse) + count_lost(&fine) + !has_its_rate(&coarse, 20000);
			faults += bf_slot_count(fine.layers) > count + count / 4 + BF_RIBBON_WIDTH;
			free_filter(&coarse);
			free_filter(&fine);
		}
		CHECK(faults == 0, "hashes of pattern %d make a small filter that keeps its rate", pattern);
	}
}

/* These keys come in pairs, each of which has the same equation at one of the sizes to be tried. */
static void
test_keys_that_collide(void)
{
	size_t count = 1000;

	for (size_t i = 0; i < count; i += 2)
	{
		uint64_t seed = (count + i / 2) * BF_RIBBON_MULTIPLIER;

		hashes[i] = (BfHash){seed, 0};
		hashes[i + 1] = (BfHash){seed, 1};
	}
	cancel_checks = 0;

	BfFilter filter = static_filter_of(hashes, count, 0.001);

	CHECK(count_lost(&filter) == 0 && bf_slot_count(filter.layers) >= count + count / 2 &&
			  bf_slot_count(filter.layers) < 2 * count && cancel_checks > 1,
		  "keys that defeat 500 sizes are solved at the next, and the tries can be cancelled");
	free_filter(&filter);
}

/* Changes a number in a valid filter, corrects the checksum, and expects a refusal. */
static void
test_forged(const BfFilter *filter, size_t offset, uint32_t added, const char *message)
{
	BfBytes bytes = serialize(filter);
	uint8_t *data = (uint8_t *) bytes.data;
	size_t body_size = bytes.size - BF_CHECKSUM_SIZE;
	BfLayer layer;
	BfFilter decoded = {.layers = &layer};
	BfError error = {0};
	bool was_valid = bf_decode(bytes, bf_kind_by_id, &decoded, &error);

	bf_store32(data + offset, bf_load32(data + offset) + added);
	bf_store64(data + body_size, bf_checksum((BfBytes){data, body_size}));
	CHECK(was_valid && !bf_decode(bytes, bf_kind_by_id, &decoded, &error) &&
			  strstr(error.message, message) != NULL,
		  "adding %" PRIu32 " at byte %zu: %s", added, offset, error.message);
	free(data);
}

static void
test_validator(void)
{
	/* This has four buckets, of which two are wide. */
	BfFilter filter = filter_of_numbers(4000, 0.75 / 256);
	size_t table = bf_header_size(1);

	test_forged(&filter, 2, 1, "no compact form");
	test_forged(&filter, 4, 1, "cannot be empty");
	test_forged(&filter, 8, 1, "do not match");
	test_forged(&filter, 12, 1, "out of range");
	test_forged(&filter, 20, 1 << 20, "do not match");
	test_forged(&filter, 24, 1, "reserved");
	test_forged(&filter, 28, 1, "reserved");
	test_forged(&filter, 32, 1, "reserved");
	test_forged(&filter, 40, 8, "table and tiles");
	test_forged(&filter, 56, 1, "do not match");
	test_forged(&filter, 72, 1, "do not match");
	test_forged(&filter, 76, 1, "do not match");
	test_forged(&filter, 80, 1, "table and tiles");
	test_forged(&filter, 80, 8, "offsets of bucket 1");
	test_forged(&filter, 84, 1U << 31, "table and tiles");
	test_forged(&filter, table, 1, "offsets of bucket 0");
	test_forged(&filter, table + 4, -990, "offsets of bucket 0");
	test_forged(&filter, table + 4, 1U << 31, "offsets of bucket 0");
	test_forged(&filter, table + 8, 1, "offsets of bucket 1");
	test_forged(&filter, table + 12, -2000, "offsets of bucket 2");
	test_forged(&filter, table + 16, 16, "offsets of bucket 3");
	free_filter(&filter);
}

/* A table that was damaged on disk never passed the validator. */
static void
test_damaged_table(void)
{
	BfFilter filter = filter_of_numbers(4000, 0.001);
	size_t unnoticed = 0;

	for (int round = 0; round < 200; round++)
	{
		for (uint64_t bucket = 0; bucket <= bf_bucket_count(filter.layers); bucket++)
			bf_store32(filter.layers->data + bucket * BF_OFFSET_SIZE,
					   (uint32_t) next_random(&random_state) >> round % 20);

		BfError error;

		unnoticed += bf_check_cells(&filter, &error);
		for (size_t i = 0; i < filter.capacity; i += 100)
		{
			Slices slices = {.source.read = read_slice};

			/* A sanitizer watches these two for reads outside the array. */
			(void) holds(&filter, hashes[i]);
			(void) bf_filter_test_source(&filter, &(BfKey){.hash = hashes[i]}, &slices.source);
			unnoticed += i == 0 && !slices.source.is_damaged;
			free(slices.slice);
		}
	}
	CHECK(unnoticed == 0, "a damaged table is noticed, whole and by slices");
	free_filter(&filter);
}

static void
test_size_limit(void)
{
	BfLayer layer;
	BfFilter filter = {.layers = &layer};
	BfStaticBuilder builder;
	BfError error;

	bf_static_init(&filter, 320000000, 1e-4);
	CHECK(!bf_static_begin(&builder, &filter, (BfBuildHost){0}, &error) &&
			  error.code == BF_PAST_LIMIT,
		  "too many keys are refused before any memory is taken");
}

int
main(void)
{
	for (int vectors = 0; vectors <= 1; vectors++)
	{
		bf_choose_kernels(vectors);
		test_pinned(1, 0.5, UINT64_C(0x4f24ed4d4da5f09b));
		test_pinned(1000, 0.01, UINT64_C(0x57310d32d3092bfc));
		test_pinned(30000, 1e-4, UINT64_C(0x42a5fa30c555b65c));
		test_pinned(5000, 1e-18, UINT64_C(0x201605997f10686a));
		test_ways_to_probe();
		test_every_column_counts();
		test_damaged_table();
	}
	test_rates();
	test_sizes();
	test_chosen_keys();
	test_keys_that_collide();
	test_validator();
	test_size_limit();
	return checks_done();
}
