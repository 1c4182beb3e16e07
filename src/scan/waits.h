/*
 * Finds out whether a statement could tell that bf.exists was answered early.
 *
 * If it only reads and computes, it cannot: another session's add might as well have come a moment
 * later. But a volatile function can wait for that session, or change what a name stands for.
 */
#ifndef BF_SCAN_WAITS_H
#define BF_SCAN_WAITS_H

#include "nodes/pathnodes.h"

/* `root` may belong to any level of the statement. */
bool bf_statement_may_wait(const PlannerInfo *root);

#endif
