/*
 * What exchange.c shares with import_parquet.c. A Parquet file holds many filters, where every
 * other input is one filter.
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

/* Sets up the function's result as a set of rows, which spills to disk past this much memory. */
ReturnSetInfo *bf_begin_rows(FunctionCallInfo fcinfo, int memory_kb);

#endif
