/* The situations in which an existing filter cannot be used, or would miss keys if it were. */
#ifndef BF_NAMED_TABLE_USABLE_H
#define BF_NAMED_TABLE_USABLE_H

#include "utils/relcache.h"

/* Raises in any of them, except for row-level security. */
void bf_check_usable(Relation relation);

/* Whether this session can read the relation's pages at all. */
bool bf_storage_is_reachable(Relation relation);

/* Says at this level that it cannot. */
void bf_report_unreachable(int elevel, const char *name);

/* Raises if the table's policies apply to the current user. The filter is that table, or its index.
 */
void bf_check_row_security(Oid table, const char *name);

/* Warns, once for each session and filter, that subscribers will not get its keys. */
void bf_warn_if_published(Relation relation);

/*
 * Citus would make a filter lose keys in two ways: by running a call on a worker that lacks the
 * filter, and by moving the filter's rows away from the pages that calls use. Recognizing those
 * needs neither its library nor its headers.
 */

/* Whether Citus opened this session to run a query from another node. */
bool bf_is_citus_worker(void);

/* Whether Citus has made the relation a distributed, reference or managed local table. */
bool bf_is_citus_table(Relation relation);

/* Raises if it has. */
void bf_check_not_citus_table(Relation relation);

/* Raises if Citus distributes the schema, which is then no place for a new filter. */
void bf_check_not_citus_schema(Oid schema);

#endif
