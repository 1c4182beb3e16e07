/*
 * Recognizes the two ways in which Citus would make a named filter lose keys: by running a call on
 * a worker that lacks the filter, and by moving the filter's rows away from the pages that calls
 * use. None of this needs Citus's library or headers.
 */
#ifndef BF_NAMED_TABLE_CITUS_H
#define BF_NAMED_TABLE_CITUS_H

#include "utils/relcache.h"

/* Whether Citus opened this session to run a query from another node. */
bool bf_is_citus_worker(void);

/* Whether Citus has made the relation a distributed, reference or managed local table. */
bool bf_is_citus_table(Relation relation);

/* Raises if it has. */
void bf_check_not_citus_table(Relation relation);

/* Raises if Citus distributes the schema, which is then no place for a new filter. */
void bf_check_not_citus_schema(Oid schema);

#endif
