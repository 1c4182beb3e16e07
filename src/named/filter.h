/*
 * Adds to, probes, counts and copies an open named filter of any sort. The SQL functions go through
 * here, and so need not know whether a filter is transactional or expires.
 */
#ifndef BF_NAMED_FILTER_H
#define BF_NAMED_FILTER_H

#include "core/stats.h"
#include "named/layers/header.h"
#include "keys/keys.h"

/* Makes the reader produce keys of the filter's family, which may be only a declared one so far. */
static inline void
bf_key_reader_set_named(BfKeyReader *reader, const BfNamed *named)
{
	if (likely(named->header.filter.family != BF_FAMILY_NONE))
		bf_key_reader_set_filter(reader, &named->header.filter);
	else
		bf_key_reader_set_filter(reader,
								 &(BfFilter){.kind = named->header.filter.kind,
											 .family = named->header.traits.declared_family});
}

/* Among all concurrent adds of one key, and its repeats in this call, only the first is new. */
void bf_named_add(BfNamed *named, BfFamily family, const BfHash *hashes, int count, bool *is_new);

/*
 * For these three, the caller has checked the header since it locked the relation, because the file
 * may have been shortened before. For the first, it has just read the counts too.
 */
void bf_named_test(BfNamed *named, const BfHash *hashes, int count, bool *found);

/* Returns false if the header has changed, and with it perhaps the key family. Then try again. */
bool bf_named_try_test(BfNamed *named, BfHash hash, bool *found);

/* This is for a filter whose key family cannot change. */
static inline bool
bf_named_test_one(BfNamed *named, BfHash hash)
{
	bool found;

	while (!bf_named_try_test(named, hash, &found))
		continue;
	return found;
}

/* What bf.card and bf.info say. */
typedef struct BfDescription
{
	BfFilter filter; /* the layers that have not expired, without arrays */
	BfStats stats;
	uint64 keys;
	uint64 size_bytes;
} BfDescription;

/* All three need the relation open and the header fresh, and allocate in the current context. */
uint64 bf_named_count(BfNamed *named);
BfDescription bf_named_describe(BfNamed *named);
Datum bf_named_copy(BfNamed *named);

/* Like the stats of bf_named_describe(), but quick however many keys are pending. */
BfStats bf_named_estimate(BfNamed *named);

#endif
