/*
 * Turns SQL values into the bytes that are hashed, so that equal values are one key.
 *
 * A caller sets up a reader once for the keys' type, gives it a filter, and then reads any number
 * of keys. The filter is needed because its family decides the bytes: the text '42' is two
 * characters for a filter of text, but the number 42 for a filter of numbers.
 */
#ifndef BF_KEYS_KEYS_H
#define BF_KEYS_KEYS_H

#include "compat.h"
#include "fmgr.h"
#include "keys/convert.h"
#include "keys/row_key.h"
#include "keys/scalar_key.h"
#include "nodes/primnodes.h"

/*
 * Sets up a reader, for the type's own family. Raises an error for an unsupported type or a
 * nondeterministic collation. The current memory context must last as long as the reader.
 */
void bf_key_reader_init(BfKeyReader *reader, Oid type, Oid collation);

/* The same for an expression. For (a, b) this knows the fields, which the type alone does not. */
void bf_key_reader_init_expression(BfKeyReader *reader, Expr *key);

/* The slow path of bf_key_reader_set_filter(). */
void bf_key_reader_change_family(BfKeyReader *reader, const BfFilter *filter);

/*
 * Makes the reader produce keys for this filter, or raises an error if their type does not suit it.
 * An add must give the filter reader->family, which differs from its own if it has none yet, or if
 * char(n) keys are new to it. Take that after reading the key, because only the value shows the
 * shape of a record.
 */
static inline void
bf_key_reader_set_filter(BfKeyReader *reader, const BfFilter *filter)
{
	reader->kind = filter->kind;
	if (unlikely(reader->family != filter->family))
		bf_key_reader_change_family(reader, filter);
}

/* Reads the most common sort of key, plain text or bytea, inline. Returns false for others. */
static inline bool
bf_read_plain_key(const BfKeyReader *reader, Datum value, BfBytes *key)
{
	struct varlena *datum = (struct varlena *) DatumGetPointer(value);

	if (!reader->is_verbatim || unlikely(VARATT_IS_EXTERNAL(datum) || VARATT_IS_COMPRESSED(datum)))
		return false;
	*key = (BfBytes){(const uint8_t *) VARDATA_ANY(datum), VARSIZE_ANY_EXHDR(datum)};
	return true;
}

/*
 * Reads a key for a probe. Returns false for a number that an imported filter cannot hold, which is
 * therefore absent. The bytes are valid until the next read, as long as the value and the current
 * memory context last.
 */
static inline bool
bf_read_key(BfKeyReader *reader, Datum value, BfBytes *key)
{
	return bf_read_plain_key(reader, value, key) || reader->read(reader, value, key) ||
		   bf_read_wide_integer(reader, value, key);
}

__attribute__((noreturn)) void bf_refuse_unfit_key(const BfKeyReader *reader, Datum value);

/* Reads a key for an add. Here a number outside the filter's integer type is an error. */
static inline BfBytes
bf_read_key_to_add(BfKeyReader *reader, Datum value)
{
	BfBytes key;

	if (!bf_read_plain_key(reader, value, &key) && unlikely(!reader->read(reader, value, &key)))
		bf_refuse_unfit_key(reader, value);
	return key;
}

/*
 * Whether the key that was just read might be read otherwise, or refused, if the filter's family
 * had meanwhile become BF_FAMILY_TEXT_AND_CHAR. That is rare, so a caller whose copy of the family
 * may be out of date needs to check it only then.
 */
static inline bool
bf_may_be_padded(const BfKeyReader *reader, BfBytes key)
{
	if (unlikely(bf_family_number(reader->family) == BF_FAMILY_ROW))
		return bf_row_may_be_padded(reader->family, key);
	return bf_scalar_may_be_padded(reader->family, key);
}

/* Returns the family of the type that a key_type argument names. Raises if it has none. */
BfFamily bf_family_of_type(Oid key_type);

/* The same for another system's filter, which has its own, shorter list of key types. */
BfFamily bf_foreign_family(Oid key_type);

/*
 * The state that a function which reads keys keeps from one row to the next.
 *
 * The type of a key argument is the same for every row, so it is looked up once, and the key
 * reader is kept in fn_extra. A function that wants to keep more declares a struct whose first
 * field is the reader.
 */

typedef enum BfKeyArgument
{
	BF_ONE_KEY,
	BF_KEY_ARRAY,
	BF_TEXT_KEY /* of the type bf_text, which is text under another name */
} BfKeyArgument;

void *bf_call_site_create(FunctionCallInfo fcinfo, size_t size, int argument, BfKeyArgument form);

/*
 * Returns the state, of `size` bytes, which begins with a BfKeyReader for the given argument. On
 * the first call the rest is zero, and the caller fills it in, allocating in fn_mcxt.
 */
static inline void *
bf_call_site(FunctionCallInfo fcinfo, size_t size, int argument, BfKeyArgument form)
{
	void *site = fcinfo->flinfo->fn_extra;

	return likely(site != NULL) ? site : bf_call_site_create(fcinfo, size, argument, form);
}

/* The same, for a function that keeps nothing but the reader. */
static inline BfKeyReader *
bf_call_reader(FunctionCallInfo fcinfo, int argument, BfKeyArgument form)
{
	return bf_call_site(fcinfo, sizeof(BfKeyReader), argument, form);
}

#endif
