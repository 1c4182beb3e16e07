#include "postgres.h"

#include "named/storage/header.h"

#include "named/storage/files.h"
#include "pg/report.h"
#include "storage/lmgr.h"

BfNamed *
bf_named_handle(Relation relation)
{
	BfNamed *named = palloc(sizeof(BfNamed));

	named->relation = relation;
	named->relied_on = InvalidXLogRecPtr;
	named->column_family = BF_FAMILY_NONE;
	named->layout.status = BF_STATUS_MISSING;
	named->layout.generation = 0;
	named->layout.traits = (BfTraits){0};
	named->layout.ttl = 0;
	named->layout.filter = (BfFilter){.layers = palloc(sizeof(BfLayer))};
	return named;
}

void
bf_named_free(BfNamed *named)
{
	pfree(named->layout.filter.layers);
	pfree(named);
}

void
bf_named_reserve_layers(BfNamed *named, size_t count)
{
	BfFilter *filter = &named->layout.filter;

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

	size_t wanted = bf_layout_peek_size(bytes);

	for (BlockNumber page = 1; size < wanted && size == page * BF_MAX_BLOCK_SIZE; page++)
		size += bf_page_copy(relation, page, NULL, bytes + size);
	return (BfBytes){bytes, Min(size, wanted)};
}

bool
bf_header_try_read(BfNamed *named, BfError *error)
{
	uint8 bytes[BF_MAX_HEADER_SIZE + BF_MAX_BLOCK_SIZE];
	BfBytes header = read_header_bytes(named->relation, bytes);

	bf_named_reserve_layers(named, header.size / BF_LAYER_RECORD_SIZE);
	if (header.size > 0 && bf_layout_decode(header, &named->layout, error))
		return true;

	named->layout.status = BF_STATUS_MISSING;
	named->layout.filter = (BfFilter){.layers = named->layout.filter.layers};
	named->layout.traits = (BfTraits){0};
	named->layout.ttl = 0;
	return header.size == 0;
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
	if (named->layout.status == BF_STATUS_MISSING)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("filter \"%s\" has no header", name),
				errdetail("It was created as a table, or restored without its data."),
				errhint("Restore its data, or drop it and call bf.reserve."));
	if (named->layout.status == BF_STATUS_LOST)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("filter \"%s\" has lost its keys", name),
				errdetail("It was truncated, or the server crashed while it was unlogged."),
				errhint("Call bf.clear to use it again, empty."));
	if (named->layout.status == BF_STATUS_RESTORING)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("filter \"%s\" is incomplete", name),
				errdetail("A restore of its rows is under way, or has stopped before the last."),
				errhint("Restore its data again, or drop it."));
	/* Release 1.1 recorded char(n) keys as text, but an index's column shows what they were. */
	if (bf_families_match(named->layout.filter.family, named->column_family))
		named->layout.filter.family = named->column_family;
}

static bool
is_current(const BfNamed *named, const uint8 *header)
{
	return bf_load32(header + BF_GENERATION_OFFSET) == named->layout.generation;
}

void
bf_header_refresh(BfNamed *named)
{
	bool current = named->layout.status == BF_STATUS_READY;

	if (current)
	{
		Buffer buffer = bf_page_pin(named->relation, BF_HEADER_PAGE, NULL);
		const uint8 *header = bf_page_block(BufferGetPage(buffer));

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		current = is_current(named, header);
		named->layout.tally = bf_tally_decode(header + BF_TALLY_OFFSET);
		UnlockReleaseBuffer(buffer);
	}
	if (!current)
		read_ready(named);
}

