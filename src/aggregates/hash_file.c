/*
 * Reads and writes hashes in temporary files. We transfer whole parts, so BufFile's buffer of 8 kB
 * would only add a copy and many system calls.
 */
#include "postgres.h"

#include "aggregates/hash_file.h"

#include "miscadmin.h"
#include "utils/wait_event.h"

/* Interrupts are checked after each transfer of this many hashes. */
#define HASHES_AT_ONCE ((size_t) 1 << 16)

size_t
bf_hashes_before_part(const BfHash *hashes, size_t count, int part)
{
	size_t low = 0;

	for (size_t high = count; low < high;)
	{
		size_t middle = low + (high - low) / 2;

		if ((int) (hashes[middle].first >> (64 - BF_PART_BITS)) < part)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void
bf_write_hashes(File file, uint64 position, const BfHash *hashes, size_t count)
{
	for (size_t done = 0; done < count; done += HASHES_AT_ONCE)
	{
		int size = (int) (Min(count - done, HASHES_AT_ONCE) * sizeof(BfHash));

		CHECK_FOR_INTERRUPTS();
		if (FileWrite(file, (char *) (hashes + done), size,
					  (off_t) ((position + done) * sizeof(BfHash)),
					  WAIT_EVENT_BUFFILE_WRITE) != size)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not write to temporary file \"%s\": %m", FilePathName(file)));
	}
}

void
bf_read_hashes(File file, uint64 position, BfHash *hashes, size_t count)
{
	for (size_t done = 0; done < count; done += HASHES_AT_ONCE)
	{
		int size = (int) (Min(count - done, HASHES_AT_ONCE) * sizeof(BfHash));

		CHECK_FOR_INTERRUPTS();

		ssize_t got =
			FileRead(file, (char *) (hashes + done), size,
					 (off_t) ((position + done) * sizeof(BfHash)), WAIT_EVENT_BUFFILE_READ);

		if (got < 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read temporary file \"%s\": %m", FilePathName(file)));
		if (got != size)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("temporary file \"%s\" is truncated", FilePathName(file)));
	}
}
