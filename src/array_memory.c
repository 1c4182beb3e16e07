/*
 * Allocates large arrays, and fills them from TOAST. PostgreSQL's own detoasting would allocate the
 * memory itself, without huge pages.
 */
#include "postgres.h"

#include "array_memory.h"

#include <sys/mman.h>

#include "access/table.h"
#include "access/tableam.h"

#define HUGE_PAGE_SIZE ((uintptr_t) 2 * 1024 * 1024)

void *
bf_allocate_array(MemoryContext context, size_t size)
{
	char *array = MemoryContextAllocHuge(context, size);

#ifdef MADV_HUGEPAGE
	/* With small pages, nearly every probe of a large filter would also miss the TLB. */
	size_t skipped = -(uintptr_t) array % HUGE_PAGE_SIZE;

	if (size >= skipped + HUGE_PAGE_SIZE)
		(void) madvise(array + skipped, TYPEALIGN_DOWN(HUGE_PAGE_SIZE, size - skipped),
					   MADV_HUGEPAGE);
#endif
	return array;
}

void
bf_fetch_stored(const struct varatt_external *pointer, struct varlena *into)
{
	if (VARATT_EXTERNAL_IS_COMPRESSED(*pointer))
	{
		struct varlena *stored = palloc(TOAST_POINTER_SIZE);

		SET_VARTAG_EXTERNAL(stored, VARTAG_ONDISK);
		memcpy(VARDATA_EXTERNAL(stored), pointer, sizeof(*pointer));

		struct varlena *whole = detoast_attr(stored);

		memcpy(into, whole, pointer->va_rawsize);
		pfree(whole);
		pfree(stored);
		return;
	}

	int32 size = pointer->va_rawsize - VARHDRSZ;
	Relation toast = table_open(pointer->va_toastrelid, AccessShareLock);

	SET_VARSIZE(into, pointer->va_rawsize);
	table_relation_fetch_toast_slice(toast, pointer->va_valueid, size, 0, size, into);
	table_close(toast, AccessShareLock);
}
