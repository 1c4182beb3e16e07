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
 *
 * No server can see a deadlock that spans several, but in each such deadlock some request waits for
 * a lock on a shard. So every request limits that wait, and takes a long one for a deadlock.
 */
#include "postgres.h"

#include "shard/request.h"

#include <limits.h>

#include "access/xact.h"
#include "common/hashfn.h"
#include "core/kinds/native.h"
#include "miscadmin.h"
#include "report.h"
#include "shard/commit.h"
#include "shard/fdw.h"
#include "shard/routing.h"
#include "storage/proc.h"
#include "utils/guc.h"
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

/*
 * How long a change waits for a shard before it lets go of the others: briefly while it asks all of
 * them at once, and then longer while it asks them in turn.
 */
#define FIRST_PATIENCE_MS 20
#define LATER_PATIENCE_MS 1000

/* A message of this size fits in a socket's buffers. */
#define BUFFERED_SIZE (64 * 1024)

static int deadlock_timeout_ms = 5000;

struct BfAsking
{
	const BfShardMap *map;
	BfShardRequest request;
	int wait_ms;             /* the longest wait for a lock */
	bool is_tentative;       /* whether such a wait leads to another try */
	bool in_turn;            /* whether a round has only one shard */
	bool returns_early;      /* whether the caller has other work to do while the shards work */
	int current;             /* the shard to blame for an error */
	Oid *connections;        /* for each shard that is still to be asked, or else InvalidOid */
	const char **servers;    /* the name of each asked shard's server */
	BfRemoteQuery **started; /* for each shard that is at work, or else NULL */
	char **replies;
};

void
bf_define_shard_timeout_setting(void)
{
	DefineCustomIntVariable("bloomfilter.shard_deadlock_timeout",
							"Sets how long a call on a sharded filter waits for a lock on a shard.",
							"A longer wait is reported as a deadlock.", &deadlock_timeout_ms,
							deadlock_timeout_ms, 1, INT_MAX / 2, PGC_USERSET, GUC_UNIT_MS, NULL,
							NULL, NULL);
}

static bool
lock_timeout_comes_first(void)
{
	return LockTimeout > 0 && LockTimeout <= deadlock_timeout_ms;
}

/*
 * The two sides of a deadlock often begin to wait at the same moment. If they waited equally long,
 * both would fail, so each call adds up to a quarter at random.
 */
static int
wait_limit_ms(void)
{
	uint32 chance = murmurhash32((uint32) GetCurrentTimestamp() ^ murmurhash32(MyProcPid));

	return lock_timeout_comes_first()
			   ? LockTimeout
			   : deadlock_timeout_ms + (int) (chance % (deadlock_timeout_ms / 4 + 1));
}

/* Other queries share the connection, so the limit on waits is lifted after the expression. */
static char *
query_of(const BfAsking *asking)
{
	return psprintf("SELECT (ARRAY[set_config('lock_timeout', '%d', true), (%s)::text,"
					" set_config('lock_timeout', NULL, true)])[2]",
					asking->wait_ms, asking->request.expression);
}

/*
 * A shard's name gives only the plain family, so a shard must be told if char(n) keys are added,
 * and it records that.
 */
static char *
family_argument(const BfAsking *asking)
{
	BfFamily family = asking->request.family;
	int number =
		family != bf_plain_family(family) ? BF_FAMILY_TEXT_AND_CHAR : bf_family_number(family);

	if (asking->request.access != BF_SHARD_READ)
		number |= BF_FLAG_CHANGES | (IsolationUsesXactSnapshot() ? BF_FLAG_KEEPS_SNAPSHOT : 0);
	if (asking->is_tentative)
		number |= BF_FLAG_TENTATIVE;
	return psprintf("%d", number);
}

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
	List *parameters = list_make1(asking->map->shards[shard].filter);

	if (request->family != BF_FAMILY_NONE)
		parameters = lappend(parameters, family_argument(asking));
	parameters = list_concat(parameters, request->arguments);
	return request->shares != NULL ? lappend(parameters, request->shares->texts[shard].data)
								   : parameters;
}

