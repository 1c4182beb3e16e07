/* The type's ANALYZE function. It adds one slot of its own to PostgreSQL's usual statistics. */
#include "postgres.h"

#include <math.h>

#include "commands/vacuum.h"
#include "core/bit_list.h"
#include "core/stats.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "value/functions/planner_support.h"
#include "value/value.h"

/* From the range that pg_statistic.h leaves for private use. */
#define SLOT_KIND 14271
#define SLOT_NUMBERS ((int) (sizeof(BfColumnStats) / sizeof(float4)))

/* Reading a filter may take long, so we look at only a part of ANALYZE's sample. */
#define MAX_FILTERS 300
#define MAX_BYTES (32.0 * 1024 * 1024)
/* Only filters with equal parameters can be compared. We look this far back for a partner. */
#define MAX_PARTNERS 16
/* The union of fuller filters may have every bit set, and then says nothing of its keys. */
#define MAX_FILL 0.7

typedef struct Standard
{
	AnalyzeAttrComputeStatsFunc compute;
	void *extra_data;
} Standard;

typedef struct Sample
{
	const BfFilter *filters[MAX_FILTERS];
	double keys[MAX_FILTERS]; /* 0 if the filter cannot be compared */
	int count;
	double bytes;
	double error_rates;

	/* Of the share of one filter's keys that are in another. */
	int pairs;
	double shares;
	double squared_shares;
} Sample;

/* Compares the newest filter with an earlier one. The keys in both are |a| + |b| - |a or b|. */
static void
compare_with_partner(Sample *sample, int newest)
{
	const BfFilter *filter = sample->filters[newest];
	BfError error;

	for (int i = newest - 1; i >= Max(newest - MAX_PARTNERS, 0); i--)
	{
		if (sample->keys[i] == 0 ||
			!bf_check_mergeable(filter, sample->filters[i], BF_UNION, &error))
			continue;

		MemoryContext scratch = bf_value_context(CurrentMemoryContext);
		BfValue *united = bf_value_copy(filter, scratch);

		bf_value_combine(united, sample->filters[i], BF_UNION);

		double both = sample->keys[newest] + sample->keys[i];
		double share = (both - bf_filter_stats(bf_value_settle(united)).cardinality) / (both / 2);

		MemoryContextDelete(scratch);
		sample->pairs++;
		sample->shares += share;
		sample->squared_shares += share * share;
		return;
	}
}

static void
add_to_sample(Sample *sample, Datum value)
{
	const BfFilter *filter = bf_detoast_filter(value);
	BfStats stats = bf_filter_stats(filter);
	int place = sample->count++;

	CHECK_FOR_INTERRUPTS();
	sample->filters[place] = filter;
	sample->bytes += (double) bf_cells_size(filter);
	sample->error_rates += stats.current_error_rate;

	/* Lists of other kinds would be unpacked to be united, and their arrays may be huge. */
	bool is_quick_to_unite = filter->form != BF_FORM_LIST || bf_kind_has(filter, BF_GIVES_KEY_BITS);

	if (stats.cardinality > 0 && stats.fill <= MAX_FILL && bf_kind_has(filter, BF_CAN_COMBINE) &&
		is_quick_to_unite)
	{
		sample->keys[place] = stats.cardinality;
		compare_with_partner(sample, place);
	}
}

/* One pair's estimate is noisy, so we believe the mean only if it stands well clear of zero. */
static double
shared_keys(const Sample *sample)
{
	if (sample->pairs < 2)
		return 0;

	double mean = sample->shares / sample->pairs;
	double variance = Max(sample->squared_shares / sample->pairs - mean * mean, 0);

	return mean > 3 * sqrt(variance / (sample->pairs - 1)) ? Min(mean, 1) : 0;
}

static void
compute_stats(VacAttrStats *stats, AnalyzeAttrFetchFunc fetch, int rows, double total_rows)
{
	const Standard *standard = stats->extra_data;
	Sample *sample = palloc0(sizeof(Sample));
	int filters = 0;
	int out_of_line = 0;
	int slot = 0;

	stats->extra_data = standard->extra_data;
	standard->compute(stats, fetch, rows, total_rows);
	stats->extra_data = (void *) standard;

	for (int row = 0; row < rows; row++)
	{
		bool is_null;
		Datum value = fetch(stats, row, &is_null);

		if (is_null)
			continue;
		filters++;
		out_of_line += VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value));

		/* Both allowances are spread evenly over the rows, which are in the table's order. */
		double progress = (row + 1.0) / rows;

		if (sample->count < MAX_FILTERS * progress && sample->bytes < MAX_BYTES * progress)
			add_to_sample(sample, value);
	}

	while (slot < STATISTIC_NUM_SLOTS && stats->stakind[slot] != 0)
		slot++;
	if (sample->count == 0 || slot == STATISTIC_NUM_SLOTS)
		return;

	BfColumnStats *result = MemoryContextAlloc(stats->anl_context, sizeof(BfColumnStats));

	*result = (BfColumnStats){.error_rate = sample->error_rates / sample->count,
							  .shared_keys = shared_keys(sample),
							  .out_of_line = (double) out_of_line / filters};
	stats->stakind[slot] = SLOT_KIND;
	stats->stanumbers[slot] = (float4 *) result;
	stats->numnumbers[slot] = SLOT_NUMBERS;
}

PG_FUNCTION_INFO_V1(bf_analyze);
Datum
bf_analyze(PG_FUNCTION_ARGS)
{
	VacAttrStats *stats = (VacAttrStats *) PG_GETARG_POINTER(0);
	Standard *standard = palloc(sizeof(Standard));

	if (!std_typanalyze(stats))
		PG_RETURN_BOOL(false);
	*standard = (Standard){stats->compute_stats, stats->extra_data};
	stats->compute_stats = compute_stats;
	stats->extra_data = standard;
	PG_RETURN_BOOL(true);
}

bool
bf_column_stats(HeapTuple statistics, BfColumnStats *stats)
{
	AttStatsSlot slot;

	if (!HeapTupleIsValid(statistics) ||
		!get_attstatsslot(&slot, statistics, SLOT_KIND, InvalidOid, ATTSTATSSLOT_NUMBERS))
		return false;

	bool is_ours = slot.nnumbers == SLOT_NUMBERS;

	if (is_ours)
		memcpy(stats, slot.numbers, sizeof(BfColumnStats));
	free_attstatsslot(&slot);
	return is_ours;
}
