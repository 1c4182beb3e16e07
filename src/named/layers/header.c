#include "postgres.h"

#include "named/layers/header.h"

#include "access/transam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "named/layers/files.h"
#include "report.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

BfNamed *
bf_named_handle(Relation relation)
{
	BfNamed *named = palloc(sizeof(BfNamed));

	/* The arrays at the end are large, and are only read as far as there are layers. */
	memset(named, 0, offsetof(BfNamed, header.first_page));
	named->relation = relation;
	named->header.filter.layers = palloc(sizeof(BfLayer));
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

/* A server with assertions warns of a lock on a row that is held until the commit. */
static LOCKTAG
tag_of(const BfNamed *named, BfLock lock)
{
	const LockRelId *id = &named->relation->rd_lockInfo.lockRelId;
	LOCKTAG tag;

	if (lock == BF_WRITERS_LOCK)
		SET_LOCKTAG_OBJECT(tag, id->dbId, RelationRelationId, id->relId, lock);
	else
		SET_LOCKTAG_TUPLE(tag, id->dbId, id->relId, BF_HEADER_PAGE, lock);
	return tag;
}

void
bf_lock(const BfNamed *named, BfLock lock, LOCKMODE mode)
{
	LOCKTAG tag = tag_of(named, lock);

	LockAcquire(&tag, mode, false, false);
}

void
bf_unlock(const BfNamed *named, BfLock lock, LOCKMODE mode)
{
	LOCKTAG tag = tag_of(named, lock);

	LockRelease(&tag, mode, false);
}

bool
bf_try_lock(const BfNamed *named, BfLock lock, LOCKMODE mode)
{
	LOCKTAG tag = tag_of(named, lock);

	return LockAcquire(&tag, mode, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

void
bf_lock_structure(BfNamed *named, LOCKMODE mode)
{
	bf_lock(named, BF_STRUCTURE_LOCK, mode);
	bf_header_refresh(named);
}

BfXidOutcome
bf_xid_outcome(BfNamed *named, TransactionId xid)
{
	if (!TransactionIdIsNormal(xid) || xid == named->last_committed)
		return BF_XID_COMMITTED;

	/* The order matters, because a transaction is marked as committed before it stops running. */
	if (TransactionIdIsCurrentTransactionId(xid))
		return BF_XID_OURS;
	if (TransactionIdIsInProgress(xid))
		return BF_XID_RUNNING;

	/*
	 * Before relfrozenxid advances, we remove all traces of the aborted transactions below it. The
	 * committed ones may stay, as after ALTER TABLE, although their status may be forgotten.
	 */
	if (!TransactionIdPrecedes(xid, named->relation->rd_rel->relfrozenxid))
	{
		if (!TransactionIdDidCommit(xid))
			return BF_XID_ABORTED;
		/* If it did not wait for its commit record, an add that finds its keys must. */
		named->relied_on = Max(named->relied_on, TransactionIdGetCommitLSN(xid));
	}
	named->last_committed = xid;
	return BF_XID_COMMITTED;
}

bool
bf_xid_is_visible(BfNamed *named, TransactionId xid)
{
	BfXidOutcome outcome = bf_xid_outcome(named, xid);

	return outcome == BF_XID_OURS || (outcome == BF_XID_COMMITTED &&
									  (named->snapshot == NULL || !TransactionIdIsNormal(xid) ||
									   !XidInMVCCSnapshot(xid, named->snapshot)));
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

static inline uint32
revision_on(Buffer page_0)
{
	return bf_load32(bf_page_block(BufferGetPage(page_0)) + BF_REVISION_OFFSET);
}

static uint32
stored_revision(Relation relation)
{
	Buffer buffer = bf_page_pin(relation, BF_HEADER_PAGE, NULL);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	uint32 revision = revision_on(buffer);

	UnlockReleaseBuffer(buffer);
	return revision;
}

bool
bf_header_was_written(const BfNamed *named)
{
	return stored_revision(named->relation) != named->header.revision;
}

/*
 * The stamp of a header's first page says where the rest of a long header is. In releases
 * before 2.0 it was 0, and the rest began on page 1.
 */
static BfBytes
read_header_bytes(BfNamed *named, BlockNumber page, uint8 *bytes)
{
	Buffer buffer = bf_page_pin(named->relation, page, NULL);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);

	size_t size = Min(bf_page_block_size(BufferGetPage(buffer)), BF_MAX_BLOCK_SIZE);
	BfExtent rest = {Max(*bf_page_stamp(BufferGetPage(buffer)), 1), 0};

	memcpy(bytes, bf_page_block(BufferGetPage(buffer)), size);
	UnlockReleaseBuffer(buffer);

	size_t wanted = size == BF_MAX_BLOCK_SIZE ? bf_header_peek_length(bytes) : size;

	/* A page that was used again since we learnt its number may name any other. */
	while (size < wanted && size == (rest.count + 1) * BF_MAX_BLOCK_SIZE &&
		   (uint64) rest.first + rest.count < RelationGetNumberOfBlocks(named->relation))
		size += bf_page_copy(named->relation, rest.first + rest.count++, NULL, bytes + size);
	named->header_page = page;
	named->header_rest = rest;
	return (BfBytes){bytes, Min(size, wanted)};
}

static void
forget_header(BfNamed *named)
{
	BfLayer *layers = named->header.filter.layers;

	memset(&named->header, 0, offsetof(BfHeader, first_page));
	named->header.first_row[0] = 1;
	named->header.filter.layers = layers;
}

static bool
try_read_page(BfNamed *named, BlockNumber page, BfError *error)
{
	uint8 bytes[BF_MAX_HEADER_SIZE + BF_MAX_BLOCK_SIZE];
	BfBytes stored = read_header_bytes(named, page, bytes);

	bf_named_reserve_layers(named, stored.size / BF_LAYER_RECORD_SIZE);
	if (bf_header_decode(stored, &named->header, error))
		return true;
	forget_header(named);
	return stored.size == 0 && page == BF_HEADER_PAGE;
}

/* Follows the generations from the oldest to the newest that the handle may see. */
static bool
try_read_newest(BfNamed *named, uint32 revision, BfError *error)
{
	const BfPlacement *placement = &named->header.placement;
	bool is_read = try_read_page(named, BF_HEADER_PAGE, error);

	named->creator = named->watched = InvalidTransactionId;
	while (is_read && placement->next_page != 0 && stored_revision(named->relation) == revision)
	{
		BlockNumber previous = named->header_page;
		TransactionId xid = placement->next_xid;
		BfXidOutcome outcome = bf_xid_outcome(named, xid);

		CHECK_FOR_INTERRUPTS();
		if (outcome == BF_XID_OURS || (outcome == BF_XID_RUNNING && named->snapshot == NULL))
		{
			named->watched = xid;
			named->watched_outcome = outcome;
		}
		if (outcome == BF_XID_RUNNING || (outcome == BF_XID_OURS && named->skips_own) ||
			!bf_xid_is_visible(named, xid))
			break;
		is_read = try_read_page(named, placement->next_page, error);
		if (is_read && placement->is_hidden &&
			(!named->builds || named->header.status == BF_STATUS_MISSING))
			return try_read_page(named, previous, error);
		named->creator = xid;
	}
	return is_read;
}

bool
bf_header_try_read(BfNamed *named, BfError *error)
{
	named->reads++;
	if (!has_pages(named->relation))
	{
		forget_header(named);
		named->header_page = BF_HEADER_PAGE;
		named->creator = named->watched = InvalidTransactionId;
		return true;
	}
	for (;;)
	{
		uint32 revision = stored_revision(named->relation);
		bool is_read = try_read_newest(named, revision, error);

		named->header.revision = revision;
		if (stored_revision(named->relation) == revision)
			return is_read;
		CHECK_FOR_INTERRUPTS();
	}
}

static void
refuse_damage(const BfNamed *named, const BfError *error)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("filter \"%s\" is damaged: %s", RelationGetRelationName(named->relation),
				   error->message),
			errhint("%s", error->hint[0] != '\0' ? error->hint
												 : "Drop it, and restore it or fill it again."));
}

void
bf_header_read(BfNamed *named)
{
	BfError error;

	if (!bf_header_try_read(named, &error))
		refuse_damage(named, &error);
}

void
bf_header_read_page(BfNamed *named, BlockNumber page)
{
	BfError error;

	if (has_pages(named->relation) && !try_read_page(named, page, &error))
		refuse_damage(named, &error);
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
				errhint("Restore its data, or drop it and call bf.create."));
	if (named->header.status == BF_STATUS_LOST)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("filter \"%s\" has lost its keys", name),
				errdetail("It was truncated, or the server crashed while it was unlogged."),
				errhint("Fill it again with bf.reload, or call bf.clear to use it empty."));
	if (named->header.status == BF_STATUS_RESTORING)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("filter \"%s\" is incomplete", name),
				errdetail("A restore of its rows is under way, or has stopped before the last."),
				errhint("Restore its data again, or drop it."));
	/* Release 1.1 recorded char(n) keys as text, but an index's column shows what they were. */
	if (bf_families_match(named->header.filter.family, named->column_family))
		named->header.filter.family = named->column_family;
}

