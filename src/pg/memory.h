/* Memory for large arrays that are accessed at random. */
#ifndef BF_MEMORY_H
#define BF_MEMORY_H

/* Not initialized, and not limited to 1 GB. Advises huge pages for a large one. */
void *bf_allocate_array(MemoryContext context, size_t size);

#endif
