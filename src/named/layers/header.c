#include "postgres.h"

#include "named/layers/header.h"

#include "named/layers/files.h"
#include "report.h"
#include "storage/lmgr.h"

BfNamed *
bf_named_handle(Relation relation)
{
	BfNamed *named = palloc(sizeof(BfNamed));

	named->relation = relation;
	named->relied_on = InvalidXLogRecPtr;
	named->column_family = BF_FAMILY_NONE;
	named->header.status = BF_STATUS_MISSING;
	named->header.revision = 0;
	named->header.traits = (BfTraits){0};
	named->header.ttl = 0;
	named->header.filter = (BfFilter){.layers = palloc(sizeof(BfLayer))};
	return named;
}

void
bf_named_free(BfNamed *named)
{
	pfree(named->header.filter.layers);
	pfree(named);
}

void
bf_named_reserve_layers(BfNamed *named, size_t count)
{
	BfFilter *filter = &named->header.filter;

	filter->layers = repalloc(filter->layers, Max(count, 1) * sizeof(BfLayer));
}

/*
 * Asking for the length costs a system call. We remember the answer in the relation's target block,
 * which PostgreSQL resets whenever the file is truncated or replaced.
 */
static bool
has_pages(Relation relation)
{
	if (RelationGetTargetBlock(relation) == BF_HEADER_PAGE)
		return true;
	if (RelationGetNumberOfBlocks(relation) == 0)
		return false;
	RelationSetTargetBlock(relation, BF_HEADER_PAGE);
	return true;
}

/*
 * A header of several pages can be read without locking them all. It only ever gets longer, and its
 * first page, which holds its length, is written last.
 */
static BfBytes
read_header_bytes(Relation relation, uint8 *bytes)
{
	size_t size = has_pages(relation) ? bf_page_copy(relation, BF_HEADER_PAGE, NULL, bytes) : 0;

	if (size < BF_MAX_BLOCK_SIZE)
		return (BfBytes){bytes, size};

	size_t wanted = bf_header_peek_length(bytes);

	for (BlockNumber page = 1; size < wanted && size == page * BF_MAX_BLOCK_SIZE; page++)
		size += bf_page_copy(relation, page, NULL, bytes + size);
	return (BfBytes){bytes, Min(size, wanted)};
}

bool
bf_header_try_read(BfNamed *named, BfError *error)
{
	uint8 bytes[BF_MAX_HEADER_SIZE + BF_MAX_BLOCK_SIZE];
	BfBytes stored = read_header_bytes(named->relation, bytes);

	bf_named_reserve_layers(named, stored.size / BF_LAYER_RECORD_SIZE);
	if (stored.size > 0 && bf_header_decode(stored, &named->header, error))
		return true;

	named->header.status = BF_STATUS_MISSING;
	named->header.filter = (BfFilter){.layers = named->header.filter.layers};
	named->header.traits = (BfTraits){0};
	named->header.ttl = 0;
	return stored.size == 0;
}

void
bf_header_read(BfNamed *named)
{
	BfError error;

	if (!bf_header_try_read(named, &error))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("filter \"%s\" is damaged: %s", RelationGetRelationName(named->relation),
					   error.message),
				errhint("%s", error.hint[0] != '\0' ? error.hint
													: "Drop it, and restore it or fill it again."));
}

static void
read_ready(BfNamed *named)
{
	const char *name = RelationGetRelationName(named->relation);

	bf_header_read(named);
	if (named->header.status == BF_STATUS_MISSING)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("filter \"%s\" has no header", name),
				errdetail("It was created as a table, or restored without its data."),
				errhint("Restore its data, or drop it and call bf.reserve."));
	if (named->header.status == BF_STATUS_LOST)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("filter \"%s\" has lost its keys", name),
				errdetail("It was truncated, or the server crashed while it was unlogged."),
				errhint("Call bf.clear to use it again, empty."));
	if (named->header.status == BF_STATUS_RESTORING)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("filter \"%s\" is incomplete", name),
				errdetail("A restore of its rows is under way, or has stopped before the last."),
				errhint("Restore its data again, or drop it."));
	/* Release 1.1 recorded char(n) keys as text, but an index's column shows what they were. */
	if (bf_families_match(named->header.filter.family, named->column_family))
		named->header.filter.family = named->column_family;
}

static bool
is_current(const BfNamed *named, const uint8 *stored)
{
	return bf_load32(stored + BF_REVISION_OFFSET) == named->header.revision;
}

void
bf_header_refresh(BfNamed *named)
{
	bool current = named->header.status == BF_STATUS_READY;

	if (current)
	{
		Buffer buffer = bf_page_pin(named->relation, BF_HEADER_PAGE, NULL);
		const uint8 *stored = bf_page_block(BufferGetPage(buffer));

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		current = is_current(named, stored);
		named->header.tally = bf_tally_decode(stored + BF_TALLY_OFFSET);
		UnlockReleaseBuffer(buffer);
	}
	if (!current)
		read_ready(named);
}

