/*
 * The helpers that exchange.c, exchange_redis.c and import_parquet.c share. A Redis dump is a list
 * of chunks and a Parquet file holds many filters, where every other input is one filter's bytes.
 */
#ifndef BF_VALUE_FUNCTIONS_EXCHANGE_H
#define BF_VALUE_FUNCTIONS_EXCHANGE_H

#include "formats/format.h"
#include "nodes/execnodes.h"

/* Lends PostgreSQL's MD5 and SHA to the formats. Called once, when the library loads. */
void bf_install_digester(void);

/*
 * Allocates a filter with room for as many layers as an import can have, and sets its key family.
 */
BfFilter bf_filter_to_import(Oid key_type);

/* Raises for a native filter, which no other system can read. */
const BfFormat *bf_format_to_export(const BfFilter *filter);

/* Allocates a bytea with this many bytes of data, which are not initialized. */
bytea *bf_allocate_bytea(size_t size);

/* Sets up the function's result as a set of rows, which spills to disk past this much memory. */
ReturnSetInfo *bf_begin_rows(FunctionCallInfo fcinfo, int memory_kb);

#endif