/* Returns the indexes of the next round's shards, or NIL if all have been asked. */
static List *
choose_round(BfAsking *asking)
{
	List *shards = NIL;
	List *busy = NIL;

	for (int i = 0; i < asking->map->count && !(asking->in_turn && shards != NIL); i++)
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
	const char *query = query_of(asking);
	const BfShares *shares = asking->request.shares;

	/* The first shard comes last, so that of several shards that fail, we report the first. */
	for (int i = list_length(shards) - 1; i >= 0; i--)
	{
		int shard = asking->current = list_nth_int(shards, i);
		Oid table = asking->map->shards[shard].table;

		/* Sending to a shard that has stopped reading would block, and could not be cancelled. */
		if (shares != NULL && shares->texts[shard].len > BUFFERED_SIZE)
			bf_remote_ping(table);
		if (!asking->returns_early && i == 0)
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
	bool is_too_old = strstr(error->message, BF_UNKNOWN_FAMILY) != NULL;

	if (is_too_old)
	{
		error->sqlerrcode = ERRCODE_FEATURE_NOT_SUPPORTED;
		error->message = psprintf("server \"%s\" runs an older release of bloomfilter", server);
	}
	if (error->sqlerrcode == ERRCODE_UNDEFINED_SCHEMA && strstr(error->message, "\"bf\"") != NULL)
		error->hint =
			psprintf("Run CREATE EXTENSION bloomfilter in the database of server \"%s\".", server);
	else if (is_too_old || error->sqlerrcode == ERRCODE_UNDEFINED_FUNCTION)
		error->hint = psprintf("Install this release of bloomfilter on server \"%s\", and run "
							   "ALTER EXTENSION bloomfilter UPDATE in its database.",
							   server);
	else if (error->sqlerrcode == ERRCODE_UNDEFINED_TABLE)
		error->hint = psprintf("Check that server \"%s\" leads to this shard, or restore the shard "
							   "there. If it is lost, call bf.sharded_drop and load a new filter.",
							   server);
}

static void
report_as_deadlock(ErrorData *error)
{
	error->sqlerrcode = ERRCODE_T_R_DEADLOCK_DETECTED;
	error->message = "possible deadlock between servers";
	error->detail =
		psprintf("The call has waited more than %d ms for another transaction on a shard.",
				 deadlock_timeout_ms);
	error->hint = "Retry the transaction. If others need longer to commit, raise "
				  "bloomfilter.shard_deadlock_timeout.";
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
		if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE && !asking->is_tentative &&
			!lock_timeout_comes_first())
			report_as_deadlock(error);
		ReThrowError(error);
	}
	PG_END_TRY();
}

static BfAsking *
make_asking(const BfShardMap *map, const BfShardRequest *request)
{
	BfAsking *asking = palloc(sizeof(BfAsking));

	*asking = (BfAsking){.map = map,
						 .request = *request,
						 .wait_ms = wait_limit_ms(),
						 .in_turn = request->access == BF_SHARD_BEGIN,
						 .connections = palloc0(map->count * sizeof(Oid)),
						 .servers = palloc0(map->count * sizeof(char *)),
						 .started = palloc0(map->count * sizeof(BfRemoteQuery *)),
						 .replies = palloc0(map->count * sizeof(char *))};
	return asking;
}

/* An empty reply to keys means that the shard has declined a tentative add. */
static bool
lacks_reply(const BfAsking *asking, int shard)
{
	const char *reply = asking->replies[shard];

	if (asking->request.shares == NULL)
		return reply == NULL;
	return bf_share_size(asking->request.shares, shard) > 0 && (reply == NULL || reply[0] == '\0');
}

static void
start(BfAsking *asking)
{
	for (int i = 0; i < asking->map->count; i++)
		if (lacks_reply(asking, i))
		{
			Oid table = asking->map->shards[i].table;
			const ForeignServer *server = bf_remote_server(table);

			asking->servers[i] = server->servername;
			asking->connections[i] = bf_remote_connection(table, server);
			asking->started[i] = NULL;
		}
	run_step(asking, start_rounds);
}

BfAsking *
bf_start_asking(const BfShardMap *map, const BfShardRequest *request)
{
	BfAsking *asking = make_asking(map, request);

	asking->returns_early = true;
	start(asking);
	return asking;
}

char **
bf_finish_asking(BfAsking *asking)
{
	run_step(asking, finish_round);
	return asking->replies;
}

static void
ask(void *asking)
{
	start(asking);
	bf_finish_asking(asking);
}

/*
 * If two changes ask their shards at once, each may be first on one shard and wait for the other on
 * a second. So a change that has to wait lets go of all shards, by rolling back a subtransaction,
 * and then asks them in turn. Changes that go in the same order cannot deadlock. It keeps letting
 * go now and then, because the other transaction may have begun with a later shard.
 *
 * This leaves to the caller the shards that have declined, or all of them for a last try.
 */
static void
ask_tentatively(BfAsking *asking)
{
	int left_ms = asking->wait_ms;

	asking->is_tentative = true;
	asking->wait_ms = FIRST_PATIENCE_MS;
	while (asking->wait_ms < left_ms)
	{
		ErrorData *error = bf_attempt(ask, asking);

		if (error == NULL)
			break;
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
		memset(asking->replies, 0, asking->map->count * sizeof(char *));
		left_ms -= asking->wait_ms;
		asking->wait_ms = LATER_PATIENCE_MS;
		asking->in_turn = true;
	}
	asking->is_tentative = false;
	asking->wait_ms = left_ms;
}

char **
bf_ask_shards(const BfShardMap *map, const BfShardRequest *request)
{
	BfAsking *asking = make_asking(map, request);
	int asked = 0;

	for (int i = 0; i < map->count; i++)
		asked += lacks_reply(asking, i);
	if (request->access == BF_SHARD_CHANGE && asked > 1)
		ask_tentatively(asking);
	ask(asking);
	for (int i = 0; i < map->count; i++)
		if (request->access != BF_SHARD_READ && asking->replies[i] != NULL)
			bf_check_shard_at_commit(map->shards[i].table);
	return asking->replies;
}

char **
bf_describe_shards(const BfShardMap *map, const char *expression)
{
	BfShardRequest request = {
		psprintf("SELECT %s FROM bf.shard_probe($1, $2, '') AS family", expression), map->family};

	return bf_ask_shards(map, &request);
}
