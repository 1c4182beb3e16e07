/*
 * Memory for a filter's arrays. They are large and accessed at random, so they gain from huge
 * pages, and from being read straight into place.
 */
#ifndef BF_ARRAY_MEMORY_H
#define BF_ARRAY_MEMORY_H

#include "access/detoast.h"
#include "compat.h"

/* The memory is not initialized, and may be larger than 1 GB. */
void *bf_allocate_array(MemoryContext context, size_t size);

/* Reads a value that is stored out of line into such an array. */
void bf_fetch_stored(const struct varatt_external *pointer, struct varlena *into);

#endif
