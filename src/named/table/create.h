/*
 * Creates, empties and drops a named filter's table. We run PostgreSQL's own code for CREATE TABLE,
 * TRUNCATE and DROP TABLE, so that privileges, triggers and transactions work as usual, and so that
 * no name ever becomes SQL text.
 */
#ifndef BF_NAMED_TABLE_CREATE_H
#define BF_NAMED_TABLE_CREATE_H

#include "named/layers/header.h"
#include "nodes/primnodes.h"

typedef struct BfOptions
{
	int64 capacity;
	double error_rate;
	int32 expansion;
	bool nonscaling;
	bool unlogged;
	BfTraits traits;
} BfOptions;

/* For a filter that an add creates. The sizes are Redis's defaults. */
extern const BfOptions bf_default_options;

/* Describes the first layer of a filter with these options. Raises if they are not valid. */
BfFilter bf_filter_for(const BfOptions *options);

/* The header that a filter would have without its keys, whatever its status. */
BfHeader *bf_emptied_header(Relation relation);

/* The caller has reserved the name. The result is open, and in the current memory context. */
BfNamed *bf_create_filter(const RangeVar *name, const BfOptions *options);

/* Does the same with the layers and the key family of a native filter, but none of its keys. */
BfNamed *bf_create_filter_like(const RangeVar *name, const BfFilter *model, BfTraits traits,
							   bool unlogged);

/* Both take a relation that was opened for the purpose, and close it. */
void bf_clear_filter(Relation relation);
void bf_drop_filter(Relation relation);

#endif