bool
bf_header_reread_if_changed(BfNamed *named)
{
	if (named->header.status == BF_STATUS_READY)
	{
		/* If we read a revision that is half written, it differs, and we read again with a lock.
		 */
		Buffer buffer = bf_page_pin(named->relation, BF_HEADER_PAGE, NULL);
		bool current = is_current(named, bf_page_block(BufferGetPage(buffer)));

		ReleaseBuffer(buffer);
		if (current)
			return false;
	}
	read_ready(named);
	return true;
}

static void
write_header_page(BfNamed *named, BlockNumber page, const uint8 *bytes, size_t size)
{
	Buffer buffer = bf_page_pin(named->relation, page, NULL);
	Page stored = BufferGetPage(buffer);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);

	size_t old_size = Min(bf_page_block_size(stored), BF_MAX_BLOCK_SIZE);

	if (old_size != size || memcmp(bf_page_block(stored), bytes, size) != 0)
	{
		BfRecord record;

		bf_record_begin(&record, named->relation, true);

		BfEdit *edit = bf_record_edit(&record, buffer, size);

		bf_edit_write(edit, 0, bytes, size);
		if (old_size > size)
			memset(edit->block + size, 0, old_size - size);
		bf_record_finish(&record);
	}
	named->relied_on = Max(named->relied_on, PageGetLSN(stored));
	UnlockReleaseBuffer(buffer);
}

void
bf_header_write(BfNamed *named)
{
	uint8 bytes[BF_MAX_HEADER_SIZE];
	size_t size = bf_header_length(&named->header);
	BfStatus status = named->header.status;

	named->header.revision++;
	bf_header_encode(&named->header, bytes);

	/* If a write fails, this copy of the header must not pass for a stored one. */
	named->header.status = BF_STATUS_MISSING;
	for (int page = (size - 1) / BF_MAX_BLOCK_SIZE; page >= 0; page--)
	{
		size_t start = (size_t) page * BF_MAX_BLOCK_SIZE;

		write_header_page(named, page, bytes + start, Min(size - start, BF_MAX_BLOCK_SIZE));
	}
	named->header.status = status;
	bf_commit_after(named->relation, named->relied_on);
}

void
bf_header_adopt(BfNamed *named, const BfHeader *source)
{
	BfHeader *header = &named->header;
	uint32 revision = header->revision;
	BfError error;

	bf_named_reserve_layers(named, source->filter.layer_count);

	BfLayer *layers = header->filter.layers;

	for (int i = 0; i < source->filter.layer_count; i++)
	{
		layers[i] = source->filter.layers[i];
		layers[i].count = 0;
	}
	*header = *source;
	header->revision = revision;
	header->filter.layers = layers;
	bf_filter_detach(&header->filter, BF_FORM_UNLOADED);
	header->fingerprint = bf_fingerprint(header);
	if (!bf_header_place(header, &error))
		bf_raise(&error);
}

void
bf_header_install(BfNamed *named)
{
	Relation relation = named->relation;

	if (named->header.traits.transactional)
		bf_file_create_pending(relation);
	if (named->header.status == BF_STATUS_READY)
		bf_file_allocate(relation, &named->header, RelationGetNumberOfBlocks(relation));
	else
		bf_file_extend(relation, 1);
	/* After a crash, PostgreSQL replaces an unlogged relation by its init fork. */
	if (relation->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED)
		bf_file_write_lost_header(RelationGetSmgr(relation), INIT_FORKNUM, &named->header, true);
	bf_header_write(named);
}

/*
 * A lock on the page would not do, because PostgreSQL allows no other heavyweight lock to be taken
 * while one is held.
 */
static ItemPointerData structure_row = {.ip_posid = BF_STRUCTURE_LOCK_ROW};

void
bf_lock_structure_unread(BfNamed *named, LOCKMODE mode)
{
	LockTuple(named->relation, &structure_row, mode);
}

void
bf_unlock_structure(BfNamed *named, LOCKMODE mode)
{
	UnlockTuple(named->relation, &structure_row, mode);
}

/* Whether keys of this family suit the filter, and its header does not yet account for them. */
static bool
must_record_family(const BfHeader *header, BfFamily family)
{
	BfFamily wanted = bf_header_family(header);

	return (wanted == BF_FAMILY_NONE || bf_families_match(wanted, family)) &&
		   bf_join_families(header->filter.family, family) != header->filter.family;
}

void
bf_record_intersection(BfNamed *named)
{
	named->header.traits.holds_intersection = true;
	bf_header_write(named);
}

void
bf_record_family(BfNamed *named, BfFamily family)
{
	BfHeader *header = &named->header;

	if (likely(header->filter.family == family))
		return;
	if (must_record_family(header, family))
	{
		bf_lock_structure(named, ExclusiveLock);
		if (must_record_family(header, family))
		{
			header->filter.family = bf_join_families(header->filter.family, family);
			header->fingerprint = bf_fingerprint(header);
			bf_header_write(named);
		}
		bf_unlock_structure(named, ExclusiveLock);
	}
	if (!bf_families_match(header->filter.family, family))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("filter \"%s\" holds %s keys, not %s keys",
					   RelationGetRelationName(named->relation),
					   bf_family_name(bf_header_family(header)), bf_family_name(family)));
}
