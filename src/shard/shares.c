/* postgres_fdw sends parameters only as text, so a hash is written in hex as soon as it is made. */
#include "postgres.h"

#include "shard/shares.h"

#include "core/kinds/native.h"
#include "named/functions/shard_name.h"

#define HEX_PREFIX "\\x"
#define HEX_HASH_SIZE (2 * BF_SENT_HASH_SIZE)
#define IN_EACH_BYTE(value) (UINT64CONST(0x0101010101010101) * (value))

BfShares
bf_shares_create(int shard_count)
{
	BfShares shares = {shard_count, palloc(shard_count * sizeof(StringInfoData))};

	for (int i = 0; i < shard_count; i++)
		initStringInfo(&shares.texts[i]);
	bf_shares_reset(&shares);
	return shares;
}

/*
 * Returns the eight hex digits of four bytes, both little-endian. This works on all digits at once.
 * PostgreSQL's hex_encode() would take as long as both of a key's hashes.
 */
static inline uint64
hex_digits(uint32 bytes)
{
	uint64 spread = bytes;

	/* Give each byte 16 bits, and then each half of a byte 8 bits, with the high half first. */
	spread = (spread | spread << 16) & UINT64CONST(0x0000ffff0000ffff);
	spread = (spread | spread << 8) & UINT64CONST(0x00ff00ff00ff00ff);

	uint64 values = (spread >> 4 | spread << 8) & IN_EACH_BYTE(0x0f);
	uint64 is_letter = (values + IN_EACH_BYTE(16 - 10)) >> 4 & IN_EACH_BYTE(1);

	return values + IN_EACH_BYTE('0') + is_letter * ('a' - '0' - 10);
}

int
bf_shares_add(BfShares *shares, BfBytes key)
{
	BfHash hash = bf_native_hash(key);
	int shard = bf_route(key, shares->count);
	StringInfo text = &shares->texts[shard];

	if (unlikely(text->maxlen - text->len <= HEX_HASH_SIZE))
		enlargeStringInfo(text, HEX_HASH_SIZE);

	uint8_t *digits = (uint8_t *) text->data + text->len;

	bf_store64(digits, hex_digits((uint32) hash.first));
	bf_store64(digits + 8, hex_digits(hash.first >> 32));
	bf_store64(digits + 16, hex_digits((uint32) hash.second));
	bf_store64(digits + 24, hex_digits(hash.second >> 32));
	text->len += HEX_HASH_SIZE;
	text->data[text->len] = '\0';
	return shard;
}

void
bf_shares_reset(BfShares *shares)
{
	for (int i = 0; i < shares->count; i++)
	{
		resetStringInfo(&shares->texts[i]);
		appendStringInfoString(&shares->texts[i], HEX_PREFIX);
	}
}

int
bf_share_size(const BfShares *shares, int shard)
{
	return (shares->texts[shard].len - (int) strlen(HEX_PREFIX)) / HEX_HASH_SIZE;
}
