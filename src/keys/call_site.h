/*
 * The state that a function which reads keys keeps from one row to the next.
 *
 * The type of a key argument is the same for every row, so it is looked up once, and the key
 * reader is kept in fn_extra. A function that wants to keep more declares a struct whose first
 * field is the reader.
 */
#ifndef BF_KEYS_CALL_SITE_H
#define BF_KEYS_CALL_SITE_H

#include "keys/keys.h"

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
