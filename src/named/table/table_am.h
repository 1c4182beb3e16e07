/*
 * What makes a table a named filter: our access method, and three columns. Being a table gives a
 * filter its storage, privileges, transactional creation and pg_dump, with no code of ours.
 */
#ifndef BF_NAMED_TABLE_TABLE_AM_H
#define BF_NAMED_TABLE_TABLE_AM_H

#include "access/tableam.h"

#define BF_ACCESS_METHOD "bloomfilter"

enum BfColumn
{
	BF_COLUMN_PAGE,
	BF_COLUMN_FINGERPRINT,
	BF_COLUMN_DATA,
	BF_COLUMN_COUNT
};

/* handler.c fills this in. Its address tells our tables from all others. */
extern TableAmRoutine bf_table_routine;

bool bf_is_filter(Relation relation);

/* Raises unless the table has a filter's columns, and no others. */
void bf_check_columns(Relation relation);

/* Releases before 2.0 let a filter gain columns, and such a filter must still be dumped. */
bool bf_can_give_rows(Relation relation);

/* Returns those columns, as ColumnDef nodes. */
List *bf_column_definitions(void);

void bf_set_row_callbacks(TableAmRoutine *routine);

#endif
