#include "postgres.h"

#include "named/layers/files.h"

#include "access/xloginsert.h"
#include "catalog/pg_tablespace_d.h"
#include "catalog/storage_xlog.h"
#include "miscadmin.h"
#include "pages/page.h"
#include "storage/fd.h"

#include <fcntl.h>
#include <sys/statvfs.h>

/* Up to this many pages are written as zeros, which costs less than reserving them. */
#define SMALL_EXTENSION 8

static const PGIOAlignedBlock zeros;

uint64
bf_spare_pages(Oid tablespace)
{
	Oid actual = OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace;
	char path[MAXPGPATH] = "base";
	struct statvfs disk;

	if (actual != DEFAULTTABLESPACE_OID)
		snprintf(path, sizeof(path), "pg_tblspc/%u", actual);

	/* If this fails, so will the allocation. Some network file systems report no size at all. */
	if (statvfs(path, &disk) != 0 || disk.f_blocks == 0)
		return UINT64_MAX;

	/* Taking the last of the space would stop the server at its next WAL segment. */
	uint64 free_bytes = (uint64) disk.f_bavail * disk.f_frsize;
	uint64 reserve = Min((uint64) disk.f_blocks * disk.f_frsize / 8, UINT64_C(1) << 30);

	return (free_bytes - Min(reserve, free_bytes)) / BLCKSZ;
}

void
bf_check_free_space(Oid tablespace, const char *name, uint64 pages)
{
	uint64 spare = bf_spare_pages(tablespace);

	if (pages > spare)
		ereport(ERROR, errcode(ERRCODE_DISK_FULL),
				errmsg("not enough disk space for filter \"%s\": it needs %llu more bytes", name,
					   (unsigned long long) pages * BLCKSZ),
				errdetail("The tablespace can spare %llu bytes. Filters leave the last gigabyte "
						  "free, or the last eighth of a smaller disk.",
						  (unsigned long long) spare * BLCKSZ),
				errhint("Free some space, or use a smaller capacity, a larger error_rate or "
						"another tablespace."));
}

void
bf_check_room_for_pages(Relation relation, BlockNumber end)
{
	BlockNumber length = RelationGetNumberOfBlocks(relation);

	bf_check_free_space(relation->rd_rel->reltablespace, RelationGetRelationName(relation),
						end - Min(end, length));
}

/*
 * A hole would take its disk only when a checkpoint writes to it, which is too late to fail
 * cleanly.
 *
 * These pages must hold no keys. On a file system without fallocate(2), glibc reserves disk by
 * reading a byte of each block and writing it back if it is zero. That would undo a checkpoint's
 * write of the same page in between.
 */
static void
reserve_disk(Relation relation, BlockNumber start, BlockNumber end)
{
#ifdef HAVE_POSIX_FALLOCATE
	char *first_path = BF_RELATION_PATH(RelationGetSmgr(relation));
	BlockNumber segment = start / RELSEG_SIZE;
	char path[MAXPGPATH];

	snprintf(path, sizeof(path), segment == 0 ? "%s" : "%s.%u", first_path, segment);
	pfree(first_path);

	int file = OpenTransientFile(path, O_RDWR | PG_BINARY);
	int failure = errno;

	if (file >= 0)
	{
		do
		{
			CHECK_FOR_INTERRUPTS();
			failure = posix_fallocate(file, (off_t) (start % RELSEG_SIZE) * BLCKSZ,
									  (off_t) (end - start) * BLCKSZ);
		} while (failure == EINTR);
		CloseTransientFile(file);
		if (failure == 0 || failure == EINVAL || failure == EOPNOTSUPP)
			return;
	}
	errno = failure;
	ereport(ERROR, errcode_for_file_access(),
			errmsg("could not extend file \"%s\" of filter \"%s\": %m", path,
				   RelationGetRelationName(relation)));
#endif
}

