/* Decides which conditions a scan may answer ahead of their rows without anybody noticing. */
#ifndef BF_SCAN_CONDITION_H
#define BF_SCAN_CONDITION_H

#include "nodes/pathnodes.h"

typedef struct BfCondition
{
	Expr *filter; /* or its name; one for the whole scan; NULL for a join's test */
	Expr *key;    /* depends on the scanned row alone, and cannot fail */
	bool negated; /* the condition holds for keys that are absent */
	bool is_named;
} BfCondition;

#define BF_ANY_RELATION 0

/* Whether the key depends on the row of that relation alone, and cannot fail. */
bool bf_key_can_be_read_early(Expr *key, Index scanned);

/* Whether the clause tests a key of the scanned relation against a filter. */
bool bf_match_condition(Expr *clause, Index scanned, BfCondition *condition);

/*
 * Whether the statement could tell that bf.exists was answered early. `root` may be of any level.
 *
 * A statement that never waits for another session cannot tell. If it misses that session's add, it
 * is only as if it had run a little faster. But a statement that writes or locks rows may wait, and
 * so may a volatile function. Its later rows must then see what was added in the meantime.
 */
bool bf_statement_may_wait(const PlannerInfo *root);

#endif
