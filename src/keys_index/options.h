/* What the definition of a bf_keys index says about its filter: the key, the rate and the size. */
#ifndef BF_KEYS_INDEX_OPTIONS_H
#define BF_KEYS_INDEX_OPTIONS_H

#include "keys/keys.h"
#include "utils/relcache.h"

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

#endif
