/* The situations in which an existing filter cannot be used, or would miss keys if it were. */
#ifndef BF_NAMED_TABLE_USABLE_H
#define BF_NAMED_TABLE_USABLE_H

#include "utils/relcache.h"

/* Raises in any of them. */
void bf_check_usable(Relation relation);

/* Whether this session can read the relation's pages at all. */
bool bf_storage_is_reachable(Relation relation);

/* Says at this level that it cannot. */
void bf_report_unreachable(int elevel, const char *name);

/* Raises if policies apply to the current user, who may then not use the filter. */
void bf_check_row_security(Relation relation);

/* The same for the filter of this name, which is an index of the table. */
void bf_check_table_row_security(Oid table, const char *name);

/* Warns, once for each session and filter, that subscribers will not get its keys. */
void bf_warn_if_published(Relation relation);

#endif
