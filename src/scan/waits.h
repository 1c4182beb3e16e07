/*
 * Finds out whether a statement could tell that bf.exists was answered early.
 *
 * A statement that never waits for another session cannot tell. If it misses that session's add, it
 * is only as if it had run a little faster. But a statement that writes or locks rows may wait, and
 * so may a volatile function. Its later rows must then see what was added in the meantime.
 */
#ifndef BF_SCAN_WAITS_H
#define BF_SCAN_WAITS_H

#include "nodes/pathnodes.h"

/* `root` may belong to any level of the statement. */
bool bf_statement_may_wait(const PlannerInfo *root);

#endif