static void
write_zeros(Relation relation, BlockNumber page)
{
	smgrextend(RelationGetSmgr(relation), MAIN_FORKNUM, page, (char *) zeros.data, false);
}

static void
extend_from(Relation relation, BlockNumber start, BlockNumber end)
{
	BlockNumber length = RelationGetNumberOfBlocks(relation);

	start = Min(start, length);
	if (end <= start + SMALL_EXTENSION)
	{
		for (BlockNumber page = length; page < end; page++)
			write_zeros(relation, page);
		return;
	}
	bf_check_room_for_pages(relation, end);
	while (start < end)
	{
		BlockNumber stop = Min((uint64) end, ((uint64) start / RELSEG_SIZE + 1) * RELSEG_SIZE);

		if (stop > length)
			write_zeros(relation, stop - 1);
		reserve_disk(relation, start, stop);
		start = stop;
		/* Another session may be taking the same free space, so look again after each step. */
		bf_check_room_for_pages(relation, end);
	}
}

void
bf_file_extend(Relation relation, BlockNumber end)
{
	extend_from(relation, end, end);
}

/* Gives a page its header, and writes an image of it to the WAL. */
static void
log_page(Relation relation, ForkNumber fork, BlockNumber page, size_t block_size)
{
	Buffer buffer = ReadBufferExtended(relation, fork, page, RBM_NORMAL, NULL);
	BfRecord record;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	bf_record_begin(&record, relation, true);
	bf_record_edit(&record, buffer, block_size)->as_image = true;
	bf_record_finish(&record);
	UnlockReleaseBuffer(buffer);
}

void
bf_file_allocate(Relation relation, const BfHeader *header, BlockNumber first_unused)
{
	BlockNumber end = bf_page_count(header);

	extend_from(relation, first_unused, end);
	/* Recovery extends a file with zeros up to any page that it has an image of. */
	log_page(relation, MAIN_FORKNUM, end - 1, bf_block_size(bf_newest_layer(&header->filter)));
}

void
bf_file_write_lost_header(SMgrRelation storage, ForkNumber fork, const BfHeader *header,
						  bool logged)
{
	PGIOAlignedBlock page = zeros;
	BfHeader lost = *header;

	bf_header_forget_keys(&lost);
	lost.status = BF_STATUS_LOST;
	bf_page_init(page.data, bf_header_length(&lost));
	bf_header_encode(&lost, bf_page_block(page.data));
	if (logged)
		log_newpage(&BF_LOCATOR_OF(storage), fork, 0, page.data, true);
	PageSetChecksumInplace(page.data, 0);
	if (smgrnblocks(storage, fork) == 0)
		smgrextend(storage, fork, 0, page.data, true);
	else
		smgrwrite(storage, fork, 0, page.data, true);
	/* This write bypasses the buffers, so a checkpoint that is under way would not sync it. */
	if (!SmgrIsTemp(storage))
		smgrimmedsync(storage, fork);
}

void
bf_file_create_fork(SMgrRelation storage, ForkNumber fork, char persistence)
{
	smgrcreate(storage, fork, false);
	if (persistence == RELPERSISTENCE_PERMANENT || fork == INIT_FORKNUM)
		log_smgrcreate(&BF_LOCATOR_OF(storage), fork);
}

void
bf_file_create_pending(Relation relation)
{
	if (!smgrexists(RelationGetSmgr(relation), BF_PENDING_FORK))
		bf_file_create_fork(RelationGetSmgr(relation), BF_PENDING_FORK,
							relation->rd_rel->relpersistence);
	for (BlockNumber page = RelationGetNumberOfBlocksInFork(relation, BF_PENDING_FORK);
		 page < BF_PENDING_ROOTS; page++)
	{
		smgrextend(RelationGetSmgr(relation), BF_PENDING_FORK, page, (char *) zeros.data, false);
		/* A block of one zero byte keeps the image short. The first key gives it its full size. */
		log_page(relation, BF_PENDING_FORK, page, 1);
	}
}
