/*
 * The SQL constructors of native filters. An empty filter is only a header, whatever its capacity,
 * so a plan that holds one as a constant stays small.
 */
#include "postgres.h"

#include "keys/keys.h"
#include "value/value.h"

PG_FUNCTION_INFO_V1(bf_create);
Datum
bf_create(PG_FUNCTION_ARGS)
{
	return bf_flat_datum(bf_new_filter(bf_fixed_init, PG_GETARG_INT64(0), PG_GETARG_FLOAT8(1), 0));
}

PG_FUNCTION_INFO_V1(bf_create_with_key_type);
Datum
bf_create_with_key_type(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_NULL();

	BfFilter *filter = bf_new_filter(bf_fixed_init, PG_GETARG_INT64(0), PG_GETARG_FLOAT8(1), 0);

	if (!PG_ARGISNULL(2))
		filter->family = bf_family_of_type(PG_GETARG_OID(2));
	return bf_flat_datum(filter);
}

PG_FUNCTION_INFO_V1(bf_create_scalable);
Datum
bf_create_scalable(PG_FUNCTION_ARGS)
{
	return bf_flat_datum(bf_new_filter(bf_scalable_init, PG_GETARG_INT64(0), PG_GETARG_FLOAT8(1),
									   PG_GETARG_INT32(2)));
}

PG_FUNCTION_INFO_V1(bf_create_counting);
Datum
bf_create_counting(PG_FUNCTION_ARGS)
{
	return bf_flat_datum(
		bf_new_filter(bf_counting_init, PG_GETARG_INT64(0), PG_GETARG_FLOAT8(1), 0));
}
