/*
 * Takes the rows of a dump. They are collected in a new generation, whose status is "restoring"
 * until the header's row has come and vouches for all the others.
 *
 * If the filter held no keys, that generation replaces it at once, so its rows may come in several
 * transactions. If it held keys, the generation stays hidden, and is united with them at the end.
 */
#include "postgres.h"

#include "named/table/rows.h"

#include "core/bits.h"
#include "miscadmin.h"
#include "named/filter.h"
#include "named/generation.h"
#include "named/layers/block.h"
#include "named/layers/files.h"
#include "named/layers/room.h"
#include "named/pending/fold.h"
#include "report.h"
#include "utils/acl.h"

/* A table that was made without a filter's rows has none. */
static bool
has_parameters(const BfNamed *named)
{
	return named->header.filter.layer_count > 0;
}

static __attribute__((noreturn)) void
refuse_row(const BfNamed *named, const BfError *error)
{
	ereport(ERROR, errcode(bf_sqlstate(error)),
			errmsg("cannot put this row into filter \"%s\": %s",
				   RelationGetRelationName(named->relation), error->message),
			error->hint[0] != '\0' ? errhint("%s", error->hint) : 0);
}

static void
refuse_union(const BfNamed *named, const char *reason)
{
	BfError error;

	bf_fail(&error, BF_UNSUPPORTED, "%s", reason);
	bf_hint(&error, BF_REPLACING_HINT);
	refuse_row(named, &error);
}

/*
 * Makes room for the dump's pages up to `last`. We learn how many there are only from the last row,
 * so they lie at the end of the file, and must move if something else has been put after them.
 */
static void
reach_page(BfNamed *named, uint64 last)
{
	Relation relation = named->relation;
	BfExtent *rows = &named->header.placement.rows;
	BfExtent old = *rows;

	if (old.count < last)
	{
		BlockNumber first = bf_end_of_used_pages(named);

		bf_pages_wipe(relation, MAIN_FORKNUM, first, RelationGetNumberOfBlocks(relation) - first);
		bf_file_extend(relation, first + old.count);
		bf_pages_copy(relation, old.first, relation, first, old.count, true);
		*rows = (BfExtent){first, BF_TO_THE_END};
		bf_header_write(named);
	}
	bf_file_extend(relation, Min(rows->first + last, BF_MAX_PAGES));
}

static void
restore_page(BfNamed *named, const BfRow *row)
{
	reach_page(named, row->page);
	bf_page_unite(named->relation, named->header.placement.rows.first + row->page - 1, row->data,
				  BF_UNITE_LOGGED);
}

static void
restore_pending_keys(BfNamed *named, const BfRow *row)
{
	for (const uint8 *key = row->data.data; key < row->data.data + row->data.size;
		 key += BF_PENDING_KEY_SIZE)
		bf_pending_restore(named, (BfHash){bf_load64(key), bf_load64(key + 8)},
						   (int64) bf_load64(key + 16));
}

/* Checks that the pages and the pending keys are exactly those that were dumped with this header.
 */
static bool
check_rows(BfNamed *named, const BfHeader *source, uint64 digest, BfError *error)
{
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	BfExtent rows = named->header.placement.rows;
	BfPendingScan scan = {named, .takes_all = true};
	uint8 data[BF_PAGE_CAPACITY];

	for (BlockNumber page = 1; page <= rows.count; page++)
	{
		BfBytes block = {data,
						 bf_page_copy(named->relation, rows.first + page - 1, strategy, data)};

		if (bf_all_zero(block.data, block.size))
			continue;
		if (!bf_check_block(source, page, block.size, error))
			return false;
		digest -= bf_page_digest(page, block);
	}
	FreeAccessStrategy(strategy);
	while (bf_pending_scan_next(&scan))
		for (const BfEntry *key = scan.entries; key < scan.entries + scan.count; key++)
		{
			if (source->ttl == 0 && key->period != 0)
				return bf_fail(error, BF_BAD_DATA,
							   "a pending key has a time, but keys never expire");
			digest -= bf_pending_key_encode(key->hash, key->period, data);
		}
	if (digest == 0)
		return true;
	bf_fail(error, BF_BAD_DATA, "the rows before the header row are incomplete or damaged");
	return bf_hint(error,
				   named->header.placement.is_hidden
					   ? "Insert all the rows of one dump, page 0 last."
					   : "TRUNCATE the filter, and insert all the rows of one dump, page 0 last.");
}

