/*
 * The shard's side of a sharded filter: adds, probes and loads keys that a coordinator has hashed.
 * The reply to an add or a probe has one letter for each key, 't' or 'f'. If there are no keys, it
 * is the family that the filter has recorded, in decimal.
 */
#include "postgres.h"

#include "access/xact.h"
#include "compat.h"
#include "lib/ilist.h"
#include "named/bulk.h"
#include "named/filter.h"
#include "named/functions/open.h"
#include "named/generation.h"
#include "named/layers/files.h"
#include "shard/request.h"
#include "shard/routing.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

/* The first two arguments of a request, and the filter that they name. */
typedef struct Request
{
	BfNamed *named;
	BfShardId expected;
	BfFamily family;
	int flags;
} Request;

/* A request has only the family's number. The shape of a row is part of the filter's name. */
static BfFamily
receive_family(int number, BfFamily of_name)
{
	if (number == BF_FAMILY_TEXT_AND_CHAR)
		return bf_replace_text_family(of_name, BF_FAMILY_TEXT_AND_CHAR);
	if (number == BF_FAMILY_ROW && bf_family_number(of_name) == BF_FAMILY_ROW)
		return of_name;
	if (number < BF_FAMILY_TEXT || number >= BF_FAMILY_COUNT || !bf_family_suits(number, false))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(BF_UNKNOWN_FAMILY " %d", number));
	return number;
}

/* An older coordinator sets no limit on its waits, so one that took locks could hang for ever. */
static void
check_coordinator_limits_waits(const Request *request)
{
	if (!(request->flags & BF_FLAG_CHANGES))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the coordinator runs an older release of bloomfilter than this shard"),
				errhint("Install the shard's release on the coordinator, and run ALTER EXTENSION "
						"bloomfilter UPDATE in its database."));
}

/* bf.sharded_reserve calls bf.reserve, and then adds to the new filter in the same statement. */
static void
mark_if_just_reserved(const Request *request)
{
	BfNamed *named = request->named;
	BfTraits traits = named->header.traits;

	if (named->relation->rd_createSubid == InvalidSubTransactionId ||
		named->header.filter.family != BF_FAMILY_NONE || traits.shard_count > 0)
		return;
	check_coordinator_limits_waits(request);
	traits.shard_number = request->expected.number;
	traits.shard_count = request->expected.count;
	bf_record_traits(named, traits);
	bf_file_save_parameters(named->relation, &named->header);
}

/* Any other filter would lack the shard's keys, and so must not answer for it. */
static void
check_is_expected_shard(const Request *request)
{
	BfShardId shard = bf_shard_id(request->named);

	if (shard.number != request->expected.number || shard.count != request->expected.count)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("filter \"%s\" is not shard %d of %d",
					   RelationGetRelationName(request->named->relation), request->expected.number,
					   request->expected.count),
				shard.count > 0 ? errdetail("It is shard %d of %d.", shard.number, shard.count)
								: errdetail("It was not made by bf.sharded_reserve."),
				errhint("Give it another name, and restore the shard in its place."));
}

static Request
open_shard(FunctionCallInfo fcinfo, BfPurpose purpose)
{
	const text *name = PG_GETARG_TEXT_PP(0);
	Request request = {.expected = bf_parse_shard_name(text_to_cstring(name)),
					   .flags = PG_GETARG_INT32(1) & BF_ALL_FLAGS};

	if (request.expected.count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not the name of a shard", text_to_cstring(name)));
	request.family = receive_family(PG_GETARG_INT32(1) & ~BF_ALL_FLAGS, request.expected.family);
	request.named = bf_open_existing(name, purpose);
	request.named->reads_committed = !(request.flags & BF_FLAG_KEEPS_SNAPSHOT);
	if (purpose == BF_TO_ADD)
		mark_if_just_reserved(&request);
	check_is_expected_shard(&request);
	return request;
}

static BfHash *
receive_hashes(const bytea *sent, int *count)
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

static Datum
reply(const BfNamed *named, const bool *answers, int count)
{
	if (count == 0)
		return CStringGetTextDatum(psprintf(UINT64_FORMAT, named->header.filter.family));

	text *letters = palloc(VARHDRSZ + count);

	SET_VARSIZE(letters, VARHDRSZ + count);
	for (int i = 0; i < count; i++)
		VARDATA(letters)[i] = answers[i] ? 't' : 'f';
	return PointerGetDatum(letters);
}

/* Whether the shard can take the request's keys as the coordinator needs it to. */
static bool
accepts_keys(const Request *request)
{
	/* This lock keeps bf.alter from changing the answer. */
	bf_lock_writers(request->named, ShareLock);
	if (request->named->header.traits.transactional)
	{
		check_coordinator_limits_waits(request);
		return true;
	}
	bf_unlock(request->named, BF_WRITERS_LOCK, ShareLock);
	return !(request->flags & BF_FLAG_TENTATIVE);
}

/* A request without keys still gives the filter its key family, which reserving relies on. */
PG_FUNCTION_INFO_V1(bf_shard_add);
Datum
bf_shard_add(PG_FUNCTION_ARGS)
{
	int count;
	BfHash *hashes = receive_hashes(PG_GETARG_BYTEA_PP(2), &count);
	bool *answers = palloc0(count * sizeof(bool));
	Request request = open_shard(fcinfo, BF_TO_ADD);
	bool declines = count > 0 && !accepts_keys(&request);

	bf_record_family(request.named, request.family);
	if (!declines)
		bf_named_add(request.named, request.family, hashes, count, answers);
	bf_close_named(request.named);
	return declines ? CStringGetTextDatum("") : reply(request.named, answers, count);
}

PG_FUNCTION_INFO_V1(bf_shard_probe);
Datum
bf_shard_probe(PG_FUNCTION_ARGS)
{
	int count;
	BfHash *hashes = receive_hashes(PG_GETARG_BYTEA_PP(2), &count);
	bool *answers = palloc0(count * sizeof(bool));
	Request request = open_shard(fcinfo, BF_TO_READ);

	bf_check_family(request.named, request.family);
	if (bf_may_hold_keys(&request.named->header))
		bf_named_test(request.named, hashes, count, answers);
	bf_close_named(request.named);
	return reply(request.named, answers, count);
}

/*
 * A bulk add is fast because it collects many hashes before it touches a page. They arrive in many
 * statements, so the bulk add stays open in this session from bf.shard_load_begin, through each
 * bf.shard_load, until bf.shard_load_end.
 *
 * All of those must run in one subtransaction, whose memory holds the load. So any error in them
 * ends the load, and a load that an error has left halfway through a step is never continued.
 */
typedef struct Load
{
	dlist_node link;
	Oid filter;
	SubTransactionId subtransaction;
	MemoryContext context;
	MemoryContextCallback on_free;
	BfBulk bulk; /* its filter's relation is open only during a call */
} Load;

/* There can be several, because one connection may serve several shards. */
static dlist_head open_loads = DLIST_STATIC_INIT(open_loads);

static void
forget_load(void *load)
{
	dlist_delete(&((Load *) load)->link);
}

/* An open load has keys that are only in memory, so it must not be committed. */
static void
check_all_ended(XactEvent event, void *unused)
{
	if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) &&
		!dlist_is_empty(&open_loads))
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
				errmsg("cannot commit while the load of a shard is unfinished"));
}

