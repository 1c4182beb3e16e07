/*
 * Equality, order and hashing. All three are defined on the plain version of the byte format,
 * whatever form a filter is stored in, because users' indexes and partitions depend on them.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "value/value.h"

static int
compare(FunctionCallInfo fcinfo)
{
	return bf_compare_datums(PG_GETARG_DATUM(0), PG_GETARG_DATUM(1));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): an operator cannot be put in parentheses */
#define DEFINE_COMPARISON(name, relation)                                                          \
	PG_FUNCTION_INFO_V1(name);                                                                     \
	Datum name(PG_FUNCTION_ARGS)                                                                   \
	{                                                                                              \
		PG_RETURN_BOOL(compare(fcinfo) relation 0);                                                \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_COMPARISON(bf_eq, ==)
DEFINE_COMPARISON(bf_ne, !=)
DEFINE_COMPARISON(bf_lt, <)
DEFINE_COMPARISON(bf_le, <=)
DEFINE_COMPARISON(bf_gt, >)
DEFINE_COMPARISON(bf_ge, >=)

PG_FUNCTION_INFO_V1(bf_cmp);
Datum
bf_cmp(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(compare(fcinfo));
}

static uint64
hash_with_seed(FunctionCallInfo fcinfo, uint64 seed)
{
	struct varlena *flat = bf_encode_datum(PG_GETARG_DATUM(0), BF_FOR_COMPARING);
	BfBytes body = bf_flat_body(flat);
	uint64 hash = hash_bytes_extended(body.data, (int) body.size, seed);

	pfree(flat);
	return hash;
}

PG_FUNCTION_INFO_V1(bf_hash);
Datum
bf_hash(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT32((uint32) hash_with_seed(fcinfo, 0));
}

PG_FUNCTION_INFO_V1(bf_hash_extended);
Datum
bf_hash_extended(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT64(hash_with_seed(fcinfo, PG_GETARG_INT64(1)));
}
