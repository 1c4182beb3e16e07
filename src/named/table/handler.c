/* The table access method's handler, and its callbacks for whole relations. */
#include "postgres.h"

#include "access/multixact.h"
#include "compat.h"
#include "named/layers/files.h"
#include "named/layers/header.h"
#include "named/table/table_am.h"
#include "named/table/vacuum.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

/* TRUNCATE keeps a filter's parameters, for bf.clear. Returns NULL if they cannot be read. */
static const BfHeader *
parameters_to_keep(Relation relation)
{
	BfNamed *named = bf_named_handle(relation);
	BfError error;

	/* TRUNCATE must work on a relation whose first page cannot be read. */
	if (!smgrexists(RelationGetSmgr(relation), MAIN_FORKNUM) ||
		RelationGetNumberOfBlocks(relation) == 0)
		return NULL;
	ReleaseBuffer(
		ReadBufferExtended(relation, MAIN_FORKNUM, BF_HEADER_PAGE, RBM_ZERO_ON_ERROR, NULL));
	bf_header_try_read(named, &error);
	return named->header.filter.layer_count > 0 ? &named->header : NULL;
}

static void
set_new_filelocator(Relation relation, const RelFileLocator *locator, char persistence,
					TransactionId *frozen_xid, MultiXactId *min_multi)
{
	bool is_truncation = !RelFileLocatorEquals(relation->rd_locator, *locator);
	const BfHeader *kept = is_truncation ? parameters_to_keep(relation) : NULL;
	SMgrRelation storage = RelationCreateStorage(*locator, persistence, true);

	/* Pending keys and generations hold transaction IDs, so relfrozenxid must be real. */
	*frozen_xid = RecentXmin;
	*min_multi = GetOldestMultiXactId();

	if (persistence == RELPERSISTENCE_UNLOGGED)
	{
		bf_file_create_fork(storage, INIT_FORKNUM, persistence);
		if (kept != NULL)
			bf_file_write_lost_header(storage, INIT_FORKNUM, kept, true);
		smgrimmedsync(storage, INIT_FORKNUM);
	}
	if (kept != NULL)
		bf_file_write_lost_header(storage, MAIN_FORKNUM, kept,
								  persistence == RELPERSISTENCE_PERMANENT && XLogIsNeeded());
	smgrclose(storage);
}

static void
nontransactional_truncate(Relation relation)
{
	const BfHeader *kept = parameters_to_keep(relation);

	RelationTruncate(relation, 0);
	if (kept != NULL)
		bf_file_write_lost_header(RelationGetSmgr(relation), MAIN_FORKNUM, kept,
								  RelationNeedsWAL(relation));
	/* No call may go on with the header that it remembers. */
	CacheInvalidateRelcache(relation);
}

/* This serves ALTER TABLE … SET TABLESPACE. */
static void
copy_data(Relation relation, const RelFileLocator *locator)
{
	char persistence = relation->rd_rel->relpersistence;

	FlushRelationBuffers(relation);
	RelationCreateStorage(*locator, persistence, true);

	SMgrRelation storage = smgropen(*locator, relation->rd_backend);

	for (ForkNumber fork = MAIN_FORKNUM; fork <= MAX_FORKNUM; fork++)
	{
		if (!smgrexists(RelationGetSmgr(relation), fork))
			continue;
		if (fork != MAIN_FORKNUM)
			bf_file_create_fork(storage, fork, persistence);
		RelationCopyStorage(RelationGetSmgr(relation), storage, fork, persistence);
	}
	RelationDropStorage(relation);
	smgrclose(storage);
}

static void
copy_for_cluster(Relation old, Relation new, Relation index, bool use_sort,
				 BF_CLUSTER_HORIZON_PARAMETERS, TransactionId *xid_cutoff,
				 MultiXactId *multi_cutoff, double *rows, double *vacuumed, double *recently_dead)
{
	bf_rewrite_filter(old, new, oldest_xmin);
	*rows = RelationGetNumberOfBlocks(new);
}

/*
 * PostgreSQL asks this at the end of every CREATE TABLE and ALTER TABLE, so here the method learns
 * of each shape that a table is given. It refuses those that a dump could not bring back.
 */
static bool
needs_toast_table(Relation relation)
{
	bf_check_columns(relation);
	if (relation->rd_rel->relchecks > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("named filter \"%s\" cannot have a check constraint",
					   RelationGetRelationName(relation)),
				errdetail("Adds would not obey it, and the filter could then not be restored."),
				errhint("Put the constraint on the table that the keys come from."));
	return false;
}

static void
estimate_size(Relation relation, int32 *widths, BlockNumber *pages, double *rows,
			  double *all_visible)
{
	*pages = RelationGetNumberOfBlocks(relation);
	*rows = *pages;
	*all_visible = 0;
}

PG_FUNCTION_INFO_V1(bf_named_handler);

Datum
bf_named_handler(PG_FUNCTION_ARGS)
{
	bf_table_routine = (TableAmRoutine){
		.type = T_TableAmRoutine,
		.relation_set_new_filelocator = set_new_filelocator,
		.relation_nontransactional_truncate = nontransactional_truncate,
		.relation_copy_data = copy_data,
		.relation_copy_for_cluster = copy_for_cluster,
		.relation_vacuum = bf_vacuum_filter,
		.relation_size = table_block_relation_size,
		.relation_needs_toast_table = needs_toast_table,
		.relation_estimate_size = estimate_size,
	};
	bf_set_row_callbacks(&bf_table_routine);
	PG_RETURN_POINTER(&bf_table_routine);
}
