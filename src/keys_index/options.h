/* Chooses the key, the rate and the size of a bf_keys index, from its options and its table. */
#ifndef BF_KEYS_INDEX_OPTIONS_H
#define BF_KEYS_INDEX_OPTIONS_H

#include "keys/keys.h"
#include "named/layers/header.h"

#define BF_KEYS_METHOD "bf_keys"

/* Whether the OID is that of the index method bf_keys. */
bool bf_is_keys_method(Oid method);

void bf_define_index_options(void);

/* The index method's amoptions. */
bytea *bf_parse_index_options(Datum options, bool validate);

/* Takes no lock. Returns 1 for anything but a bf_keys index. */
double bf_index_error_rate(Oid index);

/* Returns 0 if the option was left out. */
int64 bf_index_capacity(Relation index);

/* Sets up a reader for the indexed column or expression. Raises if that cannot be a key. */
void bf_index_key_reader(Relation index, BfKeyReader *reader);

/* Describes an empty scaling filter without a key family, in the current memory context. */
BfFilter *bf_index_model(int64 capacity, double error_rate);

/* The index's option, or for a partition, its share of the lowest that applies to it. */
double bf_keys_error_rate(Relation table, Relation index);

/* Returns `capacity`, or with a warning 0 if the disk cannot spare a first layer of that size. */
int64 bf_keys_affordable_capacity(Relation index, int64 capacity, double error_rate);

/* The capacity of an index without that option, whose table has about this many keys. */
int64 bf_keys_default_capacity(double keys);

/*
 * An index is only a header without a key family until its first key comes, so that an empty table
 * costs one page, and a probe of it reads no other. This adds the first layer, unless it is there.
 */
void bf_keys_allocate(BfNamed *named, BfFamily family);

#endif
