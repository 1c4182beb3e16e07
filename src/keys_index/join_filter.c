#include "postgres.h"

#include "keys_index/join_filter.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "compat.h"
#include "core/kinds/native.h"
#include "executor/executor.h"
#include "keys_index/insert.h"
#include "keys_index/open.h"
#include "keys_index/partitioned.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

/*
 * If the planner was wrong and nearly every row matches, probing is wasted. So when a trial of this
 * many single probes rules out fewer than a sixteenth, we let the rows of fifteen trials pass
 * unasked.
 */
#define TRIAL_PROBES 1024
#define TRIAL_MIN_ABSENT (TRIAL_PROBES / 16)
#define PAUSE_ROWS (15 * TRIAL_PROBES)

struct BfJoinFilter
{
	PlanState *node;
	List *indexes;
	Expr *key;
	ExprState *key_state;
	BfKeyReader reader;

	bool has_tried_to_open;
	BfParts *parts;

	int probes_in_trial;
	int absent_in_trial;
	int rows_to_pause;
};

/* Appends an index of an unpartitioned table to `all`. Returns false if it cannot answer. */
static bool
open_one(BfParts *all, Oid index, BfFamily family)
{
	Oid table = bf_table_of_keys_index(index);
	BfParts one;
	BfError error;

	/* A prepared statement holds no lock on the index, which may be gone once we have one. */
	if (!OidIsValid(table) || ReindexIsProcessingIndex(index) ||
		!ConditionalLockRelationOid(table, AccessShareLock) ||
		!ConditionalLockRelationOid(index, AccessShareLock) ||
		bf_table_of_keys_index(index) != table)
		return false;
	if (bf_open_index(index, get_rel_name(index), DEBUG1, &one) != BF_INDEX_OPENED)
	{
		bf_close_parts(&one);
		return false;
	}

	BfNamed *named = one.each[0].named;

	all->each[all->count++] = one.each[0];
	return bf_header_try_read(named, &error) && named->header.status == BF_STATUS_READY &&
		   (named->header.filter.family == family || named->header.filter.family == BF_FAMILY_NONE);
}

BfParts *
bf_open_join_indexes(List *indexes, const BfKeyReader *reader)
{
	BfParts *parts = palloc(sizeof(BfParts));
	ListCell *cell;

	/* With that setting VACUUM removes rows that we could see, and only a lookup would notice. */
	if (BF_HAS_OLD_SNAPSHOT_THRESHOLD)
		return NULL;

	/*
	 * A standby's locks do not hold up the primary's REINDEX CONCURRENTLY, after which the old
	 * index gets no more keys. So we must learn whether it was still valid when our snapshot was
	 * taken.
	 */
	AcceptInvalidationMessages();
	*parts = (BfParts){.is_index = true, .each = palloc(list_length(indexes) * sizeof(BfPart))};
	foreach (cell, indexes)
	{
		if (!open_one(parts, lfirst_oid(cell), reader->family))
		{
			bf_close_parts(parts);
			return NULL;
		}
	}
	return parts;
}

BfJoinFilter *
bf_join_filter_begin(PlanState *node, List *indexes, Expr *key, int flags)
{
	BfJoinFilter *filter = palloc(sizeof(BfJoinFilter));

	*filter = (BfJoinFilter){
		.node = node, .indexes = indexes, .key = key, .key_state = ExecInitExpr(key, node)};
	bf_key_reader_init_expression(&filter->reader, key);

	/* The query sees its transaction's earlier rows, and workers could not add their keys. */
	if (!(flags & EXEC_FLAG_EXPLAIN_ONLY))
		bf_flush_deferred_keys();
	return filter;
}

void
bf_join_filter_end(BfJoinFilter *filter)
{
	if (filter->parts != NULL)
		bf_close_parts(filter->parts);
}

/*
 * A serializable transaction must leave a predicate lock even where it finds no row, which only the
 * real lookup does. And when a row is tested again after a concurrent update, the query reads
 * versions that are newer than its snapshot.
 */
static bool
may_skip_lookups(const EState *executor)
{
	return !IsolationIsSerializable() && executor->es_epq_active == NULL &&
		   executor->es_snapshot->snapshot_type == SNAPSHOT_MVCC;
}

const BfParts *
bf_join_filter_parts(BfJoinFilter *filter)
{
	if (likely(filter->has_tried_to_open) || !may_skip_lookups(filter->node->state))
		return filter->parts;

	MemoryContext caller = MemoryContextSwitchTo(filter->node->state->es_query_cxt);

	filter->has_tried_to_open = true;
	filter->parts = bf_open_join_indexes(filter->indexes, &filter->reader);
	if (filter->parts != NULL)
		bf_count_index_use(filter->parts);
	MemoryContextSwitchTo(caller);
	return filter->parts;
}

static void
note_answer(BfJoinFilter *filter, bool found)
{
	filter->absent_in_trial += !found;
	if (++filter->probes_in_trial < TRIAL_PROBES)
		return;
	if (filter->absent_in_trial < TRIAL_MIN_ABSENT)
		filter->rows_to_pause = PAUSE_ROWS;
	filter->probes_in_trial = filter->absent_in_trial = 0;
}

bool
bf_join_filter_may_match(BfJoinFilter *filter)
{
	const BfParts *parts = bf_join_filter_parts(filter);
	ExprContext *context = filter->node->ps_ExprContext;
	bool is_null;

	if (parts == NULL)
		return true;
	if (filter->rows_to_pause > 0)
	{
		filter->rows_to_pause--;
		return true;
	}

	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	Datum key = ExecEvalExpr(filter->key_state, context, &is_null);
	bool found = !is_null && bf_partitioned_test_one(
								 parts, bf_native_hash(bf_read_key_to_add(&filter->reader, key)));

	MemoryContextSwitchTo(caller);
	note_answer(filter, found);
	return found;
}

void
bf_join_filter_explain(const BfJoinFilter *filter, List *ancestors, ExplainState *explain)
{
	const NodeInstrumentation *counts = filter->node->instrument;
	List *scope = set_deparse_context_plan(explain->deparse_cxt, filter->node->plan, ancestors);
	List *names = NIL;
	ListCell *cell;

	foreach (cell, filter->indexes)
	{
		char *name = get_rel_name(lfirst_oid(cell));

		names = lappend(names, name != NULL ? name : "(dropped)");
	}
	ExplainPropertyList("Bloom Index", names, explain);
	ExplainPropertyText("Bloom Key", deparse_expression((Node *) filter->key, scope, true, false),
						explain);

	/* A lookup has one loop for each row, so an average over the loops would say little. */
	if (explain->analyze && counts != NULL)
		ExplainPropertyFloat("Rows Ruled Out", NULL, counts->nfiltered2, 0, explain);
}
