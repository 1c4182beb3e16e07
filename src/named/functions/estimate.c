/*
 * The filter's count gives only an upper limit: a blacklist of a billion URLs could match every row
 * of a log, or none. So we also probe it with the sample of the column that ANALYZE has kept.
 */
#include "postgres.h"

#include "named/functions/estimate.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_statistic.h"
#include "named/calls/calls.h"
#include "named/functions/add_probe.h"
#include "named/functions/listing.h"
#include "named/storage/block.h"
#include "pg/functions/planner_support.h"
#include "pg/keys/families.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include <math.h>

/* Each probe may read a page. This is how many values ANALYZE keeps by default. */
#define MAX_PROBES 101

/* A column's statistics, and a reader that is aimed at the filter. */
typedef struct Sampler
{
	const BfParts *parts;
	VariableStatData column;
	BfKeyReader reader;
} Sampler;

/* Returns false where reading a key could raise an error, which planning must not. */
static bool
aim_sampler(Sampler *sampler)
{
	const BfParts *parts = sampler->parts;
	BfFamily family =
		parts->model != NULL ? parts->model->family : parts->each[0].named->layout.filter.family;
	Oid type = sampler->column.atttype;
	BfReadKey unused;

	if (!HeapTupleIsValid(sampler->column.statsTuple) || !sampler->column.acl_ok ||
		family == BF_FAMILY_NONE || bf_find_family(getBaseType(type), &unused) != family)
		return false;
	bf_key_reader_init(&sampler->reader, type, DEFAULT_COLLATION_OID);
	bf_aim_at_parts(&sampler->reader, parts);
	return sampler->reader.never_fails;
}

/* Probes evenly spaced values from the first `count`, and returns how many. */
static int
probe_values(Sampler *sampler, const Datum *values, int count, bool *found)
{
	BfHash hashes[MAX_PROBES];
	int probes = Min(count, MAX_PROBES);

	for (int i = 0; i < probes; i++)
		hashes[i] =
			bf_native_hash(bf_read_key_to_add(&sampler->reader, values[i * count / probes]));
	if (probes > 0)
		bf_test_parts(sampler->parts, hashes, probes, found);
	return probes;
}

/* The histogram's bounds are a fair sample of the rows that do not have a common value. */
static Selectivity
share_of_other_rows(Sampler *sampler, Selectivity limit)
{
	AttStatsSlot histogram;
	bool found[MAX_PROBES];
	int hits = 0;

	get_attstatsslot(&histogram, sampler->column.statsTuple, STATISTIC_KIND_HISTOGRAM, InvalidOid,
					 ATTSTATSSLOT_VALUES);

	int probes = probe_values(sampler, histogram.values, histogram.nvalues, found);

	free_attstatsslot(&histogram);
	for (int i = 0; i < probes; i++)
		hits += found[i];

	/* The limit is the finer estimate, unless chance cannot explain the difference. */
	if (limit * probes <= hits + 2 * sqrt(hits) + 3)
		return Min(limit, (probes + 0.5) / (probes + 1));
	return (hits + 0.5) / (probes + 1);
}

static Selectivity
share_by_sample(Sampler *sampler, Selectivity limit)
{
	HeapTuple statistics = sampler->column.statsTuple;
	Selectivity other_rows = 1 - ((Form_pg_statistic) GETSTRUCT(statistics))->stanullfrac;
	Selectivity share = 0;
	AttStatsSlot common;
	bool found[MAX_PROBES];

	get_attstatsslot(&common, statistics, STATISTIC_KIND_MCV, InvalidOid,
					 ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS);

	int probes = probe_values(sampler, common.values, Min(common.nvalues, MAX_PROBES), found);

	for (int i = 0; i < probes; i++)
	{
		share += found[i] ? common.numbers[i] : 0;
		other_rows -= common.numbers[i];
	}
	free_attstatsslot(&common);
	return Min(share + Max(other_rows, 0) * share_of_other_rows(sampler, limit), 1);
}

static BfStats
stats_of(const BfParts *parts)
{
	BfStats whole = {0};

	for (int i = 0; i < parts->count; i++)
	{
		BfStats part = bf_named_estimate(parts->each[i].named);

		whole.cardinality += part.cardinality;
		whole.current_error_rate = Min(whole.current_error_rate + part.current_error_rate, 1);
	}
	return whole;
}

Selectivity
bf_share_of_rows_found(PlannerInfo *root, Oid filter, Node *key, int relation)
{
	BfParts *parts = bf_try_open(filter, false);

	if (parts == NULL)
		return BF_DEFAULT_SELECTIVITY;

	BfStats stats = stats_of(parts);
	Selectivity limit = bf_share_of_keys_found(root, &stats, key, relation);
	Sampler sampler = {.parts = parts};

	examine_variable(root, key, relation, &sampler.column);

	/* Without a sample, half is a guess that is not far wrong for either the call or its NOT. */
	Selectivity share = aim_sampler(&sampler) ? share_by_sample(&sampler, limit) : Min(limit, 0.5);

	ReleaseVariableStats(sampler.column);
	bf_release(parts);
	return share;
}
