/* Recognizes the conditions whose answers a scan can work out ahead of their rows. */
#ifndef BF_SCAN_CONDITION_H
#define BF_SCAN_CONDITION_H

#include "nodes/primnodes.h"

typedef struct BfCondition
{
	Expr *filter; /* or its name; has one value for the whole scan */
	Expr *key;    /* depends on the scanned row alone, and cannot fail */
	bool negated; /* the condition holds for keys that are absent */
	bool is_named;
} BfCondition;

/* Whether the function is bf.exists, or its twin for parallel workers. */
bool bf_is_named_probe(Oid function);

/* Whether the clause tests a key of the scanned relation against a filter. */
bool bf_match_condition(Expr *clause, Index scanned, BfCondition *condition);

#endif
