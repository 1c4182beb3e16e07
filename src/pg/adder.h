/* Adds keys to an expanded value: allocation, growth, prefetching and the overfull warning. */
#ifndef BF_ADDER_H
#define BF_ADDER_H

#include "core/pipeline.h"
#include "pg/keys.h"
#include "pg/value.h"

/* Adds one key at once. An error leaves the value as it was. */
void bf_value_add(BfValue *value, BfKeyReader *reader, Datum key);

/* For many keys. The value lacks the last few until it is flushed. */
typedef struct BfAdder
{
	BfValue *value;
	BfPipeline pipeline;
} BfAdder;

void bf_adder_init(BfAdder *adder, BfValue *value);
void bf_adder_add(BfAdder *adder, BfKeyReader *reader, Datum key);
void bf_adder_flush(BfAdder *adder);

/* Warns, once in a statement, if the value's rate is clearly past the one asked for. */
void bf_warn_if_overfull(BfValue *value);

__attribute__((noreturn)) void bf_refuse_null_filter(void);

#endif
