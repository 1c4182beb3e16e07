/* What the SQL functions for other systems' formats share. */
#ifndef BF_VALUE_FUNCTIONS_EXCHANGE_H
#define BF_VALUE_FUNCTIONS_EXCHANGE_H

#include "nodes/execnodes.h"

/* Lends PostgreSQL's MD5 and SHA to the formats. Called once, when the library loads. */
void bf_install_digester(void);

/* Sets up the function's result as a set of rows, which spills to disk past this much memory. */
ReturnSetInfo *bf_begin_rows(FunctionCallInfo fcinfo, int memory_kb);

#endif