/* If we read a revision that is half written, it differs, and the caller reads again with a lock.
 */
static bool
is_current(BfNamed *named, Buffer page_0)
{
	pg_read_barrier();
	return named->header.status == BF_STATUS_READY &&
		   revision_on(page_0) == named->header.revision &&
		   (likely(!TransactionIdIsValid(named->watched)) ||
			bf_xid_outcome(named, named->watched) == named->watched_outcome);
}

bool
bf_header_reread_if_changed(BfNamed *named)
{
	if (named->header.status == BF_STATUS_READY)
	{
		Buffer page_0 = bf_page_pin(named->relation, BF_HEADER_PAGE, NULL);
		bool is_same = is_current(named, page_0);

		ReleaseBuffer(page_0);
		if (is_same)
			return false;
	}
	read_ready(named);
	return true;
}

void
bf_header_refresh(BfNamed *named)
{
	bool is_oldest = named->header_page == BF_HEADER_PAGE;

	/* A later generation's page may have been cut off the file since we last had a lock on that. */
	if ((!is_oldest || named->header.status != BF_STATUS_READY) &&
		bf_header_reread_if_changed(named))
		return;

	Buffer buffer = bf_page_pin(named->relation, named->header_page, NULL);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	bf_tally_decode(bf_page_block(BufferGetPage(buffer)) + BF_TALLY_OFFSET, &named->header);

	bool is_same = is_oldest && is_current(named, buffer);

	UnlockReleaseBuffer(buffer);
	if (!is_same)
		bf_header_reread_if_changed(named);
}

