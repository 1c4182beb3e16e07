/*
 * Estimates how many rows of a join pass its filter, by probing with a few rows of the table.
 *
 * PostgreSQL's own estimate assumes that the smaller side's keys all match, which is far from true
 * of a blacklist. The values that ANALYZE keeps would do better, but they may be old, and there are
 * none for an expression. A nested loop that meets fifty times the expected rows cannot turn back,
 * so we read the rows as they are now.
 */
#include "postgres.h"

#include "keys_index/planner/planner.h"

#include "access/table.h"
#include "access/tableam.h"
#include "common/hashfn.h"
#include "core/kinds/native.h"
#include "executor/executor.h"
#include "keys_index/insert.h"
#include "keys_index/join_filter.h"
#include "keys_index/partitioned.h"
#include "lib/ilist.h"
#include "parser/parsetree.h"
#include "scan/condition.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include <math.h>

#define SAMPLE_PAGES 32
#define ROWS_PER_PAGE 4
#define SAMPLE_ROWS (SAMPLE_PAGES * ROWS_PER_PAGE)

/*
 * Without a sample we assume that a few rows are ruled out. That puts a gate on a nested loop which
 * is about the best plan anyway, and where the gate cannot do much harm.
 */
#define UNKNOWN_PASSING 0.7

typedef struct Sample
{
	BfKeyReader reader;
	double table_rows; /* before any condition */
	int rows;
	int keys; /* the rows whose key is not NULL */
	BfHash hashes[SAMPLE_ROWS];
} Sample;

/* The planner asks again for each order in which it could join the tables. */
typedef struct Estimate
{
	dlist_node link;
	MemoryContextCallback on_planner_end;
	const PlannerInfo *root;
	BfJoinTest test; /* whose `passing` is for the whole table */
	double table_rows;
} Estimate;

static dlist_head estimates = DLIST_STATIC_INIT(estimates);

/* A number in [0, 1) that looks random, so that no pattern in the rows fools us, yet never varies.
 */
static double
scatter(uint32 seed)
{
	return murmurhash32(seed + 1) / (PG_UINT32_MAX + 1.0);
}

/* `position` is the page's place in the table, from 0 to 1. */
static void
sample_page(Sample *sample, Relation table, const BfLeaf *leaf, ExprState *key,
			ExprContext *context, double position, uint32 seed)
{
	BlockNumber pages = RelationGetNumberOfBlocks(table);
	double rows_per_page =
		Min(ceil(leaf->table->tuples / leaf->table->pages), MaxHeapTuplesPerPage);

	for (int i = 0; i < ROWS_PER_PAGE && pages > 0; i++)
	{
		double row = (i + scatter(seed * ROWS_PER_PAGE + i)) / ROWS_PER_PAGE * rows_per_page;
		ItemPointerData address;
		bool is_null;

		ItemPointerSet(&address, Min((BlockNumber) (position * pages), pages - 1),
					   FirstOffsetNumber + (OffsetNumber) row);
		if (!table_tuple_fetch_row_version(table, &address, GetActiveSnapshot(),
										   context->ecxt_scantuple))
			continue;

		Datum value = ExecEvalExpr(key, context, &is_null);

		sample->rows++;
		if (!is_null)
			sample->hashes[sample->keys++] =
				bf_native_hash(bf_read_key_to_add(&sample->reader, value));
	}
}

/* Lays the leaves end to end, cuts them into equal stretches, and reads one page of each stretch.
 */
