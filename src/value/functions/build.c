/*
 * The SQL functions that create a native filter, or return one with keys added or removed.
 *
 * An empty filter is only a header, whatever its capacity, so a plan that holds one as a constant
 * stays small. An expanded value is changed in place when the caller allows it, so that a chain of
 * calls copies the filter only once.
 */
#include "postgres.h"

#include "keys/key_array.h"
#include "keys/keys.h"
#include "value/adder.h"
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

static BfValue *
filter_argument(FunctionCallInfo fcinfo)
{
	return bf_value_for_update(PG_GETARG_DATUM(0), bf_result_context(fcinfo));
}

static Datum
add_one(FunctionCallInfo fcinfo, BfKeyReader *reader)
{
	if (PG_ARGISNULL(0))
		bf_refuse_null_filter();
	if (PG_ARGISNULL(1))
		return PG_GETARG_DATUM(0);

	/*
	 * PL/pgSQL may hand us a variable's own value, and go on using it after an error. An add cannot
	 * be undone, so one that may be refused goes into a copy. Only an add that counts the cells can
	 * be refused, so that is rare.
	 */
	BfValue *value = bf_expanded_value(PG_GETARG_DATUM(0));

	if (value != NULL && bf_next_add_may_overfill(value))
		value =
			bf_value_copy_datum(PG_GETARG_DATUM(0), bf_value_context(bf_result_context(fcinfo)));
	else
		value = filter_argument(fcinfo);
	bf_value_add(value, reader, PG_GETARG_DATUM(1));
	bf_refuse_if_overfull(value, false);
	return bf_value_datum(value);
}

PG_FUNCTION_INFO_V1(bf_add);
Datum
bf_add(PG_FUNCTION_ARGS)
{
	return add_one(fcinfo, bf_call_reader(fcinfo, 1, BF_ONE_KEY));
}

/* The key is a bf_text, which is text under another name. */
PG_FUNCTION_INFO_V1(bf_add_text);
Datum
bf_add_text(PG_FUNCTION_ARGS)
{
	return add_one(fcinfo, bf_call_reader(fcinfo, 1, BF_TEXT_KEY));
}

PG_FUNCTION_INFO_V1(bf_add_all);
Datum
bf_add_all(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 1, BF_KEY_ARRAY);

	if (PG_ARGISNULL(0))
		bf_refuse_null_filter();
	if (PG_ARGISNULL(1))
		return PG_GETARG_DATUM(0);

	BfAdder adder;
	BfKeyArray keys;
	Datum key;

	bf_adder_init(&adder, filter_argument(fcinfo));
	bf_key_array_begin(&keys, PG_GETARG_DATUM(1));
	while (bf_key_array_next(&keys, &key))
		bf_adder_add(&adder, reader, key);
	bf_adder_flush(&adder);
	bf_refuse_if_overfull(adder.value, false);
	return bf_value_datum(adder.value);
}

PG_FUNCTION_INFO_V1(bf_remove);
Datum
bf_remove(PG_FUNCTION_ARGS)
{
	BfKeyReader *reader = bf_call_reader(fcinfo, 1, BF_ONE_KEY);

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	if (PG_ARGISNULL(1))
		return PG_GETARG_DATUM(0);

	BfValue *value = filter_argument(fcinfo);
	BfFilter *filter = &value->filter;
	BfBytes bytes;

	bf_require_ability(filter, BF_CAN_REMOVE, "remove a key from");
	bf_key_reader_set_filter(reader, filter);
	if (filter->form != BF_FORM_EMPTY && bf_read_key(reader, PG_GETARG_DATUM(1), &bytes))
	{
		BfKey key = bf_make_key(filter, bytes);

		bf_value_unpack(value);
		filter->kind->unset(filter, bf_newest_layer(filter), &key);
		bf_value_note_removal(value);
	}
	return bf_value_datum(value);
}

PG_FUNCTION_INFO_V1(bf_flatten);
Datum
bf_flatten(PG_FUNCTION_ARGS)
{
	const BfFilter *counting = bf_detoast_arrays(PG_GETARG_DATUM(0));

	bf_require_ability(counting, BF_CAN_REMOVE, "flatten");

	BfLayer layer = counting->layers[0];
	BfFilter fixed = *counting;

	fixed.kind = &bf_fixed_kind;
	fixed.layers = &layer;
	if (counting->form == BF_FORM_EMPTY)
		return bf_flat_datum(&fixed);

	struct varlena *flat = bf_flat_begin(&fixed);

	bf_counting_flatten(counting->layers, layer.data);
	return bf_flat_finish(&fixed, flat);
}
