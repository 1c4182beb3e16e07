/*
 * For LD_PRELOAD: statvfs() of a disk of 200 MB that holds nothing but the directory it is asked
 * about. A test cannot mount a real one, because it does not run as root.
 */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier): it declares nftw() */
#include <ftw.h>
#include <sys/statvfs.h>

#define DISK_SIZE 200000000

static off_t used;

static int
count_file(const char *path, const struct stat *file, int type, struct FTW *place)
{
	used += file->st_size;
	return 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those are reserved */
int
statvfs(const char *path, struct statvfs *disk)
{
	used = 0;
	nftw(path, count_file, 8, FTW_PHYS);
	*disk = (struct statvfs){.f_frsize = 1, .f_blocks = DISK_SIZE, .f_bavail = DISK_SIZE - used};
	return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
