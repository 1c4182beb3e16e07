/* Finding a filter by name, with every check that a statement on its table would get. */
#ifndef BF_NAMED_FUNCTIONS_OPEN_H
#define BF_NAMED_FUNCTIONS_OPEN_H

#include "named/table/create.h"
#include "named/functions/name.h"
#include "named/parts.h"
#include "named/table/usable.h"

/* What a filter is opened for decides which lock and which privilege that takes. */
typedef enum BfPurpose
{
	BF_TO_READ,
	BF_TO_ADD,
	BF_TO_RELOAD,
	BF_TO_ALTER,
	BF_TO_CLEAR,
	BF_TO_RESERVE,
	BF_TO_DROP,
} BfPurpose;

void bf_define_strict_names_setting(void);

LOCKMODE bf_lock_mode(BfPurpose purpose);

/*
 * Looks up a relation of any kind, checks the privilege, and takes that lock. For an add, a
 * reservation or a drop, a missing name gives InvalidOid, unless the filter may only be hidden.
 * A bf_keys index can only be read, and then the privilege is its table's, which is locked first.
 */
Oid bf_find_and_lock(const RangeVar *name, BfPurpose purpose);

/* Raises if there is reason to think that a missing filter exists out of this session's sight. */
void bf_check_not_hidden(const RangeVar *name);

/* Raises if the name has a schema that does not exist. */
void bf_check_schema_exists(const RangeVar *name);

/* Finds, locks and opens a named filter's relation, but reads none of it. It may give NULL. */
Relation bf_open_relation(const RangeVar *name, BfPurpose purpose);

/*
 * Opens a filter that is ready, in the current memory context. A missing one is created if there
 * are options, and otherwise gives NULL.
 */
BfNamed *bf_open_named(const text *name, BfPurpose purpose, const BfOptions *options);

/* The same, but a missing filter is an error. */
BfNamed *bf_open_existing(const text *name, BfPurpose purpose);

/*
 * Opens whatever can be read by this name, a bf_keys index included, in the current memory context.
 * The headers are up to date.
 */
BfParts *bf_open_parts(const text *name);

/* Makes an open filter the only part of itself. */
BfParts *bf_single_part(BfNamed *named);

/*
 * Opens a filter for a list or an estimate, which no one filter may fail or hold up. So it gives
 * NULL unless the filter is ready, is not locked, and may be read by the user. `for_monitor` also
 * lets in the members of pg_monitor, and so is only for callers that tell nothing about any one
 * key.
 */
BfParts *bf_try_open(Oid id, bool for_monitor);

/* Closes such a filter and releases its locks, since there may be more than the lock table holds.
 */
void bf_release_parts(BfParts *parts);

/* Closes the relation, but keeps its lock until the transaction ends. */
void bf_close_named(BfNamed *named);

/*
 * Like bf_open_relation(), but if that gives NULL, the name is the caller's to create: others who
 * would create it wait until this transaction has ended.
 */
Relation bf_open_or_reserve_name(RangeVar *name, BfPurpose purpose);

#endif
