/*
 * The filter's count gives only an upper limit: a blacklist of a billion URLs could match every row
 * of a log, or none. So we also probe it with the sample of the column that ANALYZE has kept.
 */
#include "postgres.h"

#include "named/functions/planner.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "named/filter.h"
#include "named/functions/add_probe.h"
#include "named/functions/open.h"
#include "named/layers/block.h"
#include "pages/page.h"
#include "optimizer/optimizer.h"
#include "value/functions/planner_support.h"
#include "keys/families.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include <math.h>

/* This is how many values ANALYZE keeps by default. */
#define MAX_PROBES 101
/* Planning must cost far less than the query, so it reads at most one page for this many rows. */
#define ROWS_PER_PAGE_READ 20
/* If that allows fewer reads than this, it does not look at the filter at all. */
#define MIN_PAGE_READS 5

/* What it takes to probe the filter with values from a column's statistics. */
typedef struct Sampler
{
	const BfParts *parts;
	VariableStatData column;
	BfKeyReader reader;
	int most_probes;
} Sampler;

/* The filter that was looked at last. The planner asks again for each partition of a table. */
static struct
{
	Oid filter;
	Oid user;
	TimestampTz statement;
	uint64 epoch;
	bool is_readable;
	int part_count;
	BfStats stats;
} last;

/* Returns false where reading a key could raise an error, which planning must not. */
static bool
aim_sampler(Sampler *sampler)
{
	const BfParts *parts = sampler->parts;
	BfFamily family =
		parts->model != NULL ? parts->model->family : parts->each[0].named->header.filter.family;
	Oid type = sampler->column.atttype;
	BfReadKey unused;

	if (!HeapTupleIsValid(sampler->column.statsTuple) || !sampler->column.acl_ok ||
		family == BF_FAMILY_NONE ||
		!bf_families_match(bf_find_family(getBaseType(type), &unused), family))
		return false;
	bf_key_reader_init(&sampler->reader, type, DEFAULT_COLLATION_OID);
	bf_key_reader_set_parts(&sampler->reader, parts);
	return sampler->reader.never_fails;
}

/* Probes evenly spaced values from the first `count`, and returns how many. */
static int
probe_values(Sampler *sampler, const Datum *values, int count, bool *found)
{
	BfHash hashes[MAX_PROBES];
	int probes = Min(count, sampler->most_probes);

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

	/*
	 * `limit` is the share if all of the filter's keys are in the column. That is more exact than a
	 * small sample, so we use it unless the hits are over two standard deviations too few for it.
	 */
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

	int probes =
		probe_values(sampler, common.values, Min(common.nvalues, sampler->most_probes), found);

	for (int i = 0; i < probes; i++)
	{
		share += found[i] ? common.numbers[i] : 0;
		other_rows -= common.numbers[i];
	}
	free_attstatsslot(&common);
	return Min(share + Max(other_rows, 0) * share_of_other_rows(sampler, limit), 1);
}

/* Fills in `last`. Returns false if the filter cannot be read. */
static bool
look_at(Oid filter)
{
	if (last.filter == filter && last.user == GetUserId() && last.epoch == bf_epoch &&
		last.statement == GetCurrentStatementStartTimestamp())
		return last.is_readable;

	BfParts *parts = bf_try_open(filter, false);

	last.filter = InvalidOid;
	last.is_readable = parts != NULL;
	last.part_count = parts != NULL ? parts->count : 0;
	last.stats = (BfStats){0};
	for (int i = 0; i < last.part_count; i++)
	{
		BfStats part = bf_named_estimate(parts->each[i].named);

		last.stats.cardinality += part.cardinality;
		last.stats.current_error_rate =
			Min(last.stats.current_error_rate + part.current_error_rate, 1);
	}
	if (parts != NULL)
		bf_release_parts(parts);
	last.filter = filter;
	last.user = GetUserId();
	last.epoch = bf_epoch;
	last.statement = GetCurrentStatementStartTimestamp();
	return last.is_readable;
}

/* How many rows the table's other conditions leave. Volatile ones are skipped, and so is ours. */
static double
rows_to_probe(PlannerInfo *root, const RelOptInfo *table)
{
	List *others = NIL;
	ListCell *cell;

	foreach (cell, table->baserestrictinfo)
		if (!contain_volatile_functions(lfirst(cell)))
			others = lappend(others, lfirst(cell));
	return table->tuples * clauselist_selectivity(root, others, 0, JOIN_INNER, NULL);
}

static Selectivity
share_of_column(PlannerInfo *root, Sampler *sampler, Oid filter, Node *key, int relation)
{
	const RelOptInfo *table = sampler->column.rel;
	double page_reads = table != NULL && IS_SIMPLE_REL(table)
							? rows_to_probe(root, table) / ROWS_PER_PAGE_READ
							: MAX_PROBES;

	if (page_reads < MIN_PAGE_READS || !look_at(filter))
		return BF_DEFAULT_SELECTIVITY;

	BfStats stats = last.stats;

	sampler->most_probes = (int) Min(page_reads / Max(last.part_count, 1), MAX_PROBES);

	Selectivity limit = bf_share_of_keys_found(root, &stats, key, relation);
	/* Without a sample, half is a guess that is not far wrong for either the call or its NOT. */
	Selectivity share = Min(limit, 0.5);
	BfParts *parts = sampler->most_probes >= MIN_PAGE_READS ? bf_try_open(filter, false) : NULL;

	if (parts == NULL)
		return share;
	sampler->parts = parts;
	if (aim_sampler(sampler))
		share = share_by_sample(sampler, limit);
	bf_release_parts(parts);
	return share;
}

Selectivity
bf_share_of_rows_found(PlannerInfo *root, Oid filter, Node *key, int relation)
{
	Sampler sampler = {0};

	examine_variable(root, key, relation, &sampler.column);

	Selectivity share = share_of_column(root, &sampler, filter, key, relation);

	ReleaseVariableStats(sampler.column);
	return share;
}
