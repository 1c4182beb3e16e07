/*
 * The shard's side of a sharded filter: adds, probes and loads keys that a coordinator has hashed.
 * The reply to an add or a probe has one letter for each key, 't' or 'f'.
 */
#include "postgres.h"

#include "access/xact.h"
#include "compat.h"
#include "lib/ilist.h"
#include "named/bulk.h"
#include "named/filter.h"
#include "named/functions/open.h"
#include "shard/request.h"
#include "shard/routing.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

/* A request has only the family's number. The shape of a row is part of the filter's name. */
static BfFamily
receive_family(const text *filter, int number)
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
reply(const bool *answers, int count)
{
	text *letters = palloc(VARHDRSZ + count);

	SET_VARSIZE(letters, VARHDRSZ + count);
	for (int i = 0; i < count; i++)
		VARDATA(letters)[i] = answers[i] ? 't' : 'f';
	return PointerGetDatum(letters);
}

/* A request without keys still gives the filter its key family, which reserving relies on. */
PG_FUNCTION_INFO_V1(bf_shard_add);
Datum
bf_shard_add(PG_FUNCTION_ARGS)
{
	BfFamily family = receive_family(PG_GETARG_TEXT_PP(0), PG_GETARG_INT32(1));
	int count;
	BfHash *hashes = receive_hashes(PG_GETARG_BYTEA_PP(2), &count);
	bool *answers = palloc0(count * sizeof(bool));
	BfNamed *named = bf_open_existing(PG_GETARG_TEXT_PP(0), BF_TO_ADD);

	named->reads_committed = true;
	bf_record_family(named, family);
	bf_named_add(named, family, hashes, count, answers);
	bf_close_named(named);
	return reply(answers, count);
}

/* The reply to a request without keys is the family that the filter has recorded, in decimal. */
PG_FUNCTION_INFO_V1(bf_shard_probe);
Datum
bf_shard_probe(PG_FUNCTION_ARGS)
{
	BfFamily family = receive_family(PG_GETARG_TEXT_PP(0), PG_GETARG_INT32(1));
	int count;
	BfHash *hashes = receive_hashes(PG_GETARG_BYTEA_PP(2), &count);
	bool *answers = palloc0(count * sizeof(bool));
	BfNamed *named = bf_open_existing(PG_GETARG_TEXT_PP(0), BF_TO_READ);
	BfFamily recorded = named->header.filter.family;

	if (recorded != BF_FAMILY_NONE)
	{
		/* This cannot replace one family by another, so it raises the usual error. */
		if (!bf_families_match(recorded, family))
			bf_record_family(named, family);
		bf_named_test(named, hashes, count, answers);
	}
	bf_close_named(named);
	return count > 0 ? reply(answers, count)
					 : CStringGetTextDatum(psprintf(UINT64_FORMAT, recorded));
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

/* An open load may have changed pages that are not in the WAL yet, so it must not be committed. */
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
	BfFamily family = receive_family(PG_GETARG_TEXT_PP(0), PG_GETARG_INT32(1));
	BfNamed *named = bf_open_existing(PG_GETARG_TEXT_PP(0), BF_TO_ADD);

	if (find_load(named) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("filter \"%s\" is already being loaded in this session",
					   RelationGetRelationName(named->relation)));
	bf_record_family(named, family);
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
	load->bulk = bf_bulk_begin(bf_named_handle(named->relation), family, PG_GETARG_INT32(2));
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
