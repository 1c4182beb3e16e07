/*
 * Hashes are spread evenly, so their leading bits put each close to its place, and an insertion
 * sort does the rest in linear time. Chosen keys can have hashes that all begin alike. Those go to
 * PostgreSQL's quicksort, so that they cannot make the time quadratic.
 */
#include "postgres.h"

#include "aggregates/hash_sort.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

/* Up to this many hashes and their copy fit the CPU's cache, and get a bin each. */
#define MAX_CACHED_HASHES 32768
/* More than that are first split by this many bits. */
#define SPLIT_BITS 8
#define MAX_INSERTION_SORT 24

static inline bool
is_before(BfHash a, BfHash b)
{
	return ((unsigned __int128) a.first << 64 | a.second) <
		   ((unsigned __int128) b.first << 64 | b.second);
}

#define ST_SORT quicksort
#define ST_ELEMENT_TYPE BfHash
#define ST_COMPARE(a, b) (is_before(*(b), *(a)) - is_before(*(a), *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* The insertion sort, which also drops repeats. `to` may be `from`. */
static size_t
insert_all(const BfHash *from, size_t count, BfHash *to)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
	{
		BfHash hash = from[i];
		size_t place = kept;

		for (; place > 0 && is_before(hash, to[place - 1]); place--)
			to[place] = to[place - 1];
		if (likely(place == 0 || is_before(to[place - 1], hash)))
		{
			to[place] = hash;
			kept++;
		}
		else
			for (; place < kept; place++)
				to[place] = to[place + 1];
	}
	return kept;
}

/*
 * Copies the hashes into bins, by the `bits` bits that follow the equal ones. Returns where each
 * bin ends, and sets `largest` to the size of the largest.
 */
static uint32 *
distribute(const BfHash *from, size_t count, int equal_bits, int bits, BfHash *to, size_t *largest)
{
	size_t bins = (size_t) 1 << bits;
	uint32 *places = palloc0(bins * sizeof(uint32));
	size_t most = 0;

	for (size_t i = 0; i < count; i++)
		places[from[i].first << equal_bits >> (64 - bits)]++;
	for (size_t bin = 0, start = 0; bin < bins; bin++)
	{
		size_t size = places[bin];

		places[bin] = (uint32) start;
		start += size;
		most = Max(most, size);
	}
	CHECK_FOR_INTERRUPTS();
	for (size_t i = 0; i < count; i++)
		to[places[from[i].first << equal_bits >> (64 - bits)]++] = from[i];
	*largest = most;
	return places;
}

static size_t
sort_in_cache(const BfHash *from, size_t count, int equal_bits, BfHash *to)
{
	int bits = pg_ceil_log2_64(count);
	size_t largest;
	uint32 *ends = distribute(from, count, equal_bits, bits, to, &largest);

	if (largest > MAX_INSERTION_SORT)
		for (size_t bin = 0, start = 0; start < count; start = ends[bin++])
			if (ends[bin] - start > MAX_INSERTION_SORT)
				quicksort(to + start, ends[bin] - start);
	pfree(ends);
	return insert_all(to, count, to);
}

size_t
bf_sort_hashes(BfHash *from, size_t count, int equal_bits, BfHash *to)
{
	if (count <= MAX_INSERTION_SORT)
		return insert_all(from, count, to);
	if (equal_bits + SPLIT_BITS > 64 || count > PG_UINT32_MAX)
	{
		quicksort(from, count);
		return insert_all(from, count, to);
	}
	if (count <= MAX_CACHED_HASHES)
		return sort_in_cache(from, count, equal_bits, to);

	size_t largest;
	uint32 *ends = distribute(from, count, equal_bits, SPLIT_BITS, to, &largest);
	size_t kept = 0;

	for (size_t bin = 0, start = 0; start < count; start = ends[bin++])
	{
		size_t distinct =
			bf_sort_hashes(to + start, ends[bin] - start, equal_bits + SPLIT_BITS, from);

		memcpy(to + kept, from, distinct * sizeof(BfHash));
		kept += distinct;
	}
	pfree(ends);
	return kept;
}

size_t
bf_merge_hashes(const BfHash *a, size_t a_count, const BfHash *b, size_t b_count, BfHash *to)
{
	const BfHash *a_end = a + a_count;
	const BfHash *b_end = b + b_count;
	BfHash *next = to;

	/* The CPU cannot predict which list is next, so this loop does not branch on that. */
	while (a < a_end && b < b_end)
	{
		bool a_waits = is_before(*b, *a);
		bool b_waits = is_before(*a, *b);

		*next++ = *(a_waits ? b : a);
		a += !a_waits;
		b += !b_waits;
	}

	size_t left = a < a_end ? a_end - a : b_end - b;

	memmove(next, a < a_end ? a : b, left * sizeof(BfHash));
	return next - to + left;
}