/* A long header does not fit in one WAL record, so its rest goes to new pages first. */
static void
write_rest(BfNamed *named, const uint8 *bytes, size_t size)
{
	BlockNumber pages = (size - 1) / BF_MAX_BLOCK_SIZE;

	named->header_rest = pages > 0 ? bf_allocate_pages(named, pages) : (BfExtent){0};
	for (BlockNumber i = 0; i < pages; i++)
	{
		size_t start = (i + 1) * BF_MAX_BLOCK_SIZE;
		BfBytes part = {bytes + start, Min(size - start, BF_MAX_BLOCK_SIZE)};
		Buffer buffer = bf_page_pin(named->relation, named->header_rest.first + i, NULL);
		BfRecord record;

		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		bf_record_begin(&record, named->relation, true);
		bf_edit_write(bf_record_edit(&record, buffer, part.size), 0, part.data, part.size);
		bf_record_finish(&record);
		UnlockReleaseBuffer(buffer);
	}
}

void
bf_header_write(BfNamed *named)
{
	BfHeader *header = &named->header;
	uint8 bytes[BF_MAX_HEADER_SIZE];
	BfStatus status = header->status;
	bool is_oldest = named->header_page == BF_HEADER_PAGE;

	header->placement.is_stored = true;
	header->revision = stored_revision(named->relation) + 1;
	bf_header_encode(header, bytes);

	size_t size = bf_header_length(header);

	/* If a write fails, this copy of the header must not pass for a stored one. */
	header->status = BF_STATUS_MISSING;
	write_rest(named, bytes, size);
	size = Min(size, BF_MAX_BLOCK_SIZE);

	Buffer own = bf_page_pin(named->relation, named->header_page, NULL);
	Buffer page_0 = is_oldest ? own : bf_page_pin(named->relation, BF_HEADER_PAGE, NULL);
	size_t old_size = Min(bf_page_block_size(BufferGetPage(own)), BF_MAX_BLOCK_SIZE);
	BfRecord record;

	LockBuffer(own, BUFFER_LOCK_EXCLUSIVE);
	if (!is_oldest)
		LockBuffer(page_0, BUFFER_LOCK_EXCLUSIVE);
	bf_record_begin(&record, named->relation, true);

	BfEdit *edit = bf_record_edit(&record, own, size);

	bf_edit_restamp(edit, named->header_rest.first);
	bf_edit_write(edit, 0, bytes, size);
	if (old_size > size)
		memset(edit->block + size, 0, old_size - size);
	if (!is_oldest)
		bf_edit_write(bf_record_edit(&record, page_0, bf_page_block_size(BufferGetPage(page_0))),
					  BF_REVISION_OFFSET, bytes + BF_REVISION_OFFSET, sizeof(uint32));

	XLogRecPtr written = bf_record_finish(&record);

	if (!is_oldest)
		UnlockReleaseBuffer(page_0);
	UnlockReleaseBuffer(own);
	header->status = status;
	named->reads++;
	named->relied_on = Max(named->relied_on, written);
	bf_commit_after(named->relation, named->relied_on);
}

