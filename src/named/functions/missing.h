/*
 * Decides what it means that no filter has a name.
 *
 * A probe is an error, because a misspelt blacklist would otherwise pass every key. An add creates
 * the filter, as in Redis. That would lose keys if the filter exists but this session cannot see
 * it, so those cases are errors too.
 */
#ifndef BF_NAMED_FUNCTIONS_MISSING_H
#define BF_NAMED_FUNCTIONS_MISSING_H

#include "nodes/primnodes.h"

void bf_define_strict_names_setting(void);

/* Raises if there is reason to think that the filter exists out of this session's sight. */
void bf_check_not_hidden(const RangeVar *name);

/* Raises if bloomfilter.strict_names is on. */
void bf_check_strict_names(const RangeVar *name);

__attribute__((noreturn)) void bf_refuse_missing_name(const RangeVar *name);

#endif
