#include "postgres.h"

#include "named/table/create.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "compat.h"
#include "core/kinds/native.h"
#include "miscadmin.h"
#include "named/table/usable.h"
#include "named/layers/files.h"
#include "named/layers/growth.h"
#include "named/table/table_am.h"
#include "nodes/makefuncs.h"
#include "report.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

const BfOptions bf_default_options = {
	.capacity = 100, .error_rate = 0.01, .expansion = 2, .traits.transactional = true};

static void
run_command(void *statement, const char *description)
{
	PlannedStmt *planned = makeNode(PlannedStmt);

	planned->commandType = CMD_UTILITY;
	planned->utilityStmt = statement;
	planned->stmt_location = -1;
	ProcessUtility(planned, description, false, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver,
				   NULL);
	CommandCounterIncrement();
}

static RangeVar *
qualified_name(Oid schema, const char *name)
{
	return makeRangeVar(get_namespace_name(schema), pstrdup(name), -1);
}

/* Opens a table that was just made or emptied. Triggers may have done anything to it since. */
static BfNamed *
open_new_storage(const RangeVar *name)
{
	Relation relation = relation_openrv(name, AccessExclusiveLock);
	BfNamed *named = bf_named_handle(relation);

	bf_check_not_citus_table(relation);
	if (bf_is_filter(relation) && RelationGetNumberOfBlocks(relation) <= 1 &&
		(relation->rd_createSubid != InvalidSubTransactionId ||
		 relation->rd_newRelfilelocatorSubid != InvalidSubTransactionId))
		return named;
	ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
			errmsg("a trigger has changed filter \"%s\"", name->relname));
}

static void
check_filter_fits(const RangeVar *table, BfHeader *header)
{
	BfError error;

	if (!bf_header_derive(header, &error))
		bf_raise(&error);
	bf_check_free_space(GetDefaultTablespace(table->relpersistence, false), table->relname,
						bf_page_count(header));
}

BfNamed *
bf_create_filter_like(const RangeVar *name, const BfFilter *model, BfTraits traits, bool unlogged)
{
	BfHeader header = {
		.status = BF_STATUS_READY, .traits = traits, .filter = *model, .ages[0].period = BF_NEVER};
	Oid schema = RangeVarGetCreationNamespace(name);
	RangeVar *table = qualified_name(schema, name->relname);
	CreateStmt *create = makeNode(CreateStmt);

	bf_check_not_citus_schema(schema);
	if (unlogged)
		table->relpersistence = RELPERSISTENCE_UNLOGGED;
	RangeVarAdjustRelationPersistence(table, schema);
	check_filter_fits(table, &header);

	create->relation = copyObject(table);
	create->tableElts = bf_column_definitions();
	create->accessMethod = BF_ACCESS_METHOD;
	run_command(create, "bf.reserve");

	BfNamed *named = open_new_storage(table);

	bf_header_adopt(named, &header);
	bf_header_install(named);
	bf_warn_if_published(named->relation);
	return named;
}

BfFilter
bf_filter_for(const BfOptions *options)
{
	BfRequest request = {options->capacity, options->error_rate, options->expansion,
						 BF_MAX_NAMED_SIZE};
	BfFilter filter = {.layers = palloc(sizeof(BfLayer))};
	BfError error;

	if (!(options->nonscaling ? bf_fixed_init : bf_scalable_init)(&filter, &request, &error))
		bf_raise(&error);
	if (bf_ttl_of(&options->traits) > 0 && !bf_expiring_layer(&filter, 0, filter.layers, &error))
		bf_raise(&error);
	return filter;
}

BfNamed *
bf_create_filter(const RangeVar *name, const BfOptions *options)
{
	BfFilter filter = bf_filter_for(options);

	return bf_create_filter_like(name, &filter, options->traits, options->unlogged);
}

BfHeader *
bf_emptied_header(Relation relation)
{
	BfNamed *old = bf_named_handle(relation);

	bf_header_read(old);
	if (old->header.filter.layer_count == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("filter \"%s\" has no header, so its parameters are not known",
					   RelationGetRelationName(relation)),
				errhint("Drop it and call bf.create."));
	bf_header_forget_keys(&old->header);
	old->header.status = BF_STATUS_READY;
	return &old->header;
}

/*
 * TRUNCATE, but without the WAL record for logical decoding. A subscriber that lacks the filter
 * would fail on that record for ever, and so stop applying every other table's changes too.
 * Opening the filter has made those of TRUNCATE's checks that are not here.
 */
static void
truncate_unpublished(Relation relation)
{
	PreventCommandIfParallelMode("bf.clear");
	InvokeObjectTruncateHook(RelationGetRelid(relation));
	CheckTableNotInUse(relation, "TRUNCATE");
	ExecuteTruncateGuts(list_make1(relation), list_make1_oid(RelationGetRelid(relation)), NIL,
						DROP_RESTRICT, false, false);
	CommandCounterIncrement();
}

void
bf_clear_filter(Relation relation)
{
	RangeVar *table =
		qualified_name(RelationGetNamespace(relation), RelationGetRelationName(relation));
	const BfHeader *emptied = bf_emptied_header(relation);

	truncate_unpublished(relation);
	relation_close(relation, NoLock);

	BfNamed *named = open_new_storage(table);

	bf_header_adopt(named, emptied);
	bf_header_install(named);
	relation_close(named->relation, NoLock);
}

void
bf_drop_filter(Relation relation)
{
	DropStmt *drop = makeNode(DropStmt);

	drop->removeType = OBJECT_TABLE;
	drop->objects =
		list_make1(list_make2(makeString(get_namespace_name(RelationGetNamespace(relation))),
							  makeString(pstrdup(RelationGetRelationName(relation)))));
	relation_close(relation, NoLock);
	run_command(drop, "bf.drop");
}
