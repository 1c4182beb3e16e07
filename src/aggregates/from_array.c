/*
 * bf_from_array, which is bf_agg without a capacity for keys that are already in an array. It is a
 * plain function, so it can stand where an aggregate cannot, as in a generated column.
 */
#include "postgres.h"

#include "aggregates/sized_filter.h"
#include "keys/keys.h"
#include "keys/key_array.h"
#include "value/value.h"

PG_FUNCTION_INFO_V1(bf_from_array);
Datum
bf_from_array(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 0, BF_KEY_ARRAY);

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("error_rate must not be NULL"));

	double error_rate = PG_GETARG_FLOAT8(1);
	BfHashSet hashes = {.context = CurrentMemoryContext, .error_rate = error_rate};

	/*
	 * Making a filter refuses a bad rate even if there are no keys. A reader that is given it
	 * forgets the shape of the last call's records.
	 */
	bf_key_reader_set_filter(reader, bf_new_filter(bf_fixed_init, 1, error_rate, 0));

	if (!PG_ARGISNULL(0))
	{
		BfKeyArray keys;
		Datum key;

		bf_key_array_begin(&keys, PG_GETARG_DATUM(0));
		while (bf_key_array_next(&keys, &key))
			bf_hash_set_add(&hashes, bf_native_hash(bf_read_key_to_add(reader, key)));
	}
	return bf_fixed_filter_of(&hashes, reader->family);
}