/*
 * Rows replace a filter's keys and sizes. But the programs that use it rely on its traits, so those
 * must not change unnoticed.
 */
static void
keep_traits(const BfNamed *named, BfHeader *source)
{
	const BfTraits *own = &named->header.traits;
	BfFamily family = bf_header_family(source);
	BfError error;

	if (named->header.ttl != source->ttl ||
		(own->declared_family != BF_FAMILY_NONE && family != BF_FAMILY_NONE &&
		 !bf_families_match(family, own->declared_family)))
	{
		bf_fail(&error, BF_BAD_ARGUMENT, "it is from a filter with another %s",
				named->header.ttl != source->ttl ? "ttl" : "key type");
		bf_hint(&error, "Drop this filter, and copy the other with CREATE TABLE ... USING "
						"bloomfilter AS TABLE.");
		refuse_row(named, &error);
	}
	source->traits.transactional |= own->transactional;
	if (own->declared_family != BF_FAMILY_NONE)
		source->traits.declared_family = own->declared_family;
}

/* Makes the pages that have come the layers of this header. */
static void
adopt_rows(BfNamed *named, const BfHeader *source)
{
	BfHeader *header = &named->header;
	uint64 pending = header->tally.pending;

	if (source->status == BF_STATUS_READY)
	{
		reach_page(named, bf_page_count(source) - 1);

		BlockNumber last = header->placement.rows.first + bf_page_count(source) - 2;
		uint8 data[BF_PAGE_CAPACITY];

		/* The file was extended without WAL, and an image of its last page extends a standby's. */
		if (bf_page_copy(named->relation, last, NULL, data) == 0)
			bf_pages_wipe(named->relation, MAIN_FORKNUM, last, 1);
		bf_close_rows(named);
	}
	bf_header_adopt(named, source);
	header->tally.pending = pending;
	for (int i = 0; source->status == BF_STATUS_READY && i < header->filter.layer_count; i++)
		header->first_page[i] = header->placement.rows.first + header->first_row[i] - 1;
	header->placement.rows = (BfExtent){0};
	bf_header_install(named);
}

static void
restore_header(BfNamed *named, const BfRow *row)
{
	BfNamed *source = bf_named_handle(NULL);
	uint64 digest;
	BfError error;

	bf_named_reserve_layers(source, row->data.size / BF_LAYER_RECORD_SIZE);
	if (!bf_header_row_decode(row, &source->header, &digest, &error))
		refuse_row(named, &error);
	bf_close_rows(named);
	if (!check_rows(named, &source->header, digest, &error))
		refuse_row(named, &error);
	if (has_parameters(named))
		keep_traits(named, &source->header);
	adopt_rows(named, &source->header);
	bf_named_free(source);
}

/* ORs the layers of one generation into those of another, and returns whether that sets a bit. */
static bool
unite_layers(const BfNamed *from, const BfNamed *to, BfUniting how)
{
	bool sets_bit = false;

	for (int i = 0; i < from->header.filter.layer_count; i++)
		for (BlockNumber block = 0; block < bf_layer_extent(&from->header, i).count; block++)
		{
			uint8 data[BF_PAGE_CAPACITY];
			BfBytes bits = {data, bf_block_copy(from, i, block, NULL, data)};

			sets_bit |= bf_page_unite(to->relation, to->header.first_page[i] + block, bits, how);
		}
	return sets_bit;
}

static bool
brings_keys(BfNamed *restored, BfNamed *old)
{
	BfPendingScan scan = {restored};

	while (bf_pending_scan_next(&scan))
		for (int i = 0; i < scan.count; i++)
			if (!bf_named_test_one(old, scan.entries[i].hash))
				return true;
	return unite_layers(restored, old, BF_UNITE_DRY_RUN);
}

/* Gives the restored generation the keys of the one before it, or discards it if it adds nothing.
 */
