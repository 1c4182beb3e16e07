#include "postgres.h"

#include "named/table/table_am.h"

#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"

static const struct
{
	const char *name;
	Oid type;
} columns[BF_COLUMN_COUNT] = {
	[BF_COLUMN_PAGE] = {"page", INT8OID},
	[BF_COLUMN_FINGERPRINT] = {"fingerprint", INT8OID},
	[BF_COLUMN_DATA] = {"data", BYTEAOID},
};

TableAmRoutine bf_table_routine;

bool
bf_is_filter(Relation relation)
{
	return relation->rd_tableam == &bf_table_routine &&
		   relation->rd_rel->relkind == RELKIND_RELATION;
}

/* Counts the columns that come after a filter's, or gives -1 if the table lacks one of those. */
static int
count_extra_columns(TupleDesc shape)
{
	int extra = 0;

	for (int i = 0; i < shape->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(shape, i);

		if (i >= BF_COLUMN_COUNT)
			extra += !column->attisdropped;
		else if (column->atttypid != columns[i].type || column->attgenerated)
			return -1;
	}
	return shape->natts >= BF_COLUMN_COUNT ? extra : -1;
}

bool
bf_can_give_rows(Relation relation)
{
	return count_extra_columns(RelationGetDescr(relation)) >= 0;
}

void
bf_check_columns(Relation relation)
{
	if (count_extra_columns(RelationGetDescr(relation)) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("\"%s\" does not have the columns of a named filter",
					   RelationGetRelationName(relation)),
				errdetail("A table that uses the access method bloomfilter has exactly these: page "
						  "bigint, fingerprint bigint and data bytea."),
				errhint("Make a filter with bf.create, and keep other columns in another table."));
}

List *
bf_column_definitions(void)
{
	List *definitions = NIL;

	for (int i = 0; i < BF_COLUMN_COUNT; i++)
		definitions =
			lappend(definitions, makeColumnDef(columns[i].name, columns[i].type, -1, InvalidOid));
	return definitions;
}