static Load *
find_load(const BfNamed *named)
{
	dlist_iter each;

	dlist_foreach (each, &open_loads)
	{
		Load *load = dlist_container(Load, link, each.cur);

		if (load->filter == RelationGetRelid(named->relation))
			return load;
	}
	return NULL;
}

PG_FUNCTION_INFO_V1(bf_shard_load_begin);
Datum
bf_shard_load_begin(PG_FUNCTION_ARGS)
{
	static bool watches_commits = false;
	Request request = open_shard(fcinfo, BF_TO_ADD);
	BfNamed *named = request.named;

	check_coordinator_limits_waits(&request);
	if (find_load(named) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("filter \"%s\" is already being loaded in this session",
					   RelationGetRelationName(named->relation)));
	/* The shards begin in turn, so loads that lock now cannot deadlock, as they could later on. */
	bf_lock_writers(named, ExclusiveLock);
	bf_record_family(named, request.family);
	if (!watches_commits)
		RegisterXactCallback(check_all_ended, NULL);
	watches_commits = true;

	MemoryContext context =
		AllocSetContextCreate(CurTransactionContext, "bf.shard_load", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Load *load = palloc(sizeof(Load));

	*load = (Load){.filter = RelationGetRelid(named->relation),
				   .subtransaction = GetCurrentSubTransactionId(),
				   .context = context,
				   .on_free = {forget_load, load}};
	load->bulk =
		bf_bulk_begin(bf_named_handle(named->relation), request.family, PG_GETARG_INT32(2));
	dlist_push_head(&open_loads, &load->link);
	MemoryContextRegisterResetCallback(context, &load->on_free);
	MemoryContextSwitchTo(caller);
	bf_commit_after(named->relation, named->relied_on);
	bf_close_named(named);
	PG_RETURN_VOID();
}

/* A relation cannot stay open between statements, so each call opens the filter again. */
static Load *
resume_load(const text *name)
{
	BfNamed *named = bf_open_existing(name, BF_TO_ADD);
	Load *load = find_load(named);

	if (load == NULL || load->subtransaction != GetCurrentSubTransactionId())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("no load of filter \"%s\" has begun in this transaction or savepoint",
					   RelationGetRelationName(named->relation)));
	load->bulk.named->relation = named->relation;
	bf_header_read(load->bulk.named);
	return load;
}

PG_FUNCTION_INFO_V1(bf_shard_load);
Datum
bf_shard_load(PG_FUNCTION_ARGS)
{
	int count;
	const BfHash *hashes = receive_hashes(PG_GETARG_BYTEA_PP(1), &count);
	BfBulk *bulk = &resume_load(PG_GETARG_TEXT_PP(0))->bulk;

	for (int i = 0; i < count; i++)
		bf_bulk_add(bulk, hashes[i]);
	bf_commit_after(bulk->named->relation, bulk->named->relied_on);
	bf_close_named(bulk->named);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(bf_shard_load_end);
Datum
bf_shard_load_end(PG_FUNCTION_ARGS)
{
	Load *load = resume_load(PG_GETARG_TEXT_PP(0));

	bf_bulk_finish(&load->bulk);
	bf_close_named(load->bulk.named);
	MemoryContextDelete(load->context);
	PG_RETURN_VOID();
}