static void
take_sample(Sample *sample, PlannerInfo *root, List *leaves)
{
	double all_pages = 0;
	double first_page = 0;
	int stretch = 0;
	ListCell *cell;

	foreach (cell, leaves)
	{
		const BfLeaf *leaf = lfirst(cell);

		/* The sampled rows may be ones that the query would never compute the key for. */
		if (!bf_key_can_be_read_early(leaf->key, leaf->table->relid))
			return;
		all_pages += leaf->table->pages;
		sample->table_rows += leaf->table->tuples;
	}
	foreach (cell, leaves)
	{
		const BfLeaf *leaf = lfirst(cell);
		Relation table = table_open(planner_rt_fetch(leaf->table->relid, root)->relid, NoLock);
		ExprContext *context = CreateStandaloneExprContext();
		ExprState *key = ExecInitExpr(leaf->key, NULL);

		context->ecxt_scantuple = table_slot_create(table, NULL);
		for (; stretch < SAMPLE_PAGES; stretch++)
		{
			double page =
				(stretch + scatter(SAMPLE_ROWS + stretch)) / SAMPLE_PAGES * all_pages - first_page;

			if (page >= leaf->table->pages)
				break;
			sample_page(sample, table, leaf, key, context, page / leaf->table->pages, stretch);
		}
		first_page += leaf->table->pages;
		ExecDropSingleTupleTableSlot(context->ecxt_scantuple);
		FreeExprContext(context, true);
		table_close(table, NoLock);
	}
}

static Selectivity
passing_in_sample(const Sample *sample, const BfParts *parts)
{
	bool found[SAMPLE_ROWS];
	int hits = 0;

	if (sample->rows < SAMPLE_PAGES / 2)
		return UNKNOWN_PASSING;
	if (sample->keys > 0)
		bf_partitioned_test(parts, sample->hashes, sample->keys, found);
	for (int i = 0; i < sample->keys; i++)
		hits += found[i];

	/* Guessing too low costs far more than guessing too high, so we add two standard deviations. */
	Selectivity passing = (hits + 2 * sqrt(hits) + 1) / sample->rows;

	return passing <= BF_MAX_PASSING ? passing : 1;
}

static Selectivity
estimate_anew(PlannerInfo *root, RelOptInfo *source, const BfJoinTest *test, double *table_rows)
{
	Sample sample = {0};

	bf_key_reader_init_expression(&sample.reader, test->key);
	bf_flush_deferred_keys();

	BfParts *parts = bf_open_join_indexes(test->indexes, &sample.reader);

	if (parts == NULL)
		return 1;
	if (source != NULL && ActiveSnapshotSet())
		take_sample(&sample, root, bf_leaves_of(root, source, test->key));

	Selectivity passing = passing_in_sample(&sample, parts);

	*table_rows = sample.table_rows;
	bf_close_parts(parts);
	return passing;
}

static void
forget_estimate(void *estimate)
{
	dlist_delete(&((Estimate *) estimate)->link);
}

static const Estimate *
estimate_for_table(PlannerInfo *root, RelOptInfo *source, const BfJoinTest *test)
{
	double table_rows = 0;
	dlist_iter at;

	dlist_foreach (at, &estimates)
	{
		const Estimate *known = dlist_container(Estimate, link, at.cur);

		if (known->root == root && equal(known->test.key, test->key) &&
			equal(known->test.indexes, test->indexes))
			return known;
	}

	Selectivity passing = estimate_anew(root, source, test, &table_rows);

	/* The genetic optimizer tries each order in a memory context that it then deletes. */
	MemoryContext caller = MemoryContextSwitchTo(root->planner_cxt);
	Estimate *estimate = palloc(sizeof(Estimate));

	*estimate = (Estimate){.on_planner_end = {.func = forget_estimate, .arg = estimate},
						   .root = root,
						   .table_rows = table_rows,
						   .test = {copyObjectImpl(test->key), list_copy(test->indexes), passing}};
	dlist_push_head(&estimates, &estimate->link);
	MemoryContextRegisterResetCallback(root->planner_cxt, &estimate->on_planner_end);
	MemoryContextSwitchTo(caller);
	return estimate;
}

/*
 * The query's other conditions may keep just those rows that match, as WHERE is_flagged would. So
 * we assume that they do, up to the share at which the filter is used only where it can do no harm.
 */
Selectivity
bf_estimate_passing(PlannerInfo *root, RelOptInfo *source, double rows, const BfJoinTest *test)
{
	const Estimate *whole = estimate_for_table(root, source, test);

	return Max(whole->test.passing,
			   Min(whole->test.passing * whole->table_rows / rows, UNKNOWN_PASSING));
}
