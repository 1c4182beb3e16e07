/* Sets up the reader of a key that is not a row. The fields of a row are read in the same way. */
#ifndef BF_KEYS_SCALAR_KEY_H
#define BF_KEYS_SCALAR_KEY_H

#include "keys/key_bytes.h"

/* Like bf_key_reader_init(). */
void bf_scalar_reader_init(BfKeyReader *reader, Oid type, Oid collation);

/* Makes the reader produce keys for a filter of that family. Returns false if it cannot. */
bool bf_scalar_read_as(BfKeyReader *reader, BfFamily family);

/* See bf_may_be_padded(). A key of the family char has lost the spaces that would tell us. */
static inline bool
bf_scalar_may_be_padded(BfFamily family, BfBytes key)
{
	return family == BF_FAMILY_CHAR ||
		   (family == BF_FAMILY_TEXT && key.size > 0 && key.data[key.size - 1] == ' ');
}

#endif
