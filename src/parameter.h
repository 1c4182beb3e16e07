/*
 * Reads a parameter, such as $1, of a running statement. Indexing the list is not enough, because
 * PL/pgSQL supplies its variables only through a callback.
 */
#ifndef BF_PARAMETER_H
#define BF_PARAMETER_H

#include "nodes/params.h"

/* Parameters are numbered from 1. One that was not supplied is NULL and has no type. */
static inline ParamExternData
bf_statement_parameter(ParamListInfo parameters, int number)
{
	ParamExternData workspace;

	if (parameters == NULL || number > parameters->numParams)
		return (ParamExternData){.isnull = true};
	if (parameters->paramFetch != NULL)
		return *parameters->paramFetch(parameters, number, false, &workspace);
	return parameters->params[number - 1];
}

#endif