bool
bf_header_reread_if_changed(BfNamed *named)
{
	if (named->layout.status == BF_STATUS_READY)
	{
		/* If we read a generation that is half written, it differs, and we read again with a lock.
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
	size_t size = bf_layout_size(&named->layout);
	BfStatus status = named->layout.status;

	named->layout.generation++;
	bf_layout_encode(&named->layout, bytes);

	/* If a write fails, this copy of the header must not pass for a stored one. */
	named->layout.status = BF_STATUS_MISSING;
	for (int page = (size - 1) / BF_MAX_BLOCK_SIZE; page >= 0; page--)
	{
		size_t start = (size_t) page * BF_MAX_BLOCK_SIZE;

		write_header_page(named, page, bytes + start, Min(size - start, BF_MAX_BLOCK_SIZE));
	}
	named->layout.status = status;
	bf_commit_after(named->relation, named->relied_on);
}

void
bf_header_adopt_layout(BfNamed *named, const BfLayout *source)
{
	BfLayout *layout = &named->layout;
	uint32 generation = layout->generation;
	BfError error;

	bf_named_reserve_layers(named, source->filter.layer_count);

	BfLayer *layers = layout->filter.layers;

	for (int i = 0; i < source->filter.layer_count; i++)
	{
		layers[i] = source->filter.layers[i];
		layers[i].count = 0;
	}
	*layout = *source;
	layout->generation = generation;
	layout->filter.layers = layers;
	bf_filter_detach(&layout->filter, BF_FORM_UNLOADED);
	layout->fingerprint = bf_fingerprint(layout);
	if (!bf_layout_place(layout, &error))
		bf_raise(&error);
}

void
bf_header_adopt(BfNamed *named, const BfFilter *filter, BfStatus status, BfTally tally)
{
	bf_header_adopt_layout(named, &(BfLayout){.status = status, .tally = tally, .filter = *filter});
}

void
bf_header_install(BfNamed *named)
{
	Relation relation = named->relation;

	if (named->layout.traits.transactional)
		bf_file_create_pending(relation);
	if (named->layout.status == BF_STATUS_READY)
		bf_file_allocate(relation, &named->layout, RelationGetNumberOfBlocks(relation));
	else
		bf_file_extend(relation, 1);
	/* After a crash, PostgreSQL replaces an unlogged relation by its init fork. */
	if (relation->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED)
		bf_file_write_lost_header(RelationGetSmgr(relation), INIT_FORKNUM, &named->layout, true);
	bf_header_write(named);
}

/*
 * A lock on the page would not do, because PostgreSQL allows no other heavyweight lock to be taken
 * while one is held.
 */
static ItemPointerData layout_row = {.ip_posid = BF_LAYOUT_LOCK_ROW};

void
bf_lock_layout_unread(BfNamed *named, LOCKMODE mode)
{
	LockTuple(named->relation, &layout_row, mode);
}

void
bf_unlock_layout(BfNamed *named, LOCKMODE mode)
{
	UnlockTuple(named->relation, &layout_row, mode);
}

/* Whether keys of this family suit the filter, and its header does not yet account for them. */
static bool
must_record_family(const BfLayout *layout, BfFamily family)
{
	BfFamily wanted = bf_layout_family(layout);

	return (wanted == BF_FAMILY_NONE || bf_families_match(wanted, family)) &&
		   bf_join_families(layout->filter.family, family) != layout->filter.family;
}

void
bf_record_intersection(BfNamed *named)
{
	named->layout.traits.holds_intersection = true;
	bf_header_write(named);
}

void
bf_header_set_family(BfNamed *named, BfFamily family)
{
	BfLayout *layout = &named->layout;

	if (likely(layout->filter.family == family))
		return;
	if (must_record_family(layout, family))
	{
		bf_lock_layout(named, ExclusiveLock);
		if (must_record_family(layout, family))
		{
			layout->filter.family = bf_join_families(layout->filter.family, family);
			layout->fingerprint = bf_fingerprint(layout);
			bf_header_write(named);
		}
		bf_unlock_layout(named, ExclusiveLock);
	}
	if (!bf_families_match(layout->filter.family, family))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("filter \"%s\" holds %s keys, not %s keys",
					   RelationGetRelationName(named->relation),
					   bf_family_name(bf_layout_family(layout)), bf_family_name(family)));
}
