/*
 * Raises, catches and spaces out errors and warnings. The core is also built without a server, so
 * it cannot raise errors itself. It fills in a BfError, which becomes a PostgreSQL error here.
 */
#ifndef BF_REPORT_H
#define BF_REPORT_H

#include "datatype/timestamp.h"
#include "formats/format.h"
#include "nodes/nodes.h"

/* Raises with the SQLSTATE that the error's code stands for. */
__attribute__((noreturn)) void bf_raise(const BfError *error);

/*
 * Reports bad input to an input function. From PostgreSQL 16 on, the caller may have asked for a
 * soft error, and then this returns. Otherwise it raises.
 */
void bf_report_input_error(Node *context, int sqlstate, const BfError *error);

int bf_sqlstate(const BfError *error);

/*
 * Runs the work in a subtransaction. If it fails, that releases its locks and pins, and this
 * returns the error in place of raising it. A cancellation or a conflict with recovery is still
 * raised.
 */
ErrorData *bf_attempt(void (*work)(void *), void *argument);

/*
 * Returns true the first time that it is called in each client statement, so that a warning is not
 * repeated for every row. `last` points to a static variable of the caller.
 */
bool bf_first_in_statement(TimestampTz *last);

#endif
