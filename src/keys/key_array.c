/* Iterates over an array of keys, and frees what reading them allocates along the way. */
#include "postgres.h"

#include "keys/key_array.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

void
bf_key_array_begin(BfKeyArray *keys, Datum array)
{
	keys->array = DatumGetArrayTypeP(array);
	keys->count = ArrayGetNItems(ARR_NDIM(keys->array), ARR_DIMS(keys->array));
	keys->index = -1;
	keys->next = ARR_DATA_PTR(keys->array);
	keys->present = ARR_NULLBITMAP(keys->array);
	get_typlenbyvalalign(ARR_ELEMTYPE(keys->array), &keys->element_size, &keys->is_by_value,
						 &keys->alignment);
	keys->caller = CurrentMemoryContext;
	keys->scratch = NULL;
}

void
bf_key_array_reset_scratch(BfKeyArray *keys)
{
	if (keys->scratch == NULL)
		keys->scratch =
			AllocSetContextCreate(keys->caller, "bloomfilter keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(keys->scratch);
	MemoryContextSwitchTo(keys->scratch);
}

void
bf_key_array_stop(BfKeyArray *keys)
{
	MemoryContextSwitchTo(keys->caller);
	if (keys->scratch != NULL)
		MemoryContextDelete(keys->scratch);
	keys->scratch = NULL;
}

Datum
bf_key_array_answers(const BfKeyArray *keys, const bool *answers)
{
	ArrayType *shape = keys->array;

	if (keys->count == 0)
		return PointerGetDatum(construct_empty_array(BOOLOID));

	/* The result shares the keys' dimensions and null bitmap, so their header is copied. */
	size_t size = ARR_DATA_OFFSET(shape);
	ArrayType *result = palloc(size + keys->count);

	memcpy(result, shape, size);
	result->elemtype = BOOLOID;
	for (int i = 0; i < keys->count; i++)
		if (keys->present == NULL || !att_isnull(i, keys->present))
			((bool *) result)[size++] = answers[i];
	SET_VARSIZE(result, size);
	return PointerGetDatum(result);
}
