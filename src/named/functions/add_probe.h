/* The parts of bf.exists and bf.mexists that the look-ahead scan uses too. */
#ifndef BF_NAMED_FUNCTIONS_ADD_PROBE_H
#define BF_NAMED_FUNCTIONS_ADD_PROBE_H

#include "named/parts.h"
#include "keys/keys.h"

extern PGDLLEXPORT Datum bf_named_exists(PG_FUNCTION_ARGS);

/* Brings the filter up to date, and makes the reader produce keys for it. */
void bf_key_reader_set_parts(BfKeyReader *reader, const BfParts *parts);

/* Tests keys that came from a reader which bf_key_reader_set_parts() has prepared. */
void bf_test_parts(const BfParts *parts, const BfHash *hashes, int count, bool *found);

#endif
