/* Lets the input functions enforce a type modifier, as in bloomfilter(100000, 0.001, text). */
#ifndef BF_VALUE_FUNCTIONS_MODIFIER_H
#define BF_VALUE_FUNCTIONS_MODIFIER_H

#include "fmgr.h"

/*
 * Applies the modifier that the input or receive function was called with, if any, to the value
 * that it has read. COPY never calls a cast, so this is its only check. It uses fn_extra.
 */
Datum bf_input_as_declared(FunctionCallInfo fcinfo, Datum value);

#endif
