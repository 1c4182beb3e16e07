#include "postgres.h"

#include "shard/receive.h"

#include "named/functions/shard_name.h"
#include "compat.h"
#include "shard/shares.h"
#include "utils/builtins.h"

BfFamily
bf_receive_family(const text *filter, int number)
{
	if (number == BF_FAMILY_ROW || number == BF_FAMILY_TEXT_AND_CHAR)
	{
		const char *name = text_to_cstring(filter);
		BfFamily family = bf_parse_shard_name(name).family;

		if (number == BF_FAMILY_TEXT_AND_CHAR && family != BF_FAMILY_NONE)
			return bf_replace_text_family(family, BF_FAMILY_TEXT_AND_CHAR);
		if (bf_family_number(family) != BF_FAMILY_ROW)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" is not the name of a shard that holds such keys", name));
		return family;
	}
	if (number < BF_FAMILY_TEXT || number >= BF_FAMILY_COUNT || !bf_family_suits(number, false))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(BF_UNKNOWN_FAMILY " %d", number));
	return number;
}

BfHash *
bf_receive_hashes(const bytea *sent, int *count)
{
	const uint8_t *next = (const uint8_t *) VARDATA_ANY(sent);
	size_t size = VARSIZE_ANY_EXHDR(sent);

	if (size % BF_SENT_HASH_SIZE != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%zu bytes are not a whole number of hashes", size));
	*count = (int) (size / BF_SENT_HASH_SIZE);

	BfHash *hashes = palloc(*count * sizeof(BfHash));

	for (int i = 0; i < *count; i++, next += BF_SENT_HASH_SIZE)
		hashes[i] = (BfHash){bf_load64(next), bf_load64(next + sizeof(uint64))};
	return hashes;
}