static void
unite_with_old(BfNamed *restored, BfNamed *old)
{
	const BfHeader *header = &restored->header;
	BfFamily family = header->filter.family;

	bf_header_refresh(old);
	if (header->status != BF_STATUS_READY)
		refuse_union(old, "it is from a filter that had lost its keys");
	/* The fingerprint leaves out the shape of a row key, so only the header can show this. */
	if (family != BF_FAMILY_NONE && !bf_families_match(family, old->header.filter.family))
		refuse_union(old, "it is from a filter with another key type");
	if (header->filter.layer_count > old->header.filter.layer_count)
		refuse_union(old, "it is from a filter with more layers");
	/* A coordinator would never look here for the keys of another shard. */
	if (old->header.traits.shard_count > 1 &&
		(header->traits.shard_count != old->header.traits.shard_count ||
		 header->traits.shard_number != old->header.traits.shard_number))
		refuse_union(old, "it is not from a copy of this shard");
	if (!brings_keys(restored, old))
	{
		bf_generation_discard_next(old);
		if (family != BF_FAMILY_NONE)
			bf_record_family(old, family);
		return;
	}
	if (!bf_is_non_scaling(header))
		refuse_union(old, "a scaling filter that holds keys cannot be united with another");

	BfTraits traits = old->header.traits;

	traits.holds_intersection |= header->traits.holds_intersection;
	bf_record_traits(restored, traits);
	bf_record_family(restored, old->header.filter.family);
	unite_layers(old, restored, BF_UNITE_LOGGED);
	bf_fold_into(old, restored);
	bf_fold_all(restored);
	bf_count_union(restored, bf_named_count(old));
	bf_generation_finish(restored, NULL);
}

/* A filter that is being replaced does not answer, and may never again if the rows stop coming. */
static void
check_may_replace(Relation relation)
{
	if (relation->rd_createSubid == InvalidSubTransactionId &&
		pg_class_aclcheck(RelationGetRelid(relation), GetUserId(), ACL_TRUNCATE) != ACLCHECK_OK)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to replace filter \"%s\"", RelationGetRelationName(relation)),
			errdetail("Rows replace a filter that holds no keys, which needs the TRUNCATE "
					  "privilege."),
			errhint("To add keys, use bf.load."));
}

static void
begin_restore(BfNamed *named, uint64 fingerprint)
{
	BfNamed *restoring = bf_named_handle(NULL);
	bool is_union = bf_may_hold_keys(&named->header);

	if (has_parameters(named))
		bf_header_adopt(restoring, &named->header);
	bf_header_forget_keys(&restoring->header);
	restoring->header.status = BF_STATUS_RESTORING;
	restoring->header.fingerprint = fingerprint;
	bf_generation_begin(named, &restoring->header);
	if (!is_union)
		bf_generation_finish(named, NULL);
	bf_named_free(restoring);
}

void
bf_restore_row(Relation relation, const BfRow *row)
{
	BfNamed *named = bf_named_handle(relation);
	BfNamed *old = bf_named_handle(relation);
	BfError error;

	named->builds = true;
	bf_lock_writers(named, ExclusiveLock);
	bf_header_read(old);

	bool is_union = bf_may_hold_keys(&old->header);

	if (is_union && old->header.ttl > 0)
		refuse_union(old, "an expiring filter that holds keys takes no rows");
	if (has_parameters(old) && !is_union)
		check_may_replace(relation);
	if (!bf_row_check(row, &error) || !bf_row_check_target(row, &old->header, &error) ||
		!bf_row_check_target(row, &named->header, &error))
		refuse_row(named, &error);
	if (named->header.status != BF_STATUS_RESTORING)
		begin_restore(named, row->fingerprint);

	bf_lock(named, BF_FOLD_LOCK, ExclusiveLock);
	bf_lock(named, BF_STRUCTURE_LOCK, ExclusiveLock);
	bf_header_read(named);
	(row->page == BF_HEADER_PAGE    ? restore_header
	 : row->page == BF_PENDING_PAGE ? restore_pending_keys
									: restore_page)(named, row);
	bf_unlock_structure(named, ExclusiveLock);
	bf_unlock(named, BF_FOLD_LOCK, ExclusiveLock);

	if (is_union && row->page == BF_HEADER_PAGE)
		unite_with_old(named, old);
	bf_named_free(old);
	bf_named_free(named);
}
