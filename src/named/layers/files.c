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

#define TRUNCATION_ATTEMPTS 50
#define MICROSECONDS_BETWEEN_ATTEMPTS 5000

static const PGIOAlignedBlock zeros;

/* This is negative if some of the reserve is gone already. */
static int64
bytes_above_reserve(Oid tablespace)
{
	Oid actual = OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace;
	char path[MAXPGPATH] = "base";
	struct statvfs disk;

	if (actual != DEFAULTTABLESPACE_OID)
		snprintf(path, sizeof(path), "pg_tblspc/%u", actual);

	/* If this fails, so will the allocation. Some network file systems report no size at all. */
	if (statvfs(path, &disk) != 0 || disk.f_blocks == 0)
		return PG_INT64_MAX;

	/* Taking the last of the space would stop the server at its next WAL segment. */
	uint64 free_bytes = (uint64) disk.f_bavail * disk.f_frsize;
	uint64 reserve = Min((uint64) disk.f_blocks * disk.f_frsize / 8, UINT64_C(1) << 30);

	return (int64) free_bytes - (int64) reserve;
}

uint64
bf_spare_pages(Oid tablespace)
{
	int64 spare = bytes_above_reserve(tablespace);

	return Max(spare, 0) / BLCKSZ;
}

void
bf_check_free_space(Oid tablespace, const char *name, uint64 pages)
{
	int64 spare = bytes_above_reserve(tablespace);

	if ((int64) pages * BLCKSZ > spare)
		ereport(ERROR, errcode(ERRCODE_DISK_FULL),
				errmsg("not enough disk space for filter \"%s\": it needs %llu more bytes", name,
					   (unsigned long long) pages * BLCKSZ),
				errdetail("The tablespace can spare %llu bytes. Filters leave the last gigabyte "
						  "free, or the last eighth of a smaller disk.",
						  (unsigned long long) Max(spare, 0)),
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
reserve_pages(Relation relation, BlockNumber start, BlockNumber end)
{
	BlockNumber length = RelationGetNumberOfBlocks(relation);

	start = Min(start, length);
	if (end <= start + BF_SMALL_EXTENSION)
	{
		for (BlockNumber page = length; page < end; page++)
			write_zeros(relation, page);
		return;
	}
	while (start < end)
	{
		BlockNumber stop = Min((uint64) end, ((uint64) start / RELSEG_SIZE + 1) * RELSEG_SIZE);

		if (stop > length)
			write_zeros(relation, stop - 1);
		reserve_disk(relation, start, stop);
		start = stop;
	}
}

void
bf_file_extend(Relation relation, BlockNumber end)
{
	if (end > (uint64) RelationGetNumberOfBlocks(relation) + BF_SMALL_EXTENSION)
		bf_check_room_for_pages(relation, end);
	reserve_pages(relation, end, end);
}

void
bf_file_allocate(Relation relation, BfExtent pages)
{
	BlockNumber length = RelationGetNumberOfBlocks(relation);
	BlockNumber end = pages.first + pages.count;

	/* A failed attempt may have left pages without any disk, so we reserve the old ones too. */
	reserve_pages(relation, pages.first, end);
	if (length > pages.first)
		bf_pages_wipe(relation, MAIN_FORKNUM, pages.first, Min(length, end) - pages.first);
	/* Recovery extends a file with zeros up to any page that it has an image of. */
	if (length < end)
		bf_pages_wipe(relation, MAIN_FORKNUM, end - 1, 1);
}

bool
bf_try_lock_to_truncate(Relation relation)
{
	for (int i = 0; i < TRUNCATION_ATTEMPTS; i++)
	{
		if (ConditionalLockRelation(relation, AccessExclusiveLock))
			return true;
		CHECK_FOR_INTERRUPTS();
		pg_usleep(MICROSECONDS_BETWEEN_ATTEMPTS);
	}
	return false;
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
bf_file_save_parameters(Relation relation, const BfHeader *header)
{
	/* After a crash, PostgreSQL replaces an unlogged relation by its init fork. */
	if (relation->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED && relation->rd_index == NULL &&
		header->filter.layer_count > 0)
		bf_file_write_lost_header(RelationGetSmgr(relation), INIT_FORKNUM, header, true);
}
