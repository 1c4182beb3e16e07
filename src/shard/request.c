/*
 * A connection carries one query at a time, and several shards may share one. So the shards are
 * asked in rounds, with one shard from each connection. Usually one round is all that it takes.
 *
 * A round starts the query on all of its shards but one, runs it on that one, and then collects the
 * other replies. Running takes fewer round trips than starting and collecting, which matters most
 * to a call that needs only one shard.
 *
 * If a shard fails while others are at work, we simply raise its error. When the transaction or
 * savepoint is rolled back, postgres_fdw cancels their queries.
 */
#include "postgres.h"

#include "shard/request.h"

#include "core/kinds/native.h"
#include "report.h"
#include "shard/fdw.h"
#include "shard/routing.h"
#include "storage/proc.h"
#include "utils/timestamp.h"

/* postgres_fdw sends parameters only as text, so a hash is written in hex as soon as it is made. */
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

/* How long an exclusive request waits for a shard before it lets go of the others. */
#define PATIENCE "1s"

struct BfAsking
{
	const BfShardMap *map;
	BfShardRequest request;
	bool waits;              /* whether the caller has nothing to do while the shards work */
	int current;             /* the shard to blame for an error */
	Oid *connections;        /* for each shard that is still to be asked, or else InvalidOid */
	const char **servers;    /* the name of each asked shard's server */
	BfRemoteQuery **started; /* for each shard that is at work, or else NULL */
	char **replies;
};

static void
name_shard_in_error(void *argument)
{
	const BfAsking *asking = argument;

	errcontext("shard %d of %d, filter %s on server \"%s\"", asking->current + 1,
			   asking->map->count, asking->map->shards[asking->current].filter,
			   asking->servers[asking->current]);
}

static List *
parameters_for(const BfAsking *asking, int shard)
{
	const BfShardRequest *request = &asking->request;
	List *parameters = lcons(asking->map->shards[shard].filter, list_copy(request->arguments));

	return request->shares != NULL ? lappend(parameters, request->shares->texts[shard].data)
								   : parameters;
}

/* Returns the indexes of the next round's shards, or NIL if all have been asked. */
static List *
choose_round(BfAsking *asking)
{
	List *shards = NIL;
	List *busy = NIL;

	for (int i = 0; i < asking->map->count; i++)
		if (OidIsValid(asking->connections[i]) && !list_member_oid(busy, asking->connections[i]))
		{
			shards = lappend_int(shards, i);
			busy = lappend_oid(busy, asking->connections[i]);
			asking->connections[i] = InvalidOid;
		}
	return shards;
}

static void
start_round(BfAsking *asking, const List *shards)
{
	const char *query = asking->request.query;

	/* The first shard comes last, so that of several shards that fail, we report the first. */
	for (int i = list_length(shards) - 1; i >= 0; i--)
	{
		int shard = asking->current = list_nth_int(shards, i);
		Oid table = asking->map->shards[shard].table;

		if (asking->waits && i == 0)
			asking->replies[shard] = bf_remote_run(table, query, parameters_for(asking, shard));
		else
			asking->started[shard] = bf_remote_start(table, query, parameters_for(asking, shard));
	}
}

static void
finish_round(BfAsking *asking)
{
	for (int i = 0; i < asking->map->count; i++)
		if (asking->started[i] != NULL)
		{
			asking->current = i;
			asking->replies[i] = bf_remote_finish(asking->started[i]);
			asking->started[i] = NULL;
		}
}

/* Leaves the last round unfinished. */
static void
start_rounds(BfAsking *asking)
{
	List *round;

	while ((round = choose_round(asking)) != NIL)
	{
		finish_round(asking);
		start_round(asking, round);
	}
}

/*
 * A shard cannot tell why it does not know a name or a number, but we can, because our requests are
 * valid. Its own hint for a missing filter is to create one, which would hide the loss of its keys.
 */
