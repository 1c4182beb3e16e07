/*
 * Tells code that has probed keys ahead of time when its answers may no longer hold.
 *
 * The number goes up whenever this session changes any named filter, and whenever it starts or
 * resumes a query, because anything may have happened since it last ran.
 */
#ifndef BF_PAGES_EPOCH_H
#define BF_PAGES_EPOCH_H

extern __attribute__((visibility("hidden"))) uint64 bf_epoch;

#endif
