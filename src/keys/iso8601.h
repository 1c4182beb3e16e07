/*
 * Checks text that is given as a key to a filter of dates or times.
 *
 * PostgreSQL reads '01/02/2024' according to DateStyle, and a time without an offset according to
 * TimeZone. The same text must always be the same key, so only ISO 8601 is accepted.
 */
#ifndef BF_KEYS_ISO8601_H
#define BF_KEYS_ISO8601_H

#include "formats/format.h"

/*
 * Raises unless the text is ISO 8601 with exactly the parts that the family needs. Returns a form
 * that the type's input function reads alike under every setting.
 */
char *bf_check_iso8601(char *string, BfFamily family);

#endif