static void
give_hint(ErrorData *error, const char *server)
{
	if (error->sqlerrcode == ERRCODE_UNDEFINED_SCHEMA && strstr(error->message, "\"bf\"") != NULL)
		error->hint =
			psprintf("Run CREATE EXTENSION bloomfilter in the database of server \"%s\".", server);
	else if (error->sqlerrcode == ERRCODE_UNDEFINED_FUNCTION ||
			 strstr(error->message, BF_UNKNOWN_FAMILY) != NULL)
		error->hint = psprintf("Install this release of bloomfilter on server \"%s\", and run "
							   "ALTER EXTENSION bloomfilter UPDATE in its database.",
							   server);
	else if (error->sqlerrcode == ERRCODE_UNDEFINED_TABLE)
		error->hint = psprintf("Check that server \"%s\" leads to this shard, or restore the shard "
							   "there. If it is lost, call bf.sharded_drop and load a new filter.",
							   server);
}

/* Runs a step, and makes its errors say which shard they came from. */
static void
run_step(BfAsking *asking, void (*step)(BfAsking *))
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorContextCallback context = {error_context_stack, name_shard_in_error, asking};

	PG_TRY();
	{
		error_context_stack = &context;
		step(asking);
		error_context_stack = context.previous;
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		give_hint(error, asking->servers[asking->current]);
		ReThrowError(error);
	}
	PG_END_TRY();
}

static BfAsking *
start_asking(const BfShardMap *map, const BfShardRequest *request, bool waits)
{
	BfAsking *asking = palloc(sizeof(BfAsking));

	*asking = (BfAsking){.map = map,
						 .request = *request,
						 .waits = waits,
						 .connections = palloc0(map->count * sizeof(Oid)),
						 .servers = palloc0(map->count * sizeof(char *)),
						 .started = palloc0(map->count * sizeof(BfRemoteQuery *)),
						 .replies = palloc0(map->count * sizeof(char *))};
	for (int i = 0; i < map->count; i++)
		if (request->shares == NULL || bf_share_size(request->shares, i) > 0)
		{
			const ForeignServer *server = bf_remote_server(map->shards[i].table);

			asking->servers[i] = server->servername;
			asking->connections[i] = bf_remote_connection(map->shards[i].table, server);
		}
	run_step(asking, start_rounds);
	return asking;
}

BfAsking *
bf_start_asking(const BfShardMap *map, const BfShardRequest *request)
{
	return start_asking(map, request, false);
}

char **
bf_finish_asking(BfAsking *asking)
{
	run_step(asking, finish_round);
	return asking->replies;
}

char **
bf_ask_shards(const BfShardMap *map, const BfShardRequest *request)
{
	return bf_finish_asking(start_asking(map, request, true));
}

char **
bf_probe_no_keys(const BfShardMap *map)
{
	BfShardRequest request = {.query = "SELECT bf.shard_probe($1, $2, '')",
							  .arguments = list_make1(bf_family_argument(map->family))};

	return bf_ask_shards(map, &request);
}

static void
ask_once(void *argument)
{
	const BfAsking *asking = argument;

	bf_ask_shards(asking->map, &asking->request);
}

/*
 * A call from another coordinator may hold one shard and wait for a second, while we hold the
 * second and wait for the first. No server would see that deadlock. So we wait for only a moment,
 * and then let go of all shards and try again, until this session's lock_timeout has passed.
 */
void
bf_ask_shards_exclusively(const BfShardMap *map, const BfShardRequest *request)
{
	TimestampTz start = GetCurrentTimestamp();
	BfAsking impatient = {map, *request};
	ErrorData *error;

	impatient.request.query =
		psprintf("SELECT pg_catalog.concat("
				 "pg_catalog.set_config('lock_timeout', '" PATIENCE "', true), (%s),"
				 " pg_catalog.set_config('lock_timeout', NULL, true))",
				 request->query);
	/* An attempt is a subtransaction, whose rollback frees the shards' locks. */
	while ((error = bf_attempt(ask_once, &impatient)) != NULL)
	{
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE ||
			(LockTimeout > 0 &&
			 TimestampDifferenceExceeds(start, GetCurrentTimestamp(), LockTimeout)))
			ReThrowError(error);
		FreeErrorData(error);
	}
}
