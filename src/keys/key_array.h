/* Walks an array of keys in order, and builds the matching array of answers. */
#ifndef BF_KEYS_KEY_ARRAY_H
#define BF_KEYS_KEY_ARRAY_H

#include "access/tupmacs.h"
#include "compat.h"
#include "miscadmin.h"
#include "utils/array.h"

/* Reading a key may allocate, so a long array gets a memory context that is reset this often. */
#define BF_KEYS_PER_RESET 1024

typedef struct BfKeyArray
{
	ArrayType *array;
	int count;
	int index;        /* the position of the element that was returned last */
	const char *next; /* the bytes of the next element that is not NULL */
	const uint8 *present;
	int16 element_size;
	bool is_by_value;
	char alignment;
	MemoryContext caller;
	MemoryContext scratch;
} BfKeyArray;

void bf_key_array_begin(BfKeyArray *keys, Datum array);

/* Ends the walk early. It is not needed once bf_key_array_next() has returned false. */
void bf_key_array_stop(BfKeyArray *keys);

void bf_key_array_reset_scratch(BfKeyArray *keys);

/*
 * Gives the next element that is not NULL, and checks for interrupts. Until it returns false, the
 * current memory context may be one that it resets: allocate anything lasting in keys->caller.
 *
 * PostgreSQL's array_iterate() would take about as long as hashing the key.
 */
static inline bool
bf_key_array_next(BfKeyArray *keys, Datum *value)
{
	CHECK_FOR_INTERRUPTS();
	while (keys->index + 1 < keys->count)
	{
		int index = ++keys->index;

		if (unlikely(index % BF_KEYS_PER_RESET == BF_KEYS_PER_RESET - 1))
			bf_key_array_reset_scratch(keys);
		if (keys->present != NULL && att_isnull(index, keys->present))
			continue;
		*value = fetch_att(keys->next, keys->is_by_value, keys->element_size);
		keys->next = att_addlength_pointer(keys->next, keys->element_size, keys->next);
		keys->next = (const char *) att_align_nominal(keys->next, keys->alignment);
		return true;
	}
	bf_key_array_stop(keys);
	return false;
}

/* Builds a boolean[] of the keys' shape: answers[i] for element i, or NULL for a NULL key. */
Datum bf_key_array_answers(const BfKeyArray *keys, const bool *answers);

#endif
