/*
 * Supplies MD5 and SHA to pybloom's filters, which hash their keys with them. The code in formats/
 * cannot call PostgreSQL, so it reaches these through a table of functions.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "formats/pybloom.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "value/functions/exchange.h"

static const struct
{
	pg_cryptohash_type type;
	const char *name;
} algorithms[BF_DIGEST_COUNT] = {
	[BF_MD5] = {PG_MD5, "MD5"},           [BF_SHA1] = {PG_SHA1, "SHA-1"},
	[BF_SHA256] = {PG_SHA256, "SHA-256"}, [BF_SHA384] = {PG_SHA384, "SHA-384"},
	[BF_SHA512] = {PG_SHA512, "SHA-512"},
};

/* Making a context costs more than hashing a key, so each lasts as long as the backend. */
static pg_cryptohash_ctx *contexts[BF_DIGEST_COUNT];
static BfDigest current;

static void
check_digest(bool succeeded)
{
	if (!succeeded)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not compute the %s digest that a pybloom filter needs",
					   algorithms[current].name),
				errhint("A server in FIPS mode may refuse some digests."));
}

static void
create_context(void)
{
	static ResourceOwner lasting_owner;

	if (lasting_owner == NULL)
		lasting_owner = ResourceOwnerCreate(NULL, "bloomfilter digests");

	ResourceOwner caller_owner = CurrentResourceOwner;
	MemoryContext caller_memory = MemoryContextSwitchTo(TopMemoryContext);

	CurrentResourceOwner = lasting_owner;
	PG_TRY();
	{
		contexts[current] = pg_cryptohash_create(algorithms[current].type);
	}
	PG_FINALLY();
	{
		CurrentResourceOwner = caller_owner;
		MemoryContextSwitchTo(caller_memory);
	}
	PG_END_TRY();
	check_digest(contexts[current] != NULL);
}

static void
begin_digest(BfDigest digest)
{
	/* One long key can be hashed hundreds of times for each of many layers. */
	CHECK_FOR_INTERRUPTS();
	current = digest;
	if (contexts[current] == NULL)
		create_context();
	check_digest(pg_cryptohash_init(contexts[current]) == 0);
}

static void
update_digest(BfBytes bytes)
{
	check_digest(pg_cryptohash_update(contexts[current], bytes.data, bytes.size) == 0);
}

static void
finish_digest(uint8_t *output, size_t size)
{
	check_digest(pg_cryptohash_final(contexts[current], output, size) == 0);
}

void
bf_install_digester(void)
{
	static const BfDigester digester = {begin_digest, update_digest, finish_digest};

	bf_digester = &digester;
}