void
bf_header_adopt(BfNamed *named, const BfHeader *source)
{
	BfHeader *header = &named->header;
	BfPlacement placement = header->placement;
	BfError error;

	bf_named_reserve_layers(named, source->filter.layer_count);

	BfLayer *layers = header->filter.layers;

	*header = *source;
	header->placement = placement;
	header->filter.layers = layers;
	for (int i = 0; i < source->filter.layer_count; i++)
	{
		layers[i] = source->filter.layers[i];
		layers[i].count = 0;
		header->first_page[i] = 0;
	}
	bf_filter_detach(&header->filter, BF_FORM_UNLOADED);
	/* During a restore it is that of the rows, and there may be no parameters yet. */
	if (header->status != BF_STATUS_RESTORING)
		header->fingerprint = bf_fingerprint(header);
	if (!bf_header_derive(header, &error))
		bf_raise(&error);
}

void
bf_header_install(BfNamed *named)
{
	const BfHeader *header = &named->header;

	bf_file_extend(named->relation, 1);
	for (int i = 0; header->status == BF_STATUS_READY && i < header->filter.layer_count; i++)
		if (header->first_page[i] == 0)
			bf_allocate_layer(named, i);
	/* No rollback undoes this, so a generation of ours does it just before the commit. */
	if (!TransactionIdIsCurrentTransactionId(named->creator))
		bf_file_save_parameters(named->relation, header);
	bf_header_write(named);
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
	bf_check_family(named, family);
}

void
bf_record_traits(BfNamed *named, BfTraits traits)
{
	bf_lock_structure(named, ExclusiveLock);
	named->header.traits = traits;
	named->header.fingerprint = bf_fingerprint(&named->header);
	bf_header_write(named);
	bf_unlock_structure(named, ExclusiveLock);
}

void
bf_check_family(const BfNamed *named, BfFamily family)
{
	BfFamily own = bf_header_family(&named->header);

	if (own != BF_FAMILY_NONE && !bf_families_match(own, family))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("filter \"%s\" holds %s keys, not %s keys",
					   RelationGetRelationName(named->relation), bf_family_name(own),
					   bf_family_name(family)));
}
