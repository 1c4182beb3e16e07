#include "postgres.h"

#include "named/table/rows.h"

#include "core/bits.h"
#include "miscadmin.h"
#include "named/layers/files.h"
#include "named/layers/growth.h"
#include "named/layers/room.h"
#include "named/pending/store.h"
#include "report.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"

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

/* A scaling filter takes only bits that it has already, because more would overfill its layers. */
static void
unite_page(BfNamed *named, const BfRow *row)
{
	if (bf_growth_of(&named->header)->has_one_layer)
		bf_room_unite_block(named, row->page, row->data);
	else if (bf_page_unite(named->relation, row->page, row->data, true))
		refuse_union(named, "a scaling filter that holds keys cannot be united with another");
}

static void
unite_header(BfNamed *named, const BfHeader *source)
{
	if (source->status != BF_STATUS_READY)
		refuse_union(named, "it is from a filter that had lost its keys");
	/* The fingerprint leaves out the shape of a row key, so only the header can show this. */
	if (source->filter.family != BF_FAMILY_NONE &&
		!bf_families_match(source->filter.family, named->header.filter.family))
		refuse_union(named, "it is from a filter with another key type");
	if (source->filter.layer_count > named->header.filter.layer_count)
		refuse_union(named, "it is from a filter with more layers");
	if (source->filter.family != BF_FAMILY_NONE)
		bf_record_family(named, source->filter.family);
	if (source->traits.holds_intersection)
		bf_record_intersection(named);
	if (bf_growth_of(&named->header)->has_one_layer)
		bf_room_finish_union(named);
}

static void
restore_pending_keys(BfNamed *named, const BfRow *row)
{
	BfPendingKey keys[BF_PAGE_CAPACITY / BF_PENDING_KEY_SIZE];
	int count = (int) (row->data.size / BF_PENDING_KEY_SIZE);
	const uint8 *next = row->data.data;

	for (int i = 0; i < count; i++, next += BF_PENDING_KEY_SIZE)
		keys[i] = (BfPendingKey){{bf_load64(next), bf_load64(next + 8)},
								 .period = (int64) bf_load64(next + 16),
								 .place = i};
	bf_pending_sort(keys, count);
	bf_file_create_pending(named->relation);
	bf_pending_restore(named, keys, count, FrozenTransactionId);
}

/* The first row marks the filter as incomplete, and only the header's row undoes that. */
static void
restore_page(BfNamed *named, const BfRow *row)
{
	BfHeader *header = &named->header;

	bf_file_extend(named->relation, row->page == BF_PENDING_PAGE ? 1 : row->page + 1);
	if (header->status != BF_STATUS_RESTORING)
	{
		bf_header_forget_keys(header);
		header->status = BF_STATUS_RESTORING;
		header->fingerprint = row->fingerprint;
		bf_header_write(named);
	}
	if (row->page == BF_PENDING_PAGE)
		restore_pending_keys(named, row);
	else
		bf_page_unite(named->relation, row->page, row->data, false);
}

static uint64
digest_of_pending_keys(BfNamed *named)
{
	BfPendingScan scan = {named, SnapshotSelf, .with_expired = true};
	uint8 bytes[BF_PENDING_KEY_SIZE];
	uint64 digest = 0;

	if (!smgrexists(RelationGetSmgr(named->relation), BF_PENDING_FORK) ||
		RelationGetNumberOfBlocksInFork(named->relation, BF_PENDING_FORK) == 0)
		return 0;
	while (bf_pending_scan_next(&scan))
		for (int i = 0; i < scan.count; i++)
			digest += bf_pending_key_encode(scan.entries[i].hash, scan.entries[i].period, bytes);
	return digest;
}

/* Checks that the pages are exactly those that were dumped with this header. */
static bool
check_pages(Relation relation, const BfHeader *source, uint64 digest, BfError *error)
{
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	BlockNumber end = RelationGetNumberOfBlocks(relation);
	uint8 data[BF_MAX_BLOCK_SIZE];

	for (BlockNumber page = BF_HEADER_PAGE + 1; page < end; page++)
	{
		BfBytes block = {data, bf_page_copy(relation, page, strategy, data)};

		if (bf_all_zero(block.data, block.size))
			continue;
		if (!bf_check_block(source, page, block.size, error))
			return false;
		digest -= bf_page_digest(page, block);
	}
	FreeAccessStrategy(strategy);
	if (digest == 0)
		return true;
	bf_fail(error, BF_BAD_DATA, "the rows before the header row are incomplete or damaged");
	return bf_hint(error, "TRUNCATE the filter, and insert all the rows of one dump, page 0 last.");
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

static void
restore_header(BfNamed *named, const BfRow *row)
{
	BfNamed *source = bf_named_handle(NULL);
	BfHeader *header = &source->header;
	uint64 digest;
	BfError error;

	bf_named_reserve_layers(source, row->data.size / BF_LAYER_RECORD_SIZE);
	if (!bf_header_row_decode(row, header, &digest, &error))
		refuse_row(named, &error);
	if (bf_may_hold_keys(&named->header))
		unite_header(named, header);
	else
	{
		uint64 of_pending = digest_of_pending_keys(named);

		if (of_pending != 0 && !(header->traits.transactional && bf_may_hold_keys(header)))
			refuse_union(named, "pending keys came before it, but its filter cannot have any");
		if (!check_pages(named->relation, header, digest - of_pending, &error))
			refuse_row(named, &error);
		if (has_parameters(named))
			keep_traits(named, header);
		bf_header_adopt(named, header);
		bf_header_install(named);
	}
	bf_named_free(source);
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

void
bf_restore_row(Relation relation, const BfRow *row)
{
	BfNamed *named = bf_named_handle(relation);
	BfError error;

	bf_lock_structure_unread(named, ExclusiveLock);
	bf_header_read(named);
	if (bf_may_hold_keys(&named->header) &&
		(named->header.traits.transactional || named->header.ttl > 0))
		refuse_union(named, "a transactional or expiring filter that holds keys takes no rows");
	if (has_parameters(named) && !bf_may_hold_keys(&named->header))
		check_may_replace(relation);
	if (!bf_row_check(row, &error) || !bf_row_check_target(row, &named->header, &error))
		refuse_row(named, &error);
	if (row->page == BF_HEADER_PAGE)
		restore_header(named, row);
	else if (bf_may_hold_keys(&named->header))
		unite_page(named, row);
	else
		restore_page(named, row);
	bf_unlock_structure(named, ExclusiveLock);
	bf_named_free(named);
}
